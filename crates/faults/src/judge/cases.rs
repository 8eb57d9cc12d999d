//! Faults are worked out anew each time. A case gives one a name that lasts.

use std::hash::{Hash, Hasher};

use model::Severity;
use model::time::{DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::Policy;
use super::grouping::{self, Group, RECURRENCE_MS};
use super::verdicts::{self, Judged, Scene};
use crate::catalog::Cause;
use crate::findings::{self, Anchor, Finding, repairs};
use crate::incidents::{Assessment, Change, Proof};
use crate::state::node::Node;
use crate::state::presence::Lag;
use crate::verdict::{Action, Blame, Kind};

/// A resolved case is judged no more after this time.
const SETTLED_MS: i64 = RECURRENCE_MS + DAY_MS;
/// A resolved case that loses its findings this soon was corrected by late data. Later, its history was thinned.
const CORRECTED_MS: i64 = HOUR_MS;
/// Exporters and health checks may show a state for this long after a person has mended it.
const CATCHING_UP_MS: i64 = 2 * MINUTE_MS;
/// Counts and last-seen times are passed on no more often than this.
const MINOR_EVERY_MS: i64 = 5 * SECOND_MS;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Case {
    pub key: String,
    /// The oldest by record time comes first, and keeps the case if later data splits it.
    anchors: Vec<Anchor>,
    pub gist: Gist,
    pub proof: Option<Proof>,
    /// A person resolved it, knowing of what had happened up to this time.
    pub closed_through_ms: Option<i64>,
    /// When they did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closed_at_ms: Option<i64>,
    /// The case that groups it with its like on other nodes.
    pub spread: Option<String>,
    /// That case stands in for it.
    pub folded: bool,
    settled: bool,
    /// Digests of what was last passed on: what matters, and all of it.
    told: (u64, u64),
    told_ms: i64,
}

/// What a case that spans nodes needs to know of its members.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Gist {
    pub cause: Cause,
    pub blame: Blame,
    pub action: Action,
    pub severity: Severity,
    pub first_ms: i64,
    pub fresh_ms: i64,
    pub last_ms: i64,
    pub gpus: u32,
}

impl Case {
    pub fn is_open(&self) -> bool {
        self.proof.is_none()
    }

    /// Whether it should be judged again although nothing new is wrong.
    pub fn is_waiting(&self) -> bool {
        !self.settled && (self.is_open() || self.told.1 == 0 || self.closed_at_ms.is_some())
    }

    /// Makes the next judgement pass it on.
    pub fn retell(&mut self) {
        self.told = (0, 0);
    }

    fn has(&self, finding: &Finding) -> bool {
        self.anchors.iter().any(|anchor| anchor.is(finding.anchor))
    }
}

/// Returns what changed. An assessment's `parent` is left to the caller.
pub fn judge_node(name: &str, node: &mut Node, policy: &Policy, now_ms: i64) -> Vec<Change> {
    let repairs = repairs::periods(node, &policy.settings);
    let mut findings = findings::of_node(node, policy, &repairs);
    let (mut settled, cases): (Vec<_>, Vec<_>) =
        std::mem::take(&mut node.cases).into_iter().partition(|case| case.settled);
    settled.retain(|case| findings.iter().any(|finding| case.has(finding)));
    findings
        .retain(|f| !settled.iter().any(|case| f.fresh_ms <= case.gist.fresh_ms && case.has(f)));
    apply_closures(&cases, &mut findings);
    node.note_laggards(now_ms);
    let is_doubtful = |finding: &mut Finding| {
        let is_early = |lag: &Lag| now_ms - lag.since_ms < policy.absence_patience_ms;
        finding.cause.rule.kind == Kind::GpuMissing
            && finding.proof.is_none()
            && !cases.iter().any(|case| case.has(finding))
            && node.lag_of(finding.gpu.as_deref()).is_some_and(is_early)
    };
    node.is_doubting = findings.extract_if(.., is_doubtful).count() > 0;

    let groups = grouping::group(&findings, &repairs);
    let scene = Scene { name, node, repairs: &repairs, policy, now_ms };
    let (claims, lost) = claim(cases, &groups, now_ms);
    let lost = lost.into_iter();
    let mut changes: Vec<_> =
        lost.map(|case| Change::Withdraw { case: case.key, into: None }).collect();
    let node_ms = node.heard_ms().max(node.listed_ms).unwrap_or(now_ms).min(now_ms);
    let mut cases = settled;
    // A GPU's earlier faults weigh on its later ones, which come after them here.
    let mut past_changed = !changes.is_empty() || claims.iter().any(|cases| cases.len() > 1);
    for (group, mut claims) in groups.iter().zip(claims) {
        // The one that has paged lives on.
        claims.sort_by_key(|case| {
            (case.folded, std::cmp::Reverse(case.gist.severity), case.gist.first_ms)
        });
        let mut claims = claims.into_iter();
        let judged = verdicts::judge(group, &scene);
        let mut old = claims.next();
        let told = old.as_ref().map(|case| case.told.0);
        if let Some(old) =
            old.as_mut().filter(|_| past_changed && judged.assessment.verdict.is_offence())
        {
            old.retell();
        }
        let (mut case, news) = update(old, name, group, judged, now_ms);
        past_changed |= told != Some(case.told.0);
        case.settled = case.proof.as_ref().is_some_and(|proof| proof.at_ms < node_ms - SETTLED_MS)
            && case
                .closed_through_ms
                .is_none_or(|_| group.iter().all(|f| f.last_ms < node_ms - SETTLED_MS));
        changes.extend(news.map(Change::from));
        changes.extend(
            claims.map(|other| Change::Withdraw { case: other.key, into: Some(case.key.clone()) }),
        );
        cases.push(case);
    }
    node.cases = cases;
    changes
}

