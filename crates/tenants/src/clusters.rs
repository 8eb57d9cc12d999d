//! Creating and changing customers and clusters.

use std::collections::BTreeSet;
use std::sync::Arc;

use db::apply::Applied;
use db::{Error, Result};
use model::{
    Cluster, ClusterId, ClusterSpec, ClusterState, Customer, CustomerId, Labels, METRIC_NAME,
    Signal,
};
use serde::Deserialize;

use crate::Tenants;
use crate::fleet::no_cluster;
use crate::fleet_tx::FleetTx;

/// What `cluster apply` reads.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FleetFile {
    pub customers: Vec<Customer>,
    pub clusters: Vec<ClusterSpec>,
    /// The clusters for which it gives no state.
    #[serde(skip)]
    pub without_state: BTreeSet<ClusterId>,
    /// The clusters for which it leaves out `require_token`.
    #[serde(skip)]
    pub without_require_token: BTreeSet<ClusterId>,
}

impl FleetFile {
    /// Reads all the documents of a YAML file.
    pub fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Document {
            #[serde(default)]
            clusters: Vec<Given>,
        }
        #[derive(Deserialize)]
        struct Given {
            id: ClusterId,
            state: Option<ClusterState>,
            require_token: Option<bool>,
        }
        fn read<T: serde::de::DeserializeOwned>(text: &str) -> Result<Vec<T>> {
            serde_saphyr::from_multiple_with_options(text, model::yaml::options())
                .map_err(|error| Error::Invalid(model::yaml::describe(&error)))
        }
        let mut file = Self::default();
        for document in read::<Self>(text)? {
            file.customers.extend(document.customers);
            file.clusters.extend(document.clusters);
        }
        if file.customers.is_empty() && file.clusters.is_empty() {
            return Err(Error::Invalid("the file lists no customers and no clusters".into()));
        }
        for given in read::<Document>(text)?.into_iter().flat_map(|document| document.clusters) {
            file.without_state.extend(given.state.is_none().then(|| given.id.clone()));
            file.without_require_token.extend(given.require_token.is_none().then_some(given.id));
        }
        Ok(file)
    }
}

/// A warning if its relabelling rules would drop metrics that they are not applied to.
fn exempt_from_dropping(customer: &Customer) -> Option<String> {
    let rules = &customer.metric_relabel_configs;
    let name = metric_catalog::all_names().find(|&name| {
        let labels = Labels::new([(METRIC_NAME, name)]);
        faults::select::is_health_series(&labels) && matches!(rules.apply(&labels), Ok(None))
    })?;
    Some(format!(
        "customer {}: metric_relabel_configs do not drop the series that triage reads, such as {name}",
        customer.id
    ))
}

impl Tenants {
    /// Creates or replaces all that the file lists, or nothing. What it does not list is left alone.
    pub async fn apply_fleet(
        &self,
        actor: &str,
        file: FleetFile,
        dry_run: bool,
    ) -> Result<Applied> {
        let mut change = FleetTx::begin(self.db()).await?;
        let in_use =
            change.fleet().clusters().filter(|cluster| cluster.spec.state != ClusterState::Retired);
        let listed = BTreeSet::from_iter(file.clusters.iter().map(|spec| &spec.id));
        let unlisted = in_use
            .filter(|cluster| !listed.contains(cluster.id()))
            .map(|cluster| format!("cluster {}", cluster.id()));
        let mut applied = Applied { unlisted: unlisted.collect(), ..Applied::default() };
        for customer in file.customers {
            applied.warnings.extend(exempt_from_dropping(&customer));
            change.put_customer(customer)?;
        }
        for mut spec in file.clusters {
            let stored = change.fleet().cluster(spec.id.as_str()).map(|cluster| &cluster.spec);
            if stored.is_some_and(|stored| stored.require_token)
                && file.without_require_token.contains(&spec.id)
            {
                spec.require_token = true;
                applied.warnings.push(format!(
                    "cluster {} still requires a token: write `require_token: false` to accept pushes without one",
                    spec.id
                ));
            }
            let was = stored.map(|stored| stored.state);
            if was == Some(ClusterState::Retired) && spec.state != ClusterState::Retired {
                let id = &spec.id;
                applied.warnings.push(if file.without_state.contains(id) {
                    spec.state = ClusterState::Retired;
                    format!(
                        "cluster {id} is retired and stays so: write `state: live` to bring it back"
                    )
                } else {
                    format!("cluster {id} was retired, and the file makes it {}", spec.state)
                });
            }
            if let Some(was @ (ClusterState::Paused | ClusterState::Observing)) = was
                && file.without_state.contains(&spec.id)
            {
                applied.warnings.push(format!(
                    "cluster {} was {was}, and the file gives it no state, which makes it live",
                    spec.id
                ));
            }
            change.put_cluster(spec)?;
        }
        Ok(Applied { changes: change.finish(actor, dry_run).await?, ..applied })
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
                "a cluster's id cannot change: `fleetwatch cluster accept-claim` gives it a second name".into(),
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
