//! Keeps the record of one cluster's stalls, and raises a warning for as long as each lasts.

use db::{Db, Lease, outbox};
use job_analysis::stalls::{self, StallRecord};
use job_analysis::{ClusterReader, Result};
use model::PageRequest;
use model::time::{DAY_MS, Time, now_ms};
use workloads::{JobState, Stall};

use crate::stall_alert::alert;

const EVERYTHING: PageRequest = PageRequest { limit: Some(usize::MAX), cursor: None };

pub struct StallLog<'a> {
    pub db: &'a Db,
    pub lease: &'a Lease,
    pub reader: &'a ClusterReader<'a>,
}

impl StallLog<'_> {
    pub async fn ongoing(&self) -> Result<Vec<StallRecord>> {
        Ok(stalls::list(self.db, &self.reader.only, Some(true), &EVERYTHING).await?.items)
    }

    /// For a cluster that will send no more.
    pub async fn end_all(&self) -> Result<()> {
        for record in self.ongoing().await? {
            self.save(StallRecord { ended_at: Some(Time(now_ms())), ..record }, true).await?;
        }
        Ok(())
    }

    pub async fn update(&self, ongoing: Option<StallRecord>, latest: Stall) -> Result<()> {
        let goes_on = matches!(latest.state, JobState::Stalled | JobState::Slowed);
        let Some(mut record) = ongoing else {
            let (customer, cluster) =
                (self.reader.cluster.customer.id.clone(), self.reader.cluster.id().clone());
            let record = StallRecord { id: 0, customer, cluster, ended_at: None, stall: latest };
            return if goes_on { self.save(record, true).await } else { Ok(()) };
        };
        // Silence is not recovery, and nor is a moment's work between two stops.
        let is_unclear = matches!(latest.state, JobState::Unknown | JobState::Paused);
        if is_unclear && latest.time.0 - record.stall.time.0 < DAY_MS {
            return Ok(());
        }
        record.ended_at = (!goes_on).then_some(latest.time);
        let changed = !goes_on
            || (latest.verdict, &latest.node) != (record.stall.verdict, &record.stall.node);
        if latest.stalled {
            let lost_gpu_hours = latest.lost_gpu_hours.max(record.stall.lost_gpu_hours);
            record.stall = Stall { began_at: record.stall.began_at, lost_gpu_hours, ..latest };
        }
        self.save(record, changed).await
    }

    pub async fn save(&self, mut record: StallRecord, send_alert: bool) -> Result<()> {
        let mut tx = self.db.begin_under(self.lease, now_ms()).await?;
        if stalls::save(&mut tx, self.reader.cluster.key, &mut record).await? && send_alert {
            outbox::push(&mut tx, &alert(&record)).await?;
        }
        Ok(tx.commit().await?)
    }
}
