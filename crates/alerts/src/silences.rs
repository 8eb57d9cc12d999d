//! Silences. Those of staff span customers, so a customer sees and changes only its own.

use alert_routing::{Matchers, Period, Silence};
use db::{Db, Error, Result, Tx, parse_all};
use model::time::Time;
use model::{Page, PageRequest, Scope};
use serde::{Deserialize, Serialize};
use sqlx::{Any, Executor};
use utoipa::ToSchema;

use crate::self_service;
use crate::state::customer_of;

const MAX_OF_CUSTOMER: usize = 100;
const MAX_TEXT_BYTES: usize = 10_000;

/// Every silence expires: give `ends_at` or `duration`.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSilence {
    pub matchers: Matchers,
    /// Now unless set.
    pub starts_at: Option<Time>,
    pub ends_at: Option<Time>,
    pub duration: Option<Period>,
    /// The caller unless set.
    pub owner: Option<String>,
    #[serde(default)]
    pub comment: String,
}

/// Adds one, or replaces the one with the id `replaces`.
pub async fn save(
    db: &Db,
    actor: &str,
    scope: &Scope,
    replaces: Option<i64>,
    new: NewSilence,
    now_ms: i64,
) -> Result<Silence> {
    let starts_at = new.starts_at.unwrap_or(Time(now_ms));
    let ends_at = match (new.ends_at, new.duration) {
        (Some(ends_at), None) => ends_at,
        (None, Some(duration)) => Time(starts_at.0 + duration.0),
        _ => {
            return Err(Error::Invalid(
                "a silence must expire: give either ends_at or duration".into(),
            ));
        }
    };
    let mut tx = crate::revision::begin_change(db).await?;
    let (id, customer, action) = match replaces {
        Some(id) => (id, find(&mut *tx, scope, id).await?.customer, "silence.update"),
        None => (tx.next_id("silence").await?, scope.customer().cloned(), "silence.create"),
    };
    let NewSilence { matchers, owner, comment, .. } = new;
    let owner = owner.unwrap_or_else(|| actor.to_owned());
    let silence = Silence {
        id,
        matchers,
        starts_at,
        ends_at,
        owner,
        comment,
        customer,
        updated_at: Some(Time(now_ms)),
    };
    silence.check(now_ms).map_err(Error::Invalid)?;
    if silence.owner.len() + silence.comment.len() > MAX_TEXT_BYTES {
        return Err(Error::Invalid(format!(
            "a silence's owner and comment may have {MAX_TEXT_BYTES} bytes"
        )));
    }
    if let Some(customer) = &silence.customer {
        self_service::check_matchers(&silence.matchers).map_err(Error::Invalid)?;
        let others = sqlx::query_scalar(
            "SELECT COUNT(*) FROM silences WHERE customer = $1 AND ends_ms > $2 AND id <> $3",
        );
        let others: i64 =
            others.bind(customer.as_str()).bind(now_ms).bind(id).fetch_one(&mut *tx).await?;
        self_service::check_limit(
            customer,
            "silences that have not ended",
            others as usize + 1,
            MAX_OF_CUSTOMER,
        )?;
    }
    save_silence(tx, actor, action, silence).await
}

pub async fn get(db: &Db, scope: &Scope, id: i64) -> Result<Silence> {
    find(db.pool(), scope, id).await
}

async fn find(
    database: impl Executor<'_, Database = Any>,
    scope: &Scope,
    id: i64,
) -> Result<Silence> {
    let query =
        sqlx::query_scalar("SELECT document FROM silences WHERE id = $1 AND $2 IN ('', customer)");
    let found =
        parse_all(query.bind(id).bind(customer_of(scope)).fetch_all(database).await?)?.pop();
    found.ok_or_else(|| Error::NotFound(format!("silence {id}")))
}

/// Ends it now. It stays on record.
pub async fn expire(db: &Db, actor: &str, scope: &Scope, id: i64, now_ms: i64) -> Result<Silence> {
    let mut tx = crate::revision::begin_change(db).await?;
    let mut silence = find(&mut *tx, scope, id).await?;
    silence.updated_at = Some(Time(now_ms));
    silence.ends_at = silence.ends_at.min(Time(now_ms));
    silence.starts_at = silence.starts_at.min(silence.ends_at);
    save_silence(tx, actor, "silence.expire", silence).await
}

/// Newest first.
pub async fn list(
    db: &Db,
    scope: &Scope,
    ending_after_ms: i64,
    request: &PageRequest,
) -> Result<Page<Silence>> {
    let sql = "SELECT document FROM silences WHERE ends_ms > $1 AND id < $2 AND $4 IN ('', customer) ORDER BY id DESC LIMIT $3";
    let query = sqlx::query_scalar(sql).bind(ending_after_ms).bind(request.before_id()?);
    let silences: Vec<Silence> = parse_all(
        query.bind(request.rows_to_fetch()).bind(customer_of(scope)).fetch_all(db.pool()).await?,
    )?;
    Ok(request.page(silences, |silence| silence.id))
}

pub(crate) async fn ending_after(db: &Db, time_ms: i64) -> Result<Vec<Silence>> {
    let query = sqlx::query_scalar("SELECT document FROM silences WHERE ends_ms > $1 ORDER BY id");
    parse_all(query.bind(time_ms).fetch_all(db.pool()).await?)
}

async fn save_silence(mut tx: Tx, actor: &str, action: &str, silence: Silence) -> Result<Silence> {
    let sql = "INSERT INTO silences VALUES ($1, $2, $3, $4) \
               ON CONFLICT (id) DO UPDATE SET ends_ms = excluded.ends_ms, document = excluded.document";
    let document = serde_json::to_string(&silence)?;
    sqlx::query(sql)
        .bind(silence.id)
        .bind(silence.ends_at.0)
        .bind(document)
        .bind(silence.customer.as_ref().map_or("", |id| id.as_str()))
        .execute(&mut *tx)
        .await?;
    tx.audit(actor, action, &silence.id.to_string(), &silence).await?;
    tx.commit().await?;
    Ok(silence)
}
