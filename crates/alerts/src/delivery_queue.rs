//! The requests that are still to be made, as the router and the delivery worker see them.

use std::collections::BTreeMap;

use alert_routing::{
    DeliveryFailures, FailedAttempt, Notification, NotificationReason, QueuedDelivery, Receiver,
    Routing, Secret, fingerprint, payload,
};
use db::{Db, Error, Result, Tx, parse_all, plain_text};
use model::time::Time;
use model::{Alert, CLUSTER_LABEL, CUSTOMER_LABEL};

use crate::deliveries::{
    Attempt, Delivery, DeliveryState, DeliveryWithBody, get, is_firing, update,
};

/// The router reads the queue of every failing receiver each second. Older requests are given up.
const MAX_QUEUED_FOR_CUSTOMER: i64 = 100;
const MAX_ATTEMPTS_SHOWN: usize = 20;

pub struct NewDelivery<'a> {
    pub receiver: &'a str,
    pub group_key: &'a str,
    pub reason: NotificationReason,
    pub title: &'a str,
    pub alerts: &'a [Alert],
    pub body: &'a serde_json::Value,
    /// In place of the receiver's own.
    pub routing_key: Option<&'a Secret>,
}

/// Each receiver that has a queue: its length, and when the first of it is due.
pub async fn queues(db: &Db) -> Result<Vec<(String, i64, i64)>> {
    let sql = "SELECT receiver, COUNT(*), MIN(due_ms) FROM deliveries WHERE state = 'pending' GROUP BY receiver";
    Ok(sqlx::query_as(sql).fetch_all(db.pool()).await?)
}

/// The one that has been due longest and does not overtake another of its group.
pub async fn next_due(db: &Db, receiver: &str, now_ms: i64) -> Result<Option<DeliveryWithBody>> {
    let sql = "SELECT id FROM deliveries d WHERE state = 'pending' AND receiver = $1 AND due_ms <= $2 \
               AND NOT EXISTS (SELECT 1 FROM deliveries e WHERE e.state = 'pending' AND e.receiver = d.receiver \
               AND e.thread = d.thread AND e.id < d.id) ORDER BY due_ms, id LIMIT 1";
    match sqlx::query_scalar(sql).bind(receiver).bind(now_ms).fetch_optional(db.pool()).await? {
        // A newer heartbeat may have replaced it since.
        Some(id) => match get(db, id).await {
            Err(Error::NotFound(_)) => Ok(None),
            found => found.map(Some),
        },
        None => Ok(None),
    }
}

pub async fn enqueue_notification(
    tx: &mut Tx,
    notification: &Notification,
    (receiver, routing): (&Receiver, &Routing),
    external_url: &str,
    now_ms: i64,
) -> Result<()> {
    for body in &payload::bodies(notification, receiver, routing, external_url, now_ms) {
        let delivery = NewDelivery {
            receiver: &receiver.name,
            group_key: &notification.group.key,
            reason: notification.reason,
            title: &payload::title(notification),
            alerts: &notification.alerts,
            body,
            routing_key: None,
        };
        enqueue(tx, delivery, now_ms).await?;
    }
    if receiver.self_service {
        let sql = "UPDATE deliveries SET state = 'failed' WHERE state = 'pending' AND receiver = $1 AND id <= \
                   (SELECT id FROM deliveries WHERE state = 'pending' AND receiver = $1 ORDER BY id DESC LIMIT 1 OFFSET $2)";
        sqlx::query(sql)
            .bind(&receiver.name)
            .bind(MAX_QUEUED_FOR_CUSTOMER)
            .execute(&mut **tx)
            .await?;
    }
    Ok(())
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
    sqlx::query("INSERT INTO deliveries VALUES ($1, $2, $3, 'pending', $4, $5, $6, NULL, $7)")
        .bind(delivery.id)
        .bind(new.receiver)
        .bind(fingerprint(new.group_key))
        .bind(now_ms)
        .bind(serde_json::to_string(&delivery)?)
        .bind(new.body.to_string())
        .bind(new.routing_key.map(|key| key.0.as_str()))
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
    if attempt.error.is_some() {
        let first = "UPDATE deliveries SET failing_ms = $1 WHERE id = $2 AND failing_ms IS NULL";
        sqlx::query(first).bind(attempt.at.0).bind(delivery.id).execute(&mut **tx).await?;
    }
    if delivery.state == DeliveryState::Failed && attempt.status.is_some() {
        // The page that replaces it has not arrived either.
        let sql = "UPDATE deliveries SET failing_ms = (SELECT failing_ms FROM deliveries WHERE id = $1) \
                   WHERE state = 'pending' AND receiver = $2 AND id > $1 \
                   AND thread = (SELECT thread FROM deliveries WHERE id = $1)";
        sqlx::query(sql).bind(delivery.id).bind(&delivery.receiver).execute(&mut **tx).await?;
    }
    let due_ms = retry_at.unwrap_or(attempt.at).0;
    delivery.next_attempt_at = retry_at;
    delivery.attempt_count += 1;
    delivery.attempts.push(attempt);
    delivery.attempts.drain(..delivery.attempts.len().saturating_sub(MAX_ATTEMPTS_SHOWN));
    update(tx, &delivery, due_ms).await
}

