//! Finds the clusters that have stopped sending, or stopped sending one of their signals.

use std::collections::BTreeMap;

use db::Result;
use faults::Incident;
use faults::coverage::Check;
use faults::watch::{self, ClusterActivity};
use ingest_status::{Acceptance, Refusal, RefusalReason};
use model::time::{MINUTE_MS, SECOND_MS};
use model::{Cluster, ClusterKey, ClusterState, Fleet, Scope, Signal};

use super::{FleetWatcher, owner};

const REFUSALS_NAMED: usize = 5;
/// After an outage, one shipper comes back before another.
const RETURNING_MS: i64 = MINUTE_MS;
/// For a signal that triage does not read in that cluster.
const NEVER_MS: i64 = i64::MAX;

fn is_expected(cluster: &Cluster) -> bool {
    matches!(cluster.spec.state, ClusterState::Live | ClusterState::Observing)
}

impl FleetWatcher {
    /// Those since it was last accepted.
    async fn refusals(&self, cluster: &Cluster, last_ms: i64) -> Result<Vec<Refusal>> {
        let mut refusals =
            ingest_status::of_cluster(self.tenants.db(), &Scope::Fleet, cluster).await?.refusals;
        refusals.retain(|refusal| refusal.last_at.0 > last_ms);
        Ok(refusals)
    }

    pub(super) async fn find_silence(&mut self, fleet: &Fleet, now_ms: i64) -> Result<()> {
        let mut heard: BTreeMap<ClusterKey, i64> = BTreeMap::new();
        let accepted = ingest_status::acceptances(self.tenants.db()).await?;
        for ((cluster, _), acceptance) in &accepted {
            let last_ms = heard.entry(*cluster).or_default();
            *last_ms = acceptance.last_at.0.max(*last_ms);
        }
        self.find_silent_signals(fleet, &accepted, &heard, now_ms).await?;
        let refused = fleet.clusters().filter(|cluster| !is_expected(cluster));
        self.refused_ms.extend(refused.map(|cluster| (cluster.key, now_ms)));
        let silences = || {
            self.open
                .iter()
                .map(|record| &record.incident)
                .filter(|i| matches!(i.verdict.rule.as_str(), "cluster.silent" | "ingest.outage"))
        };
        let mut senders = Vec::new();
        for cluster in fleet.clusters() {
            let last_ms = heard.get(&cluster.key).copied().filter(|_| is_expected(cluster));
            let mut known_silent = false;
            for incident in
                silences().filter(|incident| incident.cluster.as_ref() == Some(cluster.id()))
            {
                match last_ms {
                    None => {
                        self.resolve(fleet, incident, "The cluster is no longer expected to send.")
                            .await?
                    }
                    Some(ms) if ms > incident.verdict.first_seen_at.0 => {
                        self.resolve(fleet, incident, "The cluster is sending again.").await?;
                    }
                    Some(_) => known_silent = true,
                }
            }
            let Some(last_ms) = last_ms else { continue };
            // A person may have resolved its incident.
            known_silent |=
                self.written.contains_key(&(Some(cluster.key), format!("silent/{last_ms}")));
            let limit_ms = i64::from(cluster.spec.triage.silent_after_seconds) * SECOND_MS;
            if self.refused_ms.get(&cluster.key).is_some_and(|ms| now_ms - ms <= limit_ms) {
                continue;
            }
            let is_late = now_ms - last_ms > limit_ms;
            let is_ours = |refusal: &Refusal| {
                matches!(
                    refusal.reason,
                    RefusalReason::Overloaded
                        | RefusalReason::QueueFull
                        | RefusalReason::Unavailable
                )
            };
            let turned_away = is_late && self.refusals(cluster, last_ms).await?.iter().any(is_ours);
            senders.push(ClusterActivity { cluster, last_ms, known_silent, turned_away });
        }

        let silence = watch::silence(&senders, self.listening_ms, now_ms);
        let outage = silences().find(|incident| incident.cluster.is_none()).cloned();
        let resumed =
            |outage: &Incident| senders.iter().any(|sender| sender.last_ms > outage.opened_at.0);
        match (outage, silence.outage_ms) {
            (None, Some(since_ms)) => drop(self.assess(None, watch::outage(since_ms)).await?),
            (Some(outage), None) if resumed(&outage) || senders.is_empty() => {
                // The other senders are still backing off.
                self.listening_ms = now_ms;
                return self.resolve(fleet, &outage, "Telemetry is arriving again.").await;
            }
            _ => {}
        }
        for sender in
            senders.iter().filter(|s| s.known_silent || silence.clusters.contains(&s.cluster.key))
        {
            self.report_silent(sender).await?;
        }
        Ok(())
    }

