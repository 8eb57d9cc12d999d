//! All customers and clusters at one moment, and the part of them that a read may touch.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Cluster, ClusterId, ClusterKey, Customer, CustomerId, Scope};

#[derive(Debug, Default)]
pub struct Fleet {
    customers: BTreeMap<CustomerId, Customer>,
    by_id: BTreeMap<String, Arc<Cluster>>,
    by_key: BTreeMap<ClusterKey, Arc<Cluster>>,
    ingest_tokens: BTreeMap<String, ClusterKey>,
}

impl Fleet {
    /// `ingest_tokens` holds the id of each ingest token that is not revoked.
    pub fn new(
        customers: Vec<Customer>,
        clusters: Vec<Cluster>,
        ingest_tokens: BTreeMap<String, ClusterKey>,
    ) -> Self {
        let clusters: Vec<_> = clusters.into_iter().map(Arc::new).collect();
        Self {
            customers: customers
                .into_iter()
                .map(|customer| (customer.id.clone(), customer))
                .collect(),
            by_id: clusters
                .iter()
                .map(|cluster| (cluster.id().to_string(), cluster.clone()))
                .collect(),
            by_key: clusters.into_iter().map(|cluster| (cluster.key, cluster)).collect(),
            ingest_tokens,
        }
    }

    pub fn customers(&self) -> impl Iterator<Item = &Customer> {
        self.customers.values()
    }

    pub fn customer(&self, id: &CustomerId) -> Option<&Customer> {
        self.customers.get(id)
    }

    /// In order of id.
    pub fn clusters(&self) -> impl Iterator<Item = &Arc<Cluster>> {
        self.by_id.values()
    }

    pub fn cluster(&self, id: &str) -> Option<&Arc<Cluster>> {
        self.by_id.get(id)
    }

    pub fn by_key(&self, key: ClusterKey) -> Option<&Arc<Cluster>> {
        self.by_key.get(&key)
    }

    pub fn by_ingest_token(&self, token_id: &str) -> Option<&Arc<Cluster>> {
        self.by_key(*self.ingest_tokens.get(token_id)?)
    }

    pub fn within(&self, scope: &Scope) -> ClusterSet {
        let clusters = self.clusters().filter(|cluster| scope.includes(&cluster.customer.id));
        ClusterSet {
            scope: scope.clone(),
            clusters: clusters.cloned().collect(),
            is_whole_fleet: scope.is_staff(),
        }
    }
}

/// The clusters that a read may touch. Only a [`Scope`] makes one, and it can only shrink.
#[derive(Debug, Clone)]
pub struct ClusterSet {
    scope: Scope,
    clusters: Vec<Arc<Cluster>>,
    is_whole_fleet: bool,
}

impl ClusterSet {
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// In order of id.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Cluster>> {
        self.clusters.iter()
    }

    pub fn keys(&self) -> Vec<u32> {
        self.clusters.iter().map(|cluster| cluster.key.0).collect()
    }

    pub fn get(&self, id: &ClusterId) -> Option<&Arc<Cluster>> {
        self.clusters.iter().find(|cluster| cluster.id() == id)
    }

    pub fn by_key(&self, key: ClusterKey) -> Option<&Arc<Cluster>> {
        self.clusters.iter().find(|cluster| cluster.key == key)
    }

    pub fn is_empty(&self) -> bool {
        self.clusters.is_empty()
    }

    pub fn filter(&self, keep: impl Fn(&Cluster) -> bool) -> Self {
        let clusters: Vec<_> =
            self.clusters.iter().filter(|cluster| keep(cluster)).cloned().collect();
        let is_whole_fleet = self.is_whole_fleet && clusters.len() == self.clusters.len();
        Self { scope: self.scope.clone(), clusters, is_whole_fleet }
    }

    /// Whether staff read it, and no cluster has been left out.
    pub fn is_whole_fleet(&self) -> bool {
        self.is_whole_fleet
    }

    /// The customer's clusters among these, read with the customer's rights.
    pub fn as_seen_by(&self, customer: CustomerId) -> Self {
        let own = self.filter(|cluster| cluster.customer.id == customer);
        Self { scope: Scope::Customer(customer), is_whole_fleet: false, ..own }
    }
}
