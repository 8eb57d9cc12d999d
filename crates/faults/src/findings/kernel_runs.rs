//! Decides when each run of kernel lines happened, and in which boot. `dmesg -w` sends its whole buffer again under
//! fresh record times, so a line is known by its boot and its stamp.

use model::time::{DAY_MS, MINUTE_MS, SECOND_MS};

use super::Finding;
use crate::kernel::prefix::Clock;
use crate::state::boots::{ClaimedBoot, Timeline};
use crate::state::case::FindingId;
use crate::state::clock::{AHEAD_MS, IMPORTED_MS, LATE_MS};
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
    place: Place,
    /// With what its replays add.
    last_stamp_us: i64,
    last_ms: i64,
    count: u64,
}

/// Where a run belongs in the node's history.
#[derive(Clone, Copy)]
struct Place {
    boot: usize,
    /// What turns its record times into ours.
    shift_ms: i64,
    /// Its stamps count from a boot time that the node reported, so it was recorded as it was printed.
    is_live: bool,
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
        let place @ Place { boot, shift_ms, .. } = place_of(run, timeline);
        let last_ms = run.recorded_us.1 / 1000 + shift_ms;
        // A stamp beyond its boot's age was printed in the boot before, and shipped late.
        let boot_ms = timeline.boot(boot).boot_ms.filter(|_| !place.is_live);
        let too_old = boot_ms.is_some_and(|ms| run.offset_us / 1000 < ms - LIVE_MS);
        let any_boot = run.clock != Clock::Uptime || too_old;
        // A line that was recorded as it was printed is no replay, though the boot before had the same stamps.
        let may_repeat =
            |earlier: &Run| !place.is_live || (run.offset_us - earlier.offset_us).abs() < BURST_US;
        let original = dated
            .iter_mut()
            .rev()
            .filter(|earlier| (any_boot || earlier.place.boot == boot) && may_repeat(earlier.run))
            .find(|earlier| repeats(run, earlier.run));
        match original {
            Some(original) => {
                original.last_stamp_us = original.last_stamp_us.max(run.stamps_us.1);
                original.last_ms = original.last_ms.max(last_ms);
                original.count = original.count.max(run.count);
            }
            None => dated.push(DatedRun {
                run,
                place,
                last_stamp_us: run.stamps_us.1,
                last_ms,
                count: run.count,
            }),
        }
    }
    dated.iter().map(|one| finding(node, one, age_ms(one, &dated, timeline))).collect()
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

/// Lines are recorded by the node's own clock, which is often wrong for a while after a boot. In doubt a line is taken
/// to be as new as its arrival, since only a later boot can prove its fault over.
fn place_of(run: &Run, timeline: &Timeline) -> Place {
    let place = place_by_clocks(run, timeline);
    let Some((arrived_ms, _)) = run.arrived_ms.filter(|_| run.clock == Clock::Uptime) else {
        return place;
    };
    // When the scraper's clock is wrong too, only our own is left: the stamp fits a later boot's uptime at its arrival.
    let boot = timeline.index_at(arrived_ms);
    let late_ms = timeline.boot(boot).boot_ms.map(|ms| arrived_ms - ms - run.stamps_us.0 / 1000);
    if boot > place.boot && late_ms.is_some_and(|ms| ms.abs() <= LATE_MS) {
        return Place { boot, shift_ms: arrived_ms - run.recorded_us.0 / 1000, is_live: true };
    }
    place
}

