//! A client of the backend's ingest port.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use node_checks::Variables;
use reqwest::RequestBuilder;
use url::Url;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

enum Token {
    Text(String),
    /// It is read for each request, so that a new token needs no restart.
    File(PathBuf),
}

pub struct IngestClient {
    client: reqwest::Client,
    pub url: Url,
    token: Option<Token>,
}

impl IngestClient {
    /// The token is in the variable `token`, or in the file that the same name with `_FILE` gives.
    pub fn new(url: &str, token: &str, user_agent: &str, variables: &Variables) -> Result<Self> {
        let parsed = Url::parse(&format!("{}/", url.trim_end_matches('/'))).ok();
        let parsed = parsed.filter(|url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.query().is_none()
        });
        let url = parsed.context(
            "the ingest URL must be one such as https://ingest.example.com, with no user or query",
        )?;
        let from_file =
            variables.text(&format!("{token}_FILE")).map(|path| Token::File(path.into()));
        let token = from_file.or(variables.text(token).map(|text| Token::Text(text.into())));
        ensure!(
            token.is_none()
                || url.scheme() == "https"
                || model::network::is_private_host(url.host_str().unwrap_or_default()),
            "the token would cross the internet without TLS: use an https:// ingest URL"
        );
        let mut client = reqwest::Client::builder()
            .connect_timeout(CONNECT_TIMEOUT)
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
        let this = Self { client: client.user_agent(user_agent).build()?, url, token };
        this.post("")?.build().context("the token is not valid")?;
        Ok(this)
    }

    pub fn has_token(&self) -> bool {
        self.token.is_some()
    }

    /// Without the token.
    pub fn get(&self, path: &str) -> Result<RequestBuilder> {
        Ok(self.client.get(self.url.join(path)?))
    }

    pub fn post(&self, path: &str) -> Result<RequestBuilder> {
        let request = self.client.post(self.url.join(path.trim_start_matches('/'))?);
        Ok(match &self.token {
            None => request,
            Some(Token::Text(token)) => request.bearer_auth(token),
            Some(Token::File(path)) => {
                let token = std::fs::read_to_string(path);
                request.bearer_auth(
                    token
                        .with_context(|| format!("cannot read the token in {}", path.display()))?
                        .trim(),
                )
            }
        })
    }
}
