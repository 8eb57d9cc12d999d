//! Power control through a node's BMC.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use remediation::Outcome;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_SYSTEMS: usize = 64;
const RESET: &str = "#ComputerSystem.Reset";

pub struct Bmc {
    client: reqwest::Client,
    url: Url,
    login: (String, String),
    /// The node's, by which the system is told from any other.
    system_uuid: String,
}

impl Bmc {
    /// From the keys of the customer's Secret.
    pub fn new(secret: &BTreeMap<String, String>, system_uuid: &str) -> Result<Self> {
        let field = |name| {
            secret
                .get(name)
                .map(|text| text.trim())
                .with_context(|| format!("the BMC's Secret has no {name}"))
        };
        let address = field("address")?;
        let url = Url::parse(&if address.contains("://") {
            address.into()
        } else {
            format!("https://{address}")
        })?;
        let mut client = reqwest::Client::builder()
            .timeout(TIMEOUT)
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none());
        if let Ok(pem) = field("ca.crt") {
            // A BMC's own certificate seldom names its address.
            let roots = reqwest::Certificate::from_pem_bundle(pem.as_bytes())?;
            client = client.tls_certs_only(roots).tls_danger_accept_invalid_hostnames(true);
        }
        let login = (field("username")?.to_owned(), field("password")?.to_owned());
        Ok(Self { client: client.build()?, url, login, system_uuid: system_uuid.to_lowercase() })
    }

    /// Whatever a BMC's links say, the password goes only to its own address.
    fn request(&self, method: Method, path: &Value) -> Result<RequestBuilder> {
        let mut url = self.url.clone();
        url.set_path(path.as_str().context("the BMC's answer lacks a link")?);
        Ok(self.client.request(method, url).basic_auth(&self.login.0, Some(&self.login.1)))
    }

    async fn get(&self, path: &Value) -> Result<Value> {
        let read =
            async |request: RequestBuilder| request.send().await?.error_for_status()?.json().await;
        Ok(read(self.request(Method::GET, path)?).await.map_err(reqwest::Error::without_url)?)
    }

    async fn system(&self) -> Result<Value> {
        let systems = self.get(&json!("/redfish/v1/Systems")).await?;
        for member in systems["Members"].as_array().into_iter().flatten().take(MAX_SYSTEMS) {
            let system = self.get(&member["@odata.id"]).await?;
            if system["UUID"]
                .as_str()
                .is_some_and(|uuid| !uuid.is_empty() && uuid.to_lowercase() == self.system_uuid)
            {
                return Ok(system);
            }
        }
        bail!("the BMC has no system with the node's UUID")
    }

    /// With no answer it may or may not have happened, which is an error.
    async fn reset(&self, system: &Value, kind: &str) -> Result<Outcome> {
        let request = self
            .request(Method::POST, &system["Actions"][RESET]["target"])?
            .json(&json!({"ResetType": kind}));
        let status = request.send().await.map_err(reqwest::Error::without_url)?.status();
        Ok(if status.is_success() {
            Outcome::Accepted
        } else {
            Outcome::Refused(format!("the BMC answered {status} to {kind}"))
        })
    }

    /// After `ForceOff`, [`Bmc::power_on`] does the rest.
    pub async fn power_cycle(self) -> Result<Outcome> {
        let system = match self.system().await {
            Ok(system) => system,
            Err(error) => return Ok(Outcome::Refused(format!("{error:#}"))),
        };
        let allowed = system["Actions"][RESET]["ResetType@Redfish.AllowableValues"].as_array();
        let kind = match allowed.is_none_or(|allowed| allowed.contains(&json!("ForceRestart"))) {
            _ if system["PowerState"] == "Off" => "On",
            true => "ForceRestart",
            false => "ForceOff",
        };
        self.reset(&system, kind).await
    }

    pub async fn power_on(self) -> Result<Outcome> {
        let system = self.system().await?;
        // A BMC that is already starting the system refuses.
        if system["PowerState"] == "Off" {
            self.reset(&system, "On").await?;
        }
        Ok(Outcome::Accepted)
    }
}
