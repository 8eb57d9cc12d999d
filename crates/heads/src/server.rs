//! Answers the queries that our other processes send to the heads in this one.

use std::sync::Arc;

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use model::memory::{MemoryPool, Reservation};
use prost::Message;
use ring::hmac;
use tsdb::{HeadAnswer, HeadQuery, QueryError};

use crate::LocalHeads;
use crate::wire::{PATH, Request, Response, SIGNATURE_HEADER, WireSeries};

/// Room for the ids of 800,000 series.
const MAX_REQUEST_BYTES: usize = 16 << 20;

pub fn router(heads: Arc<LocalHeads>, pool: Arc<MemoryPool>) -> axum::Router {
    let key = hmac::Key::new(hmac::HMAC_SHA256, &heads.secret);
    let handler = async move |request: axum::extract::Request| {
        let signature = signature(request.headers()).ok_or(StatusCode::UNAUTHORIZED)?;
        let body = axum::body::to_bytes(request.into_body(), MAX_REQUEST_BYTES).await;
        let body: Bytes = body.map_err(|_| StatusCode::PAYLOAD_TOO_LARGE)?;
        hmac::verify(&key, &body, &signature).map_err(|_| StatusCode::UNAUTHORIZED)?;
        let respond = move || {
            let request = Request::decode(body).ok()?;
            let customer = request.customer.parse().ok();
            let mut memory =
                pool.query(customer.as_ref(), request.max_bytes as usize).reservation();
            let response = answer(&heads, &request.partitions, &request.query()?, &mut memory);
            Some(response.unwrap_or_else(Response::refusing).encode_to_vec())
        };
        let response = tokio::task::spawn_blocking(respond).await;
        response.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?.ok_or(StatusCode::BAD_REQUEST)
    };
    axum::Router::new().route(PATH, axum::routing::post(handler))
}

fn signature(headers: &HeaderMap) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(headers.get(SIGNATURE_HEADER)?).ok()
}

fn answer(
    heads: &LocalHeads,
    partitions: &[u32],
    query: &HeadQuery,
    memory: &mut Reservation,
) -> Result<Response, QueryError> {
    let (mut answer, mut response) = (HeadAnswer::default(), Response::default());
    for &partition in partitions {
        if heads.query(partition, query, &mut answer, memory)? {
            response.partitions.push(partition);
        }
    }
    response.lag_ms = answer.lag_ms;
    // It is held once more while it is encoded.
    memory.grow(memory.bytes())?;
    (response.incomplete_clusters, response.complete_from_ms) =
        answer.incomplete.into_iter().unzip();
    response.texts = answer.texts.into_iter().collect();
    response.series.extend(answer.series.into_iter().map(|series| WireSeries {
        cluster: series.cluster,
        id_high: (series.id.0 >> 64) as u64,
        id_low: series.id.0 as u64,
        labels: series.labels.encoded().to_owned(),
        is_delta: series.is_delta,
        chunks: series.chunks.0,
    }));
    Ok(response)
}
