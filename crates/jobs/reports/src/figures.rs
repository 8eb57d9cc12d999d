//! The figures of some clusters over some days.

use std::collections::BTreeMap;
use std::ops::Range;

use faults::{Episode, Incident, Severity};
use model::time::{HOUR_MS, day_of};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use workloads::rounded;

use crate::hours::{Hours, by_node};
use crate::report::ClusterRecords;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Figures {
    /// Available time as a share of available and unavailable time, rounded down. Null when there is neither.
    pub availability: Option<f64>,
    /// The same, if all unknown time was lost.
    pub availability_at_worst: Option<f64>,
    /// Unknown time as a share of those three.
    pub unknown_share: Option<f64>,
    pub gpu_hours: GpuHours,
    /// The unavailable GPU-hours, by the blame of the incident that blocked them.
    pub lost_gpu_hours_by_blame: BTreeMap<String, f64>,
    /// The GPU-hours that stalled jobs held without progress, by verdict.
    pub stalled_gpu_hours_by_verdict: BTreeMap<String, f64>,
    pub incidents_by_blame: BTreeMap<String, usize>,
    /// Those that blocked GPUs of a node whose GPUs nothing reports. What they lost is in no figure.
    pub incidents_of_unknown_cost_by_blame: BTreeMap<String, usize>,
    pub time_to_acknowledge: Durations,
    /// Of each episode.
    pub time_to_repair: Durations,
    /// Null for a cluster, since it is counted by customer.
    pub usage: Option<Usage>,
}

/// Telemetry by the day on which it was accepted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = ReportUsage)]
pub struct Usage {
    pub samples: u64,
    pub log_records: u64,
    pub log_bytes: u64,
    pub kernel_lines: u64,
    pub events: u64,
    pub spans: u64,
    pub queries: u64,
    pub peak_active_series: u64,
}

impl Usage {
    pub(crate) fn plus(self, other: &Self) -> Self {
        Self {
            samples: self.samples + other.samples,
            log_records: self.log_records + other.log_records,
            log_bytes: self.log_bytes + other.log_bytes,
            kernel_lines: self.kernel_lines + other.kernel_lines,
            events: self.events + other.events,
            spans: self.spans + other.spans,
            queries: self.queries + other.queries,
            peak_active_series: self.peak_active_series.max(other.peak_active_series),
        }
    }

