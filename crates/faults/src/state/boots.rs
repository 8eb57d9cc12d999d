//! When a node booted, by the account of its agent, node-exporter or the kubelet.
//!
//! A boot time is the node's clock less its uptime, so it also changes when that clock is set. It proves a reboot only
//! if it falls between the last sample of the boot before and its own first. An agent's boot id needs no such care.

use model::time::{MINUTE_MS, SECOND_MS};
use serde::{Deserialize, Serialize};

use super::presence::MAX_STEP_MS;

/// The kernel derives its boot time from a clock that NTP moves.
const WOBBLE_MS: i64 = 30 * SECOND_MS;
/// The kubelet tells of a boot once it is up again.
const KUBELET_LAG_MS: i64 = 15 * MINUTE_MS;
/// A node may boot with its clock this far off, and its boot time still be believed.
const CLOCK_ERROR_MS: i64 = 5 * MINUTE_MS;
/// That is, if the boot time has moved by much more.
const UPTIME_MS: i64 = 30 * MINUTE_MS;
/// No GPU node boots twice in this time.
const NTP_STEP_MS: i64 = 2 * MINUTE_MS;
const MAX_BOOTS: usize = 64;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Reported {
    boot_ms: i64,
    first_sample_ms: i64,
    last_sample_ms: i64,
    /// A hash of its boot id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    id: Option<u64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Boots {
    reported: Vec<Reported>,
    rebooted_events_ms: Vec<i64>,
}

impl Boots {
    /// Returns whether the boot is new.
    pub fn sample(&mut self, time_ms: i64, boot_ms: i64, id: Option<u64>) -> bool {
        self.add(Reported { boot_ms, first_sample_ms: time_ms, last_sample_ms: time_ms, id })
    }

    fn add(&mut self, new: Reported) -> bool {
        let is_it = |known: &Reported| match known.id.zip(new.id) {
            Some((known, new)) => known == new,
            None => (known.boot_ms - new.boot_ms).abs() <= WOBBLE_MS,
        };
        // A scraper whose clock was set back must not undo what its earlier samples proved.
        let is_misdated = self.reported.iter().any(|other| {
            !is_it(other)
                && other.last_sample_ms >= new.first_sample_ms
                && other.boot_ms < new.boot_ms
        });
        if let Some(known) = self.reported.iter_mut().find(|known| is_it(known)) {
            if !is_misdated {
                known.first_sample_ms = known.first_sample_ms.min(new.first_sample_ms);
            }
            known.last_sample_ms = known.last_sample_ms.max(new.last_sample_ms);
            known.id = known.id.or(new.id);
            return false;
        }
        self.reported.push(new);
        self.reported.sort_by_key(|boot| boot.first_sample_ms);
        self.reported.drain(..self.reported.len().saturating_sub(MAX_BOOTS));
        true
    }

    pub fn rebooted_event(&mut self, time_ms: i64) {
        let events = &mut self.rebooted_events_ms;
        if let Err(at) = events.binary_search(&time_ms) {
            events.insert(at, time_ms);
            events.drain(..events.len().saturating_sub(MAX_BOOTS));
        }
    }

    pub fn absorb(&mut self, other: Self) {
        for boot in other.reported {
            self.add(boot);
        }
        other.rebooted_events_ms.into_iter().for_each(|time_ms| self.rebooted_event(time_ms));
    }

    pub fn latest_ms(&self) -> Option<i64> {
        let latest = self.reported.iter().max_by_key(|boot| boot.last_sample_ms)?;
        Some(latest.boot_ms.min(latest.first_sample_ms))
    }

    pub fn timeline(&self) -> Timeline {
        let mut boots = vec![Boot { since_ms: i64::MIN, boot_ms: None, certain: false }];
        let mut reported = self.reported.clone();
        reported.sort_by_key(|boot| boot.last_sample_ms);
        let (mut seen_ms, mut was_wrong) = (i64::MIN, false);
        for at in 0..reported.len() {
            // A node runs one boot at a time, so samples from before the end of the last are misdated.
            reported[at].first_sample_ms = reported[at].first_sample_ms.max(seen_ms);
            let boot = boot_before(&reported, at, seen_ms, was_wrong);
            was_wrong = boot.is_none_or(|boot| boot.boot_ms != Some(reported[at].boot_ms));
            boots.extend(boot);
            seen_ms = reported[at].last_sample_ms;
        }
        for &since_ms in &self.rebooted_events_ms {
            let same_boot = since_ms - KUBELET_LAG_MS..since_ms + MINUTE_MS;
            if !boots.iter().any(|boot| same_boot.contains(&boot.since_ms)) {
                boots.push(Boot { since_ms, boot_ms: None, certain: true });
            }
        }
        boots.sort_by_key(|boot| boot.since_ms);
        let mut timeline = Timeline { boots, claims: Vec::new() };
        for report in reported {
            let believed_ms = timeline.boot(timeline.index_at(report.first_sample_ms)).boot_ms;
            timeline.claims.push(ClaimedBoot {
                boot_ms: report.boot_ms,
                first_sample_ms: report.first_sample_ms,
                last_sample_ms: Some(report.last_sample_ms).filter(|ms| *ms < seen_ms),
                is_right: believed_ms
                    .is_some_and(|ms| (ms - report.boot_ms).abs() <= CLOCK_ERROR_MS),
            });
        }
        timeline
    }
}

