//! Sorts a message's series by node and exporter, and learns from each scrape what is not in its values: its clock,
//! its target and where its node is.

use std::collections::BTreeMap;

use model::time::{HOUR_MS, MINUTE_MS};

use super::ClusterHistory;
use super::clock::Exporter;
use super::series::Samples;
use super::topology::NodeLabelPatterns;
use crate::metric::Metric;

/// A sender that has only ever been seen in older samples may be long gone, and is not missed.
const LIVE_MS: i64 = HOUR_MS;

impl ClusterHistory {
    /// One exporter's samples of one node share a clock, so they are set right together.
    pub(super) fn file_series(
        &mut self,
        series: Vec<Samples>,
        patterns: &NodeLabelPatterns,
        received_ms: i64,
    ) {
        let mut senders = BTreeMap::<_, Vec<Samples>>::new();
        let (mut finished, mut ups) = (Vec::new(), Vec::new());
        for samples in series {
            let name = match samples.metric {
                Metric::PodInfo => continue,
                Metric::PodGpus if samples.labels.node().is_none() => continue,
                Metric::PodFinished => {
                    finished.push(samples);
                    continue;
                }
                Metric::Up => {
                    ups.push(samples);
                    continue;
                }
                _ => self.node_of(&samples.labels),
            };
            senders.entry((name, samples.exporter())).or_default().push(samples);
        }
        let owned =
            senders.into_iter().map(|((name, exporter), own)| (name.to_owned(), exporter, own));
        for (name, exporter, series) in Vec::from_iter(owned) {
            self.file_exporter(&name, exporter, series, patterns, received_ms);
        }
        finished.iter().for_each(|samples| self.pod_finished(samples));
        for samples in ups {
            match self.node_of_target(&samples.labels).map(str::to_owned) {
                Some(name) => self.file_exporter(
                    &name,
                    Exporter::Scraper,
                    vec![samples],
                    patterns,
                    received_ms,
                ),
                None => self.mark_scrapes(&samples, received_ms),
            }
        }
    }

    fn file_exporter(
        &mut self,
        name: &str,
        exporter: Exporter,
        mut series: Vec<Samples>,
        patterns: &NodeLabelPatterns,
        received_ms: i64,
    ) {
        let Some(stamp_ms) = series.iter().filter_map(Samples::newest_stamp_ms).max() else {
            return;
        };
        let Some(node) = self.node_mut(name) else { return };
        let clock = node.clocks.entry(exporter).or_default();
        // Shippers spread one scrape over many requests, and reading its labels costs more than filing a sample.
        let is_due = clock.received_ms() / MINUTE_MS != received_ms / MINUTE_MS;
        let correction = clock.observe(stamp_ms, received_ms);
        series.iter_mut().for_each(|samples| samples.correction = correction);
        let is_own = matches!(exporter, Exporter::Gpu | Exporter::Host | Exporter::Agent);
        let is_live = received_ms - correction.apply(stamp_ms) <= LIVE_MS;
        if is_own && is_live && !std::mem::replace(&mut node.is_live, true) {
            node.first_live_ms = Some(correction.apply(stamp_ms));
        }
        let described = series.iter().find(|samples| match exporter {
            Exporter::Agent => samples.metric == Metric::AgentInfo,
            _ => is_own && is_due || samples.metric == Metric::NodeLabels,
        });
        if let Some(samples) = described.filter(|_| is_live || node.labels.is_empty()) {
            let labels = patterns.update(&node.labels, samples.all_labels, !is_own);
            node.dirty |= std::mem::replace(&mut node.labels, labels) != node.labels;
        }
        if let Some(target) = (is_own && is_due).then(|| series[0].labels.target()).flatten() {
            self.aliases.learn(&target, name, received_ms);
        }
        for time_ms in series[0].times_ms().filter(|_| exporter == Exporter::KubeState && is_live) {
            self.reports.listings.mark(time_ms);
        }
        for samples in &series {
            self.mark_scrapes(samples, received_ms);
        }
        self.series(name, &series);
    }

    fn mark_scrapes(&mut self, samples: &Samples, received_ms: i64) {
        for time_ms in samples.times_ms() {
            if !self.is_imported(time_ms, received_ms) {
                self.reports.scrapes.mark(time_ms);
            }
        }
    }
}
