//! Receivers: where notifications go.

use std::collections::BTreeMap;

use alert_routing::{
    AllowedAddresses, NotificationReason, Receiver, ReceiverKind, ReceiverView, Secret,
    TrackedAlert, payload,
};
use db::{Db, Error, Precondition, Result, Tx, parse_all, plain_text};
use model::Scope;
use model::time::now_ms;
use serde::{Deserialize, Serialize};
use sqlx::{Any, Executor};
use utoipa::ToSchema;

use crate::delivery_queue::{self, NewDelivery};
use crate::self_service::{self, qualify};
use crate::{routing_table, state};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SavedReceiver {
    #[serde(flatten)]
    pub receiver: ReceiverView,
    /// The key that was made for a webhook that came without one. It is not shown again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signing_key: Option<Secret>,
}

const MAX_OF_CUSTOMER: usize = 20;

/// A receiver, with what its ETag is made from.
pub type Versioned<T> = (T, i64);

fn is_within(receiver: &Receiver, scope: &Scope) -> bool {
    scope.is_staff() || receiver.self_service && receiver.customer.as_ref() == scope.customer()
}

/// A customer sees those that it manages.
pub async fn list(db: &Db, scope: &Scope) -> Result<Vec<ReceiverView>> {
    let mut failures = delivery_queue::failures(db, now_ms()).await?.by_receiver;
    let view = |receiver: &Receiver| ReceiverView {
        failure: failures.remove(&receiver.name),
        ..receiver.view()
    };
    let all = routing_table::load_receivers(db.pool()).await?;
    Ok(all.iter().filter(|receiver| is_within(receiver, scope)).map(view).collect())
}

pub async fn view(db: &Db, scope: &Scope, name: &str) -> Result<Versioned<ReceiverView>> {
    let (receiver, revision) = find(db.pool(), scope, name).await?;
    let failure = delivery_queue::failures(db, now_ms()).await?.by_receiver.remove(&receiver.name);
    Ok((ReceiverView { failure, ..receiver.view() }, revision))
}

/// With its secrets.
pub async fn get(db: &Db, name: &str) -> Result<Receiver> {
    routing_table::receiver(db.pool(), name).await
}

async fn find(
    database: impl Executor<'_, Database = Any>,
    scope: &Scope,
    name: &str,
) -> Result<Versioned<Receiver>> {
    let query = sqlx::query_as("SELECT document, revision FROM receivers WHERE name = $1");
    let row: Option<(String, i64)> =
        query.bind(plain_text(&qualify(scope, name))).fetch_optional(database).await?;
    let found = row.map(|(document, revision)| {
        serde_json::from_str(&document).map(|receiver| (receiver, revision))
    });
    let found = found.transpose()?.filter(|(receiver, _)| is_within(receiver, scope));
    found.ok_or_else(|| Error::NotFound(format!("receiver {name}")))
}

/// Who changes a receiver.
pub struct Author<'a> {
    pub name: &'a str,
    pub scope: &'a Scope,
    /// Where a customer's receiver may be.
    pub allowed: &'a AllowedAddresses,
}

pub async fn create(
    db: &Db,
    author: &Author<'_>,
    mut new: Receiver,
) -> Result<Versioned<SavedReceiver>> {
    new.name = qualify(author.scope, &new.name);
    new.self_service = !author.scope.is_staff();
    let mut tx = crate::revision::begin_change(db).await?;
    let known = routing_table::load_receivers(&mut *tx).await?;
    if known.iter().any(|known| known.name == new.name) {
        return Err(Error::Conflict(format!("receiver {} already exists", new.name)));
    }
    if let Some(customer) = author.scope.customer() {
        let own = known.iter().filter(|known| is_within(known, author.scope)).count();
        self_service::check_limit(customer, "receivers", own + 1, MAX_OF_CUSTOMER)?;
    }
    finish(tx, author, None, new).await
}

/// `edit` is given it without its secrets. Those that it leaves out stay as they are, since nobody can read them back.
pub async fn update(
    db: &Db,
    author: &Author<'_>,
    name: &str,
    precondition: &Precondition,
    edit: impl FnOnce(&mut Receiver) -> Result<()>,
) -> Result<Versioned<SavedReceiver>> {
    let mut tx = crate::revision::begin_change(db).await?;
    let (old, revision) = find(&mut *tx, author.scope, name).await?;
    precondition.check(&format!("receiver {name}"), Some(&revision))?;
    let mut new =
        Receiver { url: None, secret: None, routing_key: None, bearer_token: None, ..old.clone() };
    edit(&mut new)?;
    if qualify(author.scope, &new.name) != old.name {
        return Err(Error::Invalid(format!(
            "the body names {:?}, and the path {name:?}",
            new.name
        )));
    }
    if old.kind != new.kind {
        return Err(Error::Conflict(format!(
            "receiver {name} is of kind {}: add another instead",
            old.kind
        )));
    }
    (new.name, new.self_service) = (old.name.clone(), old.self_service);
    keep_secrets(&mut new, &old);
    finish(tx, author, Some(old), new).await
}

pub(crate) fn keep_secrets(new: &mut Receiver, old: &Receiver) {
    new.url = new.url.take().or(old.url.clone());
    new.secret = new.secret.take().or(old.secret.clone());
    new.routing_key = new.routing_key.take().or(old.routing_key.clone());
    new.bearer_token = new.bearer_token.take().or(old.bearer_token.clone());
}

