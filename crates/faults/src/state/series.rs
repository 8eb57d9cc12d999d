//! Turns the samples of a health series into a node's history.

use std::borrow::Cow;

use metric_catalog::Spelling;
use model::time::SECOND_MS;
use model::wire::HealthSeries;
use model::{Labels, is_stale};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::ClusterHistory;
use super::clock::{Correction, Exporter};
use super::gpu::{Gpu, POD_SLACK_MS, PodInterval, Sighting};
use super::naming::Pairs;
use super::node::{CONDITION_BAD, CONDITION_LOST, CONDITION_UNKNOWN, GpuAllocation, Node};
use super::presence::MAX_STEP_MS;
use super::targets::TargetState;
use super::track::{Point, Tracks};
use crate::incidents::Pod;
use crate::metric::{Metric, is_of_amd};

const GPU_HOT_CELSIUS: f64 = 90.0;
const MEMORY_HOT_CELSIUS: f64 = 95.0;
const AMD_HOT_CELSIUS: f64 = 100.0;
/// Hardware slowdown, software thermal, hardware thermal and power brake. A power cap is normal under load.
const CLOCK_REASONS: u64 = 0x8 | 0x20 | 0x40 | 0x80;
/// A GPU that has less work may save power.
const BUSY_PERCENT: f64 = 10.0;
const PORT_ACTIVE: f64 = 4.0;
const MAX_ALLOCATIONS: usize = 512;
const INTERVAL_STEP_MS: i64 = 15 * SECOND_MS;

pub struct Samples<'a> {
    pub metric: Metric,
    pub labels: Pairs<'a>,
    pub all_labels: &'a Labels,
    pub correction: Correction,
    spelling: Spelling,
    series: &'a HealthSeries,
}

impl<'a> Samples<'a> {
    pub fn new(labels: &'a Labels, series: &'a HealthSeries, received_ms: i64) -> Option<Self> {
        let spelling = metric_catalog::identify(labels.name())?;
        Some(Self {
            metric: Metric::of_spelling(spelling, labels)?,
            labels: Pairs::of(labels),
            all_labels: labels,
            correction: Correction::none(received_ms),
            spelling,
            series,
        })
    }

    pub fn exporter(&self) -> Exporter {
        match self.metric {
            _ if self.spelling.is_agent => Exporter::Agent,
            Metric::Up => Exporter::Scraper,
            metric if metric >= Metric::NodeInfo => Exporter::KubeState,
            metric if metric >= Metric::BootTime => Exporter::Host,
            _ => Exporter::Gpu,
        }
    }

    /// By its sender's clock.
    pub fn newest_stamp_ms(&self) -> Option<i64> {
        self.series.times_ms.iter().copied().max()
    }

    pub fn times_ms(&self) -> impl Iterator<Item = i64> + Clone {
        self.series.times_ms.iter().map(|stamp_ms| self.correction.apply(*stamp_ms))
    }

    fn all(&self) -> impl Iterator<Item = Point> + Clone {
        self.times_ms().zip(self.series.values.iter().copied())
    }

    /// Without stale markers and blanks.
    pub(super) fn values(&self) -> impl Iterator<Item = Point> + Clone {
        self.all().filter(|(_, value)| is_reading(*value))
    }

    /// For series that exist only while they hold.
    fn values_or_gone(&self) -> impl Iterator<Item = Point> {
        let gone =
            self.all().filter(|(_, value)| is_stale(*value)).map(|(time_ms, _)| (time_ms, 0.0));
        self.values().chain(gone)
    }

    fn times(&self) -> Option<(i64, i64)> {
        let times = self.values().map(|(time_ms, _)| time_ms);
        times.clone().min().zip(times.max())
    }

    fn source(&self, labels: &[&str]) -> u32 {
        let values = labels.iter().map(|name| self.labels.get(name).unwrap_or_default());
        values.fold(0, |seed, value| xxh3_64_with_seed(value.as_bytes(), seed)) as u32
    }

    /// Returns whether a verdict may change.
    fn record(
        &self,
        tracks: &mut Tracks,
        source: u32,
        detail: &str,
        points: impl Iterator<Item = Point>,
    ) -> bool {
        let mut points = points.peekable();
        let track = points.peek().and_then(|_| tracks.entry(self.metric, source, detail));
        track.is_some_and(|track| points.filter(|point| track.insert(*point)).count() > 0)
    }

