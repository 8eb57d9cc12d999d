//! Decides when each run of kernel lines happened, and in which boot. `dmesg -w` sends its whole buffer again under
//! fresh record times, so a line is known by its boot and its stamp.

use model::time::{DAY_MS, MINUTE_MS, SECOND_MS};

use super::{BURST_MS, Finding};
use crate::kernel::prefix::Clock;
use crate::state::boots::Timeline;
use crate::state::case::FindingId;
use crate::state::kernel_log::{BURST_US, Run};
use crate::state::node::Node;

/// A line that is recorded later than this after its stamp is an old one.
const LIVE_MS: i64 = 10 * MINUTE_MS;
/// The kernel's clock drifts from the wall's by less than one part in this many.
const DRIFT: i64 = 2000;
/// `dmesg -T` works each date out anew, to the second.
const WALL_WOBBLE_US: i64 = 2_000_000;
/// Syslog's dates have no year, so each January looks this much older than December.
const NEW_YEAR_MS: i64 = 300 * DAY_MS;
/// Ports without a cable say that they are down while the node starts.
const STARTING_US: i64 = 15 * MINUTE_MS * 1000;

struct DatedRun<'a> {
    run: &'a Run,
    boot: usize,
    /// With what its replays add.
    last_stamp_us: i64,
    last_recorded_us: i64,
    count: u64,
}

fn repeats(copy: &Run, of: &Run) -> bool {
    let wobble = if of.clock == Clock::Wall { WALL_WOBBLE_US } else { 0 };
    copy.is_like(of)
        && copy.source == of.source
        && copy.stamps_us.0 <= of.stamps_us.1 + wobble
        && of.stamps_us.0 <= copy.stamps_us.1 + wobble
}

pub fn findings(node: &Node, timeline: &mut Timeline) -> Vec<Finding> {
    let mut runs: Vec<&Run> = node.kernel.runs.iter().collect();
    runs.sort_by_key(|run| (run.recorded_us.0, run.stamps_us.0));
    infer_boots(&runs, timeline);
    let mut dated: Vec<DatedRun> = Vec::new();
    for run in runs {
        let boot = boot_of(run, timeline);
        // A stamp beyond its boot's age was printed in the boot before, and shipped late.
        let too_old =
            timeline.boot(boot).boot_ms.is_some_and(|ms| run.offset_us / 1000 < ms - LIVE_MS);
        let any_boot = run.clock != Clock::Uptime || too_old;
        let original = dated
            .iter_mut()
            .rev()
            .find(|earlier| (any_boot || earlier.boot == boot) && repeats(run, earlier.run));
        match original {
            Some(original) => {
                original.last_stamp_us = original.last_stamp_us.max(run.stamps_us.1);
                original.last_recorded_us = original.last_recorded_us.max(run.recorded_us.1);
                original.count = original.count.max(run.count);
            }
            None => dated.push(DatedRun {
                run,
                boot,
                last_stamp_us: run.stamps_us.1,
                last_recorded_us: run.recorded_us.1,
                count: run.count,
            }),
        }
    }
    dated.iter().map(|one| finding(node, one, origin_ms(one, &dated, timeline))).collect()
}

/// Without a boot time, a stamp that goes back means a reboot, unless the lines after it are told again too.
fn infer_boots(runs: &[&Run], timeline: &mut Timeline) {
    let stamped: Vec<_> = runs.iter().filter(|run| run.clock == Clock::Uptime).collect();
    let mut furthest: Option<&Run> = None;
    for (at, &&run) in stamped.iter().enumerate() {
        let boot = timeline.index_at(run.recorded_us.0 / 1000);
        let before = furthest.filter(|run| timeline.index_at(run.recorded_us.0 / 1000) == boot);
        let Some(before) = before.filter(|before| before.stamps_us.1 > run.stamps_us.1) else {
            furthest = Some(run);
            continue;
        };
        let went_back = run.stamps_us.1 + BURST_US < before.stamps_us.0
            && run.recorded_us.0 > before.recorded_us.1 + SECOND_MS * 1000;
        let is_replay = || {
            stamped[..at].iter().any(|earlier| repeats(run, earlier))
                || stamped[at..].iter().any(|later| repeats(later, before))
        };
        if went_back && timeline.boot(boot).boot_ms.is_none() && !is_replay() {
            timeline.infer((run.rush_offset_us / 1000).max(before.recorded_us.1 / 1000 + 1));
            furthest = Some(run);
        }
    }
}

