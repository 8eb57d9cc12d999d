//! Triage's own state.

use db::{Db, Result, Tx, parse_all, plain_text};
use faults::{NodeNames, SavedNode};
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

/// As of the last checkpoint.
pub async fn node_names(db: &Db, cluster: ClusterKey) -> Result<NodeNames> {
    let query = sqlx::query_scalar("SELECT document FROM triage_clusters WHERE cluster_key = $1");
    let documents = query.bind(i64::from(cluster)).fetch_all(db.pool()).await?;
    // Triage starts afresh from a damaged document, and rules must not stop for it.
    Ok(parse_all(documents).unwrap_or_default().pop().unwrap_or_default())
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
    const STATE: &str = "INSERT INTO triage_nodes VALUES ($1, $2, $3) \
                         ON CONFLICT (cluster_key, node) DO UPDATE SET document = excluded.document";
    const FACTS: &str = "INSERT INTO inventory VALUES ($1, $2, $3, $4) \
                         ON CONFLICT (cluster_key, node) DO UPDATE SET document = $3, vitals = $4";
    let state = match node.state {
        Some(state) => sqlx::query(STATE).bind(key).bind(&name).bind(state),
        None => sqlx::query("DELETE FROM triage_nodes WHERE cluster_key = $1 AND node = $2")
            .bind(key)
            .bind(&name),
    };
    state.execute(&mut **tx).await?;
    let Some(facts) = node.facts else {
        let delete = sqlx::query("DELETE FROM inventory WHERE cluster_key = $1 AND node = $2");
        delete.bind(key).bind(&name).execute(&mut **tx).await?;
        return Ok(());
    };
    let query = sqlx::query(FACTS).bind(key).bind(&name).bind(serde_json::to_string(&facts)?);
    query.bind(serde_json::to_string(&HealthSummary::of(&facts))?).execute(&mut **tx).await?;
    for gpu in facts.gpus.iter().filter(|_| node.changed) {
        crate::history::save_placement(tx, key, &name, gpu).await?;
    }
    Ok(())
}
