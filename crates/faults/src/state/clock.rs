//! A sender's clock is a claim. This compares it with ours through arrival, and sets right the times of its samples.

use model::time::{HOUR_MS, MINUTE_MS, SECOND_MS};
use serde::{Deserialize, Serialize};

/// Two clocks that are both kept by NTP differ by less.
pub const AHEAD_MS: i64 = 5 * SECOND_MS;
/// A shipper that keeps up is no later than this.
pub const LATE_MS: i64 = 90 * SECOND_MS;
/// No time zone explains a record that is later than this, so it is history that somebody imports.
pub const IMPORTED_MS: i64 = 15 * HOUR_MS;
/// A backlog catches up. Samples that keep their distance for this long are stamped by a clock that is behind.
const STEADY_MS: i64 = 45 * SECOND_MS;
const BEHIND_MS: i64 = 10 * MINUTE_MS;
/// A request that was retried is no later than this.
const RETRIED_MS: i64 = 3 * MINUTE_MS;
const JITTER_MS: i64 = 15 * SECOND_MS;
/// A smaller error is not worth a warning.
const NOTABLE_MS: i64 = 2 * MINUTE_MS;

/// The clock that stamps one exporter's samples.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct SenderClock {
    /// How far ahead of ours it is taken to be.
    offset_ms: i64,
    /// Of the last message: its newest sample, and its arrival.
    newest_ms: i64,
    received_ms: i64,
    /// The latest time that a sample has been filed under.
    latest_ms: i64,
    skew: Option<Skew>,
}

/// Messages whose newest samples were about this far ahead of their arrival, and when the first and last arrived.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Skew {
    ahead_ms: i64,
    since_ms: i64,
    until_ms: i64,
}

impl Skew {
    fn is_steady(&self) -> bool {
        self.until_ms - self.since_ms >= STEADY_MS
    }
}

/// How to read the times of one message.
#[derive(Debug, Clone, Copy)]
pub struct Correction {
    offset_ms: i64,
    /// Earlier times are right as they are.
    from_ms: i64,
    received_ms: i64,
}

impl Correction {
    /// For samples whose sender is not known.
    pub fn none(received_ms: i64) -> Self {
        Self { offset_ms: 0, from_ms: i64::MIN, received_ms }
    }

    pub fn apply(self, time_ms: i64) -> i64 {
        let offset_ms = if time_ms < self.from_ms { 0 } else { self.offset_ms };
        (time_ms - offset_ms).min(self.received_ms + AHEAD_MS)
    }
}

impl SenderClock {
    pub fn observe(&mut self, newest_ms: i64, received_ms: i64) -> Correction {
        let ahead_ms = newest_ms - received_ms;
        let before_ms = self.newest_ms - self.received_ms;
        let is_stray =
            ahead_ms > LATE_MS && (before_ms <= LATE_MS || ahead_ms > before_ms + RETRIED_MS);
        let skew = self.follow_skew(ahead_ms, is_stray, received_ms);
        // Samples that are a little late do no harm, unless they would be filed before older ones.
        let needs_moving = ahead_ms < -BEHIND_MS || newest_ms < self.latest_ms;
        let offset_ms = match skew {
            None => 0,
            // It goes as early as it can, so that it ends no fault that other samples show.
            _ if is_stray => {
                newest_ms - (self.latest_ms + 1).clamp(received_ms - LATE_MS, received_ms)
            }
            // A retry must not land after the samples that followed it.
            Some(skew) if ahead_ms > 0 || skew.is_steady() && needs_moving => {
                ahead_ms.max(skew.ahead_ms)
            }
            _ => ahead_ms.max(self.offset_ms.min(0)),
        };
        // After a restart, triage reads some messages again.
        if received_ms >= self.received_ms {
            let latest_ms = self.latest_ms.max(newest_ms - offset_ms);
            *self = Self { offset_ms, newest_ms, received_ms, latest_ms, skew };
        }
        let from_ms = if is_stray { received_ms + AHEAD_MS } else { i64::MIN };
        Correction { offset_ms, from_ms, received_ms }
    }

    /// `None` if the message is on time.
    fn follow_skew(&self, ahead_ms: i64, is_stray: bool, received_ms: i64) -> Option<Skew> {
        let is_exception = |known: &Skew| {
            let is_retried = (known.ahead_ms - RETRIED_MS..known.ahead_ms).contains(&ahead_ms);
            (is_retried || is_stray) && received_ms - known.until_ms <= RETRIED_MS
        };
        match self.skew {
            _ if (-LATE_MS..=AHEAD_MS).contains(&ahead_ms) => None,
            Some(known) if (ahead_ms - known.ahead_ms).abs() <= JITTER_MS => {
                Some(Skew { until_ms: received_ms, ..known })
            }
            Some(known) if is_exception(&known) => Some(known),
            _ => Some(Skew { ahead_ms, since_ms: received_ms, until_ms: received_ms }),
        }
    }

    /// When the last message arrived.
    pub fn received_ms(&self) -> i64 {
        self.received_ms
    }

    /// Since when it has been wrong, and by how much, if it still was at `recent_ms`.
    pub fn skew(&self, recent_ms: i64) -> Option<(i64, i64)> {
        let skew = self.skew.filter(|skew| skew.is_steady() && skew.until_ms >= recent_ms)?;
        (self.offset_ms.abs() > NOTABLE_MS).then_some((skew.since_ms, skew.ahead_ms))
    }
}

/// A node's series come from several exporters, which need not share a scraper.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exporter {
    Gpu,
    Host,
    KubeState,
    /// The scraper's own `up`.
    Scraper,
    /// It stamps all of its series itself.
    Agent,
}
