//! Watches the whole fleet: for silent and retired clusters, for one fault in several, for repairs, and for tests to end.

mod repairs;
mod silence;
mod waves;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use db::{Lease, Result, Shard};
use faults::watch::TEST_LASTS_MS;
use faults::{Assessment, Incident, IncidentRecord, Proof};
use model::time::{HOUR_MS, SECOND_MS, now_ms};
use model::{Cluster, ClusterKey, Fleet};
use tenants::Tenants;

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// A round that comes this late shows that we ourselves were stalled.
const STALL_MS: i64 = 30 * SECOND_MS;

struct FleetWatcher {
    tenants: Tenants,
    lease: Lease,
    /// Silence counts only from here.
    listening_ms: i64,
    revision: Option<i64>,
    /// When repairs were last followed.
    repairs_ms: i64,
    fleet: Arc<Fleet>,
    /// When each cluster was last paused or retired. Its silence counts only from then.
    refused_ms: BTreeMap<ClusterKey, i64>,
    open: Vec<IncidentRecord>,
    /// By cluster and case, when a signal was first found silent.
    noticed: BTreeMap<(ClusterKey, String), i64>,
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
        repairs_ms: 0,
        fleet: Arc::default(),
        refused_ms: BTreeMap::new(),
        open: Vec::new(),
        noticed: BTreeMap::new(),
        written: BTreeMap::new(),
    };
    incidents::episodes::add_all_missing(watch.tenants.db(), &*watch.tenants.fleet().await?)
        .await?;
    while shard.stop.run_until_cancelled(tokio::time::sleep(POLL_INTERVAL)).await.is_some() {
        if now_ms() - std::mem::replace(&mut round_ms, now_ms()) > STALL_MS {
            watch.listening_ms = round_ms;
        }
        let fleet = watch.tenants.fleet().await?;
        let revision = Some(incidents::revision(watch.tenants.db()).await?);
        let is_new_fleet =
            !Arc::ptr_eq(&std::mem::replace(&mut watch.fleet, fleet.clone()), &fleet);
        let has_news = std::mem::replace(&mut watch.revision, revision) != revision || is_new_fleet;
        if has_news {
            incidents::follow_retirements(watch.tenants.db(), &watch.lease, &fleet).await?;
            watch.open = incidents::unresolved(watch.tenants.db()).await?;
            watch.group_across_clusters(&fleet).await?;
        }
        watch.find_silence(&fleet, round_ms).await?;
        watch.follow_repairs(&fleet, has_news, round_ms).await?;
        watch.end_tests(&fleet, round_ms).await?;
        if round_ms - pruned_ms > HOUR_MS {
            pruned_ms = round_ms;
            incidents::prune(watch.tenants.db(), round_ms).await?;
            ::repairs::prune(watch.tenants.db(), round_ms).await?;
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
        self.edit(fleet, incident, |record| record.prove(Proof::new(now_ms(), text), now_ms()))
            .await
    }

    async fn end_tests(&self, fleet: &Fleet, now_ms: i64) -> Result<()> {
        for IncidentRecord { incident, .. } in &self.open {
            if incident.verdict.test && now_ms - incident.opened_at.0 >= TEST_LASTS_MS {
                self.resolve(fleet, incident, "The test is over.").await?;
            }
        }
        Ok(())
    }
}
