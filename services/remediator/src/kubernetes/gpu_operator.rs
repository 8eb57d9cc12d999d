//! NVIDIA's GPU Operator: its labels, and the toleration without which a tainted node offers no GPUs.

use std::collections::BTreeMap;

use anyhow::Result;
use kube::ResourceExt;
use kube::api::{ListParams, Patch, PatchParams};
use serde_json::{Value, json};

use super::nodes::TAINT;
use super::{Cluster, call, code_of};

/// Each keeps one of its pods that has the driver open on the node.
pub const DRIVER_CLIENTS: [&str; 4] = [
    "nvidia.com/gpu.deploy.device-plugin",
    "nvidia.com/gpu.deploy.dcgm",
    "nvidia.com/gpu.deploy.dcgm-exporter",
    "nvidia.com/gpu.deploy.gpu-feature-discovery",
];

/// Not before Ampere, nor an A100 behind NVSwitches, nor a virtual GPU.
pub fn supports_reset(labels: &BTreeMap<String, String>) -> bool {
    let label = |name: &str| labels.get(&format!("nvidia.com/{name}")).map_or("", String::as_str);
    !["kepler", "maxwell", "pascal", "volta", "turing"].contains(&label("gpu.family"))
        && !["A100-SXM", "A800-SXM", "GRID"].iter().any(|part| label("gpu.product").contains(part))
        && label("vgpu.present") != "true"
}

pub fn is_upgrading(labels: &BTreeMap<String, String>) -> bool {
    let state = labels.get("nvidia.com/gpu-driver-upgrade-state").map_or("", String::as_str);
    !["", "upgrade-done", "upgrade-required", "upgrade-failed"].contains(&state)
        || in_cluster::is_paused_by_gpu_operator(labels)
}

impl Cluster {
    /// Appends what is missing, as it is after each upgrade of that operator. Returns whether anything was.
    pub async fn ensure_tolerations(&self) -> Result<bool> {
        let api = self.custom("nvidia.com", "v1", "ClusterPolicy");
        let policies = match call(api.list(&ListParams::default())).await {
            Err(error) if code_of(&error) == Some(404) => return Ok(false),
            policies => policies?,
        };
        let mut was_missing = false;
        for policy in policies {
            let mut all: Vec<Value> = policy.data["spec"]["daemonsets"]["tolerations"]
                .as_array()
                .cloned()
                .unwrap_or_default();
            let before = all.len();
            for key in [self.settings.key(TAINT), "nvidia.com/gpu".to_owned()] {
                let covers = |it: &Value| {
                    it["operator"] == "Exists"
                        && it["key"].as_str().is_none_or(|own| own.is_empty() || own == key)
                        && it["effect"]
                            .as_str()
                            .is_none_or(|effect| ["", "NoSchedule"].contains(&effect))
                };
                if !all.iter().any(covers) {
                    all.push(json!({"key": key, "operator": "Exists", "effect": "NoSchedule"}));
                }
            }
            if all.len() > before {
                let metadata = json!({"resourceVersion": policy.resource_version()});
                let patch = Patch::Merge(
                    json!({"metadata": metadata, "spec": {"daemonsets": {"tolerations": all}}}),
                );
                call(api.patch(&policy.name_any(), &PatchParams::default(), &patch)).await?;
                was_missing = true;
            }
        }
        Ok(was_missing)
    }
}
