//! Silences. They span customers, so they are for staff.

use alert_routing::{Matchers, Period, Silence};
use db::{Db, Error, Result, Tx, parse_all};
use model::time::Time;
use model::{Page, PageRequest};
use serde::Deserialize;
use utoipa::ToSchema;

/// Every silence expires: give `ends_at` or `duration`.
#[derive(Debug, Clone, Deserialize, ToSchema)]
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

pub async fn create(db: &Db, actor: &str, new: NewSilence, now_ms: i64) -> Result<Silence> {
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
    let (id, owner) = (tx.next_id("silence").await?, new.owner.unwrap_or_else(|| actor.to_owned()));
    let silence =
        Silence { id, matchers: new.matchers, starts_at, ends_at, owner, comment: new.comment };
    silence.check(now_ms).map_err(Error::Invalid)?;
    save_silence(tx, actor, "silence.create", silence).await
}

/// Ends it now. It stays on record.
pub async fn expire(db: &Db, actor: &str, id: i64, now_ms: i64) -> Result<Silence> {
    let mut tx = crate::revision::begin_change(db).await?;
    let query = sqlx::query_scalar("SELECT document FROM silences WHERE id = $1").bind(id);
    let found = parse_all::<Silence>(query.fetch_all(&mut *tx).await?)?.pop();
    let mut silence = found.ok_or_else(|| Error::NotFound(format!("silence {id}")))?;
    silence.ends_at = silence.ends_at.min(Time(now_ms));
    silence.starts_at = silence.starts_at.min(silence.ends_at);
    save_silence(tx, actor, "silence.expire", silence).await
}

/// Newest first.
pub async fn list(db: &Db, ending_after_ms: i64, request: &PageRequest) -> Result<Page<Silence>> {
    let sql =
        "SELECT document FROM silences WHERE ends_ms > $1 AND id < $2 ORDER BY id DESC LIMIT $3";
    let query = sqlx::query_scalar(sql).bind(ending_after_ms).bind(request.before_id()?);
    let silences: Vec<Silence> =
        parse_all(query.bind(request.rows_to_fetch()).fetch_all(db.pool()).await?)?;
    Ok(request.page(silences, |silence| silence.id))
}

pub(crate) async fn ending_after(db: &Db, time_ms: i64) -> Result<Vec<Silence>> {
    let query = sqlx::query_scalar("SELECT document FROM silences WHERE ends_ms > $1 ORDER BY id");
    parse_all(query.bind(time_ms).fetch_all(db.pool()).await?)
}

async fn save_silence(mut tx: Tx, actor: &str, action: &str, silence: Silence) -> Result<Silence> {
    let sql = "INSERT INTO silences VALUES ($1, $2, $3) \
               ON CONFLICT (id) DO UPDATE SET ends_ms = excluded.ends_ms, document = excluded.document";
    let document = serde_json::to_string(&silence)?;
    sqlx::query(sql)
        .bind(silence.id)
        .bind(silence.ends_at.0)
        .bind(document)
        .execute(&mut *tx)
        .await?;
    tx.audit(actor, action, &silence.id.to_string(), &silence).await?;
    tx.commit().await?;
    Ok(silence)
}
