//! Watches the whole fleet: for silent clusters, for one fault in several of them, and for tests to end.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use db::{Lease, Result, Shard};
use faults::watch::{self, ClusterActivity, TEST_LASTS_MS};
use faults::{Assessment, Incident, IncidentRecord, Kind, Proof};
use ingest_status::{Refusal, RefusalReason};
use model::time::{HOUR_MS, SECOND_MS, now_ms};
use model::{Cluster, ClusterKey, ClusterState, Fleet, Scope};
use tenants::Tenants;

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// A round that comes this late shows that we ourselves were stalled.
const STALL_MS: i64 = 30 * SECOND_MS;
const REFUSALS_NAMED: usize = 5;

struct FleetWatcher {
    tenants: Tenants,
    lease: Lease,
    /// Silence counts only from here.
    listening_ms: i64,
    revision: Option<i64>,
    open: Vec<IncidentRecord>,
    /// What was last written, by cluster and case.
    written: BTreeMap<(Option<ClusterKey>, String), Assessment>,
}

pub async fn run(tenants: Tenants, shard: Shard) -> Result<()> {
    let (mut round_ms, mut pruned_ms) = (now_ms(), now_ms());
    let mut watch = FleetWatcher {
        tenants,
        lease: shard.lease,
        listening_ms: round_ms,
        revision: None,
        open: Vec::new(),
        written: BTreeMap::new(),
    };
    while shard.stop.run_until_cancelled(tokio::time::sleep(POLL_INTERVAL)).await.is_some() {
        if now_ms() - std::mem::replace(&mut round_ms, now_ms()) > STALL_MS {
            watch.listening_ms = round_ms;
        }
        let fleet = watch.tenants.fleet().await?;
        let revision = Some(incidents::revision(watch.tenants.db()).await?);
        if std::mem::replace(&mut watch.revision, revision) != revision {
            watch.open = incidents::unresolved(watch.tenants.db()).await?;
            watch.group_across_clusters(&fleet).await?;
        }
        watch.find_silence(&fleet, round_ms).await?;
        watch.end_what_is_over(&fleet, round_ms).await?;
        if round_ms - pruned_ms > HOUR_MS {
            pruned_ms = round_ms;
            incidents::prune(watch.tenants.db(), round_ms).await?;
            watch.written.clear();
        }
    }
    Ok(())
}

fn owner<'a>(fleet: &'a Fleet, incident: &Incident) -> Option<&'a Cluster> {
    fleet.cluster(incident.cluster.as_ref()?.as_str()).map(|cluster| &**cluster)
}

impl FleetWatcher {
    /// `None` if it has been written before.
    async fn assess(
        &mut self,
        cluster: Option<&Cluster>,
        assessment: Assessment,
    ) -> Result<Option<Incident>> {
        let key = (cluster.map(|cluster| cluster.key), assessment.case.clone());
        if self.written.insert(key, assessment.clone()).as_ref() == Some(&assessment) {
            return Ok(None);
        }
        let mut tx = self.tenants.db().begin_under(&self.lease, now_ms()).await?;
        let incident = incidents::IncidentTx::new(&mut tx, cluster, now_ms())
            .await?
            .assess(assessment)
            .await?;
        tx.commit().await?;
        Ok(Some(incident))
    }

    async fn edit(
        &self,
        fleet: &Fleet,
        incident: &Incident,
        edit: impl FnOnce(&mut IncidentRecord),
    ) -> Result<()> {
        let mut tx = self.tenants.db().begin_under(&self.lease, now_ms()).await?;
        incidents::IncidentTx::new(&mut tx, owner(fleet, incident), now_ms())
            .await?
            .edit(incident.id, edit)
            .await?;
        tx.commit().await
    }

    async fn resolve(&self, fleet: &Fleet, incident: &Incident, text: &str) -> Result<()> {
        self.edit(fleet, incident, |record| {
            if !record.is_resolved() {
                record.prove(Proof::new(now_ms(), text), now_ms());
            }
        })
        .await
    }

