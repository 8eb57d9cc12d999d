//! Receivers: where notifications go.

use alert_routing::{Receiver, ReceiverKind, ReceiverView, Secret};
use db::{Db, Error, Result, Tx, parse_all, plain_text};
use serde::Serialize;
use sqlx::{Any, Executor};
use utoipa::ToSchema;

use crate::routing_table;

#[derive(Debug, Serialize, ToSchema)]
pub struct SavedReceiver {
    #[serde(flatten)]
    pub receiver: ReceiverView,
    /// The key that was made for a webhook that came without one. It is not shown again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signing_key: Option<Secret>,
}

pub async fn list(db: &Db) -> Result<Vec<ReceiverView>> {
    Ok(routing_table::load_receivers(db.pool()).await?.iter().map(Receiver::view).collect())
}

/// With its secrets.
pub async fn get(db: &Db, name: &str) -> Result<Receiver> {
    find(db.pool(), name).await?.ok_or_else(|| no_receiver(name))
}

pub async fn create(db: &Db, actor: &str, new: Receiver) -> Result<SavedReceiver> {
    new.check().map_err(Error::Invalid)?;
    let mut tx = crate::revision::begin_change(db).await?;
    if find(&mut *tx, &new.name).await?.is_some() {
        return Err(Error::Conflict(format!("receiver {} already exists", new.name)));
    }
    save(tx, actor, "receiver.create", new).await
}

/// The secrets that `new` leaves out stay as they are, since nobody can read them back.
pub async fn update(db: &Db, actor: &str, mut new: Receiver) -> Result<SavedReceiver> {
    let mut tx = crate::revision::begin_change(db).await?;
    let old = find(&mut *tx, &new.name).await?.ok_or_else(|| no_receiver(&new.name))?;
    if old.kind != new.kind {
        let (name, kind) = (old.name, old.kind);
        return Err(Error::Conflict(format!(
            "receiver {name} is of kind {kind}: add another instead"
        )));
    }
    new.url = new.url.or(old.url);
    new.secret = new.secret.or(old.secret);
    new.routing_key = new.routing_key.or(old.routing_key);
    new.bearer_token = new.bearer_token.or(old.bearer_token);
    new.check().map_err(Error::Invalid)?;
    save(tx, actor, "receiver.update", new).await
}

pub async fn delete(db: &Db, actor: &str, name: &str) -> Result<()> {
    let mut tx = crate::revision::begin_change(db).await?;
    let old = find(&mut *tx, name).await?.ok_or_else(|| no_receiver(name))?;
    if routing_table::load(&mut *tx).await?.receivers().any(|used| used == name) {
        return Err(Error::Conflict(format!(
            "a route uses receiver {name}: change the routes first"
        )));
    }
    sqlx::query("DELETE FROM receivers WHERE name = $1").bind(name).execute(&mut *tx).await?;
    let abandon =
        "UPDATE deliveries SET state = 'failed' WHERE state = 'pending' AND receiver = $1";
    sqlx::query(abandon).bind(name).execute(&mut *tx).await?;
    tx.audit(actor, "receiver.delete", name, &old.view()).await?;
    tx.commit().await
}

async fn save(
    mut tx: Tx,
    actor: &str,
    action: &str,
    mut receiver: Receiver,
) -> Result<SavedReceiver> {
    if let Some(customer) = &receiver.customer {
        tenants::require_customer(&mut tx, customer).await?;
    }
    let mut signing_key = None;
    if receiver.kind == ReceiverKind::Webhook && receiver.secret.is_none() {
        // Hexadecimal digits are base64 too, which is what follows `whsec_`.
        signing_key = Some(Secret(format!("whsec_{}", hex::encode(rand::random::<[u8; 24]>()))));
        receiver.secret.clone_from(&signing_key);
    }
    let sql = "INSERT INTO receivers VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET document = excluded.document";
    sqlx::query(sql)
        .bind(&receiver.name)
        .bind(serde_json::to_string(&receiver)?)
        .execute(&mut *tx)
        .await?;
    tx.audit(actor, action, &receiver.name, &receiver.view()).await?;
    tx.commit().await?;
    Ok(SavedReceiver { receiver: receiver.view(), signing_key })
}

fn no_receiver(name: &str) -> Error {
    Error::NotFound(format!("receiver {name}"))
}

async fn find(database: impl Executor<'_, Database = Any>, name: &str) -> Result<Option<Receiver>> {
    let query =
        sqlx::query_scalar("SELECT document FROM receivers WHERE name = $1").bind(plain_text(name));
    Ok(parse_all(query.fetch_all(database).await?)?.pop())
}
