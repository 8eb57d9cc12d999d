mod foreign;
mod random;
mod simulated;
mod stories;
mod workloads;

use model::Series;

use crate::*;

const NOW_MS: i64 = 1_780_000_000_000;

fn all_workloads(series: &[Series]) -> Vec<Workload> {
    workloads(series, &NodeNames::learn(series), NOW_MS)
}

fn ask(series: &[Series], namespace: &str, name: &str) -> Stall {
    ask_with(series, namespace, name, &[])
}

/// The verdict now, from the last two hours.
fn ask_with(series: &[Series], namespace: &str, name: &str, faults: &[KnownFault]) -> Stall {
    let read =
        |name| [&NAMING_METRICS[..], &OWNER_METRICS, &placement_metrics()].concat().contains(&name);
    let placing: Vec<Series> =
        series.iter().filter(|one| read(one.labels.name())).cloned().collect();
    let workload = Workload::find(&all_workloads(&placing), namespace, name).unwrap();
    let (names, start_ms) = (NodeNames::learn(&placing), NOW_MS - 2 * model::time::HOUR_MS);
    StallInput { workload: &workload, names: &names, series, faults, start_ms, time_ms: NOW_MS }
        .diagnose()
}
