//! A head's labels, saved before the messages that brought them leave the bus.
//!
//! Later messages name their series only by id. With the checkpoint, the next head needs neither the gateways nor
//! ClickHouse to know them.

use std::collections::BTreeMap;

use model::SeriesId;
use prost::Message;

use super::{Head, read, write};
use crate::Damaged;

#[derive(Message)]
struct Checkpoint {
    /// Each encoded.
    #[prost(string, repeated, tag = 1)]
    labels: Vec<String>,
    /// 16 bytes for each series.
    #[prost(bytes, tag = 2)]
    ids: Vec<u8>,
    #[prost(bool, repeated, tag = 3)]
    deltas: Vec<bool>,
    /// For each series, how many labels it has, and then their places in `labels`.
    #[prost(uint32, repeated, tag = 4)]
    numbers: Vec<u32>,
}

impl Head {
    /// Of each cluster whose labels have changed since `saved`, with the revision to put there once it is stored.
    pub fn checkpoints(
        &self,
        saved: &BTreeMap<u32, u64>,
    ) -> std::io::Result<Vec<(u32, u64, Vec<u8>)>> {
        let mut checkpoints = Vec::new();
        for (key, cluster) in self.all() {
            let cluster = read(&cluster);
            let revision = cluster.revision;
            if saved.get(&key) == Some(&revision) {
                continue;
            }
            let labels = cluster.index.all_labels().map(str::to_owned).collect();
            let mut checkpoint = Checkpoint { labels, ..Checkpoint::default() };
            for (id, series) in
                cluster.series.iter().filter(|(_, series)| !series.labels.is_empty())
            {
                checkpoint.ids.extend(id.to_bytes());
                checkpoint.deltas.push(series.is_delta);
                checkpoint.numbers.push(series.labels.len() as u32);
                checkpoint.numbers.extend(&series.labels);
            }
            drop(cluster);
            checkpoints.push((
                key,
                revision,
                zstd::bulk::compress(&checkpoint.encode_to_vec(), 1)?,
            ));
        }
        Ok(checkpoints)
    }

    /// Returns the cluster's revision.
    pub fn restore(&self, cluster: u32, checkpoint: &[u8], now_ms: i64) -> Result<u64, Damaged> {
        let plain = zstd::decode_all(checkpoint).map_err(|_| Damaged)?;
        let Checkpoint { labels, ids, deltas, numbers } =
            Checkpoint::decode(&*plain).map_err(|_| Damaged)?;
        let (cluster, mut numbers, mut encoded) =
            (self.cluster(cluster), &numbers[..], String::new());
        let mut cluster = write(&cluster);
        cluster.advance_clock(now_ms);
        for (id, is_delta) in ids.as_chunks().0.iter().zip(deltas) {
            let count = *numbers.split_off_first().ok_or(Damaged)? as usize;
            encoded.clear();
            for number in numbers.split_off(..count).ok_or(Damaged)? {
                encoded += labels.get(*number as usize).ok_or(Damaged)?;
            }
            cluster.register(SeriesId(u128::from_le_bytes(*id)), &encoded, is_delta);
        }
        Ok(cluster.revision)
    }
}
