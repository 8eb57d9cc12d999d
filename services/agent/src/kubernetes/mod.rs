//! The agent's Node, and the pods on it.

pub mod node;
pub mod pods;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use kube::config::{KubeConfigOptions, Kubeconfig};
use node_checks::Variables;

/// `None` outside Kubernetes. A user's own `~/.kube/config` is never picked up.
pub async fn client(
    kubeconfig: Option<&Path>,
    variables: &Variables,
) -> Result<Option<kube::Client>> {
    let mut config = match kubeconfig {
        Some(path) => {
            let options = KubeConfigOptions {
                context: variables.text("KUBE_CONTEXT").map(str::to_owned),
                ..Default::default()
            };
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
    config.default_retry = false;
    Ok(Some(config.try_into()?))
}
