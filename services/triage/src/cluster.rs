//! One cluster's triage, and how much of it is saved.
//!
//! An incident commits at once, with its node. The rest of the state commits a few nodes at a time, and then the
//! checkpoint with its offset.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bus::Entry;
use db::{Db, Lease, Result};
use faults::{Change, Triage, TriagePolicy};
use incidents::IncidentTx;
use incidents::triage_state::Position;
use model::Cluster;
use model::time::{MINUTE_MS, SECOND_MS};
use model::wire::FaultSignals;
use tasks::block_in_place;

const CHECKPOINT_MS: i64 = MINUTE_MS;
/// What waits for time to pass, or for healthy samples, is judged this often.
const SWEEP_MS: i64 = SECOND_MS;

/// One that has begun, and waits for its nodes to be saved.
struct Checkpoint {
    position: Position,
    document: String,
    /// The first message that it adds to the last one.
    first_offset: i64,
}

pub struct ClusterTriage {
    cluster: Arc<Cluster>,
    pub triage: Triage,
    saved: Option<Position>,
    read: Position,
    /// The first message that no checkpoint holds.
    unsaved_offset: Option<i64>,
    checkpoint: Option<Checkpoint>,
    checkpoint_ms: i64,
    swept_ms: i64,
    has_new_signals: bool,
}

fn count_reset(cluster: &Cluster, cause: &'static str) {
    metrics::counter!("fleetwatch_triage_resets_total", "cause" => cause).increment(1);
    tracing::error!(cluster = %cluster.id(), cause, "triage has lost some of its state");
}

/// One cluster's damaged state must not keep the others from paging.
async fn restore(db: &Db, cluster: &Cluster) -> Result<(Triage, Option<Position>)> {
    let stored = incidents::triage_state::load(db, cluster.key).await?;
    let ((saved, document), policy) = (stored.checkpoint.unzip(), TriagePolicy::of(cluster));
    let restored =
        block_in_place(|| Triage::restore(policy.clone(), document.as_deref(), stored.nodes));
    let triage = restored.unwrap_or_else(|error| {
        tracing::error!(%error, "cannot read triage's saved state");
        count_reset(cluster, "unreadable");
        Triage::new(policy)
    });
    Ok((triage, saved))
}

impl ClusterTriage {
    pub async fn load(db: &Db, cluster: Arc<Cluster>, now_ms: i64) -> Result<Self> {
        let (triage, saved) = restore(db, &cluster).await?;
        let read = saved.unwrap_or_default();
        Ok(Self {
            cluster,
            triage,
            saved,
            read,
            unsaved_offset: None,
            checkpoint: None,
            checkpoint_ms: now_ms,
            swept_ms: 0,
            has_new_signals: false,
        })
    }

    pub fn update(&mut self, cluster: &Arc<Cluster>) {
        if !Arc::ptr_eq(&self.cluster, cluster) {
            self.cluster = cluster.clone();
            self.triage.set_policy(TriagePolicy::of(cluster));
        }
    }

    /// A bus that was replaced starts its offsets again, so the offset alone does not tell.
    fn has_saved(&self, entry: &Entry) -> bool {
        self.saved.is_some_and(|saved| {
            entry.offset <= saved.offset && entry.published_ms <= saved.published_ms
        })
    }

    /// Returns the entries that it cannot take, each with the cause.
    pub async fn observe<'a>(
        &mut self,
        db: &Db,
        entries: &[&'a Entry],
    ) -> Result<Vec<(&'a Entry, String)>> {
        let mut refused = Vec::<(&Entry, String)>::new();
        let mut entries =
            Vec::from_iter(entries.iter().copied().filter(|entry| !self.has_saved(entry)));
        loop {
            let panicked = block_in_place(|| {
                entries.iter().position(|entry| match entry.decode() {
                    Ok(signals) => {
                        catch_unwind(AssertUnwindSafe(|| self.observe_one(entry, &signals)))
                            .is_err()
                    }
                    Err(error) => {
                        refused.push((entry, error.to_string()));
                        false
                    }
                })
            });
            let Some(index) = panicked else { return Ok(refused) };
            // The state is half changed. It goes back to what was saved, and the other entries are taken again.
            count_reset(&self.cluster, "panic");
            refused.push((entries[index], "triage panicked".to_owned()));
            entries.retain(|entry| refused.iter().all(|(bad, _)| bad.offset != entry.offset));
            self.triage = restore(db, &self.cluster).await?.0;
        }
    }

