//! Triage for a saved kernel log.

mod copies;

use std::cmp::Reverse;
use std::collections::HashMap;

use copies::Copies;
use model::time::{DAY_MS, MINUTE_MS};
use serde::Serialize;

use crate::findings::{self, BURST_MS, Finding};
use crate::incidents::Verdict;
use crate::kernel::prefix::{self, LineTime};
use crate::state::{ClusterReports, MAX_NODES};
use crate::verdict::{Action, Blame, Code, Kind, Pci};
use crate::{InMemoryTriage, TriagePolicy, kernel};

/// Where a log without dates starts.
const START_US: i64 = 365 * DAY_MS * 1000;
/// Lines of several CPUs are printed a little out of order.
const REORDERED_US: i64 = MINUTE_MS * 1000;
const UNNAMED_HOST: &str = "this node";

#[derive(Debug, thiserror::Error)]
#[error("it names more than {MAX_NODES} hosts, which is the limit: split it by host")]
pub struct TooManyHosts;

#[derive(Debug, Serialize)]
pub struct Explanation {
    /// One for each event, however many lines tell of it.
    pub observations: Vec<MatchedLine>,
    /// The most serious first.
    pub incidents: Vec<Verdict>,
}

#[derive(Debug, Serialize)]
pub struct MatchedLine {
    pub kind: Kind,
    pub code: Option<Code>,
    pub pci: Option<Pci>,
    pub blame: Blame,
    pub action: Action,
    pub rule: &'static str,
    /// NVIDIA's name for an Xid.
    pub mnemonic: Option<&'static str>,
    pub explanation: &'static str,
    pub node: String,
    pub count: u64,
    pub text: String,
}

/// One host's place in time, worked out from whatever stamps its lines have.
struct HostClock {
    now_us: i64,
    uptime_us: Option<i64>,
    is_dated: bool,
    /// When the host booted, by the last line that had both a date and an uptime.
    boot_us: Option<i64>,
}

impl HostClock {
    /// Returns whether the line is the first of a new boot.
    fn advance(&mut self, line: &str) -> bool {
        let uptime_us = prefix::uptime_us(line);
        let step_us = uptime_us.zip(self.uptime_us).map(|(now, before)| now - before);
        let went_back = step_us.is_some_and(|step_us| step_us < -REORDERED_US);
        self.uptime_us = uptime_us.or(self.uptime_us);
        let wall_us = prefix::wall_us(line);
        match (wall_us, uptime_us) {
            (Some(wall_us), Some(uptime_us)) => self.boot_us = Some(wall_us - uptime_us),
            // `dmesg` after the syslog file starts again from the same boot.
            (None, Some(uptime_us)) => {
                if let Some(boot_us) = self.boot_us.take() {
                    self.now_us = boot_us + uptime_us;
                    return false;
                }
            }
            _ => {}
        }
        let next_us = match (wall_us, step_us) {
            (Some(wall_us), _) => wall_us,
            _ if went_back => self.now_us + uptime_us.unwrap_or_default() + REORDERED_US,
            _ => {
                self.now_us + step_us.or_else(|| prefix::delta_us(line)).unwrap_or_default().max(0)
            }
        };
        // Lines of one second keep their order.
        let same_second =
            wall_us.is_none() || self.is_dated && (0..1_000_000).contains(&(self.now_us - next_us));
        self.now_us = if same_second { next_us.max(self.now_us + 1000) } else { next_us };
        self.is_dated |= wall_us.is_some();
        let backwards_in_time = wall_us.is_some() && uptime_us.is_some_and(|us| us > DAY_MS * 1000);
        went_back && !backwards_in_time
            || line.starts_with("-- Boot ")
            || line.starts_with("-- Reboot")
    }
}

/// Takes a log a line at a time.
#[derive(Default)]
pub struct Explainer {
    in_memory: InMemoryTriage,
    clocks: HashMap<String, HostClock>,
    host: Option<String>,
    copies: Copies,
}

impl Explainer {
    /// Takes whole lines, with any line ends and terminal colours.
    pub fn read(&mut self, text: &str) -> Result<(), TooManyHosts> {
        let mut pieces = text.split('\u{1b}');
        let mut plain = pieces.next().unwrap_or_default().to_owned();
        plain.extend(pieces.map(|piece| {
            piece.split_once(|c: char| c.is_ascii_alphabetic()).unwrap_or_default().1
        }));
        plain.replace('\u{a0}', " ").split(['\r', '\n']).try_for_each(|line| self.line(line))
    }

