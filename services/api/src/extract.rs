//! axum's extractors, with failures in the API's own shape.

use std::error::Error;

use axum::body::Bytes;
use axum::extract::rejection::JsonRejection;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use model::re2::{QUERY_BUDGET_BYTES, within_budget};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{ApiError, Result};
use crate::plain_errors::{self, plain};

pub(crate) const MAX_BODY_BYTES: usize = 4 << 20;

fn unreadable(status: StatusCode, cause: String) -> ApiError {
    if status == StatusCode::PAYLOAD_TOO_LARGE {
        return ApiError::new(status, format!("the body is over {} MiB", MAX_BODY_BYTES >> 20));
    }
    ApiError::new(status, cause)
}

/// For a wrong value, only the field and the cause: the console shows this to someone who filled in a form.
fn invalid(rejection: JsonRejection) -> ApiError {
    let JsonRejection::JsonDataError(wrong) = &rejection else {
        return ApiError::bad_request(rejection.body_text());
    };
    let cause = wrong.source().map_or_else(|| wrong.body_text(), ToString::to_string);
    ApiError::bad_request(plain(cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause)))
}

/// Reads a body as JSON whatever its content type, as `curl -d` sends it.
pub(crate) struct Json<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send + 'static> FromRequest<S> for Json<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let body = Bytes::from_request(request, state)
            .await
            .map_err(|e| unreadable(e.status(), e.body_text()))?;
        // Reading matchers compiles their regular expressions.
        let read = move || axum::Json::from_bytes(&body).map(|json| Self(json.0)).map_err(invalid);
        query::compute(|_| Ok(within_budget(QUERY_BUDGET_BYTES, read))).await?
    }
}

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        axum::Json(self.0).into_response()
    }
}

/// A body of UTF-8 text, such as YAML.
pub(crate) struct Text(pub String);

impl<S: Send + Sync> FromRequest<S> for Text {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let text = String::from_request(request, state).await;
        text.map(Self).map_err(|e| unreadable(e.status(), e.body_text()))
    }
}

pub(crate) struct Query<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|e| ApiError::bad_request(plain(&e.body_text())))
    }
}

pub(crate) struct Path<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|e| ApiError::bad_request(plain(&e.body_text())))
    }
}

/// Applies a JSON merge patch (RFC 7386): objects merge, null restores a default, and all else replaces.
pub(crate) fn merge_patch<T: Serialize + DeserializeOwned>(
    target: &mut T,
    patch: Value,
) -> db::Result<()> {
    let mut document = serde_json::to_value(&*target)?;
    merge(&mut document, patch);
    *target = plain_errors::from_value(document).map_err(db::Error::Invalid)?;
    Ok(())
}

fn merge(document: &mut Value, patch: Value) {
    match (document, patch) {
        (Value::Object(fields), Value::Object(changes)) => {
            for (name, change) in changes {
                if change.is_null() {
                    fields.remove(&name);
                } else {
                    merge(fields.entry(name).or_insert(Value::Null), change);
                }
            }
        }
        (document, patch) => *document = patch,
    }
}
