//! How fast a job works, as a share of its own usual pace.
//!
//! Utilisation reads 100% while a GPU spins in a collective that never ends, so it can only lower the estimate.
//! Tensor activity, power and fabric traffic set it.

use std::ops::Range;

use model::time::MINUTE_MS;

use super::grid::{Grid, across, last_run, mean, median, sum};
use super::signals::{Field, JobSignals};
use crate::work::{MIN_POWER_SHARE, MIN_TENSOR, rated_watts};

/// Below this share of its usual pace a job is slow.
pub const SLOW: f64 = 0.85;
/// Below this share it has stopped.
pub const STOPPED: f64 = 0.5;
/// A job has a usual pace once it has worked for this long.
const WARM_UP_MS: i64 = 2 * MINUTE_MS;
const BUSY_PERCENT: f64 = 30.0;
const SPINNING_PERCENT: f64 = 80.0;
const MIN_FABRIC_BYTES: f64 = 5e6;
/// What a GPU draws while it waits, as a share of what it draws at work.
const RESTING_POWER: f64 = 0.18;
const MIN_CHECKPOINT_BYTES: f64 = 20e6;
/// The least that a client puts in one of a large file's NFS writes.
const NFS_WRITE_BYTES: f64 = 65_536.0;

pub struct Progress {
    grid: Grid,
    /// 1 is the usual pace. A cell is NaN when too few nodes report.
    pub share: Vec<f64>,
    /// Whether the job has shown a usual pace. If not, `share` is 0 wherever it is known.
    pub has_worked: bool,
    /// Whether anything but utilisation was measured, without which a hang cannot be seen.
    pub sees_hangs: bool,
    pub utilisation: Vec<f64>,
    /// The job is writing much more than it does at work.
    pub writing: Vec<bool>,
    /// Each measure's name, unit, usual level and line.
    pub measures: Vec<(&'static str, &'static str, f64, Vec<f64>)>,
}

impl Progress {
    pub fn of(signals: &JobSignals) -> Self {
        let grid = signals.grid;
        let typical = |field, combine| typical_node(signals, field, combine);
        let (utilisation, power) = (typical(Field::Utilisation, mean), typical(Field::Power, mean));
        let tensor = typical(Field::Tensor, mean);
        let direction =
            if signals.has(Field::FabricSent) { Field::FabricSent } else { Field::FabricReceived };
        let fabric = typical(direction, sum);

        let model = signals.models.values().next().copied().unwrap_or_default();
        let rated = rated_watts(model).unwrap_or(f64::NAN);
        // Each of these is true, false or unknown. A job without tensor cores or peers still draws power.
        let could_be_work = |cell: usize| {
            let signs = [
                tensor[cell] / MIN_TENSOR,
                power[cell] / (MIN_POWER_SHARE * rated),
                fabric[cell] / MIN_FABRIC_BYTES,
            ];
            let needs_sign = !signs[0].is_nan()
                || !signs[1].is_nan()
                || utilisation[cell].is_nan() && power[cell].is_nan();
            (utilisation[cell] >= BUSY_PERCENT || utilisation[cell].is_nan())
                && (signs.iter().any(|sign| *sign >= 1.0) || !needs_sign)
        };
        let active: Vec<usize> = (0..grid.cells).filter(|&cell| could_be_work(cell)).collect();
        let floors = [
            (&tensor, MIN_TENSOR),
            (&power, 1.0),
            (&fabric, MIN_FABRIC_BYTES),
            (&utilisation, BUSY_PERCENT),
        ];
        let working = floors
            .iter()
            .find_map(|(line, floor)| at_full_pace(line, &active, *floor, grid))
            .unwrap_or_default();
        let usual = |line: &[f64]| median(working.iter().map(|&cell| line[cell]));
        let [usual_tensor, usual_power, usual_fabric, usual_utilisation] =
            floors.map(|(line, floor)| {
                Some(usual(line)).filter(|level| *level >= floor).unwrap_or(f64::NAN)
            });

        let share_at = |cell: usize| {
            if working.is_empty() {
                let known = floors.iter().any(|(line, _)| !line[cell].is_nan());
                return if known { 0.0 } else { f64::NAN };
            }
            let above_rest = (power[cell] / usual_power - RESTING_POWER) / (1.0 - RESTING_POWER);
            let work =
                median([tensor[cell] / usual_tensor, above_rest, fabric[cell] / usual_fabric]);
            work.min(utilisation[cell] / usual_utilisation).clamp(0.0, 1.2)
        };
        // A checkpoint to object storage shows only as an upload.
        let outputs = [bytes_written(signals), signals.total(Field::NetworkSent)]
            .map(|line| ((4.0 * usual(&line)).max(MIN_CHECKPOINT_BYTES), line));
        Self {
            grid,
            share: (0..grid.cells).map(share_at).collect(),
            has_worked: !working.is_empty(),
            sees_hangs: signals.has(Field::Power)
                || signals.has(Field::Tensor)
                || !usual_fabric.is_nan(),
            writing: (0..grid.cells)
                .map(|cell| outputs.iter().any(|(heavy, line)| line[cell] >= *heavy))
                .collect(),
            utilisation: utilisation.clone(),
            measures: vec![
                ("utilisation", "%", usual_utilisation, utilisation),
                ("power", " W", usual_power, power),
                (
                    "tensor activity",
                    "%",
                    usual_tensor * 100.0,
                    tensor.iter().map(|share| share * 100.0).collect(),
                ),
                (
                    "fabric traffic",
                    " MB/s",
                    usual_fabric / 1e6,
                    fabric.iter().map(|bytes| bytes / 1e6).collect(),
                ),
            ],
        }
    }

