//! What the exporters say about one job's nodes and GPUs, with duplicates and other jobs' GPUs taken out.

use std::collections::{BTreeMap, BTreeSet};

use metric_catalog::Measurement;
use model::time::SECOND_MS;
use model::{Labels, Series};

use super::grid::{Grid, across, interval_ms, median, sum};
use super::holdings::Holdings;
use crate::identity::{NodeNames, gpu_of, is_reading, pod_of};
use crate::work::model_of;
use crate::workloads::Placement;

const MIN_STEP_MS: i64 = 15 * SECOND_MS;
const MAX_CELLS: i64 = 480;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    Utilisation,
    Power,
    Tensor,
    Memory,
    Clock,
    Temperature,
    ClockReasons,
    Xid,
    ThermalViolation,
    DoubleBitErrors,
    FabricSent,
    FabricReceived,
    LinkDowned,
    LinkErrors,
    LinkState,
    LinkRate,
    NfsRequests,
    NfsRequestTime,
    NfsResponseTime,
    NfsRetransmissions,
    NfsWritten,
    DiskWritten,
    DiskBusy,
    NetworkSent,
    Uptime,
    BootTime,
    Condition,
    Restarts,
    /// These three have the part `GPU|RANK`, and then more.
    Rank,
    CollectiveTime,
    SuspectRank,
}

impl Field {
    fn is_of_gpu(self) -> bool {
        self <= Self::DoubleBitErrors
    }

    fn is_counter(self) -> bool {
        (Self::ThermalViolation..=Self::LinkErrors).contains(&self)
            || (Self::NfsRequests..=Self::NetworkSent).contains(&self)
            || self == Self::Restarts
    }
}

const FIELDS: [(Measurement, Field); 31] = [
    (Measurement::GpuUtilization, Field::Utilisation),
    (Measurement::Power, Field::Power),
    (Measurement::TensorActivity, Field::Tensor),
    (Measurement::MemoryUsed, Field::Memory),
    (Measurement::SmClock, Field::Clock),
    (Measurement::GpuTemperature, Field::Temperature),
    (Measurement::ClockEventReasons, Field::ClockReasons),
    (Measurement::LastXid, Field::Xid),
    (Measurement::ThermalViolation, Field::ThermalViolation),
    (Measurement::UncorrectableErrorsSinceReset, Field::DoubleBitErrors),
    (Measurement::PortSent, Field::FabricSent),
    (Measurement::PortReceived, Field::FabricReceived),
    (Measurement::PortDowned, Field::LinkDowned),
    (Measurement::PortErrors, Field::LinkErrors),
    (Measurement::PortState, Field::LinkState),
    (Measurement::PortRate, Field::LinkRate),
    (Measurement::NfsRequests, Field::NfsRequests),
    (Measurement::NfsRequestTime, Field::NfsRequestTime),
    (Measurement::NfsResponseTime, Field::NfsResponseTime),
    (Measurement::NfsRetransmissions, Field::NfsRetransmissions),
    (Measurement::NfsWritten, Field::NfsWritten),
    (Measurement::DiskWritten, Field::DiskWritten),
    (Measurement::DiskBusy, Field::DiskBusy),
    (Measurement::NetworkSent, Field::NetworkSent),
    (Measurement::BootTime, Field::BootTime),
    (Measurement::NodeCondition, Field::Condition),
    (Measurement::ContainerRestarts, Field::Restarts),
    (Measurement::Uptime, Field::Uptime),
    (Measurement::NcclRank, Field::Rank),
    (Measurement::NcclTime, Field::CollectiveTime),
    (Measurement::NcclSuspectRank, Field::SuspectRank),
];

/// The metrics that a verdict reads.
pub fn signal_metrics() -> Vec<&'static str> {
    metric_catalog::names(FIELDS.map(|(measurement, _)| measurement))
}

/// Picks out the series that bear on one run of a job.
pub struct SeriesFilter<'a> {
    names: &'a NodeNames,
    namespace: &'a str,
    pods: BTreeSet<&'a str>,
    /// The job's GPUs on each node. None are listed where the exporter names no pods.
    nodes: BTreeMap<&'a str, BTreeSet<&'a str>>,
}

