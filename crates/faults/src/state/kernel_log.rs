//! A node's kernel observations, as runs of like lines. A storm is one run.
//!
//! A run keeps both its stamps and its record times. Whether it is a replay or a fault of a new boot is decided when it
//! is judged, since the boot time may arrive after the line.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::catalog::Cause;
use crate::incidents::EvidenceSource;
use crate::kernel::prefix::{self, Clock, LineTime};
use crate::kernel::{Blocks, Observation};

/// The quiet that ends a burst.
pub const BURST_US: i64 = 180_000_000;
/// Lines of one `dmesg` rush are recorded within this of each other.
const RUSH_US: i64 = 10_000_000;
/// A retry keeps its record time, and a rush keeps its order to within this.
const JITTER_US: i64 = 1_000_000;
const BOOTING_US: i64 = 30_000_000;
const MAX_RUNS: usize = 512;
const RUNS_SEARCHED: usize = 256;
const LINES_KEPT: usize = 2;
const LINES_TOLD_APART: usize = 32;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Run {
    pub what: Observation,
    pub source: EvidenceSource,
    /// Its own line was not seen: a later one named it.
    pub implied: bool,
    pub clock: Clock,
    pub stamps_us: (i64, i64),
    pub recorded_us: (i64, i64),
    /// When its first and last lines reached us. A saved log has no such times.
    #[serde(default)]
    pub arrived_ms: Option<(i64, i64)>,
    /// The least record time minus stamp. For uptime stamps, the boot was no later than this.
    pub offset_us: i64,
    /// The same, counting the harmless lines that came in the same rush.
    pub rush_offset_us: i64,
    pub count: u64,
    /// The first few, by stamp.
    pub lines: Vec<(i64, String)>,
    seen: Vec<u32>,
}

impl Run {
    pub fn is_like(&self, other: &Self) -> bool {
        self.clock == other.clock && self.implied == other.implied && self.what == other.what
    }

    /// Up to a few dozen.
    pub fn distinct_lines(&self) -> usize {
        self.seen.len()
    }

    fn takes(&self, line_time: LineTime) -> bool {
        let near =
            |(first, last): (i64, i64), us| (first - BURST_US..=last + BURST_US).contains(&us);
        let said_again = line_time.stamp_us <= self.stamps_us.1
            && line_time.recorded_us > self.recorded_us.1 + JITTER_US
            || line_time.stamp_us >= self.stamps_us.0
                && line_time.recorded_us < self.recorded_us.0 - JITTER_US;
        near(self.stamps_us, line_time.stamp_us)
            && near(self.recorded_us, line_time.recorded_us)
            && !said_again
    }

    fn add(&mut self, line: &Line) {
        let LineTime { stamp_us, recorded_us, .. } = line.line_time;
        // Two shippers may put different prefixes before one line.
        let id = xxh3_64_with_seed(prefix::message(line.text).as_bytes(), stamp_us as u64) as u32;
        let is_new = if self.seen.len() < LINES_TOLD_APART {
            !self.seen.contains(&id)
        } else {
            !(self.stamps_us.0..=self.stamps_us.1).contains(&stamp_us)
        };
        self.stamps_us = (self.stamps_us.0.min(stamp_us), self.stamps_us.1.max(stamp_us));
        self.recorded_us =
            (self.recorded_us.0.min(recorded_us), self.recorded_us.1.max(recorded_us));
        self.offset_us = self.offset_us.min(recorded_us - stamp_us);
        self.rush_offset_us = self.rush_offset_us.min(self.offset_us);
        if !is_new {
            return;
        }
        self.arrived_ms = line.arrived_ms.map(|ms| {
            self.arrived_ms.map_or((ms, ms), |(first, last)| (first.min(ms), last.max(ms)))
        });
        self.count = self.count.saturating_add(line.weight);
        if self.seen.len() < LINES_TOLD_APART {
            self.seen.push(id);
        }
        let at = self.lines.partition_point(|(kept_us, _)| *kept_us <= stamp_us);
        if at < LINES_KEPT {
            self.lines.insert(at, (stamp_us, line.text.to_owned()));
            self.lines.truncate(LINES_KEPT);
        }
    }
}

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub text: &'a str,
    pub source: EvidenceSource,
    pub line_time: LineTime,
    pub arrived_ms: Option<i64>,
    /// How many errors it reports.
    pub weight: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct KernelLog {
    pub runs: Vec<Run>,
    pub blocks: Blocks,
    /// The record time of the latest line of any kind, or its arrival if that is earlier.
    pub heard_ms: Option<i64>,
    /// When a line that is no imported history last reached us.
    #[serde(default)]
    pub arrived_ms: Option<i64>,
    /// When a heartbeat last did.
    #[serde(default)]
    pub heartbeat_ms: Option<i64>,
    /// Its shipper sends what the kernel prints as it starts, and not only errors.
    #[serde(default)]
    pub has_boot_lines: bool,
}

