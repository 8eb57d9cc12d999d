//! A cheap look at a running job, so that only a job that has changed needs a whole verdict.

use foldhash::HashMap;
use model::Series;

use crate::Workload;
use crate::identity::{NodeNames, gpu_of, is_reading};

/// What [`ActivitySnapshot::of_all`] reads besides the placement metrics.
pub const ACTIVITY_METRICS: [&str; 3] =
    ["DCGM_FI_DEV_SM_CLOCK", "gpu_power_usage", "amd_gpu_power_usage"];

const CHANGE: f64 = 0.12;

/// Total utilisation, power and tensor activity, and the lowest clock.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ActivitySnapshot([f64; 4]);

impl ActivitySnapshot {
    /// One for each workload, from the newest sample of each series.
    pub fn of_all(workloads: &[Workload], series: &[Series], names: &NodeNames) -> Vec<Self> {
        let mut nodes: HashMap<&str, Vec<(&str, usize, f64)>> = HashMap::default();
        for one in series {
            let measure = match one.labels.name().trim_start_matches("amd_") {
                "DCGM_FI_DEV_GPU_UTIL" | "gpu_gfx_activity" => 0,
                "DCGM_FI_DEV_POWER_USAGE" | "gpu_power_usage" => 1,
                "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE" => 2,
                "DCGM_FI_DEV_SM_CLOCK" => 3,
                _ => continue,
            };
            let value =
                one.samples.last().map(|sample| sample.value).filter(|value| is_reading(*value));
            if let (Some(node), Some(gpu), Some(value)) =
                (names.node_of(&one.labels), gpu_of(&one.labels), value)
            {
                nodes.entry(node).or_default().push((gpu, measure, value));
            }
        }
        let activity_of = |workload: &Workload| {
            let mut levels = [0.0, 0.0, 0.0, f64::MAX];
            for pod in workload.latest_run() {
                let readings = nodes.get(&*pod.node).into_iter().flatten();
                let held = readings.filter(|(gpu, ..)| {
                    pod.gpu_uuids.is_empty() || pod.gpu_uuids.contains_key(*gpu)
                });
                for &(_, measure, value) in held {
                    levels[measure] =
                        if measure == 3 { levels[3].min(value) } else { levels[measure] + value };
                }
            }
            Self(levels)
        };
        workloads.iter().map(activity_of).collect()
    }

    pub fn differs_from(&self, earlier: &Self) -> bool {
        self.0.iter().zip(earlier.0).any(|(now, then)| (now - then).abs() > CHANGE * now.max(then))
    }
}
