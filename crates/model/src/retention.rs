//! How long a customer's telemetry is kept.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Signal {
    Metrics,
    Logs,
    Events,
    Traces,
}

impl Signal {
    pub const ALL: [Self; 4] = [Self::Metrics, Self::Logs, Self::Events, Self::Traces];

    /// What its records are called.
    pub fn records(self) -> &'static str {
        match self {
            Self::Metrics => "samples",
            Self::Logs => "log lines",
            Self::Events => "events",
            Self::Traces => "spans",
        }
    }
}

/// One of a few fixed classes, because each class multiplies the store's partitions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "u32")]
pub struct RetentionDays(u32);

impl RetentionDays {
    pub const CLASSES: [u32; 4] = [7, 30, 90, 400];

    pub fn get(self) -> u32 {
        self.0
    }
}

impl Default for RetentionDays {
    fn default() -> Self {
        Self(30)
    }
}

impl TryFrom<u32> for RetentionDays {
    type Error = String;

    fn try_from(days: u32) -> Result<Self, String> {
        if Self::CLASSES.contains(&days) {
            return Ok(Self(days));
        }
        Err(format!("a retention of {days} days is not offered: choose one of {:?}", Self::CLASSES))
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    #[schema(required = true)]
    pub metrics: RetentionDays,
    #[schema(required = true)]
    pub logs: RetentionDays,
    #[schema(required = true)]
    pub events: RetentionDays,
    #[schema(required = true)]
    pub traces: RetentionDays,
}

impl Retention {
    /// The signals that this keeps for less time.
    pub fn shorter_than(&self, other: &Self) -> Vec<Signal> {
        Signal::ALL.into_iter().filter(|signal| self.days(*signal) < other.days(*signal)).collect()
    }

    pub fn days(&self, signal: Signal) -> u32 {
        match signal {
            Signal::Metrics => self.metrics.0,
            Signal::Logs => self.logs.0,
            Signal::Events => self.events.0,
            Signal::Traces => self.traces.0,
        }
    }
}
