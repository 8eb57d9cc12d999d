//! A simulated cluster under triage, with no server between them.

use faults::InMemoryTriage;
use faults::select::{is_health_series, is_node_event};
use model::TriageSettings;
use model::time::{DAY_MS, HOUR_MS, MINUTE_MS, NS_PER_MS};
use model::wire::{FaultSignals, HealthSeries, KernelLine};

use super::START_MS;
use crate::*;

/// The longest that triage takes as continuous.
pub const SCRAPE_MS: i64 = 2 * MINUTE_MS;

pub struct Triaged {
    pub cluster: Cluster,
    pub triage: InMemoryTriage,
    now_ms: i64,
    records: u64,
}

impl Triaged {
    pub fn new(plan: ClusterPlan) -> Self {
        let (now_ms, cluster) = (plan.start_ms, Cluster::new(plan.scraped_every(SCRAPE_MS)));
        Self { cluster, triage: InMemoryTriage::new(TriageSettings::default()), now_ms, records: 0 }
    }

    pub fn run_until(&mut self, until_ms: i64, step_ms: i64) {
        while self.now_ms < until_ms {
            self.now_ms = until_ms.min(self.now_ms + step_ms);
            let batch = self.cluster.advance(self.now_ms);
            let signals = self.signals(batch);
            self.triage.observe(&signals);
            self.triage.evaluate(self.now_ms);
        }
    }

    pub fn skip_to(&mut self, time_ms: i64) {
        self.cluster.skip_to(time_ms);
        self.now_ms = self.now_ms.max(time_ms);
    }

    /// What the gateway would copy.
    fn signals(&mut self, batch: Batch) -> FaultSignals {
        let health =
            batch.series.iter().filter(|series| is_health_series(&series.labels)).map(|series| {
                HealthSeries {
                    labels: series.labels.encoded().to_owned(),
                    times_ms: series.samples.iter().map(|sample| sample.time_ms).collect(),
                    values: series.samples.iter().map(|sample| sample.value).collect(),
                }
            });
        let lines = batch.logs.into_iter().filter(LogLine::is_kernel).map(|line| {
            self.records += 1;
            KernelLine {
                node: line.node,
                pod: line.pod,
                time_ns: line.time_ms * NS_PER_MS,
                text: line.text,
                record_id: self.records,
            }
        });
        FaultSignals {
            cluster_key: 1,
            kernel_lines: lines.collect(),
            received_ms: self.now_ms,
            events: batch.events.into_iter().filter(is_node_event).collect(),
            series: health.collect(),
        }
    }
}

#[test]
fn a_healthy_week_pages_nobody_and_a_fault_after_it_pages_once() {
    let kinds =
        vec![NodeKind::H100, NodeKind::H100, NodeKind::H100, NodeKind::Mi300x, NodeKind::Mig];
    let mut week =
        Triaged::new(ClusterPlan { busy: true, kinds, ..ClusterPlan::new("a", 5, 1, START_MS) });
    // Planned maintenance is no fault.
    for (minutes, change) in
        [(0, Change::Cordon(1)), (20, Change::Reboot(1)), (40, Change::Uncordon(1))]
    {
        week.cluster.schedule(START_MS + 3 * DAY_MS + minutes * MINUTE_MS, change);
    }
    let end_ms = START_MS + 7 * DAY_MS;
    week.run_until(end_ms, 10 * MINUTE_MS);
    assert!(week.triage.pages().is_empty(), "{:#?}", week.triage.pages());
    let blames: Vec<_> =
        week.triage.incidents().iter().map(|incident| incident.verdict.blame).collect();
    assert!(
        blames.contains(&faults::Blame::Application),
        "the week was too quiet to prove anything"
    );

    week.cluster.schedule(end_ms + MINUTE_MS, Change::Fault(0, Fault::Xid { gpu: 1, code: 79 }));
    week.run_until(end_ms + HOUR_MS, SCRAPE_MS);
    assert_eq!(week.triage.pages().len(), 1, "{:#?}", week.triage.pages());
}
