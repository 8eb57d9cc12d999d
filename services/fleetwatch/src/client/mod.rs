//! Calls the API: a server's, or the same routes in this process.

mod target;

use std::fmt::{self, Display};
use std::io::Write;

use anyhow::{Context, Result, bail};
use axum::body::{Body, Bytes};
use axum::http::{HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::BodyExt;
use model::Page;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
pub use target::{Needs, Target};
use tower::ServiceExt;
use url::Url;

use crate::output;

/// A route's path, with each argument escaped as one segment.
macro_rules! api_path {
    ($template:literal $(, $segment:expr)*) => {
        &format!($template $(, percent_encoding::utf8_percent_encode(&$segment.to_string(), $crate::client::ESCAPED))*)
    };
}
pub(crate) use api_path;

pub const ESCAPED: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC.remove(b'-');

enum Transport {
    Http { client: reqwest::Client, url: Url, token: String },
    InProcess(axum::Router),
}

pub struct Client {
    transport: Transport,
    /// Print answers as they came.
    pub json: bool,
}

/// What the API refused, in its own words.
#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    pub message: String,
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}

pub fn has_status(error: &anyhow::Error, status: StatusCode) -> bool {
    error.downcast_ref::<Refusal>().is_some_and(|refusal| refusal.status == status)
}

#[must_use]
pub struct Call<'a> {
    client: &'a Client,
    method: Method,
    path: String,
    query: Vec<(String, String)>,
    body: Result<Vec<u8>>,
    if_match: Option<HeaderValue>,
}

pub struct Answer {
    pub status: StatusCode,
    pub body: Bytes,
    pub etag: Option<HeaderValue>,
}

impl Answer {
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body)
            .context("cannot read the answer: is this a fleetwatch server of the same release?")
    }
}

impl Client {
    pub fn call(&self, method: Method, path: &str) -> Call<'_> {
        Call {
            client: self,
            method,
            path: path.to_owned(),
            query: Vec::new(),
            body: Ok(Vec::new()),
            if_match: None,
        }
    }

    pub fn get(&self, path: &str) -> Call<'_> {
        self.call(Method::GET, path)
    }

    pub fn post(&self, path: &str) -> Call<'_> {
        self.call(Method::POST, path)
    }

    pub fn patch(&self, path: &str) -> Call<'_> {
        self.call(Method::PATCH, path)
    }

    pub fn delete(&self, path: &str) -> Call<'_> {
        self.call(Method::DELETE, path)
    }

    /// Prints an answer as JSON, or through `show`.
    pub fn show<T: DeserializeOwned>(
        &self,
        answer: &Answer,
        show: impl FnOnce(T) -> Result<()>,
    ) -> Result<()> {
        match self.json {
            true => output::pretty_json(&answer.body),
            false => show(answer.read()?),
        }
    }

    async fn send(&self, request: Request<Vec<u8>>) -> Result<Response<Body>> {
        match &self.transport {
            Transport::InProcess(router) => {
                Ok(router.clone().oneshot(request.map(Body::from)).await?)
            }
            Transport::Http { client, url, token } => {
                let (parts, body) = request.into_parts();
                let request = client.request(
                    parts.method,
                    format!("{}{}", url.as_str().trim_end_matches('/'), parts.uri),
                );
                let response =
                    request.headers(parts.headers).bearer_auth(token).body(body).send().await;
                let response = response
                    .map_err(reqwest::Error::without_url)
                    .with_context(|| format!("cannot reach {url}"))?;
                Ok(Response::<reqwest::Body>::from(response).map(Body::new))
            }
        }
    }
}

impl Call<'_> {
    /// Takes the fields of a struct or map. A null one is left out, and a list is repeated.
    pub fn query(mut self, fields: impl Serialize) -> Self {
        match serde_json::to_value(fields) {
            Ok(fields) => {
                for (name, value) in
                    fields.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
                {
                    let values =
                        value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                    let text = |value: &Value| {
                        value.as_str().map_or_else(|| value.to_string(), str::to_owned)
                    };
                    self.query.extend(values.iter().map(|value| (name.clone(), text(value))));
                }
            }
            Err(error) => self.body = Err(error.into()),
        }
        self
    }

    pub fn json(self, body: impl Serialize) -> Self {
        Self { body: self.body.and(serde_json::to_vec(&body).map_err(Into::into)), ..self }
    }

    pub fn text(self, body: &str) -> Self {
        Self { body: self.body.map(|_| body.into()), ..self }
    }

    pub fn if_match(self, read: &Answer) -> Self {
        Self { if_match: read.etag.clone(), ..self }
    }

    async fn start(self) -> Result<Response<Body>> {
        let query =
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.query).finish();
        let uri = if query.is_empty() { self.path } else { format!("{}?{query}", self.path) };
        let mut request = Request::builder().method(self.method).uri(uri).body(self.body?)?;
        request.headers_mut().extend(self.if_match.map(|tag| (header::IF_MATCH, tag)));
        let response = self.client.send(request).await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = axum::body::to_bytes(response.into_body(), 1 << 20).await.unwrap_or_default();
        let said = serde_json::from_slice::<Value>(&body)
            .ok()
            .and_then(|json| Some(json["error"].as_str()?.to_owned()));
        let message = said.unwrap_or_else(|| {
            format!("the server answered {status}: is this the URL of fleetwatch's API?")
        });
        bail!(Refusal { status, message })
    }

    pub async fn send(self) -> Result<Answer> {
        let _spinner = output::progress("waiting for the answer", "{spinner} {msg} {elapsed}");
        let (parts, body) = self.start().await?.into_parts();
        let body = body.collect().await.context("the answer was cut short")?.to_bytes();
        Ok(Answer { status: parts.status, body, etag: parts.headers.get(header::ETAG).cloned() })
    }

    pub async fn read<T: DeserializeOwned>(self) -> Result<T> {
        self.send().await?.read()
    }

    /// For an answer of any length.
    pub async fn download(self, what: &str, out: &mut impl Write) -> Result<()> {
        let progress = output::progress(what, "{spinner} {msg} {bytes} {elapsed}");
        let mut body = self.start().await?.into_body();
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame.with_context(|| format!("{what} was cut short"))?.into_data()
            else {
                continue;
            };
            output::write(out, &data)?;
            progress.inc(data.len() as u64);
        }
        Ok(out.flush()?)
    }

    pub async fn show<T: DeserializeOwned>(self, show: impl FnOnce(T) -> Result<()>) -> Result<()> {
        let client = self.client;
        client.show(&self.send().await?, show)
    }

    pub async fn show_json(self) -> Result<()> {
        output::pretty_json(&self.send().await?.body)
    }

    /// For a list.
    pub async fn show_all<T: DeserializeOwned>(
        self,
        show: impl FnOnce(Vec<T>) -> Result<()>,
    ) -> Result<()> {
        self.show(|page: Page<T>| {
            show(page.items)?;
            page.next.map_or(Ok(()), |_| output::line("(there are more: raise --limit)"))
        })
        .await
    }

    pub async fn table<T: DeserializeOwned, const N: usize>(
        self,
        header: [&str; N],
        row: impl Fn(T) -> [String; N],
    ) -> Result<()> {
        self.show_all(|items| output::table(header, items.into_iter().map(row))).await
    }

    /// For a route that answers with no body.
    pub async fn confirm(self, text: impl Display) -> Result<()> {
        let json = self.client.json;
        self.send().await?;
        if json { output::line("{}") } else { output::line(text) }
    }
}
