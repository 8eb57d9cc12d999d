//! Prometheus HA pairs. Replicas that scrape the same targets form a group, and the samples of one are kept.
//!
//! The control database holds the election. Here each replica keeps its verdict for a few seconds.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use ingest_status::ha_tracker::Election;
use model::Labels;
use model::time::SECOND_MS;
use xxhash_rust::xxh3::xxh3_128;

use crate::lock;

const VERDICT_MS: i64 = 5 * SECOND_MS;
/// A standby's samples are dropped only this soon after the elected replica last stood. That replica stands once for each
/// verdict, and Prometheus may hold a batch for another 5 s.
pub const STANDBY_MS: i64 = VERDICT_MS + 5 * SECOND_MS;
const REPLICAS_PER_CLUSTER: usize = 512;

const REPLICA_LABELS: [&str; 2] = ["__replica__", "prometheus_replica"];
const GROUP_LABELS: [&str; 5] = ["cluster", "prometheus", "prometheus_shard", "shard", "__shard__"];

pub struct Replica {
    pub group: String,
    pub name: String,
    /// Whether it is elected, and until when that answer holds.
    verdict: Mutex<(bool, i64)>,
}

impl Replica {
    /// `None` when the control database must be asked.
    pub fn is_elected(&self, now_ms: i64) -> Option<bool> {
        let (elected, until_ms) = *lock(&self.verdict);
        (now_ms < until_ms).then_some(elected)
    }

    /// While no election can be held, the elected replica stays so, or an outage of the control database would stop
    /// its metrics. Any other gets the error, and keeps its data.
    ///
    /// A standby is left without a verdict while the elected replica is quiet, since its samples may be the only ones.
    pub fn conclude<E>(&self, election: Result<Election, E>, now_ms: i64) -> Result<(), E> {
        let mut verdict = lock(&self.verdict);
        let (elected, until_ms) = match election {
            Err(cause) if !verdict.0 => return Err(cause),
            Ok(Election::Won) | Err(_) => (true, now_ms + VERDICT_MS),
            Ok(Election::Lost { last_ms }) => {
                (false, (now_ms + VERDICT_MS).min(last_ms + STANDBY_MS))
            }
        };
        *verdict = (elected, verdict.1.max(until_ms));
        Ok(())
    }
}

#[derive(Default)]
pub struct Replicas(Mutex<HashMap<(String, String), Arc<Replica>>>);

impl Replicas {
    /// Takes the replica label off, so that a series continues across a failover. Past the limit of replicas the
    /// label stays and every replica is stored, which loses nothing.
    pub fn split(&self, labels: Labels) -> (Labels, Option<Arc<Replica>>) {
        let Some(name) = REPLICA_LABELS.iter().find_map(|label| labels.get(label)) else {
            return (labels, None);
        };
        let mut group = labels.filter(|label| GROUP_LABELS.contains(&label)).to_string();
        // The Prometheus Operator shows the shard only in the pod's name: prometheus-k8s-shard-1-0.
        if let Some((_, rest)) = name.rsplit_once("-shard-") {
            group.push_str(rest.split('-').next().unwrap_or_default());
        }
        // Hashed, because label values can be longer than a database's index takes.
        let key = (format!("{:032x}", xxh3_128(group.as_bytes())), name.to_owned());
        let mut replicas = lock(&self.0);
        if replicas.len() >= REPLICAS_PER_CLUSTER && !replicas.contains_key(&key) {
            return (labels, None);
        }
        let replica = replicas.entry(key).or_insert_with_key(|(group, name)| {
            Arc::new(Replica {
                group: group.clone(),
                name: name.clone(),
                verdict: Mutex::default(),
            })
        });
        (labels.filter(|label| !REPLICA_LABELS.contains(&label)), Some(replica.clone()))
    }

    pub fn forget_unused(&self) {
        lock(&self.0).retain(|_, replica| Arc::strong_count(replica) > 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_elected_replica_goes_on_while_no_election_can_be_held() {
        let replica = Replicas::default().split(Labels::new([("__replica__", "a")])).1.unwrap();
        assert!(replica.conclude(Err(()), 0).is_err());
        replica.conclude(Ok::<_, ()>(Election::Won), 0).unwrap();
        replica.conclude(Err(()), VERDICT_MS).unwrap();
        assert_eq!(replica.is_elected(VERDICT_MS), Some(true));
        replica
            .conclude(Ok::<_, ()>(Election::Lost { last_ms: 2 * VERDICT_MS }), 2 * VERDICT_MS)
            .unwrap();
        assert!(replica.conclude(Err(()), 3 * VERDICT_MS).is_err());
    }
}
