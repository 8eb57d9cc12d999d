//! The queue of requests to receivers, which is also their history. One may span customers, so they are for staff.

use alert_routing::{NotificationReason, fingerprint};
use db::{Db, Error, Result, Tx, plain_text};
use model::time::Time;
use model::{Alert, CLUSTER_LABEL, CUSTOMER_LABEL, Page, PageRequest};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

const MAX_ATTEMPTS_SHOWN: usize = 20;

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
    /// Refused, or retried for too long. It can be sent again.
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
    /// As it is sent, less PagerDuty's `routing_key`.
    pub body: serde_json::Value,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Attempt {
    pub at: Time,
    /// Null if no answer came.
    pub status: Option<u16>,
    pub error: Option<String>,
}

pub struct NewDelivery<'a> {
    pub receiver: &'a str,
    pub group_key: &'a str,
    pub reason: NotificationReason,
    pub title: &'a str,
    pub alerts: &'a [Alert],
    pub body: &'a serde_json::Value,
}

#[derive(Debug, Clone, Default, Deserialize, IntoParams)]
pub struct DeliveryFilter {
    pub receiver: Option<String>,
    pub state: Option<DeliveryState>,
    /// Only those that tell of the alert with this id.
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

/// Queues it again under the same key, for the receiver as it is now.
pub async fn resend(db: &Db, actor: &str, id: i64, now_ms: i64) -> Result<Delivery> {
    let mut delivery = get(db, id).await?.delivery;
    crate::receivers::get(db, &delivery.receiver).await?;
    delivery.state = DeliveryState::Pending;
    (delivery.queued_at, delivery.next_attempt_at, delivery.attempt_count) =
        (Time(now_ms), Some(Time(now_ms)), 0);
    let mut tx = db.begin().await?;
    update(&mut tx, &delivery, now_ms).await?;
    tx.audit(actor, "delivery.resend", &id.to_string(), &delivery.receiver).await?;
    tx.commit().await?;
    Ok(delivery)
}

/// Each receiver that has a queue: its length, and when the first of it is due.
pub async fn queues(db: &Db) -> Result<Vec<(String, i64, i64)>> {
    let sql = "SELECT receiver, COUNT(*), MIN(due_ms) FROM deliveries WHERE state = 'pending' GROUP BY receiver";
    Ok(sqlx::query_as(sql).fetch_all(db.pool()).await?)
}

/// The oldest that is due and does not overtake another of its group.
pub async fn next_due(db: &Db, receiver: &str, now_ms: i64) -> Result<Option<DeliveryWithBody>> {
    let sql = "SELECT id FROM deliveries d WHERE state = 'pending' AND receiver = $1 AND due_ms <= $2 \
               AND NOT EXISTS (SELECT 1 FROM deliveries e WHERE e.state = 'pending' AND e.receiver = d.receiver \
               AND e.thread = d.thread AND e.id < d.id) ORDER BY id LIMIT 1";
    match sqlx::query_scalar(sql).bind(receiver).bind(now_ms).fetch_optional(db.pool()).await? {
        // A newer heartbeat may have replaced it since.
        Some(id) => match get(db, id).await {
            Err(Error::NotFound(_)) => Ok(None),
            found => found.map(Some),
        },
        None => Ok(None),
    }
}

pub async fn enqueue(tx: &mut Tx, new: NewDelivery<'_>, now_ms: i64) -> Result<()> {
    if new.reason == NotificationReason::Heartbeat {
        // A late heartbeat would be a lie, and old ones would bury the pages.
        sqlx::query("DELETE FROM deliveries WHERE state IN ('pending', 'delivered', 'failed') AND receiver = $1 AND thread = $2")
            .bind(new.receiver)
            .bind(fingerprint(new.group_key))
            .execute(&mut **tx)
            .await?;
    }
    let delivery = Delivery {
        id: tx.next_id("delivery").await?,
        key: format!("msg_{}", hex::encode(rand::random::<[u8; 12]>())),
        receiver: new.receiver.to_owned(),
        reason: new.reason,
        title: new.title.to_owned(),
        state: DeliveryState::Pending,
        queued_at: Time(now_ms),
        attempt_count: 0,
        attempts: Vec::new(),
        next_attempt_at: Some(Time(now_ms)),
    };
    sqlx::query("INSERT INTO deliveries VALUES ($1, $2, $3, 'pending', $4, $5, $6)")
        .bind(delivery.id)
        .bind(new.receiver)
        .bind(fingerprint(new.group_key))
        .bind(now_ms)
        .bind(serde_json::to_string(&delivery)?)
        .bind(new.body.to_string())
        .execute(&mut **tx)
        .await?;
    for alert in new.alerts {
        let label = |name| plain_text(alert.labels.get(name).unwrap_or_default());
        sqlx::query("INSERT INTO delivery_alerts VALUES ($1, $2, $3, $4)")
            .bind(delivery.id)
            .bind(fingerprint(&alert.key))
            .bind(label(CUSTOMER_LABEL))
            .bind(label(CLUSTER_LABEL))
            .execute(&mut **tx)
            .await?;
    }
    Ok(())
}

/// An attempt with an error and no `retry_at` is the last.
pub async fn record_attempt(
    tx: &mut Tx,
    mut delivery: Delivery,
    attempt: Attempt,
    retry_at: Option<Time>,
) -> Result<()> {
    delivery.state = match (&attempt.error, retry_at) {
        (None, _) => DeliveryState::Delivered,
        (Some(_), Some(_)) => DeliveryState::Pending,
        (Some(_), None) => DeliveryState::Failed,
    };
    let due_ms = retry_at.unwrap_or(attempt.at).0;
    delivery.next_attempt_at = retry_at;
    delivery.attempt_count += 1;
    delivery.attempts.push(attempt);
    delivery.attempts.drain(..delivery.attempts.len().saturating_sub(MAX_ATTEMPTS_SHOWN));
    update(tx, &delivery, due_ms).await
}

async fn update(tx: &mut Tx, delivery: &Delivery, due_ms: i64) -> Result<()> {
    sqlx::query("UPDATE deliveries SET state = $1, due_ms = $2, document = $3 WHERE id = $4")
        .bind(delivery.state.to_string())
        .bind(due_ms)
        .bind(serde_json::to_string(delivery)?)
        .bind(delivery.id)
        .execute(&mut **tx)
        .await?;
    Ok(())
}
