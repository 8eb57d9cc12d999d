//! What Slurm says of this node, from the output of its commands.

use std::collections::{BTreeMap, BTreeSet};

/// For `squeue`. It leaves out the fields that a user can fill with any text.
pub const JOB_FORMAT: &str = "%A|%T|%u|%P|%a";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct SlurmNode {
    /// Its `NodeName`, which need not be its hostname.
    pub name: String,
    /// Drained or draining. `None` while the controller does not answer.
    pub is_drained: Option<bool>,
    /// How many are allocated.
    pub gpus_used: usize,
    /// Those that run here, by id.
    pub jobs: BTreeMap<String, SlurmJob>,
}

/// A field is empty where it is not known.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SlurmJob {
    pub user: String,
    pub account: String,
    pub partition: String,
}

impl SlurmNode {
    /// From `scontrol --details show node`.
    pub fn new(name: &str, shown: &str) -> Self {
        let field = |start| shown.split_whitespace().find_map(|word| word.strip_prefix(start));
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
            is_drained: field("State=")
                .map(|state| state.split('+').any(|flag| flag.starts_with("DRAIN"))),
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
        text.lines().find_map(|line| match line.trim().splitn(5, '|').collect::<Vec<_>>()[..] {
            [own, "RUNNING", user, partition, account] if own == id => Some(Self {
                user: user.into(),
                partition: partition.into(),
                account: if account == "(null)" { String::new() } else { account.into() },
            }),
            _ => None,
        })
    }
}
