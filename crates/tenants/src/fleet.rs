//! The tables of customers and clusters. Every change raises the fleet's revision, which is how other processes notice it.

use std::collections::BTreeMap;

use db::{Connection, Error, Result, Tx};
use model::{Cluster, ClusterId, ClusterKey, ClusterSpec, Customer, CustomerId, Fleet};

pub(crate) const FLEET_REVISION: &str = "fleet_revision";

pub(crate) fn no_cluster(id: &ClusterId) -> Error {
    Error::NotFound(format!("cluster {id}"))
}

/// Reads children before their parents, so that a change in between leaves no orphan.
pub(crate) async fn load(connection: &mut Connection) -> Result<Fleet> {
    let live_tokens =
        "SELECT id, cluster_key FROM tokens WHERE cluster_key IS NOT NULL AND revoked_ms IS NULL";
    let tokens: Vec<(String, i64)> =
        sqlx::query_as(live_tokens).fetch_all(&mut *connection).await?;
    let cluster_rows: Vec<(i64, String, String)> =
        sqlx::query_as("SELECT cluster_key, customer, document FROM clusters")
            .fetch_all(&mut *connection)
            .await?;
    let customer_rows: Vec<(String, String)> =
        sqlx::query_as("SELECT id, document FROM customers").fetch_all(connection).await?;

    let mut customers = BTreeMap::<String, Customer>::new();
    for (id, document) in customer_rows {
        customers.insert(id, serde_json::from_str(&document)?);
    }
    let mut clusters = Vec::new();
    for (key, customer, document) in cluster_rows {
        let customer = customers.get(&customer).ok_or(sqlx::Error::RowNotFound)?.clone();
        clusters.push(Cluster {
            key: ClusterKey(key as u32),
            customer,
            spec: serde_json::from_str(&document)?,
        });
    }
    let tokens = tokens.into_iter().map(|(id, key)| (id, ClusterKey(key as u32))).collect();
    Ok(Fleet::new(customers.into_values().collect(), clusters, tokens))
}

pub(crate) async fn save_customer(tx: &mut Tx, customer: &Customer) -> Result<()> {
    sqlx::query("INSERT INTO customers VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET document = excluded.document")
        .bind(customer.id.as_str())
        .bind(serde_json::to_string(customer)?)
        .execute(&mut **tx)
        .await?;
    Ok(())
}

pub(crate) async fn save_cluster(
    tx: &mut Tx,
    key: Option<ClusterKey>,
    spec: &ClusterSpec,
) -> Result<()> {
    let key = match key {
        Some(key) => key.into(),
        None => tx.next_id("cluster_key").await?,
    };
    let sql = "INSERT INTO clusters VALUES ($1, $2, $3, $4) \
               ON CONFLICT (cluster_key) DO UPDATE SET document = excluded.document";
    sqlx::query(sql)
        .bind(key)
        .bind(spec.id.as_str())
        .bind(spec.customer.as_ref().map(CustomerId::as_str))
        .bind(serde_json::to_string(spec)?)
        .execute(&mut **tx)
        .await?;
    Ok(())
}

/// False once it has been purged, after which nothing of it may be written.
pub async fn cluster_exists(tx: &mut Tx, cluster: ClusterKey) -> Result<bool> {
    let query = sqlx::query("SELECT cluster_key FROM clusters WHERE cluster_key = $1")
        .bind(i64::from(cluster));
    Ok(query.fetch_optional(&mut **tx).await?.is_some())
}

pub async fn require_customer(tx: &mut Tx, customer: &CustomerId) -> Result<()> {
    let query = sqlx::query("SELECT id FROM customers WHERE id = $1").bind(customer.as_str());
    match query.fetch_optional(&mut **tx).await? {
        Some(_) => Ok(()),
        None => Err(Error::Invalid(format!(
            "customer {customer} does not exist: register a cluster of theirs first"
        ))),
    }
}
