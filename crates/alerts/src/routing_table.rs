//! Reads receivers and routes, inside or outside a transaction. Each is checked against the other when it changes.

use alert_routing::{Receiver, Routing};
use db::{Error, Result, parse_all, plain_text};
use sqlx::{Any, Executor};

pub async fn load_receivers(database: impl Executor<'_, Database = Any>) -> Result<Vec<Receiver>> {
    parse_all(
        sqlx::query_scalar("SELECT document FROM receivers ORDER BY name")
            .fetch_all(database)
            .await?,
    )
}

pub async fn load(database: impl Executor<'_, Database = Any>) -> Result<Routing> {
    let documents = sqlx::query_scalar("SELECT document FROM routing").fetch_all(database).await?;
    Ok(parse_all(documents)?.pop().unwrap_or_default())
}

pub async fn receiver(database: impl Executor<'_, Database = Any>, name: &str) -> Result<Receiver> {
    let query =
        sqlx::query_scalar("SELECT document FROM receivers WHERE name = $1").bind(plain_text(name));
    let found = parse_all(query.fetch_all(database).await?)?.pop();
    found.ok_or_else(|| Error::NotFound(format!("receiver {name}")))
}
