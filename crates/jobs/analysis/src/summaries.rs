//! Keeps a cluster's daily summaries true. A day is summed up again when late samples or its incidents have changed
//! it, but never from fewer samples than before: those have expired.

use std::collections::BTreeMap;
use std::ops::Range;

use model::ClusterState;
use model::time::{DAY_MS, day_of};
use reports::{DaySummary, Outage, SLOT_MS, day_metrics, names_pods};
use workloads::{NAMING_METRICS, NodeNames};
use xxhash_rust::xxh3::xxh3_64;

use crate::Result;
use crate::read::{ClusterReader, SeriesSource};

impl ClusterReader<'_> {
    /// The days that have any record, counted up to `now_ms`. Whole days are stored.
    pub async fn summaries(
        &self,
        days: Range<u32>,
        now_ms: i64,
    ) -> Result<BTreeMap<u32, DaySummary>> {
        let (db, querier) = (self.analyzer.tenants.db(), &self.analyzer.querier);
        let days = days.start..days.end.min(day_of(now_ms) + 1);
        if days.is_empty() {
            return Ok(BTreeMap::new());
        }
        let mut summaries = crate::day_summaries::list(db, self.cluster.key, days.clone()).await?;

        let counts = querier
            .store
            .samples_by_day(&self.only, &day_metrics(), days.clone(), &self.limits)
            .await?;
        let outages = self.outages(start_of(days.start)..=start_of(days.end), now_ms).await?;
        let is_retired = self.cluster.spec.state == ClusterState::Retired;

        for day in days.clone() {
            let (start_ms, end_ms) =
                (start_of(day), start_of(day + 1).min(now_ms / SLOT_MS * SLOT_MS));
            let previous = summaries.range(..day).next_back().map(|(_, summary)| summary);
            let mut summary = DaySummary::after(previous, start_ms);
            summary.samples = counts.get(&day).copied().unwrap_or(0);
            if summary.samples == 0 && (is_retired || summary.roster.is_empty()) {
                continue;
            }
            let outages: Vec<_> =
                outages.iter().filter_map(|outage| outage.within(start_ms, end_ms)).collect();
            let inputs = serde_json::to_vec(&(summary.samples, &summary.roster, &outages));
            summary.inputs = xxh3_64(&inputs.map_err(db::Error::from)?);
            if summaries
                .get(&day)
                .is_some_and(|kept| kept.inputs == summary.inputs || kept.samples > summary.samples)
            {
                continue;
            }
            let summary = self.count(summary, outages, end_ms).await?;
            if end_ms == start_of(day + 1) {
                crate::day_summaries::save(db, self.cluster.key, day, &summary).await?;
            }
            summaries.insert(day, summary);
        }
        Ok(summaries.split_off(&days.start))
    }

    /// Reads as much of the day at a time as fits.
    async fn count(
        &self,
        mut summary: DaySummary,
        outages: Vec<Outage>,
        end_ms: i64,
    ) -> Result<DaySummary> {
        let metrics = [&day_metrics()[..], &NAMING_METRICS].concat();
        let mut slots = DAY_MS / SLOT_MS;
        while summary.until_ms < end_ms {
            let until_ms = end_ms.min(summary.until_ms + slots * SLOT_MS);
            let range_ms = summary.until_ms + 1..=until_ms;
            let series = match self
                .last_of_each_step(SeriesSource::Metrics(&metrics), &range_ms, SLOT_MS)
                .await
            {
                Err(telemetry_store::Error::TooManySamples(_)) if slots > 1 => {
                    slots = (slots / 4).max(1);
                    continue;
                }
                read => read?,
            };
            let workloads = match series.is_empty() || names_pods(&series) {
                true => Vec::new(),
                false => self.read_jobs(range_ms, &[]).await?.workloads,
            };
            let outages = outages.clone();
            let add = move |_: &_| {
                summary.add(&series, &NodeNames::learn(&series), &workloads, &outages, until_ms);
                Ok(summary)
            };
            summary = query::compute(add).await?;
        }
        Ok(summary)
    }
}

fn start_of(day: u32) -> i64 {
    i64::from(day) * DAY_MS
}
