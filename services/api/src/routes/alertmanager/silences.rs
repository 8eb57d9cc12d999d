use alert_routing::{Matchers, Silence};
use alerts::silences::{self, NewSilence};
use model::time::{Time, now_ms};
use model::{MatchOp, PageRequest};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{Reply, Routes, filter, matchers};
use crate::State;
use crate::auth::{Editor, Viewer};
use crate::error::ApiError;
use crate::extract::{Json, Path};
use crate::params::Params;

/// Clients expect a UUID, so a silence's number is written as the end of one.
pub const UUID_PREFIX: &str = "00000000-0000-4000-8000-";
/// As long as Alertmanager keeps them.
const LISTED_AFTER_END_MS: i64 = 5 * model::time::DAY_MS;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(alertmanager_silences, alertmanager_post_silence))
        .routes(routes!(alertmanager_silence, alertmanager_expire_silence))
}

pub(super) fn uuid(id: i64) -> String {
    format!("{UUID_PREFIX}{id:012}")
}

/// Another Alertmanager's id gets 404, on which `amtool silence import` adds the silence anew.
fn number(id: &str) -> Result<i64, ApiError> {
    let number = id.strip_prefix(UUID_PREFIX).unwrap_or(id).parse();
    number.map_err(|_| ApiError::not_found(format!("silence {id:.64} does not exist")))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct PostedSilence {
    id: Option<String>,
    matchers: Vec<PostedMatcher>,
    starts_at: Option<Time>,
    ends_at: Time,
    created_by: Option<String>,
    #[serde(default)]
    comment: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct PostedMatcher {
    name: String,
    value: String,
    #[serde(default)]
    is_regex: bool,
    is_equal: Option<bool>,
}

fn describe(silence: &Silence) -> Value {
    let matchers = silence.matchers.iter().map(|matcher| {
        json!({
            "name": matcher.name(),
            "value": matcher.value(),
            "isRegex": matches!(matcher.op(), MatchOp::Regex | MatchOp::NotRegex),
            "isEqual": matches!(matcher.op(), MatchOp::Equal | MatchOp::Regex),
        })
    });
    let state = match now_ms() {
        now_ms if now_ms >= silence.ends_at.0 => "expired",
        now_ms if now_ms >= silence.starts_at.0 => "active",
        _ => "pending",
    };
    json!({
        "id": uuid(silence.id),
        "matchers": Value::from_iter(matchers),
        "startsAt": silence.starts_at,
        "endsAt": silence.ends_at,
        "updatedAt": silence.updated_at.unwrap_or(silence.starts_at),
        "createdBy": silence.owner,
        "comment": silence.comment,
        "status": {"state": state},
    })
}

/// The silences, with those that ended in the last five days. `filter` keeps those that have its matchers.
#[utoipa::path(get, path = "/alertmanager/api/v2/silences", responses((status = 200, description = "As in Alertmanager's API")))]
async fn alertmanager_silences(api: State, Viewer(caller): Viewer, params: Params) -> Reply {
    let (filter, mut found) = (filter(&params)?, Vec::new());
    let has_all = |silence: &&Silence| {
        filter.iter().all(|wanted| silence.matchers.iter().any(|own| own == wanted))
    };
    let mut request = PageRequest { limit: Some(usize::MAX), cursor: None };
    loop {
        let page = silences::list(&api.db, &caller.scope, now_ms() - LISTED_AFTER_END_MS, &request)
            .await?;
        found.extend(page.items.iter().filter(has_all).map(describe));
        request.cursor = page.next;
        if request.cursor.is_none() {
            return Ok(Json(found.into()));
        }
    }
}

/// Adds a silence, or changes the one with its id.
#[utoipa::path(post, path = "/alertmanager/api/v2/silences", request_body = PostedSilence, responses((status = 200, description = "As in Alertmanager's API")))]
async fn alertmanager_post_silence(
    api: State,
    Editor(caller): Editor,
    posted: Result<Json<PostedSilence>, ApiError>,
) -> Reply {
    let Json(posted) = posted?;
    let written =
        posted.matchers.iter().map(|PostedMatcher { name, value, is_regex, is_equal }| {
            let op = match (is_regex, is_equal.unwrap_or(true)) {
                (false, true) => MatchOp::Equal,
                (false, false) => MatchOp::NotEqual,
                (true, true) => MatchOp::Regex,
                (true, false) => MatchOp::NotRegex,
            };
            Matchers::write(name, op, value)
        });
    let matchers = matchers(written.collect())?;
    if !matchers
        .iter()
        .map(|read| read.name())
        .eq(posted.matchers.iter().map(|given| given.name.as_str()))
    {
        return Err(ApiError::bad_request(
            "a matcher's name may hold no space, quote, comma, brace, = or !",
        )
        .into());
    }
    let new = NewSilence {
        matchers,
        starts_at: posted.starts_at.filter(|time| time.0 > 0),
        ends_at: Some(posted.ends_at),
        duration: None,
        owner: posted.created_by.filter(|name| !name.is_empty()),
        comment: posted.comment,
    };
    let replaces = posted.id.filter(|id| !id.is_empty()).map(|id| number(&id)).transpose()?;
    let saved =
        silences::save(&api.db, &caller.name, &caller.scope, replaces, new, now_ms()).await?;
    Ok(Json(json!({"silenceID": uuid(saved.id)})))
}

/// One silence.
#[utoipa::path(get, path = "/alertmanager/api/v2/silence/{id}", responses((status = 200, description = "As in Alertmanager's API")))]
async fn alertmanager_silence(api: State, Viewer(caller): Viewer, Path(id): Path<String>) -> Reply {
    Ok(Json(describe(&silences::get(&api.db, &caller.scope, number(&id)?).await?)))
}

/// Ends a silence now.
#[utoipa::path(delete, path = "/alertmanager/api/v2/silence/{id}", responses((status = 200)))]
async fn alertmanager_expire_silence(
    api: State,
    Editor(caller): Editor,
    Path(id): Path<String>,
) -> Reply<()> {
    silences::expire(&api.db, &caller.name, &caller.scope, number(&id)?, now_ms()).await?;
    Ok(())
}