    /// The pod that the series is about. Plain `pod` is the exporter's own when the scraper did not honour labels.
    fn pod(&self) -> Option<(&'a str, &'a str)> {
        if let Some(id) = metric_catalog::slurm_job(|name| self.labels.get(name)) {
            return Some((metric_catalog::SLURM_NAMESPACE, id));
        }
        let spellings = [
            ("exported_namespace", "exported_pod"),
            ("pod_namespace", "pod_name"),
            ("namespace", "pod"),
        ];
        let found = spellings.iter().find_map(|(namespace, pod)| {
            Some((
                self.labels.first(&[namespace, "namespace"]).unwrap_or_default(),
                self.labels.get(pod)?,
            ))
        });
        found.filter(|(_, pod)| !pod.contains("dcgm-exporter") && !pod.contains("metrics-exporter"))
    }
}

/// DCGM marks a missing value with one of four numbers near the top of its type, and AMD with all ones.
fn is_reading(value: f64) -> bool {
    let is_blank = (2_147_483_632.0..=2_147_483_635.0).contains(&value)
        || (140_737_488_355_328.0..=140_737_488_355_331.0).contains(&value)
        || value == f64::from(u32::MAX);
    (0.0..9.2e18).contains(&value) && !is_blank
}

impl ClusterHistory {
    /// The series of one exporter about the node.
    pub(super) fn series(&mut self, name: &str, series: &[Samples]) {
        let Some(node) = self.nodes.get_mut(name) else { return };
        for samples in series.iter().filter(|samples| samples.metric != Metric::PodGpus) {
            node.named |= samples.labels.node().is_some();
            node.dirty |= match samples.exporter() {
                Exporter::Agent if samples.metric >= Metric::Uptime => {
                    super::agent::series(node, samples)
                }
                Exporter::Gpu | Exporter::Agent if samples.metric < Metric::BootTime => {
                    gpu_series(node, name, samples)
                }
                Exporter::Gpu | Exporter::Host | Exporter::Agent => host_series(node, samples),
                Exporter::KubeState => kube_series(node, samples),
                Exporter::Scraper => up_series(node, samples),
            };
        }
        let of_pods = series.iter().filter(|samples| samples.metric == Metric::PodGpus);
        of_pods.for_each(|samples| self.pod_gpus(samples));
    }

    fn pod_gpus(&mut self, samples: &Samples) {
        let (Some((namespace, name)), Some(node_name)) = (samples.pod(), samples.labels.node())
        else {
            return;
        };
        let Some((first_ms, last_ms)) = samples.times() else { return };
        let gpus = samples.values().map(|(_, gpus)| gpus as u32).max().unwrap_or_default();
        let Some(node) = self.node_mut(node_name).filter(|_| gpus > 0) else { return };
        let pod = Pod { namespace: namespace.to_owned(), name: name.to_owned() };
        if let Some(held) = node.allocations.iter_mut().find(|held| held.interval.pod == pod) {
            held.interval.first_ms = held.interval.first_ms.min(first_ms);
            held.interval.last_ms = held.interval.last_ms.max(last_ms);
        } else if node.allocations.len() < MAX_ALLOCATIONS {
            let key = pod.to_string();
            let interval = PodInterval { pod, first_ms, last_ms };
            node.allocations.push(GpuAllocation { interval, gpus, finished_ms: None });
            node.dirty = true;
            self.gpu_pods.insert(key, node_name.to_owned());
        }
    }

    /// A finished pod keeps its limits until it is deleted.
    pub(super) fn pod_finished(&mut self, samples: &Samples) {
        let finished =
            samples.values().filter(|(_, value)| *value == 1.0).map(|point| point.0).min();
        let (Some(finished_ms), Some((namespace, name))) = (finished, samples.pod()) else {
            return;
        };
        let node = self.gpu_pods.get(&format!("{namespace}/{name}"));
        let held = node.and_then(|node| self.nodes.get_mut(node)).map(|node| &mut node.allocations);
        for held in held.into_iter().flatten() {
            if held.interval.pod.name == name && held.interval.pod.namespace == namespace {
                // A pod that failed may come back under the same name.
                let is_same = |(_, last_ms): &(i64, i64)| finished_ms - last_ms < POD_SLACK_MS;
                let first_ms = held.finished_ms.filter(is_same).map_or(finished_ms, |old| old.0);
                held.finished_ms = Some((
                    first_ms.min(finished_ms),
                    samples.times().map_or(finished_ms, |times| times.1),
                ));
            }
        }
    }
}

fn up_series(node: &mut Node, samples: &Samples) -> bool {
    let Some((time_ms, value)) = samples.all().max_by_key(|point| point.0) else { return false };
    let state = match value {
        1.0 => TargetState::Up,
        _ if is_stale(value) => TargetState::Dropped,
        _ => TargetState::Down,
    };
    node.targets.set(samples.source(&["job", "instance"]), time_ms, state)
}

