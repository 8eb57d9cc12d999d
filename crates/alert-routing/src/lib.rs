//! Decides who hears of an alert, when, and in what words. No I/O: time is an argument.
//!
//! Incidents and rule alerts enter one [`Pipeline`]. Each step applies a [`RoutingPolicy`] and yields [`Notification`]s,
//! which [`payload`] words for each kind of receiver.

mod address;
mod audience;
mod config;
mod delivery;
mod destinations;
mod group;
mod inhibit;
mod matchers;
mod mute;
mod muting;
pub mod payload;
mod period;
mod pipeline;
mod policy;
mod receiver;
mod route;
#[cfg(test)]
mod tests;
mod time_interval;
mod tracked;

pub use address::{AllowedAddresses, NOT_PUBLIC};
pub use audience::Audience;
pub use config::{Config, ConfigFiles, ListedReceiver};
pub use delivery::{DeliveryFailure, DeliveryFailures, FailedAttempt, QueuedDelivery};
pub use group::{Group, Notification, NotificationReason};
pub use inhibit::InhibitRule;
pub use matchers::Matchers;
pub use mute::{MaintenanceWindow, Silence, Weekday};
pub use muting::would_mute;
pub use period::Period;
pub use pipeline::{Changes, Pipeline, PipelineOutput};
pub use policy::RoutingPolicy;
pub use receiver::{EmailSettings, Receiver, ReceiverKind, ReceiverView, Secret};
pub use route::{ReceiverGroup, Route, Routing};
pub use time_interval::NamedTimeInterval;
pub use tracked::{ACKNOWLEDGED_BY, Event, EventKind, GENERATOR_URL, TrackedAlert, fingerprint};

const MAX_NAME_BYTES: usize = 128;

/// Names of receivers, rule files and windows appear in paths and logs.
pub fn check_name(what: &str, name: &str) -> Result<(), String> {
    let allowed = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if allowed && (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.starts_with('.') {
        return Ok(());
    }
    Err(format!(
        "\"{name:.MAX_NAME_BYTES$}\" cannot name a {what}: use up to {MAX_NAME_BYTES} letters, digits, '-', '_' and '.'"
    ))
}
