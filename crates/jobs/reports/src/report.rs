//! A customer's month. It is made from the same records whoever asks, so operator and customer see one attribution.

use std::collections::BTreeMap;

use model::time::{DAY_MS, HOUR_MS, Time, day_of};
use model::{ClusterId, CustomerId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use workloads::{Stall, StallVerdict, rounded};

use crate::day::DaySummary;
use crate::month::Month;

/// One cluster's records for the month.
pub struct ClusterMonth {
    pub cluster: ClusterId,
    pub simulated: bool,
    pub days: BTreeMap<u32, DaySummary>,
    /// Those that began in the month.
    pub incidents: Vec<IncidentTimes>,
    /// Those that began in the month.
    pub stalls: Vec<Stall>,
}

#[derive(Debug, Clone)]
pub struct IncidentTimes {
    pub blame: String,
    pub started_ms: i64,
    pub acknowledged_ms: Option<i64>,
    /// Set once an incident that blocked GPUs is resolved.
    pub repaired_ms: Option<i64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Report {
    pub customer: CustomerId,
    pub month: Month,
    /// The month is counted up to here.
    pub until: Time,
    /// Some of its telemetry is made up.
    pub simulated: bool,
    pub total: Figures,
    pub clusters: BTreeMap<String, Figures>,
    /// By date, for the days that have any record.
    pub days: BTreeMap<String, Figures>,
    pub stalls: Vec<StallLine>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Figures {
    /// Available time as a share of the time that is known. Null when none is.
    pub availability: Option<f64>,
    pub gpu_hours: GpuHours,
    /// The unavailable GPU-hours, by the blame of the incident that blocked them.
    pub lost_gpu_hours_by_blame: BTreeMap<String, f64>,
    /// The GPU-hours that stalled jobs held without progress, by verdict.
    pub stalled_gpu_hours_by_verdict: BTreeMap<String, f64>,
    pub incidents_by_blame: BTreeMap<String, usize>,
    pub time_to_acknowledge: Durations,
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
    pub events: u64,
    pub spans: u64,
    pub queries: u64,
    pub peak_active_series: u64,
}

impl Usage {
    fn plus(self, other: &Self) -> Self {
        Self {
            samples: self.samples + other.samples,
            log_records: self.log_records + other.log_records,
            log_bytes: self.log_bytes + other.log_bytes,
            events: self.events + other.events,
            spans: self.spans + other.spans,
            queries: self.queries + other.queries,
            peak_active_series: self.peak_active_series.max(other.peak_active_series),
        }
    }

    pub(crate) fn rows(self) -> [(&'static str, u64); 7] {
        [
            ("samples", self.samples),
            ("log_records", self.log_records),
            ("log_bytes", self.log_bytes),
            ("events", self.events),
            ("spans", self.spans),
            ("queries", self.queries),
            ("peak_active_series", self.peak_active_series),
        ]
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GpuHours {
    /// Available, unavailable and unknown together.
    pub total: f64,
    pub available: f64,
    pub unavailable: f64,
    pub unknown: f64,
    /// The available hours that a pod held.
    pub allocated: f64,
    pub allocated_idle: f64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Durations {
    pub incidents: usize,
    pub mean_seconds: Option<f64>,
    pub median_seconds: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StallLine {
    pub cluster: ClusterId,
    /// As `namespace/name`.
    pub job: String,
    pub began_at: Time,
    pub verdict: StallVerdict,
    pub node: Option<String>,
    pub lost_gpu_hours: f64,
}

impl Report {
    pub fn new(
        customer: CustomerId,
        month: Month,
        clusters: &[ClusterMonth],
        usage: &BTreeMap<u32, Usage>,
    ) -> Self {
        let days = || clusters.iter().flat_map(|cluster| &cluster.days);
        let date = |day: u32| Time(i64::from(day) * DAY_MS).to_string().chars().take(10).collect();
        let by_day = month.days().map(|day| {
            (
                date(day),
                Figures {
                    usage: usage.get(&day).copied(),
                    ..Figures::of(clusters, |other| other == day)
                },
            )
        });
        let of_cluster = |one: &ClusterMonth| {
            (one.cluster.to_string(), Figures::of(std::slice::from_ref(one), |_| true))
        };
        let mut stalls = Vec::new();
        for ClusterMonth { cluster, stalls: of_cluster, .. } in clusters {
            stalls.extend(of_cluster.iter().map(|stall| StallLine {
                cluster: cluster.clone(),
                job: stall.job.to_string(),
                began_at: stall.began_at.unwrap_or(stall.time),
                verdict: stall.verdict,
                node: stall.node.clone(),
                lost_gpu_hours: stall.lost_gpu_hours,
            }));
        }
        stalls.sort_by_key(|stall| stall.began_at);
        Self {
            customer,
            month,
            until: Time(
                days().map(|(_, day)| day.until_ms).max().unwrap_or(month.times_ms().start),
            ),
            simulated: clusters.iter().any(|cluster| cluster.simulated),
            total: Figures {
                usage: Some(usage.values().fold(Usage::default(), Usage::plus)),
                ..Figures::of(clusters, |_| true)
            },
            clusters: clusters.iter().map(of_cluster).collect(),
            days: by_day.filter(|(_, figures)| *figures != Figures::default()).collect(),
            stalls,
        }
    }
}

impl Figures {
    fn of(clusters: &[ClusterMonth], counts: impl Fn(u32) -> bool) -> Self {
        let days = clusters.iter().flat_map(|cluster| &cluster.days);
        let days: Vec<&DaySummary> =
            days.filter(|(day, _)| counts(**day)).map(|(_, summary)| summary).collect();
        let incidents = clusters.iter().flat_map(|cluster| &cluster.incidents);
        let incidents: Vec<_> =
            incidents.filter(|incident| counts(day_of(incident.started_ms))).collect();

        let mut figures = Self::default();
        let mut lost: BTreeMap<&String, i64> = BTreeMap::new();
        for (blame, gpu_ms) in days.iter().flat_map(|day| &day.unavailable_by_blame) {
            *lost.entry(blame).or_default() += gpu_ms;
        }
        for incident in &incidents {
            *figures.incidents_by_blame.entry(incident.blame.clone()).or_default() += 1;
        }
        for stall in clusters.iter().flat_map(|cluster| &cluster.stalls) {
            if counts(day_of(stall.began_at.unwrap_or(stall.time).0)) {
                let hours = figures
                    .stalled_gpu_hours_by_verdict
                    .entry(stall.verdict.to_string())
                    .or_default();
                *hours = rounded(*hours + stall.lost_gpu_hours, 2);
            }
        }
        let hours = |gpu_ms: i64| rounded(gpu_ms as f64 / HOUR_MS as f64, 2);
        let sum = |field: fn(&DaySummary) -> i64| days.iter().copied().map(field).sum::<i64>();
        let (available, unavailable, unknown) =
            (sum(|day| day.available), lost.values().sum::<i64>(), sum(|day| day.unknown));
        let until = |end: fn(&IncidentTimes) -> Option<i64>| {
            Durations::of(
                incidents.iter().filter_map(|one| Some(end(one)? - one.started_ms)).collect(),
            )
        };
        Self {
            availability: Some(available + unavailable)
                .filter(|known| *known > 0)
                .map(|known| rounded(available as f64 / known as f64, 6)),
            gpu_hours: GpuHours {
                total: hours(available + unavailable + unknown),
                available: hours(available),
                unavailable: hours(unavailable),
                unknown: hours(unknown),
                allocated: hours(sum(|day| day.allocated)),
                allocated_idle: hours(sum(|day| day.allocated_idle)),
            },
            lost_gpu_hours_by_blame: lost
                .into_iter()
                .map(|(blame, gpu_ms)| (blame.clone(), hours(gpu_ms)))
                .collect(),
            time_to_acknowledge: until(|incident| incident.acknowledged_ms),
            time_to_repair: until(|incident| incident.repaired_ms),
            ..figures
        }
    }

    /// Each figure that has a value: its name, what it is about, and the value.
    pub fn rows(&self) -> Vec<(&'static str, &str, f64)> {
        let hours = &self.gpu_hours;
        let mut rows = Vec::from_iter(self.availability.map(|share| ("availability", "", share)));
        let gpu_hours = [
            ("total", hours.total),
            ("available", hours.available),
            ("unavailable", hours.unavailable),
            ("unknown", hours.unknown),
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
