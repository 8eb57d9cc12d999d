//! A node as it really is, and what it sends.

use model::Labels;
use model::time::{DAY_MS, MINUTE_MS, NS_PER_MS};
use model::wire::{HealthSeries, KernelLine};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FaultKind {
    /// A kernel line. It lasts until a reboot.
    Line(&'static str),
    /// A rise of the counter. It lasts until a reboot.
    Ecc,
    PortDown,
    Dead,
}

#[derive(Debug, Clone, Copy)]
pub struct Fault {
    pub id: usize,
    pub kind: FaultKind,
    pub began_ms: i64,
    /// From when it must have an incident. `None` until a sign of it has arrived.
    pub due_ms: Option<i64>,
}

pub struct Node {
    pub name: String,
    pub booted_ms: i64,
    /// How far its own clock is ahead.
    pub clock_ms: i64,
    /// It is rebooting until then.
    pub down_until_ms: i64,
    pub ecc_errors: f64,
    pub faults: Vec<Fault>,
    /// Of its utilization, ECC counter, boot time, port, `up` and Ready condition.
    labels: [String; 6],
}

impl Node {
    pub fn new(name: String, switch: &str, now_ms: i64) -> Self {
        let gpu = [
            ("Hostname", &*name),
            ("UUID", &format!("GPU-{name}")),
            ("pci_bus_id", "0000:3b:00.0"),
        ];
        let host =
            [("node", &*name), ("job", "node-exporter"), ("instance", &*name), ("switch", switch)];
        let port = [&host[..], &[("device", "mlx5_0")]].concat();
        let ready = [("node", &*name), ("condition", "Ready"), ("status", "true")];
        let encode = |metric, labels: &[(&str, &str)]| {
            Labels::new(labels.iter().copied().chain([("__name__", metric)])).encoded().to_owned()
        };
        let labels = [
            encode("DCGM_FI_DEV_GPU_UTIL", &gpu),
            encode("DCGM_FI_DEV_ECC_DBE_VOL_TOTAL", &gpu),
            encode("node_boot_time_seconds", &host),
            encode("node_infiniband_state_id", &port),
            encode("up", &host),
            encode("kube_node_status_condition", &ready),
        ];
        let booted_ms = now_ms - 3 * DAY_MS;
        Self {
            name,
            booted_ms,
            clock_ms: 0,
            down_until_ms: 0,
            ecc_errors: 0.0,
            faults: Vec::new(),
            labels,
        }
    }

    pub fn has(&self, kind: FaultKind) -> bool {
        self.faults.iter().any(|fault| fault.kind == kind)
    }

    pub fn is_up(&self, now_ms: i64) -> bool {
        now_ms >= self.down_until_ms && !self.has(FaultKind::Dead)
    }

    /// It mends everything.
    pub fn reboot(&mut self, now_ms: i64, down_ms: i64, clock_ms: i64) {
        (self.booted_ms, self.down_until_ms) = (now_ms + MINUTE_MS / 4, now_ms + down_ms);
        (self.clock_ms, self.ecc_errors) = (clock_ms, 0.0);
        self.faults.clear();
    }

    pub fn line(&self, text: &str, now_ms: i64) -> KernelLine {
        let uptime_ms = now_ms - self.booted_ms;
        KernelLine {
            node: self.name.clone(),
            time_ns: (now_ms + self.clock_ms) * NS_PER_MS,
            text: format!("[{}.{:03}] {text}", uptime_ms / 1000, uptime_ms % 1000),
            ..KernelLine::default()
        }
    }

    /// With `as_healthy`, it shows no fault. A dead node has only `up` and its condition, if the cluster sends those.
    pub fn scrape(
        &self,
        sends: [bool; 2],
        as_healthy: bool,
        now_ms: i64,
        stamp_ms: i64,
    ) -> Vec<HealthSeries> {
        let is_up = self.is_up(now_ms);
        let own = |value: f64| is_up.then_some(value);
        let values = [
            own(90.0),
            own(self.ecc_errors),
            own(((self.booted_ms + self.clock_ms) / 1000) as f64),
            own(if self.has(FaultKind::PortDown) && !as_healthy { 1.0 } else { 4.0 }),
            sends[0].then_some(f64::from(is_up)),
            sends[1].then_some(f64::from(is_up || as_healthy)),
        ];
        let series = self.labels.iter().zip(values).filter_map(|(labels, value)| {
            Some(HealthSeries {
                labels: labels.clone(),
                times_ms: vec![stamp_ms],
                values: vec![value?],
            })
        });
        series.collect()
    }
}
