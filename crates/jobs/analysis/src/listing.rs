//! Finding jobs.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use model::time::{DAY_MS, Time, now_ms};
use model::{ClusterId, ClusterSet, CustomerId, InvalidCursor, Page, PageRequest};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use workloads::{GpuShares, Phase, SlurmDetails, Workload};

use crate::read::{ClusterJobs, ClusterReader};
use crate::{JobAnalyzer, Result};

const LONGEST_RANGE_DAYS: i64 = 31;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Job {
    pub customer: CustomerId,
    pub cluster: ClusterId,
    /// What the limits of its latest run hold, in cards. A time slice or a MIG instance is a part of one.
    pub allocated_gpus: f64,
    #[serde(flatten)]
    pub workload: Workload,
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct JobFilter {
    pub cluster: Option<ClusterId>,
    pub namespace: Option<String>,
    /// Part of the job's name or a pod's, or of a Slurm job's user, account or partition, in any letter case.
    pub contains: Option<String>,
    /// Such as `PyTorchJob`, in any letter case.
    pub kind: Option<String>,
    /// A node that it ran on.
    pub node: Option<String>,
    pub phase: Option<Phase>,
    /// A day before `end` by default, and at most 31.
    pub start: Option<Time>,
    /// Now by default.
    pub end: Option<Time>,
}

impl JobFilter {
    fn passes(&self, workload: &Workload) -> bool {
        let allows = |wanted: &Option<String>, test: &dyn Fn(&str) -> bool| {
            wanted.as_deref().map(str::trim).is_none_or(|wanted| wanted.is_empty() || test(wanted))
        };
        let (job, pods) = (&workload.job, &workload.pods);
        let is_named = |part: &str| {
            let (part, mut names) = (
                part.to_lowercase(),
                pods.iter()
                    .map(|pod| &pod.pod)
                    .chain([&job.name])
                    .chain(workload.slurm.iter().flat_map(SlurmDetails::known)),
            );
            names.any(|name| name.to_lowercase().contains(&part))
        };
        self.phase.is_none_or(|phase| phase == workload.phase)
            && allows(&self.namespace, &|namespace| namespace == job.namespace)
            && allows(&self.kind, &|kind| kind.eq_ignore_ascii_case(&job.kind))
            && allows(&self.node, &|node| pods.iter().any(|pod| pod.node == node))
            && allows(&self.contains, &is_named)
    }
}

impl JobAnalyzer {
    /// Without their pods. Running jobs come first, and among them the largest.
    pub async fn jobs(
        &self,
        clusters: &ClusterSet,
        filter: &JobFilter,
        page: &PageRequest,
    ) -> Result<Page<Job>> {
        let range_ms = range_ms(filter.start, filter.end)?;
        let skipped = page.cursor.as_deref().map_or(Ok(0), str::parse::<u32>);
        let skipped = skipped.map_err(|_| db::Error::from(InvalidCursor))? as usize;
        let mut jobs = Vec::new();
        let list = async {
            for reader in self.readers(clusters) {
                jobs.extend(reader.listed(&range_ms, |one| filter.passes(one)).await?);
            }
            Ok(())
        };
        self.admit(clusters, list).await?;
        jobs.sort_by_key(|Job { workload, .. }| {
            let ended_at =
                (workload.phase != Phase::Running).then_some(Reverse(workload.last_seen_at));
            (ended_at, Reverse(workload.gpus))
        });
        let rest = jobs.into_iter().skip(skipped).collect();
        Ok(page.page(rest, |_| skipped + page.limit()))
    }

    /// With its pods. `name` may also be that of a pod, or of an owner between the two.
    pub async fn job(
        &self,
        clusters: &ClusterSet,
        namespace: &str,
        name: &str,
        start: Option<Time>,
        end: Option<Time>,
    ) -> Result<Job> {
        let range_ms = range_ms(start, end)?;
        let find = async {
            for reader in self.readers(clusters) {
                let ClusterJobs { workloads, names, .. } =
                    reader.read_jobs(range_ms.clone(), &[]).await?;
                if let Some(workload) = Workload::find(&workloads, namespace, name) {
                    return Ok(reader.job(workload, &reader.read_shares(&range_ms, &names).await?));
                }
            }
            let (start, end) = (Time(*range_ms.start()), Time(*range_ms.end()));
            Err(db::Error::NotFound(format!("between {start} and {end}, job {namespace}/{name}"))
                .into())
        };
        self.admit(clusters, find).await
    }
}

impl ClusterReader<'_> {
    fn job(&self, workload: Workload, shares: &GpuShares) -> Job {
        Job {
            customer: self.cluster.customer.id.clone(),
            cluster: self.cluster.id().clone(),
            allocated_gpus: shares.allocated(&workload),
            workload,
        }
    }

    /// The jobs of the range that are `wanted`, without their pods.
    pub(crate) async fn listed(
        &self,
        range_ms: &RangeInclusive<i64>,
        wanted: impl Fn(&Workload) -> bool,
    ) -> Result<Vec<Job>> {
        let ClusterJobs { mut workloads, names, .. } =
            self.read_jobs(range_ms.clone(), &[]).await?;
        workloads.retain(wanted);
        if workloads.is_empty() {
            return Ok(Vec::new());
        }
        let shares = self.read_shares(range_ms, &names).await?;
        let mut jobs: Vec<_> = workloads.into_iter().map(|one| self.job(one, &shares)).collect();
        for job in &mut jobs {
            job.workload.pods = Vec::new();
        }
        Ok(jobs)
    }
}

fn range_ms(start: Option<Time>, end: Option<Time>) -> db::Result<RangeInclusive<i64>> {
    // A running job would look silent from the future.
    let end = Time(end.map_or(i64::MAX, |end| end.0).min(now_ms()));
    let start = start.unwrap_or(Time(end.0 - DAY_MS));
    match end.0 - start.0 {
        ..0 => Err(db::Error::Invalid(format!("the start, {start}, is after the end, {end}"))),
        length_ms if length_ms > LONGEST_RANGE_DAYS * DAY_MS => Err(db::Error::Invalid(format!(
            "from {start} to {end} is more than {LONGEST_RANGE_DAYS} days: ask for a shorter range"
        ))),
        _ => Ok(start.0..=end.0),
    }
}