fn place_by_clocks(run: &Run, timeline: &Timeline) -> Place {
    let (recorded_ms, last_recorded_ms) = (run.recorded_us.0 / 1000, run.recorded_us.1 / 1000);
    let (arrived_ms, last_arrived_ms) = run.arrived_ms.unwrap_or((recorded_ms, last_recorded_ms));
    let to_arrival_ms = (arrived_ms - recorded_ms).min(last_arrived_ms - last_recorded_ms);
    let shift_ms = if to_arrival_ms < -AHEAD_MS { to_arrival_ms } else { 0 };
    let by_record =
        Place { boot: timeline.index_at(recorded_ms + shift_ms), shift_ms, is_live: false };
    let may_be_behind = (LATE_MS..IMPORTED_MS).contains(&to_arrival_ms);

    let is_stamped = run.clock == Clock::Uptime;
    let distance_ms = |claim: &&ClaimedBoot| (run.offset_us / 1000 - claim.boot_ms).abs();
    let nearest = timeline.claims.iter().min_by_key(distance_ms);
    let own = nearest.filter(|claim| is_stamped && distance_ms(claim) < MINUTE_MS / 2);
    // A line may arrive before the first sample that tells of its boot.
    let was_current = |claim: &&ClaimedBoot| {
        claim.first_sample_ms <= arrived_ms + LIVE_MS
            && claim.last_sample_ms.is_none_or(|ms| ms + LATE_MS >= arrived_ms)
    };
    let mut current = timeline.claims.iter().filter(was_current);
    let wrong =
        current.rfind(|claim| may_be_behind && !claim.is_right && claim.boot_ms <= recorded_ms);
    if let Some(claim) = own.or(wrong) {
        let until_ms = claim.last_sample_ms.map_or(i64::MAX, |ms| (ms - recorded_ms).max(0));
        let is_behind = may_be_behind && !claim.is_right;
        return Place {
            boot: timeline.index_at(claim.first_sample_ms),
            shift_ms: if is_behind { to_arrival_ms.min(until_ms) } else { shift_ms },
            is_live: own.is_some(),
        };
    }
    // The clock may have been set before node-exporter first read it. Then only the stamp tells.
    let boot = timeline.index_at(arrived_ms);
    let printed_ms = timeline.boot(boot).boot_ms.map(|ms| ms + run.stamps_us.0 / 1000);
    match printed_ms.filter(|ms| {
        is_stamped && may_be_behind && boot > by_record.boot && *ms <= arrived_ms + MINUTE_MS
    }) {
        Some(printed_ms) => {
            Place { boot, shift_ms: to_arrival_ms.min(printed_ms - recorded_ms), is_live: false }
        }
        None => by_record,
    }
}

/// How long after it was printed the run was recorded. No line is recorded before it is printed.
fn age_ms(one: &DatedRun, all: &[DatedRun], timeline: &Timeline) -> i64 {
    if one.place.is_live {
        return 0;
    }
    let (clock, boot) = (one.run.clock, one.place.boot);
    // A date is by the same clock as its record time, so there an error cancels out.
    let shift_ms = |dated: &DatedRun| if clock == Clock::Uptime { dated.place.shift_ms } else { 0 };
    let alike = all.iter().filter(|other| other.run.clock == clock && other.place.boot == boot);
    let estimate = || alike.map(|other| other.run.rush_offset_us / 1000 + shift_ms(other)).min();
    // What the stamps count from: the boot, or for dates the time zone.
    let origin_ms =
        timeline.boot(boot).boot_ms.filter(|_| clock == Clock::Uptime).or_else(estimate);
    one.run.recorded_us.0 / 1000 - one.run.stamps_us.0 / 1000 + shift_ms(one)
        - origin_ms.unwrap_or_default()
}

fn finding(node: &Node, dated: &DatedRun, age_ms: i64) -> Finding {
    let (run, what) = (dated.run, &dated.run.what);
    let recorded_ms = (run.recorded_us.0 / 1000, run.recorded_us.1 / 1000);
    let (from_ms, to_ms) =
        (recorded_ms.0 + dated.place.shift_ms, recorded_ms.1 + dated.place.shift_ms);
    let stamp_ms = run.stamps_us.0 / 1000;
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
    let times = (first_ms, last_ms.min(dated.last_ms));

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
        boot: dated.place.boot,
        arrived_ms: run.arrived_ms.map(|(first_ms, _)| first_ms),
        id: FindingId { from_ms: recorded_ms.0, to_ms: recorded_ms.1, ..finding.id },
        source: run.source,
        count: dated.count,
        lines: run.distinct_lines(),
        ..finding
    }
}
