//! From a group of findings to its root, action, reach and proof.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use model::Severity;
use model::time::{MINUTE_MS, Time};

use super::episodes;
use crate::catalog::{Area, Cause, Recovery};
use crate::findings::repairs::{RepairPeriod, validated_after};
use crate::findings::{BURST_MS, Finding, removal};
use crate::incidents::{
    Assessment, Blocked, Evidence, EvidenceSource, Proof, RepairState, Verdict,
};
use crate::policy::TriagePolicy;
use crate::state::node::Node;
use crate::verdict::{Action, Kind, Pci};

const MAX_EVIDENCE: usize = 24;
const MAX_PODS: usize = 64;
const MAX_PARTS: usize = 32;
/// A fault that has come back once must stay away this long, or a flapping check would page at each flap.
const FLAP_HOLD_MS: i64 = 30 * MINUTE_MS;
/// Health checks catch up with a repair within this time.
const RESTORING_MS: i64 = 10 * MINUTE_MS;

pub struct NodeContext<'a> {
    pub name: &'a str,
    pub node: &'a Node,
    pub repairs: &'a [RepairPeriod],
    pub policy: &'a TriagePolicy,
    pub now_ms: i64,
}

pub struct GroupVerdict {
    /// Its case is not yet named.
    pub assessment: Assessment,
    /// The proof is only that a person resolved it.
    pub closed: bool,
}

/// The most serious, not the first.
fn root<'a>(group: &[&'a Finding]) -> &'a Finding {
    let seriousness = |finding: &Finding| {
        let rule = finding.cause.rule;
        let standing = match finding.severity {
            _ if finding.is_primary() => 4,
            Some(_) if finding.cause.is_recovery() => 1,
            Some(_) if rule.is_echo() => 3,
            Some(_) => 2,
            None if finding.cause.is("nvlink.follow_driver") => 2,
            None => 0,
        };
        let is_line = finding.source == EvidenceSource::Kernel;
        let earliest = Reverse((finding.first_ms, finding.id.what));
        (
            standing,
            finding.severity,
            rule.rank,
            !finding.detail,
            is_line,
            finding.pci.is_some(),
            earliest,
        )
    };
    let more = |best: &'a Finding, next: &&'a Finding| {
        if seriousness(next) > seriousness(best) { *next } else { best }
    };
    group.iter().fold(group[0], more)
}

pub fn evaluate(group: &[&Finding], context: &NodeContext) -> GroupVerdict {
    let root = root(group);
    let counted = || group.iter().filter(|finding| finding.severity.is_some());
    let first_ms = counted().map(|finding| finding.first_ms).fold(root.first_ms, i64::min);
    let last_ms = counted().map(|finding| finding.last_ms).fold(root.last_ms, i64::max);
    let on_a_gpu = || {
        counted().find(|other| {
            other.gpu.is_some() && root.area.is_gpu() && root.same_device(other).is_none()
        })
    };
    let gpu = root.gpu.clone().or_else(|| on_a_gpu()?.gpu.clone());
    let known = gpu.as_ref().and_then(|uuid| context.node.gpus.get(uuid));
    let mut verdict = Verdict {
        node: Some(context.name.to_owned()),
        pci: root.pci.or(known.and_then(|gpu| gpu.pci)),
        part: root.part.clone(),
        labels: context.node.labels.clone(),
        hardware: known.map(|gpu| gpu.hardware.clone()),
        gpu,
        blame: root.blame,
        action: root.action,
        severity: root.severity.unwrap_or(Severity::Info),
        reasons: root.reason.map(str::to_owned).into_iter().collect(),
        trend: group.iter().rev().find_map(|finding| finding.trend),
        evidence: evidence(group, root, context.node),
        ..Verdict::of(&root.cause, String::new(), first_ms, last_ms)
    };
    verdict.parts = failed_parts(&verdict, root, group, context.node);
    verdict.summary = summary(&root.cause, &verdict);
    apply_other_findings(&mut verdict, root, group);
    verdict.blocks = blocked(&verdict, root, group, context.node);

    let weighty = counted().filter(|f| f.severity >= Some(verdict.severity.min(Severity::Warning)));
    let fresh_ms =
        weighty.map(|f| f.outlasted_ms.unwrap_or(f.fresh_ms)).fold(root.fresh_ms, i64::max);
    let holding = holding(root, group);
    let (proof, closed) = proof(root, &holding, context.node);
    let episodes = episodes::of_fault(&verdict, root, &holding, group, context.node);
    let mut assessment =
        Assessment { fresh_ms, proof, episodes, ..Assessment::new(String::new(), verdict) };
    if let Some(at_ms) = context.node.removed_ms().filter(|_| !closed) {
        assessment.proof.get_or_insert_with(|| removal(at_ms));
    } else if !closed {
        follow_repair(&mut assessment, root, group, context);
    }
    GroupVerdict { assessment, closed }
}

