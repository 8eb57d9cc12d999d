//! Findings from what a node no longer sends. They are only ever raised while they last: a gap that is found
//! afterwards may have been a scale-down.

use model::Severity;
use model::time::{HOUR_MS, MINUTE_MS, SECOND_MS, Time};

use super::Finding;
use crate::catalog::Cause;
use crate::incidents::Proof;
use crate::metric::Metric;
use crate::state::ClusterReports;
use crate::state::case::FindingId;
use crate::state::node::Node;
use crate::state::presence::{MAX_STEP_MS, Presence};
use crate::state::targets::TargetState;
use crate::state::track::Span;

const NODE: &str = "node.silent";
const HOST_METRICS: &str = "node.host_metrics_silent";
const AGENT: &str = "node.agent_silent";
const KERNEL_LOG: &str = "node.kernel_log_silent";
/// The scraper's word that no exporter answers needs no more than this.
const DOWN_MS: i64 = 2 * MINUTE_MS;
/// Three heartbeats.
const HEARTBEATS_MS: i64 = 3 * MINUTE_MS;
/// A log shipper has started and sent the boot's lines within this time.
const STARTING_MS: i64 = 10 * MINUTE_MS;

pub fn findings(node: &Node, cluster: &ClusterReports, limit_ms: i64) -> Vec<Finding> {
    if !node.is_live {
        return unwatched(node, cluster);
    }
    let scrapes = node.scrapes();
    // What stopped with the agent was the agent's.
    let is_its_own = |found: &Finding| {
        !node.agent.was_last_heard_near(found.first_ms) || raised_as(node, found).is_some()
    };
    let current = [
        of_exporters(node, &scrapes, cluster, limit_ms),
        of_agent(node, &scrapes, limit_ms),
        of_host_metrics(node, limit_ms).filter(is_its_own),
        of_kernel_log(node, &scrapes, limit_ms).filter(is_its_own),
    ];
    let mut findings: Vec<_> = current.into_iter().flatten().collect();
    findings.extend(unwatched(node, cluster));
    let ended = ended(node, &scrapes, &findings);
    findings.extend(ended);
    findings
}

/// A cheap test of whether time alone may bring a finding.
pub fn is_suspected(node: &Node, cluster: &ClusterReports) -> bool {
    let (gpus_ms, host_ms) = (node.gpu_scrapes.last_ms(), node.host_scrapes.last_ms());
    let trails = |last_ms: Option<i64>, leader_ms| {
        last_ms.is_some_and(|ms| Some(ms + MINUTE_MS) < leader_ms)
    };
    let expects_lines = is_beating(node)
        || node.kernel.has_boot_lines && node.boots.latest_ms() > node.kernel.arrived_ms;
    let is_new = |found: &Finding| raised_as(node, found).is_none();
    unwatched(node, cluster).iter().any(is_new)
        || node.is_live
            && node.removed_ms().is_none()
            && (trails(gpus_ms.max(host_ms), cluster.scrapes.last_ms())
                || trails(host_ms, gpus_ms)
                || trails(node.agent.scrapes.last_ms(), gpus_ms.max(host_ms))
                || expects_lines && trails(node.kernel.arrived_ms, gpus_ms.max(host_ms)))
}

/// Whether it has stopped reporting because it was scaled down.
pub fn has_left(node: &Node, cluster: &ClusterReports) -> bool {
    let Some(last_ms) = node.gpu_scrapes.last_ms().max(node.host_scrapes.last_ms()) else {
        return false;
    };
    let is_unlisted =
        node.listed_ms.is_some_and(|ms| Some(ms + MAX_STEP_MS) < cluster.listings.last_ms());
    let is_deleted = node.deleted_ms > Some(last_ms - STARTING_MS);
    // Kubernetes knows better than a scraper whether the node is still there.
    let is_listed =
        node.listed_ms.is_some_and(|ms| Some(ms + MAX_STEP_MS) >= cluster.scrapes.last_ms());
    let has_stopped = Some(last_ms + MINUTE_MS) < cluster.scrapes.last_ms();
    has_stopped && !is_listed && (is_unlisted || is_deleted || node.targets.are_dropped(last_ms))
}

