//! Receivers: where notifications go.

use std::collections::BTreeMap;

use alert_routing::{
    NotificationReason, Receiver, ReceiverKind, ReceiverView, Secret, TrackedAlert, payload,
};
use db::{Db, Error, Result, Tx, parse_all};
use model::time::now_ms;
use serde::Serialize;
use utoipa::ToSchema;

use crate::delivery_queue::{self, NewDelivery};
use crate::{routing_table, state};

#[derive(Debug, Serialize, ToSchema)]
pub struct SavedReceiver {
    #[serde(flatten)]
    pub receiver: ReceiverView,
    /// The key that was made for a webhook that came without one. It is not shown again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signing_key: Option<Secret>,
}

pub async fn list(db: &Db) -> Result<Vec<ReceiverView>> {
    let mut failures = delivery_queue::failures(db, now_ms()).await?.by_receiver;
    let view = |receiver: &Receiver| ReceiverView {
        failure: failures.remove(&receiver.name),
        ..receiver.view()
    };
    Ok(routing_table::load_receivers(db.pool()).await?.iter().map(view).collect())
}

pub async fn view(db: &Db, name: &str) -> Result<ReceiverView> {
    let failure = delivery_queue::failures(db, now_ms()).await?.by_receiver.remove(name);
    Ok(ReceiverView { failure, ..get(db, name).await?.view() })
}

/// With its secrets.
pub async fn get(db: &Db, name: &str) -> Result<Receiver> {
    routing_table::receiver(db.pool(), name).await
}

pub async fn create(db: &Db, actor: &str, new: Receiver) -> Result<SavedReceiver> {
    new.check().map_err(Error::Invalid)?;
    let mut tx = crate::revision::begin_change(db).await?;
    if routing_table::load_receivers(&mut *tx).await?.iter().any(|known| known.name == new.name) {
        return Err(Error::Conflict(format!("receiver {} already exists", new.name)));
    }
    save(tx, actor, "receiver.create", new).await
}

/// The secrets that `new` leaves out stay as they are, since nobody can read them back.
pub async fn update(db: &Db, actor: &str, mut new: Receiver) -> Result<SavedReceiver> {
    let mut tx = crate::revision::begin_change(db).await?;
    let old = routing_table::receiver(&mut *tx, &new.name).await?;
    if old.kind != new.kind {
        let (name, kind) = (old.name, old.kind);
        return Err(Error::Conflict(format!(
            "receiver {name} is of kind {kind}: add another instead"
        )));
    }
    new.url = new.url.or(old.url);
    new.secret = new.secret.or(old.secret);
    new.routing_key = new.routing_key.or(old.routing_key.clone());
    new.bearer_token = new.bearer_token.or(old.bearer_token);
    new.check().map_err(Error::Invalid)?;
    let root = routing_table::load(&mut *tx).await?.route.receiver;
    if new.customer.is_some() && root.as_ref() == Some(&new.name) {
        return Err(Error::Conflict(format!(
            "the root route sends every customer's alerts to receiver {}: change the routes before you limit it to one",
            new.name
        )));
    }
    if let Some(old_key) = old.routing_key.filter(|key| new.routing_key.as_ref() != Some(key)) {
        move_open_alerts(&mut tx, &new.name, &old_key).await?;
    }
    // What waits after a failure need not wait for a receiver that has been corrected.
    let retry = "UPDATE deliveries SET due_ms = $1 WHERE state = 'pending' AND receiver = $2 AND due_ms > $1";
    sqlx::query(retry).bind(now_ms()).bind(&new.name).execute(&mut *tx).await?;
    save(tx, actor, "receiver.update", new).await
}

/// PagerDuty drops a resolve that comes under another key than its trigger. So what is open is closed under the old
/// key, and paged again under the new one.
async fn move_open_alerts(tx: &mut Tx, receiver: &str, old_key: &Secret) -> Result<()> {
    state::fence_router(tx).await?;
    let open = sqlx::query_scalar("SELECT document FROM alerts WHERE closed_ms IS NULL");
    let mut groups = BTreeMap::<String, Vec<TrackedAlert>>::new();
    for tracked in parse_all::<TrackedAlert>(open.fetch_all(&mut **tx).await?)? {
        let Some(group) = tracked.group_at(receiver) else { continue };
        groups.entry(group.key.clone()).or_default().push(tracked);
    }
    for (group_key, members) in groups {
        let is_waiting = delivery_queue::has_waiting_page(tx, receiver, &group_key).await?;
        let resolve = NewDelivery {
            receiver,
            group_key: &format!("{group_key} under an old key"),
            reason: NotificationReason::Resolved,
            title: "Closed under the previous routing key",
            alerts: &[],
            body: &payload::pagerduty_resolve(&group_key),
            routing_key: Some(old_key),
        };
        delivery_queue::enqueue(tx, resolve, now_ms()).await?;
        for tracked in members.into_iter().filter(|_| !is_waiting) {
            state::page_again(tx, tracked, receiver).await?;
        }
    }
    Ok(())
}

pub async fn delete(db: &Db, actor: &str, name: &str) -> Result<()> {
    let mut tx = crate::revision::begin_change(db).await?;
    let old = routing_table::receiver(&mut *tx, name).await?;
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
