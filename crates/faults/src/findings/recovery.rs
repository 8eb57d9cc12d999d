//! The proof that a finding is over. Silence proves nothing, nor does a window's count that falls to zero.

use model::time::HOUR_MS;

use super::Finding;
use super::repairs::{RepairPeriod, validated_after};
use crate::catalog::{Area, Recovery};
use crate::incidents::{EvidenceSource, Proof};
use crate::metric::Metric;
use crate::state::boots::Timeline;
use crate::state::gpu::Gpu;
use crate::state::node::Node;
use crate::verdict::Kind;

pub fn find_proofs(
    node: &Node,
    timeline: &Timeline,
    repairs: &[RepairPeriod],
    findings: &mut [Finding],
) {
    let all_clear: Vec<_> =
        findings.iter().filter(|f| f.cause.is("recovery.none")).cloned().collect();
    let heard_ms = node.heard_ms();
    for finding in findings {
        let gpu = finding.gpu.as_ref().and_then(|uuid| node.gpus.get(uuid));
        let replaced =
            gpu.and_then(|gpu| node.replaced_ms(gpu)).filter(|ms| *ms > finding.first_ms);
        let replaced = replaced.map(|at_ms| Proof::new(at_ms, "A new GPU reports in its place."));
        let is_gone = |ms: &i64| finding.first_ms <= *ms || finding.cause.is("gpu.missing");
        let removed = node.removed_ms().or(gpu.and_then(Gpu::removed_ms).filter(is_gone));
        let rebooted = rebooted(node, timeline, finding, gpu);
        let proofs = match finding.cause.rule.recovery {
            // The line that ends it may be lost with the boot.
            Recovery::Ends if finding.source == EvidenceSource::Kernel => [rebooted, None],
            Recovery::Ends => [None, None],
            Recovery::Quiet => [rebooted, quiet(finding, heard_ms)],
            Recovery::Reset => [rebooted, reset(finding, gpu, &all_clear)],
            Recovery::Reboot => [rebooted, None],
            Recovery::Repair => [rebooted.and_then(|boot| repaired(&boot, repairs)), None],
        };
        // It tests the GPUs, and outweighs no reading that still shows the fault.
        let is_tested =
            !matches!(finding.area, Area::Network | Area::Storage | Area::HostMemory | Area::Other);
        let validated = validated_after(node, finding.fresh_ms)
            .filter(|_| is_tested && finding.cause.rule.recovery != Recovery::Ends);
        let proofs = proofs
            .into_iter()
            .chain([
                validated.map(Proof::validation),
                replaced,
                removed.map(removal),
                finding.proof.take(),
            ])
            .flatten();
        finding.proof = proofs.min_by_key(|proof| proof.at_ms);
    }
}

pub fn removal(at_ms: i64) -> Proof {
    Proof::new(at_ms, "An operator marked the hardware as removed.")
}

fn quiet(finding: &Finding, heard_ms: Option<i64>) -> Option<Proof> {
    let at_ms = finding.last_ms + finding.quiet_ms();
    let hours = finding.quiet_ms() / HOUR_MS;
    (heard_ms? >= at_ms)
        .then(|| Proof::new(at_ms, format!("The node reported for {hours} h without it.")))
}

fn rebooted(
    node: &Node,
    timeline: &Timeline,
    finding: &Finding,
    gpu: Option<&Gpu>,
) -> Option<Proof> {
    let boot = finding.boot.max(timeline.index_at(finding.last_ms));
    let boot_ms = timeline.certain_after(boot)?.since_ms;
    if !finding.area.is_gpu() {
        return Some(Proof::new(boot_ms, "The node has rebooted."));
    }
    if let Some(gpu) = gpu {
        let at_ms = gpu.seen.next_from(boot_ms)?;
        return Some(Proof::new(at_ms, "The node has rebooted, and the GPU reports."));
    }
    // The others' addresses are known, so the GPU at this one has never reported.
    let has_addresses = node.gpus.values().any(|gpu| gpu.pci.is_some() && gpu.has_heartbeat);
    if has_addresses && finding.pci.is_some() && finding.cause.rule.kind != Kind::Sxid {
        return None;
    }
    let back: Option<Vec<_>> =
        node.present_gpus().map(|(_, gpu)| gpu.seen.next_from(boot_ms)).collect();
    Some(Proof::new(back?.into_iter().max()?, "The node has rebooted, and all its GPUs report."))
}

fn reset(finding: &Finding, gpu: Option<&Gpu>, all_clear: &[Finding]) -> Option<Proof> {
    let said = all_clear.iter().filter(|clear| clear.same_device(finding) == Some(true));
    let said = said.map(|clear| (clear.last_ms, "The driver says that the GPU has recovered."));
    let tracks = gpu.into_iter().flat_map(|gpu| gpu.tracks.iter());
    let volatile = tracks.filter(|track| {
        matches!(track.metric, Metric::Uncorrectable | Metric::Correctable | Metric::RemapPending)
    });
    // A reset between two samples may have come before a fault that also did.
    let cleared =
        volatile.flat_map(|track| track.resets()).filter(|reset| reset.0 >= finding.first_ms);
    let cleared = cleared.map(|(_, at_ms)| (at_ms, "The GPU's counters show that it was reset."));
    let (at_ms, text) = said.chain(cleared).filter(|(at_ms, _)| *at_ms > finding.last_ms).min()?;
    Some(Proof::new(at_ms, text))
}

fn repaired(boot: &Proof, repairs: &[RepairPeriod]) -> Option<Proof> {
    let at_ms = repairs.iter().filter_map(|repair| repair.ended_ms).find(|ms| *ms >= boot.at_ms)?;
    Some(Proof::new(at_ms, "The node has rebooted and is back in service."))
}