    async fn report_silent(
        &mut self,
        ClusterActivity { cluster, last_ms, .. }: &ClusterActivity<'_>,
    ) -> Result<()> {
        let refusals = self.refusals(cluster, *last_ms).await?.into_iter();
        let named = refusals.filter(|refusal| refusal.reason.is_about_identity()).map(|refusal| {
            let address = refusal.address.unwrap_or_default();
            let text = format!(
                "{address} claims to be it and is refused ({}): {}",
                refusal.reason, refusal.remedy
            );
            (text, refusal.first_at)
        });
        let named: BTreeMap<_, _> = named.collect();
        let refused = named.into_iter().take(REFUSALS_NAMED).map(|(text, at)| (at, text)).collect();
        let key = (Some(cluster.key), format!("silent/{last_ms}"));
        let gpus = match self.written.get(&key) {
            Some(written) => written.verdict.blocks.gpus,
            None => incidents::inventory::node_facts(self.tenants.db(), cluster)
                .await?
                .iter()
                .map(|(_, node)| node.gpu_count)
                .sum(),
        };
        self.assess(Some(cluster), watch::silent_cluster(cluster, *last_ms, gpus, refused))
            .await
            .map(drop)
    }

    /// `heard` has when each cluster last sent anything.
    async fn find_silent_signals(
        &mut self,
        fleet: &Fleet,
        accepted: &BTreeMap<(ClusterKey, Signal), Acceptance>,
        heard: &BTreeMap<ClusterKey, i64>,
        now_ms: i64,
    ) -> Result<()> {
        for incident in self.open.iter().map(|record| &record.incident) {
            let is_of = |signal: &Signal| {
                watch::silent_signal_rule(*signal) == Some(&incident.verdict.rule)
            };
            let (Some(signal), Some(cluster)) =
                (Signal::ALL.into_iter().find(is_of), owner(fleet, incident))
            else {
                continue;
            };
            let last = accepted.get(&(cluster.key, signal));
            if last.is_some_and(|last| last.last_at > incident.verdict.first_seen_at) {
                self.resolve(fleet, incident, "They are arriving again.").await?;
            }
        }
        let mut noticed = std::mem::take(&mut self.noticed);
        for (&(key, signal), last) in accepted {
            let Some(cluster) = fleet.by_key(key).filter(|cluster| is_expected(cluster)) else {
                continue;
            };
            let quiet = (last.last_at.0, last.longest_gap_ms);
            let Some(assessment) = watch::silent_signal(cluster, signal, quiet, heard[&key]) else {
                continue;
            };
            let id = (key, assessment.case.clone());
            let since_ms = match noticed.remove(&id) {
                Some(since_ms) => since_ms,
                None if self.is_read(cluster, signal).await? => now_ms,
                None => NEVER_MS,
            };
            self.noticed.insert(id, since_ms);
            let limit_ms = i64::from(cluster.spec.triage.silent_after_seconds) * SECOND_MS;
            if now_ms - since_ms >= RETURNING_MS.min(limit_ms / 2) {
                self.assess(Some(cluster), assessment).await?;
            }
        }
        Ok(())
    }

    /// Whether triage has had anything of the cluster through this signal.
    async fn is_read(&self, cluster: &Cluster, signal: Signal) -> Result<bool> {
        let nodes = incidents::inventory::node_facts(self.tenants.db(), cluster).await?;
        let signal_of = |check: &Check| match check {
            Check::KernelLog => Signal::Logs,
            Check::NodeEvents => Signal::Events,
            _ => Signal::Metrics,
        };
        let mut checks = nodes.iter().flat_map(|(_, node)| &node.checks);
        // The kernel's log alone may name a GPU's address.
        Ok(checks.any(|check| *check != Check::GpuAddresses && signal_of(check) == signal))
    }
}
