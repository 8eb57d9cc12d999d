//! When a cluster as a whole was reporting. A node's silence means something only against that.

use serde::{Deserialize, Serialize};

use super::presence::Presence;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ClusterReports {
    /// When any of its health series had a sample.
    pub scrapes: Presence,
    /// When kube-state-metrics reported any node.
    pub listings: Presence,
    /// When imported history last arrived, by our clock.
    pub imported_ms: Option<i64>,
}
