//! A node's GPU exporter, scraped by the `gpu-metrics` job. A card's series repeat for each MIG instance, and for each
//! pod that holds a time slice of it.

use model::Labels;

use super::reading::Reading;
use super::{Target, amd, dcgm, extended, target_labels};
use crate::hardware::{Card, MIG_INSTANCES, NodeKind, Share};
use crate::job::{Load, Tenant};
use crate::node::Node;
use crate::plan::JobKind;

#[derive(Debug)]
pub struct GpuExporter {
    pub target: Target,
    health_fields: bool,
    scraper: Labels,
    /// By card.
    repeats: Vec<Vec<Labels>>,
    /// Alibaba's exporter reports the process of each pod that shares by memory.
    processes: Vec<Option<Labels>>,
    /// The GPUs and pods that the labels were made for.
    labelled: Vec<String>,
}

impl GpuExporter {
    pub fn new(node: &Node, health_fields: bool) -> Self {
        let instance = format!("{}:9400", node.address);
        Self {
            target: Target::default(),
            health_fields,
            scraper: target_labels("gpu-metrics", &instance, &[("kubernetes_node", &node.name)]),
            repeats: Vec::new(),
            processes: Vec::new(),
            labelled: Vec::new(),
        }
    }

    pub fn scrape(
        &mut self,
        time_ms: i64,
        readings: &[(usize, Reading)],
        node: &Node,
        tenants: &[Tenant],
    ) {
        self.relabel(node, tenants);
        let (kind, card) = (node.kind, node.kind.card());
        self.target.scrape(time_ms, |target| {
            target.flag("up", &self.scraper, node.is_up());
            if !node.is_up() {
                return;
            }
            for &(index, whole) in readings {
                let gpu = &node.gpus[index];
                for (repeat, labels) in self.repeats[index].iter().enumerate() {
                    if kind == NodeKind::Mi300x {
                        amd::fields(target, labels, gpu, card, &whole);
                        continue;
                    }
                    let (card, reading) = match kind {
                        NodeKind::Mig => instance_of(
                            card,
                            whole,
                            Share::Mig { gpu: index, instance: repeat },
                            tenants,
                        ),
                        _ => (card, whole),
                    };
                    dcgm::defaults(target, labels, gpu, card, &reading, kind == NodeKind::Mig);
                    if self.health_fields {
                        dcgm::health(target, labels, gpu, card, &reading);
                    }
                }
            }
            for (tenant, labels) in tenants.iter().zip(&self.processes) {
                if let (Some(share), Some(labels)) = (tenant.share(), labels) {
                    let used = card.usable_mib * share.fraction(card) * tenant.load.memory;
                    target.put("DCGM_CUSTOM_PROCESS_MEM_USED", labels, used.round());
                }
            }
        });
    }

    fn relabel(&mut self, node: &Node, tenants: &[Tenant]) {
        let names = || {
            node.gpus
                .iter()
                .map(|gpu| &gpu.uuid)
                .chain(tenants.iter().map(|tenant| &tenant.pod.name))
        };
        if names().eq(&self.labelled) {
            return;
        }
        self.labelled = names().cloned().collect();
        let of_card = |index| match node.kind {
            NodeKind::Mi300x => amd::labels(&self.scraper, node, index),
            _ => dcgm::labels(&self.scraper, node, index),
        };
        self.repeats = (0..node.gpus.len())
            .map(|gpu| repeats(of_card(gpu), gpu, node.kind, tenants))
            .collect();
        let process = |tenant: &Tenant| {
            let pod = [
                ("NamespaceName", &*tenant.job.plan.namespace),
                ("PodName", &tenant.pod.name),
                ("ContainerName", "main"),
                ("ProcessName", "python3"),
            ];
            matches!(node.kind, NodeKind::MemoryShared | NodeKind::MemoryAndCompute)
                .then(|| extended(&of_card(0), &pod))
        };
        self.processes = tenants.iter().map(process).collect();
    }
}

/// Moves each GPU that answers on by `seconds`. Gives its index and what its sensors read.
pub fn read_all(seconds: f64, node: &mut Node, tenants: &[Tenant]) -> Vec<(usize, Reading)> {
    let (card, is_up) = (node.kind.card(), node.is_up());
    let gpus = node.gpus.iter_mut().enumerate().filter(|(_, gpu)| is_up && !gpu.gone);
    gpus.map(|(index, gpu)| {
        (index, Reading::after(seconds, gpu, card, &load_on(index, card, tenants), &mut node.rng))
    })
    .collect()
}

fn repeats(card: Labels, gpu: usize, kind: NodeKind, tenants: &[Tenant]) -> Vec<Labels> {
    let holders = |share| tenants.iter().filter(move |tenant| tenant.share() == share);
    let held = |labels: &Labels, tenant: &Tenant| {
        if tenant.job.plan.kind == JobKind::Slurm {
            return labels.with("hpc_job", &tenant.pod.name);
        }
        extended(
            labels,
            &[
                ("namespace", &tenant.job.plan.namespace),
                ("pod", &tenant.pod.name),
                ("container", "main"),
            ],
        )
    };
    let maybe_held = |labels: Labels, share| {
        holders(share).next().map(|tenant| held(&labels, tenant)).unwrap_or(labels)
    };
    let slices = || holders(Some(Share::Slice { gpu })).enumerate();
    match kind {
        NodeKind::Mig => {
            let instance = |(instance, (profile, id, _)): (usize, (&str, &str, f64))| {
                maybe_held(
                    extended(&card, &[("GPU_I_PROFILE", profile), ("GPU_I_ID", id)]),
                    Some(Share::Mig { gpu, instance }),
                )
            };
            MIG_INSTANCES.into_iter().enumerate().map(instance).collect()
        }
        NodeKind::TimeSliced if slices().next().is_some() => slices()
            .map(|(slice, tenant)| held(&card.with("vgpu", &slice.to_string()), tenant))
            .collect(),
        _ => vec![maybe_held(card, None)],
    }
}

fn load_on(gpu: usize, card: Card, tenants: &[Tenant]) -> Load {
    let mut sum = Load::default();
    for Tenant { job, load, .. } in tenants {
        let Some(share) = job.plan.share else { return *load };
        let fraction = if share.gpu() == gpu { share.fraction(card) } else { 0.0 };
        sum.utilisation += load.utilisation * fraction;
        sum.work += load.work * fraction;
        sum.unhindered_work += load.unhindered_work * fraction;
        sum.memory += load.memory * fraction;
    }
    sum
}

/// A MIG instance has the card's sensors, and memory and activity of its own.
fn instance_of(card: Card, whole: Reading, share: Share, tenants: &[Tenant]) -> (Card, Reading) {
    let tenant = tenants.iter().find(|tenant| tenant.share() == Some(share));
    let (load, fraction) =
        (tenant.map(|tenant| tenant.load).unwrap_or_default(), share.fraction(card));
    (
        Card {
            usable_mib: card.usable_mib * fraction,
            reserved_mib: card.reserved_mib * fraction,
            ..card
        },
        Reading {
            busy: load.utilisation,
            work: load.work,
            memory: load.memory,
            dram: load.work * 0.37,
            ..whole
        },
    )
}
