use anyhow::Result;
use faults::inventory::Health;
use faults::versions::PoolVersions;
use incidents::history::{GpuHistory, Offender, TopOffenders};
use incidents::inventory::{NodeDetail, NodeHealth};
use model::ClusterId;
use serde_json::json;

use super::LocationFilter;
use crate::client::{Client, api_path};
use crate::output::{self, or_dash};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the nodes, with their health
    Nodes {
        #[command(flatten)]
        place: LocationFilter,
        /// healthy, warning, critical, repair or unknown
        #[arg(long)]
        health: Option<Health>,
    },
    /// Show one node's GPUs
    Node {
        /// The cluster's id
        cluster: ClusterId,
        /// The node's name
        name: String,
    },
    /// Show where a GPU has been, and its faults
    Gpu {
        /// The GPU's UUID
        uuid: String,
    },
    /// Mark a node, or one of its GPUs, as gone for good. Its incidents resolve
    Remove {
        /// The cluster's id
        cluster: ClusterId,
        /// The node's name
        node: String,
        /// Its UUID or index
        #[arg(long)]
        gpu: Option<String>,
    },
    /// Show each pool's driver, firmware and kernel versions, and the nodes that differ
    Versions(LocationFilter),
    /// Rank the nodes and GPUs with the most incidents
    Worst {
        #[command(flatten)]
        place: LocationFilter,
        /// How many days back
        #[arg(long, default_value_t = 30)]
        days: u32,
        /// The most to list
        #[arg(long, default_value_t = 20)]
        limit: usize,
    },
}

impl Command {
    pub async fn run(self, api: &Client) -> Result<()> {
        match self {
            Self::Nodes { place, health } => {
                api.get("/api/nodes")
                    .query(place)
                    .query(json!({"health": health}))
                    .show_all(show_nodes)
                    .await
            }
            Self::Node { cluster, name } => {
                api.get(api_path!("/api/clusters/{}/nodes/{}", cluster, name)).show(show_node).await
            }
            Self::Gpu { uuid } => api.get(api_path!("/api/gpus/{}", uuid)).show(show_gpu).await,
            Self::Remove { cluster, node, gpu } => {
                let call = match gpu {
                    Some(gpu) => api.delete(api_path!(
                        "/api/clusters/{}/nodes/{}/gpus/{}",
                        cluster,
                        node,
                        gpu
                    )),
                    None => api.delete(api_path!("/api/clusters/{}/nodes/{}", cluster, node)),
                };
                call.confirm("marked as removed").await
            }
            Self::Versions(place) => {
                api.get("/api/versions").query(place).show_all(show_versions).await
            }
            Self::Worst { place, days, limit } => {
                let show = |worst: TopOffenders| {
                    show_offenders(worst.nodes)?;
                    output::line("")?;
                    show_offenders(worst.gpus)
                };
                api.get("/api/worst")
                    .query(place)
                    .query(json!({"days": days, "limit": limit}))
                    .show(show)
                    .await
            }
        }
    }
}

fn list(items: &[impl ToString]) -> String {
    or_dash(
        (!items.is_empty())
            .then(|| items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")),
    )
}

fn show_nodes(nodes: Vec<NodeHealth>) -> Result<()> {
    let rows = nodes.into_iter().map(|NodeHealth { node, gpus }| {
        let healthy = gpus.iter().filter(|gpu| gpu.health == Health::Healthy).count();
        let gpus = format!("{healthy} of {}", gpus.len());
        [
            node.cluster.to_string(),
            node.name,
            node.health.to_string(),
            gpus,
            or_dash(node.last_seen_at),
            list(&node.incidents),
        ]
    });
    output::table(["CLUSTER", "NODE", "HEALTH", "HEALTHY GPUS", "LAST SEEN", "INCIDENTS"], rows)
}

fn show_node(
    NodeDetail { node, gpus, conditions, labels, versions, agent_seen_at }: NodeDetail,
) -> Result<()> {
    output::line(format!("node {:?} of cluster {}: {}", node.name, node.cluster, node.health))?;
    super::field("labels", or_dash(Some(labels).filter(|labels| !labels.is_empty())))?;
    super::field("agent", or_dash(agent_seen_at.map(|at| format!("last reported at {at}"))))?;
    super::field("booted", or_dash(node.booted_at))?;
    super::field(
        "repair",
        or_dash(node.repair.map(|repair| format!("{} since {}", repair.state, repair.since))),
    )?;
    super::field(
        "versions",
        list(&Vec::from_iter(versions.iter().map(|it| format!("{} {}", it.component, it.version)))),
    )?;
    super::field("failing", list(&conditions))?;
    super::field("incidents", list(&node.incidents))?;
    let rows = gpus.into_iter().map(|gpu| {
        let (facts, health) = (gpu.facts, gpu.health.to_string());
        let (index, model, driver) =
            (facts.hardware.index, facts.hardware.model, facts.hardware.driver);
        [
            or_dash(index),
            facts.uuid,
            or_dash(facts.pci),
            or_dash(model),
            or_dash(driver),
            health,
            list(&facts.pods),
        ]
    });
    output::table(["GPU", "UUID", "PCI", "MODEL", "DRIVER", "HEALTH", "PODS"], rows)
}

fn show_gpu(GpuHistory { uuid, model, serial, placements, faults }: GpuHistory) -> Result<()> {
    output::line(format!("{uuid}: {}, serial {}\n", or_dash(model), or_dash(serial)))?;
    let rows = placements.into_iter().map(|at| {
        [
            at.first_seen_at.to_string(),
            at.last_seen_at.to_string(),
            or_dash(at.cluster),
            or_dash(at.node),
            or_dash(at.pci),
        ]
    });
    output::table(["FROM", "TO", "CLUSTER", "NODE", "PCI"], rows)?;
    output::line("")?;
    let rows = faults.into_iter().map(|fault| {
        let (kind, action) = (fault.kind.to_string(), fault.action.to_string());
        [
            fault.at.to_string(),
            or_dash(fault.incident),
            or_dash(fault.node),
            kind,
            or_dash(fault.code),
            action,
        ]
    });
    output::table(["TIME", "INCIDENT", "NODE", "KIND", "CODE", "ACTION"], rows)
}

fn show_offenders(offenders: Vec<Offender>) -> Result<()> {
    let rows = offenders.into_iter().map(
        |Offender { cluster, node, gpu, incidents, critical, last_at, action, .. }| {
            let (critical, incidents) = (critical.to_string(), incidents.to_string());
            [
                or_dash(cluster),
                or_dash(node),
                or_dash(gpu),
                critical,
                incidents,
                last_at.to_string(),
                action.to_string(),
            ]
        },
    );
    output::table(["CLUSTER", "NODE", "GPU", "CRITICAL", "INCIDENTS", "LAST", "ACTION"], rows)
}

/// A row for each pool's usual version, and below it one for each node that differs.
fn show_versions(pools: Vec<PoolVersions>) -> Result<()> {
    let mut rows = Vec::new();
    for PoolVersions { cluster, pool, component, model, usual, nodes, differing } in pools {
        let component = format!("{component} {model}").trim_end().to_owned();
        let row =
            |version, nodes| [cluster.to_string(), pool.clone(), component.clone(), version, nodes];
        rows.push(row(usual, format!("{} of {nodes}", nodes - differing.len())));
        rows.extend(
            differing.into_iter().map(|one| row(one.version, format!("{} differs", one.node))),
        );
    }
    output::table(["CLUSTER", "POOL", "COMPONENT", "VERSION", "NODES"], rows)
}
