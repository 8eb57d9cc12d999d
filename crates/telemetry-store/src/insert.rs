//! Writes bus messages to their tables, one insert a table. Samples and their labels go through a head instead.

use std::time::Duration;

use clickhouse::{Client, RowWrite};
use model::RetentionDays;
use model::wire::Telemetry;

use crate::{Error, Store};

/// After this long without progress an insert fails, to be tried again.
pub const INSERT_TIMEOUT: Duration = Duration::from_secs(60);

impl Store {
    /// Returns once every other record is on disk. After an error any part may be stored, and the call can be repeated.
    pub async fn insert(&self, messages: &[Telemetry]) -> Result<(), Error> {
        for message in messages {
            RetentionDays::try_from(message.retention_days).map_err(Error::BadValue)?;
        }
        tokio::try_join!(
            self.insert_histograms(messages),
            self.insert_exemplars(messages),
            self.insert_metadata(messages),
            self.insert_logs(messages),
            self.insert_events(messages),
            self.insert_spans(messages),
        )?;
        Ok(())
    }

    pub(crate) fn inserting(&self) -> Client {
        self.servers
            .current()
            .with_setting("async_insert", "0")
            .with_setting("distributed_foreground_insert", "1")
            // A backfill can span every day of every retention class.
            .with_setting("max_partitions_per_insert_block", "0")
    }

    pub(crate) async fn insert_rows<T: RowWrite>(
        &self,
        table: &str,
        rows: &[T::Value<'_>],
    ) -> Result<(), Error> {
        if rows.is_empty() {
            return Ok(());
        }
        let client = self.inserting();
        let opening = tokio::time::timeout(INSERT_TIMEOUT, client.insert::<T>(table));
        let insert = opening.await.map_err(|cause| Error::Unavailable(cause.to_string()))??;
        let mut insert = insert.with_timeouts(Some(INSERT_TIMEOUT), Some(INSERT_TIMEOUT));
        for row in rows {
            insert.write(row).await?;
        }
        Ok(insert.end().await?)
    }

    /// Takes what [`crate::native::block`] made.
    pub(crate) async fn insert_block(
        &self,
        table: &str,
        pieces: Vec<Vec<u8>>,
    ) -> Result<(), Error> {
        self.insert_formatted(table, "Native", pieces).await
    }

    pub(crate) async fn insert_formatted(
        &self,
        table: &str,
        format: &str,
        pieces: Vec<Vec<u8>>,
    ) -> Result<(), Error> {
        let mut insert = self
            .inserting()
            .insert_formatted_with(format!("INSERT INTO {table} FORMAT {format}"))
            .with_timeouts(Some(INSERT_TIMEOUT), Some(INSERT_TIMEOUT));
        for piece in pieces {
            insert.send(piece.into()).await?;
        }
        Ok(insert.end().await?)
    }
}

/// For `serialize_with`: writes bytes to a `String` column. Serde would make them an array of numbers.
pub fn as_string<S: serde::Serializer>(
    bytes: &impl AsRef<[u8]>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes.as_ref())
}

/// A `Date` column's value.
pub fn date(day: u32) -> u16 {
    day.try_into().unwrap_or(u16::MAX)
}
