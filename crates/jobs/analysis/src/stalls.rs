//! The stalls that the stall detector has seen.

use std::ops::Range;

use db::{Db, Result, Tx};
use model::time::Time;
use model::{ClusterId, ClusterKey, ClusterSet, CustomerId, Page, PageRequest};
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;
use utoipa::ToSchema;
use workloads::Stall;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct StallRecord {
    /// 0 until it is saved.
    pub id: i64,
    pub customer: CustomerId,
    pub cluster: ClusterId,
    pub ended_at: Option<Time>,
    /// The latest verdict that called the job stalled or slowed. Its figures count up to its `time`.
    #[serde(flatten)]
    pub stall: Stall,
}

/// Newest first. With `time`, those that went on then.
pub async fn list(
    db: &Db,
    clusters: &ClusterSet,
    ongoing: Option<bool>,
    time: Option<Time>,
    page: &PageRequest,
) -> Result<Page<StallRecord>> {
    let state = match ongoing {
        None => "",
        Some(true) => "AND ended_ms IS NULL",
        Some(false) => "AND ended_ms IS NOT NULL",
    };
    let then = time.map_or_else(String::new, |Time(ms)| {
        format!("AND began_ms <= {ms} AND (ended_ms IS NULL OR ended_ms > {ms})")
    });
    let rest = format!("id < $1 {state} {then} ORDER BY id DESC LIMIT $2");
    let records = select(db, clusters, &rest, [page.before_id()?, page.rows_to_fetch()]).await?;
    Ok(page.page(records, |record| record.id))
}

pub async fn begun_in(
    db: &Db,
    clusters: &ClusterSet,
    range_ms: Range<i64>,
) -> Result<Vec<StallRecord>> {
    let rest = "began_ms >= $1 AND began_ms < $2 ORDER BY id";
    select(db, clusters, rest, [range_ms.start, range_ms.end]).await
}

async fn select(
    db: &Db,
    clusters: &ClusterSet,
    rest: &str,
    values: [i64; 2],
) -> Result<Vec<StallRecord>> {
    if clusters.is_empty() {
        return Ok(Vec::new());
    }
    let keys = incidents::key_list(clusters, false);
    let sql = format!(
        "SELECT id, cluster_key, ended_ms, document FROM stalls WHERE cluster_key IN ({keys}) AND {rest}"
    );
    let rows: Vec<(i64, i64, Option<i64>, String)> = sqlx::query_as(AssertSqlSafe(sql))
        .bind(values[0])
        .bind(values[1])
        .fetch_all(db.pool())
        .await?;
    let mut records = Vec::new();
    for (id, key, ended_ms, document) in rows {
        let Some(cluster) = clusters.by_key(ClusterKey(key as u32)) else { continue };
        records.push(StallRecord {
            id,
            customer: cluster.customer.id.clone(),
            cluster: cluster.id().clone(),
            ended_at: ended_ms.map(Time),
            stall: serde_json::from_str(&document)?,
        });
    }
    Ok(records)
}

/// Gives a new record its id. False if the cluster has been purged meanwhile.
pub async fn save(tx: &mut Tx, cluster: ClusterKey, record: &mut StallRecord) -> Result<bool> {
    if record.id == 0 {
        record.id = tx.next_id("stalls").await?;
    }
    let sql = "INSERT INTO stalls SELECT $1, cluster_key, $2, nullif($3, 0), $4 FROM clusters WHERE cluster_key = $5 \
               ON CONFLICT (id) DO UPDATE SET began_ms = excluded.began_ms, ended_ms = excluded.ended_ms, document = excluded.document";
    let saved = sqlx::query(sql)
        .bind(record.id)
        .bind(record.stall.began_at.unwrap_or(record.stall.time).0)
        .bind(record.ended_at.unwrap_or_default().0)
        .bind(serde_json::to_string(&record.stall)?)
        .bind(i64::from(cluster.0));
    Ok(saved.execute(&mut **tx).await?.rows_affected() > 0)
}

#[cfg(test)]
mod tests {
    use db::testing::on_both_databases;
    use model::Scope;
    use tenants::testing::{add_cluster, clusters};
    use workloads::JobName;

    use super::*;

    #[tokio::test]
    async fn a_stall_is_ongoing_until_it_ends_and_is_read_only_with_its_cluster() {
        on_both_databases(async |db| {
            let cluster = add_cluster(&db, "a", "acme").await;
            let stranger = add_cluster(&db, "b", "other").await.customer.id.clone();

            let (all, page) = (clusters(&db, &Scope::Fleet).await, PageRequest::default());
            let stall = Stall::unknown(JobName::from_pod_name("team", "train\0-0"), 1 << 40, "");
            let (customer, id) = (cluster.customer.id.clone(), cluster.id().clone());
            let mut record = StallRecord { id: 0, customer, cluster: id, ended_at: None, stall };
            for ended_at in [None, Some(Time(1 << 41))] {
                record.ended_at = ended_at;
                let mut tx = db.begin().await.unwrap();
                assert!(save(&mut tx, cluster.key, &mut record).await.unwrap());
                assert!(!save(&mut tx, ClusterKey(99), &mut record).await.unwrap());
                tx.commit().await.unwrap();
                let found =
                    list(&db, &all, Some(ended_at.is_none()), None, &page).await.unwrap().items;
                assert_eq!(
                    (found.len(), found[0].ended_at, &found[0].stall),
                    (1, ended_at, &record.stall)
                );
                assert!(
                    list(&db, &all, Some(ended_at.is_some()), None, &page)
                        .await
                        .unwrap()
                        .items
                        .is_empty()
                );
            }
            assert_eq!(begun_in(&db, &all, 0..1 << 40).await.unwrap().len(), 0);
            assert_eq!(begun_in(&db, &all, 1 << 40..1 << 41).await.unwrap().len(), 1);
            for (ms, count) in [((1 << 40) - 1, 0), (1 << 40, 1), (1 << 41, 0)] {
                let then = list(&db, &all, None, Some(Time(ms)), &page).await.unwrap();
                assert_eq!(then.items.len(), count);
            }
            let theirs = clusters(&db, &Scope::Customer(stranger)).await;
            assert!(list(&db, &theirs, None, None, &page).await.unwrap().items.is_empty());
        })
        .await;
    }
}
