//! When a GPU was seen doing real work. One that spins in a hung collective reads 100% too.

use std::collections::BTreeMap;

use metric_catalog::Measurement;
use model::time::{MINUTE_MS, SECOND_MS};
use model::{Labels, Sample, Series};

use crate::identity::{NodeNames, first_of, gpu_of, is_reading, pod_of};
use crate::stall::interval_ms;

pub const IDLE_BELOW_PERCENT: f64 = 5.0;
pub(crate) const MIN_TENSOR: f64 = 0.03;
/// Of a GPU's rated power. It draws less while it waits.
pub(crate) const MIN_POWER_SHARE: f64 = 0.3;
/// A GPU that spins never reads less.
const SPINNING_PERCENT: f64 = 98.0;
/// With nothing but utilisation, full use for this long between two dips is work.
const LONGEST_FULL_MS: i64 = 5 * MINUTE_MS;
const SAME_SCRAPE_MS: i64 = 5 * SECOND_MS;
/// A validation's load is not the customer's work.
const CONTROLLER_NAMESPACE: &str = "fleetwatch-remediator";
const RATED_WATTS: [(&str, f64); 8] = [
    ("H100 PCIe", 350.0),
    ("H100 NVL", 400.0),
    ("H100", 700.0),
    ("H200", 700.0),
    ("H800", 700.0),
    ("B200", 1000.0),
    ("A100-SXM", 400.0),
    ("MI300", 750.0),
];

/// What these draw while they wait is not known, so only half of their rated power proves work.
const OTHER_RATED_WATTS: [(&str, f64); 10] = [
    ("A100", 300.0),
    ("A800", 400.0),
    ("A40", 300.0),
    ("A30", 165.0),
    ("A10", 300.0),
    ("L40", 350.0),
    ("V100", 300.0),
    ("B300", 1100.0),
    ("MI325", 1000.0),
    ("MI35", 1000.0),
];

/// From and to, in order.
pub type Stretches = Vec<(i64, i64)>;

/// What [`working_times`] reads.
pub fn work_metrics() -> Vec<&'static str> {
    use Measurement::{EngineActivity, GpuUtilization, Power, TensorActivity};
    metric_catalog::names([GpuUtilization, EngineActivity, Power, TensorActivity])
}

pub(crate) fn model_of(labels: &Labels) -> Option<&str> {
    first_of(labels, &["modelName", "card_model"])
}

pub(crate) fn rated_watts(model: &str) -> Option<f64> {
    RATED_WATTS.iter().find(|(name, _)| model.contains(name)).map(|known| known.1)
}

fn working_watts(model: &str) -> Option<f64> {
    let other = || {
        OTHER_RATED_WATTS.iter().find(|(name, _)| model.contains(name)).map(|known| known.1 / 2.0)
    };
    rated_watts(model).map(|watts| MIN_POWER_SHARE * watts).or_else(other)
}

/// What makes a series' values percent of utilisation. MIG instances have only engine activity.
pub fn to_percent(labels: &Labels) -> Option<f64> {
    let spelling = metric_catalog::identify(labels.name())?;
    match spelling.measurement {
        Measurement::GpuUtilization => Some(spelling.scale),
        Measurement::EngineActivity => Some(spelling.scale * 100.0),
        _ => None,
    }
}

#[derive(Default)]
struct Gpu<'a> {
    utilisation: Vec<(&'a [Sample], f64)>,
    /// Whether tensor activity or power showed work, at each time that one was read.
    signs: Vec<(i64, bool)>,
}

/// By node and GPU.
pub fn working_times(
    series: &[Series],
    names: &NodeNames,
) -> BTreeMap<(String, String), Stretches> {
    let mut gpus = BTreeMap::<_, Gpu>::new();
    for Series { labels, samples, .. } in series {
        let (Some(spelling), Some(node), Some(gpu)) =
            (metric_catalog::identify(labels.name()), names.node_of(labels), gpu_of(labels))
        else {
            continue;
        };
        if pod_of(labels).is_some_and(|(namespace, _)| namespace == CONTROLLER_NAMESPACE) {
            continue;
        }
        let gpu = gpus.entry((node, gpu)).or_default();
        gpu.utilisation.extend(to_percent(labels).map(|scale| (&samples[..], scale)));
        let least = match spelling.measurement {
            Measurement::TensorActivity => Some(MIN_TENSOR),
            Measurement::Power => model_of(labels).and_then(working_watts),
            _ => None,
        };
        let readings = samples.iter().filter(|sample| is_reading(sample.value));
        gpu.signs.extend(
            readings.filter_map(|sample| {
                Some((sample.time_ms, sample.value * spelling.scale >= least?))
            }),
        );
    }
    let all = gpus
        .into_iter()
        .map(|((node, index), gpu)| ((node.to_owned(), index.to_owned()), gpu.stretches()));
    all.filter(|(_, stretches)| !stretches.is_empty()).collect()
}

impl Gpu<'_> {
    fn stretches(mut self) -> Stretches {
        self.signs.sort_unstable();
        let mut stretches = Stretches::new();
        for (samples, scale) in &self.utilisation {
            let gap_ms = interval_ms(samples).unwrap_or_default() * 5 / 2;
            let (mut worked_ms, mut read_ms) = (None, i64::MIN);
            for sample in samples.iter().filter(|sample| is_reading(sample.value)) {
                let time_ms = sample.time_ms;
                let has_gap = std::mem::replace(&mut read_ms, time_ms) + gap_ms < time_ms;
                worked_ms =
                    worked_ms.filter(|ms| !has_gap && time_ms - ms <= LONGEST_FULL_MS.max(gap_ms));
                match self.works(time_ms, sample.value * scale) {
                    Some(true) => stretches
                        .extend(worked_ms.replace(time_ms).map(|since_ms| (since_ms, time_ms))),
                    Some(false) => worked_ms = None,
                    None => {}
                }
            }
        }
        stretches.sort_unstable();
        stretches.dedup_by(|later, earlier| {
            let touches = later.0 <= earlier.1;
            if touches {
                earlier.1 = earlier.1.max(later.1);
            }
            touches
        });
        stretches
    }

    /// `None` if it is fully used, and nothing says for what.
    fn works(&self, time_ms: i64, percent: f64) -> Option<bool> {
        if percent < SPINNING_PERCENT {
            return Some(percent >= IDLE_BELOW_PERCENT);
        }
        let from = self.signs.partition_point(|sign| sign.0 < time_ms - SAME_SCRAPE_MS);
        self.signs[from..]
            .iter()
            .take_while(|sign| sign.0 <= time_ms + SAME_SCRAPE_MS)
            .map(|sign| sign.1)
            .max()
    }
}
