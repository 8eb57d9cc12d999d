//! Samples that wait in memory for a larger insert.
//!
//! An insert costs the same for each series whether it has one sample or sixty, in CPU and on disk, and again in every
//! merge. So the only writer of a store may hold samples back. Reads in its process see them at once. They are safe
//! on the bus, whose offset the writer commits only after [`Store::flush_samples`].
//!
//! For other processes, a marker file exists while samples are held. Writing to it asks the writer for a flush.

use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::metrics::{ClusterSamples, SampleRow, Selection, SeriesRef};
use crate::{Error, Store};

/// 66 MB here, and as much again during the insert.
const MAX_ROWS: usize = 2_000_000;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(120);

pub struct WriteBuffer {
    groups: Mutex<Vec<Arc<ClusterSamples>>>,
    flushing: tokio::sync::Mutex<()>,
    marker: PathBuf,
}

impl WriteBuffer {
    fn groups(&self) -> MutexGuard<'_, Vec<Arc<ClusterSamples>>> {
        self.groups.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, new: &[Arc<ClusterSamples>]) -> Result<(), Error> {
        let mut groups = self.groups();
        if groups.is_empty() && !new.is_empty() {
            OpenOptions::new().create(true).append(true).mode(0o600).open(&self.marker)?;
        }
        groups.extend_from_slice(new);
        Ok(())
    }

    /// Hands over the rows of these series, and some of others. Call it before reading ClickHouse: a row leaves here
    /// only once it is there.
    pub fn scan(
        &self,
        series: &[&SeriesRef],
        selection: &Selection<'_>,
        mut take: impl FnMut(SampleRow) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let groups = self.groups().clone();
        for series in series.chunk_by(|a, b| a.cluster == b.cluster) {
            let ids = series.iter().map(|found| found.id);
            let Some((first, last)) = ids.clone().min().zip(ids.max()) else { continue };
            let touched = groups.iter().filter(|group| {
                group.cluster == series[0].cluster
                    && group.oldest_ms <= selection.end_ms
                    && selection.start_ms <= group.newest_ms
            });
            for row in touched.flat_map(|group| &group.rows) {
                if (first..=last).contains(&{ row.series }) {
                    take(*row)?;
                }
            }
        }
        Ok(())
    }
}

impl Store {
    /// From now on [`Store::insert`] holds float samples back until [`Store::flush_samples`].
    pub fn holding_samples(self, marker: PathBuf) -> Self {
        let write_buffer =
            WriteBuffer { groups: Mutex::default(), flushing: Default::default(), marker };
        Self { write_buffer: Some(Arc::new(write_buffer)), ..self }
    }

    pub fn holds_samples(&self) -> bool {
        self.write_buffer.as_ref().is_some_and(|write_buffer| !write_buffer.groups().is_empty())
    }

    /// Enough samples are held, or another process waits for them.
    pub fn needs_flush(&self) -> bool {
        self.write_buffer.as_ref().is_some_and(|write_buffer| {
            let rows: usize = write_buffer.groups().iter().map(|group| group.rows.len()).sum();
            rows >= MAX_ROWS || is_asked(&write_buffer.marker)
        })
    }

    /// Returns once every sample that was held is on disk.
    pub async fn flush_samples(&self) -> Result<(), Error> {
        let Some(write_buffer) = &self.write_buffer else { return Ok(()) };
        let _turn = write_buffer.flushing.lock().await;
        let groups = write_buffer.groups().clone();
        let flushed = groups.len();
        self.write_samples(groups).await?;
        let mut groups = write_buffer.groups();
        groups.drain(..flushed);
        if groups.is_empty() {
            // One that stays only makes another process ask again.
            let _ = fs::remove_file(&write_buffer.marker);
        }
        Ok(())
    }
}

fn is_asked(marker: &Path) -> bool {
    fs::metadata(marker).is_ok_and(|file| file.len() > 0)
}

/// For another process than the writer's: returns once ClickHouse has every sample that can be queried there now.
pub async fn ask_for_flush(marker: &Path) -> Result<(), Error> {
    match OpenOptions::new().append(true).open(marker) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        file => file?.write_all(b"flush\n")?,
    }
    let started = Instant::now();
    while is_asked(marker) {
        if started.elapsed() > FLUSH_TIMEOUT {
            let cause = "the server has not written the samples that it holds: see its log";
            return Err(Error::Unavailable(cause.into()));
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(())
}
