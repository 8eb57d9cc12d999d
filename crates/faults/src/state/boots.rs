//! When a node booted, by node-exporter's account or the kubelet's.

use model::time::{MINUTE_MS, SECOND_MS};
use serde::{Deserialize, Serialize};

/// The kernel derives its boot time from a clock that NTP moves.
const WOBBLE_MS: i64 = 30 * SECOND_MS;
/// The kubelet tells of a boot once it is up again.
const KUBELET_LAG_MS: i64 = 15 * MINUTE_MS;
const MAX_BOOTS: usize = 64;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Reported {
    boot_ms: i64,
    first_sample_ms: i64,
    last_sample_ms: i64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Boots {
    reported: Vec<Reported>,
    rebooted_events_ms: Vec<i64>,
}

impl Boots {
    /// Returns whether the boot is new.
    pub fn sample(&mut self, time_ms: i64, boot_ms: i64) -> bool {
        self.add(Reported { boot_ms, first_sample_ms: time_ms, last_sample_ms: time_ms })
    }

    fn add(&mut self, new: Reported) -> bool {
        let is_it = |known: &&mut Reported| (known.boot_ms - new.boot_ms).abs() <= WOBBLE_MS;
        if let Some(known) = self.reported.iter_mut().find(is_it) {
            known.first_sample_ms = known.first_sample_ms.min(new.first_sample_ms);
            known.last_sample_ms = known.last_sample_ms.max(new.last_sample_ms);
            return false;
        }
        self.reported.push(new);
        self.reported.sort_by_key(|boot| boot.boot_ms);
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
        Some(self.reported.last()?.boot_ms)
    }

    pub fn timeline(&self) -> Timeline {
        let mut boots = vec![Boot { since_ms: i64::MIN, boot_ms: None, certain: false }];
        let mut old_boot_seen_ms = i64::MIN;
        for boot in &self.reported {
            // A boot time at which the boot before still reported comes from a clock that was set later.
            let plausible = boot.boot_ms > old_boot_seen_ms;
            let since_ms = if plausible { boot.boot_ms } else { boot.first_sample_ms };
            boots.push(Boot { since_ms, boot_ms: Some(boot.boot_ms), certain: true });
            old_boot_seen_ms = boot.last_sample_ms;
        }
        for &since_ms in &self.rebooted_events_ms {
            let same_boot = since_ms - KUBELET_LAG_MS..since_ms + MINUTE_MS;
            if !boots.iter().any(|boot| same_boot.contains(&boot.since_ms)) {
                boots.push(Boot { since_ms, boot_ms: None, certain: true });
            }
        }
        boots.sort_by_key(|boot| boot.since_ms);
        Timeline(boots)
    }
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
pub struct Timeline(Vec<Boot>);

impl Timeline {
    pub fn index_at(&self, time_ms: i64) -> usize {
        self.0.partition_point(|boot| boot.since_ms <= time_ms) - 1
    }

    pub fn boot(&self, index: usize) -> Boot {
        self.0[index]
    }

    pub fn certain_after(&self, index: usize) -> Option<Boot> {
        self.0[index + 1..].iter().find(|boot| boot.certain).copied()
    }

    pub fn infer(&mut self, since_ms: i64) {
        let at = self.index_at(since_ms) + 1;
        match self.0.get_mut(at) {
            Some(emitted)
                if emitted.boot_ms.is_none() && emitted.since_ms - since_ms < KUBELET_LAG_MS =>
            {
                emitted.since_ms = since_ms;
            }
            _ => self.0.insert(at, Boot { since_ms, boot_ms: None, certain: false }),
        }
    }
}