/// Whether a page of this group is still on its way to the receiver.
pub async fn has_waiting_page(tx: &mut Tx, receiver: &str, group_key: &str) -> Result<bool> {
    let sql =
        "SELECT document FROM deliveries WHERE state = 'pending' AND receiver = $1 AND thread = $2";
    let query = sqlx::query_scalar(sql).bind(receiver).bind(fingerprint(group_key));
    let waiting: Vec<Delivery> = parse_all(query.fetch_all(&mut **tx).await?)?;
    Ok(waiting.iter().any(|delivery| delivery.reason.pages()))
}

/// The key to send it under, if not the receiver's own.
pub async fn routing_key(db: &Db, id: i64) -> Result<Option<Secret>> {
    let query = sqlx::query_scalar("SELECT routing_key FROM deliveries WHERE id = $1").bind(id);
    let key: Option<Option<String>> = query.fetch_optional(db.pool()).await?;
    Ok(key.flatten().map(Secret))
}

pub async fn failed_attempt(
    db: &Db,
    delivery: &Delivery,
    status: Option<u16>,
    now_ms: i64,
) -> Result<FailedAttempt> {
    let sql = "SELECT e.document FROM deliveries d JOIN deliveries e ON e.state = 'pending' \
               AND e.receiver = d.receiver AND e.thread = d.thread AND e.id > d.id WHERE d.id = $1 \
               AND NOT EXISTS (SELECT 1 FROM delivery_alerts m JOIN alerts a ON a.id = m.alert \
               WHERE m.delivery = d.id AND a.state <> 'resolved' \
               AND m.alert NOT IN (SELECT alert FROM delivery_alerts WHERE delivery = e.id))";
    let later: Vec<Delivery> =
        parse_all(sqlx::query_scalar(sql).bind(delivery.id).fetch_all(db.pool()).await?)?;
    Ok(FailedAttempt {
        status,
        age_ms: now_ms - delivery.queued_at.0,
        is_firing: is_firing(db, delivery.id).await?,
        is_superseded: later.iter().any(|later| later.reason.pages()),
    })
}

pub async fn failures(db: &Db, now_ms: i64) -> Result<DeliveryFailures> {
    macro_rules! at_failing_receivers {
        ($select:literal) => {
            concat!(
                $select,
                " WHERE d.state = 'pending' AND d.receiver IN ",
                "(SELECT receiver FROM deliveries WHERE state = 'pending' AND failing_ms IS NOT NULL)"
            )
        };
    }
    let sql = at_failing_receivers!("SELECT d.failing_ms, d.document FROM deliveries d");
    let rows: Vec<(Option<i64>, String)> = sqlx::query_as(sql).fetch_all(db.pool()).await?;
    if rows.is_empty() {
        return Ok(DeliveryFailures::default());
    }
    let sql = at_failing_receivers!(
        "SELECT d.id, m.alert FROM deliveries d JOIN delivery_alerts m ON m.delivery = d.id"
    );
    let mut alerts = BTreeMap::<i64, Vec<String>>::new();
    for (id, alert) in sqlx::query_as(sql).fetch_all(db.pool()).await? {
        alerts.entry(id).or_default().push(alert);
    }
    let mut queue = BTreeMap::new();
    for (failing_ms, document) in rows {
        let mut delivery: Delivery = serde_json::from_str(&document)?;
        let cause = delivery.attempts.pop().and_then(|attempt| attempt.error);
        let queued = QueuedDelivery {
            receiver: delivery.receiver,
            queued_ms: delivery.queued_at.0,
            failure: failing_ms
                .map(|ms| (ms, cause.unwrap_or("the request before it was refused".into()))),
            pages: alerts
                .remove(&delivery.id)
                .filter(|_| delivery.reason.pages())
                .unwrap_or_default(),
        };
        queue.insert(delivery.id, queued);
    }
    Ok(DeliveryFailures::of(&Vec::from_iter(queue.into_values()), now_ms))
}