fn host_series(node: &mut Node, samples: &Samples) -> bool {
    let mut news = false;
    for (time_ms, value) in samples.values() {
        news |= node.host_scrapes.mark(time_ms);
        // An agent's boot id and uptime depend on no clock.
        if samples.metric == Metric::BootTime
            && value < 1e11
            && !node.agent.was_last_heard_near(time_ms)
        {
            news |= node.boots.sample(time_ms, (value * 1e3) as i64, None);
        }
        if let Some(release) =
            samples.labels.get("release").filter(|_| samples.metric == Metric::Uname)
        {
            news |= node.versions.note("kernel", "", release, time_ms);
        }
    }
    let Some(device) = samples.labels.get("device") else { return news };
    let port = format!("{device}/{}", samples.labels.get("port").unwrap_or("1"));
    let points = samples.values().map(|(time_ms, value)| match samples.metric {
        Metric::PortState => (time_ms, f64::from(value != PORT_ACTIVE)),
        _ => (time_ms, value),
    });
    samples.record(&mut node.tracks, samples.source(&["__name__", "job"]), &port, points) || news
}

fn kube_series(node: &mut Node, samples: &Samples) -> bool {
    let labels = &samples.labels;
    node.listed_ms = node.listed_ms.max(samples.times().map(|times| times.1));
    match samples.metric {
        Metric::Unschedulable => samples.record(&mut node.tracks, 0, "", samples.values()),
        Metric::Taint if labels.get("effect") != Some("PreferNoSchedule") => {
            let key = labels.get("key").unwrap_or_default();
            let taint =
                labels.get("value").map_or(key.to_owned(), |value| format!("{key}={value}"));
            samples.record(&mut node.tracks, 0, &taint, samples.values_or_gone())
        }
        Metric::Condition => {
            let name = labels.get("condition").unwrap_or_default();
            let status = labels.get("status").unwrap_or("true").to_ascii_lowercase();
            let good = if is_good_when_true(name) { "true" } else { "false" };
            let points = samples.values().filter_map(|(time_ms, value)| {
                let state = match (status.as_str(), value == 1.0) {
                    // A kubelet that does not answer leaves Ready unknown.
                    ("unknown", true) if name == "Ready" => CONDITION_LOST,
                    ("unknown", true) => CONDITION_UNKNOWN,
                    ("true", false) if name == "Ready" => CONDITION_BAD,
                    ("true", false) if good == "false" => 0.0,
                    (_, false) => return None,
                    (status, true) if status == good => 0.0,
                    (_, true) => CONDITION_BAD,
                };
                Some((time_ms, state))
            });
            samples.record(&mut node.tracks, 0, name, points)
        }
        Metric::GpuCapacity
            if labels.get("resource").is_some_and(|name| name.ends_with("_gpu")) =>
        {
            let most = samples.values().map(|(_, gpus)| gpus as u32).max();
            node.gpu_capacity = node.gpu_capacity.max(most.unwrap_or_default());
            false
        }
        _ => false,
    }
}

/// `Ready`, and the conditions that follow its example, such as EKS's `KernelReady`.
pub fn is_good_when_true(condition: &str) -> bool {
    condition.ends_with("Ready") && !condition.ends_with("NotReady")
}

fn gpu_series(node: &mut Node, node_name: &str, samples: &Samples) -> bool {
    let labels = &samples.labels;
    let index = labels.first(&["gpu", "gpu_id", "GPU_ID"]);
    let by_index = || Some(format!("{node_name}/gpu{}", index?));
    let ids = ["UUID", "uuid", "gpu_uuid", "GPU_UUID", "serial_number", "SERIAL_NUMBER"];
    let id = labels.first(&ids).filter(|id| !matches!(*id, "0" | "N/A"));
    let Some(uuid) = id.map(Cow::Borrowed).or_else(|| by_index().map(Cow::Owned)) else {
        return false;
    };
    let is_heartbeat =
        matches!(samples.metric, Metric::GpuPulse | Metric::Utilization | Metric::AmdHealth)
            || samples.metric.needs_to_last();
    let mut news = false;
    if is_heartbeat {
        for (time_ms, _) in samples.values() {
            // Rounded, so that jitter does not rewrite incidents.
            let steps = node
                .gpu_scrapes
                .last_ms()
                .map(|last_ms| (time_ms - last_ms + SECOND_MS) / INTERVAL_STEP_MS);
            let interval_ms = steps
                .map(|steps| steps * INTERVAL_STEP_MS)
                .filter(|ms| (1..=MAX_STEP_MS).contains(ms));
            node.scrape_interval_ms = node.scrape_interval_ms.into_iter().chain(interval_ms).min();
            news |= node.gpu_scrapes.mark(time_ms);
        }
    }
    let (is_agent, is_amd) =
        (samples.spelling.is_agent, is_of_amd(samples.spelling, samples.all_labels));
    let sighting =
        Sighting { id: &uuid, index, is_agent, is_amd, time_ms: samples.times_ms().max() };
    let Some(gpu) = node.gpu_of(sighting) else { return news };
    gpu.is_amd = is_amd;
    let adds_only = is_agent && gpu.alias.is_some();
    gpu.counts_xids |= matches!(samples.metric, Metric::XidWindow | Metric::XidTotal);
    let Some((first_ms, last_ms)) = samples.times() else {
        describe(gpu, labels, adds_only);
        return gpu_values(gpu, samples);
    };
    if gpu.seen.last_ms().is_none_or(|seen_ms| last_ms >= seen_ms) {
        describe(gpu, labels, adds_only);
    }
    gpu.has_heartbeat |= is_heartbeat;
    samples.values().for_each(|(time_ms, _)| news |= gpu.seen.mark(time_ms));
    if let Some((namespace, name)) = samples.pod() {
        news |= gpu.used_by(namespace, name, first_ms, last_ms);
    }
    gpu_values(gpu, samples) || news
}

