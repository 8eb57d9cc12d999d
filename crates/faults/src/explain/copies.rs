//! Recognises the lines that a log holds twice. nvidia-bug-report.sh takes each from the syslog file, the journal and
//! `dmesg`, which give it different stamps.

use std::collections::{HashMap, HashSet};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::kernel::{self, prefix};

#[derive(Default)]
pub struct Copies {
    /// Goes up at each heading.
    section: u32,
    /// By host, message and uptime.
    stamped: HashSet<u64>,
    /// By host, message and second.
    dated: HashMap<u64, Tally>,
    /// By host and message: how many had only a date, and how many only an uptime.
    unmatched: HashMap<u64, [u32; 2]>,
}

/// A fault may print one line many times in a second. Only those beyond an earlier section's are new.
#[derive(Default)]
struct Tally {
    section: u32,
    in_section: u32,
    most: u32,
}

impl Copies {
    pub fn is_copy(&mut self, host: &str, line: &str) -> bool {
        let (uptime_us, wall_us) = (prefix::uptime_us(line), prefix::wall_us(line));
        let message = xxh3_64_with_seed(prefix::message(line).as_bytes(), xxh3_64(host.as_bytes()));
        let at = |time: i64| xxh3_64_with_seed(&time.to_le_bytes(), message);
        // Two boots may print one line at one uptime, but not on one date too.
        let is_restamped = uptime_us.is_some_and(|us| {
            let is_new = self.stamped.insert(at(us));
            !wall_us.map_or(is_new, |wall_us| self.stamped.insert(at(us) ^ at(wall_us)))
        });
        if kernel::parse(line).is_none() {
            self.section += u32::from(uptime_us.is_none() && wall_us.is_none());
            return is_restamped;
        }
        let is_redated = wall_us.is_some_and(|us| {
            // Some formats have no year or time zone.
            let tally = self.dated.entry(at(us / 1_000_000 % 3600)).or_default();
            if std::mem::replace(&mut tally.section, self.section) != self.section {
                tally.most = tally.most.max(std::mem::take(&mut tally.in_section));
            }
            tally.in_section += 1;
            tally.in_section <= tally.most
        });
        if is_restamped || is_redated || uptime_us.is_some() == wall_us.is_some() {
            return is_restamped || is_redated;
        }
        let own = usize::from(uptime_us.is_some());
        let counts = self.unmatched.entry(message).or_default();
        counts[own] += 1;
        counts[own] <= counts[1 - own]
    }
}