async fn finish(
    mut tx: Tx,
    author: &Author<'_>,
    old: Option<Receiver>,
    mut new: Receiver,
) -> Result<Versioned<SavedReceiver>> {
    new.check().map_err(Error::Invalid)?;
    let owner = old.as_ref().map_or(author.scope.customer(), |old| old.customer.as_ref());
    if let Some(customer) = owner.filter(|_| new.self_service) {
        self_service::check_receiver(&new, customer, author.allowed).map_err(Error::Invalid)?;
        new.customer = Some(customer.clone());
    }
    let routing = routing_table::load(&mut *tx).await?;
    new.check_templates(&routing).map_err(Error::Invalid)?;
    if new.customer.is_some() && routing.root_receivers().any(|root| root == new.name) {
        return Err(Error::Conflict(format!(
            "the root route sends every customer's alerts to receiver {}: change the routes before you limit it to one",
            new.name
        )));
    }
    let mut signing_key = None;
    if old.is_none() && new.kind == ReceiverKind::Webhook && new.secret.is_none() {
        // Hexadecimal digits are base64 too, which is what follows `whsec_`.
        signing_key = Some(Secret(format!("whsec_{}", hex::encode(rand::random::<[u8; 24]>()))));
        new.secret.clone_from(&signing_key);
    }
    let revision = save(&mut tx, author.name, old.as_ref(), &new).await?;
    tx.commit().await?;
    Ok((SavedReceiver { receiver: new.view(), signing_key }, revision))
}

/// Gives its new revision.
pub(crate) async fn save(
    tx: &mut Tx,
    actor: &str,
    old: Option<&Receiver>,
    new: &Receiver,
) -> Result<i64> {
    if let Some(customer) = &new.customer {
        tenants::require_customer(tx, customer).await?;
    }
    if let Some(old) = old {
        if old.kind != new.kind {
            replace_queue(tx, &old.name).await?;
        } else if let Some(old_key) =
            old.routing_key.as_ref().filter(|key| new.routing_key.as_ref() != Some(key))
        {
            if new.self_service {
                // Moving its alerts restarts the router, which a customer must not be able to do.
                return Err(Error::Invalid(
                    "a routing key cannot change: add another receiver, and delete this one".into(),
                ));
            }
            move_open_alerts(tx, &new.name, old_key).await?;
        }
        // What waits after a failure need not wait for a receiver that has been corrected.
        let retry = "UPDATE deliveries SET due_ms = $1 WHERE state = 'pending' AND receiver = $2 AND due_ms > $1";
        sqlx::query(retry).bind(now_ms()).bind(&new.name).execute(&mut **tx).await?;
    }
    let revision = tx.next_id("receivers").await?;
    let sql = "INSERT INTO receivers VALUES ($1, $2, $3) \
               ON CONFLICT (name) DO UPDATE SET document = excluded.document, revision = excluded.revision";
    sqlx::query(sql)
        .bind(&new.name)
        .bind(serde_json::to_string(new)?)
        .bind(revision)
        .execute(&mut **tx)
        .await?;
    tx.audit(
        actor,
        if old.is_some() { "receiver.update" } else { "receiver.create" },
        &new.name,
        &new.view(),
    )
    .await?;
    Ok(revision)
}

/// What was queued for one kind of receiver is of no use to another, so the new one is paged afresh.
async fn replace_queue(tx: &mut Tx, receiver: &str) -> Result<()> {
    abandon_queue(tx, receiver).await?;
    state::fence_router(tx).await?;
    for tracked in alerts_at(tx, receiver).await?.into_values().flatten() {
        state::page_again(tx, tracked, receiver).await?;
    }
    Ok(())
}

async fn abandon_queue(tx: &mut Tx, receiver: &str) -> Result<()> {
    let abandon =
        "UPDATE deliveries SET state = 'failed' WHERE state = 'pending' AND receiver = $1";
    sqlx::query(abandon).bind(receiver).execute(&mut **tx).await?;
    Ok(())
}

/// The open alerts that it has been sent, by their group's key. Fence the router before you read them for a change.
pub(crate) async fn alerts_at(
    tx: &mut Tx,
    receiver: &str,
) -> Result<BTreeMap<String, Vec<TrackedAlert>>> {
    let open = sqlx::query_scalar("SELECT document FROM alerts WHERE closed_ms IS NULL");
    let mut groups = BTreeMap::<String, Vec<TrackedAlert>>::new();
    for tracked in parse_all::<TrackedAlert>(open.fetch_all(&mut **tx).await?)? {
        let Some(group) = tracked.group_at(receiver) else { continue };
        groups.entry(group.key.clone()).or_default().push(tracked);
    }
    Ok(groups)
}

/// PagerDuty drops a resolve that comes under another key than its trigger. So what is open is closed under the old
/// key, and paged again under the new one.
async fn move_open_alerts(tx: &mut Tx, receiver: &str, old_key: &Secret) -> Result<()> {
    state::fence_router(tx).await?;
    for (group_key, members) in alerts_at(tx, receiver).await? {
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

pub async fn delete(
    db: &Db,
    actor: &str,
    scope: &Scope,
    name: &str,
    precondition: &Precondition,
) -> Result<()> {
    let mut tx = crate::revision::begin_change(db).await?;
    let (old, revision) = find(&mut *tx, scope, name).await?;
    precondition.check(&format!("receiver {name}"), Some(&revision))?;
    if routing_table::load(&mut *tx).await?.receivers().any(|used| used == old.name) {
        return Err(Error::Conflict(format!(
            "a route uses receiver {name}: change the routes first"
        )));
    }
    remove(&mut tx, actor, &old).await?;
    tx.commit().await
}

pub(crate) async fn remove(tx: &mut Tx, actor: &str, old: &Receiver) -> Result<()> {
    sqlx::query("DELETE FROM receivers WHERE name = $1").bind(&old.name).execute(&mut **tx).await?;
    abandon_queue(tx, &old.name).await?;
    tx.audit(actor, "receiver.delete", &old.name, &old.view()).await
}
