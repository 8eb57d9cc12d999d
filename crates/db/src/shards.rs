//! Divides a role's work among its replicas. Each shard is a lease. A replica holds its fair number of them, gives up
//! the rest when another joins, and takes over those of one that has died.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use model::time::now_ms;
use tasks::watchdog;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::leases::{LEASE_MS, Lease};
use crate::{Db, Error, Result};

const ROUND: Duration = Duration::from_secs(1);
/// Renewing at each round would cost an fsync a second for nothing.
const RENEW_BELOW_MS: i64 = LEASE_MS * 2 / 3;

/// One shard of the work. It should end soon after `stop`. If it ends sooner, it is started again.
pub struct Shard {
    pub index: u32,
    pub lease: Lease,
    pub stop: CancellationToken,
}

struct Running {
    lease: Lease,
    stop: CancellationToken,
    task: JoinHandle<()>,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Db {
    /// Runs this instance's part of `shards` shards until `stop`. While the database is down, what is running goes on.
    pub async fn run_shards<F, E>(
        &self,
        name: &str,
        shards: u32,
        stop: CancellationToken,
        work: impl Fn(Shard) -> F,
    ) where
        F: Future<Output = std::result::Result<(), E>> + Send + 'static,
        E: Display,
    {
        let mut worker = Worker { db: self, name, shards, running: BTreeMap::new() };
        while !stop.is_cancelled() {
            let start = |index, lease: Lease| {
                let stop = stop.child_token();
                let (task, name) = (
                    work(Shard { index, lease: lease.clone(), stop: stop.clone() }),
                    lease.name.clone(),
                );
                let task = tokio::spawn(async move {
                    if let Err(error) = task.await {
                        tracing::error!(%error, work = name, "work failed and will start again");
                    }
                });
                Running { lease, stop, task }
            };
            let round =
                watchdog::watch(format!("the leases of {name}"), worker.round(now_ms(), start));
            if let Some(Err(error)) = stop.run_until_cancelled(round).await {
                count_failure(name);
                tracing::warn!(%error, work = name, "cannot renew leases");
            }
            stop.run_until_cancelled(tokio::time::sleep(ROUND)).await;
        }
        if let Err(error) = worker.leave().await {
            tracing::warn!(%error, work = name, "cannot give up leases; they will lapse");
        }
    }

    /// Whether any instance runs [`Db::run_shards`] under this name, or did until a few seconds ago.
    pub async fn has_replicas(&self, name: &str) -> Result<bool> {
        let live = sqlx::query_scalar(
            "SELECT COUNT(*) FROM leases WHERE name LIKE $1 AND expires_ms > $2",
        );
        let live: i64 =
            live.bind(format!("{name}/replica/%")).bind(now_ms()).fetch_one(self.pool()).await?;
        Ok(live > 0)
    }

    async fn release(&self, lease: &Lease) -> Result<()> {
        let mut tx = self.begin().await?;
        let release =
            sqlx::query("UPDATE leases SET expires_ms = 0 WHERE name = $1 AND fence = $2");
        release.bind(&lease.name).bind(lease.fence).execute(&mut *tx).await?;
        tx.commit().await
    }
}

fn count_failure(name: &str) {
    metrics::counter!("fleetwatch_work_failures_total", "work" => name.to_owned()).increment(1);
}

struct Worker<'a> {
    db: &'a Db,
    name: &'a str,
    shards: u32,
    running: BTreeMap<u32, Running>,
}

