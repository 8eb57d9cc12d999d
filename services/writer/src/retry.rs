//! Waits between attempts, until shutdown.

use std::fmt::Display;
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
pub struct GaveUp;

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
        let delay = self.delays.next().ok_or(GaveUp)?;
        self.stop.run_until_cancelled(tokio::time::sleep(delay)).await.ok_or(GaveUp)
    }
}
