//! Sends a queue's requests in order, each until the backend has taken or refused it.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use in_cluster::IngestClient;
use model::agent::{NODE_HEADER, REQUEST_HEADER, Request};
use model::time::SECOND_MS;
use node_checks::Variables;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, DATE, HeaderValue};
use reqwest::{RequestBuilder, Response};
use tokio::sync::mpsc;

use super::queue::{Entry, Queue};
use super::wire::Format;
use crate::clock::Clock;

const TIMEOUT: Duration = Duration::from_secs(20);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(15);
/// A smaller error of the node's clock is left as it is.
const NOTABLE_SHIFT_MS: i64 = 5 * SECOND_MS;

pub struct Backend {
    client: IngestClient,
    cluster: Option<String>,
    pub node: String,
}

impl Backend {
    pub fn new(url: &str, node: &str, variables: &Variables) -> Result<Self> {
        let client = IngestClient::new(
            url,
            "TOKEN",
            concat!("fleetwatch-agent/", env!("CARGO_PKG_VERSION")),
            variables,
        )?;
        let name = if variables.text("CLUSTER").is_some() { "CLUSTER" } else { "CUSTOMER" };
        let cluster = variables.text(name).map(str::to_owned);
        ensure!(
            cluster.iter().all(|id| HeaderValue::from_str(id).is_ok()),
            variables.invalid(name, "give the cluster's id")
        );
        Ok(Self { client, cluster, node: node.to_owned() })
    }

    /// Unless it is an address.
    pub fn host_name(&self) -> Option<&str> {
        self.client.url.domain()
    }

    fn request(&self, format: Format) -> Result<RequestBuilder> {
        let mut request = (self.client.post(format.path())?.timeout(TIMEOUT))
            .header(CONTENT_TYPE, "application/x-protobuf")
            .header(NODE_HEADER, &self.node);
        if let Format::RemoteWrite = format {
            request = request
                .header(CONTENT_ENCODING, "snappy")
                .header("X-Prometheus-Remote-Write-Version", "0.1.0");
        }
        if let Some(cluster) = &self.cluster {
            request = request.header("X-Scope-OrgID", cluster);
        }
        Ok(request)
    }

    async fn send(&self, request: RequestBuilder, clock: &Clock) -> Result<Response> {
        let started = Instant::now();
        let response = request.send().await?;
        clock.set(
            response.headers().get(DATE).and_then(|date| date.to_str().ok()),
            started.elapsed(),
        );
        Ok(response)
    }

    /// Never returns.
    pub(super) async fn drain(
        &self,
        queue: &Queue,
        format: Format,
        clock: &Clock,
        requests: &mpsc::Sender<Request>,
    ) {
        let (mut pause, mut last_error) = (FIRST_RETRY, String::new());
        loop {
            let (id, entry) = queue.front().await;
            match self.deliver(queue, id, entry, format, clock).await {
                Ok(asked) => {
                    queue.remove(id).await;
                    asked.into_iter().for_each(|request| drop(requests.try_send(request)));
                    if !std::mem::take(&mut last_error).is_empty() {
                        tracing::info!(?format, "the backend takes data again");
                    }
                    pause = FIRST_RETRY;
                }
                Err(error) => {
                    let error = format!("{error:#}");
                    if error != last_error {
                        tracing::warn!(
                            ?format,
                            error,
                            "cannot ship; keeping the data and trying again"
                        );
                    }
                    tokio::time::sleep(pause.mul_f64(rand::random_range(0.5..1.0))).await;
                    (pause, last_error) = ((pause * 2).min(LONGEST_RETRY), error);
                }
            }
        }
    }

    /// An error is one that may pass. That includes a refused token or address, which an operator can put right.
    async fn deliver(
        &self,
        queue: &Queue,
        id: u64,
        mut entry: Entry,
        format: Format,
        clock: &Clock,
    ) -> Result<Vec<Request>> {
        if !clock.is_confirmed() {
            self.send(self.client.get("healthz")?.timeout(TIMEOUT), clock).await?;
        }
        // It has never been sent. Its new times are saved first, so that every try is the same.
        if let Some(assumed_ms) =
            entry.assumed_boot_ms.take().filter(|_| entry.boot_id == clock.boot_id)
            && let shift_ms = clock.boot_ms() - assumed_ms
            && shift_ms.abs() > NOTABLE_SHIFT_MS
            && let Some(body) = format.shifted(&entry.body, shift_ms)
        {
            entry.body = body;
            queue.replace(id, entry.clone()).await;
        }
        let response = self.send(self.request(format)?.body(entry.body), clock).await?;
        let asked = response
            .headers()
            .get_all(REQUEST_HEADER)
            .iter()
            .filter_map(|value| value.to_str().ok()?.parse().ok());
        let (asked, status) = (asked.collect(), response.status());
        if !status.is_success() {
            let answer = format!("{status}: {}", first_words(response).await);
            match status.as_u16() {
                400 | 413 | 415 if !answer.contains("HTTPS") => queue.count_drop(&answer),
                _ => bail!("the backend answered {answer}"),
            }
        }
        Ok(asked)
    }
}

async fn first_words(mut response: Response) -> String {
    let start = response.chunk().await.ok().flatten().unwrap_or_default();
    String::from_utf8_lossy(&start[..start.len().min(300)]).trim().to_owned()
}
