use std::collections::BTreeMap;

use model::wire::{Event, Telemetry};

use super::*;
use crate::fair_reader::FairReader;

const BATCH_BYTES: usize = 8000;
const QUIET: u32 = 0;

/// Floods of any size from up to nine clusters, restarts, and calls that are dropped halfway.
#[tokio::test]
async fn every_message_comes_once_in_its_clusters_order_and_a_quiet_cluster_waits_for_no_flood() {
    for seed in 0..12 {
        let (parts, mut random) = (Parts::new().await, fastrand::Rng::with_seed(seed));
        let new_reader = || FairReader::new(&parts.bus, 0, BATCH_BYTES).unwrap();
        let mut reader = new_reader();
        // For each cluster: when each message was acknowledged, and the number of the next one to come.
        let (mut sent, mut expected) =
            (BTreeMap::<u32, Vec<i64>>::new(), BTreeMap::<u32, usize>::new());
        let (mut restarted, mut has_left_behind) = (BTreeSet::new(), false);
        let mut quiet_waits = 0;
        for round in 0.. {
            let floods = (0..if round < 25 { random.usize(..3) } else { 0 })
                .map(|_| (random.u32(1..10), random.usize(..60)));
            for (cluster_key, count) in Vec::from_iter(floods).into_iter().chain([(QUIET, 1)]) {
                let times = sent.entry(cluster_key).or_default();
                let message = |number| {
                    let events = vec![Event {
                        message: "x".repeat(if cluster_key == QUIET { 1 } else { 300 }),
                        ..Default::default()
                    }];
                    (&Telemetry {
                        cluster_key,
                        received_ms: number as i64,
                        events,
                        ..Default::default()
                    })
                        .into()
                };
                parts
                    .bus
                    .publish((times.len()..times.len() + count).map(message).collect())
                    .await
                    .unwrap();
                times.resize(times.len() + count, now_ms());
            }
            let patience =
                Duration::from_micros(if random.bool() { random.u64(..3000) } else { 60_000_000 });
            let Ok(batch) =
                tokio::time::timeout(patience, reader.next_batch(Duration::ZERO, true)).await
            else {
                continue;
            };
            let batch = batch.unwrap();
            for entry in &batch.entries {
                let (number, next) = (
                    entry.decode::<Telemetry>().unwrap().received_ms as usize,
                    expected.entry(entry.cluster.0).or_default(),
                );
                assert!(
                    number == *next || restarted.contains(&entry.cluster.0) && number < *next,
                    "seed {seed}: {number} for {next}"
                );
                restarted.remove(&entry.cluster.0);
                *next = number + 1;
            }
            for (cluster, times) in &sent {
                let unread = times.get(expected.get(cluster).copied().unwrap_or(0));
                let watermark_ms = batch.watermark.of(ClusterKey(*cluster));
                assert!(
                    unread.is_none_or(|time_ms| *time_ms >= watermark_ms),
                    "seed {seed}: cluster {cluster}"
                );
            }
            let has_quiet = expected.get(&QUIET) == Some(&sent[&QUIET].len());
            quiet_waits = if has_quiet { 0 } else { quiet_waits + 1 };
            assert!(quiet_waits <= 1, "seed {seed}");
            has_left_behind |= !batch.watermark.behind.is_empty();
            if round >= 25 && batch.caught_up {
                break;
            }
            if round < 25 && random.usize(..10) == 0 {
                reader.committer().commit(batch.offset.unwrap()).await.unwrap();
                (reader, restarted) = (new_reader(), sent.keys().copied().collect());
            }
        }
        assert!(
            has_left_behind
                && sent
                    .iter()
                    .all(|(cluster, times)| expected.get(cluster).unwrap_or(&0) == &times.len()),
            "seed {seed}"
        );
    }
}
