//! The fields of remote read that we use. A float is `optional` where its zero must be written.

use prost::Message;

#[derive(Message)]
pub struct ReadRequest {
    #[prost(message, repeated, tag = 1)]
    pub queries: Vec<Query>,
    /// The preferred one first.
    #[prost(int32, repeated, tag = 2)]
    pub accepted_response_types: Vec<i32>,
}

#[derive(Message)]
pub struct Query {
    #[prost(int64, tag = 1)]
    pub start_ms: i64,
    #[prost(int64, tag = 2)]
    pub end_ms: i64,
    #[prost(message, repeated, tag = 3)]
    pub matchers: Vec<Matcher>,
}

#[derive(Message)]
pub struct Matcher {
    #[prost(uint32, tag = 1)]
    pub kind: u32,
    #[prost(string, tag = 2)]
    pub name: String,
    #[prost(string, tag = 3)]
    pub value: String,
}

#[derive(Message)]
pub struct Label {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(string, tag = 2)]
    pub value: String,
}

#[derive(Message)]
pub struct TimeSeries {
    #[prost(message, repeated, tag = 1)]
    pub labels: Vec<Label>,
    #[prost(message, repeated, tag = 2)]
    pub samples: Vec<Sample>,
    #[prost(message, repeated, tag = 4)]
    pub histograms: Vec<FloatHistogram>,
}

#[derive(Message)]
pub struct Sample {
    #[prost(double, optional, tag = 1)]
    pub value: Option<f64>,
    #[prost(int64, tag = 2)]
    pub time_ms: i64,
}

#[derive(Message)]
pub struct FloatHistogram {
    #[prost(double, optional, tag = 2)]
    pub count: Option<f64>,
    #[prost(double, optional, tag = 3)]
    pub sum: Option<f64>,
    #[prost(sint32, tag = 4)]
    pub schema: i32,
    #[prost(double, tag = 5)]
    pub zero_threshold: f64,
    #[prost(double, optional, tag = 7)]
    pub zero_count: Option<f64>,
    #[prost(message, repeated, tag = 8)]
    pub negative_spans: Vec<BucketSpan>,
    #[prost(double, repeated, tag = 10)]
    pub negative_counts: Vec<f64>,
    #[prost(message, repeated, tag = 11)]
    pub positive_spans: Vec<BucketSpan>,
    #[prost(double, repeated, tag = 13)]
    pub positive_counts: Vec<f64>,
    #[prost(int32, tag = 14)]
    pub reset_hint: i32,
    #[prost(int64, tag = 15)]
    pub time_ms: i64,
    #[prost(double, repeated, tag = 16)]
    pub custom_values: Vec<f64>,
}

#[derive(Message)]
pub struct BucketSpan {
    #[prost(sint32, tag = 1)]
    pub offset: i32,
    #[prost(uint32, tag = 2)]
    pub length: u32,
}

#[derive(Message)]
pub struct ChunkedReadResponse {
    #[prost(message, repeated, tag = 1)]
    pub series: Vec<ChunkedSeries>,
    #[prost(int64, tag = 2)]
    pub query_index: i64,
}

#[derive(Message)]
pub struct ChunkedSeries {
    #[prost(message, repeated, tag = 1)]
    pub labels: Vec<Label>,
    #[prost(message, repeated, tag = 2)]
    pub chunks: Vec<Chunk>,
}

#[derive(Message)]
pub struct Chunk {
    #[prost(int64, tag = 1)]
    pub first_ms: i64,
    #[prost(int64, tag = 2)]
    pub last_ms: i64,
    #[prost(int32, tag = 3)]
    pub encoding: i32,
    #[prost(bytes, tag = 4)]
    pub data: Vec<u8>,
}
