//! Findings from one GPU's series.

use model::Severity;
use model::time::{DAY_MS, HOUR_MS, MINUTE_MS};

use super::Finding;
use super::counters::{RateThreshold, bursts, trend};
use crate::catalog::Cause;
use crate::incidents::Proof;
use crate::metric::Metric;
use crate::state::gpu::Gpu;
use crate::state::node::Node;
use crate::state::track::{Point, Span, Track};

const ERROR_CREEP: RateThreshold = RateThreshold {
    windows: &[(DAY_MS, 100.0), (7 * DAY_MS, 300.0), (30 * DAY_MS, 600.0)],
    rises: 3,
    clear_after_ms: 7 * DAY_MS,
};
const ROW_CREEP: RateThreshold = RateThreshold {
    windows: &[(DAY_MS, 2.0), (7 * DAY_MS, 3.0), (30 * DAY_MS, 5.0)],
    rises: 1,
    clear_after_ms: 7 * DAY_MS,
};
const LINK_ERRORS: RateThreshold =
    RateThreshold { windows: &[(10 * MINUTE_MS, 100.0)], rises: 1, clear_after_ms: HOUR_MS };
const LINK_RECOVERIES: RateThreshold =
    RateThreshold { windows: &[(HOUR_MS, 1.0)], rises: 1, clear_after_ms: HOUR_MS };
/// A minute in ten, in nanoseconds.
const THROTTLED_TIME: RateThreshold =
    RateThreshold { windows: &[(10 * MINUTE_MS, 60e9)], rises: 2, clear_after_ms: 10 * MINUTE_MS };
/// Hardware slowdown, hardware thermal and power brake.
const HARDWARE_SLOWDOWN: u64 = 0x8 | 0x40 | 0x80;
const SOFTWARE_THERMAL: u64 = 0x20;
pub const SUSTAINED_MS: i64 = 2 * MINUTE_MS;

pub fn findings(node: &Node, uuid: &str, gpu: &Gpu) -> Vec<Finding> {
    let mut findings: Vec<_> =
        gpu.tracks.iter().flat_map(|track| of_track(uuid, gpu, track)).collect();
    findings.extend(absences(node, uuid, gpu));
    for finding in &mut findings {
        (finding.gpu, finding.pci) = (Some(uuid.to_owned()), gpu.pci);
    }
    findings
}

