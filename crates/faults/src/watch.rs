//! Incidents that no single cluster's signals show: silence, one fault across clusters, and tests.

use std::collections::{BTreeMap, BTreeSet};

use model::time::{HOUR_MS, MINUTE_MS, SECOND_MS, Time};
use model::wire::{FaultSignals, KernelLine};
use model::{Cluster, ClusterKey, Labels, Severity, Signal};

use crate::catalog::Cause;
use crate::correlate::{SHARED_CAUSE, Triage, title};
use crate::incidents::{
    Assessment, Change, Evidence, EvidenceSource, Incident, IncidentRecord, Verdict,
};
use crate::verdict::Kind;

pub const TEST_LASTS_MS: i64 = 5 * MINUTE_MS;
/// Clusters that stopped within this time of each other stopped together.
const TOGETHER_MS: i64 = 2 * MINUTE_MS;
/// A cluster that runs long jobs can have no events for hours.
pub(crate) const EVENTS_SILENT_MS: i64 = 12 * HOUR_MS;
const FLEET_NODES: usize = 8;
const FLEET_STEP_MS: i64 = 10 * MINUTE_MS;

/// A cluster that has sent before and is expected to go on.
pub struct ClusterActivity<'a> {
    pub cluster: &'a Cluster,
    pub last_ms: i64,
    /// It has an open incident for its silence.
    pub known_silent: bool,
    /// We have lately answered it that we are down or full.
    pub turned_away: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct SilentClusters {
    pub clusters: Vec<ClusterKey>,
    /// When an outage of ours began.
    pub outage_ms: Option<i64>,
}

/// `listening_ms` is since when we are sure to have been able to receive.
pub fn silence(senders: &[ClusterActivity], listening_ms: i64, now_ms: i64) -> SilentClusters {
    let limit_ms = |sender: &ClusterActivity| {
        i64::from(sender.cluster.spec.triage.silent_after_seconds) * SECOND_MS
    };
    let expected = || senders.iter().filter(|sender| !sender.known_silent);
    let silent = || expected().filter(|s| now_ms - s.last_ms.max(listening_ms) > limit_ms(s));
    let Some(first) = silent().min_by_key(|sender| sender.last_ms) else {
        return SilentClusters::default();
    };
    let together_ms = TOGETHER_MS.min(limit_ms(first) / 2);
    let all_stopped = expected().all(|sender| sender.last_ms - first.last_ms <= together_ms);
    let stopped = expected().filter(|sender| (sender.last_ms - first.last_ms).abs() <= together_ms);
    let customers: BTreeSet<_> = stopped.map(|sender| &sender.cluster.customer.id).collect();
    if all_stopped && customers.len() > 1 {
        return SilentClusters { clusters: Vec::new(), outage_ms: Some(first.last_ms) };
    }
    SilentClusters {
        clusters: silent()
            .filter(|sender| !sender.turned_away)
            .map(|sender| sender.cluster.key)
            .collect(),
        outage_ms: silent().filter(|sender| sender.turned_away).map(|sender| sender.last_ms).min(),
    }
}

/// `refused` tells of each refused sender that claims to be the cluster. Only staff may see it.
pub fn silent_cluster(
    cluster: &Cluster,
    last_ms: i64,
    gpus: u32,
    refused: Vec<(Time, String)>,
) -> Assessment {
    let cause = Cause::new("cluster.silent");
    let summary = format!(
        "Cluster {} has sent nothing since {}",
        cluster.id(),
        Time(last_ms - last_ms % SECOND_MS)
    );
    let mut verdict = Verdict::of(&cause, summary, last_ms, last_ms);
    verdict.severity =
        crate::TriagePolicy::of(cluster).severity_of(&cause).unwrap_or(verdict.severity);
    verdict.blocks.gpus = gpus;
    if !refused.is_empty() {
        verdict.blame = crate::Blame::Configuration;
        verdict.reasons.push(
            "We refuse a sender that claims to be it, so its address or token may have changed."
                .into(),
        );
    }
    let evidence = |(at, text)| Evidence {
        at,
        last_at: at,
        source: EvidenceSource::Ingest,
        rule: cause.rule.id.clone(),
        count: 1,
        text,
    };
    verdict.evidence = refused.into_iter().map(evidence).collect();
    Assessment::new(format!("silent/{last_ms}"), verdict)
}

/// The rule for a signal that stops while the cluster's others go on.
pub fn silent_signal_rule(signal: Signal) -> Option<&'static str> {
    match signal {
        Signal::Metrics => Some("source.metrics_silent"),
        Signal::Logs => Some("source.logs_silent"),
        Signal::Events => Some("source.events_silent"),
        Signal::Traces => None,
    }
}

/// `longest_gap_ms` is the longest that the signal has lately been quiet, and `cluster_ms` when the cluster last sent any.
pub fn silent_signal(
    cluster: &Cluster,
    signal: Signal,
    (last_ms, longest_gap_ms): (i64, i64),
    cluster_ms: i64,
) -> Option<Assessment> {
    let policy = crate::TriagePolicy::of(cluster);
    let limit_ms = match signal {
        Signal::Events => EVENTS_SILENT_MS,
        // Logs come when something is printed.
        Signal::Logs => policy.silent_ms().max(2 * longest_gap_ms),
        _ => policy.silent_ms(),
    };
    let cause = Cause::new(silent_signal_rule(signal).filter(|_| cluster_ms - last_ms > limit_ms)?);
    let since = Time(last_ms - last_ms % SECOND_MS);
    let summary = format!("Cluster {} has sent no {signal} since {since}", cluster.id());
    let mut verdict = Verdict::of(&cause, summary, last_ms, last_ms);
    verdict.severity = policy.severity_of(&cause).unwrap_or(verdict.severity);
    Some(Assessment::new(format!("silent/{signal}/{last_ms}"), verdict))
}