fn finding(rule: &str, what: &str, first_ms: i64, last_ms: i64) -> Finding {
    let text = format!("{what} since {}", Time(first_ms - first_ms % SECOND_MS));
    let span = Span { last_ms, ..Span::at(first_ms) };
    Finding { may_be_late: true, ..Finding::of_span(Cause::new(rule), "", span, text) }
}

/// The severity of the case that has it, if one does.
fn raised_as(node: &Node, finding: &Finding) -> Option<Severity> {
    let is_it = |id: &FindingId| (id.what, id.from_ms) == (finding.id.what, finding.id.from_ms);
    let case = node.cases.iter().find(|case| case.finding_ids.iter().any(is_it))?;
    Some(case.summary.severity)
}

fn of_exporters(
    node: &Node,
    scrapes: &Presence,
    cluster: &ClusterReports,
    limit_ms: i64,
) -> Option<Finding> {
    let (last_ms, now_ms) = (scrapes.last_ms()?, cluster.scrapes.last_ms()?);
    let mut found = finding(NODE, "no exporter has reported", last_ms + 1, now_ms.max(last_ms + 1));
    let raised_as = raised_as(node, &found);
    if has_left(node, cluster) {
        found.proof = Some(Proof::new(now_ms, "The node has left the cluster."));
        raised_as?;
    }
    let ready = node.tracks.of(Metric::Condition).find(|track| track.detail == "Ready");
    let not_ready = ready.and_then(|track| node.listed_spans(track).pop());
    let recent_ms = (now_ms - MAX_STEP_MS).max(last_ms + MINUTE_MS);
    let targets = node.targets.state_after(recent_ms);
    if raised_as.is_none() {
        // That it is not ready says all, and once it is, its exporters need time to start.
        let since_ms = not_ready.map_or(Some(last_ms), |span| span.ended_ms)?.max(last_ms);
        found.may_be_late = targets != Some(TargetState::Down);
        let limit_ms = if found.may_be_late { limit_ms } else { limit_ms.min(DOWN_MS) };
        let limit_ms = limit_ms.max(2 * scrapes.routine_gap_ms());
        (cluster.scrapes.overlap_ms(since_ms, now_ms) >= limit_ms).then_some(())?;
    }
    let is_ready = ready.is_some_and(|track| track.last().0 > recent_ms)
        && not_ready.is_none_or(|span| span.ended_ms.is_some());
    let is_running =
        is_ready || targets == Some(TargetState::Up) || node.kernel.heard_ms > Some(recent_ms);
    // A dead node that starts again is not mended until it reports.
    if raised_as.is_none_or(|severity| severity < Severity::Critical)
        && (is_running || found.proof.is_some())
    {
        found.promote("node.exporters_silent");
    }
    Some(found)
}

/// The long gaps in imported history, while the cluster went on. They page nobody, and reports need them. With
/// kube-state-metrics, the node's conditions tell instead.
fn unwatched(node: &Node, cluster: &ClusterReports) -> Vec<Finding> {
    let watched_ms = node.first_live_ms.unwrap_or(if node.is_live { i64::MIN } else { i64::MAX });
    let mut findings = Vec::new();
    for (after_ms, until_ms) in node.gpu_scrapes.gaps().filter(|_| node.listed_ms.is_none()) {
        let Some(until_ms) = until_ms.filter(|ms| ms - after_ms >= HOUR_MS && *ms <= watched_ms)
        else {
            continue;
        };
        let is_dark = node.host_scrapes.overlap_ms(after_ms, until_ms) < 2 * MAX_STEP_MS;
        if is_dark && cluster.scrapes.overlap_ms(after_ms, until_ms) > (until_ms - after_ms) / 2 {
            let (found, proof) = (
                finding(NODE, "it was silent", after_ms + 1, until_ms),
                Proof::new(until_ms, "It reports again."),
            );
            findings.push(Finding { proof: Some(proof), may_be_late: false, ..found });
        }
    }
    findings
}

