//! Findings from the node's ports and conditions.

use model::Severity;
use model::time::{HOUR_MS, MINUTE_MS};

use super::Finding;
use super::counters::RateThreshold;
use super::gpus::SUSTAINED_MS;
use super::repairs::stage_of;
use crate::catalog::{self, Cause};
use crate::incidents::EvidenceSource;
use crate::metric::Metric;
use crate::pattern;
use crate::policy::TriagePolicy;
use crate::state::boots::Timeline;
use crate::state::node::{CONDITION_LOST, CONDITION_UNKNOWN, Node};
use crate::state::presence::MAX_STEP_MS;
use crate::state::track::{Span, Track};

const FLAPS: RateThreshold =
    RateThreshold { windows: &[(HOUR_MS, 3.0)], rises: 1, clear_after_ms: HOUR_MS };
const PORT_ERRORS: RateThreshold =
    RateThreshold { windows: &[(HOUR_MS, 100.0)], rises: 1, clear_after_ms: HOUR_MS };
/// Ports train and exporters start within this time of a boot.
const STARTING_MS: i64 = 10 * MINUTE_MS;
/// A port that is back sooner does not page.
const PORT_DOWN_MS: i64 = MINUTE_MS;
/// A driver is installed or upgraded within this time.
const UNKNOWN_MS: i64 = 20 * MINUTE_MS;

pub fn findings(node: &Node, policy: &TriagePolicy, timeline: &Timeline) -> Vec<Finding> {
    let mut findings = Vec::new();
    for track in node.tracks.iter() {
        match track.metric {
            Metric::Condition => findings
                .extend(conditions(node, track, policy).into_iter().chain(unknowns(node, track))),
            _ => findings.extend(of_port(track, timeline)),
        }
    }
    // An agent that goes on says why it has no GPUs to report, and one that stops is a finding itself.
    for gap in node
        .gpu_scrapes
        .gaps()
        .filter(|gap| node.agent.scrapes.within((gap.0 - MAX_STEP_MS, gap.1)).is_none())
    {
        let Some((first_ms, last_ms)) = node.host_scrapes.within(gap) else { continue };
        let since_ms = first_ms.max(timeline.boot(timeline.index_at(last_ms)).since_ms);
        // When both fall silent, node-exporter may still be the last to go and the first to return.
        if (last_ms - since_ms).min(node.host_scrapes.reported_ms(since_ms, last_ms)) >= STARTING_MS
        {
            let span = Span { last_ms, ended_ms: gap.1, ..Span::at(first_ms) };
            let text = "the GPUs' series stopped while node-exporter's went on".to_owned();
            findings.push(Finding::of_span(Cause::new("gpu.exporter_silent"), "", span, text));
        }
    }
    findings
}

fn of_port(track: &Track, timeline: &Timeline) -> Vec<Finding> {
    let port = &track.detail;
    let (rule, spans) = match track.metric {
        Metric::PortState => ("infiniband.down", track.spans(|down| down > 0.0)),
        Metric::PortRate => ("infiniband.slow", track.shortfalls()),
        Metric::PortDowned => ("infiniband.flapping", FLAPS.breaches(track)),
        Metric::PortErrors => ("infiniband.errors", PORT_ERRORS.breaches(track)),
        _ => return Vec::new(),
    };
    let counts = |span: &Span| {
        let started_ms = timeline.boot(timeline.index_at(span.first_ms)).since_ms;
        let is_starting = span.last_ms < started_ms.saturating_add(STARTING_MS);
        match track.metric {
            // A port that was never active has no cable.
            Metric::PortState => span.is_change && !is_starting,
            Metric::PortRate => span.length_ms() >= SUSTAINED_MS && !is_starting,
            _ => true,
        }
    };
    let finding = |span: Span| {
        let text = match track.metric {
            Metric::PortState => format!("port {port} is no longer active"),
            Metric::PortRate => format!("port {port} fell to {} Gb/s", span.value * 8e-9),
            Metric::PortDowned => format!("port {port} went down {} times in an hour", span.value),
            _ => format!("port {port} had {} errors in an hour", span.value),
        };
        let mut finding = Finding::of_span(Cause::new(rule), port, span, text);
        if track.metric == Metric::PortState && span.length_ms() < PORT_DOWN_MS {
            finding.severity = Some(Severity::Warning);
            finding.reason = Some("The port has been down for less than a minute.");
        }
        Finding { part: Some(port.clone()), ..finding }
    };
    spans.into_iter().filter(counts).map(finding).collect()
}

