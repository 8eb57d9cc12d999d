//! Maintenance that a customer is told of beforehand. GPU time that is lost in it counts for neither side.

use model::ClusterId;
use model::time::{DAY_MS, MINUTE_MS, Time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const MAX_DAYS: i64 = 31;
const MAX_NODES: usize = 10_000;
const MAX_TEXT_BYTES: usize = 2000;

#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewMaintenance {
    pub cluster: ClusterId,
    /// Empty for all of the cluster's.
    #[serde(default)]
    pub nodes: Vec<String>,
    /// Now by default, and never earlier.
    pub starts_at: Option<Time>,
    pub ends_at: Time,
    /// The customer reads it.
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Maintenance {
    pub id: i64,
    pub cluster: ClusterId,
    /// Empty for all of the cluster's.
    pub nodes: Vec<String>,
    pub starts_at: Time,
    pub ends_at: Time,
    pub reason: String,
    pub announced_at: Time,
}

impl NewMaintenance {
    pub fn announce(self, id: i64, now_ms: i64) -> Result<Maintenance, String> {
        let Self { cluster, mut nodes, starts_at, ends_at, reason } = self;
        // A form gives whole minutes, and takes some time to fill in.
        if starts_at.is_some_and(|at| at.0 < now_ms - 5 * MINUTE_MS) {
            return Err("maintenance cannot be announced after it has started: correct the incident instead".into());
        }
        let starts_at = starts_at.unwrap_or_default().max(Time(now_ms));
        if !(1..=MAX_DAYS * DAY_MS).contains(&(ends_at.0 - starts_at.0)) {
            return Err(format!(
                "its end must be after its start, {starts_at}, by at most {MAX_DAYS} days"
            ));
        }
        if reason.trim().is_empty() || reason.len() > MAX_TEXT_BYTES {
            return Err(format!(
                "give a reason of at most {MAX_TEXT_BYTES} bytes, which the customer will read"
            ));
        }
        if nodes.len() > MAX_NODES {
            return Err(format!("list at most {MAX_NODES} nodes, or none for the whole cluster"));
        }
        nodes.sort();
        nodes.dedup();
        Ok(Maintenance {
            id,
            cluster,
            nodes,
            starts_at,
            ends_at,
            reason,
            announced_at: Time(now_ms),
        })
    }
}

impl Maintenance {
    pub(crate) fn includes(&self, node: &str) -> bool {
        self.nodes.is_empty()
            || self.nodes.binary_search_by(|listed| listed.as_str().cmp(node)).is_ok()
    }
}
