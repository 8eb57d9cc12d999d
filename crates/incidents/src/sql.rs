//! What this crate's statements share.

use model::ClusterSet;

/// The cluster key of incidents that are the whole fleet's.
pub const FLEET: i64 = 0;
/// The counter that every write of an incident takes.
pub const REVISION: &str = "incident_writes";

/// Writers of incidents take turns, so a long job commits this many at a time and lets pages through.
pub const EDITS_PER_TX: usize = 100;

/// For `IN (…)`. Numbers need no quoting, and the two databases share no array type.
pub fn key_list(clusters: &ClusterSet, with_fleet: bool) -> String {
    let keys =
        clusters.keys().into_iter().map(i64::from).chain([if with_fleet { FLEET } else { -1 }]);
    keys.map(|key| key.to_string()).collect::<Vec<_>>().join(",")
}