    fn observe_one(&mut self, entry: &Entry, signals: &FaultSignals) {
        self.read = Position {
            offset: entry.offset,
            published_ms: entry.published_ms.max(self.read.published_ms),
        };
        self.unsaved_offset.get_or_insert(entry.offset);
        self.has_new_signals = true;
        self.triage.observe(signals);
    }

    /// The inventory must be fresher than the time after which a node reads `unknown`.
    pub fn checkpoint_due_ms(&self) -> Option<i64> {
        let silent_ms = i64::from(self.cluster.spec.triage.silent_after_seconds) * SECOND_MS;
        let is_needed = self.unsaved_offset.is_some() && self.checkpoint.is_none();
        is_needed.then(|| self.checkpoint_ms + CHECKPOINT_MS.min(silent_ms / 4))
    }

    /// The first message that no stored checkpoint holds.
    pub fn unsaved_offset(&self) -> Option<i64> {
        self.checkpoint.as_ref().map(|begun| begun.first_offset).or(self.unsaved_offset)
    }

    pub fn begin_checkpoint(&mut self, now_ms: i64) -> Result<()> {
        if let Some(first_offset) = self.unsaved_offset() {
            let document = block_in_place(|| self.triage.begin_checkpoint(now_ms))?;
            self.checkpoint = Some(Checkpoint { position: self.read, document, first_offset });
            (self.unsaved_offset, self.checkpoint_ms) = (None, now_ms);
        }
        Ok(())
    }

    fn changes(&mut self, now_ms: i64) -> Vec<Change> {
        let has_new_signals = std::mem::take(&mut self.has_new_signals);
        if now_ms - self.swept_ms >= SWEEP_MS {
            self.swept_ms = now_ms;
            block_in_place(|| self.triage.evaluate(now_ms))
        } else if has_new_signals || self.triage.has_backlog() {
            block_in_place(|| self.triage.evaluate_changed(now_ms))
        } else {
            Vec::new()
        }
    }

    pub async fn evaluate(&mut self, db: &Db, lease: &Lease, now_ms: i64) -> Result<()> {
        // Starting the partition again would read the same messages, and so stop every other cluster's pages for good.
        let changes =
            catch_unwind(AssertUnwindSafe(|| self.changes(now_ms))).unwrap_or_else(|_| {
                count_reset(&self.cluster, "panic");
                self.triage = Triage::new(TriagePolicy::of(&self.cluster));
                Vec::new()
            });
        let nodes = self.triage.save_changed(now_ms)?;
        let checkpoint = self.checkpoint.take_if(|_| !self.triage.is_saving());
        if nodes.is_empty() && changes.is_empty() && checkpoint.is_none() {
            return Ok(());
        }
        let mut tx = db.begin_under(lease, now_ms).await?;
        if !changes.is_empty() {
            let assessed =
                changes.iter().filter(|change| matches!(change, Change::Assess(_))).count();
            metrics::counter!("fleetwatch_triage_assessments_total").increment(assessed as u64);
            IncidentTx::new(&mut tx, Some(&self.cluster), now_ms).await?.apply(changes).await?;
        }
        for node in nodes {
            incidents::triage_state::save_node(&mut tx, self.cluster.key, node).await?;
        }
        if let Some(Checkpoint { position, document, .. }) = checkpoint {
            incidents::triage_state::save_checkpoint(&mut tx, self.cluster.key, position, document)
                .await?;
        }
        if tenants::cluster_exists(&mut tx, self.cluster.key).await? {
            tx.commit().await?;
        }
        Ok(())
    }
}