pub fn outage(since_ms: i64) -> Assessment {
    let summary = format!(
        "fleetwatch has not been taking in telemetry since {}",
        Time(since_ms - since_ms % SECOND_MS)
    );
    Assessment::new(
        format!("outage/{since_ms}"),
        Verdict::of(&Cause::new("ingest.outage"), summary, since_ms, since_ms),
    )
}

/// Of these unresolved incidents, the sets that are one fault across clusters. Each is in order of time.
pub fn waves(incidents: &[Incident]) -> Vec<Vec<&Incident>> {
    let mut alike: BTreeMap<_, Vec<&Incident>> = BTreeMap::new();
    for incident in incidents {
        let verdict = &incident.verdict;
        if verdict.severity > Severity::Info
            && !verdict.test
            && !matches!(verdict.kind, Kind::Silent | Kind::Clock | Kind::Repair | Kind::Manual)
        {
            alike.entry((&verdict.rule, &verdict.code)).or_default().push(incident);
        }
    }
    let mut waves = Vec::new();
    for mut all in alike.into_values() {
        all.sort_by_key(|incident| incident.verdict.first_seen_at);
        let close = |a: &&Incident, b: &&Incident| {
            b.verdict.first_seen_at.0 - a.verdict.first_seen_at.0 <= FLEET_STEP_MS
        };
        let is_wide = |wave: &&[&Incident]| clusters(wave) > 1 && nodes(wave) >= FLEET_NODES;
        waves.extend(all.chunk_by(close).filter(is_wide).map(<[_]>::to_vec));
    }
    waves
}

fn clusters(wave: &[&Incident]) -> usize {
    wave.iter().map(|incident| &incident.cluster).collect::<BTreeSet<_>>().len()
}

fn nodes(wave: &[&Incident]) -> usize {
    wave.iter().map(|incident| incident.verdict.nodes.len().max(1)).sum()
}

/// The labels of each node of these incidents, which are in several clusters.
pub fn members_of<'a>(records: impl Iterator<Item = &'a IncidentRecord>) -> Vec<Labels> {
    let nodes_of = |record: &IncidentRecord| -> Vec<_> {
        let (own, members) = (record.labels(None).with("incident", ""), record.members());
        let each = members.iter().map(|member| Labels::new(own.iter().chain(member.iter())));
        if members.is_empty() { vec![own] } else { each.collect() }
    };
    records.flat_map(nodes_of).collect()
}

/// It names no customer, cluster or node: its members do.
pub fn fleet_incident(case: String, wave: &[&Incident]) -> Option<Assessment> {
    let worst = &wave.iter().max_by_key(|incident| incident.verdict.severity)?.verdict;
    let cause = (worst.rule.clone(), worst.code.clone()).into();
    let summary = format!(
        "{} on {} nodes of {} clusters at once",
        title(&cause),
        nodes(wave),
        clusters(wave)
    );
    let (first_ms, last_ms) =
        (wave.first()?.verdict.first_seen_at.0, wave.last()?.verdict.first_seen_at.0);
    let mut verdict = Verdict::of(&cause, summary, first_ms, last_ms);
    (verdict.severity, verdict.blame, verdict.next_step) =
        (worst.severity, worst.blame, SHARED_CAUSE.into());
    verdict.blocks.gpus = wave.iter().map(|incident| incident.verdict.blocks.gpus).sum();
    Some(Assessment { fresh_ms: last_ms, ..Assessment::new(case, verdict) })
}

/// An incident of one node that no signal has raised. `rule` is in the catalogue.
pub fn of_node(rule: &str, case: String, node: &str, summary: String, since_ms: i64) -> Assessment {
    let verdict = Verdict::of(&Cause::new(rule), summary, since_ms, since_ms);
    Assessment::new(case, Verdict { node: Some(node.to_owned()), ..verdict })
}

/// The case of the test fault that an agent was asked for under this id.
pub fn test_case(id: i64) -> String {
    format!("test/{id}")
}

/// What an Xid 79 on the node would raise, plainly marked.
pub fn test_fault(node: &str, now_ms: i64) -> Option<Assessment> {
    let text =
        "NVRM: Xid (PCI:0000:00:00): 79, GPU has fallen off the bus. (A test of fleetwatch.)"
            .into();
    let line = KernelLine {
        node: node.into(),
        time_ns: now_ms * 1_000_000,
        text,
        ..KernelLine::default()
    };
    let mut triage = Triage::default();
    triage.observe(&FaultSignals {
        kernel_lines: vec![line],
        received_ms: now_ms,
        ..FaultSignals::default()
    });
    let Change::Assess(mut assessment) = triage.evaluate(now_ms).pop()? else { return None };
    let verdict = &mut assessment.verdict;
    verdict.summary.insert_str(0, "Test: ");
    verdict.next_step = "Nothing: this is a test, and resolves itself after 5 minutes.".into();
    (verdict.test, verdict.blocks) = (true, crate::Blocked::default());
    Some(*assessment)
}
