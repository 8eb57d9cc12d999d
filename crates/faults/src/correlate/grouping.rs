//! Which findings are one fault.
//!
//! Faults in their own right are joined first. Echoes and lesser findings then go to the best of those groups, so that
//! one that fits two groups never makes them one.

use model::Severity;
use model::time::{DAY_MS, HOUR_MS, MINUTE_MS};

use crate::catalog::Area;
use crate::findings::repairs::RepairPeriod;
use crate::findings::{BURST_MS, Finding};
use crate::incidents::EvidenceSource;
use crate::verdict::Kind;

/// The same fault within this time and the same boot reopens its incident.
pub const RECURRENCE_MS: i64 = DAY_MS;
/// Health checks and the kubelet notice a fault within this time.
const ECHO_MS: i64 = 15 * MINUTE_MS;

pub type Group<'a> = Vec<&'a Finding>;

/// `findings` are in order of time, and so is each group. A group with nothing of any severity is left out.
pub fn group<'a>(findings: &'a [Finding], repairs: &[RepairPeriod]) -> Vec<Group<'a>> {
    let (primary, rest): (Group, Group) = findings.iter().partition(|finding| finding.is_primary());
    let (lesser, evidence): (Group, Group) = rest.into_iter().partition(|f| f.severity.is_some());
    let mut groups = join(primary, one_fault);
    let alone = attach(&mut groups, lesser, Finding::is_primary);
    groups.extend(join(alone, |a, b| one_fault(a, b) || follows(a, b) || follows(b, a)));
    attach(&mut groups, evidence, |finding| finding.severity.is_some());
    groups.iter_mut().for_each(sort);
    groups.sort_by_key(|group| order(group[0]));
    repairs.iter().for_each(|repair| join_under_repair(&mut groups, repair));
    groups
}

fn order(finding: &Finding) -> (i64, u64) {
    (finding.first_ms, finding.id.what)
}

fn sort(group: &mut Group) {
    group.sort_by_key(|finding| order(finding));
}

/// `related` is given the earlier finding first.
fn join<'a>(findings: Group<'a>, related: impl Fn(&Finding, &Finding) -> bool) -> Vec<Group<'a>> {
    let mut groups: Vec<Group> = Vec::new();
    for finding in findings {
        let takes = |group: &mut Group| group.iter().rev().any(|earlier| related(earlier, finding));
        let mut joined: Group = groups.extract_if(.., takes).flatten().collect();
        joined.push(finding);
        groups.push(joined);
    }
    groups
}

/// Returns those that fit no group.
fn attach<'a>(
    groups: &mut [Group<'a>],
    findings: Group<'a>,
    leads: fn(&Finding) -> bool,
) -> Group<'a> {
    let mut alone = Vec::new();
    for finding in findings {
        let fit = |group: &Group| {
            let causes = group.iter().filter(|cause| leads(cause) && follows(cause, finding));
            causes
                .map(|cause| {
                    (cause.same_device(finding) != Some(false), cause.severity, order(cause))
                })
                .max()
        };
        let fits = groups.iter_mut().filter_map(|group| Some((fit(group)?, group)));
        match fits.max_by_key(|(fit, _)| *fit) {
            Some((_, group)) => group.push(finding),
            None => alone.push(finding),
        }
    }
    alone
}

fn within(a: &Finding, b: &Finding, slack_ms: i64) -> bool {
    a.first_ms <= b.fresh_ms + slack_ms && b.first_ms <= a.fresh_ms + slack_ms
}

fn one_fault(a: &Finding, b: &Finding) -> bool {
    let same_boot = a.boot == b.boot;
    // A series may report after a reboot what happened before it. A line cannot.
    if !same_boot && b.source == EvidenceSource::Kernel {
        return false;
    }
    let same_device = a.same_device(b);
    let is_open = b.first_ms <= a.open_until_ms();
    if a.id.what == b.id.what || a.cause == b.cause && same_device != Some(false) {
        let recurs = a.severity >= Some(Severity::Warning)
            && b.first_ms <= a.open_until_ms() + RECURRENCE_MS;
        return is_open || same_boot && recurs;
    }
    let both_gpu = a.area.is_gpu() && b.area.is_gpu();
    let same_area = a.area == b.area && a.area != Area::Other;
    let gets_worse = match same_device {
        _ if !a.is_primary() => false,
        Some(false) => same_area && a.area == Area::Cooling,
        Some(true) => same_area || both_gpu && a.is_critical(),
        None => same_area && within(a, b, HOUR_MS),
    };
    is_open && gets_worse || same_boot && within(a, b, BURST_MS) && burst_together(a, b)
}

