//! The node's uptime, and the time of day. A node's clock may be far off, so the backend's wins where they differ.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use model::time::{SECOND_MS, now_ms};
use node_checks::readings::Reading;

use crate::host::Host;

/// A `Date` header has whole seconds.
const TOLERANCE_MS: i64 = 3 * SECOND_MS;
const LONGEST_ROUND_TRIP: Duration = Duration::from_secs(2);

/// A clock's value, and when it had that.
type Anchor = (i64, Instant);

pub struct Clock {
    host: Host,
    pub boot_id: String,
    uptime: Cell<Anchor>,
    backend: Cell<Option<Anchor>>,
}

fn value_now((value_ms, at): Anchor) -> i64 {
    value_ms + at.elapsed().as_millis() as i64
}

impl Clock {
    pub fn new(host: &Host) -> Result<Self> {
        let missing = |file| format!("cannot read {}", host.path(file).display());
        Ok(Self {
            boot_id: host.boot_id().with_context(|| missing("proc/sys/kernel/random/boot_id"))?,
            uptime: Cell::new((
                host.uptime_ms().with_context(|| missing("proc/uptime"))?,
                Instant::now(),
            )),
            backend: Cell::default(),
            host: host.clone(),
        })
    }

    /// It runs on between changes of the file, and never goes back.
    pub fn uptime_ms(&self) -> i64 {
        if let Some(read_ms) = self.host.uptime_ms().filter(|ms| *ms > value_now(self.uptime.get()))
        {
            self.uptime.set((read_ms, Instant::now()));
        }
        value_now(self.uptime.get())
    }

    pub fn now_ms(&self) -> i64 {
        let backend_ms = self.backend.get().map(value_now);
        backend_ms.filter(|ms| (ms - now_ms()).abs() > TOLERANCE_MS).unwrap_or_else(now_ms)
    }

    pub fn boot_ms(&self) -> i64 {
        self.now_ms() - self.uptime_ms()
    }

    /// Whether the backend has told its time.
    pub fn is_confirmed(&self) -> bool {
        self.backend.get().is_some()
    }

    /// How far the node's clock is ahead.
    pub fn offset_ms(&self) -> Reading<i64> {
        self.backend
            .get()
            .map_or(Reading::Absent, |backend| Reading::Read(now_ms() - value_now(backend)))
    }

    /// Takes the `Date` of a reply. Without one, the node's own clock must do.
    pub fn set(&self, date: Option<&str>, round_trip: Duration) {
        let date_ms = date.and_then(|date| jiff::fmt::rfc2822::parse(date).ok());
        let told_ms = date_ms.map(|date| date.timestamp().as_millisecond() + SECOND_MS / 2);
        let is_news = match (self.backend.get(), told_ms) {
            (None, _) => true,
            (Some(known), Some(told_ms)) => {
                round_trip < LONGEST_ROUND_TRIP
                    && (told_ms - value_now(known)).abs() > TOLERANCE_MS / 2
            }
            (Some(_), None) => false,
        };
        if is_news {
            self.backend.set(Some((told_ms.unwrap_or_else(now_ms), Instant::now())));
        }
    }
}
