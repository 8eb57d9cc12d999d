//! Reads the agent's Node, and writes its conditions.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{Node, NodeCondition};
use kube::api::{Api, GetParams, Patch, PatchParams};
use model::Labels;
use node_checks::{Condition, Status};
use serde_json::{Value, json};

const TIMEOUT: Duration = Duration::from_secs(10);

/// What the agent needs of its Node.
#[derive(Debug, Default)]
pub struct NodeView {
    /// Its rack, pool and the like.
    pub place: Labels,
    pub labels: BTreeMap<String, String>,
    pub kubelet_version: String,
    pub allocatable_amd_gpus: u64,
    /// An operator is resetting the GPUs or replacing their driver.
    pub wants_driver_released: bool,
    /// When the remediation controller began a reset that has succeeded.
    pub gpus_reset_ms: Option<i64>,
    /// Those with our prefix, by type.
    conditions: BTreeMap<String, NodeCondition>,
}

impl NodeView {
    fn of(node: Node, prefix: &str) -> Self {
        let (labels, status) =
            (node.metadata.labels.unwrap_or_default(), node.status.unwrap_or_default());
        let annotations = node.metadata.annotations.unwrap_or_default();
        let ours = status
            .conditions
            .into_iter()
            .flatten()
            .filter(|condition| condition.type_.starts_with(prefix));
        Self {
            place: faults::topology_labels(&Labels::new(&labels)),
            allocatable_amd_gpus: status
                .allocatable
                .and_then(|all| all.get("amd.com/gpu")?.0.parse().ok())
                .unwrap_or(0),
            wants_driver_released: in_cluster::is_paused_by_gpu_operator(&labels)
                || annotations.contains_key(&format!("{prefix}release-gpus")),
            gpus_reset_ms: annotations
                .get(&format!("{prefix}gpus-reset-at"))
                .and_then(|time| model::time::parse(time).ok()),
            conditions: ours.map(|condition| (condition.type_.clone(), condition)).collect(),
            kubelet_version: status.node_info.unwrap_or_default().kubelet_version,
            labels,
        }
    }

    /// Each with the time at which it became True.
    pub fn faults(&self) -> impl Iterator<Item = (Condition, Option<i64>)> {
        self.conditions.values().filter(|condition| condition.status == "True").map(|condition| {
            let fault = Condition {
                name: condition.type_.clone(),
                status: Status::True,
                reason: condition.reason.clone().unwrap_or_default(),
                message: condition.message.clone().unwrap_or_default(),
            };
            (fault, condition.last_transition_time.as_ref().map(|time| time.0.as_millisecond()))
        })
    }

    /// The entries of a strategic merge patch that make the Node's conditions these. Empty if they are, unless a
    /// heartbeat is due. A check that is off loses its condition, which nobody would clear.
    pub fn changes(
        &self,
        conditions: &[Condition],
        prefix: &str,
        is_heartbeat: bool,
        now_ms: i64,
    ) -> Vec<Value> {
        let now = json!(model::time::format(now_ms - now_ms % 1000));
        let mut entries = Vec::new();
        for Condition { name, status, reason, message } in conditions {
            let same = self.conditions.get(name).filter(|old| old.status == status.to_string());
            if is_heartbeat
                || same.is_none_or(|old| {
                    (old.reason.as_ref(), old.message.as_ref()) != (Some(reason), Some(message))
                })
            {
                let since = same
                    .and_then(|old| old.last_transition_time.as_ref())
                    .map_or(now.clone(), |time| json!(time));
                entries.push(json!({
                    "type": name, "status": status, "reason": reason, "message": message,
                    "lastHeartbeatTime": now, "lastTransitionTime": since,
                }));
            }
        }
        let all = node_checks::condition_names().map(|name| format!("{prefix}{name}"));
        let unused = all.filter(|name| {
            self.conditions.contains_key(name) && conditions.iter().all(|it| it.name != *name)
        });
        entries.extend(unused.map(|name| json!({"type": name, "$patch": "delete"})));
        entries
    }
}

pub struct NodeClient {
    api: Api<Node>,
    name: String,
    prefix: String,
}

impl NodeClient {
    pub fn new(client: kube::Client, name: &str, prefix: &str) -> Self {
        Self { api: Api::all(client), name: name.to_owned(), prefix: prefix.to_owned() }
    }

    /// From the API server's cache, which spares etcd.
    pub async fn get(&self) -> Result<NodeView> {
        self.view(self.api.get_with(&self.name, &GetParams::any()))
            .await
            .context("cannot read the Node")
    }

    /// Any other kind of patch would erase the conditions that it does not list.
    pub async fn patch(&self, entries: Vec<Value>) -> Result<NodeView> {
        let patch = Patch::Strategic(json!({"status": {"conditions": entries}}));
        self.view(self.api.patch_status(&self.name, &PatchParams::default(), &patch))
            .await
            .context("cannot set the Node's conditions")
    }

    async fn view(&self, request: impl Future<Output = kube::Result<Node>>) -> Result<NodeView> {
        let node = tokio::time::timeout(TIMEOUT, request).await?.map_err(|error| match error {
            kube::Error::Api(status) => anyhow::Error::msg(status.message),
            error => error.into(),
        });
        Ok(NodeView::of(node?, &self.prefix))
    }
}
