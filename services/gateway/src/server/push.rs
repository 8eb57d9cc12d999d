//! One push as HTTP delivers it: what its head declares, and its body within the limits of size and time.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::Request;
use axum::http::request::Parts;
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout, timeout_at};

use super::{Activity, Protocol};
use crate::compression::Codec;
use crate::decode::Format;
use crate::limits::{BODY_BYTES, BODY_PAUSE, BODY_TIME, IMPORT_PAUSE, KIB, MIB};
use crate::memory::Reservation;
use crate::refusal::{Refusal, RefusalReason, quoted};

/// A flag for compression, then the length.
const GRPC_PREFIX_BYTES: usize = 5;
const PEEK_BYTES: usize = 64 * KIB;
const PEEK_TIME: Duration = Duration::from_millis(500);
const DISCARD_TIME: Duration = Duration::from_secs(5);

pub struct Push {
    pub protocol: Protocol,
    pub head: Parts,
    /// The address, and the token if there is one, have passed.
    pub admitted: bool,
    body: Body,
}

impl Push {
    pub fn new(protocol: Protocol, request: Request) -> Self {
        let (head, body) = request.into_parts();
        Self { protocol, head, admitted: false, body }
    }

    /// Empty when absent.
    pub fn header(&self, name: &str) -> String {
        let value = self.head.headers.get(name).map(|value| value.as_bytes());
        String::from_utf8_lossy(value.unwrap_or_default()).trim().to_owned()
    }

    pub fn query(&self, name: &str) -> impl Iterator<Item = String> {
        let pairs = form_urlencoded::parse(self.head.uri.query().unwrap_or_default().as_bytes());
        pairs.filter(move |pair| pair.0 == name).map(|pair| pair.1.into_owned())
    }

    pub fn format(&self) -> Result<Format, Refusal> {
        let content_type = self.header("content-type").to_ascii_lowercase();
        let mut parts = content_type.split(';').map(str::trim);
        let media = parts.next().unwrap_or_default();
        let message =
            parts.find_map(|part| part.strip_prefix("proto=")).map(|name| name.trim_matches('"'));
        let is_protobuf = matches!(
            media,
            "" | "application/x-protobuf" | "application/protobuf" | "application/octet-stream"
        );
        let is_json = media == "application/json";
        let expected = match self.protocol {
            Protocol::RemoteWrite => match message {
                None | Some("prometheus.writerequest") if is_protobuf => {
                    return Ok(Format::RemoteWrite1);
                }
                Some("io.prometheus.write.v2.request") if is_protobuf => {
                    return Ok(Format::RemoteWrite2);
                }
                _ => "application/x-protobuf, for 2.0 with ;proto=io.prometheus.write.v2.Request",
            },
            Protocol::Otlp(signal) if is_protobuf => return Ok(Format::OtlpProtobuf(signal)),
            Protocol::Otlp(signal) if is_json => return Ok(Format::OtlpJson(signal)),
            Protocol::Otlp(_) => "application/x-protobuf or application/json",
            Protocol::Grpc(signal)
                if matches!(media, "application/grpc" | "application/grpc+proto") =>
            {
                return Ok(Format::OtlpProtobuf(signal));
            }
            Protocol::Grpc(_) => "application/grpc",
            // curl and vmctl name no type, or a wrong one.
            Protocol::ImportJson => return Ok(Format::ImportJson),
            Protocol::ImportText => return self.timestamp().map(Format::ImportText),
            Protocol::Loki => {
                return Ok(if is_json { Format::LokiJson } else { Format::LokiProtobuf });
            }
        };
        // The installer's check of the connection is an empty POST from curl, which is no fault to report.
        if self.body.is_end_stream() && self.header("content-length") == "0" && message.is_none() {
            return Ok(Format::OtlpProtobuf(self.protocol.signal()));
        }
        let message =
            format!("the Content-Type {} is not supported: send {expected}", quoted(&content_type));
        Err(Refusal::new(RefusalReason::UnsupportedFormat, message))
    }

    fn timestamp(&self) -> Result<Option<i64>, Refusal> {
        let invalid = |text| Refusal::malformed("timestamp must be milliseconds since 1970", text);
        let text = self.query("timestamp").next();
        text.map(|text| text.parse().map_err(|_| invalid(quoted(&text)))).transpose()
    }

    /// Keeps the connection from being closed as idle.
    pub fn keep_connection(&self) {
        if let Some(Activity(activity)) = self.head.extensions.get() {
            activity.notify_one();
        }
    }

