//! Creating and changing customers and clusters.

use std::collections::BTreeSet;
use std::sync::Arc;

use db::{Error, Result};
use model::{Cluster, ClusterId, ClusterSpec, Customer, CustomerId, Signal};
use serde::Deserialize;

use crate::Tenants;
use crate::fleet::no_cluster;
use crate::fleet_tx::{FleetChange, FleetTx};

/// What `cluster apply` reads.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FleetFile {
    pub customers: Vec<Customer>,
    pub clusters: Vec<ClusterSpec>,
}

impl Tenants {
    /// Creates or replaces all that the file lists, or nothing. What it does not list is left alone.
    pub async fn apply_fleet(
        &self,
        actor: &str,
        file: FleetFile,
        dry_run: bool,
    ) -> Result<Vec<FleetChange>> {
        let mut change = FleetTx::begin(self.db()).await?;
        for customer in file.customers {
            change.put_customer(customer)?;
        }
        for spec in file.clusters {
            change.put_cluster(spec)?;
        }
        change.finish(actor, dry_run).await
    }

    /// Creates its customer too, if new. Repeating the call changes nothing.
    pub async fn create_cluster(&self, actor: &str, spec: ClusterSpec) -> Result<Arc<Cluster>> {
        let id = spec.id.clone();
        let mut change = FleetTx::begin(self.db()).await?;
        let existed = change.fleet().cluster(id.as_str()).is_some();
        change.put_cluster(spec)?;
        if existed && change.has_changes() {
            return Err(Error::Conflict(format!(
                "cluster {id} already exists with other settings: update it"
            )));
        }
        change.finish(actor, false).await?;
        self.cluster(&id).await
    }

    pub async fn update_cluster(
        &self,
        actor: &str,
        id: &ClusterId,
        edit: impl FnOnce(&mut ClusterSpec) -> Result<()>,
    ) -> Result<Arc<Cluster>> {
        let mut change = FleetTx::begin(self.db()).await?;
        let mut spec =
            change.fleet().cluster(id.as_str()).ok_or_else(|| no_cluster(id))?.spec.clone();
        edit(&mut spec)?;
        if spec.id != *id {
            return Err(Error::Invalid(
                "a cluster's id cannot change: add an accepted claim instead".into(),
            ));
        }
        change.put_cluster(spec)?;
        change.finish(actor, false).await?;
        self.cluster(id).await
    }

    pub async fn update_customer(
        &self,
        actor: &str,
        id: &CustomerId,
        edit: impl FnOnce(&mut Customer) -> Result<()>,
    ) -> Result<Customer> {
        self.update_customer_and_retention(actor, id, false, edit).await
    }

    /// The signals whose stored records may be cut down to their customer's retention.
    pub async fn retention_reductions(&self) -> Result<BTreeSet<(CustomerId, Signal)>> {
        let rows: Vec<(String, String)> =
            sqlx::query_as("SELECT customer, signal FROM retention_reductions")
                .fetch_all(self.db().pool())
                .await?;
        Ok(rows
            .iter()
            .filter_map(|(customer, signal)| Some((customer.parse().ok()?, signal.parse().ok()?)))
            .collect())
    }

    /// The caller says whether it has made sure that a shorter retention is meant.
    pub async fn update_customer_and_retention(
        &self,
        actor: &str,
        id: &CustomerId,
        may_shorten: bool,
        edit: impl FnOnce(&mut Customer) -> Result<()>,
    ) -> Result<Customer> {
        let mut change = FleetTx::begin(self.db()).await?;
        change.may_shorten_retention = may_shorten;
        let missing = || Error::NotFound(format!("customer {id}"));
        let mut customer = change.fleet().customer(id).ok_or_else(missing)?.clone();
        edit(&mut customer)?;
        if customer.id != *id {
            return Err(Error::Invalid("a customer's id cannot change".into()));
        }
        change.put_customer(customer.clone())?;
        change.finish(actor, false).await?;
        Ok(customer)
    }
}