    pub(crate) fn rows(self) -> [(&'static str, u64); 8] {
        [
            ("samples", self.samples),
            ("log_records", self.log_records),
            ("log_bytes", self.log_bytes),
            ("kernel_lines", self.kernel_lines),
            ("events", self.events),
            ("spans", self.spans),
            ("queries", self.queries),
            ("peak_active_series", self.peak_active_series),
        ]
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GpuHours {
    /// Available, unavailable, unknown and maintenance together.
    pub total: f64,
    pub available: f64,
    pub unavailable: f64,
    pub unknown: f64,
    /// Not available during announced maintenance.
    pub maintenance: f64,
    /// The available hours that a job held.
    pub allocated: f64,
    pub allocated_idle: f64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Durations {
    pub incidents: usize,
    pub mean_seconds: Option<f64>,
    pub median_seconds: Option<f64>,
}

/// One cluster's records, with what has been worked out from them.
pub(crate) struct Counted<'a> {
    pub records: &'a ClusterRecords,
    pub hours: BTreeMap<u32, Hours>,
    /// By incident, for those that blocked GPUs in the period. `None` is unknown.
    pub costs: BTreeMap<i64, Option<i64>>,
    /// By incident, the times for which it is charged.
    charged: BTreeMap<i64, Vec<Episode>>,
    blames: BTreeMap<i64, String>,
    /// By day.
    events: BTreeMap<u32, Vec<Event>>,
}

enum Event {
    Began { incident: i64, acknowledged_after_ms: Option<i64> },
    Repaired { after_ms: i64 },
    OfUnknownCost { incident: i64 },
}

impl<'a> Counted<'a> {
    pub fn new(records: &'a ClusterRecords, times_ms: Range<i64>) -> Self {
        let outages = by_node(&records.outages);
        let hours: BTreeMap<_, _> = records
            .days
            .iter()
            .map(|(day, summary)| (*day, Hours::of(summary, &outages, &records.maintenance)))
            .collect();
        let (mut costs, mut events) =
            (BTreeMap::<i64, Option<i64>>::new(), BTreeMap::<_, Vec<_>>::new());
        for (incident, gpu_ms) in hours.values().flat_map(|day| &day.lost) {
            *costs.entry(*incident).or_default().get_or_insert(0) += gpu_ms;
        }
        for outage in
            records.outages.iter().filter_map(|outage| outage.within(times_ms.start, times_ms.end))
        {
            costs.entry(outage.incident).or_insert_with(|| {
                events
                    .entry(day_of(outage.from_ms))
                    .or_default()
                    .push(Event::OfUnknownCost { incident: outage.incident });
                None
            });
        }
        let mut charged = BTreeMap::<_, Vec<_>>::new();
        records
            .outages
            .iter()
            .for_each(|outage| charged.entry(outage.incident).or_default().push(outage.episode()));
        // Incidents under one parent count as that one, as they paged.
        let counts = |incident: &&Incident| {
            incident.parent.is_none() && incident.verdict.severity != Severity::Info
        };
        for (time_ms, event) in records
            .incidents
            .iter()
            .filter(counts)
            .flat_map(|incident| events_of(incident, &charged))
        {
            events.entry(day_of(time_ms.max(0))).or_default().push(event);
        }
        let blames = records
            .incidents
            .iter()
            .map(|incident| (incident.id, incident.corrected_blame().to_string()))
            .collect();
        Self { records, hours, costs, charged, blames, events }
    }

    pub fn episodes_of(&self, incident: &Incident) -> Vec<Episode> {
        episodes_of(incident, &self.charged)
    }

    fn blame_of(&self, incident: &i64) -> String {
        self.blames.get(incident).cloned().unwrap_or_default()
    }
}

fn episodes_of(incident: &Incident, charged: &BTreeMap<i64, Vec<Episode>>) -> Vec<Episode> {
    charged
        .get(&incident.id)
        .cloned()
        .map_or_else(|| incident.corrected_episodes(), Episode::joined)
}

/// Each with the time that says which day it belongs to.
fn events_of(incident: &Incident, charged: &BTreeMap<i64, Vec<Episode>>) -> Vec<(i64, Event)> {
    let episodes = episodes_of(incident, charged);
    let began = episodes.first().map(|first| {
        let acknowledged_after_ms = incident.acknowledged_at.map(|at| at.0 - first.began_at.0);
        (first.began_at.0, Event::Began { incident: incident.id, acknowledged_after_ms })
    });
    let blocking = episodes.into_iter().filter(Episode::blocks_gpus);
    let mut outages =
        Episode::joined(blocking.map(|episode| Episode { cordoned: false, ..episode }).collect());
    // The retirement of its cluster ended that one.
    outages.pop_if(|last| incident.suspended && last.ended_at == incident.resolved_at);
    let repairs = outages.into_iter().filter_map(|one| {
        Some((one.began_at.0, Event::Repaired { after_ms: one.ended_at?.0 - one.began_at.0 }))
    });
    began.into_iter().chain(repairs).collect()
}

pub(crate) fn in_hours(gpu_ms: i64) -> f64 {
    rounded(gpu_ms as f64 / HOUR_MS as f64, 2)
}

/// In millionths, and down, so that no loss ever reads as none.
fn share(part: i64, whole: i64) -> Option<f64> {
    (whole > 0).then(|| (i128::from(part) * 1_000_000 / i128::from(whole)) as f64 / 1e6)
}

impl Figures {
    pub(crate) fn of(clusters: &[Counted], counts: impl Fn(u32) -> bool) -> Self {
        let (mut figures, mut lost) = (Self::default(), BTreeMap::<String, i64>::new());
        let (mut to_acknowledge, mut to_repair) = (Vec::new(), Vec::new());
        let [mut available, mut unknown, mut maintenance, mut allocated, mut idle] = [0; 5];
        for cluster in clusters {
            for ((_, hours), day) in cluster
                .hours
                .iter()
                .zip(cluster.records.days.values())
                .filter(|((day, _), _)| counts(**day))
            {
                (available, unknown, maintenance) = (
                    available + hours.available,
                    unknown + hours.unknown,
                    maintenance + hours.maintenance,
                );
                (allocated, idle) = (allocated + day.allocated, idle + day.allocated_idle);
                hours.lost.iter().for_each(|(incident, gpu_ms)| {
                    *lost.entry(cluster.blame_of(incident)).or_default() += gpu_ms
                });
            }
            for event in cluster
                .events
                .iter()
                .filter(|(day, _)| counts(**day))
                .flat_map(|(_, events)| events)
            {
                match event {
                    Event::Began { incident, acknowledged_after_ms } => {
                        *figures
                            .incidents_by_blame
                            .entry(cluster.blame_of(incident))
                            .or_default() += 1;
                        to_acknowledge.extend(acknowledged_after_ms);
                    }
                    Event::Repaired { after_ms } => to_repair.push(*after_ms),
                    Event::OfUnknownCost { incident } => {
                        *figures
                            .incidents_of_unknown_cost_by_blame
                            .entry(cluster.blame_of(incident))
                            .or_default() += 1
                    }
                }
            }
            for stall in cluster
                .records
                .stalls
                .iter()
                .filter(|stall| counts(day_of(stall.began_at.unwrap_or(stall.time).0)))
            {
                let hours = figures
                    .stalled_gpu_hours_by_verdict
                    .entry(stall.verdict.to_string())
                    .or_default();
                *hours = rounded(*hours + stall.lost_gpu_hours, 2);
            }
        }
        let unavailable = lost.values().sum::<i64>();
        let (known, expected) = (available + unavailable, available + unavailable + unknown);
        Self {
            availability: share(available, known),
            availability_at_worst: share(available, expected),
            unknown_share: share(known, expected).map(|share| rounded(1.0 - share, 6)),
            gpu_hours: GpuHours {
                total: in_hours(expected + maintenance),
                available: in_hours(available),
                unavailable: in_hours(unavailable),
                unknown: in_hours(unknown),
                maintenance: in_hours(maintenance),
                allocated: in_hours(allocated),
                allocated_idle: in_hours(idle),
            },
            lost_gpu_hours_by_blame: lost
                .into_iter()
                .map(|(blame, gpu_ms)| (blame, in_hours(gpu_ms)))
                .collect(),
            time_to_acknowledge: Durations::of(to_acknowledge),
            time_to_repair: Durations::of(to_repair),
            ..figures
        }
    }

    /// Each figure that has a value: its name, what it is about, and the value.
    pub fn rows(&self) -> Vec<(&'static str, &str, f64)> {
        let hours = &self.gpu_hours;
        let shares = [
            ("availability", self.availability),
            ("availability_at_worst", self.availability_at_worst),
            ("unknown_share", self.unknown_share),
        ];
        let mut rows =
            Vec::from_iter(shares.into_iter().filter_map(|(name, share)| Some((name, "", share?))));
        let gpu_hours = [
            ("total", hours.total),
            ("available", hours.available),
            ("unavailable", hours.unavailable),
            ("unknown", hours.unknown),
            ("maintenance", hours.maintenance),
            ("allocated", hours.allocated),
            ("allocated_idle", hours.allocated_idle),
        ];
        rows.extend(gpu_hours.map(|(kind, hours)| ("gpu_hours", kind, hours)));
        for (name, by) in [
            ("lost_gpu_hours", &self.lost_gpu_hours_by_blame),
            ("stalled_gpu_hours", &self.stalled_gpu_hours_by_verdict),
        ] {
            rows.extend(by.iter().map(|(cause, hours)| (name, cause.as_str(), *hours)));
        }
        rows.extend(
            self.incidents_by_blame
                .iter()
                .map(|(blame, count)| ("incidents", &**blame, *count as f64)),
        );
        let unknown = self.incidents_of_unknown_cost_by_blame.iter();
        rows.extend(
            unknown.map(|(blame, count)| ("incidents_of_unknown_cost", &**blame, *count as f64)),
        );
        for (name, times) in [
            ("seconds_to_acknowledge", &self.time_to_acknowledge),
            ("seconds_to_repair", &self.time_to_repair),
        ] {
            rows.extend(times.mean_seconds.map(|seconds| (name, "mean", seconds)));
            rows.extend(times.median_seconds.map(|seconds| (name, "median", seconds)));
        }
        let used = self.usage.into_iter().flat_map(Usage::rows);
        rows.extend(used.map(|(signal, count)| ("usage", signal, count as f64)));
        rows
    }
}

impl Durations {
    fn of(mut durations_ms: Vec<i64>) -> Self {
        durations_ms.iter_mut().for_each(|duration| *duration = (*duration).max(0));
        durations_ms.sort_unstable();
        let count = durations_ms.len();
        let mean =
            |some: &[i64]| rounded(some.iter().sum::<i64>() as f64 / some.len() as f64 / 1e3, 0);
        Self {
            incidents: count,
            mean_seconds: (count > 0).then(|| mean(&durations_ms)),
            median_seconds: (count > 0).then(|| mean(&durations_ms[(count - 1) / 2..=count / 2])),
        }
    }
}