impl Worker<'_> {
    /// The lease by which replicas count each other.
    fn presence(&self) -> String {
        format!("{}/replica/{}", self.name, self.db.instance)
    }

    async fn round(&mut self, now_ms: i64, start: impl Fn(u32, Lease) -> Running) -> Result<()> {
        let db = self.db;
        let live = sqlx::query_as(
            "SELECT name, holder, expires_ms FROM leases WHERE name LIKE $1 AND expires_ms > $2",
        );
        let live: Vec<(String, String, i64)> =
            live.bind(format!("{}/%", self.name)).bind(now_ms).fetch_all(db.pool()).await?;
        let find = |name: &str| live.iter().find(|(other, ..)| other == name);
        let is_due = |name: &str| {
            find(name).is_none_or(|(_, holder, expires_ms)| {
                **holder != *db.instance || expires_ms - now_ms < RENEW_BELOW_MS
            })
        };

        let presence = self.presence();
        if is_due(&presence) {
            db.acquire_lease(&presence, now_ms).await?;
        }
        for running in self.running.values().filter(|running| is_due(&running.lease.name)) {
            match db.begin_under(&running.lease, now_ms).await {
                Err(Error::LeaseLost(_)) => running.task.abort(),
                renewal => renewal?.commit().await?,
            }
        }
        while let Some(index) = self
            .running
            .iter()
            .find(|(_, running)| running.task.is_finished())
            .map(|(index, _)| *index)
        {
            db.release(&self.running[&index].lease).await?;
            if self.running.remove(&index).is_some_and(|ended| !ended.stop.is_cancelled()) {
                count_failure(self.name);
            }
        }

        let replica_prefix = format!("{}/replica/", self.name);
        let others = live
            .iter()
            .filter(|(name, ..)| name.starts_with(&replica_prefix) && *name != presence)
            .count();
        let fair = (self.shards as usize).div_ceil(others + 1);
        self.running.values().skip(fair).for_each(|running| running.stop.cancel());
        for index in 0..self.shards {
            let name = format!("{}/{index}", self.name);
            let free = find(&name).is_none_or(|(_, holder, _)| **holder == *db.instance);
            if free
                && self.running.len() < fair
                && !self.running.contains_key(&index)
                && let Some(lease) = db.acquire_lease(&name, now_ms).await?
            {
                self.running.insert(index, start(index, lease));
            }
        }
        Ok(())
    }

    async fn leave(mut self) -> Result<()> {
        for running in self.running.values_mut() {
            let _ = (&mut running.task).await;
        }
        for running in self.running.values() {
            self.db.release(&running.lease).await?;
        }
        let mut tx = self.db.begin().await?;
        // With it go the traces of replicas that died long ago.
        sqlx::query("DELETE FROM leases WHERE name = $1 OR (name LIKE $2 AND expires_ms < $3)")
            .bind(self.presence())
            .bind(format!("{}/replica/%", self.name))
            .bind(now_ms() - model::time::DAY_MS)
            .execute(&mut *tx)
            .await?;
        tx.commit().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::on_both_databases;

    async fn round(worker: &mut Worker<'_>, now_ms: i64) -> Vec<u32> {
        let start = |_, lease| {
            let stop = CancellationToken::new();
            Running { lease, stop: stop.clone(), task: tokio::spawn(stop.cancelled_owned()) }
        };
        worker.round(now_ms, start).await.unwrap();
        tokio::task::yield_now().await;
        worker
            .running
            .iter()
            .filter(|(_, running)| !running.task.is_finished())
            .map(|(index, _)| *index)
            .collect()
    }

    #[tokio::test]
    async fn replicas_share_evenly_and_take_over_from_one_that_stops_renewing() {
        on_both_databases(async |db| {
            let handles = ["first", "second"].map(|name| db.clone().named(name));
            let [mut first, mut second] = handles.each_ref().map(|db| Worker {
                db,
                name: "triage",
                shards: 4,
                running: BTreeMap::new(),
            });
            assert_eq!(round(&mut first, 1).await, [0, 1, 2, 3]);
            assert_eq!(round(&mut second, 2).await, [0; 0]);
            assert_eq!(round(&mut first, 3).await, [0, 1]);
            round(&mut first, 4).await;
            assert_eq!(round(&mut second, 5).await, [2, 3]);

            assert_eq!(round(&mut second, LEASE_MS).await, [2, 3]);
            assert_eq!(round(&mut second, LEASE_MS + 10).await, [0, 1, 2, 3]);
            assert_eq!(
                round(&mut first, LEASE_MS + 11).await,
                [0; 0],
                "a paused replica kept working"
            );
        })
        .await;
    }
}