fn of_track(uuid: &str, gpu: &Gpu, track: &Track) -> Vec<Finding> {
    let states = |rule: &str, spans: Vec<Span>, text: &dyn Fn(f64) -> String| -> Vec<Finding> {
        let finding = |span: Span| Finding::of_span(Cause::new(rule), uuid, span, text(span.value));
        spans.into_iter().map(finding).collect()
    };
    let flag =
        |rule, text: &str| states(rule, track.spans(|value| value > 0.0), &|_| text.to_owned());
    let sustained = |mut spans: Vec<Span>| {
        spans.retain(|span| span.length_ms() >= SUSTAINED_MS);
        spans
    };
    let growth = |rule, limit: &RateThreshold, what: &str| {
        states(rule, limit.breaches(track), &|grown| format!("{what} rose by {grown}"))
    };
    let creep = |limit, what| {
        let mut findings = growth("ecc.creep", limit, what);
        findings.iter_mut().for_each(|finding| finding.trend = trend(&gpu.tracks, &[track.metric]));
        findings
    };
    let rises = |rule: &str, what: &str| -> Vec<Finding> {
        let finding = |span: Span| {
            let text = format!("{what} rose by {}", span.value);
            Finding::new(Cause::new(rule), uuid, (span.first_ms, span.last_ms), text)
        };
        bursts(&track.rises()).map(finding).collect()
    };
    match track.metric {
        Metric::Uncorrectable => rises("ecc.uncorrectable", "uncorrectable ECC errors"),
        Metric::UncorrectableRows => {
            rises("ecc.uncorrectable", "rows remapped for uncorrectable errors")
        }
        Metric::UncorrectablePages => {
            rises("ecc.uncorrectable", "pages retired for uncorrectable errors")
        }
        Metric::AmdDeferred => rises("ecc.deferred", "deferred ECC errors"),
        Metric::Correctable => creep(&ERROR_CREEP, "corrected ECC errors"),
        Metric::CorrectableRows => creep(&ROW_CREEP, "rows remapped for corrected errors"),
        Metric::CorrectablePages => creep(&ROW_CREEP, "pages retired for corrected errors"),
        Metric::RemapPending => {
            flag("ecc.remap_pending", "a row remap or page retirement is pending")
        }
        Metric::RemapFailed => flag("ecc.remap_failed", "the row-remap failure flag is set"),
        Metric::SramExceeded => flag("ecc.sram_limit", "the SRAM threshold flag is set"),
        Metric::AmdHealth => flag("amdgpu.unhealthy", "gpu_health is 0"),
        Metric::GpuTemperature | Metric::MemoryTemperature | Metric::AmdTemperature => {
            let spans = sustained(track.spans(|celsius| celsius > 0.0));
            states("thermal.hot", spans, &|celsius| format!("the temperature reached {celsius} °C"))
        }
        Metric::ClockReasons => [
            ("thermal.hardware_slowdown", HARDWARE_SLOWDOWN),
            ("thermal.slowdown", SOFTWARE_THERMAL),
        ]
        .into_iter()
        .flat_map(|(rule, mask)| {
            let spans = sustained(track.spans(|bits| bits as u64 & mask != 0));
            states(rule, spans, &|bits| format!("the clock reasons hold {:#x}", bits as u64))
        })
        .collect(),
        Metric::ThermalViolation => {
            states("thermal.slowdown", THROTTLED_TIME.breaches(track), &|ns| {
                format!("throttled for heat for {:.0} s of 10 minutes", ns / 1e9)
            })
        }
        Metric::PcieReplays => growth("pcie.replays", &LINK_ERRORS, "PCIe replays"),
        Metric::PcieRecoveries => growth("pcie.replays", &LINK_ERRORS, "PCIe recoveries"),
        Metric::PcieWidth => {
            // An idle GPU narrows its link to save power.
            let under_load = |span: &Span| {
                let busy = gpu.busy.as_ref();
                busy.is_none_or(|busy| busy.overlap_ms(span.first_ms, span.last_ms) >= SUSTAINED_MS)
            };
            let spans = sustained(track.shortfalls()).into_iter().filter(under_load).collect();
            states("pcie.narrow", spans, &|lanes| format!("the PCIe link fell to x{lanes}"))
        }
        Metric::NvlinkErrors => growth("nvlink.errors", &LINK_ERRORS, "NVLink errors"),
        Metric::NvlinkRecoveries => growth("nvlink.errors", &LINK_RECOVERIES, "NVLink recoveries"),
        Metric::RecoveryAction => (track.spans(|action| action > 0.0).into_iter())
            .map(|span| {
                let text = format!("DCGM's recovery action is {}", span.value);
                Finding::of_span(Cause::recovery(span.value as u64), uuid, span, text)
            })
            .collect(),
        Metric::LastXid | Metric::AmdEvent => last_codes(uuid, gpu, track),
        Metric::XidWindow => window_counts(uuid, track),
        Metric::XidTotal => total_counts(uuid, gpu, track),
        Metric::DcgmHealth => health_checks(uuid, track),
        _ => Vec::new(),
    }
}

/// These series hold the last code for ever, so only a change is an event.
fn last_codes(uuid: &str, gpu: &Gpu, track: &Track) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut before = None;
    for &(time_ms, code) in track.points() {
        let before = before.replace(code);
        if code == 0.0 || before == Some(code) {
            continue;
        }
        let severity = track.detail.to_ascii_lowercase();
        let (cause, text) = match track.metric {
            Metric::LastXid => (Cause::xid(code as u32), format!("DCGM's last Xid became {code}")),
            _ => {
                let rule = match severity.as_str() {
                    "fatal" => "amdgpu.uncorrectable",
                    _ if severity.contains("uncorrect") => "amdgpu.error_dump",
                    _ => "amdgpu.corrected",
                };
                (Cause::numbered(rule, code as u32), format!("AMD's last event became AFID {code}"))
            }
        };
        let mut finding = Finding::new(cause, uuid, (time_ms, time_ms), text);
        if before.is_none() {
            doubt_age(&mut finding, gpu);
        }
        findings.push(finding);
    }
    findings
}