/// Whether two findings of one moment have one cause.
fn burst_together(a: &Finding, b: &Finding) -> bool {
    let either = |area| a.area == area || b.area == area;
    let elsewhere = a.same_device(b) == Some(false);
    let is_amd = |finding: &Finding| finding.cause.rule.kind == Kind::Amdgpu;
    match (a.area, b.area) {
        (Area::Other, _) | (_, Area::Other) => a.cause == b.cause,
        // One GPU's memory does not break another's, but AMD's peers all report it and NVLinks go down with it.
        _ if either(Area::Memory) && elsewhere && a.is_primary() && b.is_primary() => {
            either(Area::Nvlink) || is_amd(a) && is_amd(b)
        }
        (x, y) if x == y || x.is_gpu() && y.is_gpu() => true,
        _ if either(Area::Lockup) => a.is_primary() && b.is_primary(),
        // The port that reports is often upstream of the device.
        _ if either(Area::Pcie) => {
            either(Area::Gpu) || either(Area::AnyGpu) || !elsewhere && a.pci.and(b.pci).is_some()
        }
        _ => either(Area::Cooling) && either(Area::Gpu) && !elsewhere,
    }
}

/// Whether `echo` restates `cause` or comes of it.
fn follows(cause: &Finding, echo: &Finding) -> bool {
    let while_open =
        (cause.first_ms - BURST_MS..=cause.open_until_ms() + BURST_MS).contains(&echo.first_ms);
    let here = cause.same_device(echo) != Some(false);
    let is_line = echo.source == EvidenceSource::Kernel;
    if is_line && cause.boot != echo.boot {
        return false;
    }
    if !echo.cause.rule.is_echo() {
        let is_aftermath = cause.is_critical() && cause.area.is_gpu() && echo.area.is_gpu() && here;
        return while_open && is_aftermath
            || within(cause, echo, BURST_MS) && burst_together(cause, echo);
    }
    let of_gpus = |a: Area, b: Area| a == Area::AnyGpu && (b.is_gpu() || b == Area::Pcie);
    let fits = match (cause.area, echo.area) {
        (_, Area::Node) => {
            cause.severity >= Some(Severity::Warning)
                && (cause.is_critical() || cause.area != Area::Other)
        }
        (Area::Other, _) | (_, Area::Other) => false,
        (a, b) => {
            a == b
                || of_gpus(a, b)
                || of_gpus(b, a)
                || cause.is_critical() && a.is_gpu() && (b.is_gpu() || b == Area::Pcie)
        }
    };
    // A health check may notice first.
    let came_before = echo.area != Area::Node
        && here
        && (echo.first_ms..=echo.open_until_ms().min(echo.first_ms + HOUR_MS))
            .contains(&cause.first_ms);
    // An old warning does not explain a new page, and a fault that needs only a reset leaves other GPUs alone.
    let explains = cause.severity >= echo.severity && (here || cause.area == Area::Gpu)
        || within(cause, echo, ECHO_MS) && (here || cause.is_critical() || is_line);
    fits && (while_open && explains || came_before)
}

/// What happens to a node under repair belongs to the fault that it was taken out for.
fn join_under_repair(groups: &mut Vec<Group>, repair: &RepairPeriod) {
    let severity = |group: &Group| group.iter().filter_map(|finding| finding.severity).max();
    let was_open = |group: &Group| {
        let is_open =
            |f: &&Finding| f.is_critical() && f.open_until_ms() + ECHO_MS >= repair.since_ms;
        group[0].first_ms <= repair.since_ms + BURST_MS && group.iter().any(is_open)
    };
    let Some(at) = groups
        .iter()
        .rposition(|group| was_open(group) && group[0].first_ms <= repair.since_ms)
        .or_else(|| groups.iter().position(was_open))
    else {
        return;
    };
    let during = |group: &mut Group| {
        repair.contains(group[0].first_ms) && severity(group) >= Some(Severity::Warning)
    };
    let joining: Group = groups.extract_if(at + 1.., during).flatten().collect();
    groups[at].extend(joining);
    sort(&mut groups[at]);
}
