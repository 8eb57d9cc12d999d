//! Logs the queries that were slow or failed, with whose they were.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::Extensions;
use axum::middleware::Next;
use axum::response::Response;
use model::Caller;

const MAX_TEXT_CHARS: usize = 2_000;
const MAX_ERROR_BYTES: usize = 1 << 20;

/// What the extractors have learnt of a request.
#[derive(Default)]
pub(crate) struct QueryRecord {
    pub caller: Option<Caller>,
    pub token_id: String,
    pub is_query: bool,
    /// Its parameters, if they came in its body.
    pub parameters: Option<String>,
}

#[derive(Clone, Default)]
pub(crate) struct QueryLog(Arc<Mutex<QueryRecord>>);

impl QueryLog {
    pub fn of(request: &Extensions) -> Self {
        request.get().cloned().unwrap_or_default()
    }

    pub fn note(&self, change: impl FnOnce(&mut QueryRecord)) {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner));
    }
}

/// Written when it is dropped, since a client that gives up on a slow query cancels the request.
struct Entry {
    log: QueryLog,
    uri: axum::http::Uri,
    started: Instant,
    slow: Duration,
    status: Option<u16>,
    error: Option<String>,
}

impl Drop for Entry {
    fn drop(&mut self) {
        let (elapsed, error) = (self.started.elapsed(), self.error.take());
        self.log.note(|record| {
            let Some(caller) = record
                .caller
                .as_ref()
                .filter(|_| record.is_query && (error.is_some() || elapsed >= self.slow))
            else {
                return;
            };
            let encoded = record.parameters.as_deref().or(self.uri.query()).unwrap_or_default();
            let pairs = form_urlencoded::parse(encoded.as_bytes())
                .map(|(name, value)| format!("{name}={value}"));
            tracing::warn!(
                customer = caller.scope.customer().map_or("(staff)", |id| id.as_str()),
                token = caller.name,
                token_id = record.token_id,
                path = self.uri.path(),
                parameters = format!("{:.MAX_TEXT_CHARS$}", Vec::from_iter(pairs).join(" ")),
                seconds = elapsed.as_secs_f64(),
                status = self.status,
                error,
                "{}",
                if error.is_some() { "failed query" } else { "slow query" }
            );
        });
    }
}

pub(crate) async fn log(
    State(slow): State<Duration>,
    mut request: Request,
    next: Next,
) -> Response {
    let (log, uri) = (QueryLog::default(), request.uri().clone());
    request.extensions_mut().insert(log.clone());
    let mut entry = Entry { log, uri, started: Instant::now(), slow, status: None, error: None };
    let response = next.run(request).await;
    let status = response.status().as_u16();
    entry.status = Some(status);
    // Looking for a trace or a job that is not there is no failure.
    if status < 400 || status == 404 {
        return response;
    }
    let (parts, body) = response.into_parts();
    let body = to_bytes(body, MAX_ERROR_BYTES).await.unwrap_or_default();
    entry.error = Some(format!("{:.MAX_TEXT_CHARS$}", String::from_utf8_lossy(&body)));
    Response::from_parts(parts, Body::from(body))
}
