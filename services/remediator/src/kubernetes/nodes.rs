//! Reads a Node, and changes our marks on it.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::api::core::v1::{self, Taint};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::ResourceExt;
use kube::api::{Api, Patch, PatchParams};
use model::time::Time;
use node_checks::Vendor;
use remediation::{Condition, Marks, Node};
use serde_json::{Map, json};

use super::gpu_operator::{self, DRIVER_CLIENTS};
use super::pools::Pools;
use super::{Cluster, call};

pub const TAINT: &str = "node-state";
const CORDONED: &str = "cordoned";
const HOLD: &str = "hold";
const REPAIRED: &str = "repaired";
const HISTORY: &str = "repair-history";
/// The agent reads these two. Our value of the first has the labels that are to be put back.
const RELEASE: &str = "release-gpus";
const RESET_AT: &str = "gpus-reset-at";
const CONTROL_PLANE: [&str; 2] =
    ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];

/// All that is kept of a Node, which is many times as large.
#[derive(Debug, Clone, PartialEq)]
pub struct Member {
    pub node: Node,
    pub pool: Option<String>,
}

impl Cluster {
    pub fn nodes(&self) -> Api<v1::Node> {
        Api::all(self.client.clone())
    }

    pub async fn node(&self, name: &str) -> Result<Option<v1::Node>> {
        call(self.nodes().get_opt(name)).await
    }

    /// Fails if the node has been tainted under another prefix, whose marks we would leave behind.
    pub async fn check_prefix(&self, name: &str) -> Result<()> {
        for taint in self.node(name).await?.and_then(|node| node.spec?.taints).unwrap_or_default() {
            let other = taint
                .key
                .strip_suffix(&format!("/{TAINT}"))
                .filter(|_| taint.key != self.settings.key(TAINT));
            if let Some(prefix) = other {
                anyhow::bail!(
                    "node {name} has the taint {}: set CONDITION_PREFIX={prefix}",
                    taint.key
                );
            }
        }
        Ok(())
    }

    pub fn member(&self, object: &v1::Node, pools: &Pools) -> Member {
        let (settings, labels, status) = (&self.settings, object.labels(), object.status.as_ref());
        let selects = |selector: &BTreeMap<_, _>| {
            selector.iter().all(|(name, value)| labels.get(name) == Some(value))
        };
        let is_worker = CONTROL_PLANE.iter().all(|name| !labels.contains_key(*name));
        let pool = pools.iter().find(|(_, pool)| is_worker && selects(&pool.node_selector));
        let gpus = |all: Option<&BTreeMap<String, Quantity>>| {
            all?.get(settings.gpu_resource())?.0.parse().ok()
        };
        let capacity = gpus(status.and_then(|it| it.capacity.as_ref()));
        let mut node = Node {
            name: object.name_any(),
            uid: object.uid().unwrap_or_default(),
            boot_id: status
                .and_then(|it| it.node_info.as_ref())
                .map(|info| info.boot_id.clone())
                .unwrap_or_default(),
            gpu_capacity: pool.and_then(|(_, pool)| pool.expected_gpus).or(capacity).unwrap_or(0),
            allocatable_gpus: gpus(status.and_then(|it| it.allocatable.as_ref())).unwrap_or(0),
            supports_reset: settings.vendor == Vendor::Nvidia
                && gpu_operator::supports_reset(labels),
            is_upgrading_driver: gpu_operator::is_upgrading(labels),
            marks: self.marks(object),
            ..Node::default()
        };
        for condition in status.and_then(|it| it.conditions.as_ref()).into_iter().flatten() {
            let is_true = condition.status.to_lowercase().parse().ok();
            if condition.type_ == "Ready" {
                node.is_ready = is_true == Some(true);
                node.ready_changed_ms =
                    condition.last_transition_time.as_ref().map_or(0, |at| at.0.as_millisecond());
            }
            if let Some(name) = condition
                .type_
                .strip_prefix(&settings.prefix)
                .filter(|name| settings.policy.rule(name).is_some())
            {
                let message = condition
                    .message
                    .as_deref()
                    .filter(|_| is_true == Some(true))
                    .unwrap_or_default();
                let message = message[..message.floor_char_boundary(400)].to_owned();
                let heartbeat_ms =
                    condition.last_heartbeat_time.as_ref().map(|at| at.0.as_millisecond());
                node.conditions
                    .insert(name.to_owned(), Condition { is_true, heartbeat_ms, message });
            }
        }
        Member { node, pool: pool.map(|(name, _)| name.clone()) }
    }

