//! Requests to receivers, made or still to be made. One may span customers, so they are for staff.

use alert_routing::{Audience, NotificationReason, Receiver, fingerprint};
use db::{Db, Error, Result, Tx, parse_all, plain_text};
use model::time::Time;
use model::{Page, PageRequest};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{routing_table, state};

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DeliveryState {
    Pending,
    Delivered,
    /// It is no longer tried: its alerts are long over, a later page replaced it, or its receiver was changed.
    Failed,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Delivery {
    pub id: i64,
    /// The same on every attempt. A webhook gets it as `webhook-id`.
    pub key: String,
    pub receiver: String,
    pub reason: NotificationReason,
    pub title: String,
    pub state: DeliveryState,
    /// When it was made, or last re-sent.
    pub queued_at: Time,
    /// Since then.
    pub attempt_count: u32,
    /// The latest, oldest first.
    pub attempts: Vec<Attempt>,
    pub next_attempt_at: Option<Time>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct DeliveryWithBody {
    #[serde(flatten)]
    pub delivery: Delivery,
    /// As it is sent, less PagerDuty's `routing_key` and the end that Alertmanager is given for a firing alert.
    pub body: serde_json::Value,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Attempt {
    pub at: Time,
    /// Null if no answer came.
    pub status: Option<u16>,
    pub error: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
pub struct DeliveryFilter {
    pub receiver: Option<String>,
    pub state: Option<DeliveryState>,
    /// Only those for the alert with this id.
    pub alert: Option<String>,
    /// Only those that tell of this incident.
    pub incident: Option<i64>,
}

/// The column is the truth about the state: deleting a receiver changes only that.
fn from_row((state, document): (String, String)) -> Result<Delivery> {
    let mut delivery: Delivery = serde_json::from_str(&document)?;
    delivery.state = serde_json::from_value(state.into())?;
    delivery.next_attempt_at.take_if(|_| delivery.state != DeliveryState::Pending);
    Ok(delivery)
}

/// Newest first.
pub async fn list(
    db: &Db,
    filter: &DeliveryFilter,
    request: &PageRequest,
) -> Result<Page<Delivery>> {
    let sql = "SELECT state, document FROM deliveries WHERE $1 IN ('', receiver) AND $2 IN ('', state) \
               AND ($5 = '' OR id IN (SELECT delivery FROM delivery_alerts WHERE alert = $5)) \
               AND id < $3 ORDER BY id DESC LIMIT $4";
    let of_incident = filter.incident.map(|id| fingerprint(&format!("incident/{id}")));
    let query = sqlx::query_as(sql)
        .bind(plain_text(filter.receiver.as_deref().unwrap_or_default()))
        .bind(filter.state.map(|state| state.to_string()).unwrap_or_default())
        .bind(request.before_id()?)
        .bind(request.rows_to_fetch())
        .bind(plain_text(&of_incident.or(filter.alert.clone()).unwrap_or_default()));
    let deliveries =
        query.fetch_all(db.pool()).await?.into_iter().map(from_row).collect::<Result<_>>()?;
    Ok(request.page(deliveries, |delivery: &Delivery| delivery.id))
}

pub async fn get(db: &Db, id: i64) -> Result<DeliveryWithBody> {
    let query =
        sqlx::query_as("SELECT state, document, body FROM deliveries WHERE id = $1").bind(id);
    let row: Option<(String, String, String)> = query.fetch_optional(db.pool()).await?;
    let (state, document, body) = row.ok_or_else(|| Error::NotFound(format!("delivery {id}")))?;
    Ok(DeliveryWithBody {
        delivery: from_row((state, document))?,
        body: serde_json::from_str(&body)?,
    })
}

/// Whether the receiver, as it is now, may be sent all that the delivery tells of.
pub async fn may_send(db: &Db, id: i64, receiver: &Receiver) -> Result<bool> {
    if receiver.customer.is_none() && receiver.matchers.is_empty() {
        return Ok(true);
    }
    let audience = Audience::of(receiver, &routing_table::load(db.pool()).await?);
    let sql = "SELECT DISTINCT m.customer, COALESCE(a.staff_only, 1) FROM delivery_alerts m \
               LEFT JOIN alerts a ON a.id = m.alert WHERE m.delivery = $1";
    let alerts: Vec<(String, i64)> = sqlx::query_as(sql).bind(id).fetch_all(db.pool()).await?;
    Ok(alerts.iter().all(|(customer, staff_only)| audience.may_see(customer, *staff_only == 1)))
}

/// For a delivery that is dropped because of some of its alerts: the router pages the receiver again for the others.
pub async fn page_again(tx: &mut Tx, delivery: &Delivery) -> Result<()> {
    if !delivery.reason.pages() {
        return Ok(());
    }
    state::fence_router(tx).await?;
    let sql = "SELECT a.document FROM delivery_alerts m JOIN alerts a ON a.id = m.alert \
               WHERE m.delivery = $1 AND a.closed_ms IS NULL";
    for tracked in parse_all(sqlx::query_scalar(sql).bind(delivery.id).fetch_all(&mut **tx).await?)?
    {
        state::page_again(tx, tracked, &delivery.receiver).await?;
    }
    Ok(())
}

/// Whether one of its alerts has since resolved or fired again, so that its body is no longer true.
async fn is_outdated(db: &Db, delivery: &Delivery) -> Result<bool> {
    let sql = "SELECT COUNT(*) FROM delivery_alerts m JOIN alert_history h ON h.alert = m.alert \
               WHERE m.delivery = $1 AND h.kind IN ('firing', 'resolved') AND h.at_ms > $2";
    let query = sqlx::query_scalar(sql).bind(delivery.id).bind(delivery.queued_at.0);
    let changes: i64 = query.fetch_one(db.pool()).await?;
    Ok(changes > 0 || delivery.reason.pages() && !is_firing(db, delivery.id).await?)
}

/// Whether one of its alerts has not resolved.
pub(crate) async fn is_firing(db: &Db, id: i64) -> Result<bool> {
    let sql = "SELECT COUNT(*) FROM delivery_alerts m JOIN alerts a ON a.id = m.alert \
               WHERE m.delivery = $1 AND a.state <> 'resolved'";
    Ok(sqlx::query_scalar::<_, i64>(sql).bind(id).fetch_one(db.pool()).await? > 0)
}

/// Makes it due now, under the same key, for the receiver as it is now.
pub async fn resend(db: &Db, actor: &str, id: i64, now_ms: i64) -> Result<Delivery> {
    let mut delivery = get(db, id).await?.delivery;
    let receiver = routing_table::receiver(db.pool(), &delivery.receiver).await?;
    if !may_send(db, id, &receiver).await? {
        return Err(Error::Conflict(format!(
            "receiver {} is now a customer's, and delivery {id} contains alerts that are not for that customer",
            receiver.name
        )));
    }
    // One that still waits is followed by the news that outdates it.
    let is_waiting = delivery.state == DeliveryState::Pending;
    if !is_waiting && is_outdated(db, &delivery).await? {
        return Err(Error::Conflict(format!(
            "delivery {id} is out of date: an alert in it has since resolved or fired again"
        )));
    }
    let mut tx = db.begin().await?;
    if !is_waiting {
        (delivery.state, delivery.queued_at) = (DeliveryState::Pending, Time(now_ms));
        let afresh = sqlx::query("UPDATE deliveries SET failing_ms = NULL WHERE id = $1").bind(id);
        afresh.execute(&mut *tx).await?;
    }
    (delivery.next_attempt_at, delivery.attempt_count) = (Some(Time(now_ms)), 0);
    update(&mut tx, &delivery, now_ms).await?;
    tx.audit(actor, "delivery.resend", &id.to_string(), &delivery.receiver).await?;
    tx.commit().await?;
    Ok(delivery)
}

pub(crate) async fn update(tx: &mut Tx, delivery: &Delivery, due_ms: i64) -> Result<()> {
    sqlx::query("UPDATE deliveries SET state = $1, due_ms = $2, document = $3 WHERE id = $4")
        .bind(delivery.state.to_string())
        .bind(due_ms)
        .bind(serde_json::to_string(delivery)?)
        .bind(delivery.id)
        .execute(&mut **tx)
        .await?;
    Ok(())
}