/// `adds_only` leaves what another exporter has said in its own words.
fn describe(gpu: &mut Gpu, labels: &Pairs, adds_only: bool) {
    let hardware = &mut gpu.hardware;
    let fields: [(_, &[&str]); 4] = [
        (&mut hardware.index, &["gpu", "gpu_id", "GPU_ID"]),
        (&mut hardware.model, &["modelName", "model_name", "card_model", "CARD_MODEL"]),
        (
            &mut hardware.driver,
            &["DCGM_FI_DRIVER_VERSION", "DCGM_FI_SYSTEM_DRIVER_VERSION", "driver_version"],
        ),
        (
            &mut hardware.serial,
            &["DCGM_FI_DEV_SERIAL", "DCGM_FI_DEV_BOARD_SERIAL", "serial_number", "SERIAL_NUMBER"],
        ),
    ];
    for (field, names) in fields.into_iter().filter(|(field, _)| !adds_only || field.is_none()) {
        if let Some(value) = labels.first(names).filter(|value| field.as_deref() != Some(value)) {
            *field = Some(value.to_owned());
        }
    }
    gpu.pci = labels.get("pci_bus_id").and_then(|text| text.parse().ok()).or(gpu.pci);
}

fn gpu_values(gpu: &mut Gpu, samples: &Samples) -> bool {
    let labels = &samples.labels;
    let above = |limit: f64, value: f64| if value >= limit && value < 200.0 { value } else { 0.0 };
    let points = samples.values().map(|(time_ms, value)| {
        let kept = match samples.metric {
            Metric::GpuTemperature => above(GPU_HOT_CELSIUS, value),
            Metric::MemoryTemperature => above(MEMORY_HOT_CELSIUS, value),
            Metric::AmdTemperature => above(AMD_HOT_CELSIUS, value),
            Metric::ClockReasons => (value as u64 & CLOCK_REASONS) as f64,
            Metric::AmdHealth => f64::from(value == 0.0),
            _ => value,
        };
        (time_ms, kept)
    });
    let instance = samples.source(&["GPU_I_ID"]);
    match samples.metric {
        Metric::GpuPulse => false,
        Metric::Utilization => {
            let busy = gpu.busy.get_or_insert_default();
            for (time_ms, _) in
                points.filter(|point| point.1 * samples.spelling.scale >= BUSY_PERCENT)
            {
                busy.mark(time_ms);
            }
            false
        }
        Metric::XidTotal => {
            let source = samples.source(&["GPU_I_ID", "job"]);
            labels
                .get("xid")
                .is_some_and(|xid| samples.record(&mut gpu.tracks, source, xid, points))
        }
        // The error's code is a label, so a failure is another series than the pass before it.
        Metric::DcgmHealth => {
            let watch = labels.get("health_watch").unwrap_or_default();
            samples.record(&mut gpu.tracks, instance, watch, points)
        }
        // The code sticks, so a second job's first sample must not look like a change.
        Metric::LastXid => samples.record(&mut gpu.tracks, instance, "", points),
        Metric::XidWindow => match labels.get("xid") {
            Some(xid) => samples.record(&mut gpu.tracks, instance, xid, samples.values_or_gone()),
            None => {
                for track in gpu.tracks.of_mut(Metric::XidWindow) {
                    for (time_ms, _) in samples.values().filter(|(_, count)| *count == 0.0) {
                        track.insert((time_ms, 0.0));
                    }
                }
                false
            }
        },
        _ => {
            let apart = ["__name__", "job", "GPU_I_ID", "gpu_partition_id", "nvlink", "afid_index"];
            let detail = labels.get("severity").filter(|_| samples.metric == Metric::AmdEvent);
            samples.record(
                &mut gpu.tracks,
                samples.source(&apart),
                detail.unwrap_or_default(),
                points,
            )
        }
    }
}