/// Such as "Xid 79" or "Condition GpuBus".
pub fn title(cause: &Cause) -> String {
    let name = match cause.rule.kind {
        Kind::Xid => "Xid",
        Kind::Sxid => "SXid",
        Kind::FallenOffBus => "Lost GPU",
        Kind::Driver => "Driver failure",
        Kind::Ecc => "ECC fault",
        Kind::Aer | Kind::Pcie => "PCIe fault",
        Kind::Mlx5 => "Network adapter fault",
        Kind::Nvme => "NVMe fault",
        Kind::Storage => "Storage failure",
        Kind::Lockup => "Lockup",
        Kind::Oom => "OOM kill",
        Kind::Mce => "Machine check",
        Kind::Amdgpu => "AMD GPU fault",
        Kind::Thermal => "Overheating",
        Kind::Nvlink => "NVLink errors",
        Kind::GpuMissing => "Missing GPU",
        Kind::Infiniband => "Fabric port fault",
        Kind::DcgmHealth => "DCGM health check",
        Kind::Condition => "Condition",
        Kind::Event => "Event",
        Kind::Silent => "No data",
        Kind::Clock => "Clock skew",
        Kind::Repair => "Repair",
        Kind::Manual => "Reported fault",
    };
    cause.code.as_ref().map_or_else(|| name.to_owned(), |code| format!("{name} {code}"))
}

/// The root's device, and each other of its sort with a fault of its own.
fn failed_parts(verdict: &Verdict, root: &Finding, group: &[&Finding], node: &Node) -> Vec<String> {
    let name = |gpu: &Option<String>, part: &Option<String>, pci: Option<Pci>| {
        let index = gpu.as_ref().and_then(|uuid| node.gpus.get(uuid)?.hardware.index.as_ref());
        index.map(|index| format!("GPU {index}")).or(part.clone()).or(pci.map(String::from))
    };
    let has_failed = |other: &&&Finding| match root.area.is_gpu() {
        // A GPU that fails makes its peers report errors of other kinds.
        true => other.cause == root.cause && other.severity >= root.severity,
        false => {
            other.area == root.area
                && other.is_primary()
                && other.part.is_some() == root.part.is_some()
        }
    };
    let others = group.iter().filter(has_failed).map(|f| name(&f.gpu, &f.part, f.pci));
    let mut parts = Vec::new();
    for part in [name(&verdict.gpu, &verdict.part, verdict.pci)].into_iter().chain(others).flatten()
    {
        if !parts.contains(&part) && parts.len() < MAX_PARTS {
            parts.push(part);
        }
    }
    parts
}

fn summary(cause: &Cause, verdict: &Verdict) -> String {
    let parts = if verdict.parts.is_empty() {
        String::new()
    } else {
        format!(" ({})", verdict.parts.join(", "))
    };
    let node = verdict.node.as_deref().unwrap_or_default();
    format!("{} on {node}{parts}: {}", title(cause), verdict.explanation)
}

/// The root's own, then the most serious, in order of time.
fn evidence(group: &[&Finding], root: &Finding, node: &Node) -> Vec<Evidence> {
    let mut kept = group.to_vec();
    kept.dedup_by(|a, b| {
        a.text == b.text
            && a.id.what == b.id.what
            && a.source != EvidenceSource::Kernel
            && a.first_ms - b.last_ms < BURST_MS
    });
    kept.sort_by_key(|finding| {
        (!std::ptr::eq(*finding, root), Reverse((finding.severity, finding.first_ms)))
    });
    kept.truncate(MAX_EVIDENCE);
    kept.sort_by_key(|finding| (finding.shown_ms(node), finding.id.what));
    kept.into_iter()
        .map(|finding| Evidence { at: Time(finding.shown_ms(node)), ..finding.evidence() })
        .collect()
}

