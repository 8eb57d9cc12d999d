//! A fleet whose true timeline is known. Its signals go through real triage, and then into a report.

use std::collections::BTreeMap;
use std::ops::Range;

use faults::{InMemoryTriage, Incident};
use model::time::{DAY_MS, MINUTE_MS};
use model::wire::{FaultSignals, HealthSeries, KernelLine};
use model::{Labels, Sample, Series};
use workloads::{NodeNames, Owners, working_times};

use super::*;

const FIRST_DAY: u32 = 20_000;
pub const START_MS: i64 = FIRST_DAY as i64 * DAY_MS;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// The node is down. Kubernetes says so, if it is there.
    Down,
    /// The same, and then it is deleted.
    Replaced,
    /// GPU 0 falls off the bus until a reboot. The others do this meanwhile.
    Xid79(Others),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Others {
    Idle,
    /// At 100%, in a collective that hangs.
    Spin,
    Work,
}

#[derive(Debug, Clone)]
pub struct Event {
    pub node: usize,
    pub fault: Fault,
    /// From [`START_MS`].
    pub times_ms: Range<i64>,
}

#[derive(Debug, Clone)]
pub struct Fleet {
    /// By node.
    pub gpus: Vec<usize>,
    pub days: u32,
    pub scrape_ms: i64,
    pub has_kube_state: bool,
    pub has_boot_times: bool,
    pub has_gpu_metrics: bool,
    pub is_idle: bool,
    pub events: Vec<Event>,
    pub kube_state_gap_ms: Range<i64>,
    /// Nothing of the cluster arrives.
    pub gap_ms: Range<i64>,
}

impl Fleet {
    pub fn new(gpus: &[usize], days: u32) -> Self {
        Self {
            gpus: gpus.into(),
            days,
            scrape_ms: MINUTE_MS,
            has_kube_state: true,
            has_boot_times: true,
            has_gpu_metrics: true,
            is_idle: false,
            events: Vec::new(),
            kube_state_gap_ms: 0..0,
            gap_ms: 0..0,
        }
    }

    pub fn gpus_lost(&self, event: &Event) -> i64 {
        if event.fault == Fault::Xid79(Others::Work) { 1 } else { self.gpus[event.node] as i64 }
    }

    fn scrape(&self, node: usize, time_ms: i64, mut emit: impl FnMut(&str, &[(&str, &str)], f64)) {
        let (name, own) =
            (format!("n{node}"), || self.events.iter().filter(|event| event.node == node));
        let fault = own().find(|event| event.times_ms.contains(&time_ms)).map(|event| event.fault);
        let is_up = !matches!(fault, Some(Fault::Down | Fault::Replaced));
        let is_deleted =
            own().any(|event| event.fault == Fault::Replaced && event.times_ms.end <= time_ms);
        if is_deleted {
            return;
        }
        if self.has_kube_state && !self.kube_state_gap_ms.contains(&time_ms) {
            for (status, holds) in [("true", is_up), ("unknown", !is_up)] {
                emit(
                    "kube_node_status_condition",
                    &[("node", &name), ("condition", "Ready"), ("status", status)],
                    f64::from(holds),
                );
            }
            emit(
                "kube_node_status_capacity",
                &[("node", &name), ("resource", "nvidia_com_gpu")],
                self.gpus[node] as f64,
            );
        }
        if self.has_boot_times && is_up {
            let reboots = own()
                .filter(|event| matches!(event.fault, Fault::Xid79(_)))
                .map(|event| event.times_ms.end);
            let boot_ms = reboots.filter(|ms| *ms <= time_ms).max().unwrap_or(-DAY_MS);
            emit(
                "node_boot_time_seconds",
                &[("node", &name)],
                ((START_MS + boot_ms) / 1000) as f64,
            );
        }
        for gpu in (0..self.gpus[node]).filter(|_| is_up && self.has_gpu_metrics) {
            let (percent, watts) = match fault {
                Some(_) if gpu == 0 => continue,
                Some(Fault::Xid79(Others::Idle)) => (0.0, 70.0),
                Some(Fault::Xid79(Others::Spin)) => (100.0, 120.0),
                None if self.is_idle => (0.0, 70.0),
                _ => (85.0 + (time_ms / self.scrape_ms % 16) as f64, 600.0),
            };
            let (index, uuid, pci) =
                (gpu.to_string(), format!("GPU-{node}-{gpu}"), format!("00000000:1{gpu}:00.0"));
            let labels = [
                ("Hostname", &*name),
                ("gpu", &index),
                ("UUID", &uuid),
                ("pci_bus_id", &pci),
                ("modelName", "NVIDIA H100 80GB HBM3"),
            ];
            emit("DCGM_FI_DEV_GPU_UTIL", &labels, percent);
            emit("DCGM_FI_DEV_POWER_USAGE", &labels, watts);
        }
    }

