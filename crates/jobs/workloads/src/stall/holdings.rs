//! Which nodes and GPUs a job held, and when. Nothing else is evidence.

use std::collections::BTreeMap;

use super::grid::Grid;
use crate::Placement;

pub struct Holdings<'a> {
    grid: Grid,
    /// Each pod, with the time until which it held its place.
    by_node: BTreeMap<&'a str, Vec<(&'a Placement, i64)>>,
}

impl<'a> Holdings<'a> {
    pub fn new(run: &[&'a Placement], grid: Grid) -> Self {
        let last_ms = run.iter().map(|pod| pod.to.0).max().unwrap_or_default();
        let is_over = run.iter().all(|pod| pod.has_ended());
        let mut by_node = BTreeMap::<_, Vec<_>>::new();
        for pod in run.iter().filter(|pod| !pod.node.is_empty()) {
            // Pods that end with the job hold on, so that what ended it can be seen.
            let has_left = pod.has_ended() && (!is_over || pod.to.0 < last_ms - 2 * grid.step_ms);
            by_node
                .entry(&*pod.node)
                .or_default()
                .push((*pod, if has_left { pod.to.0 } else { i64::MAX }));
        }
        Self { grid, by_node }
    }

    /// From and until when it held the GPU, or anything on the node.
    pub fn times(&self, node: &str, gpu: Option<&str>) -> impl Iterator<Item = (i64, i64)> {
        let pods = self.by_node.get(node).into_iter().flatten();
        let holders = pods.filter(move |(pod, _)| gpu.is_none_or(|gpu| pod.may_hold(gpu)));
        holders.map(|(pod, until_ms)| (pod.from.0, *until_ms))
    }

    pub fn holds(&self, node: &str, gpu: Option<&str>, cell: usize) -> bool {
        let time_ms = self.grid.time_of(cell);
        self.times(node, gpu).any(|(from_ms, until_ms)| from_ms <= time_ms && time_ms < until_ms)
    }

    /// Those that it holds at the end.
    pub fn nodes(&self) -> Vec<&'a str> {
        self.by_node
            .iter()
            .filter(|(_, pods)| pods.iter().any(|pod| pod.1 == i64::MAX))
            .map(|(node, _)| *node)
            .collect()
    }
}