fn conditions(node: &Node, track: &Track, policy: &TriagePolicy) -> Vec<Finding> {
    let (name, settings) = (track.detail.as_str(), &policy.settings);
    let known = catalog::condition(name);
    let is_listed = |patterns: &[String]| {
        let names = [name, catalog::bare_condition(name)];
        patterns.iter().any(|wanted| names.iter().any(|name| pattern::matches(wanted, name)))
    };
    let (report_only, may_cordon) =
        (is_listed(&settings.report_only), is_listed(&settings.may_cordon));
    let is_health_check = known.is_some()
        || track.is_from_agent()
        || name.starts_with("trainy.ai/")
        || name.starts_with("amd-")
        || crate::state::is_good_when_true(name);
    let tells_of_repair = known.is_none() && stage_of(name, settings).is_some();
    // Network plugins and clouds add conditions for which True is good. Only a change tells.
    let spans = node.listed_spans(track).into_iter();
    let spans = spans.filter(|span| is_health_check || may_cordon || report_only || span.is_change);
    let rule = match known {
        _ if report_only => "condition.report_only",
        _ if name == "Ready" => "condition.not_ready",
        _ if may_cordon => "condition.may_cordon",
        Some(known) if known.may_cordon => "condition.may_cordon",
        _ => "condition.report_only",
    };
    // A node that has just joined is not ready yet.
    let is_joining = |span: &Span| {
        let is_old =
            node.boots.latest_ms().is_some_and(|boot_ms| boot_ms < span.first_ms - HOUR_MS);
        let was_ready = span.is_change || span.value == CONDITION_LOST || is_old;
        name == "Ready" && !was_ready && span.length_ms() < STARTING_MS
    };
    let finding = |span: Span| {
        let state = if crate::state::is_good_when_true(name) { "not True" } else { "True" };
        let text = format!("condition {name} is {state}{}", node.agent.message("true", name));
        let mut finding = Finding::of_span(Cause::named(rule, name), "", span, text);
        if let Some(known) = known {
            (finding.area, finding.blame, finding.action) = (known.area, known.blame, known.action);
        }
        if is_joining(&span) {
            finding.severity = Some(Severity::Warning);
            finding.reason = Some("The node has not been seen ready yet, so it may be joining.");
        }
        Finding { source: EvidenceSource::Condition, ..finding }
    };
    spans.filter(|_| !tells_of_repair).map(finding).collect()
}

/// A check that may cordon, and that the agent has long been unable to run.
fn unknowns(node: &Node, track: &Track) -> Vec<Finding> {
    let name = &track.detail;
    if !track.is_from_agent() || !catalog::condition(name).is_some_and(|known| known.may_cordon) {
        return Vec::new();
    }
    let finding = |span: Span| {
        let text = format!("condition {name} is Unknown{}", node.agent.message("unknown", name));
        // It starts late, so that it follows the fault that explains it.
        let span = Span { first_ms: span.first_ms + UNKNOWN_MS, ..span };
        Finding {
            source: EvidenceSource::Condition,
            ..Finding::of_span(Cause::new("condition.unknown"), "", span, text)
        }
    };
    let spans = node.ended_if_unlisted(track, track.spans(|value| value == CONDITION_UNKNOWN));
    spans.into_iter().filter(|span| span.length_ms() >= UNKNOWN_MS).map(finding).collect()
}
