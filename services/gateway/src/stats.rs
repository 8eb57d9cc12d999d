//! Counts what is accepted and refused, until the next report to the control database.

use std::collections::btree_map::Entry;
use std::net::IpAddr;
use std::sync::Mutex;

use ingest_status::{Acceptance, IngestReport, NO_CLUSTER, RefusalCount, RefusalKey};
use model::time::{Time, now_ms};
use model::{ClusterKey, Signal};

use crate::admission::Denial;
use crate::batch::Accepted;
use crate::lock;

/// Kinds of refusal in one report, for each cluster. More are counted only in the server's own metrics.
const REFUSAL_ROWS: usize = 64;
const CLAIM_BYTES: usize = 128;

#[derive(Default)]
pub struct IngestStats {
    report: Mutex<IngestReport>,
}

/// Who sent what, and when.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub address: IpAddr,
    pub signal: Signal,
    pub now_ms: i64,
}

impl IngestStats {
    pub fn accepted(&self, arrival: Arrival, accepted: &Accepted) {
        count_request(arrival.signal, "accepted");
        // After the bus has the records: rules take them as stored once the watermark has passed this time.
        let accepted_ms = now_ms();
        for (&(cluster, signal), &(records, newest_ms)) in &accepted.records {
            metrics::counter!("fleetwatch_ingest_records_total", "signal" => <&str>::from(signal))
                .increment(records);
            let acceptance = Acceptance {
                last_at: Time(accepted_ms),
                address: arrival.address.to_string(),
                records,
                newest_record_at: Time(newest_ms.min(arrival.now_ms)),
                skew_ms: (newest_ms - arrival.now_ms, newest_ms - arrival.now_ms),
                longest_gap_ms: 0,
            };
            add_acceptance(&mut lock(&self.report), (cluster, signal), acceptance);
        }
        for (name, samples) in [
            ("fleetwatch_ingest_imported_samples_total", accepted.imported),
            ("fleetwatch_ingest_dropped_samples_total", accepted.dropped),
        ] {
            if samples > 0 {
                metrics::counter!(name).increment(samples);
            }
        }
        for (&(cluster, reason), (records, message)) in &accepted.refused {
            let labels = [("signal", <&str>::from(arrival.signal)), ("reason", reason.into())];
            metrics::counter!("fleetwatch_ingest_refused_records_total", &labels)
                .increment(*records);
            let key = RefusalKey {
                cluster,
                signal: arrival.signal,
                reason,
                address: arrival.address,
                claim: String::new(),
            };
            add_refusal(&mut lock(&self.report), key, once(arrival, *records, message));
        }
    }

    pub fn denied(&self, arrival: Arrival, denial: &Denial) {
        let (Arrival { address, signal, .. }, reason) = (arrival, denial.refusal.reason);
        count_request(signal, reason.into());
        let claim = &denial.claim[..denial.claim.floor_char_boundary(CLAIM_BYTES)];
        let clusters =
            if denial.clusters.is_empty() { &[NO_CLUSTER] } else { &denial.clusters[..] };
        for &cluster in clusters {
            let key = RefusalKey { cluster, signal, reason, address, claim: claim.into() };
            add_refusal(&mut lock(&self.report), key, once(arrival, 0, &denial.refusal.message));
        }
    }

    pub fn take(&self) -> Option<IngestReport> {
        let report = std::mem::take(&mut *lock(&self.report));
        (report.accepted.len() + report.refused.len() > 0).then_some(report)
    }

    pub fn put_back(&self, older: IngestReport) {
        let mut report = lock(&self.report);
        let newer = std::mem::replace(&mut *report, older);
        newer
            .accepted
            .into_iter()
            .for_each(|(key, acceptance)| add_acceptance(&mut report, key, acceptance));
        newer.refused.into_iter().for_each(|(key, count)| add_refusal(&mut report, key, count));
    }
}

fn count_request(signal: Signal, outcome: &'static str) {
    metrics::counter!("fleetwatch_ingest_requests_total", "signal" => <&str>::from(signal), "outcome" => outcome).increment(1);
}

fn once(arrival: Arrival, records: u64, message: &str) -> RefusalCount {
    RefusalCount {
        requests: 1,
        records,
        first_ms: arrival.now_ms,
        last_ms: arrival.now_ms,
        message: message.into(),
    }
}

fn add_acceptance(
    report: &mut IngestReport,
    key: (ClusterKey, Signal),
    mut acceptance: Acceptance,
) {
    if let Some(earlier) = report.accepted.get(&key) {
        acceptance.records += earlier.records;
        let (least, most) = acceptance.skew_ms;
        acceptance.skew_ms = (least.min(earlier.skew_ms.0), most.max(earlier.skew_ms.1));
        acceptance.last_at = acceptance.last_at.max(earlier.last_at);
        acceptance.newest_record_at = acceptance.newest_record_at.max(earlier.newest_record_at);
    }
    report.accepted.insert(key, acceptance);
}

fn add_refusal(report: &mut IngestReport, key: RefusalKey, count: RefusalCount) {
    let same_cluster = |other: &&RefusalKey| other.cluster == key.cluster;
    let after = report.refused.range(&key..).map(|row| row.0).take_while(same_cluster).count();
    let before =
        report.refused.range(..&key).rev().map(|row| row.0).take_while(same_cluster).count();
    match report.refused.entry(key) {
        Entry::Occupied(mut entry) => {
            let sum = entry.get_mut();
            let (requests, records) = (sum.requests + count.requests, sum.records + count.records);
            *sum = RefusalCount { requests, records, first_ms: sum.first_ms, ..count };
        }
        Entry::Vacant(entry) if before + after < REFUSAL_ROWS => drop(entry.insert(count)),
        Entry::Vacant(_) => {}
    }
}
