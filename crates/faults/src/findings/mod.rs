//! What is wrong with a node, read from its history. One fault gives many findings.

mod combined;
mod counters;
mod gpus;
mod host;
mod kernel_runs;
mod recovery;
pub mod repairs;
pub mod silence;

pub use counters::trend;
use model::Severity;
use model::time::{HOUR_MS, Time};
pub use recovery::removal;
use xxhash_rust::xxh3::xxh3_64;

use crate::catalog::{Area, Cause};
use crate::incidents::{Evidence, EvidenceSource, Proof, Trend};
use crate::policy::TriagePolicy;
use crate::state::ClusterReports;
use crate::state::case::FindingId;
use crate::state::node::Node;
use crate::state::track::Span;
use crate::verdict::{Action, Blame, Kind, Pci};

pub const BURST_MS: i64 = crate::state::kernel_log::BURST_US / 1000;

/// A GPU server can take this long to boot.
const PLANNED_REBOOT_MS: i64 = HOUR_MS / 2;

#[derive(Debug, Clone)]
pub struct Finding {
    pub cause: Cause,
    pub area: Area,
    pub blame: Blame,
    pub action: Action,
    /// `None` is evidence that opens nothing.
    pub severity: Option<Severity>,
    pub reason: Option<&'static str>,
    pub gpu: Option<String>,
    pub pci: Option<Pci>,
    pub part: Option<String>,
    /// Another line names the event better.
    pub detail: bool,
    /// Its own line was not seen: a later one named it.
    pub implied: bool,
    pub boot: usize,
    pub first_ms: i64,
    /// When it last happened. A state that goes on happened once.
    pub fresh_ms: i64,
    pub last_ms: i64,
    /// When its first kernel line reached us.
    pub arrived_ms: Option<i64>,
    /// When it had outlasted a person's resolution, which counts as happening again.
    pub outlasted_ms: Option<i64>,
    pub proof: Option<Proof>,
    /// The proof is only that a person resolved it.
    pub closed: bool,
    pub id: FindingId,
    pub source: EvidenceSource,
    pub count: u64,
    pub lines: usize,
    pub text: String,
    pub trend: Option<Trend>,
    /// It is read from what is missing, which may only be late.
    pub may_be_late: bool,
}

impl Finding {
    /// `subject` tells it from others of its rule.
    fn new(cause: Cause, subject: &str, (first_ms, last_ms): (i64, i64), text: String) -> Self {
        let rule = cause.rule;
        let what = Self::identity(&cause, subject);
        Self {
            cause,
            area: rule.area,
            blame: rule.blame,
            action: rule.action,
            severity: rule.severity,
            reason: None,
            gpu: None,
            pci: None,
            part: None,
            detail: false,
            implied: false,
            boot: 0,
            first_ms,
            fresh_ms: last_ms,
            last_ms,
            arrived_ms: None,
            outlasted_ms: None,
            proof: None,
            closed: false,
            id: FindingId { what, from_ms: first_ms, to_ms: last_ms },
            source: EvidenceSource::Metric,
            count: 1,
            lines: 1,
            text,
            trend: None,
            may_be_late: false,
        }
    }

    fn identity(cause: &Cause, subject: &str) -> u64 {
        let code = cause.code.as_ref().map(ToString::to_string).unwrap_or_default();
        xxh3_64(format!("{} {code} {subject}", cause.rule.id).as_bytes())
    }

    /// A state that holds until its signal says otherwise.
    fn of_span(cause: Cause, subject: &str, span: Span, text: String) -> Self {
        Self {
            fresh_ms: span.first_ms,
            proof: span.ended_ms.map(|at_ms| Proof::new(at_ms, "The signal is back to normal.")),
            ..Self::new(cause, subject, (span.first_ms, span.last_ms), text)
        }
    }

    /// It stays the same finding under a rule that says more.
    fn promote(&mut self, rule: &str) {
        self.cause.rule = Cause::new(rule).rule;
        let rule = self.cause.rule;
        (self.blame, self.action, self.severity) = (rule.blame, rule.action, rule.severity);
    }