impl KernelLog {
    pub fn add(&mut self, what: Observation, line: Line) {
        self.add_run(what, false, line);
    }

    pub fn add_implied(&mut self, aftermath: &Observation, xid: u32, line: Line) {
        self.add_run(Observation::new(Cause::xid(xid), aftermath.pci), true, line);
    }

    fn add_run(&mut self, what: Observation, implied: bool, line: Line) {
        let LineTime { clock, stamp_us, recorded_us } = line.line_time;
        let open = self.runs.iter_mut().rev().take(RUNS_SEARCHED).find(|run| {
            (run.clock, run.source, run.implied) == (clock, line.source, implied)
                && run.what == what
                && run.takes(line.line_time)
        });
        if let Some(run) = open {
            return run.add(&line);
        }
        let mut run = Run {
            what,
            source: line.source,
            implied,
            clock,
            stamps_us: (stamp_us, stamp_us),
            recorded_us: (recorded_us, recorded_us),
            arrived_ms: None,
            offset_us: i64::MAX,
            rush_offset_us: i64::MAX,
            count: 0,
            lines: Vec::new(),
            seen: Vec::new(),
        };
        run.add(&line);
        self.runs.push(run);
    }

    /// A later stamp in the same rush shows how old the faults before it are.
    pub fn harmless(&mut self, uptime_us: i64, recorded_us: i64) {
        self.has_boot_lines |= uptime_us < BOOTING_US;
        let rush = self.runs.iter_mut().rev().take(8).filter(|run| {
            run.clock == Clock::Uptime && (0..RUSH_US).contains(&(recorded_us - run.recorded_us.1))
        });
        rush.for_each(|run| run.rush_offset_us = run.rush_offset_us.min(recorded_us - uptime_us));
    }

    /// Lets replays go first, then the least serious, and of those the oldest. A replay that outlived the lines it
    /// repeats would be a new fault.
    pub fn compact(&mut self) {
        if self.runs.len() <= MAX_RUNS {
            return;
        }
        self.runs.sort_by_key(|run| run.recorded_us.0);
        for run in std::mem::take(&mut self.runs) {
            let holds = |kept: &Run| {
                kept.stamps_us.0 <= run.stamps_us.0
                    && run.stamps_us.1 <= kept.stamps_us.1
                    && kept.is_like(&run)
            };
            if !self.runs.iter().any(holds) {
                self.runs.push(run);
            }
        }
        if self.runs.len() > MAX_RUNS * 3 / 4 {
            self.runs.sort_by_key(|run| (run.what.cause.rule.severity, run.recorded_us.1));
            self.runs.drain(..self.runs.len() - MAX_RUNS * 3 / 4);
            self.runs.sort_by_key(|run| run.recorded_us.1);
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.runs.extend(other.runs);
        self.heard_ms = self.heard_ms.max(other.heard_ms);
        self.arrived_ms = self.arrived_ms.max(other.arrived_ms);
        self.heartbeat_ms = self.heartbeat_ms.max(other.heartbeat_ms);
    }
}
