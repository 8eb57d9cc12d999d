//! Each customer's share of the telemetry backlog. A customer may hold as much as is still free: half of the bus when
//! it is alone, and a third beside a second such. So there is always room for one that holds little.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use model::ClusterKey;

use crate::BusError;

/// Bytes, by cluster.
#[derive(Default)]
pub(crate) struct Shares(Mutex<BTreeMap<ClusterKey, u64>>);

impl Shares {
    pub fn adjust(&self, cluster: ClusterKey, change: i64) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let bytes = all.entry(cluster).or_default();
        *bytes = bytes.saturating_add_signed(change);
    }

    pub fn check(&self, clusters: &[ClusterKey], max_bytes: u64) -> Result<(), BusError> {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let own: u64 = clusters.iter().filter_map(|cluster| all.get(cluster)).sum();
        if own < max_bytes.saturating_sub(all.values().sum()) {
            Ok(())
        } else {
            Err(BusError::ShareFull)
        }
    }
}
