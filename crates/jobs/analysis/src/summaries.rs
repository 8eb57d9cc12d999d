//! Keeps a cluster's daily summaries true. A day is summed up again when late samples or its incidents have changed
//! it, but never from fewer samples than before: those have expired.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};

use faults::Incident;
use model::ClusterState;
use model::time::{DAY_MS, MINUTE_MS, SECOND_MS, day_of};
use reports::{DaySummary, Jobs, Outage, SLOT_MS, day_metrics, names_pods};
use workloads::{NAMING_METRICS, NodeNames, OWNER_METRICS, Owners, work_metrics, working_times};
use xxhash_rust::xxh3::xxh3_64;

use crate::Result;
use crate::read::{ClusterReader, SeriesSource};

/// Days before a period are summed up this far back, to see whether an open incident's GPU has worked since.
const LOOKBACK_DAYS: u32 = 35;
/// How finely work during an outage is read, and for how many nodes at once.
const WORK_STEP_MS: i64 = 15 * SECOND_MS;
const NODES_PER_READ: usize = 16;

pub struct Summaries {
    /// Those that have any record.
    pub days: BTreeMap<u32, DaySummary>,
    pub incidents: Vec<Incident>,
    pub outages: Vec<Outage>,
}

impl ClusterReader<'_> {
    /// Counted up to `now_ms`. Whole days are stored.
    pub async fn summaries(&self, asked: Range<u32>, now_ms: i64) -> Result<Summaries> {
        let (db, querier) = (self.analyzer.tenants.db(), &self.analyzer.querier);
        let end = asked.end.min(day_of(now_ms) + 1).max(asked.start);
        incidents::episodes::add_missing(db, &self.cluster).await?;
        let incidents_from =
            async |day| self.incidents_for_report(start_of(day)..=start_of(end)).await;
        let of_period = Outage::of_all(&incidents_from(asked.start).await?);
        let undecided = of_period
            .iter()
            .filter(|outage| outage.to_ms > start_of(asked.start))
            .filter_map(Outage::may_end_from_ms);
        let first = undecided.map(|time_ms| day_of(time_ms.max(0))).fold(asked.start, u32::min);
        let days = first.max(asked.start.saturating_sub(LOOKBACK_DAYS))..end;

        let incidents = incidents_from(days.start).await?;
        let mut outages = Outage::of_all(&incidents);
        let mut summaries = crate::day_summaries::list(db, self.cluster.key, first..end).await?;
        for (_, earlier) in summaries.range(..days.start) {
            outages.iter_mut().for_each(|outage| outage.end_if_recovered(earlier));
        }
        let counts = match days.is_empty() {
            true => BTreeMap::new(),
            false => {
                querier
                    .store
                    .samples_by_day(&self.only, &day_metrics(), days.clone(), &self.limits)
                    .await?
            }
        };
        let is_retired = self.cluster.spec.state == ClusterState::Retired;

        for day in days {
            let (start_ms, end_ms) =
                (start_of(day), start_of(day + 1).min(now_ms / SLOT_MS * SLOT_MS));
            let previous = summaries.range(..day).next_back().map(|(_, summary)| summary);
            let mut summary = DaySummary::after(previous, start_ms);
            summary.samples = counts.get(&day).copied().unwrap_or(0);
            let of_day = |all: &[Outage]| {
                Vec::from_iter(all.iter().filter_map(|outage| outage.within(start_ms, end_ms)))
            };
            let inputs = serde_json::to_vec(&(summary.samples, &summary.roster, of_day(&outages)));
            summary.inputs = xxh3_64(&inputs.map_err(db::Error::from)?);
            let is_empty = summary.samples == 0 && (is_retired || summary.roster.is_empty());
            match summaries.get(&day) {
                Some(kept)
                    if is_empty
                        || kept.inputs == summary.inputs
                        || kept.samples > summary.samples =>
                {
                    outages.iter_mut().for_each(|outage| outage.end_if_recovered(kept));
                    continue;
                }
                None if is_empty => continue,
                _ => {}
            }
            self.find_work(&mut summary, &of_day(&outages)).await?;
            let (uncounted, assumed) = (summary.clone(), of_day(&outages));
            summary = self.count(summary, assumed.clone(), end_ms).await?;
            outages.iter_mut().for_each(|outage| outage.end_if_recovered(&summary));
            // GPUs that turn out to have been available may have been allocated too.
            if of_day(&outages).iter().map(|it| it.to_ms).ne(assumed.iter().map(|it| it.to_ms)) {
                summary = self.count(uncounted, of_day(&outages), end_ms).await?;
            }
            if end_ms == start_of(day + 1) {
                crate::day_summaries::save(db, self.cluster.key, day, &summary).await?;
            }
            summaries.insert(day, summary);
        }
        Ok(Summaries { days: summaries.split_off(&asked.start), incidents, outages })
    }

    async fn find_work(&self, summary: &mut DaySummary, outages: &[Outage]) -> Result<()> {
        let range_of = |nodes: &[&str]| {
            let own =
                || outages.iter().filter(|outage| nodes.binary_search(&&*outage.node).is_ok());
            let (from_ms, to_ms) = own()
                .map(|outage| outage.from_ms)
                .min()
                .zip(own().map(|outage| outage.to_ms).max())?;
            // Work is known only between two samples.
            Some(from_ms - 5 * MINUTE_MS..=to_ms + 5 * MINUTE_MS)
        };
        let nodes = Vec::from_iter(BTreeSet::from_iter(outages.iter().map(|outage| &*outage.node)));
        let Some(range_ms) = range_of(&nodes).filter(|_| summary.samples > 0) else {
            return Ok(());
        };
        let found = self.find(&work_metrics(), &range_ms).await?;
        let names = NodeNames::learn(
            &[self.labels_of(&NAMING_METRICS, &range_ms).await?, unread(&found)].concat(),
        );
        let mut by_node = BTreeMap::<_, Vec<_>>::new();
        for one in &found {
            by_node
                .entry(names.node_of(&one.labels).unwrap_or_default())
                .or_default()
                .push(one.clone());
        }
        for nodes in nodes.chunks(NODES_PER_READ) {
            let own =
                Vec::from_iter(nodes.iter().filter_map(|node| by_node.remove(node)).flatten());
            let Some(range_ms) = range_of(nodes).filter(|_| !own.is_empty()) else { continue };
            let series =
                self.last_of_each_step(SeriesSource::Found(&own), &range_ms, WORK_STEP_MS).await?;
            summary.note_work(tasks::block_in_place(|| working_times(&series, &names)));
        }
        Ok(())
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
            let jobs = if series.is_empty() {
                Jobs::Listed(Vec::new())
            } else if names_pods(&series) {
                let mut owners = Owners::default();
                self.find(&OWNER_METRICS, &range_ms)
                    .await?
                    .iter()
                    .for_each(|found| owners.learn(&found.labels));
                Jobs::Labelled(owners)
            } else {
                Jobs::Listed(self.read_jobs(range_ms, &[]).await?.workloads)
            };
            let outages = outages.clone();
            let add = move |_: &_| {
                summary.add(&series, &NodeNames::learn(&series), &jobs, &outages, until_ms);
                Ok(summary)
            };
            summary = query::compute(add).await?;
        }
        Ok(summary)
    }

    async fn labels_of(
        &self,
        metrics: &[&str],
        range_ms: &RangeInclusive<i64>,
    ) -> Result<Vec<model::Series>> {
        Ok(unread(&self.find(metrics, range_ms).await?))
    }
}

fn unread(found: &[telemetry_store::SeriesRef]) -> Vec<model::Series> {
    found
        .iter()
        .map(|one| model::Series { labels: one.labels.clone(), ..Default::default() })
        .collect()
}

fn start_of(day: u32) -> i64 {
    i64::from(day) * DAY_MS
}
