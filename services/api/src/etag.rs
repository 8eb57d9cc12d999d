//! What can be edited is read with an `ETag`, and changed with `If-Match` so that two edits cannot undo each other.

use std::convert::Infallible;

use axum::extract::FromRequestParts;
use axum::http::header::{CACHE_CONTROL, ETAG, IF_MATCH, IF_NONE_MATCH};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use db::Precondition;
use serde::Serialize;

use crate::error::Result;

/// `If-Match`, or `If-None-Match: *` for what must be new.
pub(crate) struct IfMatch(pub Precondition);

impl<S: Send + Sync> FromRequestParts<S> for IfMatch {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> std::result::Result<Self, Infallible> {
        Ok(Self(match parts.headers.get(IF_MATCH) {
            Some(tags) => {
                let tags = tags.to_str().unwrap_or_default().split(',');
                // A proxy that compresses makes a tag weak.
                let strong = tags.map(|tag| tag.trim().trim_start_matches("W/").to_owned());
                Precondition::Matches(strong.collect())
            }
            None if parts.headers.get(IF_NONE_MATCH).is_some_and(|tag| tag == "*") => {
                Precondition::Absent
            }
            None => Precondition::None,
        }))
    }
}

/// A JSON body with its `ETag`.
pub(crate) struct Tagged<T>(String, T);

impl<T: Serialize> Tagged<T> {
    pub fn new(body: T) -> Result<Self> {
        Ok(Self(db::etag(&body)?, body))
    }

    /// For a body that holds more than what can be edited.
    pub fn by(version: &impl Serialize, body: T) -> Result<Self> {
        Ok(Self(db::etag(version)?, body))
    }
}

impl<T: Serialize> IntoResponse for Tagged<T> {
    fn into_response(self) -> Response {
        ([(ETAG, self.0.as_str()), (CACHE_CONTROL, "no-store")], axum::Json(self.1)).into_response()
    }
}
