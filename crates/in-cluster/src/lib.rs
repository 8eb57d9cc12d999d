//! What the agent and the remediation controller share: how they start, their clients, and how Kubernetes speaks of GPUs.

mod ingest;

use std::collections::BTreeMap;
use std::io::{IsTerminal, stderr};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
pub use ingest::IngestClient;
use kube::config::{KubeConfigOptions, Kubeconfig};
use node_checks::Variables;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

/// Sets up logs and TLS, and returns the settings.
pub fn start() -> Variables {
    let filter = EnvFilter::builder()
        .with_env_var("FLEETWATCH_LOG")
        .with_default_directive(LevelFilter::INFO.into());
    let logs =
        tracing_subscriber::fmt().with_env_filter(filter.from_env_lossy()).with_writer(stderr);
    let logs = logs.log_internal_errors(false);
    if stderr().is_terminal() {
        logs.init()
    } else {
        logs.json().flatten_event(true).init()
    }
    #[allow(deprecated, reason = "ring is the one provider that the workspace builds")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect()
}

/// `None` outside Kubernetes. A user's own `~/.kube/config` is never picked up.
pub async fn kube_client(
    kubeconfig: Option<&Path>,
    variables: &Variables,
) -> Result<Option<kube::Client>> {
    let mut config = match kubeconfig {
        Some(path) => {
            let context = variables.text("KUBE_CONTEXT").map(str::to_owned);
            let options = KubeConfigOptions { context, ..Default::default() };
            let read = async {
                kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await
            };
            read.await.with_context(|| format!("cannot use the kubeconfig {}", path.display()))?
        }
        None if variables.text("KUBERNETES_SERVICE_HOST").is_none() => return Ok(None),
        None => kube::Config::incluster().context("cannot use the pod's service account")?,
    };
    // HTTPS_PROXY is for the way out of the cluster.
    config.proxy_url = None;
    config.connect_timeout = Some(Duration::from_secs(5));
    // It would hold a refused eviction, and all behind it, through fifteen tries.
    config.default_retry = false;
    Ok(Some(config.try_into()?))
}

/// Of one of a container's limits.
pub fn asks_for_gpus(resource: &str, amount: &str) -> bool {
    (resource.contains("gpu") || resource.contains("/mig-")) && amount != "0"
}

/// By a Node's labels: the GPU Operator is changing its driver or its MIG layout.
pub fn is_paused_by_gpu_operator(labels: &BTreeMap<String, String>) -> bool {
    labels.iter().any(|(name, value)| {
        name.starts_with("nvidia.com/gpu.deploy.") && value.starts_with("paused-for")
    })
}
