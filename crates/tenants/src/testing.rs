//! Set-up for the tests of crates whose rows belong to a cluster.

use std::sync::Arc;

use db::Db;
use model::{Cluster, ClusterSet, ClusterSpec, Scope};

use crate::Tenants;

pub fn spec(id: &str, customer: &str, allow: &[&str]) -> ClusterSpec {
    serde_json::from_value(serde_json::json!({"id": id, "customer": customer, "allow": allow}))
        .expect("a valid cluster")
}

pub async fn add_cluster(db: &Db, id: &str, customer: &str) -> Arc<Cluster> {
    let tenants = Tenants::load(db).await.expect("the signing key");
    tenants.create_cluster("test", spec(id, customer, &[])).await.expect("a new cluster")
}

pub async fn clusters(db: &Db, scope: &Scope) -> ClusterSet {
    let tenants = Tenants::load(db).await.expect("the signing key");
    tenants.fleet().await.expect("the fleet").within(scope)
}
