//! Converts the samples of earlier releases to chunks, and then keeps the rollups up to date.

use std::time::{Duration, Instant};

use db::Db;
use heads::directory;
use model::time::now_ms;
use telemetry_store::Store;

/// After this it lets a purge have its turn.
const TURN: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Compactor {
    /// Once every partition has met it, no writer of an earlier release is left to add to `samples`.
    flush_request: Option<i64>,
}

impl Compactor {
    /// Returns whether more work is due.
    pub async fn work(
        &mut self,
        store: &Store,
        db: &Db,
    ) -> Result<bool, Box<dyn std::error::Error + Send + Sync>> {
        let is_converting = store.has_sample_rows().await?;
        metrics::gauge!("fleetwatch_store_converting").set(u8::from(is_converting));
        if is_converting {
            let request = match self.flush_request {
                Some(request) => request,
                None => *self.flush_request.insert(directory::request_flush(db).await?),
            };
            return Ok(
                directory::is_flushed(db, request).await? && store.convert_sample_rows().await?
            );
        }
        let (started, pending) = (Instant::now(), store.pending_rollups(now_ms()).await?);
        let left = metrics::gauge!("fleetwatch_rollup_pending_days");
        left.set(pending.len() as f64);
        for day in pending.iter().filter(|day| day.due_ms <= now_ms()) {
            if started.elapsed() >= TURN {
                return Ok(true);
            }
            store.roll_up(day).await?;
            left.decrement(1);
        }
        Ok(false)
    }
}