fn apply_other_findings(verdict: &mut Verdict, root: &Finding, group: &[&Finding]) {
    let has = |rule| group.iter().any(|finding| finding.cause.is(rule));
    if has("ecc.creep")
        && (has("ecc.remap_pending") || has("xid.remap_recorded"))
        && !root.is_critical()
    {
        verdict.severity = Severity::Critical;
        verdict
            .reasons
            .push("Its corrected errors were growing, and now a remap is pending.".into());
    }
    // The driver's last word for each GPU. Its numbers are not in order of gravity.
    let asked = || group.iter().filter(|f| f.cause.is_recovery() && f.severity.is_some());
    let last_words =
        asked().filter(|f| !asked().any(|later| later.pci == f.pci && later.last_ms > f.last_ms));
    let recovery = last_words.max_by_key(|finding| (finding.severity, finding.action)).copied();
    let overrides = |asked: &&Finding| {
        // A lost GPU needs the reboot whatever its peers need, and no reset mends broken hardware.
        let needs_more = root.is_critical() && root.action > asked.action;
        asked.action != root.action && !needs_more || asked.severity > root.severity
    };
    let graver =
        group.iter().filter(|f| f.severity > Some(verdict.severity) && !f.cause.is_recovery());
    let graver = graver.max_by_key(|finding| (finding.severity, finding.action)).copied();
    for finding in [graver, recovery.filter(overrides)].into_iter().flatten() {
        verdict.severity = verdict.severity.max(finding.severity.unwrap_or(Severity::Info));
        verdict.action = finding.action;
        verdict.next_step.clone_from(&finding.cause.rule.next_step);
        verdict.reasons.push(format!("{}: {}", title(&finding.cause), finding.cause.explanation()));
    }
}

fn blocked(verdict: &Verdict, root: &Finding, group: &[&Finding], node: &Node) -> Blocked {
    let is_critical = verdict.severity == Severity::Critical;
    let one_gpu = verdict.gpu.is_some() || root.pci.is_some() && root.area.is_gpu();
    let whole_node = is_critical
        && (!one_gpu || verdict.action == Action::RebootNode || root.area == Area::Nvlink);
    let worst = group.iter().filter(|finding| finding.severity >= root.severity);
    let uuids: BTreeSet<_> =
        worst.filter_map(|finding| finding.gpu.as_ref()).chain(&verdict.gpu).collect();
    let at_ms = root
        .id
        .from_ms
        .clamp(root.first_ms, root.arrived_ms.unwrap_or(i64::MAX).max(root.first_ms));
    let hit = node.gpus.iter().filter(|(uuid, _)| whole_node || !one_gpu || uuids.contains(uuid));
    let mut pods: BTreeSet<_> = hit.flat_map(|(_, gpu)| gpu.pods_at(at_ms)).collect();
    let is_labelled = node.gpus.values().any(|gpu| !gpu.pods.is_empty());
    if whole_node || !is_labelled || verdict.gpu.is_none() {
        pods.extend(node.allocations_at(at_ms).map(|held| &held.interval.pod));
    }
    let gpus = match whole_node {
        true => node.gpu_count().max(u32::from(one_gpu)),
        false if is_critical => uuids.len().max(1) as u32,
        false => 0,
    };
    Blocked { gpus, whole_node, pods: pods.into_iter().take(MAX_PODS).cloned().collect() }
}

/// The findings that hold the fault open until they are over.
fn holding<'a>(root: &Finding, group: &[&'a Finding]) -> Vec<&'a Finding> {
    let holds = |finding: &&&Finding| {
        let is_passing =
            finding.cause.rule.recovery == Recovery::Quiet || finding.cause.is_recovery();
        let is_over =
            is_passing && root.proof.as_ref().is_some_and(|proof| proof.at_ms >= finding.last_ms);
        let weighs = finding.severity
            >= Some(root.severity.unwrap_or(Severity::Warning).min(Severity::Warning));
        let is_root = std::ptr::eq(**finding, root) && root.severity.is_some();
        is_root || weighs && !(is_over && root.is_critical())
    };
    group.iter().filter(holds).copied().collect()
}