    /// The series that were stored, and the incidents that triage raised.
    pub fn run(&self) -> (Vec<Series>, Vec<Incident>) {
        let (mut triage, mut stored) =
            (InMemoryTriage::default(), BTreeMap::<Labels, Vec<Sample>>::new());
        for time_ms in
            (self.scrape_ms / 3..i64::from(self.days) * DAY_MS).step_by(self.scrape_ms as usize)
        {
            let now_ms = START_MS + time_ms;
            let mut signals = FaultSignals { received_ms: now_ms, ..Default::default() };
            for node in (0..self.gpus.len()).filter(|_| !self.gap_ms.contains(&time_ms)) {
                self.scrape(node, time_ms, |name, labels, value| {
                    let labels = Labels::new(labels.iter().copied().chain([("__name__", name)]));
                    if name != "DCGM_FI_DEV_POWER_USAGE" {
                        signals.series.push(HealthSeries {
                            labels: labels.encoded().into(),
                            times_ms: vec![now_ms],
                            values: vec![value],
                        });
                    }
                    stored.entry(labels).or_default().push(Sample { time_ms: now_ms, value });
                });
            }
            let is_new = |event: &&Event| {
                matches!(event.fault, Fault::Xid79(_))
                    && (0..self.scrape_ms).contains(&(time_ms - event.times_ms.start))
            };
            signals.kernel_lines.extend(self.events.iter().filter(is_new).map(|event| KernelLine {
                node: format!("n{}", event.node),
                time_ns: (START_MS + event.times_ms.start) * 1_000_000,
                text: "NVRM: Xid (PCI:0000:10:00): 79, pid=7, name=python, GPU has fallen off the bus.".into(),
                ..Default::default()
            }));
            triage.observe(&signals);
            triage.evaluate(now_ms);
        }
        let series = stored.into_iter().map(|(labels, samples)| Series {
            labels,
            samples,
            ..Default::default()
        });
        (series.collect(), triage.incidents().into_iter().cloned().collect())
    }

    pub fn report(
        &self,
        series: &[Series],
        incidents: &[Incident],
        maintenance: &[Maintenance],
    ) -> Report {
        let days = FIRST_DAY..FIRST_DAY + self.days;
        let now_ms = i64::from(days.end) * DAY_MS;
        let mut records = ClusterRecords {
            incidents: incidents.into(),
            outages: Outage::of_all(incidents),
            maintenance: maintenance.into(),
            ..no_records("a")
        };
        let (names, jobs) = (NodeNames::learn(series), Jobs::Labelled(Owners::default()));
        let working = working_times(series, &names);
        for day in days.clone() {
            let start_ms = i64::from(day) * DAY_MS;
            let mut summary = DaySummary::after(records.days.values().next_back(), start_ms);
            summary.note_work(working.clone());
            summary.add(series, &names, &jobs, &records.outages, start_ms + DAY_MS);
            records.outages.iter_mut().for_each(|outage| outage.end_if_recovered(&summary));
            records
                .days
                .insert(day, DaySummary::parse(&serde_json::to_string(&summary).unwrap()).unwrap());
        }
        let period =
            Period::new(None, Some(Day(days.start)), Some(Day(days.end - 1)), now_ms).unwrap();
        let customer = Customer { availability_target: Some(99.0), ..customer() };
        Report::new(&customer, period, &[records], &Default::default(), now_ms)
    }
}
