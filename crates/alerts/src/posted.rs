//! The alerts that Prometheus or vmalert posts. One fires until its end, which each post puts off.

use std::collections::BTreeMap;

use alert_routing::fingerprint;
use db::{Db, Error, Result, Tx, outbox, plain_text};
use model::time::{MINUTE_MS, Time};
use model::{Alert, AlertState, CLUSTER_LABEL, CUSTOMER_LABEL, ClusterSet, Labels};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::state::customer_of;

const DEFAULT_TIMEOUT_MS: i64 = 5 * MINUTE_MS;
const MAX_ALERT_BYTES: usize = 32 << 10;
const MAX_OF_STAFF: i64 = 20_000;
const MAX_OF_CUSTOMER: i64 = 1_000;
/// Pages wait for these transactions.
const ALERTS_PER_TX: usize = 100;
/// Makes posts and expiries take turns.
const COUNTER: &str = "posted_alerts";

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PostedAlert {
    labels: Labels,
    annotations: Option<BTreeMap<String, String>>,
    starts_at: Option<Time>,
    ends_at: Option<Time>,
    #[serde(rename = "generatorURL")]
    generator_url: Option<String>,
}

impl PostedAlert {
    /// With its end.
    fn read(
        self,
        clusters: &ClusterSet,
        timeout_ms: i64,
        now_ms: i64,
    ) -> std::result::Result<(Alert, i64), String> {
        let mut annotations = self.annotations.unwrap_or_default();
        annotations.remove(alert_routing::ACKNOWLEDGED_BY);
        annotations.extend(
            self.generator_url
                .filter(|url| !url.is_empty())
                .map(|url| (alert_routing::GENERATOR_URL.into(), url)),
        );
        let bytes = self.labels.encoded().len()
            + annotations.iter().map(|(name, text)| name.len() + text.len()).sum::<usize>();
        if self.labels.is_empty() || bytes > MAX_ALERT_BYTES {
            return Err(format!(
                "it needs a label, and at most {} KiB of labels and annotations",
                MAX_ALERT_BYTES >> 10
            ));
        }
        // Go sends the year 1 for no time.
        let given = |time: Option<Time>| time.map(|time| time.0).filter(|ms| *ms > 0);
        let ends_ms = given(self.ends_at).unwrap_or(now_ms + timeout_ms);
        if given(self.starts_at)
            .is_some_and(|starts_ms| starts_ms > ends_ms && given(self.ends_at).is_some())
        {
            return Err("it starts after it ends".into());
        }
        let sender = clusters.scope().customer();
        let key = format!(
            "posted/{}/{}",
            sender.map_or("", |id| id.as_str()),
            fingerprint(self.labels.encoded())
        );
        let mut labels = self.labels;
        let named = labels.get(CLUSTER_LABEL).unwrap_or_default().to_owned();
        let cluster = clusters.iter().find(|cluster| cluster.id().as_str() == named);
        if cluster.is_none() && sender.is_some() && !named.is_empty() {
            labels = labels.with(CLUSTER_LABEL, "").with("exported_cluster", &named);
        }
        if let Some(customer) = sender.or(cluster.map(|cluster| &cluster.customer.id)) {
            labels = labels.with(CUSTOMER_LABEL, customer.as_str());
        }
        let alert = Alert {
            path: format!("/alerts/{}", fingerprint(&key)),
            key,
            state: AlertState::Firing,
            labels,
            annotations,
            starts_at: Time(given(self.starts_at).unwrap_or(now_ms).min(now_ms)),
            ends_at: None,
            urgent: false,
            page: 1,
            incident: None,
            staff_only: sender.is_none(),
            self_service: sender.is_some(),
            members: Vec::new(),
        };
        Ok((alert, ends_ms))
    }
}

