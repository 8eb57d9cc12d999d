//! Watches the node's pods, and keeps of each only what names a GPU process's owner.

use futures_util::StreamExt;
use k8s_openapi::api::core::v1::{self, Container};
use kube::Api;
use kube::runtime::{WatchStreamExt, watcher};
use node_checks::processes::{GpuRequest, Pod, Pods};

const PAGE_SIZE: u32 = 20;

/// Gives `update` all the pods whenever they change. With `namespaces`, only those pods' names may leave the node.
pub async fn watch(
    client: kube::Client,
    node: &str,
    namespaces: &[String],
    mut update: impl FnMut(&Pods),
) {
    let config = watcher::Config::default()
        .fields(&format!("spec.nodeName={node}"))
        .page_size(PAGE_SIZE)
        .any_semantic();
    let mut events = std::pin::pin!(watcher(Api::<v1::Pod>::all(client), config).default_backoff());
    let mut pods = Pods::new();
    while let Some(event) = events.next().await {
        match event {
            Err(error) => tracing::warn!(%error, "cannot watch the node's pods"),
            Ok(watcher::Event::Init) => pods.clear(),
            Ok(watcher::Event::InitApply(pod)) => apply(&mut pods, pod, namespaces),
            Ok(watcher::Event::InitDone) => update(&pods),
            Ok(watcher::Event::Apply(pod)) => {
                apply(&mut pods, pod, namespaces);
                update(&pods);
            }
            Ok(watcher::Event::Delete(pod)) => {
                pods.remove(&pod.metadata.uid.unwrap_or_default());
                update(&pods);
            }
        }
    }
}

fn apply(pods: &mut Pods, pod: v1::Pod, namespaces: &[String]) {
    let (metadata, spec, status) =
        (pod.metadata, pod.spec.unwrap_or_default(), pod.status.unwrap_or_default());
    // A static pod's cgroup has the hash of its file, and not the UID of its mirror.
    let mirror = metadata.annotations.and_then(|mut all| all.remove("kubernetes.io/config.mirror"));
    let uid = mirror
        .filter(|_| metadata.owner_references.iter().flatten().any(|it| it.kind == "Node"))
        .or(metadata.uid)
        .unwrap_or_default();
    if matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")) {
        pods.remove(&uid);
        return;
    }
    let statuses =
        [status.container_statuses, status.init_container_statuses].into_iter().flatten().flatten();
    let namespace = metadata.namespace.unwrap_or_default();
    let pod = Pod {
        is_shared: namespaces.is_empty() || namespaces.contains(&namespace),
        can_test_dns: metadata
            .owner_references
            .iter()
            .flatten()
            .any(|owner| owner.kind == "DaemonSet")
            && spec.host_network != Some(true)
            && spec.dns_policy.as_deref() == Some("ClusterFirst"),
        namespace,
        name: metadata.name.unwrap_or_default(),
        containers: statuses
            .filter_map(|it| Some((it.container_id?.rsplit('/').next()?.to_owned(), it.name)))
            .collect(),
        request: match request(spec.containers.iter().chain(spec.init_containers.iter().flatten()))
        {
            GpuRequest::None if spec.resource_claims.is_some() => GpuRequest::Share,
            request => request,
        },
    };
    pods.insert(uid, pod);
}

fn request<'a>(containers: impl Iterator<Item = &'a Container>) -> GpuRequest {
    let limits =
        containers.filter_map(|container| container.resources.as_ref()?.limits.as_ref()).flatten();
    let mut count = 0_usize;
    for (name, amount) in limits.filter(|(name, amount)| in_cluster::asks_for_gpus(name, &amount.0))
    {
        let is_counted =
            matches!(name.as_str(), "nvidia.com/gpu" | "nvidia.com/gpu.shared" | "amd.com/gpu")
                || name.contains("/mig-");
        match amount.0.parse() {
            Ok(amount) if is_counted => count = count.saturating_add(amount),
            _ => return GpuRequest::Share,
        }
    }
    if count == 0 { GpuRequest::None } else { GpuRequest::Count(count) }
}
