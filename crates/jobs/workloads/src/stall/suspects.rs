//! Things that went wrong on a job's nodes. Each is a change or a difference from peers, never a steady state, so
//! that unused ports and old counters accuse nobody. Whether one explains a stall is decided elsewhere.

use std::ops::Range;

use model::time::MINUTE_MS;

use super::grid::{across, last_run, mean, median};
use super::signals::{Field, JobSignals};
use super::verdict::StallVerdict;
use crate::KnownFault;

/// Hardware slowdown, software and hardware thermal slowdown, and power brake.
const SLOWDOWN_REASONS: u64 = 0x08 | 0x20 | 0x40 | 0x80;
/// A GPU whose clock is below this share of its peers' holds them back.
const STRAGGLER_CLOCK: f64 = 0.8;
const SUSTAINED_MS: i64 = 2 * MINUTE_MS;
/// Flaps this close together are one fault.
const FLAP_GAP_MS: i64 = 5 * MINUTE_MS;
const PORT_ACTIVE: f64 = 4.0;

/// Of two that begin together, the stronger is the cause and the other its effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// It says where to look, not what is wrong.
    Hint,
    Weak,
    Strong,
    /// The job cannot survive it.
    Fatal,
}

#[derive(Debug, Clone)]
pub struct Suspect<'a> {
    pub node: &'a str,
    pub gpu: Option<String>,
    pub verdict: StallVerdict,
    pub strength: Strength,
    pub since_ms: i64,
    pub until_ms: i64,
    /// How bad it is beside others of its kind.
    pub size: f64,
    /// For a straggler, its speed as a share of its peers'.
    pub speed: Option<f64>,
    pub incident: Option<i64>,
    /// Set if NCCL points at it, with its rank if that is known.
    pub rank: Option<Option<u32>>,
    /// It is only that something stopped reporting.
    pub is_silence: bool,
    pub text: String,
}

pub fn suspects<'a>(signals: &JobSignals<'a>, faults: &'a [KnownFault]) -> Vec<Suspect<'a>> {
    let mut search = Search { signals, found: Vec::new() };
    search.gpu_errors();
    search.stragglers();
    search.silence();
    search.links();
    search.nfs();
    search.disks();
    search.kubernetes();
    search.found.extend(super::ranks::late(signals));
    let mut found = Vec::from_iter(
        search.found.into_iter().filter_map(|suspect| suspect.while_held(signals, false)),
    );
    for fault in faults {
        let suspect = Suspect {
            node: &fault.node,
            gpu: fault.gpu.clone(),
            verdict: fault.verdict,
            strength: match fault.verdict {
                StallVerdict::NoEvidence | StallVerdict::TooLittleData => Strength::Hint,
                StallVerdict::Hardware if fault.fatal => Strength::Fatal,
                _ if fault.fatal => Strength::Strong,
                _ => Strength::Weak,
            },
            since_ms: fault.first_ms,
            until_ms: fault.first_ms,
            size: 1.0,
            speed: None,
            incident: Some(fault.incident),
            rank: None,
            is_silence: fault.is_down,
            text: fault.summary.clone(),
        };
        found.extend(suspect.while_held(signals, fault.whole_node));
    }
    found
}

impl Suspect<'_> {
    /// The part of it that fell in the job's time on that GPU, or on that node if it concerns the whole of it.
    fn while_held(self, signals: &JobSignals, whole_node: bool) -> Option<Self> {
        // A node that dies ends its pod's series too, and shows as silent only a few scrapes later.
        let lag_ms = if self.is_silence { 4 * signals.grid.step_ms } else { 0 };
        // A job shows only at the scrape after its start.
        let overlaps = |(from_ms, until_ms): &(i64, i64)| {
            self.until_ms >= from_ms - signals.grid.step_ms && self.since_ms - lag_ms <= *until_ms
        };
        let gpu = self.gpu.as_deref().filter(|_| !whole_node);
        let (from_ms, until_ms) = signals
            .holdings
            .times(self.node, gpu)
            .filter(overlaps)
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        let since_ms = self.since_ms.max(from_ms);
        Some(Self { since_ms, until_ms: self.until_ms.min(until_ms).max(since_ms), ..self })
    }
}

struct Search<'s, 'a> {
    signals: &'s JobSignals<'a>,
    found: Vec<Suspect<'a>>,
}

