//! Sends telemetry as the installed shippers do: the cluster is named only by a `customer` label or attribute.

mod otlp;
mod remote_write;
mod traces;

use std::net::IpAddr;
use std::time::Duration;

use bytes::Bytes;
use model::wire::Event;
use model::{Labels, METRIC_NAME, Sample, Series};
pub use otlp::LogLine;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE};
pub use traces::Span;

/// vmagent's timeout.
const TIMEOUT: Duration = Duration::from_secs(60);

/// A series from its name, its labels and (millisecond, value) points.
pub fn series(name: &str, labels: &[(&str, &str)], points: &[(i64, f64)]) -> Series {
    Series {
        labels: Labels::new(labels.iter().copied().chain([(METRIC_NAME, name)])),
        samples: points.iter().map(|&(time_ms, value)| Sample { time_ms, value }).collect(),
        histograms: Vec::new(),
    }
}

/// An encoded protobuf request, which can be sent any number of times.
#[derive(Debug, Clone)]
pub struct Request {
    pub path: &'static str,
    pub content_encoding: Option<&'static str>,
    pub body: Bytes,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reply {
    pub status: u16,
    pub body: String,
}

impl Reply {
    /// Turns any status but 2xx into an error.
    pub fn accepted(self) -> Result<(), ShipError> {
        match self.status {
            200..300 => Ok(()),
            status => Err(ShipError::Refused { status, body: self.body }),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ShipError {
    #[error("cannot reach the ingest port: {0}")]
    Transport(#[from] reqwest::Error),
    #[error("the ingest port answered {status}: {body}")]
    Refused { status: u16, body: String },
    #[error("cannot compress the request: {0}")]
    Compress(#[from] snap::Error),
}

#[derive(Debug, Clone)]
pub struct Shipper {
    client: reqwest::Client,
    url: String,
    cluster: String,
    token: Option<String>,
}

impl Shipper {
    /// `url` is the ingest port's, such as `http://127.0.0.1:4318`. An empty `cluster` claims nothing.
    pub fn new(url: &str, cluster: &str) -> Result<Self, ShipError> {
        let url = url.trim_end_matches('/').to_owned();
        Ok(Self { client: client(None)?, url, cluster: cluster.to_owned(), token: None })
    }

    pub fn with_token(self, token: &str) -> Self {
        Self { token: Some(token.to_owned()), ..self }
    }

    /// Connects from another of this host's addresses, such as 127.0.0.2.
    pub fn with_source(self, address: IpAddr) -> Result<Self, ShipError> {
        Ok(Self { client: client(Some(address))?, ..self })
    }

    pub fn cluster(&self) -> &str {
        &self.cluster
    }

    /// Sends the float samples in one request.
    pub async fn metrics(&self, series: &[Series]) -> Result<Reply, ShipError> {
        self.send(&Request::metrics(&self.cluster, series)?).await
    }

    /// Sends lines of one node's `dmesg`, all read at `time_ms`.
    pub async fn kernel(
        &self,
        node: &str,
        time_ms: i64,
        lines: &[impl AsRef<str>],
    ) -> Result<Reply, ShipError> {
        let lines = lines.iter().map(|line| LogLine::kernel(node, time_ms, line.as_ref()));
        self.logs(&lines.collect::<Vec<_>>()).await
    }

    pub async fn logs(&self, lines: &[LogLine]) -> Result<Reply, ShipError> {
        self.send(&Request::logs(&self.cluster, lines)).await
    }

    pub async fn events(&self, events: &[Event]) -> Result<Reply, ShipError> {
        self.send(&Request::events(&self.cluster, events)).await
    }

    /// Sends once, whatever the answer.
    pub async fn send(&self, request: &Request) -> Result<Reply, ShipError> {
        let mut post = self
            .client
            .post(format!("{}{}", self.url, request.path))
            .header(CONTENT_TYPE, "application/x-protobuf")
            .body(request.body.clone());
        if let Some(encoding) = request.content_encoding {
            post = post.header(CONTENT_ENCODING, encoding);
        }
        if request.path == remote_write::PATH {
            post = post.header("X-Prometheus-Remote-Write-Version", "0.1.0");
        }
        if let Some(token) = &self.token {
            post = post.bearer_auth(token);
        }
        let response = post.send().await?;
        Ok(Reply { status: response.status().as_u16(), body: response.text().await? })
    }

    /// Sends until it is accepted, retrying 503 and network errors for up to `timeout`.
    pub async fn deliver(&self, request: &Request, timeout: Duration) -> Result<(), ShipError> {
        let deadline = tokio::time::Instant::now() + timeout;
        loop {
            match self.send(request).await.and_then(Reply::accepted) {
                Err(ShipError::Transport(_) | ShipError::Refused { status: 503, .. })
                    if tokio::time::Instant::now() < deadline =>
                {
                    tokio::time::sleep(Duration::from_millis(250)).await;
                }
                outcome => return outcome,
            }
        }
    }
}

fn client(source: Option<IpAddr>) -> reqwest::Result<reqwest::Client> {
    // An error means that the process already has a provider.
    #[allow(deprecated, reason = "ring is the one provider that the workspace builds")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().no_proxy().local_address(source).timeout(TIMEOUT).build()
}
