//! What the checks remember. The agent saves it, so that a restart forgets no fault.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Condition, Vendor};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// The firmware's name for the machine.
    machine: String,
    pub(crate) baseline: Baseline,
    pub(crate) boot: BootHistory,
    /// As they were last judged, by their names without the prefix.
    pub(crate) conditions: BTreeMap<String, Condition>,
}

impl State {
    /// Keeps what still holds. A disk may move to another machine, and an image may be cloned with its state.
    pub fn resume(mut self, machine: &str, boot_id: &str) -> Self {
        if self.machine != machine {
            self = Self { machine: machine.to_owned(), ..Self::default() };
        }
        if self.boot.id != boot_id {
            self.boot = BootHistory { id: boot_id.to_owned(), ..BootHistory::default() };
        }
        self
    }

    pub fn reset_baseline(&mut self) {
        self.baseline = Baseline::default();
    }
}

/// The best that the node's hardware has been. It is keyed by PCI address where it can be, since names can change.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Baseline {
    pub vendor: Option<Vendor>,
    pub gpus: usize,
    pub nvlinks: BTreeMap<String, usize>,
    /// Those that have been active.
    pub ports: BTreeMap<String, KnownPort>,
    pub interfaces_with_carrier: BTreeSet<String>,
    pub numa: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct KnownPort {
    pub name: String,
    pub address: Option<String>,
    pub is_infiniband: bool,
    pub gbps: f64,
}

/// Times are uptimes, so none of this outlives a boot.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct BootHistory {
    pub id: String,
    /// Of the last kernel record that made an event.
    pub sequence: Option<u64>,
    /// These three are by condition, and then by what is wrong.
    pub since_ms: BTreeMap<String, BTreeMap<String, i64>>,
    pub counters: BTreeMap<String, BTreeMap<String, Counter>>,
    pub events: BTreeMap<String, Vec<Event>>,
    /// When each condition that was taken over from the Node became True.
    pub inherited_ms: BTreeMap<String, i64>,
    /// By UUID. NVML numbers the GPUs afresh once one is gone.
    pub gpu_indexes: BTreeMap<String, u32>,
    pub gid_indexes: BTreeMap<String, u32>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Counter {
    pub last: u64,
    /// When it grew, and by how much.
    pub rises: Vec<(i64, u64)>,
}

/// A kernel line that a check counts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Event {
    pub time_ms: i64,
    /// The device or program.
    pub subject: String,
    pub text: String,
    /// A reset of the GPU ends it.
    pub needs_reset: bool,
}
