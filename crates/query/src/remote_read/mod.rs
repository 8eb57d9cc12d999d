//! Prometheus's remote read protocol, without its compression.

mod chunks;
mod messages;

use crc::{CRC_32_ISCSI, Crc};
use model::re2::{QUERY_BUDGET_BYTES, within_budget};
use model::wire::Histogram;
use model::{MatchOp, Matcher, Series};
use prost::Message;
use prost::encoding::{encode_varint, message};
use telemetry_store::Encode;

use self::messages::{
    BucketSpan, ChunkedReadResponse, ChunkedSeries, FloatHistogram, Label, ReadRequest, Sample,
    TimeSeries,
};
use crate::Error;

const MAX_QUERIES: usize = 64;
const MAX_MATCHERS: usize = 256;
/// Prometheus refuses a frame of 50 MB, and some releases take each frame for another series.
const FRAME_BYTES: usize = 32 << 20;
const STREAMED_XOR_CHUNKS: i32 = 1;
static CASTAGNOLI: Crc<u32> = Crc::<u32>::new(&CRC_32_ISCSI);

pub struct Request {
    pub queries: Vec<Query>,
    /// Otherwise the answer is one message of samples.
    pub is_streamed: bool,
}

pub struct Query {
    pub matchers: Vec<Matcher>,
    pub start_ms: i64,
    pub end_ms: i64,
}

impl Request {
    pub fn decode(bytes: &[u8]) -> Result<Self, Error> {
        let request = ReadRequest::decode(bytes)
            .map_err(|cause| Error::Invalid(format!("the body is no ReadRequest: {cause}")))?;
        if request.queries.len() > MAX_QUERIES
            || request.queries.iter().any(|query| query.matchers.len() > MAX_MATCHERS)
        {
            let message =
                format!("a read may have {MAX_QUERIES} queries of {MAX_MATCHERS} matchers");
            return Err(Error::Invalid(message));
        }
        let types = &request.accepted_response_types;
        let known = types.iter().find(|kind| (0..=STREAMED_XOR_CHUNKS).contains(*kind));
        if known.is_none() && !types.is_empty() {
            return Err(Error::Invalid("accept SAMPLES or STREAMED_XOR_CHUNKS".into()));
        }
        let query = |query: &messages::Query| {
            let matchers = query.matchers.iter().map(matcher).collect::<Result<_, _>>()?;
            Ok(Query { matchers, start_ms: query.start_ms, end_ms: query.end_ms })
        };
        let queries = within_budget(QUERY_BUDGET_BYTES, || {
            request.queries.iter().map(query).collect::<Result<_, Error>>()
        })?;
        Ok(Self { queries, is_streamed: known == Some(&STREAMED_XOR_CHUNKS) })
    }
}

fn matcher(sent: &messages::Matcher) -> Result<Matcher, Error> {
    let ops = [MatchOp::Equal, MatchOp::NotEqual, MatchOp::Regex, MatchOp::NotRegex];
    let unknown = || Error::Invalid(format!("a matcher has the unknown type {}", sent.kind));
    let op = ops.get(sent.kind as usize).ok_or_else(unknown)?;
    Matcher::new(&sent.name, *op, &sent.value).map_err(|cause| Error::Invalid(cause.to_string()))
}

fn labels(series: &Series) -> Vec<Label> {
    let pairs = series.labels.iter();
    pairs.map(|(name, value)| Label { name: name.into(), value: value.into() }).collect()
}

/// Writes the frames of a streamed answer to the query with this index.
pub fn frames(query_index: usize) -> Encode {
    Box::new(move |series, out| {
        let mut rest = chunks::of(series).into_iter().peekable();
        while rest.peek().is_some() {
            let (mut chunks, mut bytes) = (Vec::new(), 0);
            while let Some(chunk) = rest.next_if(|_| bytes < FRAME_BYTES) {
                bytes += chunk.encoded_len();
                chunks.push(chunk);
            }
            let series = vec![ChunkedSeries { labels: labels(series), chunks }];
            let frame =
                ChunkedReadResponse { series, query_index: query_index as i64 }.encode_to_vec();
            encode_varint(frame.len() as u64, out);
            out.extend(CASTAGNOLI.checksum(&frame).to_be_bytes());
            out.extend(frame);
        }
    })
}

/// Writes the fields of a `QueryResult`, for [`push_result`].
pub fn samples() -> Encode {
    Box::new(|series, out| {
        let samples = series.samples.iter();
        let samples = samples.map(|it| Sample { value: Some(it.value), time_ms: it.time_ms });
        let histograms = series.histograms.iter().map(float_histogram).collect();
        let series = TimeSeries { labels: labels(series), samples: samples.collect(), histograms };
        message::encode(1, &series, out);
    })
}

/// Adds a query's result to a `ReadResponse`.
pub fn push_result(response: &mut Vec<u8>, result: Vec<u8>) {
    prost::encoding::bytes::encode(1, &result, response);
}

fn float_histogram((time_ms, histogram): &(i64, Histogram)) -> FloatHistogram {
    FloatHistogram {
        count: Some(histogram.count),
        sum: Some(histogram.sum),
        schema: histogram.schema,
        zero_threshold: histogram.zero_threshold,
        zero_count: Some(histogram.zero_count),
        negative_spans: spans(&histogram.negative_indexes),
        negative_counts: histogram.negative_counts.clone(),
        positive_spans: spans(&histogram.positive_indexes),
        positive_counts: histogram.positive_counts.clone(),
        reset_hint: histogram.reset_hint,
        time_ms: *time_ms,
        custom_values: histogram.custom_bounds.clone(),
    }
}

fn spans(indexes: &[i32]) -> Vec<BucketSpan> {
    let mut end = 0i32;
    let span = |run: &[i32]| {
        let offset = run[0].wrapping_sub(end);
        end = run[0].wrapping_add(run.len() as i32);
        BucketSpan { offset, length: run.len() as u32 }
    };
    indexes.chunk_by(|a, b| a.wrapping_add(1) == *b).map(span).collect()
}
