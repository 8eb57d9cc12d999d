//! Which node, GPU and pod a series is about, however its exporter and scraper label it.

use foldhash::HashMap;
use model::{Labels, Series, is_stale};

/// The metrics that [`NodeNames::learn`] reads.
pub const NAMING_METRICS: [&str; 3] = ["kube_node_info", "kube_pod_info", "node_uname_info"];

/// Prometheus's own bound on how old a sample may be and still count.
pub const FRESH_MS: i64 = 5 * model::time::MINUTE_MS;

pub fn first_of<'a>(labels: &'a Labels, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| labels.get(name))
}

pub fn namespace_of(labels: &Labels) -> &str {
    first_of(labels, &["exported_namespace", "pod_namespace", "namespace"]).unwrap_or("default")
}

pub fn slurm_job_of(labels: &Labels) -> Option<&str> {
    metric_catalog::slurm_job(|name| labels.get(name))
}

/// The namespace and name of the pod or Slurm job that a series describes. A plain `pod` may be the exporter's own.
pub fn pod_of(labels: &Labels) -> Option<(&str, &str)> {
    if let Some(id) = slurm_job_of(labels) {
        return Some((metric_catalog::SLURM_NAMESPACE, id));
    }
    let is_exporter = |pod: &str| {
        !labels.name().starts_with("kube_")
            && (pod.contains("dcgm-exporter") || pod.contains("metrics-exporter"))
    };
    let pod = first_of(labels, &["exported_pod", "pod_name"])
        .or_else(|| labels.get("pod").filter(|pod| !is_exporter(pod)))?;
    Some((namespace_of(labels), pod))
}

/// A GPU's place in its node, which outlasts a replacement.
pub fn gpu_of(labels: &Labels) -> Option<&str> {
    first_of(labels, &["gpu", "gpu_id", "device"]).or_else(|| uuid_of(labels))
}

pub fn uuid_of(labels: &Labels) -> Option<&str> {
    first_of(labels, &["UUID", "uuid", "gpu_uuid"])
}

/// Whether a kube-state-metrics series is about `nvidia.com/gpu` or `amd.com/gpu`.
pub fn counts_gpus(labels: &Labels) -> bool {
    labels.get("resource").is_some_and(|resource| resource.ends_with("_com_gpu"))
}

/// Neither a stale marker nor one of the blanks that DCGM gives for a value that it lacks.
pub fn is_reading(value: f64) -> bool {
    value.is_finite()
        && value < 9.2e18
        && !(2_147_483_632.0..=2_147_483_635.0).contains(&value)
        && !(140_737_488_355_328.0..=140_737_488_355_331.0).contains(&value)
}

/// The times of a series' first and last samples, and whether its scraper ended it.
pub fn span_of(series: &Series) -> Option<(i64, i64, bool)> {
    let (first, last) = (series.samples.first()?, series.samples.last()?);
    Some((first.time_ms, last.time_ms, is_stale(last.value)))
}

/// The other names that a cluster's nodes go by: addresses, and the pods of their exporters.
#[derive(Debug, Clone, Default)]
pub struct NodeNames(HashMap<String, String>);

impl NodeNames {
    pub fn learn(series: &[Series]) -> Self {
        let mut names = Self::default();
        for labels in series.iter().map(|series| &series.labels) {
            let node = first_of(labels, &["exported_node", "node"]);
            let aliases = match labels.name() {
                "kube_node_info" => [node, labels.get("internal_ip"), None, None],
                "kube_pod_info" => [
                    node,
                    labels.get("host_ip"),
                    labels.get("pod_ip"),
                    pod_of(labels).map(|pod| pod.1),
                ],
                _ => continue,
            };
            for (alias, node) in aliases.into_iter().filter_map(|alias| alias.zip(node)) {
                names.0.insert(alias.to_owned(), node.to_owned());
            }
        }
        // A host whose own name Kubernetes does not use is known by a pod on one of its GPUs.
        for labels in series.iter().map(|series| &series.labels) {
            if let Some(hostname) = first_of(labels, &["Hostname", "hostname"])
                && !names.0.contains_key(hostname)
                && let Some(node) = pod_of(labels).and_then(|pod| names.0.get(pod.1))
            {
                names.0.insert(hostname.to_owned(), node.clone());
            }
        }
        for labels in series.iter().map(|series| &series.labels) {
            if labels.name() == "node_uname_info"
                && let (Some(host), Some(name)) = (host_of(labels), labels.get("nodename"))
            {
                let node = names.0.get(name).map_or(name, String::as_str).to_owned();
                names.0.entry(host.to_owned()).or_insert(node);
            }
        }
        names
    }

    /// The node that has this address, or a pod with it.
    pub fn node_at(&self, address: &str) -> Option<&str> {
        self.0.get(address).map(String::as_str)
    }

    pub fn node_of<'a>(&'a self, labels: &'a Labels) -> Option<&'a str> {
        if labels.name().starts_with("kube_") {
            let of_pod = || Some(self.0.get(pod_of(labels)?.1)?.as_str());
            return first_of(labels, &["exported_node", "node"]).or_else(of_pod);
        }
        let named = ["kubernetes_node", "node", "node_name", "k8s_node_name", "nodename"];
        let known = |alias: Option<&str>| Some(self.0.get(alias?)?.as_str());
        let (hostname, host) = (first_of(labels, &["Hostname", "hostname"]), host_of(labels));
        first_of(labels, &named)
            .or_else(|| known(hostname))
            .or_else(|| known(host))
            .or(hostname)
            .or_else(|| known(labels.get("pod")))
            .or(host)
    }
}

/// The scraped address without its port.
fn host_of(labels: &Labels) -> Option<&str> {
    let instance = labels.get("instance")?;
    Some(instance.rsplit_once(':').map_or(instance, |(host, _)| host).trim_matches(['[', ']']))
}