    /// The cells for which the job has now been stopped.
    pub fn stop(&self) -> Option<Range<usize>> {
        let stop = last_run(self.grid.cells, 1, |cell| self.share[cell] < STOPPED)?;
        let resumed = self.share[stop.end..].iter().any(|share| *share >= STOPPED);
        (!resumed).then_some(stop.start..self.grid.cells)
    }

    /// The longest stop that the job came out of before `cell`, its start-up aside.
    pub fn longest_pause_before(&self, cell: usize) -> usize {
        let since_start = self.share[..cell]
            .iter()
            .copied()
            .skip_while(|share| *share < STOPPED || share.is_nan());
        let (mut longest, mut length) = (0, 0);
        for share in since_start {
            length = if share < STOPPED { length + 1 } else { 0 };
            longest = length.max(longest);
        }
        longest
    }

    /// The mean share, with checkpoints left out.
    pub fn pace(&self, cells: Range<usize>) -> f64 {
        mean(cells.filter(|&cell| !self.writing[cell]).map(|cell| self.share[cell]))
    }

    pub fn is_spinning(&self, cells: Range<usize>) -> bool {
        median(self.utilisation[cells].iter().copied()) >= SPINNING_PERCENT
    }
}

/// The median node's value, among the nodes that the job held at the time, while half of them report.
fn typical_node(signals: &JobSignals, field: Field, combine: fn(Vec<f64>) -> f64) -> Vec<f64> {
    let nodes = signals.by_node(signals.held(field), combine);
    let typical = |cell: usize| {
        let held = Vec::from_iter(
            nodes
                .iter()
                .filter(|(node, _)| signals.holdings.holds(node, None, cell))
                .map(|(_, line)| line[cell]),
        );
        let known = held.iter().filter(|value| !value.is_nan()).count();
        if known * 2 >= held.len() { median(held) } else { f64::NAN }
    };
    (0..signals.grid.cells).map(typical).collect()
}

/// The cells near the best level that the line held for a while, if that is above `floor`.
fn at_full_pace(line: &[f64], active: &[usize], floor: f64, grid: Grid) -> Option<Vec<usize>> {
    let known: Vec<usize> = active.iter().copied().filter(|&cell| !line[cell].is_nan()).collect();
    let levels = known
        .windows(grid.cells_in(WARM_UP_MS) + 1)
        .map(|cells| median(cells.iter().map(|&cell| line[cell])));
    let best = levels.reduce(f64::max).filter(|best| *best >= floor)?;
    Some(known.into_iter().filter(|&cell| line[cell] >= 0.8 * best).collect())
}

fn bytes_written(signals: &JobSignals) -> Vec<f64> {
    let cells = signals.grid.cells;
    let writes = signals.held(Field::NfsRequests).filter(|(_, part, _)| part.ends_with("WRITE"));
    let writes = across(&writes.map(|(_, _, line)| line).collect::<Vec<_>>(), cells, sum);
    let (nfs, disks) = (signals.total(Field::NfsWritten), signals.total(Field::DiskWritten));
    (0..cells)
        .map(|cell| sum([nfs[cell].max(writes[cell] * NFS_WRITE_BYTES), disks[cell]]))
        .collect()
}