fn apply_closures(cases: &[Case], findings: &mut [Finding]) {
    for case in cases {
        let Some(through_ms) = case.closed_through_ms else { continue };
        let due_ms = case.closed_at_ms.map(|at_ms| at_ms.max(through_ms) + CATCHING_UP_MS);
        for finding in findings.iter_mut().filter(|f| f.fresh_ms <= through_ms && case.has(f)) {
            if finding.is_measured() && due_ms.is_some_and(|due_ms| finding.last_ms >= due_ms) {
                finding.outlasted_ms = due_ms;
            } else if finding.proof.as_ref().is_none_or(|proof| proof.at_ms > through_ms) {
                finding.proof = Some(Proof::new(through_ms, "Resolved by an operator."));
                finding.closed = true;
            }
        }
    }
}

/// The cases of each group, and those that no group has.
fn claim(cases: Vec<Case>, groups: &[Group], now_ms: i64) -> (Vec<Vec<Case>>, Vec<Case>) {
    let mut claims = vec![Vec::new(); groups.len()];
    let (mut orphans, mut lost) = (Vec::new(), Vec::new());
    for case in cases {
        let holder = |anchor: &Anchor| {
            groups.iter().position(|group| group.iter().any(|f| anchor.is(f.anchor)))
        };
        match case.anchors.iter().find_map(holder) {
            Some(at) => claims[at].push(case),
            None if case.is_open() || now_ms - case.told_ms < CORRECTED_MS => orphans.push(case),
            None => {}
        }
    }
    // A late sample moves a counter's rise, and a late line takes the place of its replay.
    for case in orphans {
        let is_like = |group: &Group| {
            group.iter().any(|f| case.anchors.iter().any(|a| a.what == f.anchor.what))
        };
        let like = (0..groups.len()).find(|&at| claims[at].is_empty() && is_like(&groups[at]));
        match like {
            Some(at) => claims[at].push(case),
            None => lost.push(case),
        }
    }
    (claims, lost)
}

fn update(
    old: Option<Case>,
    node: &str,
    group: &Group,
    judged: Judged,
    now_ms: i64,
) -> (Case, Option<Assessment>) {
    let Judged { mut assessment, closed } = judged;
    let counted = group.iter().filter(|finding| finding.severity.is_some());
    let mut anchors: Vec<_> = counted.map(|finding| finding.anchor).collect();
    anchors.sort_by_key(|anchor| (anchor.from_ms, anchor.what));
    let verdict = &assessment.verdict;
    let gist = Gist {
        cause: (verdict.rule.clone(), verdict.code.clone()).into(),
        blame: verdict.blame,
        action: verdict.action,
        severity: verdict.severity,
        first_ms: verdict.first_seen_at.0,
        fresh_ms: assessment.fresh_ms,
        last_ms: verdict.last_seen_at.0,
        gpus: verdict.blocks.gpus,
    };
    let mut case = old.unwrap_or_else(|| Case {
        key: format!(
            "{:016x}",
            xxh3_64(format!("{node} {:?} {now_ms}", anchors.first()).as_bytes())
        ),
        anchors: Vec::new(),
        gist: gist.clone(),
        proof: None,
        closed_through_ms: None,
        closed_at_ms: None,
        spread: None,
        folded: false,
        settled: false,
        told: (0, 0),
        told_ms: now_ms,
    });
    // The history that held a proof may since have been thinned.
    let is_same = anchors.len() <= case.anchors.len() && gist.fresh_ms <= case.gist.fresh_ms;
    let is_old = case.proof.as_ref().is_some_and(|_| now_ms - case.told_ms >= CORRECTED_MS)
        && case.told.0 != 0;
    if assessment.proof.is_none() && is_same && is_old {
        assessment.proof.clone_from(&case.proof);
    }
    if gist.cause != case.gist.cause {
        (case.spread, case.folded) = (None, false);
    }
    (case.anchors, case.gist, case.proof) = (anchors, gist, assessment.proof.clone());
    assessment.case.clone_from(&case.key);

    let (major, minor) = digests(&assessment);
    let is_due = now_ms - case.told_ms >= MINOR_EVERY_MS;
    if closed || major == case.told.0 && minor == case.told.1 {
        case.told = (major, minor);
        return (case, None);
    }
    if major == case.told.0 && !is_due {
        case.told.1 = 0;
        return (case, None);
    }
    (case.told, case.told_ms) = ((major, minor), now_ms);
    (case, Some(assessment))
}

fn digests(assessment: &Assessment) -> (u64, u64) {
    let verdict = &assessment.verdict;
    let mut hasher = Xxh3::new();
    (&verdict.summary, &verdict.rule, &verdict.gpu, verdict.action, verdict.severity)
        .hash(&mut hasher);
    (&verdict.blocks, verdict.repair, &verdict.reasons, verdict.evidence.len()).hash(&mut hasher);
    (assessment.proof.is_some(), assessment.escalations, verdict.first_seen_at).hash(&mut hasher);
    let major = hasher.finish();
    // A state that goes on would otherwise be written at every scrape.
    let last_minute = verdict.last_seen_at.0 / (60 * SECOND_MS);
    (last_minute, assessment.fresh_ms).hash(&mut hasher);
    assessment.proof.as_ref().map(|proof| proof.at_ms).hash(&mut hasher);
    verdict.hardware.as_ref().map(|hardware| &hardware.serial).hash(&mut hasher);
    verdict.evidence.iter().for_each(|evidence| (evidence.count, &evidence.text).hash(&mut hasher));
    (major, hasher.finish())
}
