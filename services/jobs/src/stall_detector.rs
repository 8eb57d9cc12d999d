//! Notices the running jobs that stall.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use db::{Db, Shard};
use job_analysis::stalls::StallRecord;
use job_analysis::{Error, JobAnalyzer, Result, StallEvaluator};
use model::time::{MINUTE_MS, Time, now_ms};
use model::{ClusterKey, ClusterState, Scope};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use workloads::{
    ActivitySnapshot, FRESH_MS, JobName, Phase, Stall, StallCheckSchedule, activity_metrics,
};

use crate::ras;
use crate::stall_log::{StallLog, goes_on, is_unclear};

const SHARDS: u32 = 4;

/// Checks each cluster's jobs every `interval`, until `stop`.
pub async fn detect_stalls(
    db: Db,
    analyzer: JobAnalyzer,
    interval: Duration,
    stop: CancellationToken,
) {
    // Shards that checked at once would take every core from ingest and the console.
    let exclusive = Arc::new(Mutex::new(()));
    let work = |shard: Shard| {
        let (db, analyzer, exclusive) = (db.clone(), analyzer.clone(), exclusive.clone());
        async move {
            let run = run_shard(&db, &analyzer, &shard, interval, &exclusive);
            shard.stop.run_until_cancelled(run).await.unwrap_or(Ok(()))
        }
    };
    db.run_shards("stalls", SHARDS, stop, work).await;
}

async fn run_shard(
    db: &Db,
    analyzer: &JobAnalyzer,
    shard: &Shard,
    interval: Duration,
    exclusive: &Mutex<()>,
) -> Result<()> {
    let mut detectors: BTreeMap<ClusterKey, StallDetector> = BTreeMap::new();
    loop {
        tokio::time::sleep(interval).await;
        let fleet = analyzer.clusters(&Scope::Fleet, None).await?;
        let clusters = fleet.filter(|cluster| cluster.key.0 % SHARDS == shard.index);
        detectors.retain(|key, _| clusters.by_key(*key).is_some());
        for reader in analyzer.readers(&clusters) {
            let _guard = exclusive.lock().await;
            // Behind the writers, so that their lag is not taken for a job's silence.
            let time_ms =
                ingest_status::watermark::get(db).await?.of(reader.cluster.key).min(now_ms());
            let detector = detectors.entry(reader.cluster.key).or_default();
            let log = StallLog { db, lease: &shard.lease, reader: &reader };
            let outcome = match reader.cluster.spec.state {
                ClusterState::Retired => log.end_all().await,
                ClusterState::Live | ClusterState::Observing if time_ms > 0 => {
                    detector.check(&log, time_ms).await
                }
                _ => Ok(()),
            };
            if let Err(error) = outcome {
                tracing::warn!(cluster = %reader.cluster.id(), %error, "cannot look for stalled jobs");
            }
        }
    }
}

fn key(job: &JobName) -> (String, String) {
    (job.namespace.clone(), job.name.clone())
}

/// One cluster's. Stalls are in the control database, so losing this only costs a few more verdicts.
#[derive(Default)]
struct StallDetector {
    /// By namespace and name, since a job's kind may be learnt later.
    schedules: BTreeMap<(String, String), StallCheckSchedule>,
    /// The last look's verdicts that would begin or end a stall.
    unconfirmed: Vec<Stall>,
}

impl StallDetector {
    /// Judges the same moment again. While a backlog arrives, the data of that moment grows, and the verdicts differ.
    async fn confirm(&mut self, log: &StallLog<'_>) -> Result<()> {
        let unconfirmed = std::mem::take(&mut self.unconfirmed);
        let Some(first) = unconfirmed.first() else { return Ok(()) };
        let (mut evaluator, mut ongoing) =
            (StallEvaluator::new(log.reader, first.time.0), log.ongoing().await?);
        // Without its schedule, a job is judged anew at this look.
        let schedules = Vec::from_iter(
            unconfirmed.iter().map(|stall| self.schedules.remove_entry(&key(&stall.job))),
        );
        for (earlier, schedule) in unconfirmed.iter().zip(schedules) {
            let gist = |stall: &Stall| {
                (stall.state, stall.verdict, stall.node.clone(), stall.gpus, stall.missing.clone())
            };
            let again = evaluator.verdict(&earlier.job.namespace, &earlier.job.name).await?;
            if let Some(stall) = again.filter(|again| gist(again) == gist(earlier)) {
                let record = ongoing
                    .extract_if(.., |record| key(&record.stall.job) == key(&stall.job))
                    .next();
                log.update(record, stall).await?;
                self.schedules.extend(schedule);
            }
        }
        Ok(())
    }

    async fn check(&mut self, log: &StallLog<'_>, time_ms: i64) -> Result<()> {
        self.confirm(log).await?;
        let (reader, ongoing) = (log.reader, log.ongoing().await?);
        let mut ongoing: BTreeMap<_, _> =
            ongoing.into_iter().map(|record| (key(&record.stall.job), record)).collect();
        let cluster_jobs =
            reader.read_jobs(time_ms - FRESH_MS - MINUTE_MS..=time_ms, &activity_metrics()).await?;
        let snapshots = ActivitySnapshot::of_all(
            &cluster_jobs.workloads,
            &cluster_jobs.series,
            &cluster_jobs.names,
        );
        // A server's pace is its users', and triage reports the faults under it.
        let trains = cluster_jobs.workloads.iter().zip(snapshots).filter(|(workload, _)| {
            workload.phase == Phase::Running && workload.gpus > 0 && !workload.job.serves()
        });
        let mut watched: BTreeMap<_, _> =
            trains.map(|(workload, activity)| (key(&workload.job), activity)).collect();
        let workloads = cluster_jobs.workloads;
        drop((cluster_jobs.series, cluster_jobs.names));
        for job in ongoing.keys() {
            watched.entry(job.clone()).or_default();
        }
        self.schedules.retain(|job, _| watched.contains_key(job));

        let mut evaluator = StallEvaluator::new(reader, time_ms);
        for (key, activity) in watched {
            let schedule = self.schedules.entry(key.clone()).or_default();
            if !schedule.needs_verdict(activity, time_ms) {
                continue;
            }
            let job = JobName::of_unknown_kind(&key.0, &key.1);
            // One job that is too large to judge must not hide the others' stalls.
            let stall = match evaluator.verdict(&job.namespace, &job.name).await {
                Err(Error::Query(query::Error::Execution(error))) => {
                    tracing::warn!(cluster = %reader.cluster.id(), %job, %error, "cannot judge a job");
                    None
                }
                verdict => verdict?,
            };
            let stall = stall.unwrap_or_else(|| Stall::unknown(job, time_ms, ""));
            if stall.job.name != key.1
                && let Some(record) = ongoing.remove(&key)
            {
                // Its pods have turned out to belong to a job of another name, which is watched by itself.
                log.save(StallRecord { ended_at: Some(Time(time_ms)), ..record }, true).await?;
                continue;
            }
            if let Some(workload) = workloads.iter().find(|workload| workload.job == stall.job) {
                ras::ask_if_unexplained(log.db, reader.cluster.key, &stall, workload).await?;
            }
            let state = stall.state;
            metrics::counter!("fleetwatch_stall_verdicts_total").increment(1);
            let record = ongoing.remove(&key);
            if stall.job.name == key.1 && !is_unclear(&stall) && goes_on(&stall) != record.is_some()
            {
                self.unconfirmed.push(stall);
            } else if stall.job.name == key.1 {
                log.update(record, stall).await?;
            }
            schedule.record_verdict(state, activity, time_ms);
        }
        Ok(())
    }
}
