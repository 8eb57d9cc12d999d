//! Matches a node's groups of findings to its cases, and says which have changed.

use std::hash::{Hash, Hasher};

use model::Severity;
use model::time::{DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::grouping::{self, Group, RECURRENCE_MS};
use super::verdicts::{self, GroupVerdict, NodeContext};
use crate::findings::{self, Finding, repairs, silence};
use crate::incidents::{Assessment, Change, Proof};
use crate::policy::TriagePolicy;
use crate::state::ClusterReports;
use crate::state::case::{Case, CaseSummary, FindingId};
use crate::state::clock::IMPORTED_MS;
use crate::state::node::Node;
use crate::state::presence::Lag;
use crate::verdict::Kind;

/// A resolved case is judged no more after this time.
const SETTLED_MS: i64 = RECURRENCE_MS + DAY_MS;
/// A resolved case that loses its findings this soon was corrected by late data. Later, its history was thinned.
const CORRECTED_MS: i64 = HOUR_MS;
/// Exporters and health checks may show a state for this long after a person has mended it.
const CATCHING_UP_MS: i64 = 2 * MINUTE_MS;
/// An import that has sent nothing for this long is over.
const IMPORT_PAUSE_MS: i64 = MINUTE_MS;
/// Counts and last-seen times are passed on no more often than this.
const MINOR_INTERVAL_MS: i64 = 5 * SECOND_MS;

/// Returns what changed. An assessment's `parent` is left to the caller.
pub fn evaluate_node(
    name: &str,
    node: &mut Node,
    policy: &TriagePolicy,
    cluster: &ClusterReports,
    now_ms: i64,
) -> Vec<Change> {
    node.has_left = silence::has_left(node, cluster);
    let is_importing = cluster.imported_ms > Some(now_ms - IMPORT_PAUSE_MS);
    let repairs = repairs::periods(node, &policy.settings);
    let mut findings = findings::of_node(node, policy, &repairs, cluster);
    let (mut settled, cases): (Vec<_>, Vec<_>) =
        std::mem::take(&mut node.cases).into_iter().partition(|case| case.settled);
    settled.retain(|case| findings.iter().any(|finding| case.has(finding.id)));
    findings.retain(|f| {
        !settled.iter().any(|case| f.fresh_ms <= case.summary.fresh_ms && case.has(f.id))
    });
    apply_closures(&cases, &mut findings);
    node.update_lag(now_ms);
    let is_pending = |finding: &mut Finding| {
        let is_early = |lag: &Lag| now_ms - lag.since_ms < policy.absence_grace_ms;
        finding.cause.rule.kind == Kind::GpuMissing
            && finding.proof.is_none()
            && !cases.iter().any(|case| case.has(finding.id))
            && node.lag_of(finding.gpu.as_deref()).is_some_and(is_early)
    };
    node.has_pending_absence = findings.extract_if(.., is_pending).count() > 0;
    hold_back_silences(node, &cases, &mut findings, policy, now_ms);

    let groups = grouping::group(&findings, &repairs);
    let context = NodeContext { name, node, repairs: &repairs, policy, now_ms };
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
            (case.merged, std::cmp::Reverse(case.summary.severity), case.summary.first_ms)
        });
        let mut claims = claims.into_iter();
        let mut outcome = verdicts::evaluate(group, &context);
        let mut old = claims.next();
        let has_paged = old.as_ref().is_some_and(|old| old.is_open() && !old.summary.is_held);
        if is_importing && !has_paged {
            hold_if_imported(&mut outcome.assessment, now_ms);
        }
        let emitted = old.as_ref().map(|case| case.emitted.0);
        if let Some(old) =
            old.as_mut().filter(|_| past_changed && outcome.assessment.verdict.is_offence())
        {
            old.force_emit();
        }
        let (mut case, news) = update(old, name, group, outcome, now_ms);
        past_changed |= emitted != Some(case.emitted.0);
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

/// A silence is believed once it has stood for a while by our own clock, since a backlog comes node by node.
fn hold_back_silences(
    node: &mut Node,
    cases: &[Case],
    findings: &mut Vec<Finding>,
    policy: &TriagePolicy,
    now_ms: i64,
) {
    let noticed = std::mem::take(&mut node.pending_silences);
    let is_same = |a: FindingId, b: FindingId| (a.what, a.from_ms) == (b.what, b.from_ms);
    findings.retain(|finding| {
        let mut raised = cases.iter().flat_map(|case| &case.finding_ids);
        if !finding.may_be_late || raised.any(|id| is_same(*id, finding.id)) {
            return true;
        }
        let known = noticed.iter().find(|(id, _)| is_same(*id, finding.id));
        let since_ms = known.map_or(now_ms, |(_, since_ms)| *since_ms);
        let is_believed = now_ms - since_ms >= policy.absence_grace_ms.min(policy.silent_ms());
        node.pending_silences.extend((!is_believed).then_some((finding.id, since_ms)));
        is_believed
    });
}

pub(super) const HELD: &str = "It is from history that is still being imported, so it pages only if it is still open after that.";

fn hold_if_imported(assessment: &mut Assessment, now_ms: i64) {
    if assessment.proof.is_none() && now_ms - assessment.verdict.last_seen_at.0 > IMPORTED_MS {
        assessment.is_held = true;
        assessment.verdict.reasons.push(HELD.into());
    }
}

