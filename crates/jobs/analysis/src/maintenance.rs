//! Announced maintenance, in the control database.

use db::{Db, Error, Result, Tx, parse_all};
use incidents::key_list;
use model::time::{Time, now_ms};
use model::{Cluster, ClusterSet};
use reports::{Maintenance, NewMaintenance};
use sqlx::AssertSqlSafe;

/// Those that touch the range, earliest first.
pub async fn list(
    db: &Db,
    clusters: &ClusterSet,
    start_ms: i64,
    end_ms: i64,
) -> Result<Vec<Maintenance>> {
    let keys = key_list(clusters, false);
    let sql = format!(
        "SELECT document FROM maintenance WHERE cluster_key IN ({keys}) AND end_ms > $1 AND start_ms < $2 ORDER BY start_ms, id"
    );
    parse_all(
        sqlx::query_scalar(AssertSqlSafe(sql))
            .bind(start_ms)
            .bind(end_ms)
            .fetch_all(db.pool())
            .await?,
    )
}

pub async fn announce(
    db: &Db,
    actor: &str,
    cluster: &Cluster,
    new: NewMaintenance,
) -> Result<Maintenance> {
    // A misspelt name would leave the node's time charged, and that shows only afterwards.
    let known = incidents::inventory::node_facts(db, cluster).await?;
    let known = std::collections::BTreeSet::from_iter(known.iter().map(|(name, _)| name));
    if let Some(node) = new.nodes.iter().find(|node| !known.contains(node)) {
        return Err(Error::Invalid(format!("cluster {} has no node {node:?}", cluster.id())));
    }
    let mut tx = db.begin().await?;
    let maintenance =
        new.announce(tx.next_id("maintenance").await?, now_ms()).map_err(Error::Invalid)?;
    save(&mut tx, cluster, &maintenance).await?;
    tx.audit(actor, "maintenance.announce", &maintenance.id.to_string(), &maintenance).await?;
    tx.commit().await?;
    Ok(maintenance)
}

/// Ends it now. What has passed of it stays in the reports.
pub async fn cancel(db: &Db, actor: &str, clusters: &ClusterSet, id: i64) -> Result<()> {
    let now_ms = now_ms();
    let found = list(db, clusters, now_ms, i64::MAX).await?.into_iter().find(|one| one.id == id);
    let found = found.and_then(|one| Some((clusters.get(&one.cluster)?, one)));
    let (cluster, maintenance) =
        found.ok_or_else(|| Error::NotFound(format!("unfinished maintenance {id}")))?;
    let mut tx = db.begin().await?;
    sqlx::query("DELETE FROM maintenance WHERE id = $1").bind(id).execute(&mut *tx).await?;
    if maintenance.starts_at.0 < now_ms {
        save(&mut tx, cluster, &Maintenance { ends_at: Time(now_ms), ..maintenance.clone() })
            .await?;
    }
    tx.audit(actor, "maintenance.cancel", &id.to_string(), &maintenance).await?;
    tx.commit().await
}

async fn save(tx: &mut Tx, cluster: &Cluster, maintenance: &Maintenance) -> Result<()> {
    let query = sqlx::query("INSERT INTO maintenance VALUES ($1, $2, $3, $4, $5)")
        .bind(maintenance.id)
        .bind(i64::from(cluster.key));
    let query = query.bind(maintenance.starts_at.0).bind(maintenance.ends_at.0);
    query.bind(serde_json::to_string(maintenance)?).execute(&mut **tx).await?;
    Ok(())
}
