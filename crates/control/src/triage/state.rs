//! Triage's own state.

use faults::Record;
use faults::inventory::SavedNode;
use model::ClusterKey;
use model::time::DAY_MS;

use super::inventory::Vitals;
use super::ledger::OVERRULINGS;
use crate::{Control, Result, Tx, plain_text};

/// Triage hears of a person's resolution even after an outage this long.
const OVERRULED_WITHIN_MS: i64 = 7 * DAY_MS;
/// Incidents that never asked anything of anybody are kept this long.
const INFO_KEPT_MS: i64 = 90 * DAY_MS;

/// A place on the bus.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Position {
    pub offset: i64,
    pub published_ms: i64,
}

#[derive(Debug)]
pub struct SavedCluster {
    pub checkpoint: Option<(Position, String)>,
    /// Names and documents.
    pub nodes: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Closure {
    pub cluster: ClusterKey,
    pub case: String,
    pub through_ms: Option<i64>,
    pub at_ms: Option<i64>,
}

impl Control {
    pub async fn saved_triage(&self, cluster: ClusterKey) -> Result<SavedCluster> {
        let key = i64::from(cluster);
        let query = sqlx::query_as(
            "SELECT bus_offset, published_ms, document FROM triage_clusters WHERE cluster_key = $1",
        );
        let row: Option<(i64, i64, String)> = query.bind(key).fetch_optional(self.pool()).await?;
        let nodes =
            sqlx::query_as("SELECT node, document FROM triage_nodes WHERE cluster_key = $1");
        Ok(SavedCluster {
            checkpoint: row.map(|(offset, published_ms, document)| {
                (Position { offset, published_ms }, document)
            }),
            nodes: nodes.bind(key).fetch_all(self.pool()).await?,
        })
    }

    /// Changes when a person resolves or reopens an incident.
    pub async fn closures_revision(&self) -> Result<i64> {
        self.counter(OVERRULINGS).await
    }

    /// What people have lately resolved or reopened.
    pub async fn closures(&self, now_ms: i64) -> Result<Vec<Closure>> {
        let query =
            sqlx::query_as("SELECT cluster_key, document FROM incidents WHERE overruled_ms > $1");
        let rows: Vec<(i64, String)> =
            query.bind(now_ms - OVERRULED_WITHIN_MS).fetch_all(self.pool()).await?;
        let closure = |(key, document): (i64, String)| {
            let record: Record = serde_json::from_str(&document)?;
            // Proof has since taken the place of their word, which is not to take it back.
            let is_proven = record.is_resolved() && record.closed_through_ms.is_none();
            Ok((!is_proven).then_some(Closure {
                cluster: ClusterKey(key as u32),
                case: record.case,
                through_ms: record.closed_through_ms,
                at_ms: record.overruled_ms,
            }))
        };
        rows.into_iter().map(closure).filter_map(Result::transpose).collect()
    }

    pub async fn prune_incidents(&self, now_ms: i64) -> Result<()> {
        let mut tx = self.begin().await?;
        for sql in [
            "DELETE FROM incident_timeline WHERE incident IN \
             (SELECT id FROM incidents WHERE (severity = 0 OR state = 'withdrawn') AND resolved_ms < $1)",
            "DELETE FROM incidents WHERE (severity = 0 OR state = 'withdrawn') AND resolved_ms < $1",
        ] {
            sqlx::query(sql).bind(now_ms - INFO_KEPT_MS).execute(&mut *tx).await?;
        }
        tx.commit().await
    }
}

impl Tx {
    /// False once it has been purged, after which nothing of it may be written.
    pub async fn has_cluster(&mut self, cluster: ClusterKey) -> Result<bool> {
        let query = sqlx::query("SELECT cluster_key FROM clusters WHERE cluster_key = $1")
            .bind(i64::from(cluster));
        Ok(query.fetch_optional(&mut **self).await?.is_some())
    }

    pub async fn save_checkpoint(
        &mut self,
        cluster: ClusterKey,
        at: Position,
        document: String,
    ) -> Result<()> {
        let sql = "INSERT INTO triage_clusters VALUES ($1, $2, $3, $4) \
                   ON CONFLICT (cluster_key) DO UPDATE SET bus_offset = $2, published_ms = $3, document = $4";
        let query = sqlx::query(sql).bind(i64::from(cluster)).bind(at.offset).bind(at.published_ms);
        query.bind(document).execute(&mut **self).await?;
        Ok(())
    }

    pub async fn save_node(&mut self, cluster: ClusterKey, node: SavedNode) -> Result<()> {
        let (key, name) = (i64::from(cluster), plain_text(&node.name));
        let Some((state, facts)) = node.content else {
            for sql in [
                "DELETE FROM triage_nodes WHERE cluster_key = $1 AND node = $2",
                "DELETE FROM inventory WHERE cluster_key = $1 AND node = $2",
            ] {
                sqlx::query(sql).bind(key).bind(&name).execute(&mut **self).await?;
            }
            return Ok(());
        };
        const STATE: &str = "INSERT INTO triage_nodes VALUES ($1, $2, $3) \
                             ON CONFLICT (cluster_key, node) DO UPDATE SET document = excluded.document";
        const FACTS: &str = "INSERT INTO inventory VALUES ($1, $2, $3, $4) \
                             ON CONFLICT (cluster_key, node) DO UPDATE SET document = $3, vitals = $4";
        sqlx::query(STATE).bind(key).bind(&name).bind(state).execute(&mut **self).await?;
        let query = sqlx::query(FACTS).bind(key).bind(&name).bind(serde_json::to_string(&facts)?);
        query.bind(serde_json::to_string(&Vitals::of(&facts))?).execute(&mut **self).await?;
        for gpu in facts.gpus.iter().filter(|_| node.changed) {
            self.save_placement(key, &name, gpu).await?;
        }
        Ok(())
    }
}
