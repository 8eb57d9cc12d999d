//! What triage's incidents mean for jobs and reports.

use std::ops::RangeInclusive;

use faults::{Blame, Incident, Kind, Severity};
use incidents::IncidentFilter;
use model::time::{DAY_MS, Time, now_ms};
use model::{ClusterSet, PageRequest};
use workloads::{FRESH_MS, KnownFault, Placement, StallVerdict, Workload};

use crate::read::ClusterReader;
use crate::{Job, JobAnalyzer, Result};

impl JobAnalyzer {
    /// The jobs that had its GPUs when it began, or those of the incidents that it groups.
    pub async fn jobs_hit_by(&self, clusters: &ClusterSet, id: i64) -> Result<Vec<Job>> {
        let incident = incidents::get(self.tenants.db(), clusters, id).await?;
        let mut family = self
            .incidents(clusters, IncidentFilter { parent: Some(id), ..Default::default() })
            .await?;
        let first_ms = incident.verdict.first_seen_at.0;
        let range_ms = first_ms - 2 * FRESH_MS..=now_ms().min(first_ms + DAY_MS);
        family.push(incident);
        let find = async {
            let mut jobs = Vec::new();
            for reader in self.readers(clusters) {
                let here: Vec<_> = family
                    .iter()
                    .filter(|one| one.cluster.as_ref() == Some(reader.cluster.id()))
                    .collect();
                if here.is_empty() {
                    continue;
                }
                let is_hit = |workload: &Workload| here.iter().any(|one| hits(one, workload));
                jobs.extend(reader.listed(&range_ms, is_hit).await?);
            }
            Ok(jobs)
        };
        self.admit(clusters, find).await
    }

    /// Oldest first, without test faults.
    async fn incidents(
        &self,
        clusters: &ClusterSet,
        filter: IncidentFilter,
    ) -> Result<Vec<Incident>> {
        let (mut all, mut request) = (Vec::new(), PageRequest { limit: Some(1000), cursor: None });
        loop {
            let page = incidents::list(self.tenants.db(), clusters, &filter, &request).await?;
            all.extend(page.items.into_iter().filter(|incident| !incident.verdict.test));
            request.cursor = page.next;
            if request.cursor.is_none() {
                all.reverse();
                return Ok(all);
            }
        }
    }
}

impl ClusterReader<'_> {
    /// Those of the infrastructure, but for faults of other jobs' GPUs.
    pub async fn known_faults(
        &self,
        range_ms: &RangeInclusive<i64>,
        run: &[&Placement],
    ) -> Result<Vec<KnownFault>> {
        let known = |incident: Incident| {
            let episodes = incident.corrected_episodes();
            let Incident { id, verdict: found, correction, .. } = incident;
            let (node, gpu) = (found.node?, found.hardware.and_then(|hardware| hardware.index));
            let suffers = |pod: &&Placement| {
                let holds = |gpu: &String| pod.may_hold(gpu);
                pod.node == node && (found.blocks.whole_node || gpu.as_ref().is_none_or(holds))
            };
            let is_harmless = correction.is_some_and(|it| it.void && episodes.is_empty())
                || found.severity == Severity::Info
                || found.kind == Kind::Repair
                || matches!(found.blame, Blame::Application | Blame::Informational);
            if is_harmless || !run.iter().any(suffers) {
                return None;
            }
            let is_down = found.severity == Severity::Critical
                && ["condition.not_ready", "node.silent"].contains(&&*found.rule);
            let verdict = match found.kind {
                _ if is_down => StallVerdict::Hardware,
                Kind::Mlx5 | Kind::Infiniband => StallVerdict::Fabric,
                Kind::Nvme | Kind::Storage => StallVerdict::Storage,
                Kind::Condition | Kind::Event => {
                    workloads::verdict_of_condition(&found.code?.to_string())
                }
                Kind::Oom | Kind::Silent => StallVerdict::NoEvidence,
                _ => StallVerdict::Hardware,
            };
            let may_only_slow =
                matches!(found.kind, Kind::Thermal | Kind::Pcie | Kind::Condition | Kind::Event);
            let fatal = is_down || found.severity == Severity::Critical && !may_only_slow;
            Some(KnownFault {
                incident: id,
                node,
                gpu,
                whole_node: found.blocks.whole_node,
                verdict,
                is_down,
                fatal,
                // An incident that reopens keeps the time of its first sign.
                first_ms: episodes
                    .iter()
                    .rfind(|it| !it.cordoned && it.began_at.0 <= *range_ms.end())
                    .map_or(found.first_seen_at, |it| it.began_at)
                    .0,
                summary: found.summary,
            })
        };
        Ok(self.incidents(range_ms, false).await?.into_iter().filter_map(known).collect())
    }

    /// Oldest first.
    pub(crate) async fn incidents_for_report(
        &self,
        range_ms: RangeInclusive<i64>,
    ) -> Result<Vec<Incident>> {
        self.incidents(&range_ms, true).await
    }

    async fn incidents(
        &self,
        range_ms: &RangeInclusive<i64>,
        or_corrected: bool,
    ) -> Result<Vec<Incident>> {
        let [start, end] = [range_ms.start(), range_ms.end()].map(|time_ms| Some(Time(*time_ms)));
        let cluster = Some(self.cluster.id().clone());
        let filter = IncidentFilter { cluster, start, end, or_corrected, ..Default::default() };
        self.analyzer.incidents(&self.only, filter).await
    }
}

fn hits(Incident { verdict, .. }: &Incident, workload: &Workload) -> bool {
    workload.pods.iter().any(|pod| {
        let is_named = |named: &faults::Pod| {
            named.name == pod.pod && named.namespace == workload.job.namespace
        };
        verdict.blocks.pods.iter().any(is_named)
            || (verdict.nodes.contains(&pod.node)
                || pod.gpus == 0
                    && workload.job.is_of_slurm()
                    && verdict.blocks.whole_node
                    && verdict.node.as_ref() == Some(&pod.node))
                && (pod.from..=pod.to).contains(&verdict.first_seen_at)
    })
}
