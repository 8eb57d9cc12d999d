//! A node's pods: whose they are, evicting them, and running our own.

use anyhow::Result;
use k8s_openapi::api::core::v1;
use kube::ResourceExt;
use kube::api::{Api, DeleteParams, ListParams, PostParams};
use remediation::{Node, Outcome, Pod, PodEnd, PodKind, Status};
use serde_json::{Value, json};

use super::gpu_operator::DRIVER_CLIENTS;
use super::pools::Pool;
use super::templates::{self, OWN_LABEL};
use super::{Cluster, call, code_of};

impl Cluster {
    pub async fn pods_on(&self, node: &str) -> Result<Vec<Pod>> {
        let on_node = ListParams::default().fields(&format!("spec.nodeName={node}"));
        let list = call(Api::<v1::Pod>::all(self.client.clone()).list(&on_node)).await?;
        Ok(list.into_iter().map(|pod| self.pod(pod)).collect())
    }

    fn pod(&self, object: v1::Pod) -> Pod {
        let (namespace, spec) = (object.namespace().unwrap_or_default(), object.spec.as_ref());
        let owner = object
            .owner_references()
            .iter()
            .find(|owner| owner.controller == Some(true))
            .or(object.owner_references().first());
        let selector = spec.and_then(|spec| spec.node_selector.as_ref());
        let is_ours = self.pod_namespace.as_ref().is_none_or(|own| *own == namespace)
            && object.labels().contains_key(OWN_LABEL);
        let kind = match owner.map(|owner| owner.kind.as_str()) {
            _ if is_ours => PodKind::Ours,
            Some("DaemonSet")
                if DRIVER_CLIENTS
                    .iter()
                    .any(|name| selector.is_some_and(|all| all.contains_key(*name))) =>
            {
                PodKind::DriverClient
            }
            Some("DaemonSet") => PodKind::Resident,
            _ if object.annotations().contains_key("kubernetes.io/config.mirror") => {
                PodKind::Resident
            }
            _ if self.settings.skipped_namespaces.contains(&namespace) => PodKind::Resident,
            Some(_) => PodKind::Workload,
            None => PodKind::Ownerless,
        };
        let mut limits = spec
            .into_iter()
            .flat_map(|spec| &spec.containers)
            .filter_map(|it| it.resources.as_ref()?.limits.as_ref())
            .flatten();
        Pod {
            name: object.name_any(),
            uid: object.uid().unwrap_or_default(),
            namespace,
            kind,
            holds_gpus: limits.any(|(name, amount)| in_cluster::asks_for_gpus(name, &amount.0)),
            is_terminating: object.metadata.deletion_timestamp.is_some(),
            end: object.status.and_then(end_of),
        }
    }

    /// `None` if it is going or gone. The reason for a refusal names no workload, since it may leave the cluster.
    pub async fn evict(&self, pod: &Pod) -> Result<Option<Outcome>> {
        let eviction = json!({
            "apiVersion": "policy/v1", "kind": "Eviction",
            "metadata": {"name": pod.name, "namespace": pod.namespace},
            "deleteOptions": {"preconditions": {"uid": pod.uid}},
        });
        let api = Api::<v1::Pod>::namespaced(self.client.clone(), &pod.namespace);
        let outcome = call(api.create_subresource::<_, Value>(
            "eviction",
            &pod.name,
            &PostParams::default(),
            &eviction,
        ))
        .await;
        let Err(error) = outcome else { return Ok(None) };
        tracing::debug!(namespace = pod.namespace, pod = pod.name, %error, "an eviction was refused");
        Ok(match code_of(&error) {
            None => return Err(error),
            Some(404 | 409) => None,
            Some(429) => Some(Outcome::Failed("its disruption budget allows none now".into())),
            Some(_) if error.to_string().contains("more than one PodDisruptionBudget") => {
                Some(Outcome::Refused("it is under two disruption budgets".into()))
            }
            Some(code) => Some(Outcome::Failed(format!("the API server answered {code}"))),
        })
    }

    /// `None` if it is there.
    pub async fn run_pod(
        &self,
        node: &Node,
        status: &Status,
        pool: &Pool,
    ) -> Result<Option<Outcome>> {
        let pod = serde_json::from_value(templates::pod(&self.settings, node, status, pool))?;
        let api = Api::<v1::Pod>::default_namespaced(self.client.clone());
        let Err(error) = call(api.create(&PostParams::default(), &pod)).await else {
            return Ok(None);
        };
        match code_of(&error) {
            Some(409) => Ok(None),
            Some(400 | 403 | 422) => Ok(Some(Outcome::Refused(error.to_string()))),
            _ => Err(error),
        }
    }

    pub async fn delete_pod(&self, pod: &Pod) -> Result<()> {
        let api = Api::<v1::Pod>::namespaced(self.client.clone(), &pod.namespace);
        call(api.delete_opt(&pod.name, &DeleteParams::default())).await.map(drop)
    }
}

fn end_of(status: v1::PodStatus) -> Option<PodEnd> {
    let has_succeeded = match status.phase.as_deref() {
        Some("Succeeded") => true,
        Some("Failed") => false,
        _ => return None,
    };
    let main = status
        .container_statuses
        .into_iter()
        .flatten()
        .find_map(|it| it.state?.terminated)
        .unwrap_or_default();
    let fallback = (!has_succeeded).then(|| "its pod failed".to_owned());
    let message = main.message.or(status.message).or(fallback).unwrap_or_default();
    Some(PodEnd {
        exit_code: Some(main.exit_code).filter(|code| (*code == 0) == has_succeeded),
        message: message[..message.floor_char_boundary(600)].trim().replace(char::is_control, " "),
    })
}