/// A line may be recorded just before the first sample that tells of its boot.
fn boot_of(run: &Run, timeline: &Timeline) -> usize {
    let recorded_ms = run.recorded_us.0 / 1000;
    let next = timeline.index_at(recorded_ms + BURST_MS);
    let fits = |boot_ms: i64| (run.offset_us / 1000 - boot_ms).abs() < MINUTE_MS / 2;
    match timeline.boot(next).boot_ms {
        Some(boot_ms) if run.clock == Clock::Uptime && fits(boot_ms) => next,
        _ => timeline.index_at(recorded_ms),
    }
}

/// What the run's stamps count from: the boot, or for dates the time zone. No line is recorded before it is printed.
fn origin_ms(one: &DatedRun, all: &[DatedRun], timeline: &Timeline) -> i64 {
    let clock = one.run.clock;
    let alike = all.iter().filter(|other| other.run.clock == clock && other.boot == one.boot);
    let estimate = || alike.map(|other| other.run.rush_offset_us / 1000).min().unwrap_or_default();
    timeline.boot(one.boot).boot_ms.filter(|_| clock == Clock::Uptime).unwrap_or_else(estimate)
}

fn finding(node: &Node, dated: &DatedRun, origin_ms: i64) -> Finding {
    let (run, what) = (dated.run, &dated.run.what);
    let (from_ms, to_ms) = (run.recorded_us.0 / 1000, run.recorded_us.1 / 1000);
    let stamp_ms = run.stamps_us.0 / 1000;
    let age_ms = from_ms - (origin_ms + stamp_ms);
    let is_old = match run.clock {
        Clock::Uptime => age_ms > LIVE_MS + stamp_ms / DRIFT,
        Clock::Wall => (LIVE_MS..NEW_YEAR_MS).contains(&age_ms),
        Clock::Record => false,
    };
    let first_ms = if is_old { from_ms - age_ms } else { from_ms };
    let by_stamps_ms = first_ms + (dated.last_stamp_us - run.stamps_us.0) / 1000;
    let last_ms = match dated.last_stamp_us > run.stamps_us.1 {
        _ if is_old => by_stamps_ms,
        true => by_stamps_ms.max(to_ms),
        false => to_ms,
    };
    let times = (first_ms, last_ms.min(dated.last_recorded_us / 1000));

    let address = what.pci.map(String::from).unwrap_or_default();
    let subject = format!("{address} {}", what.part.as_deref().unwrap_or_default());
    let lines: Vec<_> = run.lines.iter().map(|(_, line)| line.as_str()).collect();
    let mut finding = Finding::new(what.cause.clone(), &subject, times, lines.join("\n"));
    if what.cause.is("mlx5.link_down")
        && run.clock == Clock::Uptime
        && run.stamps_us.1 < STARTING_US
    {
        finding.severity = None;
    }
    Finding {
        gpu: what.pci.and_then(|pci| node.gpu_at(pci, from_ms)).map(str::to_owned),
        pci: what.pci,
        part: what.part.clone(),
        detail: what.detail || run.implied,
        implied: run.implied,
        boot: dated.boot,
        id: FindingId { from_ms, to_ms, ..finding.id },
        source: run.source,
        count: dated.count,
        lines: run.distinct_lines(),
        ..finding
    }
}
