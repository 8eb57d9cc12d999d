//! Sends a queue's requests in order, each until the backend has taken or refused it.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use model::agent::{NODE_HEADER, REQUEST_HEADER, Request};
use model::time::SECOND_MS;
use node_checks::Variables;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, DATE, HeaderValue};
use reqwest::{RequestBuilder, Response};
use tokio::sync::mpsc;
use url::Url;

use super::queue::{Entry, Queue};
use super::wire::Format;
use crate::clock::Clock;

const TIMEOUT: Duration = Duration::from_secs(20);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(15);
/// A smaller error of the node's clock is left as it is.
const NOTABLE_SHIFT_MS: i64 = 5 * SECOND_MS;

enum Token {
    Text(String),
    /// It is read for each request, so that a new token needs no restart.
    File(PathBuf),
}

pub struct Backend {
    client: reqwest::Client,
    url: Url,
    cluster: Option<String>,
    token: Option<Token>,
    pub node: String,
}

impl Backend {
    pub fn new(url: &str, node: &str, variables: &Variables) -> Result<Self> {
        let parsed = Url::parse(&format!("{}/", url.trim_end_matches('/'))).ok();
        let parsed = parsed.filter(|url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.query().is_none()
        });
        let url = parsed.context(
            "the ingest URL must be one such as https://ingest.example.com, with no user or query",
        )?;
        let from_file = variables.text("TOKEN_FILE").map(|path| Token::File(path.into()));
        let token = from_file.or(variables.text("TOKEN").map(|text| Token::Text(text.into())));
        ensure!(
            token.is_none()
                || url.scheme() == "https"
                || model::network::is_private_host(url.host_str().unwrap_or_default()),
            "the token would cross the internet without TLS: use an https:// ingest URL"
        );
        let name = if variables.text("CLUSTER").is_some() { "CLUSTER" } else { "CUSTOMER" };
        let cluster = variables.text(name).map(str::to_owned);
        ensure!(
            cluster.iter().all(|id| HeaderValue::from_str(id).is_ok()),
            variables.invalid(name, "give the cluster's id")
        );
        let mut client = reqwest::Client::builder()
            .timeout(TIMEOUT)
            .connect_timeout(TIMEOUT / 4)
            .redirect(reqwest::redirect::Policy::none());
        if let Some(path) = variables.text("CA_FILE") {
            let roots = std::fs::read(path)
                .ok()
                .and_then(|pem| reqwest::Certificate::from_pem_bundle(&pem).ok());
            let roots = roots.filter(|roots| !roots.is_empty());
            client = client.tls_certs_merge(roots.ok_or_else(|| {
                variables.invalid("CA_FILE", "give a file of certificates in PEM")
            })?);
        } else if url.scheme() == "http" {
            client = client.tls_certs_only([]);
        }
        let client =
            client.user_agent(concat!("fleetwatch-agent/", env!("CARGO_PKG_VERSION"))).build()?;
        let backend = Self { client, url, cluster, token, node: node.to_owned() };
        backend.request(Format::RemoteWrite)?.build().context("the token is not valid")?;
        Ok(backend)
    }

    /// Unless it is an address.
    pub fn host_name(&self) -> Option<&str> {
        self.url.domain()
    }

    fn request(&self, format: Format) -> Result<RequestBuilder> {
        let mut request = (self.client.post(self.url.join(format.path())?))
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
        Ok(match &self.token {
            None => request,
            Some(Token::Text(token)) => request.bearer_auth(token),
            Some(Token::File(path)) => {
                let token = std::fs::read_to_string(path);
                request.bearer_auth(
                    token
                        .with_context(|| format!("cannot read TOKEN_FILE {}", path.display()))?
                        .trim(),
                )
            }
        })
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
            self.send(self.client.get(self.url.join("healthz")?), clock).await?;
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
