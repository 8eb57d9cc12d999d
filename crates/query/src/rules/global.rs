//! What a global group reads: the series of many clusters, each with its `customer` and `cluster`.

use std::collections::BTreeSet;

use model::{CLUSTER_LABEL, CUSTOMER_LABEL, ClusterSet, Labels, Series};
use promql::{Selection, Source};

use super::reads::{Reads, Visit};

pub(super) struct GlobalSource<'a> {
    pub reads: &'a Reads,
    pub clusters: &'a ClusterSet,
}

impl Source for GlobalSource<'_> {
    fn scan(&self, selection: &Selection, visit: Visit) -> Result<(), promql::Error> {
        let queue: Vec<_> = self.clusters.iter().map(|cluster| (cluster.key, 0)).collect();
        for (at, cluster) in self.clusters.iter().enumerate() {
            let (customer, id) = (cluster.customer.id.as_str(), cluster.id().as_str());
            self.reads.source(cluster.key, &queue[at..]).scan(selection, &mut |series| {
                let labels = series.labels.with(CUSTOMER_LABEL, customer).with(CLUSTER_LABEL, id);
                visit(&Series { labels, ..series.clone() })
            })?;
        }
        Ok(())
    }
}

/// The labels of the clusters that are not read, and of the customers of whom none is.
pub(super) fn left_out(all: &ClusterSet, read: &ClusterSet) -> Vec<Labels> {
    let mut places = BTreeSet::new();
    for cluster in all.iter().filter(|cluster| read.by_key(cluster.key).is_none()) {
        places.insert(Labels::new([(CLUSTER_LABEL, cluster.id().as_str())]));
        if !read.iter().any(|other| other.customer.id == cluster.customer.id) {
            places.insert(Labels::new([(CUSTOMER_LABEL, cluster.customer.id.as_str())]));
        }
    }
    places.into_iter().collect()
}