    fn annotation<'a>(&self, object: &'a v1::Node, name: &str) -> Option<&'a str> {
        object.annotations().get(&self.settings.key(name)).map(String::as_str)
    }

    fn paused_labels(&self, object: &v1::Node) -> Option<Vec<String>> {
        serde_json::from_str(self.annotation(object, RELEASE)?).ok()
    }

    fn marks(&self, object: &v1::Node) -> Marks {
        let (annotation, spec) = (|name| self.annotation(object, name), object.spec.as_ref());
        let is_set =
            |name| annotation(name).is_some_and(|value| !value.eq_ignore_ascii_case("false"));
        let mut taints = spec.and_then(|spec| spec.taints.as_ref()).into_iter().flatten();
        Marks {
            is_cordoned: spec.is_some_and(|spec| spec.unschedulable == Some(true)),
            owns_cordon: is_set(CORDONED),
            taint: taints
                .find(|it| it.key == self.settings.key(TAINT))
                .map(|it| it.value.clone().unwrap_or_default()),
            releases_driver: self.paused_labels(object).is_some(),
            gpus_reset_at: annotation(RESET_AT)
                .and_then(|text| model::time::parse(text).ok())
                .map(Time),
            history: annotation(HISTORY)
                .and_then(|text| serde_json::from_str(text).ok())
                .unwrap_or_default(),
            is_held: is_set(HOLD),
            is_repaired: is_set(REPAIRED),
        }
    }

    /// `spec.taints` is one value, so the patch holds only if the Node has not changed.
    pub async fn mark(&self, object: &v1::Node, marks: &Marks) -> Result<v1::Node> {
        let (old, key) = (self.marks(object), self.settings.key(TAINT));
        let mut taints =
            object.spec.as_ref().and_then(|spec| spec.taints.clone()).unwrap_or_default();
        taints.retain(|taint| taint.key != key);
        taints.extend(marks.taint.clone().map(|value| Taint {
            key,
            value: Some(value),
            effect: "NoSchedule".into(),
            time_added: None,
        }));

        let (mut labels, has) = (Map::new(), |name: &str, value: &str| {
            object.labels().get(name).is_some_and(|it| it == value)
        });
        let running: Vec<_> = DRIVER_CLIENTS.into_iter().filter(|name| has(name, "true")).collect();
        if marks.releases_driver && !old.releases_driver {
            labels.extend(running.iter().map(|name| (name.to_string(), json!("false"))));
        } else if !marks.releases_driver {
            let paused = self.paused_labels(object).into_iter().flatten();
            labels.extend(
                paused
                    .filter(|name| DRIVER_CLIENTS.contains(&name.as_str()) && has(name, "false"))
                    .map(|name| (name, json!("true"))),
            );
        }
        let flag = |is_set: bool| is_set.then(|| "true".to_owned());
        let changes = [
            (CORDONED, old.owns_cordon != marks.owns_cordon, flag(marks.owns_cordon)),
            (HOLD, old.is_held != marks.is_held, flag(marks.is_held)),
            (REPAIRED, old.is_repaired != marks.is_repaired, flag(marks.is_repaired)),
            (
                RELEASE,
                old.releases_driver != marks.releases_driver,
                marks.releases_driver.then(|| json!(running).to_string()),
            ),
            (
                RESET_AT,
                old.gpus_reset_at != marks.gpus_reset_at,
                marks.gpus_reset_at.map(String::from),
            ),
            (
                HISTORY,
                old.history != marks.history,
                (!marks.history.is_empty()).then(|| json!(marks.history).to_string()),
            ),
        ];
        let changed = changes.into_iter().filter(|(_, is_changed, _)| *is_changed);
        let annotations: Map<_, _> =
            changed.map(|(name, _, value)| (self.settings.key(name), json!(value))).collect();
        let patch = Patch::Merge(json!({
            "metadata": {"resourceVersion": object.resource_version(), "labels": labels, "annotations": annotations},
            "spec": {"unschedulable": marks.is_cordoned, "taints": taints},
        }));
        call(self.nodes().patch(&object.name_any(), &PatchParams::default(), &patch)).await
    }
}
