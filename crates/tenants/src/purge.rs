//! The control database's part of a purge. Each step can be repeated.
//!
//! Rows are found by the columns `cluster_key`, `cluster` and `customer` in every table, so a new table needs no code.

use std::collections::BTreeSet;

use db::schema::{self, Kind, Table};
use db::{Db, Lease, Result, Tx};
use model::ClusterKey;
use model::time::{Time, now_ms};
use sqlx::AssertSqlSafe;

use crate::fleet::FLEET_REVISION;
use crate::offboarding::{Offboarding, OffboardingState, find, unfinished};
use crate::tokens::Token;

/// Those whose grace period is over and whose purge is not.
pub async fn due(db: &Db, now_ms: i64) -> Result<Vec<Offboarding>> {
    let mut due = unfinished(&mut *db.pool().acquire().await?).await?;
    due.retain(|plan| plan.purge_after.0 <= now_ms);
    Ok(due)
}

pub async fn purged_clusters(db: &Db) -> Result<BTreeSet<ClusterKey>> {
    let keys: Vec<i64> =
        sqlx::query_scalar("SELECT purged_key FROM purged_clusters").fetch_all(db.pool()).await?;
    Ok(keys.into_iter().map(|key| ClusterKey(key as u32)).collect())
}

/// The deletion of the subject's rows, after which nothing can read its telemetry. Domains that name customers inside
/// documents delete those in `tx`, before the commit.
pub struct PurgeTx {
    pub tx: Tx,
    pub plan: Offboarding,
}

impl PurgeTx {
    /// `None` if the offboarding has been cancelled.
    pub async fn begin(db: &Db, lease: &Lease, id: i64) -> Result<Option<Self>> {
        let mut tx = db.begin_under(lease, now_ms()).await?;
        tx.allow_slow_statements();
        // Also makes this and a cancellation take turns.
        tx.next_id(FLEET_REVISION).await?;
        let mut plan = find(&mut tx, id).await?;
        if !matches!(plan.state, OffboardingState::Waiting | OffboardingState::Purging) {
            return Ok(None);
        }
        plan.state = OffboardingState::Purging;
        for key in plan.keys() {
            let remember =
                sqlx::query("INSERT INTO purged_clusters VALUES ($1) ON CONFLICT DO NOTHING");
            remember.bind(i64::from(key)).execute(&mut *tx).await?;
        }
        Ok(Some(Self { tx, plan }))
    }

    /// `deleted` counts the rows that the caller has deleted, by table.
    pub async fn commit(self, db: &Db, mut deleted: Vec<(&'static str, u64)>) -> Result<()> {
        let Self { mut tx, mut plan } = self;
        for token in tokens_of(&plan, &mut tx).await? {
            deleted.push(("tokens", delete(&mut tx, "tokens", "id", token).await?));
        }
        for table in schema::tables(db, &mut tx).await?.iter().rev() {
            deleted.push((table.name, delete_from(table, &plan, &mut tx).await?));
        }
        for (table, rows) in deleted.into_iter().filter(|(_, rows)| *rows > 0) {
            *plan.control_rows.entry(table.to_owned()).or_default() += rows;
        }
        plan.save(&mut tx).await?;
        tx.commit().await
    }
}

/// Adds to the receipt of a purge that is under way.
pub async fn update_receipt(
    db: &Db,
    lease: &Lease,
    id: i64,
    note: impl FnOnce(&mut Offboarding),
) -> Result<()> {
    let mut tx = db.begin_under(lease, now_ms()).await?;
    tx.next_id(FLEET_REVISION).await?;
    let mut plan = find(&mut tx, id).await?;
    note(&mut plan);
    plan.save(&mut tx).await?;
    tx.commit().await
}

pub async fn finish(db: &Db, lease: &Lease, id: i64) -> Result<()> {
    db.erase_deleted().await?;
    let mut tx = db.begin_under(lease, now_ms()).await?;
    let mut plan = find(&mut tx, id).await?;
    (plan.state, plan.purged_at, plan.trouble) =
        (OffboardingState::Purged, Some(Time(now_ms())), None);
    plan.save(&mut tx).await?;
    tx.audit("fleetwatch", "offboarding.purge", &plan.subject(), &plan).await?;
    tx.commit().await
}

/// The ids of the subject's tokens, sessions and sign-in links.
pub(crate) async fn tokens_of(plan: &Offboarding, tx: &mut Tx) -> Result<Vec<String>> {
    let documents: Vec<String> =
        sqlx::query_scalar("SELECT document FROM tokens").fetch_all(&mut **tx).await?;
    let mut ids = Vec::new();
    for document in documents {
        let token: Token = serde_json::from_str(&document)?;
        ids.extend(plan.ends(&token.grant).then_some(token.id));
    }
    Ok(ids)
}

async fn delete_from(table: &Table, plan: &Offboarding, tx: &mut Tx) -> Result<u64> {
    let mut rows = 0;
    for cluster in &plan.clusters {
        if table.kind_of("cluster_key").is_some() {
            rows += delete(tx, table.name, "cluster_key", i64::from(cluster.key)).await?;
        } else if table.kind_of("cluster") == Some(Kind::Text) {
            rows += delete(tx, table.name, "cluster", cluster.id.to_string()).await?;
        }
    }
    let owner = if table.name == "customers" { "id" } else { "customer" };
    if plan.whole_customer && table.kind_of(owner).is_some() {
        rows += delete(tx, table.name, owner, plan.customer.to_string()).await?;
    }
    Ok(rows)
}

async fn delete<T>(tx: &mut Tx, table: &'static str, column: &'static str, value: T) -> Result<u64>
where
    T: for<'q> sqlx::Encode<'q, sqlx::Any> + sqlx::Type<sqlx::Any>,
{
    let delete = sqlx::query(AssertSqlSafe(format!("DELETE FROM {table} WHERE {column} = $1")));
    Ok(delete.bind(value).execute(&mut **tx).await?.rows_affected())
}
