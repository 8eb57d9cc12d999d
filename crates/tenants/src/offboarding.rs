//! The record of a cluster or customer that leaves. It is shut off at once, purged after a grace period, and remembered by a receipt.

use std::collections::BTreeMap;

use db::{Connection, Db, Error, Result, Tx};
use model::time::{DAY_MS, Time, now_ms};
use model::{ClusterId, ClusterKey, ClusterState, CustomerId, Fleet};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::tokens::Grant;

const DEFAULT_GRACE_DAYS: u16 = 30;

/// Names a cluster or a customer, not both.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OffboardingRequest {
    pub cluster: Option<ClusterId>,
    pub customer: Option<CustomerId>,
    /// Days until the purge: 30 by default.
    pub grace_days: Option<u16>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum OffboardingState {
    /// Shut off. It can still be read, exported or cancelled.
    Waiting,
    Purging,
    Purged,
    Cancelled,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct LeavingCluster {
    pub id: ClusterId,
    pub(crate) key: u32,
    /// What a cancellation brings back.
    pub(crate) state_before: ClusterState,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Offboarding {
    pub id: i64,
    pub state: OffboardingState,
    pub customer: CustomerId,
    /// The customer goes too, not only a cluster.
    pub whole_customer: bool,
    pub clusters: Vec<LeavingCluster>,
    pub requested_by: String,
    pub requested_at: Time,
    pub tokens_revoked: usize,
    pub purge_after: Time,
    /// Set once the stores have been read again and found to hold nothing.
    pub purged_at: Option<Time>,
    /// Rows deleted from ClickHouse, by table.
    pub telemetry_rows: BTreeMap<String, u64>,
    /// Rows deleted from the control database, by table.
    pub control_rows: BTreeMap<String, u64>,
    /// Kafka cannot delete one cluster's messages. Those that it still holds expire by this time, and are never stored.
    pub kafka_expires_at: Option<Time>,
    /// Why the last attempt at the purge failed. It is tried again.
    pub trouble: Option<String>,
}

impl Offboarding {
    pub fn keys(&self) -> Vec<ClusterKey> {
        self.clusters.iter().map(|cluster| ClusterKey(cluster.key)).collect()
    }

    /// Such as "cluster east".
    pub fn subject(&self) -> String {
        match self.clusters.first().filter(|_| !self.whole_customer) {
            Some(cluster) => format!("cluster {}", cluster.id),
            None => format!("customer {}", self.customer),
        }
    }

    pub(crate) fn covers(&self, customer: &CustomerId, cluster: Option<&ClusterId>) -> bool {
        (self.whole_customer && self.customer == *customer)
            || self.clusters.iter().any(|own| Some(&own.id) == cluster)
    }

    /// Whether the grant is its subject's.
    pub(crate) fn ends(&self, grant: &Grant) -> bool {
        match grant {
            Grant::Ingest { cluster } | Grant::Remediation { cluster } => {
                self.clusters.iter().any(|leaving| leaving.id == *cluster)
            }
            Grant::Api { customer, .. }
            | Grant::Session { customer, .. }
            | Grant::SignIn { customer, .. } => {
                customer.as_ref().is_some_and(|customer| self.covers(customer, None))
            }
        }
    }

    pub(crate) fn conflict(&self) -> Error {
        let (subject, id) = (self.subject(), self.id);
        Error::Conflict(format!(
            "{subject} is being offboarded: cancel offboarding {id}, or wait for its purge"
        ))
    }

    pub(crate) fn plan(
        id: i64,
        actor: &str,
        request: &OffboardingRequest,
        fleet: &Fleet,
    ) -> Result<Self> {
        let missing = |what| Error::NotFound(what);
        let customer = match (&request.cluster, &request.customer) {
            (Some(id), None) => {
                &fleet
                    .cluster(id.as_str())
                    .ok_or_else(|| missing(format!("cluster {id}")))?
                    .customer
            }
            (None, Some(id)) => {
                fleet.customer(id).ok_or_else(|| missing(format!("customer {id}")))?
            }
            _ => {
                return Err(Error::Invalid(
                    "name either a cluster or a customer to offboard".into(),
                ));
            }
        };
        let clusters = fleet.clusters().filter(|cluster| {
            cluster.customer.id == customer.id
                && request.cluster.as_ref().is_none_or(|id| id == cluster.id())
        });
        let clusters = clusters.map(|cluster| LeavingCluster {
            id: cluster.id().clone(),
            key: cluster.key.0,
            state_before: cluster.spec.state,
        });
        Ok(Self {
            id,
            state: OffboardingState::Waiting,
            customer: customer.id.clone(),
            whole_customer: request.cluster.is_none(),
            clusters: clusters.collect(),
            requested_by: actor.to_owned(),
            requested_at: Time(now_ms()),
            tokens_revoked: 0,
            purge_after: Time(
                now_ms() + i64::from(request.grace_days.unwrap_or(DEFAULT_GRACE_DAYS)) * DAY_MS,
            ),
            purged_at: None,
            telemetry_rows: BTreeMap::new(),
            control_rows: BTreeMap::new(),
            kafka_expires_at: None,
            trouble: None,
        })
    }

    pub(crate) async fn save(&self, tx: &mut Tx) -> Result<()> {
        let sql = "INSERT INTO offboardings VALUES ($1, $2, $3) \
                   ON CONFLICT (id) DO UPDATE SET state = excluded.state, document = excluded.document";
        let save = sqlx::query(sql)
            .bind(self.id)
            .bind(self.state.to_string())
            .bind(serde_json::to_string(self)?);
        save.execute(&mut **tx).await?;
        Ok(())
    }
}

pub async fn get(db: &Db, id: i64) -> Result<Offboarding> {
    find(&mut *db.pool().acquire().await?, id).await
}

/// Newest first.
pub async fn list(db: &Db) -> Result<Vec<Offboarding>> {
    select(&mut *db.pool().acquire().await?, "SELECT document FROM offboardings ORDER BY id DESC")
        .await
}

/// Whether a customer with this id is leaving or has left. Another may have the id now.
pub async fn has_left(db: &Db, customer: &CustomerId) -> Result<bool> {
    let plans = list(db).await?;
    Ok(plans
        .iter()
        .any(|plan| plan.state != OffboardingState::Cancelled && plan.covers(customer, None)))
}

pub(crate) async fn unfinished(connection: &mut Connection) -> Result<Vec<Offboarding>> {
    select(
        connection,
        "SELECT document FROM offboardings WHERE state IN ('waiting', 'purging') ORDER BY id",
    )
    .await
}

async fn select(connection: &mut Connection, sql: &'static str) -> Result<Vec<Offboarding>> {
    let documents: Vec<String> = sqlx::query_scalar(sql).fetch_all(connection).await?;
    db::parse_all(documents)
}

pub(crate) async fn find(connection: &mut Connection, id: i64) -> Result<Offboarding> {
    let select = sqlx::query_scalar("SELECT document FROM offboardings WHERE id = $1").bind(id);
    let document: Option<String> = select.fetch_optional(connection).await?;
    Ok(serde_json::from_str(
        &document.ok_or_else(|| Error::NotFound(format!("offboarding {id}")))?,
    )?)
}
