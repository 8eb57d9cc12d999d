//! Triage's own state.

use db::{Db, Result, Tx, plain_text};
use faults::SavedNode;
use model::ClusterKey;

use crate::inventory::HealthSummary;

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

pub async fn load(db: &Db, cluster: ClusterKey) -> Result<SavedCluster> {
    let key = i64::from(cluster);
    let query = sqlx::query_as(
        "SELECT bus_offset, published_ms, document FROM triage_clusters WHERE cluster_key = $1",
    );
    let row: Option<(i64, i64, String)> = query.bind(key).fetch_optional(db.pool()).await?;
    let nodes = sqlx::query_as("SELECT node, document FROM triage_nodes WHERE cluster_key = $1");
    Ok(SavedCluster {
        checkpoint: row
            .map(|(offset, published_ms, document)| (Position { offset, published_ms }, document)),
        nodes: nodes.bind(key).fetch_all(db.pool()).await?,
    })
}

pub async fn save_checkpoint(
    tx: &mut Tx,
    cluster: ClusterKey,
    at: Position,
    document: String,
) -> Result<()> {
    let sql = "INSERT INTO triage_clusters VALUES ($1, $2, $3, $4) \
               ON CONFLICT (cluster_key) DO UPDATE SET bus_offset = $2, published_ms = $3, document = $4";
    let query = sqlx::query(sql).bind(i64::from(cluster)).bind(at.offset).bind(at.published_ms);
    query.bind(document).execute(&mut **tx).await?;
    Ok(())
}

pub async fn save_node(tx: &mut Tx, cluster: ClusterKey, node: SavedNode) -> Result<()> {
    let (key, name) = (i64::from(cluster), plain_text(&node.name));
    let Some((state, facts)) = node.content else {
        for sql in [
            "DELETE FROM triage_nodes WHERE cluster_key = $1 AND node = $2",
            "DELETE FROM inventory WHERE cluster_key = $1 AND node = $2",
        ] {
            sqlx::query(sql).bind(key).bind(&name).execute(&mut **tx).await?;
        }
        return Ok(());
    };
    const STATE: &str = "INSERT INTO triage_nodes VALUES ($1, $2, $3) \
                         ON CONFLICT (cluster_key, node) DO UPDATE SET document = excluded.document";
    const FACTS: &str = "INSERT INTO inventory VALUES ($1, $2, $3, $4) \
                         ON CONFLICT (cluster_key, node) DO UPDATE SET document = $3, vitals = $4";
    sqlx::query(STATE).bind(key).bind(&name).bind(state).execute(&mut **tx).await?;
    let query = sqlx::query(FACTS).bind(key).bind(&name).bind(serde_json::to_string(&facts)?);
    query.bind(serde_json::to_string(&HealthSummary::of(&facts))?).execute(&mut **tx).await?;
    for gpu in facts.gpus.iter().filter(|_| node.changed) {
        crate::history::save_placement(tx, key, &name, gpu).await?;
    }
    Ok(())
}
