//! `NodePool`s.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use kube::ResourceExt;
use kube::api::{ListParams, Patch, PatchParams};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Cluster, GROUP, call, validity};

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Pool {
    pub node_selector: BTreeMap<String, String>,
    pub desired_healthy: Option<usize>,
    pub expected_gpus: Option<u32>,
    pub min_bus_bandwidth_gbs: Option<f64>,
}

/// The valid ones by name. Without any, there is one with no name.
pub type Pools = BTreeMap<String, Pool>;

/// A `NodePool` as it is stored.
pub struct StoredPool {
    pub name: String,
    pub pool: Result<Pool, String>,
    status: Value,
}

fn parse(spec: &Value, default: &Pool) -> Result<Pool, String> {
    let is_negative = |name: &&&str| spec[**name].as_f64().is_some_and(|number| number < 0.0);
    if let Some(name) =
        ["desiredHealthy", "expectedGpus", "minBusBandwidthGbs"].iter().find(is_negative)
    {
        return Err(format!("spec.{name} is negative"));
    }
    let pool =
        Option::<Pool>::deserialize(spec).map_err(|error| error.to_string())?.unwrap_or_default();
    if pool.node_selector.is_empty() {
        return Err("spec.nodeSelector is empty, which would select every node".into());
    }
    let expected_gpus = pool.expected_gpus.or(default.expected_gpus);
    Ok(Pool {
        expected_gpus,
        min_bus_bandwidth_gbs: pool.min_bus_bandwidth_gbs.or(default.min_bus_bandwidth_gbs),
        ..pool
    })
}

impl Cluster {
    pub async fn pools(&self) -> Result<(Pools, Vec<StoredPool>)> {
        let list =
            call(self.custom(GROUP, "v1alpha1", "NodePool").list(&ListParams::default())).await;
        let list =
            list.context("cannot list NodePools: has `fleetwatch-remediator crds` been applied?")?;
        let default = &self.settings.default_pool;
        let stored = |object: kube::api::DynamicObject| StoredPool {
            name: object.name_any(),
            pool: parse(&object.data["spec"], default),
            status: object.data["status"].clone(),
        };
        let stored: Vec<_> = list.into_iter().map(stored).collect();
        let mut valid: Pools =
            stored.iter().filter_map(|it| Some((it.name.clone(), it.pool.clone().ok()?))).collect();
        if valid.is_empty() {
            valid.insert(String::new(), default.clone());
        }
        Ok((valid, stored))
    }

    /// It writes only a change.
    pub async fn set_pool_status(
        &self,
        stored: &StoredPool,
        nodes: usize,
        healthy: usize,
    ) -> Result<()> {
        let conditions = validity(stored.pool.as_ref().err().map(String::as_str));
        let status = json!({"nodes": nodes, "healthy": healthy, "conditions": conditions});
        if status != stored.status {
            let (api, patch) = (
                self.custom(GROUP, "v1alpha1", "NodePool"),
                Patch::Merge(json!({"status": status})),
            );
            call(api.patch_status(&stored.name, &PatchParams::default(), &patch)).await?;
        }
        Ok(())
    }
}
