//! Live tail, over a websocket.
//!
//! It follows lines by when they were stored, behind the writer's watermark, and not by their own times. So a line
//! that comes late or out of order is still sent.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::http::request::Parts;
use axum::response::Response;
use logql::{Line, LogQuery};
use query::LineSearch;
use serde::Serialize;
use serde_json::{Value, json};
use telemetry_store::{LogKey, LogSelection};
use utoipa_axum::routes;

use super::reply::{Encoding, Stream};
use super::{MAX_LINES, Routes};
use crate::error::{ApiError, PlainResult, Result};
use crate::params::Params;
use crate::period::{HOUR_NS, now_ns, open_end_ns};
use crate::query_context::QueryContext;
use crate::{Api, State};

const POLL: Duration = Duration::from_millis(500);
/// A client that takes nothing for this long has gone.
const SEND_TIMEOUT: Duration = Duration::from_secs(30);
/// Keeps proxies from closing a quiet tail.
const POLLS_PER_PING: u32 = 40;
const MAX_LINES_PER_POLL: usize = 5_000;
/// Enough to know a sender's retry for what it is.
const REMEMBERED_LINES: usize = 50_000;
/// The protocol's limit.
const MAX_CLOSE_REASON_BYTES: usize = 123;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(loki_tail))
}

/// A websocket that sends a query's newest lines, and then each new one.
#[utoipa::path(get, path = "/loki/api/v1/tail", responses((status = 101)))]
async fn loki_tail(
    api: State,
    ctx: QueryContext,
    mut request: Parts,
    params: Params,
) -> PlainResult<Response> {
    let query = ctx.parse(params.require("query")?, logql::parse_log_query).await?;
    let (start_ns, limit) =
        (params.period(open_end_ns(), HOUR_NS)?.start, params.count("limit", 100, MAX_LINES)?);
    let upgrade = WebSocketUpgrade::from_request_parts(&mut request, &())
        .await
        .map_err(|refusal| ApiError::bad_request(format!("tail needs a websocket: {refusal}")))?;
    let slot = ctx.querier.tail_slot(ctx.scope())?;
    let mut tail = Tail {
        api: api.0,
        ctx,
        request,
        query,
        start_ns,
        stored_until_ms: 0,
        sent: BTreeSet::new(),
    };
    let first = tail.read(limit).await?;
    Ok(upgrade.max_message_size(1 << 10).on_upgrade(async move |mut socket| {
        let (code, reason) = match tail.follow(&mut socket, first).await {
            Ok(()) => (close_code::AWAY, String::new()),
            Err(error) => (close_code::ERROR, error.message),
        };
        drop(slot);
        let reason = reason[..reason.floor_char_boundary(MAX_CLOSE_REASON_BYTES)].into();
        send(&mut socket, Message::Close(Some(CloseFrame { code, reason }))).await;
    }))
}

struct Tail {
    api: Arc<Api>,
    ctx: QueryContext,
    /// Its token is checked at each read, so that revoking it ends the tail.
    request: Parts,
    query: LogQuery,
    start_ns: i64,
    stored_until_ms: i64,
    sent: BTreeSet<LogKey>,
}

#[derive(Serialize)]
struct Update {
    #[serde(rename = "encodingFlags", skip_serializing_if = "Option::is_none")]
    encoding_flags: Option<[&'static str; 1]>,
    streams: Vec<Stream>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    dropped_entries: Vec<Value>,
}

async fn send(socket: &mut WebSocket, message: Message) -> bool {
    matches!(tokio::time::timeout(SEND_TIMEOUT, socket.send(message)).await, Ok(Ok(())))
}

impl Tail {
    /// The newest lines that were stored since the last read, newest first.
    async fn read(&mut self, limit: usize) -> Result<Vec<(LogKey, Line)>> {
        self.ctx.refresh(&mut self.request).await?;
        let stored_ms =
            self.stored_until_ms..ingest_status::watermark::get(&self.api.db).await?.time_ms;
        if stored_ms.is_empty() {
            return Ok(Vec::new());
        }
        self.stored_until_ms = stored_ms.end;

        let selection = LogSelection::new(self.query.clone(), self.start_ns..open_end_ns());
        let search =
            LineSearch::newest(LogSelection { stored_ms: Some(stored_ms), ..selection }, limit);
        Ok(self.ctx.querier.log_lines(&self.ctx.clusters, search).await?)
    }

    /// Ends without an error when the client leaves or the server stops.
    async fn follow(
        &mut self,
        socket: &mut WebSocket,
        mut lines: Vec<(LogKey, Line)>,
    ) -> Result<()> {
        let stopping = self.api.stopping.clone();
        let mut dropped = None;
        for poll in (0..POLLS_PER_PING).cycle() {
            let ping = (poll == 0).then(|| Message::Ping(Default::default()));
            if let Some(message) = self.update(lines, dropped).or(ping)
                && !send(socket, message).await
            {
                break;
            }
            let next = async {
                tokio::time::sleep(POLL).await;
                self.start_ns = self.start_ns.max(now_ns() - HOUR_NS);
                self.read(MAX_LINES_PER_POLL + 1).await
            };
            let left = async { while let Some(Ok(_)) = socket.recv().await {} };
            lines = tokio::select! {
                lines = next => lines?,
                () = left => break,
                () = stopping.cancelled() => break,
            };
            dropped =
                lines.drain(lines.len().min(MAX_LINES_PER_POLL)..).next().map(|(_, line)| line);
        }
        Ok(())
    }

    /// `dropped` is the newest of the lines that did not fit.
    fn update(&mut self, lines: Vec<(LogKey, Line)>, dropped: Option<Line>) -> Option<Message> {
        let encoding = Encoding::asked_in(&self.request.headers);
        let fresh = lines.into_iter().rev().filter(|(key, _)| self.sent.insert(*key));
        let streams = encoding.streams(fresh.map(|(_, line)| line));
        while self.sent.len() > REMEMBERED_LINES {
            self.sent.pop_first();
        }
        if streams.is_empty() {
            return None;
        }
        let dropped = dropped
            .map(|line| json!({"timestamp": line.time_ns.to_string(), "labels": line.stream}));
        let update = Update {
            encoding_flags: encoding.flags(),
            streams,
            dropped_entries: dropped.into_iter().collect(),
        };
        serde_json::to_string(&update).ok().map(Message::text)
    }
}
