//! A year of a real cluster's faults, from StepFun's InfiniteHBD trace, played as telemetry. The trace holds only when
//! each node left service and came back, and why; what each kind of fault shows in telemetry is our own reading.

use std::collections::BTreeMap;

use faults::Severity;
use model::time::{DAY_MS, MINUTE_MS};
use serde_json::Value;

use super::START_MS;
use super::triaged::{SCRAPE_MS, Triaged};
use crate::*;

/// A fault lasts at least this long, and the next on its node comes this long after it at the soonest.
const WATCH_MS: i64 = 20 * MINUTE_MS;
const MACHINE_CHECK: &str =
    "mce: [Hardware Error]: CPU 12: Machine Check Exception: 5 Bank 7: be00000000800400";

struct Outage {
    description: String,
    start_ms: i64,
    end_ms: i64,
}

/// None for the kinds that only a BMC, an active test or a person would notice.
fn signal_of(description: &str, part: usize) -> Option<Fault> {
    let (gpu, port) = (part, part);
    Some(match description {
        "GPU DBE(Double Bit ECC) > Threshold" => Fault::DoubleBitEcc { gpu },
        "GPU SBE(Single Bit ECC) > Threshold" => Fault::EccCreep { gpu },
        "GPU Lost" | "GPU device unknow error" => Fault::Xid { gpu, code: 79 },
        "GPU device not found" => Fault::GpuVanishes { gpu },
        "GPU xid Error" => Fault::Xid { gpu, code: 95 },
        "nvidia-smi Timeout" => Fault::Xid { gpu, code: 119 },
        "GPU PCI link width low" => Fault::NarrowPcie { gpu },
        "GPU Temperature High" => Fault::ThermalThrottle { gpu },
        "NIC Link Speed low" => Fault::SlowLink { port },
        "NIC Lost" | "Link Down" | "Remote Optical Module Failure" | "Y-cables Taken offline" => {
            Fault::LinkDown { port }
        }
        "Machine Check Exception ( Uncorrectable )" => Fault::KernelLine(MACHINE_CHECK.to_owned()),
        "FS Readonly" | "FS: Multiple Disk FS Error" => {
            Fault::Condition("ReadonlyFilesystem".to_owned())
        }
        "Motherboard Failed" | "Server down" | "Kernel Panic" | "Kubelet Date Absent" => {
            Fault::NodeDown
        }
        _ => return None,
    })
}

fn outages_by_node(trace: &[Value]) -> BTreeMap<&str, Vec<Outage>> {
    let time_ms =
        |event: &Value| START_MS + (event["event_time"].as_f64().unwrap() * DAY_MS as f64) as i64;
    let mut nodes: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (index, start) in
        trace.iter().enumerate().filter(|(_, event)| event["event_type"] == "fault_start")
    {
        let ends_it = |event: &&Value| {
            event["event_type"] == "fault_end"
                && ["node_id", "fault_type"].iter().all(|key| event[key] == start[key])
        };
        let end = trace[index..].iter().find(ends_it).unwrap();
        let description = start["fault_type"]["Desc"].as_str().unwrap().to_owned();
        let outage = Outage { description, start_ms: time_ms(start), end_ms: time_ms(end) };
        nodes.entry(start["node_id"].as_str().unwrap()).or_default().push(outage);
    }
    nodes
}

/// How often each incident that wants attention has been opened.
fn openings(node: &Triaged) -> BTreeMap<i64, u64> {
    let incidents = node.triage.incidents();
    let wanted = incidents.iter().filter(|incident| incident.verdict.severity != Severity::Info);
    wanted.map(|incident| (incident.id, 1 + u64::from(incident.reopened))).collect()
}

#[test]
fn each_fault_of_a_real_year_that_leaves_a_signal_is_one_incident_and_the_others_are_none() {
    let Some(path) = fixtures::shared("data/fault-trace/fault_trace.json") else { return };
    let trace: Vec<Value> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let (mut faults, mut with_signal, mut wrong) = (0, 0, Vec::new());
    for (seed, (name, outages)) in (0..).zip(outages_by_node(&trace)) {
        let mut node = Triaged::new(ClusterPlan::new(name, 1, seed, START_MS));
        let (mut rng, mut free_ms) = (Rng::new(seed, 1), START_MS);
        for outage in outages {
            let start_ms = outage.start_ms.max(free_ms);
            let end_ms = outage.end_ms.max(start_ms + WATCH_MS);
            free_ms = end_ms + WATCH_MS;
            let fault = signal_of(&outage.description, rng.below(GPUS_PER_NODE));
            let expected = u64::from(fault.is_some());
            let job =
                JobPlan { startup_ms: 0, ..JobPlan::new(JobKind::Job, "team", "train", 0..1) };
            node.cluster.schedule(start_ms - 2 * SCRAPE_MS, Change::StartJob(job));
            if let Some(fault) = fault {
                node.cluster.schedule(start_ms, Change::Fault(0, fault));
            }
            node.cluster.schedule(start_ms + WATCH_MS - 2 * SCRAPE_MS, Change::Cordon(0));
            node.cluster.schedule(end_ms, Change::Repair(0));
            node.cluster.schedule(end_ms + 3 * SCRAPE_MS, Change::Uncordon(0));

            let before = openings(&node);
            for edge_ms in [start_ms, end_ms] {
                node.skip_to(edge_ms - 3 * SCRAPE_MS);
                node.run_until(edge_ms + WATCH_MS, SCRAPE_MS);
            }
            let after = openings(&node);
            let opened = after.values().sum::<u64>() - before.values().sum::<u64>();
            if opened != expected {
                let incidents = node.triage.incidents();
                let new = incidents.iter().filter(|one| after.get(&one.id) != before.get(&one.id));
                let seen: Vec<_> = new.map(|one| (&one.verdict.rule, one.state)).collect();
                wrong
                    .push(format!("{} on {name}: {opened} incidents {seen:?}", outage.description));
            }
            (faults, with_signal) = (faults + 1, with_signal + expected);
        }
    }
    assert!(wrong.is_empty(), "{} wrong:\n{}", wrong.len(), wrong.join("\n"));
    assert_eq!((faults, with_signal), (584, 234));
}
