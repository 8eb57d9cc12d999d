//! Rules about how one finding changes the meaning of another.

use std::collections::BTreeSet;

use model::Severity;
use model::time::{DAY_MS, HOUR_MS, MINUTE_MS};

use super::{BURST_MS, Finding};
use crate::incidents::{EvidenceSource, Proof};
use crate::state::node::Node;
use crate::verdict::{Blame, Kind};

const FLAPS: u64 = 3;
const PARITY_ERRORS: u64 = 3;
const WORKLOADS: usize = 3;
const DIMM_ERRORS: u64 = 10;
const DIMM_LINES: usize = 5;
/// DCGM and the kubelet repeat a kernel line within this time.
const DUPLICATE_WITHIN_MS: i64 = 10 * MINUTE_MS;

pub fn apply_combined_rules(node: &Node, findings: &mut [Finding]) {
    let seen = findings.to_vec();
    for finding in findings {
        match finding.cause.rule.id.as_str() {
            _ if is_duplicate(finding, &seen) => finding.severity = None,
            "mlx5.link_down" => link_down(finding, &seen),
            "sxid.hot" => {
                end_by(finding, &seen, "The switch has cooled.", |f| f.cause.is("sxid.cooled"))
            }
            "xid.smoothing_off" => {
                end_by(finding, &seen, "Xid 162 followed.", |f| f.cause.xid_code() == Some(162));
            }
            "nvlink.parity" if total(finding, &seen, DAY_MS).0 >= PARITY_ERRORS => {
                finding.promote("nvlink.parity_repeats");
            }
            "mce.corrected" if finding.part.is_some() => {
                let (errors, lines) = total(finding, &seen, DAY_MS);
                if errors >= DIMM_ERRORS && lines >= DIMM_LINES {
                    finding.promote("mce.dimm");
                }
            }
            "xid.application" if workloads(node, finding, &seen) >= WORKLOADS => {
                finding.promote("xid.many_workloads")
            }
            "xid.context_timeout" if trails_an_application(finding, &seen) => {
                finding.severity = None
            }
            _ => {}
        }
    }
}

/// The kernel's line says more than a bare code in a series or an event.
fn is_duplicate(finding: &Finding, seen: &[Finding]) -> bool {
    let is_bare_code = finding.cause.rule.kind == Kind::Xid && !finding.cause.rule.is_echo();
    finding.source != EvidenceSource::Kernel
        && is_bare_code
        && seen.iter().any(|line| {
            line.source == EvidenceSource::Kernel
                && line.cause.xid_code() == finding.cause.xid_code()
                && line.same_device(finding) != Some(false)
                && (line.first_ms - BURST_MS..line.last_ms + DUPLICATE_WITHIN_MS)
                    .contains(&finding.first_ms)
        })
}

/// The errors and lines of its like in the window that ends with it.
fn total(finding: &Finding, seen: &[Finding], window_ms: i64) -> (u64, usize) {
    let alike = seen.iter().filter(|other| {
        other.id.what == finding.id.what
            && (other.boot, other.detail) == (finding.boot, finding.detail)
            && (finding.first_ms - window_ms..=finding.last_ms).contains(&other.last_ms)
    });
    alike.fold((0, 0), |sum, other| (sum.0.saturating_add(other.count), sum.1 + other.lines))
}

fn end_by(finding: &mut Finding, seen: &[Finding], text: &str, ends: impl Fn(&Finding) -> bool) {
    let later = seen.iter().filter(|other| other.last_ms > finding.last_ms && ends(other));
    let end =
        later.filter(|end| end.same_device(finding) != Some(false)).map(|end| end.last_ms).min();
    finding.proof = end.map(|at_ms| Proof::new(at_ms, text));
}

fn link_down(finding: &mut Finding, seen: &[Finding]) {
    let is_up = |other: &Finding| other.cause.is("mlx5.link_up");
    let was_up = seen.iter().any(|up| {
        is_up(up)
            && (&up.part, up.boot) == (&finding.part, finding.boot)
            && up.first_ms < finding.last_ms
    });
    if was_up {
        finding.severity = Some(Severity::Warning);
    }
    if was_up && !finding.detail && total(finding, seen, HOUR_MS).0 >= FLAPS {
        finding.promote("mlx5.flapping");
    } else {
        end_by(finding, seen, "The link is up again.", is_up);
    }
}

/// A program's fault often leaves its context stuck. Then only Xid 154 makes that more than the program's problem.
fn trails_an_application(timeout: &Finding, seen: &[Finding]) -> bool {
    let mut near = seen.iter().filter(|other| {
        other.same_device(timeout) != Some(false)
            && other.first_ms <= timeout.last_ms + BURST_MS
            && timeout.first_ms <= other.last_ms + BURST_MS
    });
    near.clone()
        .any(|other| other.blame == Blame::Application && other.first_ms <= timeout.first_ms)
        && !near.any(|other| other.cause.is_recovery() && other.severity.is_some())
}

/// How many workloads faulted on this GPU in a day, if none did on the node's others. A job's reruns count once: their
/// pods' names start alike.
fn workloads(node: &Node, finding: &Finding, seen: &[Finding]) -> usize {
    let Some(gpu) = finding.gpu.as_ref().and_then(|uuid| node.gpus.get(uuid)) else { return 0 };
    let day = finding.first_ms - DAY_MS..=finding.first_ms;
    let faults = seen
        .iter()
        .filter(|other| other.cause.is("xid.application") && day.contains(&other.first_ms));
    if faults.clone().any(|other| other.gpu != finding.gpu) {
        return 0;
    }
    let pods = faults.filter_map(|fault| gpu.pods_at(fault.first_ms).min());
    pods.map(|pod| (&pod.namespace, pod.name.split('-').next())).collect::<BTreeSet<_>>().len()
}