fn apply_closures(cases: &[Case], findings: &mut [Finding]) {
    for case in cases {
        let Some(through_ms) = case.closed_through_ms else { continue };
        let due_ms = case.closed_at_ms.map(|at_ms| at_ms.max(through_ms) + CATCHING_UP_MS);
        for finding in findings.iter_mut().filter(|f| f.fresh_ms <= through_ms) {
            // The person cannot have known of it, whatever time its node's clock gave it.
            let is_news = case.closed_at_ms.is_some_and(|ms| finding.arrived_ms > Some(ms))
                && finding.severity >= Some(Severity::Warning)
                && finding.proof.is_none();
            if is_news {
                finding.outlasted_ms = Some(through_ms + 1);
            } else if !case.has(finding.id) {
                continue;
            } else if finding.is_measured()
                && due_ms.is_some_and(|due_ms| finding.last_ms >= due_ms)
            {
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
        let holder =
            |id: &FindingId| groups.iter().position(|group| group.iter().any(|f| id.is(f.id)));
        match case.finding_ids.iter().find_map(holder) {
            Some(at) => claims[at].push(case),
            None if case.is_open() || now_ms - case.emitted_ms < CORRECTED_MS => orphans.push(case),
            None => {}
        }
    }
    // A late sample moves a counter's rise, and a late line takes the place of its replay.
    for case in orphans {
        let is_like = |group: &Group| {
            group.iter().any(|f| case.finding_ids.iter().any(|a| a.what == f.id.what))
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
    outcome: GroupVerdict,
    now_ms: i64,
) -> (Case, Option<Assessment>) {
    let GroupVerdict { mut assessment, closed } = outcome;
    let counted = group.iter().filter(|finding| finding.severity.is_some());
    let mut finding_ids: Vec<_> = counted.map(|finding| finding.id).collect();
    finding_ids.sort_by_key(|id| (id.from_ms, id.what));
    let verdict = &assessment.verdict;
    let summary = CaseSummary {
        cause: (verdict.rule.clone(), verdict.code.clone()).into(),
        blame: verdict.blame,
        action: verdict.action,
        severity: verdict.severity,
        first_ms: verdict.first_seen_at.0,
        fresh_ms: assessment.fresh_ms,
        last_ms: verdict.last_seen_at.0,
        gpus: verdict.blocks.gpus,
        is_held: assessment.is_held,
        episodes: assessment.episodes.clone(),
    };
    let mut case = old.unwrap_or_else(|| Case {
        key: format!(
            "{:016x}",
            xxh3_64(format!("{node} {:?} {now_ms}", finding_ids.first()).as_bytes())
        ),
        finding_ids: Vec::new(),
        summary: summary.clone(),
        proof: None,
        closed_through_ms: None,
        closed_at_ms: None,
        spread: None,
        merged: false,
        settled: false,
        emitted: (0, 0),
        emitted_ms: now_ms,
    });
    // The history that held a proof may since have been thinned.
    let is_same =
        finding_ids.len() <= case.finding_ids.len() && summary.fresh_ms <= case.summary.fresh_ms;
    let is_old = case.proof.as_ref().is_some_and(|_| now_ms - case.emitted_ms >= CORRECTED_MS)
        && case.emitted.0 != 0;
    if assessment.proof.is_none() && is_same && is_old {
        assessment.proof.clone_from(&case.proof);
    }
    if summary.cause != case.summary.cause {
        (case.spread, case.merged) = (None, false);
    }
    (case.finding_ids, case.summary, case.proof) = (finding_ids, summary, assessment.proof.clone());
    assessment.case.clone_from(&case.key);

    let (major, minor) = digests(&assessment);
    let is_due = now_ms - case.emitted_ms >= MINOR_INTERVAL_MS;
    if closed || major == case.emitted.0 && minor == case.emitted.1 {
        case.emitted = (major, minor);
        return (case, None);
    }
    if major == case.emitted.0 && !is_due {
        case.emitted.1 = 0;
        return (case, None);
    }
    (case.emitted, case.emitted_ms) = ((major, minor), now_ms);
    (case, Some(assessment))
}

fn digests(assessment: &Assessment) -> (u64, u64) {
    let verdict = &assessment.verdict;
    let mut hasher = Xxh3::new();
    (&verdict.summary, &verdict.rule, &verdict.gpu, verdict.action, verdict.severity)
        .hash(&mut hasher);
    (&verdict.blocks, &verdict.labels, verdict.repair, &verdict.reasons, verdict.evidence.len())
        .hash(&mut hasher);
    (assessment.proof.is_some(), assessment.escalations, verdict.first_seen_at).hash(&mut hasher);
    assessment.episodes.iter().for_each(|episode| episode.ended_at.is_some().hash(&mut hasher));
    let major = hasher.finish();
    // A state that goes on would otherwise be written at every scrape.
    let last_minute = verdict.last_seen_at.0 / (60 * SECOND_MS);
    (last_minute, assessment.fresh_ms, &assessment.episodes).hash(&mut hasher);
    assessment.proof.as_ref().map(|proof| proof.at_ms).hash(&mut hasher);
    verdict.hardware.as_ref().map(|hardware| &hardware.serial).hash(&mut hasher);
    verdict.evidence.iter().for_each(|evidence| (evidence.count, &evidence.text).hash(&mut hasher));
    (major, hasher.finish())
}
