//! Replays a cluster's incidents, to show what the controller would have done.
//!
//! History cannot say what a repair would have achieved. So a reset or a reboot mends a fault where triage
//! asked for one, and any other lasts until its incident resolved. Every node has a job, and nobody approves.

use std::collections::BTreeMap;

use faults::{Incident, Kind, Severity};
use model::time::{DAY_MS, MINUTE_MS, Time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::simulation::Simulation;
use crate::{Action, Phase, PodKind, Policy, Step};

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = RepairPreview)]
pub struct Preview {
    pub repairs: Vec<PreviewedRepair>,
    /// Critical incidents that no condition would have shown to the controller.
    pub untouched: Vec<i64>,
    /// The most nodes that would have been out at once.
    pub most_out: usize,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct PreviewedRepair {
    pub incident: i64,
    pub node: String,
    /// When the incident really resolved.
    pub resolved_at: Option<Time>,
    pub actions: Vec<Action>,
    pub phase: Phase,
    pub steps: Vec<Step>,
}

/// The one that the agent would have set.
fn condition_of(incident: &Incident) -> Option<String> {
    let verdict = &incident.verdict;
    let name = match verdict.kind {
        Kind::Condition => {
            return Some(faults::bare_condition(&verdict.code.as_ref()?.to_string()).to_owned());
        }
        Kind::Xid if verdict.rule == "xid.off_the_bus" => "GpuBus",
        Kind::Xid => "GpuXid",
        Kind::FallenOffBus => "GpuBus",
        Kind::Ecc => "GpuEcc",
        Kind::Sxid => "GpuFabricMgr",
        Kind::Nvlink => "NvlinkSpeed",
        Kind::Pcie => "GpuPcie",
        Kind::Thermal => "GpuRawTemp",
        Kind::GpuMissing => "GpuCount",
        Kind::Driver => "GpuDriverHang",
        Kind::DcgmHealth => "DcgmHealth",
        Kind::Infiniband if verdict.rule.contains("flap") => "RdmaLinkFlapping",
        Kind::Infiniband => "RdmaLink",
        Kind::Amdgpu => "amd-GpuDriver",
        _ => return None,
    };
    Some(name.to_owned())
}

pub fn preview(policy: Policy, nodes: Vec<String>, incidents: &[Incident], end_ms: i64) -> Preview {
    let (mut preview, mut events) = (Preview::default(), Vec::new());
    for incident in
        incidents.iter().filter(|it| it.verdict.severity == Severity::Critical && !it.verdict.test)
    {
        let Some(node) = &incident.verdict.node else { continue };
        match condition_of(incident).filter(|name| policy.rule(name).is_some()) {
            None => preview.untouched.push(incident.id),
            Some(condition) => {
                events.push((incident.verdict.first_seen_at.0, node, incident, Some(condition)));
                events.extend(incident.resolved_at.map(|at| {
                    (at.0.max(incident.verdict.first_seen_at.0 + 1), node, incident, None)
                }));
            }
        }
    }
    events.sort_by_key(|event| std::cmp::Reverse(event.0));
    let mut cluster = Simulation::new(
        policy,
        nodes.into_iter().chain(events.iter().map(|event| event.1.clone())),
        0,
    );
    let (mut causes, mut repairs) = (BTreeMap::new(), BTreeMap::new());
    let mut next_ms = events.last().map(|event| event.0);
    while let Some(now_ms) = next_ms.filter(|ms| *ms <= end_ms) {
        while let Some((_, name, incident, condition)) = events.pop_if(|event| event.0 <= now_ms) {
            let Some(node) = cluster.nodes.get_mut(name) else { continue };
            match condition {
                Some(condition) => {
                    node.mended_by = match incident.verdict.action {
                        faults::Action::ResetGpu => Action::ResetGpu,
                        faults::Action::RebootNode => Action::Reboot,
                        _ => Action::Provider,
                    };
                    node.set_condition(&condition, Some(true));
                    if !node.node.marks.is_cordoned && node.pods.is_empty() {
                        node.add_pod(PodKind::Workload);
                    }
                    causes.insert(name.clone(), incident);
                }
                None if node.node.has_fault(now_ms) => {
                    node.pods.retain(|pod| pod.kind == PodKind::Ours);
                    node.undergo(Action::Provider, now_ms);
                }
                None => {}
            }
        }
        cluster.run_at(now_ms);
        preview.most_out = preview.most_out.max(cluster.pool().out);
        let mut wake_ms = events.last().map(|event| event.0);
        for (name, incident) in &causes {
            let one = &cluster.nodes[name];
            let Some((remediation, status)) = one.remediation.as_ref().zip(one.status()) else {
                continue;
            };
            let own = status.history.iter().filter(|attempt| {
                Some(attempt.at) >= status.cordoned_at && status.cordoned_at.is_some()
            });
            let repair =
                repairs.entry(remediation.uid.clone()).or_insert_with(|| PreviewedRepair {
                    incident: incident.id,
                    node: name.clone(),
                    resolved_at: incident.resolved_at,
                    actions: Vec::new(),
                    phase: status.phase,
                    steps: Vec::new(),
                });
            (repair.actions, repair.phase, repair.steps) =
                (own.map(|it| it.action).collect(), status.phase, status.steps.clone());
            if status.phase == Phase::Pending {
                let (at, text) = (Time(now_ms), status.message.clone());
                repair.steps.push(Step {
                    number: repair.steps.len() as u32 + 1,
                    at,
                    phase: status.phase,
                    text,
                });
            }
            let due_ms = match status.phase {
                // The next fault finds that these have ended.
                phase if phase.is_over() || phase == Phase::Escalated => None,
                Phase::WithProvider | Phase::AwaitingApproval | Phase::Cooling => {
                    status.deadline.map(|at| at.0)
                }
                Phase::Pending if !status.held_by_breaker => None,
                Phase::Pending => {
                    Some(now_ms + 5 * MINUTE_MS).filter(|_| cluster.pool().widespread.is_none())
                }
                _ => Some(now_ms + MINUTE_MS),
            };
            // One that waits for the budget gets its turn in the round after another has returned.
            let is_fresh = status.since.is_some_and(|since| since.0 == now_ms);
            let due_ms = is_fresh
                .then_some(now_ms + MINUTE_MS)
                .or(due_ms)
                .map(|ms| ms.clamp(now_ms + 1, now_ms + DAY_MS));
            wake_ms = wake_ms.into_iter().chain(due_ms).min();
        }
        next_ms = wake_ms;
    }
    preview.repairs = repairs.into_values().collect();
    preview
}
