//! The API server, and what its objects mean to the state machine.

pub mod gpu_operator;
pub mod lease;
pub mod nodes;
pub mod pods;
pub mod pools;
pub mod remediations;
mod templates;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};
use serde_json::{Value, json};

use crate::settings::Settings;

const GROUP: &str = "fleetwatch.trainy.ai";
const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Cluster {
    pub client: kube::Client,
    pub settings: Settings,
    /// Where our pods are. `None` is anywhere, for a person whose kubeconfig has another namespace.
    pub pod_namespace: Option<String>,
}

impl Cluster {
    pub fn new(client: kube::Client, settings: Settings) -> Self {
        Self { pod_namespace: Some(client.default_namespace().to_owned()), client, settings }
    }

    fn custom(&self, group: &str, version: &str, kind: &str) -> Api<DynamicObject> {
        Api::all_with(
            self.client.clone(),
            &ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind)),
        )
    }

    /// In our own namespace.
    pub async fn secret(&self, name: &str) -> Result<BTreeMap<String, String>> {
        let secret = call(Api::<Secret>::default_namespaced(self.client.clone()).get(name)).await?;
        let text = |(name, value): (String, k8s_openapi::ByteString)| {
            (name, String::from_utf8_lossy(&value.0).into_owned())
        };
        Ok(secret.data.into_iter().flatten().map(text).collect())
    }
}

/// The API server's own refusal.
#[derive(Debug)]
pub struct Refusal {
    pub code: u16,
    pub message: String,
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}

pub fn code_of(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref::<Refusal>().map(|refusal| refusal.code)
}

async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    let outcome =
        tokio::time::timeout(TIMEOUT, request).await.context("the API server does not answer")?;
    outcome.map_err(|error| match error {
        kube::Error::Api(status) => Refusal { code: status.code, message: status.message }.into(),
        error => error.into(),
    })
}

/// A `status.conditions` that says whether a custom resource can be used, and if not, why.
fn validity(problem: Option<&str>) -> Value {
    let (status, reason) =
        if problem.is_some() { ("False", "Invalid") } else { ("True", "Accepted") };
    json!([{"type": "Valid", "status": status, "reason": reason, "message": problem.unwrap_or_default()}])
}
