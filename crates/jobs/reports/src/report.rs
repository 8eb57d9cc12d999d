//! A customer's period. It is made from the same records whoever asks, so operator and customer see one attribution.

use std::collections::BTreeMap;

use faults::{Correction, Episode, Incident};
use model::time::{DAY_MS, Time};
use model::{ClusterId, Customer, CustomerId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use workloads::{JobState, Stall, StallVerdict, rounded};

use crate::day::{DaySummary, SLOT_MS};
use crate::figures::{Counted, Figures, Usage, in_hours};
use crate::maintenance::Maintenance;
use crate::outage::Outage;
use crate::period::{Day, Month, Period};

const JOBS_LISTED: usize = 200;

/// One cluster's records for the period.
pub struct ClusterRecords {
    pub cluster: ClusterId,
    pub simulated: bool,
    pub days: BTreeMap<u32, DaySummary>,
    /// At least those that touch the period, oldest first and without test faults.
    pub incidents: Vec<Incident>,
    /// Theirs, as the days have left them.
    pub outages: Vec<Outage>,
    pub maintenance: Vec<Maintenance>,
    /// Those that began in the period.
    pub stalls: Vec<Stall>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Report {
    pub customer: CustomerId,
    /// Null unless the period is one month.
    pub month: Option<Month>,
    /// The first and the last day, in UTC.
    pub from: Day,
    pub to: Day,
    /// The period is counted up to here, which is its start if that is still to come.
    pub until: Time,
    /// Some of its telemetry is made up.
    pub simulated: bool,
    pub total: Figures,
    /// Null unless the customer has one.
    pub target: Option<Target>,
    pub clusters: BTreeMap<String, Figures>,
    /// By date, for the days that have any record.
    pub days: BTreeMap<String, Figures>,
    /// Each that blocked GPUs in the period, or that an operator has corrected. Their hours add up to the unavailable ones.
    pub incidents: Vec<IncidentLine>,
    pub maintenance: Vec<Maintenance>,
    pub stalls: Vec<StallLine>,
    /// The most idle first.
    pub namespaces: Vec<Allocation>,
    /// The 200 with the most idle hours.
    pub jobs: Vec<Allocation>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = AvailabilityTarget)]
pub struct Target {
    /// A share, as `availability` is.
    pub availability: f64,
    /// What may be lost of the time that is known so far.
    pub allowed_gpu_hours: f64,
    /// The share of that which has been lost: over 1 misses the target. Null when no time is known.
    pub spent: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct IncidentLine {
    pub id: i64,
    pub cluster: ClusterId,
    pub node: Option<String>,
    pub summary: String,
    pub blame: String,
    /// The times for which it is charged. Empty if it is void.
    pub episodes: Vec<Episode>,
    /// In the period. Null if nothing says how many GPUs its node has.
    pub lost_gpu_hours: Option<f64>,
    pub correction: Option<Correction>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StallLine {
    pub cluster: ClusterId,
    /// As `namespace/name`.
    pub job: String,
    pub began_at: Time,
    /// At its last verdict.
    pub state: JobState,
    pub verdict: StallVerdict,
    pub node: Option<String>,
    pub lost_gpu_hours: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Allocation {
    pub cluster: ClusterId,
    /// A namespace, or a job as `namespace/name`.
    pub name: String,
    pub allocated_gpu_hours: f64,
    pub idle_gpu_hours: f64,
}

impl Report {
    pub fn new(
        customer: &Customer,
        period: Period,
        clusters: &[ClusterRecords],
        usage: &BTreeMap<u32, Usage>,
        now_ms: i64,
    ) -> Self {
        let until_ms =
            (now_ms / SLOT_MS * SLOT_MS).clamp(period.times_ms().start, period.times_ms().end);
        let counted = Vec::from_iter(
            clusters.iter().map(|records| Counted::new(records, period.times_ms().start..until_ms)),
        );
        let in_period = |day| period.days().contains(&day);
        let total = Figures {
            usage: Some(usage.values().fold(Usage::default(), Usage::plus)),
            ..Figures::of(&counted, in_period)
        };
        let by_day = period.days().map(|day| {
            (
                Day(day).to_string(),
                Figures {
                    usage: usage.get(&day).copied(),
                    ..Figures::of(&counted, |other| other == day)
                },
            )
        });
        let of_cluster = |one: &Counted| {
            (one.records.cluster.to_string(), Figures::of(std::slice::from_ref(one), in_period))
        };
        let mut stalls = Vec::new();
        for ClusterRecords { cluster, stalls: of_cluster, .. } in clusters {
            stalls.extend(of_cluster.iter().map(|stall| StallLine {
                cluster: cluster.clone(),
                job: stall.job.to_string(),
                began_at: stall.began_at.unwrap_or(stall.time),
                state: stall.state,
                verdict: stall.verdict,
                node: stall.node.clone(),
                lost_gpu_hours: stall.lost_gpu_hours,
            }));
        }
        stalls.sort_by_key(|stall| stall.began_at);
        let mut jobs = allocations(clusters, |job| job);
        jobs.truncate(JOBS_LISTED);
        Self {
            customer: customer.id.clone(),
            month: period.month(),
            from: Day(period.days().start),
            to: Day(period.days().end - 1),
            until: Time(until_ms),
            simulated: clusters.iter().any(|cluster| cluster.simulated),
            target: customer
                .availability_target
                .map(|percent| Target::of(percent / 100.0, &counted)),
            total,
            clusters: counted.iter().map(of_cluster).collect(),
            days: by_day.filter(|(_, figures)| *figures != Figures::default()).collect(),
            incidents: counted.iter().flat_map(|one| incident_lines(one, period)).collect(),
            maintenance: clusters.iter().flat_map(|cluster| cluster.maintenance.clone()).collect(),
            stalls,
            namespaces: allocations(clusters, |job| {
                job.split_once('/').map_or(job, |(namespace, _)| namespace)
            }),
            jobs,
        }
    }

    pub fn counted(&self) -> String {
        match self.until.0 > i64::from(self.from.0) * DAY_MS {
            true if self.days.is_empty() => "Nothing was recorded in this period.".into(),
            true => format!("Counted up to {}.", self.until),
            false => "Nothing is counted yet.".into(),
        }
    }

    /// Such as `2026-01`, or `2026-01-05..2026-01-11`.
    pub fn period(&self) -> String {
        self.month.map_or_else(|| format!("{}..{}", self.from, self.to), |month| month.to_string())
    }
}

impl Target {
    fn of(share: f64, clusters: &[Counted]) -> Self {
        let days = || clusters.iter().flat_map(|cluster| cluster.hours.values());
        let lost: i64 = days().flat_map(|day| day.lost.values()).sum();
        let allowed = (lost + days().map(|day| day.available).sum::<i64>()) as f64 * (1.0 - share);
        Self {
            availability: rounded(share, 8),
            allowed_gpu_hours: in_hours(allowed as i64),
            // Up, so that a miss never reads as exactly spent.
            spent: (allowed > 0.0).then(|| rounded(lost as f64 / allowed * 1e3, 6).ceil() / 1e3),
        }
    }
}

fn incident_lines(cluster: &Counted, period: Period) -> Vec<IncidentLine> {
    let times_ms = period.times_ms();
    let touches =
        |episode: &Episode| episode.began_at.0 < times_ms.end && episode.end_ms() >= times_ms.start;
    let line = |incident: &Incident| {
        let episodes = cluster.episodes_of(incident);
        let is_corrected =
            incident.correction.is_some() && incident.episodes.iter().chain(&episodes).any(touches);
        let lost = cluster.costs.get(&incident.id).copied().or(is_corrected.then_some(Some(0)))?;
        Some(IncidentLine {
            id: incident.id,
            cluster: cluster.records.cluster.clone(),
            node: incident.verdict.node.clone(),
            summary: incident.verdict.summary.clone(),
            blame: incident.corrected_blame().to_string(),
            episodes,
            lost_gpu_hours: lost.map(in_hours),
            correction: incident.correction.clone(),
        })
    };
    cluster.records.incidents.iter().filter_map(line).collect()
}

fn allocations(clusters: &[ClusterRecords], group_of: fn(&str) -> &str) -> Vec<Allocation> {
    let mut sums = BTreeMap::<_, (i64, i64)>::new();
    for records in clusters {
        for (job, (allocated, idle)) in records.days.values().flat_map(|day| &day.jobs) {
            let sum = sums.entry((&records.cluster, group_of(job))).or_default();
            *sum = (sum.0 + allocated, sum.1 + idle);
        }
    }
    let mut sums = Vec::from_iter(sums);
    sums.sort_by_key(|(_, (allocated, idle))| (-idle, -allocated));
    let line = |((cluster, name), (allocated, idle)): ((&ClusterId, &str), _)| Allocation {
        cluster: cluster.clone(),
        name: name.to_owned(),
        allocated_gpu_hours: in_hours(allocated),
        idle_gpu_hours: in_hours(idle),
    };
    sums.into_iter().map(line).collect()
}