/// A healthy GPU may have no such series. One that shows up with the GPU's first scrapes is not new.
fn doubt_age(finding: &mut Finding, gpu: &Gpu) {
    if gpu.seen.first_ms().is_none_or(|first_ms| first_ms >= finding.first_ms - MINUTE_MS) {
        finding.severity = finding.is_critical().then_some(Severity::Warning);
        finding.reason =
            Some("The code was there when the GPU was first seen, so its age is unknown.");
    }
}

/// A code's counter appears with its first Xid.
fn total_counts(uuid: &str, gpu: &Gpu, track: &Track) -> Vec<Finding> {
    let first = track.first().filter(|point| point.1 > 0.0);
    let mut findings = xid_bursts(uuid, track, first.as_slice());
    findings.iter_mut().for_each(|finding| doubt_age(finding, gpu));
    findings.extend(xid_bursts(uuid, track, &track.rises()));
    findings
}

/// DCGM's own verdict on one of the things that it watches: 10 warns, and 20 fails.
fn health_checks(uuid: &str, track: &Track) -> Vec<Finding> {
    let watch = track.detail.to_ascii_uppercase();
    let mut findings = Vec::new();
    for (rule, status) in [("dcgm.warning", 10.0), ("dcgm.failed", 20.0)] {
        // It warns of a power cap, which is normal under load.
        if status == 10.0 && watch.contains("POWER") {
            continue;
        }
        // Its NVLink watch fails for ever on a healthy PCIe card without a bridge.
        let spans = track.spans(|value| value == status).into_iter();
        findings.extend(spans.filter(|span| span.is_change || !watch.contains("NVLINK")).map(
            |span| {
                let text = format!("DCGM's health status for {watch} is {status}");
                Finding::of_span(Cause::named(rule, &watch), uuid, span, text)
            },
        ));
    }
    findings
}

/// A sliding window's count says that an Xid came when it rises, and nothing when it falls.
fn window_counts(uuid: &str, track: &Track) -> Vec<Finding> {
    let mut before = 0.0;
    let mut rises = Vec::new();
    for &(time_ms, count) in track.points() {
        if count > before {
            rises.push((time_ms, count - before));
        }
        before = count;
    }
    xid_bursts(uuid, track, &rises)
}

fn xid_bursts(uuid: &str, track: &Track, rises: &[Point]) -> Vec<Finding> {
    let Ok(code @ 1..) = track.detail.parse::<u32>() else { return Vec::new() };
    let finding = |span: Span| {
        let text = format!("DCGM's count of Xid {code} rose by {}", span.value);
        Finding::new(Cause::xid(code), uuid, (span.first_ms, span.last_ms), text)
    };
    bursts(rises).map(finding).collect()
}

fn absences(node: &Node, uuid: &str, gpu: &Gpu) -> Vec<Finding> {
    let replaced_ms = node.replaced_ms(gpu);
    let routine_ms = gpu.seen.routine_gap_ms();
    let gaps = gpu.seen.gaps().filter(|(left_ms, back_ms)| {
        gpu.has_heartbeat && back_ms.is_none_or(|ms| ms - left_ms > routine_ms)
    });
    gaps.filter_map(|(left_ms, back_ms)| {
        let (first_ms, last_ms) = node.gpu_scrapes.within((left_ms, back_ms.or(replaced_ms)))?;
        (last_ms - left_ms > SUSTAINED_MS && last_ms - first_ms >= MINUTE_MS).then(|| {
            let span = Span { last_ms, ..Span::at(first_ms) };
            let text = "its series stopped while those of the node's other GPUs went on".to_owned();
            let proof = back_ms.map(|at_ms| Proof::new(at_ms, "The GPU reports again."));
            Finding { proof, ..Finding::of_span(Cause::new("gpu.missing"), uuid, span, text) }
        })
    })
    .collect()
}
