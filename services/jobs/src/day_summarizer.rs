//! Sums up each cluster's recent days, so that reports outlive the telemetry.

use std::collections::BTreeMap;
use std::time::Duration;

use db::{Db, Shard};
use job_analysis::{JobAnalyzer, Result};
use model::time::{HOUR_MS, day_of, now_ms};
use model::{ClusterKey, Scope};
use tokio_util::sync::CancellationToken;

const POLL_INTERVAL: Duration = Duration::from_secs(60);
const SUMMARY_INTERVAL_MS: i64 = 6 * HOUR_MS;
/// Late data for older days is counted when a report is asked for.
const SUMMARY_DAYS: u32 = 35;

/// Runs until `stop`.
pub async fn summarize_days(db: Db, analyzer: JobAnalyzer, stop: CancellationToken) {
    let work = |shard: Shard| {
        let analyzer = analyzer.clone();
        async move { shard.stop.run_until_cancelled(run(&analyzer)).await.unwrap_or(Ok(())) }
    };
    db.run_shards("summaries", 1, stop, work).await;
}

async fn run(analyzer: &JobAnalyzer) -> Result<()> {
    let mut due_ms: BTreeMap<ClusterKey, i64> = BTreeMap::new();
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        for reader in analyzer.readers(&analyzer.clusters(&Scope::Fleet, None).await?) {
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
