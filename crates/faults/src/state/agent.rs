//! What only a node's agent reports: its conditions with their messages, and its boot id.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::node::{CONDITION_BAD, CONDITION_UNKNOWN, Node};
use super::presence::{MAX_STEP_MS, Presence};
use super::series::Samples;
use super::track::AGENT_SOURCE;
use crate::metric::Metric;

const MAX_MESSAGES: usize = 256;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentReports {
    pub scrapes: Presence,
    /// The latest.
    pub boot_id: Option<String>,
    /// The latest of each condition, by its status and name.
    messages: BTreeMap<String, String>,
}

impl AgentReports {
    /// With a colon before it, or empty. `status` is `true` or `unknown`.
    pub fn message(&self, status: &str, condition: &str) -> String {
        self.messages
            .get(&format!("{status} {condition}"))
            .map_or_else(String::new, |text| format!(": {text}"))
    }

    /// Whether its last report was at about that time.
    pub fn was_last_heard_near(&self, time_ms: i64) -> bool {
        self.scrapes.last_ms().is_some_and(|last_ms| (last_ms - time_ms).abs() <= MAX_STEP_MS)
    }
}

/// Returns whether a verdict may change.
pub(super) fn series(node: &mut Node, samples: &Samples) -> bool {
    let (labels, mut news) = (&samples.labels, false);
    for (time_ms, value) in samples.values() {
        match samples.metric {
            Metric::Uptime if value < 1e10 => {
                let id = labels.get("boot_id").map(|id| xxh3_64(id.as_bytes()));
                if node.agent.scrapes.last_ms() <= Some(time_ms)
                    && node.agent.boot_id.as_deref() != labels.get("boot_id")
                {
                    node.agent.boot_id = labels.get("boot_id").map(str::to_owned);
                }
                news |= node.agent.scrapes.mark(time_ms) | node.host_scrapes.mark(time_ms);
                news |= node.boots.sample(time_ms, time_ms - (value * 1e3) as i64, id);
            }
            Metric::Version => {
                let [component, model, version] = ["component", "model", "version"]
                    .map(|name| labels.get(name).unwrap_or_default());
                news |= node.versions.note(component, model, version, time_ms);
            }
            Metric::AgentCondition => {
                let [name, status] =
                    ["condition", "status"].map(|name| labels.get(name).unwrap_or_default());
                let state = match status {
                    "true" => CONDITION_BAD,
                    "false" => 0.0,
                    _ => CONDITION_UNKNOWN,
                };
                let messages = &mut node.agent.messages;
                if let Some(message) =
                    labels.get("message").filter(|_| messages.len() < MAX_MESSAGES)
                {
                    messages.insert(format!("{status} {name}"), message.to_owned());
                }
                let track = node.tracks.entry(Metric::Condition, AGENT_SOURCE, name);
                news |= track.is_some_and(|track| track.insert((time_ms, state)));
            }
            Metric::Drained => {
                let track = node.tracks.entry(Metric::Unschedulable, AGENT_SOURCE, "");
                news |= track.is_some_and(|track| track.insert((time_ms, value)));
            }
            _ => {}
        }
    }
    news
}
