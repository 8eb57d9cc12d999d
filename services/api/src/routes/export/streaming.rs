//! A body that is written while it is sent. A failure before its first byte is an ordinary error. A later one breaks
//! the connection, so that no client takes a part for the whole.

use std::time::Duration;

use axum::body::Body;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::Api;
use crate::error::{ApiError, Result};
use crate::query_context::QueryContext;

pub const JSON_LINES: &str = "application/x-ndjson";
/// A client that reads nothing for this long gives up its turn and its memory.
const SEND_TIMEOUT: Duration = Duration::from_secs(60);
/// Small enough for a slow client to show progress.
const FRAME_BYTES: usize = 256 << 10;

pub struct Output(mpsc::Sender<Vec<u8>>);

impl Output {
    pub async fn send(&self, piece: &[u8]) -> Result<()> {
        for frame in piece.chunks(FRAME_BYTES) {
            let sent = self.0.send_timeout(frame.to_vec(), SEND_TIMEOUT).await;
            sent.map_err(|_| {
                ApiError::new(StatusCode::REQUEST_TIMEOUT, "the client stopped reading")
            })?;
        }
        Ok(())
    }
}

pub async fn streamed<F: Future<Output = Result<()>> + Send + 'static>(
    api: &Api,
    ctx: &QueryContext,
    content_type: &'static str,
    write: impl FnOnce(Output) -> F,
) -> Result<Response> {
    let turn = ctx.querier.turn_to_export(ctx.scope()).await?;
    let (sender, mut frames) = mpsc::channel(1);
    let writing = api.stopping.clone().run_until_cancelled_owned(write(Output(sender)));
    // In a task of its own, since a body is not polled while its client does not read.
    let task = AbortOnDropHandle::new(tokio::spawn(async move {
        let _turn = turn;
        writing.await
    }));
    let outcome = async {
        let stopping = || ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "the server is stopping");
        let outcome = task.await.map_err(|panic| ApiError::unavailable("the export", panic))?;
        outcome.ok_or_else(stopping)?
    };
    let body = match frames.recv().await {
        None => outcome.await.map(|()| Body::empty())?,
        Some(first) => {
            let rest = stream::poll_fn(move |context| frames.poll_recv(context));
            let failure = stream::once(outcome).filter_map(async |outcome| outcome.err());
            let end = failure.flat_map(move |error| break_off(error, content_type));
            Body::from_stream(stream::iter([first]).chain(rest).map(Ok).chain(end))
        }
    };
    let mut response = ([(header::CONTENT_TYPE, content_type)], body).into_response();
    let warning = ctx.querier.lag_warning().map(|text| format!("199 - \"{text}\""));
    if let Some(warning) = warning.and_then(|text| HeaderValue::try_from(text).ok()) {
        response.headers_mut().insert(header::WARNING, warning);
    }
    Ok(response)
}

/// JSON lines end with the cause, which also spoils the file for a script that missed the broken connection.
fn break_off(
    ApiError { message, .. }: ApiError,
    content_type: &str,
) -> impl stream::Stream<Item = std::io::Result<Vec<u8>>> + use<> {
    tracing::warn!(cause = message, "an export was cut short");
    let line = format!("\n{}\n", serde_json::json!({ "error": message })).into_bytes();
    let error = async {
        // The connection writes what it holds only when its body has to wait.
        tokio::task::yield_now().await;
        Err(std::io::Error::other(message))
    };
    stream::iter((content_type == JSON_LINES).then_some(Ok(line))).chain(stream::once(error))
}
