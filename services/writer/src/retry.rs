//! Waits between attempts, until shutdown.

use std::fmt::Display;
use std::ops::Range;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use tokio_util::sync::CancellationToken;

/// Jitter adds up to as much again to each delay.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(1))
    .with_jitter()
    .without_max_times();

/// Shutdown came while the store or the bus was down.
#[derive(Debug, thiserror::Error)]
#[error("telemetry is left on the bus: {0}")]
pub struct GaveUp(String);

impl From<bus::BusError> for GaveUp {
    fn from(error: bus::BusError) -> Self {
        Self(error.to_string())
    }
}

pub struct Retry<'a> {
    stop: &'a CancellationToken,
    delays: ExponentialBackoff,
}

impl<'a> Retry<'a> {
    pub fn new(stop: &'a CancellationToken) -> Self {
        Self { stop, delays: BACKOFF.build() }
    }

    pub async fn after(&mut self, error: &(impl Display + Sync)) -> Result<(), GaveUp> {
        metrics::counter!("fleetwatch_writer_retries_total").increment(1);
        tracing::warn!(%error, "cannot store telemetry; trying again");
        let delay = tokio::time::sleep(self.delays.next().unwrap_or_default());
        self.stop.run_until_cancelled(delay).await.ok_or_else(|| GaveUp(error.to_string()))
    }
}

/// A failed insert may have stored the rows of the healthy shards. Unless all of the store is down, each run of items
/// with one `destination` is tried by itself from then on, so that those rows are not stored again at every attempt.
pub fn parts_to_retry<T, D: PartialEq>(
    items: &[T],
    failed: Range<usize>,
    is_partly_up: bool,
    destination: impl Fn(&T) -> D,
) -> Vec<Range<usize>> {
    let mut end = failed.start;
    let runs = items[failed].chunk_by(|a, b| !is_partly_up || destination(a) == destination(b));
    runs.map(|run| {
        end += run.len();
        end - run.len()..end
    })
    .collect()
}