impl<'a> Search<'_, 'a> {
    fn add(
        &mut self,
        node: &'a str,
        cells: Range<usize>,
        kind: (StallVerdict, Strength),
        text: String,
    ) -> &mut Suspect<'a> {
        let grid = self.signals.grid;
        self.found.push_mut(Suspect {
            node,
            gpu: None,
            verdict: kind.0,
            strength: kind.1,
            since_ms: grid.time_of(cells.start),
            until_ms: grid.time_of(cells.end - 1),
            size: 1.0,
            speed: None,
            incident: None,
            rank: None,
            is_silence: false,
            text,
        })
    }

    fn last_run(&self, gap_ms: i64, passes: impl Fn(usize) -> bool) -> Option<Range<usize>> {
        let grid = self.signals.grid;
        last_run(grid.cells, grid.cells_in(gap_ms), passes)
    }

    /// The last run that lasts, and that passes most of the time.
    fn sustained(&self, passes: impl Fn(usize) -> bool) -> Option<Range<usize>> {
        let least = self.signals.grid.cells_in(SUSTAINED_MS).max(2);
        let count = |run: &Range<usize>| run.clone().filter(|&cell| passes(cell)).count();
        self.last_run(FLAP_GAP_MS, &passes).filter(|run| count(run) >= least.max(run.len() / 2))
    }

    fn gpu_errors(&mut self) {
        let signals = self.signals;
        for (node, gpu, line) in signals.all(Field::Xid) {
            // The series holds the last code for good, so one that is there from the start is of unknown age.
            let reported = signals.get(Field::Utilisation, node, gpu).unwrap_or(line);
            let first = reported.iter().position(|value| !value.is_nan()).unwrap_or(0) + 1;
            let mut last = line[..(first + 1).min(line.len())].iter().copied().fold(0.0, f64::max);
            for (cell, &code) in
                line.iter().enumerate().skip(first).filter(|(_, code)| !code.is_nan())
            {
                if std::mem::replace(&mut last, code) != code && code > 0.0 {
                    let kind = match crate::fault::is_fatal_xid(code as u32) {
                        true => (StallVerdict::Hardware, Strength::Fatal),
                        false => (StallVerdict::NoEvidence, Strength::Hint),
                    };
                    self.add(
                        node,
                        cell..cell + 1,
                        kind,
                        format!("GPU {gpu} reported Xid {code}"),
                    )
                    .gpu = Some(gpu.into());
                }
            }
        }
        for (node, gpu, line) in signals.all(Field::DoubleBitErrors) {
            if let Some(run) = self.last_run(0, |cell| line[cell] > 0.0) {
                let text = format!("GPU {gpu} had an uncorrectable memory error");
                self.add(node, run, (StallVerdict::Hardware, Strength::Fatal), text).gpu =
                    Some(gpu.into());
            }
        }
    }

    fn stragglers(&mut self) {
        let (signals, cells) = (self.signals, self.signals.grid.cells);
        let unknown = vec![f64::NAN; cells];
        // Models differ in clock, so a mixed job has no peers to compare.
        let one_model =
            signals.models.values().all(|model| Some(model) == signals.models.values().next());
        let peers = |field| {
            let lines: Vec<_> =
                signals.all(field).filter(|_| one_model).map(|(_, _, line)| line).collect();
            across(&lines, cells, median)
        };
        let (peer_clock, peer_celsius) = (peers(Field::Clock), peers(Field::Temperature));
        for (node, gpu) in signals.gpus() {
            let line = |field| signals.get(field, node, gpu).unwrap_or(&unknown);
            let (clock, celsius, reasons) =
                (line(Field::Clock), line(Field::Temperature), line(Field::ClockReasons));
            let (utilisation, violation) =
                (line(Field::Utilisation), line(Field::ThermalViolation));
            // An idle GPU lowers its clock by itself.
            let is_idle = |cell: usize| utilisation[cell] < 20.0;
            let is_flagged = |cell: usize| {
                reasons[cell] as u64 & SLOWDOWN_REASONS != 0
                    || violation[cell] > 0.0 && celsius[cell] >= 80.0
            };
            let is_slow = |cell: usize| {
                let speed = clock[cell] / peer_clock[cell];
                let limit = if is_flagged(cell) { 0.92 } else { STRAGGLER_CLOCK };
                !is_idle(cell) && (speed < limit || speed.is_nan() && is_flagged(cell))
            };
            let is_hot = |cell: usize| {
                is_flagged(cell)
                    || celsius[cell] >= 85.0 && celsius[cell] >= peer_celsius[cell] + 10.0
            };
            let slow = self.sustained(is_slow);
            let Some(run) = slow.clone().or_else(|| self.sustained(is_hot)) else { continue };
            let during = |line: &[f64]| median(line[run.clone()].iter().copied());
            let speed = during(clock) / during(&peer_clock);
            let mut text = format!(
                "GPU {gpu} is {}",
                if run.clone().any(is_flagged) { "throttled" } else { "behind its peers" }
            );
            for (own, peers, unit) in [(clock, &peer_clock, "MHz"), (celsius, &peer_celsius, "°C")]
            {
                if !(during(own) + during(peers)).is_nan() {
                    text += &format!(
                        ", at {:.0} {unit} against their {:.0}",
                        during(own),
                        during(peers)
                    );
                }
            }
            let suspect = self.add(node, run, (StallVerdict::Hardware, Strength::Strong), text);
            (suspect.gpu, suspect.speed) = (Some(gpu.into()), slow.map(|_| speed));
            suspect.size = (1.0 / speed).max(1.0);
        }
    }

    /// GPUs and nodes that stopped reporting while the rest go on.
    fn silence(&mut self) {
        let (signals, cells) = (self.signals, self.signals.grid.cells);
        let field = if signals.has(Field::Power) { Field::Power } else { Field::Utilisation };
        let silent_from =
            |last: Option<usize>| last.map(|last| last + 1).filter(|&cell| cell + 1 < cells);
        let gap_in = |line: &[f64]| silent_from(line.iter().rposition(|value| !value.is_nan()));
        let nodes = signals.by_node(signals.all(field), mean);
        for (node, line) in &nodes {
            let Some(cell) = gap_in(line) else { continue };
            let host_too =
                silent_from(signals.host_reports(node).iter().rposition(|reports| *reports));
            let is_ready = signals
                .get(Field::Condition, node, "Ready")
                .is_some_and(|ready| ready[cells - 1] == 1.0);
            let (kind, text) = match host_too {
                Some(_) if is_ready => (
                    (StallVerdict::TooLittleData, Strength::Hint),
                    "the node is ready, but its exporters stopped reporting",
                ),
                Some(_) => (
                    (StallVerdict::Hardware, Strength::Weak),
                    "all of the node's exporters stopped reporting",
                ),
                None => (
                    (StallVerdict::TooLittleData, Strength::Hint),
                    "the node's GPU exporter stopped reporting",
                ),
            };
            self.add(node, cell..cell + 1, kind, text.to_owned()).is_silence = true;
        }
        for (node, gpu, line) in
            signals.all(field).filter(|(node, ..)| gap_in(&nodes[node]).is_none())
        {
            if let Some(cell) = gap_in(line) {
                let text = format!("GPU {gpu} stopped reporting while the node's others go on");
                let suspect = self.add(
                    node,
                    cell..cell + 1,
                    (StallVerdict::Hardware, Strength::Strong),
                    text,
                );
                (suspect.gpu, suspect.is_silence) = (Some(gpu.into()), true);
            }
        }
    }

    fn links(&mut self) {
        let (signals, seconds) = (self.signals, self.signals.grid.step_ms as f64 / 1e3);
        let count = |line: &[f64], run: &Range<usize>| {
            (mean(line[run.clone()].iter().copied()) * run.len() as f64 * seconds).round().max(1.0)
        };
        let strong = (StallVerdict::Fabric, Strength::Strong);
        for (node, port, line) in signals.all(Field::LinkDowned) {
            if let Some(run) = self.last_run(FLAP_GAP_MS, |cell| line[cell] > 0.0) {
                let times = count(line, &run);
                // A late scrape can make one count in two cells.
                let often =
                    if times > 2.0 { format!(" about {times} times") } else { String::new() };
                self.add(node, run, strong, format!("InfiniBand port {port} went down{often}"))
                    .size = times;
            }
        }
        for (field, what) in
            [(Field::LinkState, "left the active state"), (Field::LinkRate, "fell to a lower rate")]
        {
            for (node, port, line) in signals.all(field) {
                let good = if field == Field::LinkState {
                    PORT_ACTIVE
                } else {
                    line.iter().copied().fold(0.0, f64::max)
                };
                let Some(first_good) = line.iter().position(|value| *value == good) else {
                    continue;
                };
                if let Some(run) =
                    self.last_run(FLAP_GAP_MS, |cell| cell > first_good && line[cell] < good)
                {
                    self.add(node, run, strong, format!("InfiniBand port {port} {what}"));
                }
            }
        }
        for (node, port, line) in signals.all(Field::LinkErrors) {
            // A trickle of errors that was always there is no news.
            let run =
                self.last_run(SUSTAINED_MS, |cell| line[cell] > 0.0).filter(|run| run.start > 2);
            if let Some((errors, run)) =
                run.map(|run| (count(line, &run), run)).filter(|found| found.0 >= 10.0)
            {
                let text = format!("InfiniBand port {port} counted about {errors} errors");
                self.add(node, run, (StallVerdict::Fabric, Strength::Weak), text).size = errors;
            }
        }
    }

    fn nfs(&mut self) {
        let (signals, grid) = (self.signals, self.signals.grid);
        let time = if signals.has(Field::NfsRequestTime) {
            Field::NfsRequestTime
        } else {
            Field::NfsResponseTime
        };
        let latency_of = |(node, operation, seconds): (&'a str, &str, &[f64])| {
            let requests = signals.get(Field::NfsRequests, node, operation)?;
            let latency = |(seconds, requests): (&f64, &f64)| {
                if *requests > 0.0 { seconds / requests } else { f64::NAN }
            };
            Some((
                node,
                operation.to_owned(),
                seconds.iter().zip(requests).map(latency).collect::<Vec<_>>(),
            ))
        };
        let latencies: Vec<_> = signals.all(time).filter_map(latency_of).collect();
        let mut usual: std::collections::BTreeMap<&str, Vec<f64>> = Default::default();
        for (_, operation, line) in &latencies {
            usual
                .entry(operation)
                .or_default()
                .push(best_level(line, grid.cells_in(SUSTAINED_MS) + 1));
        }
        for (node, operation, line) in &latencies {
            let usual = median(usual[operation.as_str()].iter().copied());
            if let Some(run) = self.sustained(|cell| line[cell] >= (5.0 * usual).max(0.015)) {
                let latency = median(line[run.clone()].iter().copied());
                let text = format!(
                    "NFS {operation} takes {:.0} ms, against a usual {:.1} ms",
                    latency * 1e3,
                    usual * 1e3
                );
                self.add(node, run, (StallVerdict::Storage, Strength::Strong), text).size = latency;
            }
        }
        for (node, _, line) in signals.all(Field::NfsRetransmissions) {
            if let Some(run) = self.sustained(|cell| line[cell] > 0.0).filter(|run| run.start > 2) {
                let rate = mean(line[run.clone()].iter().copied());
                let text = format!("NFS resends {:.0} requests a minute", (rate * 60.0).ceil());
                self.add(node, run, (StallVerdict::Storage, Strength::Weak), text).size = rate;
            }
        }
    }

    fn disks(&mut self) {
        for (node, disk, line) in self.signals.all(Field::DiskBusy) {
            if let Some(run) = self.sustained(|cell| line[cell] >= 0.95).filter(|run| run.start > 2)
            {
                self.add(
                    node,
                    run,
                    (StallVerdict::Storage, Strength::Weak),
                    format!("disk {disk} is busy all the time"),
                );
            }
        }
    }

    fn kubernetes(&mut self) {
        let signals = self.signals;
        for (node, condition, line) in signals.all(Field::Condition) {
            let good = f64::from(condition == "Ready");
            let Some(first_good) = line.iter().position(|value| *value == good) else { continue };
            if let Some(run) =
                self.last_run(0, |cell| cell > first_good && line[cell] == 1.0 - good)
            {
                let verdict = crate::fault::verdict_of_condition(condition);
                let strength = if verdict == StallVerdict::NoEvidence {
                    Strength::Hint
                } else {
                    Strength::Weak
                };
                self.add(
                    node,
                    run,
                    (verdict, strength),
                    format!("condition {condition} turned {}", good == 0.0),
                );
            }
        }
        let later_boots = signals.all(Field::BootTime).map(|(node, _, line)| {
            let first = line.iter().copied().find(|value| !value.is_nan()).unwrap_or_default();
            (node, line.iter().position(|boot| *boot > first + 60.0))
        });
        let shorter_uptimes = signals.all(Field::Uptime).map(|(node, _, line)| {
            let mut longest = 0.0_f64;
            (
                node,
                line.iter().position(|uptime| {
                    *uptime < {
                        longest = longest.max(*uptime);
                        longest
                    }
                }),
            )
        });
        let reboots =
            shorter_uptimes.chain(later_boots).filter_map(|(node, cell)| Some((node, cell?)));
        for (node, cell) in std::collections::BTreeMap::from_iter(reboots) {
            self.add(
                node,
                cell..cell + 1,
                (StallVerdict::Hardware, Strength::Weak),
                "the node rebooted".to_owned(),
            );
        }
        for (node, pod, line) in signals.all(Field::Restarts) {
            if let Some(run) = self.last_run(FLAP_GAP_MS, |cell| line[cell] > 0.0) {
                self.add(
                    node,
                    run,
                    (StallVerdict::NoEvidence, Strength::Hint),
                    format!("pod {pod} restarted"),
                );
            }
        }
    }
}

/// The lowest level that the line held for `cells` of its readings.
pub fn best_level(line: &[f64], cells: usize) -> f64 {
    let known: Vec<f64> = line.iter().copied().filter(|value| !value.is_nan()).collect();
    known.chunks_exact(cells).map(|chunk| median(chunk.iter().copied())).fold(f64::NAN, f64::min)
}
