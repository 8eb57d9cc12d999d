//! An outcome as each protocol's senders need to hear it.

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use http_body_util::{BodyExt, Full};
use model::Signal;
use opentelemetry_proto::tonic::collector::logs::v1::{
    ExportLogsPartialSuccess, ExportLogsServiceResponse,
};
use prost::Message;
use serde_json::json;

use super::{Protocol, Push};
use crate::batch::{Accepted, Written};
use crate::compression::Codec;
use crate::decode::Format;
use crate::refusal::{Refusal, RefusalReason};

const PROTOBUF: [(HeaderName, &str); 1] = [(header::CONTENT_TYPE, "application/x-protobuf")];

/// `google.rpc.Status`.
#[derive(prost::Message)]
struct Status {
    #[prost(int32, tag = "1")]
    code: i32,
    #[prost(string, tag = "2")]
    message: String,
}

pub fn to(push: &Push, outcome: Result<Accepted, Refusal>) -> Response {
    let mut response = match push.protocol {
        Protocol::RemoteWrite => remote_write(push, outcome),
        Protocol::Otlp(signal) => {
            otlp(signal, push.format() == Ok(Format::OtlpJson(signal)), outcome)
        }
        Protocol::Grpc(_) => grpc(outcome),
        Protocol::Loki | Protocol::ImportJson | Protocol::ImportText => match outcome {
            Ok(accepted) => acknowledgement(&accepted, StatusCode::BAD_REQUEST),
            Err(refusal) => text(refusal.statuses().0, refusal.message),
        },
    };
    if response.status() == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}

fn text(status: StatusCode, message: String) -> Response {
    (status, [(header::X_CONTENT_TYPE_OPTIONS, "nosniff")], message + "\n").into_response()
}

fn acknowledgement(accepted: &Accepted, status_of_a_loss: StatusCode) -> Response {
    match accepted.losses() {
        Some((_, story)) => text(status_of_a_loss, format!("{story}; the rest is stored")),
        None => StatusCode::NO_CONTENT.into_response(),
    }
}

fn remote_write(push: &Push, outcome: Result<Accepted, Refusal>) -> Response {
    let is_v2 = push.format() == Ok(Format::RemoteWrite2);
    let (mut response, written) = match outcome {
        // vmagent would retry a 413 for ever, with all its other data stuck behind that block.
        Err(refusal) if refusal.reason == RefusalReason::TooLarge => {
            (text(StatusCode::BAD_REQUEST, refusal.message), Written::default())
        }
        Err(refusal) => (text(refusal.statuses().0, refusal.message), Written::default()),
        // Older vmagents ask whether they may send zstd.
        Ok(_) if push.query("get_vm_proto_version").next().is_some() => return "1".into_response(),
        Ok(accepted) => {
            // After a 400, vmagent would resend the block and give up zstd. After a 409 it only reports the loss.
            let is_vmagents = !is_v2 && push.codec() == Ok(Some(Codec::Zstd));
            let status = if is_vmagents { StatusCode::CONFLICT } else { StatusCode::BAD_REQUEST };
            let response = acknowledgement(&accepted, status);
            (response, accepted.written)
        }
    };
    if is_v2 {
        for (name, count) in [
            ("x-prometheus-remote-write-samples-written", written.samples),
            ("x-prometheus-remote-write-histograms-written", written.histograms),
            ("x-prometheus-remote-write-exemplars-written", written.exemplars),
        ] {
            response.headers_mut().insert(name, count.into());
        }
    }
    response
}

fn otlp(signal: Signal, as_json: bool, outcome: Result<Accepted, Refusal>) -> Response {
    match outcome {
        Ok(accepted) if as_json => {
            let rejected = match signal {
                Signal::Logs | Signal::Events => "rejectedLogRecords",
                Signal::Metrics => "rejectedDataPoints",
                Signal::Traces => "rejectedSpans",
            };
            axum::Json(accepted.losses().map_or(json!({}), |(count, story)| {
                json!({"partialSuccess": {rejected: count.to_string(), "errorMessage": story}})
            }))
            .into_response()
        }
        Ok(accepted) => (PROTOBUF, export_response(&accepted)).into_response(),
        Err(refusal) => {
            let (status, code) = refusal.statuses();
            let (code, message) = (code as i32, refusal.message);
            if as_json {
                return (status, axum::Json(json!({"code": code, "message": message})))
                    .into_response();
            }
            (status, PROTOBUF, Status { code, message }.encode_to_vec()).into_response()
        }
    }
}

/// The three signals' responses are the same on the wire.
fn export_response(accepted: &Accepted) -> Vec<u8> {
    let partial_success = accepted.losses().map(|(count, error_message)| {
        ExportLogsPartialSuccess { rejected_log_records: count as i64, error_message }
    });
    ExportLogsServiceResponse { partial_success }.encode_to_vec()
}

/// Framed here and not by tonic's server, which decompresses on the runtime's threads and knows no snappy.
fn grpc(outcome: Result<Accepted, Refusal>) -> Response {
    let mut response = match outcome {
        Err(refusal) => tonic::Status::new(refusal.statuses().1, refusal.message).into_http(),
        Ok(accepted) => {
            let message = export_response(&accepted);
            let framed = [&[0], &(message.len() as u32).to_be_bytes()[..], &message].concat();
            let trailers =
                HeaderMap::from_iter([(tonic::Status::GRPC_STATUS, HeaderValue::from(0))]);
            let body = Full::new(Bytes::from(framed)).with_trailers(async { Some(Ok(trailers)) });
            ([(header::CONTENT_TYPE, "application/grpc")], Body::new(body)).into_response()
        }
    };
    response.headers_mut().insert(
        "grpc-accept-encoding",
        HeaderValue::from_static("gzip,zstd,snappy,deflate,identity"),
    );
    response
}
