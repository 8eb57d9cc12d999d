//! What runs unasked: the stall watcher, and the summing up of days before their telemetry expires.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use control::sharing::Share;
use model::time::{HOUR_MS, day_of, now_ms};
use model::{ClusterKey, ClusterSet, ClusterState, Scope};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::watcher::Watcher;
use crate::{Answers, Result};

const SHARES: u32 = 4;
const SUMMARY_CHECK: Duration = Duration::from_secs(60);
const SUMMARY_INTERVAL_MS: i64 = 6 * HOUR_MS;
/// Late data for older days is counted when a report is asked for.
const SUMMARY_DAYS: u32 = 35;

impl Answers {
    /// Looks at each cluster's jobs every `interval`, until `stop`.
    pub async fn watch_stalls(self, interval: Duration, stop: CancellationToken) {
        // Shares that looked at once would take every core from ingest and the console.
        let turn = Arc::new(Mutex::new(()));
        let work = |share: Share| {
            let (answers, turn) = (self.clone(), turn.clone());
            async move {
                share
                    .stop
                    .run_until_cancelled(answers.watch_share(&share, interval, &turn))
                    .await
                    .unwrap_or(Ok(()))
            }
        };
        self.control.share_work("stalls", SHARES, stop, work).await;
    }

    pub async fn summarise_days(self, stop: CancellationToken) {
        let work = |share: Share| {
            let answers = self.clone();
            async move {
                share.stop.run_until_cancelled(answers.summarise_fleet()).await.unwrap_or(Ok(()))
            }
        };
        self.control.share_work("summaries", 1, stop, work).await;
    }

    async fn watch_share(&self, share: &Share, interval: Duration, turn: &Mutex<()>) -> Result<()> {
        let mut watchers: BTreeMap<ClusterKey, Watcher> = BTreeMap::new();
        loop {
            tokio::time::sleep(interval).await;
            let clusters =
                self.whole_fleet().await?.filter(|cluster| cluster.key.0 % SHARES == share.index);
            watchers.retain(|key, _| clusters.by_key(*key).is_some());
            for reader in self.readers(&clusters) {
                let _turn = turn.lock().await;
                // Behind the writers, so that their lag is not taken for a job's silence.
                let time_ms = self.control.watermark_ms().await?.min(now_ms());
                let watcher = watchers.entry(reader.cluster.key).or_default();
                let outcome = match reader.cluster.spec.state {
                    ClusterState::Retired => Watcher::end_all(&reader, &share.lease).await,
                    ClusterState::Live | ClusterState::Observing if time_ms > 0 => {
                        watcher.look(&reader, &share.lease, time_ms).await
                    }
                    _ => Ok(()),
                };
                if let Err(error) = outcome {
                    tracing::warn!(cluster = %reader.cluster.id(), %error, "cannot look for stalled jobs");
                }
            }
        }
    }

    async fn summarise_fleet(&self) -> Result<()> {
        let mut due_ms: BTreeMap<ClusterKey, i64> = BTreeMap::new();
        loop {
            tokio::time::sleep(SUMMARY_CHECK).await;
            for reader in self.readers(&self.whole_fleet().await?) {
                let (due_ms, now_ms) = (due_ms.entry(reader.cluster.key).or_default(), now_ms());
                if *due_ms > now_ms {
                    continue;
                }
                *due_ms = now_ms + SUMMARY_INTERVAL_MS;
                let today = day_of(now_ms);
                if let Err(error) =
                    reader.summaries(today.saturating_sub(SUMMARY_DAYS)..today, now_ms).await
                {
                    tracing::warn!(cluster = %reader.cluster.id(), %error, "cannot sum up the last days");
                    *due_ms = now_ms + HOUR_MS / 4;
                }
            }
        }
    }

    async fn whole_fleet(&self) -> Result<ClusterSet> {
        self.clusters(&Scope::Fleet, None).await
    }
}
