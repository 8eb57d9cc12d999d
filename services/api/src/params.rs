//! The parameters of the routes that Grafana calls. They come in the query string or a form body, and may repeat.

use axum::body::Bytes;
use axum::extract::{FromRequest, Request};

use crate::error::{ApiError, Result};
use crate::query_log::QueryLog;

pub(crate) struct Params(Vec<(String, String)>);

impl<S: Send + Sync> FromRequest<S> for Params {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let query = request.uri().query().unwrap_or_default().to_owned();
        let log = QueryLog::of(request.extensions());
        let body = Bytes::from_request(request, state)
            .await
            .map_err(|e| ApiError::new(e.status(), e.body_text()))?;
        if !body.is_empty() {
            let start = String::from_utf8_lossy(&body[..body.len().min(8 << 10)]).into_owned();
            log.note(|record| record.parameters = Some(start));
        }
        let pairs = form_urlencoded::parse(&body).chain(form_urlencoded::parse(query.as_bytes()));
        Ok(Self(pairs.map(|(name, value)| (name.into_owned(), value.into_owned())).collect()))
    }
}

impl Params {
    /// An empty value is an absent one.
    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        let named = self.0.iter().filter(move |(key, value)| key == name && !value.is_empty());
        named.map(|(_, value)| value.as_str())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    pub fn require(&self, name: &str) -> Result<&str> {
        self.get(name).ok_or_else(|| ApiError::bad_request(format!("parameter {name} is missing")))
    }

    /// `expected` completes "is not …" in the error for a value that `parse` refuses.
    pub fn read<T>(
        &self,
        name: &str,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(text) = self.get(name) else { return Ok(None) };
        parse(text).map(Some).ok_or_else(|| {
            ApiError::bad_request(format!("parameter {name}: \"{text:.64}\" is not {expected}"))
        })
    }
}
