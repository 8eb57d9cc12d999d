use anyhow::Result;
use faults::inventory::Health;
use faults::versions::PoolVersions;
use incidents::history::{GpuHistory, Offender};
use incidents::inventory::{NodeDetail, NodeHealth};
use model::time::now_ms;
use model::{ClusterId, Page};

use super::LocationFilter;
use crate::commands::actor;
use crate::output::{self, or_dash};
use crate::stores::StoreArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    stores: StoreArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the nodes, with their health
    Nodes {
        #[command(flatten)]
        place: LocationFilter,
        /// healthy, warning, critical, repair or unknown
        #[arg(long)]
        health: Option<Health>,
    },
    /// Show one node's GPUs
    Node { cluster: ClusterId, name: String },
    /// Show where a GPU has been, and its faults
    Gpu { uuid: String },
    /// Mark a node, or one of its GPUs, as gone for good. Its incidents resolve
    Remove {
        cluster: ClusterId,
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
        #[arg(long, default_value_t = 30)]
        days: u32,
        #[arg(long, default_value_t = 20)]
        limit: usize,
    },
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let tenants = self.stores.existing_tenants().await?;
        let all = LocationFilter::default().clusters(&tenants).await?;
        match self.command {
            Command::Nodes { place, health } => {
                let nodes = incidents::inventory::nodes(
                    tenants.db(),
                    &place.clusters(&tenants).await?,
                    now_ms(),
                )
                .await?
                .into_iter();
                let page: Page<_> = nodes
                    .filter(|node| health.is_none_or(|health| health == node.node.health))
                    .collect();
                if self.json { output::json(&page) } else { show_nodes(page.items) }
            }
            Command::Node { cluster, name } => {
                let node =
                    incidents::inventory::node(tenants.db(), &all, &cluster, &name, now_ms())
                        .await?;
                if self.json { output::json(&node) } else { show_node(node) }
            }
            Command::Gpu { uuid } => {
                let history = incidents::history::of_gpu(tenants.db(), &all, &uuid).await?;
                if self.json { output::json(&history) } else { show_gpu(history) }
            }
            Command::Remove { cluster, node, gpu } => {
                let (db, node) = (tenants.db(), (&cluster, node.as_str()));
                incidents::overrides::remove(db, &actor(), &all, node, gpu.as_deref(), now_ms())
                    .await?;
                output::line("marked as removed")
            }
            Command::Versions(place) => {
                let pools =
                    incidents::inventory::versions(tenants.db(), &place.clusters(&tenants).await?)
                        .await?;
                if self.json { output::json(&Page::from_iter(pools)) } else { show_versions(pools) }
            }
            Command::Worst { place, days, limit } => {
                let worst = incidents::history::top_offenders(
                    tenants.db(),
                    &place.clusters(&tenants).await?,
                    days,
                    limit,
                    now_ms(),
                )
                .await?;
                if self.json {
                    return output::json(&worst);
                }
                show_offenders(worst.nodes)?;
                output::line("")?;
                show_offenders(worst.gpus)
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