/// The boot, if any, between the samples up to `seen_ms` and the first of report `at`. `was_wrong` tells that the
/// report before it was by a wrong clock.
fn boot_before(reported: &[Reported], at: usize, seen_ms: i64, was_wrong: bool) -> Option<Boot> {
    let Reported { boot_ms, first_sample_ms, id, .. } = reported[at];
    if id.is_some() && reported[..at].last().is_some_and(|before| before.id.is_some()) {
        let since_ms = boot_ms.max(seen_ms + 1).min(first_sample_ms);
        return Some(Boot { since_ms, boot_ms: Some(boot_ms), certain: true });
    }
    let was_away = first_sample_ms.saturating_sub(seen_ms) > MAX_STEP_MS;
    // NTP sets the clock soon after a boot. While the node goes on reporting, that explains a small step of its boot
    // time, and any step from a wrong one to one in the past.
    let is_correction = |before: &Reported| {
        (boot_ms - before.boot_ms).abs() <= NTP_STEP_MS
            || was_wrong && boot_ms <= seen_ms.max(before.first_sample_ms + CLOCK_ERROR_MS)
    };
    if !was_away && reported[..at].last().is_some_and(is_correction) {
        return None;
    }
    // A later report may be of this boot, once NTP has set the clock.
    let claims = reported[at..].iter().map(|report| report.boot_ms);
    let mut in_gap = claims.filter(|ms| seen_ms < *ms && *ms <= first_sample_ms + WOBBLE_MS);
    if let Some(boot_ms) = in_gap.next() {
        let since_ms = in_gap.fold(boot_ms.min(first_sample_ms), i64::min);
        return Some(Boot { since_ms, boot_ms: Some(boot_ms), certain: true });
    }
    let before = reported[at.checked_sub(1)?];
    let is_near = (seen_ms - CLOCK_ERROR_MS..=first_sample_ms + CLOCK_ERROR_MS).contains(&boot_ms);
    if is_near && boot_ms > before.first_sample_ms.max(before.boot_ms + UPTIME_MS) {
        return Some(Boot {
            since_ms: first_sample_ms.min(seen_ms + 1),
            boot_ms: Some(boot_ms),
            certain: true,
        });
    }
    (was_away && (boot_ms - before.boot_ms).abs() > CLOCK_ERROR_MS).then_some(Boot {
        since_ms: seen_ms + 1,
        boot_ms: None,
        certain: false,
    })
}

/// A boot time as the node's own clock had it. Its kernel lines are recorded by the same clock.
#[derive(Debug, Clone, Copy)]
pub struct ClaimedBoot {
    pub boot_ms: i64,
    pub first_sample_ms: i64,
    /// `None` while it is still reported.
    pub last_sample_ms: Option<i64>,
    pub is_right: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Boot {
    /// Records from this time on are of this boot.
    pub since_ms: i64,
    /// What uptime stamps count from, if node-exporter says.
    pub boot_ms: Option<i64>,
    /// It is not just inferred from stamps, so it counts as proof.
    pub certain: bool,
}

/// A node's boots in order. The first stands for all time before the known ones.
#[derive(Debug, Clone)]
pub struct Timeline {
    boots: Vec<Boot>,
    /// In the order in which they were reported.
    pub claims: Vec<ClaimedBoot>,
}

impl Timeline {
    pub fn index_at(&self, time_ms: i64) -> usize {
        self.boots.partition_point(|boot| boot.since_ms <= time_ms) - 1
    }

    pub fn boot(&self, index: usize) -> Boot {
        self.boots[index]
    }

    pub fn certain_after(&self, index: usize) -> Option<Boot> {
        self.boots[index + 1..].iter().find(|boot| boot.certain).copied()
    }

    pub fn infer(&mut self, since_ms: i64) {
        let at = self.index_at(since_ms) + 1;
        match self.boots.get_mut(at) {
            Some(emitted)
                if emitted.boot_ms.is_none() && emitted.since_ms - since_ms < KUBELET_LAG_MS =>
            {
                emitted.since_ms = since_ms;
            }
            _ => self.boots.insert(at, Boot { since_ms, boot_ms: None, certain: false }),
        }
    }
}
