//! What Slurm says of this node, from the output of its commands.

use std::collections::{BTreeMap, BTreeSet};

/// For `squeue`, with `SLURM_TIME_FORMAT=%s`. Only the last field can hold any text.
pub const JOB_FORMAT: &str = "%A|%T|%S|%u|%P|%a";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct SlurmNode {
    /// Its `NodeName`, which need not be its hostname.
    pub name: String,
    /// Drained, draining or set down. `None` while the controller does not answer.
    pub is_drained: Option<bool>,
    /// How many are allocated.
    pub gpus_used: usize,
    /// Those that run here, by id.
    pub jobs: BTreeMap<String, SlurmJob>,
}

/// A field is empty where it is not known.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SlurmJob {
    /// In Unix seconds.
    pub start_time: String,
    pub user: String,
    pub account: String,
    pub partition: String,
}

impl SlurmNode {
    /// From `scontrol --details show node`.
    pub fn new(name: &str, shown: &str) -> Self {
        let field = |start| shown.split_whitespace().find_map(|word| word.strip_prefix(start));
        // Slurm itself marks a node as down when it does not respond, which is a fault and no cordon.
        let is_closed = |state: &str| {
            let has = |flag| state.split('+').any(|own| own == flag);
            has("DRAIN") || has("FAIL") || has("DOWN") && !has("NOT_RESPONDING")
        };
        // Such as `gpu:h100:3(IDX:0,2-3),shard:0`.
        let count = |gres: &str| {
            gres.strip_prefix("gpu:")?
                .split("(IDX")
                .next()?
                .rsplit(':')
                .next()?
                .parse::<usize>()
                .ok()
        };
        Self {
            name: name.to_owned(),
            is_drained: field("State=").map(is_closed),
            gpus_used: field("GresUsed=").unwrap_or_default().split(',').filter_map(count).sum(),
            jobs: BTreeMap::new(),
        }
    }

    /// The job that has all of the node's `gpus`, whether or not it uses them.
    pub(crate) fn sole_job(&self, gpus: usize) -> Option<&String> {
        self.jobs.keys().next().filter(|_| self.jobs.len() == 1 && self.gpus_used == gpus)
    }
}

/// From `scontrol listpids`.
pub fn listed_jobs(text: &str) -> BTreeSet<String> {
    let id = |line: &str| Some(line.split_whitespace().nth(1)?.parse::<u32>().ok()?.to_string());
    text.lines().filter_map(id).collect()
}

impl SlurmJob {
    /// From `squeue`, if it runs. For an array's id, that also lists its other tasks.
    pub fn running(id: &str, text: &str) -> Option<Self> {
        text.lines().find_map(|line| match line.trim().splitn(6, '|').collect::<Vec<_>>()[..] {
            [own, "RUNNING", start_time, user, partition, account] if own == id => Some(Self {
                start_time: start_time.into(),
                user: user.into(),
                partition: partition.into(),
                account: if account == "(null)" { String::new() } else { account.into() },
            }),
            _ => None,
        })
    }
}
