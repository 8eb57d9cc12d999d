//! Keeps the record of one cluster's stalls, and raises a warning for as long as each lasts.

use db::{Db, Lease, outbox};
use job_analysis::stalls::{self, StallRecord};
use job_analysis::{ClusterReader, Result};
use model::PageRequest;
use model::time::{DAY_MS, HOUR_MS, Time, now_ms};
use workloads::{JobState, Stall};

use crate::stall_alert::alert;

const EVERYTHING: PageRequest = PageRequest { limit: Some(usize::MAX), cursor: None };

pub fn goes_on(stall: &Stall) -> bool {
    matches!(stall.state, JobState::Stalled | JobState::Slowed)
}

/// Silence is not recovery, and nor is a moment's work between two stops.
pub fn is_unclear(stall: &Stall) -> bool {
    matches!(stall.state, JobState::Unknown | JobState::Paused)
}

pub struct StallLog<'a> {
    pub db: &'a Db,
    pub lease: &'a Lease,
    pub reader: &'a ClusterReader<'a>,
}

impl StallLog<'_> {
    pub async fn ongoing(&self) -> Result<Vec<StallRecord>> {
        Ok(stalls::list(self.db, &self.reader.only, Some(true), None, &EVERYTHING).await?.items)
    }

    /// For a cluster that will send no more.
    pub async fn end_all(&self) -> Result<()> {
        for record in self.ongoing().await? {
            self.save(StallRecord { ended_at: Some(Time(now_ms())), ..record }, true).await?;
        }
        Ok(())
    }

    /// A record holds the latest verdict as it is, so that it agrees with one that is asked for at the same time.
    pub async fn update(&self, ongoing: Option<StallRecord>, latest: Stall) -> Result<()> {
        let goes_on = goes_on(&latest);
        let (customer, cluster) =
            (self.reader.cluster.customer.id.clone(), self.reader.cluster.id().clone());
        let new = |stall| StallRecord { id: 0, customer, cluster, ended_at: None, stall };
        let Some(mut record) = ongoing else {
            return if goes_on { self.save(new(latest), true).await } else { Ok(()) };
        };
        let known = &record.stall;
        if is_unclear(&latest) && latest.time.0 - known.time.0 < DAY_MS {
            return Ok(());
        }
        if goes_on && !latest.needs_older_data && latest.began_at > Some(known.time) {
            // It worked again between two looks, or a slow job has now stopped.
            self.save(StallRecord { ended_at: latest.began_at, ..record }, true).await?;
            return self.save(new(latest), true).await;
        }
        let changed = (latest.state, latest.verdict, &latest.node)
            != (known.state, known.verdict, &known.node);
        record.ended_at = (!goes_on).then_some(latest.time);
        if latest.stalled && latest.needs_older_data {
            // It began before anything that a verdict reads.
            let hours = (latest.time.0 - known.time.0) as f64 / HOUR_MS as f64;
            let lost = known.lost_gpu_hours
                + hours * latest.gpus as f64 * (1.0 - latest.progress.unwrap_or_default());
            record.stall = Stall {
                began_at: known.began_at,
                lost_gpu_hours: workloads::rounded(lost, 1),
                ..latest
            };
        } else if latest.stalled {
            record.stall = latest;
        }
        self.save(record, changed || !goes_on).await
    }

    pub async fn save(&self, mut record: StallRecord, send_alert: bool) -> Result<()> {
        let mut tx = self.db.begin_under(self.lease, now_ms()).await?;
        if stalls::save(&mut tx, self.reader.cluster.key, &mut record).await? && send_alert {
            outbox::push(&mut tx, &alert(&record)).await?;
        }
        Ok(tx.commit().await?)
    }
}