/// As in Alertmanager, the good ones are taken even if the error names others.
pub async fn post(
    db: &Db,
    clusters: &ClusterSet,
    posted: Vec<PostedAlert>,
    now_ms: i64,
) -> Result<()> {
    let timeout = crate::config::routing(db).await?.global.resolve_timeout;
    let timeout_ms = timeout.map_or(DEFAULT_TIMEOUT_MS, |period| period.0);
    let sender = customer_of(clusters.scope());
    let limit = if sender.is_empty() { MAX_OF_STAFF } else { MAX_OF_CUSTOMER };
    if posted.len() as i64 > limit {
        return Err(Error::Invalid(format!("a request may hold {limit} alerts")));
    }
    let (mut refusals, mut posted) = (Vec::new(), posted.into_iter().enumerate().peekable());
    while posted.peek().is_some() {
        if !sender.is_empty() {
            wait_for_router(db).await?;
        }
        let mut tx = db.begin().await?;
        tx.next_id(COUNTER).await?;
        let count =
            sqlx::query_scalar("SELECT COUNT(*) FROM posted_alerts WHERE sender = $1").bind(sender);
        let count: i64 = count.fetch_one(&mut *tx).await?;
        let mut room = limit - count;
        for (at, one) in posted.by_ref().take(ALERTS_PER_TX) {
            let refusal = match one.read(clusters, timeout_ms, now_ms) {
                Ok((alert, ends_ms)) => {
                    let is_taken = take(&mut tx, sender, alert, ends_ms, &mut room, now_ms).await?;
                    (!is_taken).then(|| format!("{limit} posted alerts are firing already"))
                }
                Err(cause) => Some(cause),
            };
            refusals.extend(refusal.map(|cause| format!("alert {}: {cause}", at + 1)));
        }
        tx.commit().await?;
    }
    match refusals.first() {
        Some(first) => Err(Error::Invalid(format!(
            "{} refused, and the others taken: {first}",
            refusals.len()
        ))),
        None => Ok(()),
    }
}

/// Pages queue behind whatever is in the outbox, so a customer adds to it only once it is empty.
async fn wait_for_router(db: &Db) -> Result<()> {
    for _ in 0..50 {
        if outbox::is_empty(db).await? {
            return Ok(());
        }
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    Err(Error::Conflict("alerts are arriving faster than they are routed: post these again".into()))
}

/// False if it is new and there is no room.
async fn take(
    tx: &mut Tx,
    sender: &str,
    mut alert: Alert,
    ends_ms: i64,
    room: &mut i64,
    now_ms: i64,
) -> Result<bool> {
    let id = fingerprint(&alert.key);
    let stored = sqlx::query_scalar("SELECT document FROM posted_alerts WHERE id = $1").bind(&id);
    let known: Option<Alert> = db::parse_all(stored.fetch_all(&mut **tx).await?)?.pop();
    match &known {
        Some(known) => alert.starts_at = known.starts_at,
        None if ends_ms <= now_ms => return Ok(true),
        None if *room <= 0 => return Ok(false),
        None => *room -= 1,
    }
    if ends_ms <= now_ms {
        return resolve(tx, alert, ends_ms).await.map(|()| true);
    }
    let label = |name| plain_text(alert.labels.get(name).unwrap_or_default());
    let sql = "INSERT INTO posted_alerts VALUES ($1, $2, $3, $4, $5, $6) \
               ON CONFLICT (id) DO UPDATE SET expires_ms = excluded.expires_ms, document = excluded.document";
    let query = sqlx::query(sql)
        .bind(&id)
        .bind(label(CUSTOMER_LABEL))
        .bind(label(CLUSTER_LABEL))
        .bind(sender);
    query.bind(ends_ms).bind(serde_json::to_string(&alert)?).execute(&mut **tx).await?;
    if known.as_ref() != Some(&alert) {
        outbox::push(tx, &alert).await?;
    }
    Ok(true)
}

async fn resolve(tx: &mut Tx, alert: Alert, ends_ms: i64) -> Result<()> {
    sqlx::query("DELETE FROM posted_alerts WHERE id = $1")
        .bind(fingerprint(&alert.key))
        .execute(&mut **tx)
        .await?;
    let ends_at = Some(Time(ends_ms).max(alert.starts_at));
    outbox::push(tx, &Alert { state: AlertState::Resolved, ends_at, ..alert }).await
}

/// Resolves some of those whose end is within `ended_ms`.
pub async fn expire(db: &Db, ended_ms: std::ops::RangeInclusive<i64>) -> Result<()> {
    let sql = "SELECT expires_ms, document FROM posted_alerts WHERE expires_ms BETWEEN $1 AND $2 LIMIT 500";
    let ended =
        || sqlx::query_as::<_, (i64, String)>(sql).bind(*ended_ms.start()).bind(*ended_ms.end());
    if ended().fetch_all(db.pool()).await?.is_empty() {
        return Ok(());
    }
    let mut tx = db.begin().await?;
    tx.next_id(COUNTER).await?;
    for (ends_ms, document) in ended().fetch_all(&mut *tx).await? {
        resolve(&mut tx, serde_json::from_str(&document)?, ends_ms).await?;
    }
    tx.commit().await
}