fn of_agent(node: &Node, scrapes: &Presence, limit_ms: i64) -> Option<Finding> {
    let (last_ms, now_ms) = (node.agent.scrapes.last_ms()?, scrapes.last_ms()?);
    (scrapes.overlap_ms(last_ms, now_ms) >= limit_ms.max(DOWN_MS))
        .then(|| finding(AGENT, "the agent has not reported", last_ms + 1, now_ms))
}

fn of_host_metrics(node: &Node, limit_ms: i64) -> Option<Finding> {
    let (last_ms, now_ms) = (node.host_scrapes.last_ms()?, node.gpu_scrapes.last_ms()?);
    let limit_ms = limit_ms.max(2 * node.host_scrapes.routine_gap_ms());
    (node.gpu_scrapes.overlap_ms(last_ms, now_ms) >= limit_ms)
        .then(|| finding(HOST_METRICS, "node-exporter has not reported", last_ms + 1, now_ms))
}

/// Lines that go on for long without a heartbeat come from another shipper.
fn is_beating(node: &Node) -> bool {
    node.kernel.heartbeat_ms.is_some_and(|ms| Some(ms + HOUR_MS) > node.kernel.arrived_ms)
}

/// A quiet kernel is normal. One that misses its heartbeats, or boots without a word, is not.
fn of_kernel_log(node: &Node, scrapes: &Presence, limit_ms: i64) -> Option<Finding> {
    let (last_ms, now_ms) = (node.kernel.arrived_ms?, scrapes.last_ms()?);
    let timeline = node.boots.timeline();
    let booted_ms = timeline.certain_after(timeline.index_at(last_ms)).map(|boot| boot.since_ms);
    let is_silent = match booted_ms.filter(|_| node.kernel.has_boot_lines || is_beating(node)) {
        Some(since_ms) => scrapes.overlap_ms(since_ms, now_ms) >= STARTING_MS,
        None => {
            is_beating(node) && scrapes.overlap_ms(last_ms, now_ms) >= limit_ms.max(HEARTBEATS_MS)
        }
    };
    let found =
        finding(KERNEL_LOG, "no kernel line has arrived", last_ms + 1, now_ms.max(last_ms + 1));
    (is_silent || raised_as(node, &found).is_some()).then_some(found)
}

/// The silences that were raised and are over, as their cases remember them.
fn ended(node: &Node, scrapes: &Presence, current: &[Finding]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for case in node.cases.iter().filter(|case| !case.settled) {
        for rule in [NODE, AGENT, HOST_METRICS, KERNEL_LOG] {
            let what = Finding::identity(&Cause::new(rule), "");
            for id in case.finding_ids.iter().filter(|id| id.what == what) {
                let reported = match rule {
                    NODE => scrapes,
                    AGENT => &node.agent.scrapes,
                    _ => &node.host_scrapes,
                };
                let length_ms = id.to_ms - id.from_ms;
                let was_late = rule != KERNEL_LOG
                    && length_ms > MAX_STEP_MS
                    && reported.overlap_ms(id.from_ms, id.to_ms) > length_ms / 2;
                if was_late || current.iter().any(|found| found.id.is(*id)) {
                    continue;
                }
                let mut found = finding(rule, "it was silent", id.from_ms, id.to_ms);
                if rule == NODE && case.summary.severity < Severity::Critical {
                    found.promote("node.exporters_silent");
                }
                let back_ms = reported
                    .next_from(id.to_ms)
                    .filter(|ms| rule == NODE && *ms <= id.to_ms + MAX_STEP_MS);
                found.proof = Some(Proof::new(back_ms.unwrap_or(id.to_ms), "It reports again."));
                findings.push(found);
            }
        }
    }
    findings
}