    /// vmagent's `extra_label=name=value`.
    pub fn extra_labels(&self) -> Result<Vec<(String, String)>, Refusal> {
        let mut labels = Vec::new();
        for pair in self.query("extra_label") {
            let Some((name, value)) = pair.split_once('=').filter(|(name, _)| !name.is_empty())
            else {
                return Err(Refusal::malformed("extra_label must be name=value", quoted(&pair)));
            };
            labels.push((name.to_owned(), value.to_owned()));
        }
        Ok(labels)
    }

    /// The body, charged to `memory`, and the compression that it declares.
    pub async fn read(
        &mut self,
        memory: &mut Reservation,
    ) -> Result<(Vec<u8>, Option<Codec>), Refusal> {
        let is_grpc = matches!(self.protocol, Protocol::Grpc(_));
        let limit = BODY_BYTES + if is_grpc { GRPC_PREFIX_BYTES } else { 0 };
        let codec = self.codec()?;
        let deadline = Instant::now() + BODY_TIME;
        let mut body = Vec::new();
        loop {
            let mut expected = body.len() as u64 + self.body.size_hint().lower();
            if is_grpc {
                expected = expected.max(grpc_length(&body).unwrap_or_default() as u64);
            }
            if expected > limit as u64 {
                return Err(Refusal::too_large("the body", BODY_BYTES));
            }
            let Some(chunk) = self.chunk(deadline.min(Instant::now() + BODY_PAUSE)).await? else {
                break;
            };
            memory.grow(chunk.len())?;
            body.extend_from_slice(&chunk);
        }
        if is_grpc && grpc_length(&body) != Some(body.len()) {
            return Err(Refusal::malformed(
                "the gRPC body is not valid",
                "it must be one whole message",
            ));
        }
        Ok(self.unframe(body, codec))
    }

    /// As much of the body's start as arrives promptly.
    pub async fn read_start(&mut self) -> (Vec<u8>, Option<Codec>) {
        let (mut start, deadline) = (Vec::new(), Instant::now() + PEEK_TIME);
        while start.len() < PEEK_BYTES
            && let Ok(Some(chunk)) = self.chunk(deadline).await
        {
            start.extend_from_slice(&chunk[..chunk.len().min(PEEK_BYTES - start.len())]);
        }
        self.unframe(start, self.codec().unwrap_or_default())
    }

    /// Closing a socket with unread data resets it, and a client that is still writing would never see its refusal.
    pub fn discard_rest(self) {
        let (mut body, mut allowance) =
            (self.body, if self.admitted { 4 * BODY_BYTES } else { 8 * MIB });
        if body.is_end_stream() {
            return;
        }
        tokio::spawn(timeout(DISCARD_TIME, async move {
            while let Some(Ok(frame)) = body.frame().await
                && let Some(left) = allowance.checked_sub(frame.data_ref().map_or(0, Bytes::len))
            {
                allowance = left;
            }
        }));
    }

    pub fn codec(&self) -> Result<Option<Codec>, Refusal> {
        let is_grpc = matches!(self.protocol, Protocol::Grpc(_));
        Codec::named(&self.header(if is_grpc { "grpc-encoding" } else { "content-encoding" }))
    }

    fn unframe(&self, mut body: Vec<u8>, codec: Option<Codec>) -> (Vec<u8>, Option<Codec>) {
        if !matches!(self.protocol, Protocol::Grpc(_)) {
            return (body, codec);
        }
        let is_compressed = body.first() == Some(&1);
        body.drain(..GRPC_PREFIX_BYTES.min(body.len()));
        (body, codec.filter(|_| is_compressed))
    }

    pub(super) async fn chunk(&mut self, deadline: Instant) -> Result<Option<Bytes>, Refusal> {
        let message = match timeout_at(deadline, self.body.frame()).await {
            Ok(None) => return Ok(None),
            Ok(Some(Ok(frame))) => return Ok(Some(frame.into_data().unwrap_or_default())),
            Ok(Some(Err(error))) => format!("the body broke off ({error}): retry"),
            Err(_) if self.protocol.is_import() => {
                format!("the body paused for {IMPORT_PAUSE:?}: retry")
            }
            Err(_) => {
                format!("the body paused for {BODY_PAUSE:?} or took over {BODY_TIME:?}: retry")
            }
        };
        Err(Refusal::new(RefusalReason::Incomplete, message))
    }
}

/// The length of a gRPC message with its prefix.
fn grpc_length(body: &[u8]) -> Option<usize> {
    let [_, length @ ..] = *body.first_chunk::<GRPC_PREFIX_BYTES>()?;
    Some(GRPC_PREFIX_BYTES + u32::from_be_bytes(length) as usize)
}