/// The last proof of them all, and whether it is only a person's word.
fn proof(root: &Finding, holding: &[&Finding], node: &Node) -> (Option<Proof>, bool) {
    let proofs: Option<Vec<_>> =
        holding.iter().map(|f| Some((f.proof.as_ref()?, f.closed))).collect();
    let Some(proofs) = proofs else { return (None, false) };
    let Some((last, closed)) = proofs.into_iter().max_by_key(|(proof, _)| proof.at_ms) else {
        return (None, false);
    };
    // The root's proof says the most.
    let text = root.proof.as_ref().filter(|_| !root.closed).map_or(&last.text, |proof| &proof.text);
    let came_back = holding.iter().any(|first| {
        let again = |next: &&Finding| {
            next.id.what == first.id.what && next.first_ms > first.open_until_ms()
        };
        first.cause.rule.recovery == Recovery::Ends && holding.iter().any(again)
    });
    let at_ms = last.at_ms + if came_back && !closed { FLAP_HOLD_MS } else { 0 };
    let has_come = at_ms == last.at_ms || node.heard_ms().max(node.listed_ms) >= Some(at_ms);
    (has_come.then(|| Proof::new(at_ms, text)), closed)
}

fn follow_repair(
    assessment: &mut Assessment,
    root: &Finding,
    group: &[&Finding],
    context: &NodeContext,
) {
    let Assessment { verdict, proof, escalations, fresh_ms, episodes, .. } = assessment;
    // A cordon during the weeks of a warning was no repair of the fault that it grew into.
    let first_ms = group
        .iter()
        .find(|finding| finding.is_critical())
        .map_or(verdict.first_seen_at.0, |f| f.first_ms);
    let over_ms = proof.as_ref().map_or(i64::MAX, |proof| proof.at_ms);
    let overlaps = |repair: &&RepairPeriod| {
        repair.since_ms <= over_ms && repair.ended_ms.is_none_or(|ms| ms >= first_ms)
    };
    let repairs: Vec<_> = context.repairs.iter().filter(overlaps).collect();
    let Some(last) = repairs.last().filter(|_| verdict.severity > Severity::Info) else { return };
    let repair = last.view(&context.policy.settings, context.now_ms);
    verdict.repair = Some(repair);
    if verdict.severity < Severity::Critical {
        return;
    }
    // A controller that cordons for a condition may show up in the same scrape as it, or the one before.
    let is_prompt = root.source == EvidenceSource::Kernel || root.area == Area::Node;
    let was_out = last.since_ms < first_ms - if is_prompt { 0 } else { BURST_MS };
    let back_broken = last.ended_ms.is_some_and(|ms| {
        over_ms.min(context.node.heard_ms().max(context.node.listed_ms).unwrap_or(ms))
            > ms + RESTORING_MS
    });
    if was_out && !back_broken {
        verdict.severity = Severity::Warning;
        verdict.reasons.push("The node was already out of service.".into());
        return;
    }
    episodes.extend(episodes::of_cordons(episodes, context));
    // A validated node may stay cordoned, in standby or by a person's earlier cordon.
    if let Some((passed_ms, proof)) = validated_after(context.node, *fresh_ms).zip(proof.as_mut()) {
        *proof = Proof::validation(passed_ms.max(proof.at_ms));
        return;
    }
    match (last.ended_ms, proof.as_mut()) {
        (Some(ended_ms), Some(proof)) => proof.at_ms = proof.at_ms.max(ended_ms),
        _ => *proof = None,
    }
    if repair.state != RepairState::Restored {
        (verdict.blocks.whole_node, verdict.blocks.gpus) =
            (true, context.node.gpu_count().max(verdict.blocks.gpus));
    }
    let failed = |ended_ms: &i64| {
        group.iter().any(|f| {
            f.is_critical() && (f.fresh_ms > *ended_ms || f.last_ms > ended_ms + RESTORING_MS)
        })
    };
    let failures =
        repairs.iter().filter_map(|repair| repair.ended_ms).filter(failed).count() as u32;
    if failures > 0 && !was_out {
        verdict.action = verdict.action.max(Action::Inspect);
        verdict.next_step = "Take the node out of service again and have it inspected.".into();
        verdict.reasons.push("The node went back into service with the fault still there.".into());
    }
    if repair.overdue {
        let hours = context.policy.settings.repair_limit_hours;
        verdict.reasons.push(format!("The repair has taken more than {hours} hours."));
    }
    let overdue = repairs
        .iter()
        .filter(|repair| repair.view(&context.policy.settings, context.now_ms).overdue);
    *escalations = failures + overdue.count() as u32;
}
