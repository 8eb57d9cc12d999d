//! Timelines with an injected clock. Times are minutes from [`START_MS`].

mod agent;
mod backlog;
mod clocks;
mod corpus;
mod fleet;
mod kernel;
mod lines;
mod order;
mod parents;
mod repairs;
mod reported;
mod resolving;
mod series;
mod silence;

use model::time::{DAY_MS, MINUTE_MS};
use model::wire::{FaultSignals, HealthSeries, KernelLine};
use model::{Cluster, ClusterKey, Customer, Labels};

use crate::{InMemoryTriage, Incident, IncidentState};

const START_MS: i64 = 20_000 * DAY_MS;
const DAY: i64 = 24 * 60;

fn explain(log: &str) -> crate::explain::Explanation {
    crate::explain::explain(log).unwrap()
}

fn ms(minute: i64) -> i64 {
    START_MS + minute * MINUTE_MS
}

/// Its customer has the same name.
fn cluster(key: u32, id: &str) -> Cluster {
    Cluster {
        key: ClusterKey(key),
        customer: Customer::new(id.parse().unwrap()),
        spec: serde_json::from_value(serde_json::json!({ "id": id })).unwrap(),
    }
}

/// On the GPU whose series [`gpu`] gives.
fn xid(gpu: u8, code: u32) -> String {
    format!("NVRM: Xid (PCI:0000:{:02x}:00): {code}, pid=7, name=python, details", 0x10 + gpu)
}

fn stamped(uptime_minutes: i64, text: &str) -> String {
    format!("[{}.000001] {text}", uptime_minutes * 60)
}

fn line(node: &str, minute: i64, text: &str) -> FaultSignals {
    let line = KernelLine {
        node: node.into(),
        time_ns: ms(minute) * 1_000_000,
        text: text.into(),
        ..Default::default()
    };
    FaultSignals { kernel_lines: vec![line], received_ms: ms(minute), ..Default::default() }
}

/// `labels` are `name=value` with spaces between.
fn sample(name: &str, labels: &str, minute: i64, value: f64) -> FaultSignals {
    let pairs = labels.split(' ').filter_map(|pair| pair.split_once('='));
    let labels = Labels::new(pairs.chain([("__name__", name)])).encoded().into();
    let series = HealthSeries { labels, times_ms: vec![ms(minute)], values: vec![value] };
    FaultSignals { series: vec![series], received_ms: ms(minute), ..Default::default() }
}

/// Of node `n1`.
fn gpu(field: &str, gpu: u8, minute: i64, value: f64) -> FaultSignals {
    let labels =
        format!("Hostname=n1 UUID=GPU-{gpu} gpu={gpu} pci_bus_id=00000000:{:02X}:00.0", 0x10 + gpu);
    sample(&format!("DCGM_FI_DEV_{field}"), &labels, minute, value)
}

fn booted(minute: i64, boot_minute: i64) -> FaultSignals {
    sample("node_boot_time_seconds", "node=n1", minute, (ms(boot_minute) / 1000) as f64)
}

fn condition(node: &str, name: &str, minute: i64, value: f64) -> FaultSignals {
    sample(
        "kube_node_status_condition",
        &format!("node={node} condition={name} status=true"),
        minute,
        value,
    )
}

fn cordon(minute: i64, value: f64) -> FaultSignals {
    sample("kube_node_spec_unschedulable", "node=n1", minute, value)
}

#[derive(Default)]
struct Rig(InMemoryTriage);

impl Rig {
    fn send(&mut self, signals: impl IntoIterator<Item = FaultSignals>) {
        for signals in signals {
            self.0.observe(&signals);
            self.0.evaluate(signals.received_ms);
        }
    }

    /// Node `n1` reports these GPUs each minute.
    fn run(&mut self, minutes: std::ops::Range<i64>, boot_minute: i64, gpus: &[u8]) {
        for minute in minutes {
            self.send(gpus.iter().map(|index| gpu("GPU_UTIL", *index, minute, 90.0)));
            self.send([booted(minute, boot_minute)]);
        }
    }

    /// Each as its rule, severity, action and state.
    fn incidents(&self) -> Vec<String> {
        let brief = |Incident { verdict, state, .. }: &Incident| {
            format!("{} {} {} {state}", verdict.rule, verdict.severity, verdict.action)
        };
        self.0.incidents().into_iter().map(brief).collect()
    }

    #[track_caller]
    fn only(&self) -> &Incident {
        assert_eq!(self.0.incidents().len(), 1, "{:?}", self.incidents());
        self.0.incidents()[0]
    }

    #[track_caller]
    fn is_resolved(&self) -> bool {
        self.only().state == IncidentState::Resolved
    }

    fn pages(&self) -> usize {
        self.0.pages().len()
    }
}
