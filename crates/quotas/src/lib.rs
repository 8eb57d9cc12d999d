//! What each customer uses, and the limits on it.
//!
//! No request waits for the database. Each process decides from its own counts and what it last read of the others',
//! and exchanges them about once a second. While the database is down, each holds the limits by itself.

mod active_series;
mod hyperloglog;
mod meter;
pub mod series_alerts;
#[cfg(test)]
mod tests;
pub mod usage;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use active_series::{ActiveSeries, SeriesCount, active_series_of, period_of};
pub use meter::{Meter, Throttled};

/// The locks guard counts, which stay usable after a panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