impl<'a> SeriesFilter<'a> {
    pub fn new(namespace: &'a str, run: &[&'a Placement], names: &'a NodeNames) -> Self {
        let mut nodes: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for pod in run.iter().filter(|pod| !pod.node.is_empty()) {
            nodes.entry(&*pod.node).or_default().extend(pod.gpu_uuids.keys().map(String::as_str));
        }
        Self { names, namespace, pods: run.iter().map(|pod| &*pod.pod).collect(), nodes }
    }

    /// No series of another node is included.
    pub fn nodes(&self) -> impl Iterator<Item = &'a str> {
        self.nodes.keys().copied()
    }

    pub fn includes(&self, labels: &Labels) -> bool {
        self.key_of(labels).is_some()
    }

    fn names_the_job(&self, labels: &Labels) -> Option<bool> {
        pod_of(labels)
            .map(|(namespace, pod)| namespace == self.namespace && self.pods.contains(pod))
    }

    fn key_of(&self, labels: &Labels) -> Option<Key<'a>> {
        let measurement = metric_catalog::identify(labels.name())?.measurement;
        let field = FIELDS.iter().find(|(known, _)| *known == measurement)?.1;
        let (node, gpus) = self.nodes.get_key_value(self.names.node_of(labels)?)?;
        let label = |name| labels.get(name).unwrap_or_default();
        let part = match field {
            _ if field.is_of_gpu() => {
                let gpu = gpu_of(labels)?;
                let is_held = gpus.contains(gpu)
                    || gpus.is_empty() && self.names_the_job(labels) != Some(false);
                is_held.then_some(gpu)?.to_owned()
            }
            // Each pod has a virtual interface too, whose traffic a physical one repeats.
            Field::NetworkSent
                if !["en", "eth", "em", "ib"]
                    .iter()
                    .any(|start| label("device").starts_with(start)) =>
            {
                return None;
            }
            Field::Condition => {
                (label("status") == "true").then_some(label("condition"))?.to_owned()
            }
            Field::Restarts => {
                pod_of(labels).filter(|_| self.names_the_job(labels) == Some(true))?.1.to_owned()
            }
            Field::Rank | Field::CollectiveTime | Field::SuspectRank
                if self.names_the_job(labels) != Some(true) =>
            {
                return None;
            }
            Field::Rank => ["gpu", "rank"].map(label).join("|"),
            Field::CollectiveTime => {
                ["gpu", "rank", "communicator", "collective"].map(label).join("|")
            }
            // Another node tells of it. Its own is empty if nothing says whose the address is.
            Field::SuspectRank => {
                let own = self
                    .names
                    .node_at(label("rank_address"))
                    .and_then(|name| self.nodes.get_key_value(name));
                let own = own.map(|(name, _)| *name).or((self.nodes.len() == 1).then_some(*node));
                return Some((
                    field,
                    own.unwrap_or_default(),
                    ["rank_gpu", "rank", "state", "rank_address"].map(label).join("|"),
                ));
            }
            _ => ["device", "port", "export", "operation"]
                .map(label)
                .join(" ")
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" "),
        };
        Some((field, *node, part))
    }
}

/// A field, a node, and the GPU, port, mount, condition or pod on it.
type Key<'a> = (Field, &'a str, String);

pub struct JobSignals<'a> {
    pub grid: Grid,
    pub holdings: Holdings<'a>,
    /// Those that it holds at the end.
    pub nodes: Vec<&'a str>,
    lines: BTreeMap<Key<'a>, Vec<f64>>,
    /// The model of each node's GPUs.
    pub models: BTreeMap<&'a str, &'a str>,
    /// When the GPU exporters stopped naming the job's pods, if they went on reporting.
    pub released_ms: Option<i64>,
}