    async fn end_what_is_over(&self, fleet: &Fleet, now_ms: i64) -> Result<()> {
        for IncidentRecord { incident, .. } in &self.open {
            if incident.verdict.test && now_ms - incident.opened_at.0 >= TEST_LASTS_MS {
                self.resolve(fleet, incident, "The test is over.").await?;
            } else if owner(fleet, incident)
                .is_some_and(|cluster| cluster.spec.state == ClusterState::Retired)
            {
                self.resolve(fleet, incident, "The cluster was retired.").await?;
            }
        }
        Ok(())
    }

    async fn group_across_clusters(&mut self, fleet: &Fleet) -> Result<()> {
        let is_live = |incident: &&Incident| {
            owner(fleet, incident).is_some_and(|c| c.spec.state == ClusterState::Live)
        };
        let members: Vec<_> = self
            .open
            .iter()
            .filter(|record| record.in_fleet || record.incident.parent.is_none())
            .map(|record| &record.incident)
            .filter(is_live)
            .cloned()
            .collect();
        let mut in_use: BTreeSet<_> =
            members.iter().filter_map(|incident| incident.parent).collect();
        for wave in watch::waves(&members) {
            let known = self
                .open
                .iter()
                .find(|record| wave.iter().any(|member| member.parent == Some(record.incident.id)));
            let case =
                known.map_or_else(|| format!("wave/{}", wave[0].id), |record| record.case.clone());
            let Some(assessment) = watch::fleet_incident(case, &wave) else { continue };
            let Some(parent) = self.assess(None, assessment).await? else { continue };
            in_use.insert(parent.id);
            for member in wave.into_iter().filter(|member| member.parent != Some(parent.id)) {
                self.edit(fleet, member, |record| {
                    record.group_under(Some(parent.id), true, now_ms())
                })
                .await?;
            }
        }
        for record in self.open.iter().filter(|record| record.case.starts_with("wave/")) {
            if !in_use.contains(&record.incident.id) {
                self.resolve(fleet, &record.incident, "It is over in every cluster.").await?;
            }
        }
        Ok(())
    }

    /// Those since it was last accepted.
    async fn refusals(&self, cluster: &Cluster, last_ms: i64) -> Result<Vec<Refusal>> {
        let mut refusals =
            ingest_status::of_cluster(self.tenants.db(), &Scope::Fleet, cluster).await?.refusals;
        refusals.retain(|refusal| refusal.last_at.0 > last_ms);
        Ok(refusals)
    }

    async fn find_silence(&mut self, fleet: &Fleet, now_ms: i64) -> Result<()> {
        let mut heard: BTreeMap<ClusterKey, i64> = BTreeMap::new();
        for ((cluster, _), acceptance) in ingest_status::acceptances(self.tenants.db()).await? {
            let last_ms = heard.entry(cluster).or_default();
            *last_ms = acceptance.last_at.0.max(*last_ms);
        }
        let silences = || {
            self.open
                .iter()
                .map(|record| &record.incident)
                .filter(|i| i.verdict.kind == Kind::Silent)
        };
        let mut senders = Vec::new();
        for cluster in fleet.clusters() {
            let is_expected =
                matches!(cluster.spec.state, ClusterState::Live | ClusterState::Observing);
            let last_ms = heard.get(&cluster.key).copied().filter(|_| is_expected);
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
            let is_late =
                now_ms - last_ms > i64::from(cluster.spec.triage.silent_after_seconds) * SECOND_MS;
            let is_ours = |refusal: &Refusal| {
                matches!(refusal.reason, RefusalReason::Overloaded | RefusalReason::Unavailable)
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
                .map(|node| node.gpu_count)
                .sum(),
        };
        self.assess(Some(cluster), watch::silent_cluster(cluster, *last_ms, gpus, refused))
            .await
            .map(drop)
    }
}