    /// What is missing dates from its last scrape, and showed at the next.
    pub fn shown_ms(&self, node: &Node) -> i64 {
        let is_absence = self.cause.rule.kind == Kind::Silent || self.cause.is("gpu.missing");
        let shown_ms =
            self.first_ms + node.scrape_interval_ms.filter(|_| is_absence).unwrap_or_default();
        shown_ms.min(self.last_ms.max(self.first_ms))
    }

    pub fn is_critical(&self) -> bool {
        self.severity == Some(Severity::Critical)
    }

    /// Each sample tells of the present. The ECC flags only record a past event, and an agent may have been removed.
    pub fn is_measured(&self) -> bool {
        let flags =
            ["ecc.remap_pending", "ecc.remap_failed", "ecc.sram_limit", "node.agent_silent"];
        self.cause.rule.recovery == crate::catalog::Recovery::Ends
            && !flags.into_iter().any(|flag| self.cause.is(flag))
    }

    fn is_planned_reboot(&self, repair: &repairs::RepairPeriod) -> bool {
        (self.cause.is("condition.not_ready")
            || self.cause.rule.kind == Kind::Silent && self.area == Area::Node)
            && repair.since_ms < self.first_ms
            && repair.contains(self.first_ms)
            && self.last_ms - self.first_ms < PLANNED_REBOOT_MS
            && repair.ended_ms.is_none_or(|ended_ms| self.last_ms <= ended_ms)
    }

    /// It is a fault in its own right.
    pub fn is_primary(&self) -> bool {
        self.severity >= Some(Severity::Warning) && !self.cause.rule.is_echo()
    }

    /// `None` when the signals do not say.
    pub fn same_device(&self, other: &Self) -> Option<bool> {
        fn same<T: PartialEq>(a: Option<T>, b: Option<T>) -> Option<bool> {
            Some(a? == b?)
        }
        let same_kind = self.cause.rule.kind == other.cause.rule.kind;
        let part = || same(self.part.as_ref(), other.part.as_ref()).filter(|_| same_kind);
        same(self.gpu.as_ref(), other.gpu.as_ref()).or_else(part).or(same(self.pci, other.pci))
    }

    /// How long a fault that leaves no state must stay away.
    pub fn quiet_ms(&self) -> i64 {
        if self.severity >= Some(Severity::Warning) { 6 * HOUR_MS } else { HOUR_MS }
    }

    pub fn open_until_ms(&self) -> i64 {
        match &self.proof {
            Some(proof) => proof.at_ms,
            None if self.cause.rule.recovery == crate::catalog::Recovery::Quiet => {
                self.last_ms + self.quiet_ms()
            }
            None => i64::MAX / 2,
        }
    }

    pub fn evidence(&self) -> Evidence {
        Evidence {
            at: Time(self.first_ms),
            last_at: Time(self.last_ms),
            source: self.source,
            rule: self.cause.rule.id.clone(),
            count: self.count,
            text: self.text.clone(),
        }
    }
}

/// In order of time.
pub fn of_node(
    node: &Node,
    policy: &TriagePolicy,
    repairs: &[repairs::RepairPeriod],
    cluster: &ClusterReports,
) -> Vec<Finding> {
    let mut timeline = node.boots.timeline();
    let mut findings = kernel_runs::findings(node, &mut timeline);
    let of_kernel = findings.len();
    for (uuid, gpu) in &node.gpus {
        findings.extend(gpus::findings(node, uuid, gpu));
    }
    findings.extend(host::findings(node, policy, &timeline));
    findings.extend(silence::findings(node, cluster, policy.silent_ms()));
    for finding in &mut findings[of_kernel..] {
        finding.boot = timeline.index_at(finding.first_ms);
    }
    findings.sort_by_key(|finding| (finding.first_ms, finding.id.what));
    combined::apply_combined_rules(node, &mut findings);
    for finding in &mut findings {
        if let Some(severity) = policy.severity_of(&finding.cause) {
            finding.severity = Some(severity);
            finding.reason = Some("The customer's settings give it this severity.");
        }
        if repairs.iter().any(|repair| finding.is_planned_reboot(repair)) {
            finding.severity = finding.severity.min(Some(Severity::Info));
            finding.reason =
                Some("The node was out of service, so this is taken for a planned reboot.");
        }
    }
    recovery::find_proofs(node, &timeline, repairs, &mut findings);
    findings
}
