//! The metrics that each cluster sends, by which a rule that can never match is found out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use model::time::{HOUR_MS, MINUTE_MS, SECOND_MS};
use model::{ClusterKey, ClusterSet};
use query::Querier;
use tokio::sync::Mutex;

/// A new cluster's metrics come in bit by bit, so its list is first kept for a short time, and then ever longer.
const FIRST_KEPT_MS: i64 = 2 * SECOND_MS;
const LONGEST_KEPT_MS: i64 = 5 * MINUTE_MS;
/// Rules can do without the names, so they do not wait long for them.
const TIMEOUT: Duration = Duration::from_secs(5);

type Names = Option<Arc<BTreeSet<String>>>;

#[derive(Default)]
pub(super) struct MetricNames(Mutex<BTreeMap<ClusterKey, CachedNames>>);

#[derive(Default)]
struct CachedNames {
    names: Names,
    read_ms: i64,
    kept_ms: i64,
}

impl MetricNames {
    /// `newest_ms` holds the clusters that are wanted. One whose names could not be read is left out.
    pub async fn of(
        &self,
        querier: &Querier,
        clusters: &ClusterSet,
        newest_ms: &BTreeMap<ClusterKey, i64>,
        now_ms: i64,
    ) -> BTreeMap<ClusterKey, Arc<BTreeSet<String>>> {
        let mut all = self.0.lock().await;
        all.retain(|_, known| now_ms - known.read_ms < HOUR_MS);
        let refresh = async {
            for (key, newest_ms) in newest_ms {
                let known = all.entry(*key).or_default();
                if now_ms - known.read_ms < known.kept_ms {
                    continue;
                }
                (known.read_ms, known.kept_ms) =
                    (now_ms, (2 * known.kept_ms).clamp(FIRST_KEPT_MS, LONGEST_KEPT_MS));
                let own = clusters.filter(|cluster| cluster.key == *key);
                let Ok(names) =
                    querier.metric_names(&own, newest_ms - HOUR_MS, now_ms.max(*newest_ms)).await
                else {
                    return;
                };
                known.names = Some(Arc::new(names));
            }
        };
        let _ = tokio::time::timeout(TIMEOUT, refresh).await;
        newest_ms.keys().filter_map(|key| Some((*key, all.get(key)?.names.clone()?))).collect()
    }
}
