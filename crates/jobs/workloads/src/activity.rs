//! A cheap look at a running job, so that only a job that has changed needs a whole verdict.

use foldhash::HashMap;
use metric_catalog::Measurement;
use model::Series;

use crate::Workload;
use crate::identity::{NodeNames, gpu_of, is_reading};

/// What [`ActivitySnapshot::of_all`] reads besides the placement metrics.
pub fn activity_metrics() -> Vec<&'static str> {
    metric_catalog::names([Measurement::SmClock])
}

const CHANGE: f64 = 0.12;

/// Total utilisation, power and tensor activity, and the lowest clock.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ActivitySnapshot([f64; 4]);

impl ActivitySnapshot {
    /// One for each workload, from the newest sample of each series.
    pub fn of_all(workloads: &[Workload], series: &[Series], names: &NodeNames) -> Vec<Self> {
        let mut nodes: HashMap<&str, Vec<(&str, usize, f64)>> = HashMap::default();
        for one in series {
            let Some(spelling) = metric_catalog::identify(one.labels.name()) else { continue };
            let measure = match spelling.measurement {
                Measurement::GpuUtilization => 0,
                Measurement::Power => 1,
                Measurement::TensorActivity => 2,
                Measurement::SmClock => 3,
                _ => continue,
            };
            let value =
                one.samples.last().map(|sample| sample.value).filter(|value| is_reading(*value));
            if let (Some(node), Some(gpu), Some(value)) =
                (names.node_of(&one.labels), gpu_of(&one.labels), value)
            {
                nodes.entry(node).or_default().push((gpu, measure, value * spelling.scale));
            }
        }
        let activity_of = |workload: &Workload| {
            let mut levels = [0.0, 0.0, 0.0, f64::MAX];
            for pod in workload.latest_run().into_iter().filter(|pod| !pod.has_ended()) {
                let readings = nodes.get(&*pod.node).into_iter().flatten();
                let held = readings.filter(|(gpu, ..)| pod.may_hold(gpu));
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