impl<'a> JobSignals<'a> {
    /// The grid ends with the job's newest data, which may be a little older than `end_ms`.
    pub fn new(
        filter: &SeriesFilter<'a>,
        run: &[&'a Placement],
        series: &'a [Series],
        start_ms: i64,
        end_ms: i64,
    ) -> Self {
        let keyed: Vec<(Key, &Series)> =
            series.iter().filter_map(|one| Some((filter.key_of(&one.labels)?, one))).collect();
        let newest = |one: &Series| {
            let mut readings = one.samples.iter().rev();
            Some(
                readings
                    .find(|sample| sample.time_ms <= end_ms && is_reading(sample.value))?
                    .time_ms,
            )
        };
        let activity =
            || keyed.iter().filter(|(key, _)| key.0 <= Field::Tensor).map(|(_, one)| *one);
        let paced_by: Vec<&Series> = match activity().next() {
            Some(_) => activity().collect(),
            None => keyed.iter().map(|(_, one)| *one).collect(),
        };
        let last_ms = paced_by.iter().filter_map(|one| newest(one)).max().unwrap_or(end_ms);
        let scrape_ms =
            median(paced_by.iter().filter_map(|one| Some(interval_ms(&one.samples)? as f64)));
        let length_ms = (last_ms - start_ms).max(0);
        let step_ms = ((scrape_ms / 1e3).round() as i64 * SECOND_MS)
            .max(MIN_STEP_MS)
            .max(length_ms / MAX_CELLS);
        let grid = Grid { end_ms: last_ms, step_ms, cells: (length_ms / step_ms) as usize + 1 };

        let held = activity().filter(|one| filter.names_the_job(&one.labels) == Some(true));
        let released_ms =
            held.filter_map(newest).max().filter(|held_ms| *held_ms < last_ms - 2 * step_ms);
        let (mut lines, mut models) = (BTreeMap::<Key, Vec<f64>>::new(), BTreeMap::new());
        for (key, one) in keyed {
            models.extend(model_of(&one.labels).map(|model| (key.1, model)));
            let line =
                if key.0.is_counter() { grid.rate(&one.samples) } else { grid.gauge(&one.samples) };
            let scale = metric_catalog::identify(one.labels.name()).map_or(1.0, |name| name.scale);
            // A second scraper and each MIG instance repeat a value, so the largest stands for all.
            let merged = lines.entry(key).or_insert_with(|| vec![f64::NAN; grid.cells]);
            merged
                .iter_mut()
                .zip(line)
                .for_each(|(merged, value)| *merged = merged.max(value * scale));
        }
        lines.retain(|_, line| line.iter().any(|value| !value.is_nan()));
        let holdings = Holdings::new(run, grid);
        Self { grid, nodes: holdings.nodes(), holdings, lines, models, released_ms }
    }

    /// Each line of the field, with its node and part.
    pub fn all(&self, field: Field) -> impl Iterator<Item = (&'a str, &str, &[f64])> {
        let from = self.lines.range((field, "", String::new())..);
        from.take_while(move |(key, _)| key.0 == field).map(|(key, line)| (key.1, &*key.2, &**line))
    }

    pub fn get(&self, field: Field, node: &'a str, part: &str) -> Option<&[f64]> {
        self.lines.get(&(field, node, part.to_owned())).map(|line| &**line)
    }

    /// The GPUs that have reported, and that it holds at the end.
    pub fn held_gpus(&self) -> impl Iterator<Item = (&'a str, &str)> {
        self.gpus().into_iter().filter(|(node, gpu)| {
            self.holdings.times(node, Some(gpu)).any(|times| times.1 == i64::MAX)
        })
    }

    /// The node and index of each GPU that reports.
    pub fn gpus(&self) -> BTreeSet<(&'a str, &str)> {
        self.lines.keys().filter(|key| key.0.is_of_gpu()).map(|key| (key.1, &*key.2)).collect()
    }

    pub fn has(&self, field: Field) -> bool {
        self.all(field).next().is_some()
    }

    /// The same lines, with gaps where the job did not hold that GPU or node.
    pub fn held(&self, field: Field) -> impl Iterator<Item = (&'a str, &str, Vec<f64>)> {
        self.all(field).map(move |(node, part, line)| {
            let gpu = field.is_of_gpu().then_some(part);
            let value = |(cell, value): (usize, &f64)| {
                if self.holdings.holds(node, gpu, cell) { *value } else { f64::NAN }
            };
            (node, part, line.iter().enumerate().map(value).collect())
        })
    }

    /// Combines lines into one for each node.
    pub fn by_node<'s>(
        &self,
        lines: impl Iterator<Item = (&'a str, &'s str, impl AsRef<[f64]>)>,
        combine: fn(Vec<f64>) -> f64,
    ) -> BTreeMap<&'a str, Vec<f64>> {
        let mut nodes: BTreeMap<_, Vec<_>> = BTreeMap::new();
        lines.for_each(|(node, _, line)| nodes.entry(node).or_default().push(line));
        nodes
            .into_iter()
            .map(|(node, lines)| (node, across(&lines, self.grid.cells, combine)))
            .collect()
    }

    pub fn total(&self, field: Field) -> Vec<f64> {
        across(&Vec::from_iter(self.held(field).map(|(_, _, line)| line)), self.grid.cells, sum)
    }

    /// Whether anything from node-exporter or the agent covers the node at each cell.
    pub fn host_reports(&self, node: &str) -> Vec<bool> {
        let of_host =
            |key: &Key| key.1 == node && (Field::FabricSent..=Field::BootTime).contains(&key.0);
        let lines: Vec<_> = self.lines.iter().filter(|(key, _)| of_host(key)).collect();
        (0..self.grid.cells)
            .map(|cell| lines.iter().any(|(_, line)| !line[cell].is_nan()))
            .collect()
    }
}
