//! What the gateways have accepted and refused. A cluster that is refused looks healthy from inside, so this is
//! where an operator learns of it.

use std::collections::BTreeMap;
use std::net::IpAddr;

use db::{Db, Error, Result, plain_text};
use model::time::{DAY_MS, HOUR_MS, Time};
use model::{Cluster, ClusterId, ClusterKey, ClusterState, CustomerId, Scope, Signal};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::RefusalReason;

/// Where refusals that concern no registered cluster are counted.
pub const NO_CLUSTER: ClusterKey = ClusterKey(0);
pub(crate) const KEEP_MS: i64 = 7 * DAY_MS;
/// For each cluster and reason, so that a scan of addresses pushes out nothing else.
pub(crate) const KEPT_ROWS: i64 = 100;
/// A longer time between two requests was an outage, and says nothing of the sender's habits.
const MAX_GAP_MS: i64 = 3 * HOUR_MS;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Acceptance {
    pub last_at: Time,
    /// Of the last request.
    pub address: String,
    /// Since the cluster was registered. Retries count again.
    pub records: u64,
    /// The newest record's own time, or that of its arrival if earlier. It lags while a backlog drains.
    pub newest_record_at: Time,
    /// Over the latest requests, the least and the most by which the newest record was ahead of its arrival.
    #[serde(skip)]
    pub skew_ms: (i64, i64),
    /// The longest recent time between two requests.
    #[serde(skip)]
    pub longest_gap_ms: i64,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct RefusalKey {
    pub cluster: ClusterKey,
    pub signal: Signal,
    pub reason: RefusalReason,
    pub address: IpAddr,
    pub claim: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct RefusalCount {
    pub requests: u64,
    pub records: u64,
    pub first_ms: i64,
    pub last_ms: i64,
    pub message: String,
}

/// What one gateway has seen since it last reported.
#[derive(Debug, Default)]
pub struct IngestReport {
    pub accepted: BTreeMap<(ClusterKey, Signal), Acceptance>,
    pub refused: BTreeMap<RefusalKey, RefusalCount>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Refusal {
    pub reason: RefusalReason,
    pub signal: Signal,
    /// For staff only.
    pub address: Option<String>,
    /// The cluster that the sender said it was. For staff only.
    pub claim: Option<String>,
    pub requests: u64,
    /// Those refused one by one. A request that was refused whole adds none.
    pub records: u64,
    pub first_at: Time,
    pub last_at: Time,
    /// What the sender was last told. For staff only, if the sender may be someone else.
    pub message: Option<String>,
    pub remedy: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct IngestStatus {
    pub cluster: ClusterId,
    pub customer: CustomerId,
    pub state: ClusterState,
    /// A signal that has never arrived is null.
    #[schema(value_type = BTreeMap<Signal, Acceptance>)]
    pub accepted: BTreeMap<Signal, Option<Acceptance>>,
    /// Of the last week, newest first.
    pub refusals: Vec<Refusal>,
}

type AcceptanceRow = (i64, String, String, i64, i64, i64, i64, i64, i64);
type RefusalRow = (String, String, String, String, String, i64, i64, i64, i64);

pub async fn record(db: &Db, report: &IngestReport) -> Result<()> {
    // A gap is forgotten in 24 times its length.
    const ACCEPT: &str = "INSERT INTO acceptances AS old VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 0) \
        ON CONFLICT (cluster_key, signal) DO UPDATE SET address = excluded.address, \
        records = old.records + excluded.records, \
        min_skew_ms = excluded.min_skew_ms, max_skew_ms = excluded.max_skew_ms, \
        longest_gap_ms = CASE WHEN excluded.last_ms - old.last_ms > $9 THEN $9 \
        WHEN excluded.last_ms - old.last_ms > old.longest_gap_ms THEN excluded.last_ms - old.last_ms \
        ELSE old.longest_gap_ms - (excluded.last_ms - old.last_ms) / 24 END, \
        last_ms = CASE WHEN excluded.last_ms > old.last_ms THEN excluded.last_ms ELSE old.last_ms END, \
        newest_record_ms = CASE WHEN excluded.newest_record_ms > old.newest_record_ms \
        THEN excluded.newest_record_ms ELSE old.newest_record_ms END";
    const REFUSE: &str = "INSERT INTO refusals AS old VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) \
        ON CONFLICT (cluster_key, signal, reason, address, claim) DO UPDATE SET message = excluded.message, \
        requests = old.requests + excluded.requests, records = old.records + excluded.records, \
        last_ms = excluded.last_ms";
    // The maps are ordered, so two gateways lock rows in the same order.
    let mut tx = db.begin().await?;
    for ((cluster, signal), acceptance) in &report.accepted {
        let query = sqlx::query(ACCEPT)
            .bind(i64::from(*cluster))
            .bind(signal.to_string())
            .bind(&acceptance.address)
            .bind(acceptance.records as i64)
            .bind(acceptance.last_at.0)
            .bind(acceptance.newest_record_at.0)
            .bind(acceptance.skew_ms.0)
            .bind(acceptance.skew_ms.1)
            .bind(MAX_GAP_MS);
        query.execute(&mut *tx).await?;
    }
    for (key, count) in &report.refused {
        let query = sqlx::query(REFUSE)
            .bind(i64::from(key.cluster))
            .bind(key.signal.to_string())
            .bind(key.reason.to_string())
            .bind(key.address.to_string())
            .bind(plain_text(&key.claim))
            .bind(plain_text(&count.message))
            .bind(count.requests as i64)
            .bind(count.records as i64)
            .bind(count.first_ms)
            .bind(count.last_ms);
        query.execute(&mut *tx).await?;
    }
    tx.commit().await
}

/// Drops old refusals and elections, and all but the newest refusals of each cluster and reason.
pub async fn prune(db: &Db, now_ms: i64) -> Result<()> {
    const SURPLUS: &str = "DELETE FROM refusals WHERE (cluster_key, signal, reason, address, claim) IN ( \
        SELECT cluster_key, signal, reason, address, claim FROM ( \
        SELECT *, ROW_NUMBER() OVER (PARTITION BY cluster_key, reason ORDER BY last_ms DESC) AS place \
        FROM refusals) AS ranked WHERE place > $1)";
    let mut tx = db.begin().await?;
    for (sql, bound) in [
        ("DELETE FROM refusals WHERE last_ms < $1", now_ms - KEEP_MS),
        ("DELETE FROM elected_replicas WHERE last_ms < $1", now_ms - KEEP_MS),
        (SURPLUS, KEPT_ROWS),
    ] {
        sqlx::query(sql).bind(bound).execute(&mut *tx).await?;
    }
    tx.commit().await
}

/// Every cluster's, for the service's own workers.
pub async fn acceptances(db: &Db) -> Result<BTreeMap<(ClusterKey, Signal), Acceptance>> {
    acceptances_between(db, 0, i64::MAX).await
}

async fn acceptances_between(
    db: &Db,
    first: i64,
    last: i64,
) -> Result<BTreeMap<(ClusterKey, Signal), Acceptance>> {
    let sql = "SELECT cluster_key, signal, address, records, last_ms, newest_record_ms, min_skew_ms, max_skew_ms, \
               longest_gap_ms FROM acceptances WHERE cluster_key BETWEEN $1 AND $2";
    let rows: Vec<AcceptanceRow> =
        sqlx::query_as(sql).bind(first).bind(last).fetch_all(db.pool()).await?;
    let rows = rows.into_iter().filter_map(|row| {
        let (cluster, signal, address, records, last_ms, newest_ms, least, most, longest_gap_ms) =
            row;
        let (last_at, newest_record_at) = (Time(last_ms), Time(newest_ms));
        let acceptance = Acceptance {
            last_at,
            address,
            records: records as u64,
            newest_record_at,
            skew_ms: (least, most),
            longest_gap_ms,
        };
        Some(((ClusterKey(cluster as u32), signal.parse().ok()?), acceptance))
    });
    Ok(rows.collect())
}

pub async fn of_cluster(db: &Db, scope: &Scope, cluster: &Cluster) -> Result<IngestStatus> {
    if !scope.includes(&cluster.customer.id) {
        return Err(Error::NotFound(format!("cluster {}", cluster.id())));
    }
    let mut accepted = acceptances_between(db, cluster.key.into(), cluster.key.into()).await?;
    let mut refusals = refusals(db, cluster.key, Some(cluster.id())).await?;
    if !scope.is_staff() {
        for refusal in &mut refusals {
            (refusal.address, refusal.claim) = (None, None);
            if refusal.reason.is_about_identity() {
                refusal.message = None;
                refusal.remedy =
                    "ask the operators, who can see the sender's address and claim".into();
            }
        }
    }
    Ok(IngestStatus {
        cluster: cluster.id().clone(),
        customer: cluster.customer.id.clone(),
        state: cluster.spec.state,
        accepted: Signal::ALL
            .map(|signal| (signal, accepted.remove(&(cluster.key, signal))))
            .into(),
        refusals,
    })
}

/// Those that concern no registered cluster. For staff only.
pub async fn unattributed_refusals(db: &Db) -> Result<Vec<Refusal>> {
    refusals(db, NO_CLUSTER, None).await
}

async fn refusals(db: &Db, key: ClusterKey, cluster: Option<&ClusterId>) -> Result<Vec<Refusal>> {
    let sql = "SELECT signal, reason, address, claim, message, requests, records, first_ms, last_ms \
               FROM refusals WHERE cluster_key = $1 ORDER BY last_ms DESC, reason LIMIT 500";
    let rows: Vec<RefusalRow> =
        sqlx::query_as(sql).bind(i64::from(key)).fetch_all(db.pool()).await?;
    let rows = rows.into_iter().filter_map(|row| {
        let (signal, reason, address, claim, message, requests, records, first_ms, last_ms) = row;
        let reason: RefusalReason = reason.parse().ok()?;
        Some(Refusal {
            reason,
            signal: signal.parse().ok()?,
            remedy: reason.remedy(cluster, &address, &claim),
            address: Some(address),
            claim: Some(claim).filter(|claim| !claim.is_empty()),
            requests: requests as u64,
            records: records as u64,
            first_at: Time(first_ms),
            last_at: Time(last_ms),
            message: Some(message),
        })
    });
    Ok(rows.collect())
}
