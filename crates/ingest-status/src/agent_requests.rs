//! What gateways are to ask of nodes' agents.

use db::{Db, Result, Tx, plain_text};
use model::ClusterKey;
use model::agent::{Action, Request};

#[derive(Debug, Clone)]
pub struct PendingRequest {
    pub cluster: ClusterKey,
    pub node: String,
    /// A [`Request`].
    pub request: String,
}

/// Returns its id.
pub async fn add(
    tx: &mut Tx,
    cluster: ClusterKey,
    node: &str,
    action: Action,
    now_ms: i64,
    lasts_ms: i64,
) -> Result<i64> {
    let request = Request { id: tx.next_id("agent_requests").await?, action };
    sqlx::query("DELETE FROM agent_requests WHERE expires_ms < $1")
        .bind(now_ms)
        .execute(&mut **tx)
        .await?;
    let insert =
        sqlx::query("INSERT INTO agent_requests VALUES ($1, $2, $3, $4)").bind(i64::from(cluster));
    insert
        .bind(plain_text(node))
        .bind(plain_text(&request.to_string()))
        .bind(now_ms + lasts_ms)
        .execute(&mut **tx)
        .await?;
    Ok(request.id)
}

pub async fn pending(db: &Db, now_ms: i64) -> Result<Vec<PendingRequest>> {
    let query = sqlx::query_as(
        "SELECT cluster_key, node, request FROM agent_requests WHERE expires_ms >= $1",
    );
    let rows: Vec<(i64, String, String)> = query.bind(now_ms).fetch_all(db.pool()).await?;
    Ok(rows
        .into_iter()
        .map(|(key, node, request)| PendingRequest {
            cluster: ClusterKey(key as u32),
            node,
            request,
        })
        .collect())
}