    fn line(&mut self, line: &str) -> Result<(), TooManyHosts> {
        let line = kernel::clip(line.trim_start_matches('\u{feff}'));
        if line.is_empty() {
            return Ok(());
        }
        // The later lines of a message name no host.
        let host = prefix::host(line).or(self.host.as_deref()).unwrap_or(UNNAMED_HOST).to_owned();
        if self.copies.is_copy(&host, line) {
            self.host = Some(host);
            return Ok(());
        }
        let Some(node) = self.in_memory.triage.state.node_mut(&host) else {
            self.host = Some(host);
            return kernel::parse(line).map_or(Ok(()), |_| Err(TooManyHosts));
        };
        let start = HostClock { now_us: START_US, uptime_us: None, is_dated: false, boot_us: None };
        let clock = self.clocks.entry(host.clone()).or_insert(start);
        if clock.advance(line) {
            node.boots.rebooted_event(clock.now_us / 1000);
        }
        node.kernel_line(line, clock.now_us, None, || LineTime::unstamped(clock.now_us));
        node.kernel.compact();
        self.host = Some(host);
        Ok(())
    }

    pub fn finish(mut self) -> Explanation {
        let end_us = self.clocks.values().map(|clock| clock.now_us).max();
        self.in_memory.evaluate(end_us.unwrap_or_default() / 1000);
        let mut observations = Vec::new();
        for (name, node) in &self.in_memory.triage.state.nodes {
            observations.extend(events(
                name,
                findings::of_node(node, &TriagePolicy::default(), &[], &ClusterReports::default()),
            ));
        }
        let on_nodes = self
            .in_memory
            .incidents()
            .into_iter()
            .filter(|incident| incident.verdict.node.is_some());
        let mut incidents: Vec<_> = on_nodes.map(|incident| incident.verdict.clone()).collect();
        incidents.sort_by_key(|verdict| {
            (Reverse((verdict.severity, verdict.action)), verdict.first_seen_at)
        });
        Explanation { observations, incidents }
    }
}

pub fn explain(log: &str) -> Result<Explanation, TooManyHosts> {
    let mut explainer = Explainer::default();
    explainer.read(log)?;
    Ok(explainer.finish())
}

fn events(node: &str, mut findings: Vec<Finding>) -> Vec<MatchedLine> {
    findings.retain(|finding| !finding.implied && !finding.cause.is("mlx5.link_up"));
    // A GPU that is off the bus fails its probe too.
    let fallen: Vec<_> =
        findings.iter().filter(|f| f.cause.is("bus.fallen")).map(|f| f.pci).collect();
    findings.retain(|finding| !(finding.cause.is("driver.probe") && fallen.contains(&finding.pci)));
    let kind = |finding: &Finding| match finding.cause.rule.kind {
        Kind::FallenOffBus => (Kind::Xid, Some(Code::Number(79))),
        kind => (kind, finding.cause.code.clone()),
    };
    let standing = |at: usize| {
        let finding = &findings[at];
        (
            !finding.detail,
            finding.pci.is_some(),
            finding.part.is_some(),
            finding.severity,
            Reverse(at),
        )
    };
    let adds_to = |at: usize, other: usize| {
        let (line, event) = (&findings[at], &findings[other]);
        let same_place = line.same_device(event) != Some(false);
        let is_part = line.detail
            && (same_place || !event.detail && line.cause.rule.kind != Kind::Xid)
            || line.pci.is_none() && line.part.is_none() && line.cause == event.cause;
        is_part
            && kind(line) == kind(event)
            && standing(other) > standing(at)
            && line.first_ms <= event.last_ms + BURST_MS
            && event.first_ms <= line.last_ms + BURST_MS
    };
    let whole =
        (0..findings.len()).filter(|&at| !(0..findings.len()).any(|other| adds_to(at, other)));
    let seen = |finding: &Finding| MatchedLine {
        kind: finding.cause.rule.kind,
        code: finding.cause.code.clone(),
        pci: finding.pci,
        blame: finding.blame,
        action: finding.action,
        rule: &finding.cause.rule.id,
        mnemonic: finding.cause.mnemonic(),
        explanation: finding.cause.explanation(),
        node: node.to_owned(),
        count: finding.count,
        text: finding.text.clone(),
    };
    whole.map(|at| seen(&findings[at])).collect()
}
