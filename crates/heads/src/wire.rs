//! A query to the heads of another process, and their answer, as protobuf.

use model::memory::OutOfMemory;
use model::{Matcher, SeriesId};
use prost::Message;
use tsdb::{HeadQuery, QueryError, Selector, Wanted};

pub const PATH: &str = "/internal/v1/heads/query";
/// Holds the HMAC-SHA256 of the body, so a request that is overheard gives no other cluster's samples.
pub const SIGNATURE_HEADER: &str = "x-fleetwatch-signature";

#[derive(Message)]
pub struct Request {
    #[prost(uint32, repeated, tag = 1)]
    pub partitions: Vec<u32>,
    #[prost(uint32, repeated, tag = 2)]
    clusters: Vec<u32>,
    #[prost(message, repeated, tag = 3)]
    selectors: Vec<WireSelector>,
    #[prost(int64, tag = 4)]
    start_ms: i64,
    #[prost(int64, tag = 5)]
    end_ms: i64,
    #[prost(uint32, tag = 6)]
    wanted: u32,
    #[prost(string, tag = 7)]
    label: String,
    #[prost(uint64, tag = 8)]
    max_series: u64,
    #[prost(uint64, tag = 9)]
    pub max_bytes: u64,
    /// Whose share of the memory pool it takes. Empty for staff.
    #[prost(string, tag = 10)]
    pub customer: String,
    #[prost(uint32, tag = 11)]
    page: u32,
    #[prost(uint32, tag = 12)]
    pages: u32,
}

#[derive(Message)]
struct WireSelector {
    /// A name, an operator and a value for each.
    #[prost(string, repeated, tag = 1)]
    matchers: Vec<String>,
    /// A cluster and an id for each, in 20 bytes. Present in place of matchers.
    #[prost(bytes, optional, tag = 2)]
    ids: Option<Vec<u8>>,
}

#[derive(Message)]
pub struct Response {
    #[prost(message, repeated, tag = 1)]
    pub series: Vec<WireSeries>,
    #[prost(string, repeated, tag = 2)]
    pub texts: Vec<String>,
    #[prost(uint32, repeated, tag = 3)]
    pub incomplete_clusters: Vec<u32>,
    #[prost(int64, repeated, tag = 4)]
    pub complete_from_ms: Vec<i64>,
    /// Those of the request's that have answered.
    #[prost(uint32, repeated, tag = 5)]
    pub partitions: Vec<u32>,
    #[prost(int64, tag = 6)]
    pub lag_ms: i64,
    #[prost(uint32, tag = 7)]
    refusal: u32,
}

#[derive(Message)]
pub struct WireSeries {
    #[prost(uint32, tag = 1)]
    pub cluster: u32,
    #[prost(fixed64, tag = 2)]
    pub id_high: u64,
    #[prost(fixed64, tag = 3)]
    pub id_low: u64,
    #[prost(string, tag = 4)]
    pub labels: String,
    #[prost(bool, tag = 5)]
    pub is_delta: bool,
    #[prost(bytes, tag = 6)]
    pub chunks: Vec<u8>,
}

impl Request {
    pub fn new(query: &HeadQuery) -> Self {
        let selector = |selector: &Selector| match selector {
            Selector::Matchers(matchers) => {
                let texts = |it: &Matcher| {
                    [it.name().to_owned(), it.op().to_string(), it.value().to_owned()]
                };
                WireSelector { matchers: matchers.iter().flat_map(texts).collect(), ids: None }
            }
            Selector::Ids(ids) => {
                let bytes = ids.iter().flat_map(|(cluster, id)| {
                    cluster.to_le_bytes().into_iter().chain(id.to_bytes())
                });
                WireSelector { matchers: Vec::new(), ids: Some(bytes.collect()) }
            }
        };
        let (wanted, label) = match &query.wanted {
            Wanted::Chunks => (1, ""),
            Wanted::UnflushedChunks => (2, ""),
            Wanted::Series => (3, ""),
            Wanted::LabelNames => (4, ""),
            Wanted::LabelValues(label) => (5, label.as_str()),
            Wanted::Days => (6, ""),
            Wanted::NewSeries { .. } => (7, ""),
        };
        let (page, pages) = match query.wanted {
            Wanted::NewSeries { page, pages } => (page, pages),
            _ => (0, 0),
        };
        Self {
            clusters: query.clusters.clone(),
            selectors: query.selectors.iter().map(selector).collect(),
            start_ms: query.start_ms,
            end_ms: query.end_ms,
            wanted,
            label: label.to_owned(),
            page,
            pages,
            max_series: query.max_series as u64,
            ..Self::default()
        }
    }

    pub fn query(&self) -> Option<HeadQuery> {
        let matcher =
            |[name, op, value]: &[String; 3]| Matcher::new(name, op.parse().ok()?, value).ok();
        let id = |bytes: &[u8; 20]| {
            Some((u32::from_le_bytes(*bytes.first_chunk()?), SeriesId::from_bytes(&bytes[4..])?))
        };
        let selector = |selector: &WireSelector| match &selector.ids {
            Some(ids) => ids.as_chunks().0.iter().map(id).collect::<Option<_>>().map(Selector::Ids),
            None => selector
                .matchers
                .as_chunks()
                .0
                .iter()
                .map(matcher)
                .collect::<Option<_>>()
                .map(Selector::Matchers),
        };
        let wanted = match self.wanted {
            1 => Wanted::Chunks,
            2 => Wanted::UnflushedChunks,
            3 => Wanted::Series,
            4 => Wanted::LabelNames,
            5 => Wanted::LabelValues(self.label.clone()),
            6 => Wanted::Days,
            7 => Wanted::NewSeries { page: self.page, pages: self.pages },
            _ => return None,
        };
        Some(HeadQuery {
            clusters: self.clusters.clone(),
            selectors: self.selectors.iter().map(selector).collect::<Option<_>>()?,
            start_ms: self.start_ms,
            end_ms: self.end_ms,
            wanted,
            max_series: self.max_series as usize,
        })
    }
}

impl Response {
    pub fn refusing(error: QueryError) -> Self {
        let refusal = match error {
            QueryError::TooManySeries => 1,
            QueryError::Memory(OutOfMemory::Query(_)) => 2,
            QueryError::Memory(OutOfMemory::Pool) => 3,
        };
        Self { refusal, ..Self::default() }
    }

    /// `memory_limit` is the query's own.
    pub fn check(&self, memory_limit: usize) -> Result<(), QueryError> {
        match self.refusal {
            0 => Ok(()),
            1 => Err(QueryError::TooManySeries),
            2 => Err(OutOfMemory::Query(memory_limit).into()),
            _ => Err(OutOfMemory::Pool.into()),
        }
    }
}
