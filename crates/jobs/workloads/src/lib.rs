//! Groups pods into jobs, and works out whether and why a job has stalled. No I/O: series come in.

mod activity;
mod fault;
mod identity;
mod owners;
mod schedule;
mod shares;
mod stall;
#[cfg(test)]
mod tests;
mod work;
mod workloads;

pub use activity::{ActivitySnapshot, activity_metrics};
pub use fault::{KnownFault, verdict_of_condition};
pub use identity::{FRESH_MS, NAMING_METRICS, NodeNames, counts_gpus, gpu_of, is_reading, pod_of};
pub use owners::{JobName, OWNER_METRICS, Owners};
pub use schedule::StallCheckSchedule;
pub use shares::{CAPACITY_METRICS, GpuShares, card_metrics};
pub use stall::{
    JobState, SeriesFilter, Stall, StallEvidence, StallInput, StallVerdict, Straggler,
    signal_metrics,
};
pub use work::{IDLE_BELOW_PERCENT, Stretches, to_percent, work_metrics, working_times};
pub use workloads::{
    Phase, Placement, SlurmDetails, Source, Workload, placement_metrics, workloads,
};

pub fn rounded(value: f64, decimals: i32) -> f64 {
    let scale = 10f64.powi(decimals);
    // Adding zero turns the -0 of an empty sum into 0.
    (value * scale).round() / scale + 0.0
}
