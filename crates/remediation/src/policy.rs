//! What the customer allows.

use std::collections::{BTreeMap, BTreeSet};

use faults::Blame;
use model::time::{HOUR_MS, MINUTE_MS};

use crate::Action;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::Display)]
#[strum(ascii_case_insensitive)]
pub enum Mode {
    /// Somebody else repairs the node.
    Provider,
    InCluster,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::Display)]
#[strum(ascii_case_insensitive, serialize_all = "camelCase")]
pub enum DrainPolicy {
    Auto,
    AskApproval,
    /// It waits until the node empties.
    Never,
}

/// Of a pool's nodes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Share {
    Nodes(usize),
    /// Rounded down, and at least one node.
    Percent(usize),
}

impl Share {
    pub fn of(self, nodes: usize) -> usize {
        match self {
            Self::Nodes(count) => count,
            Self::Percent(0) => 0,
            Self::Percent(percent) => (nodes * percent / 100).max(1),
        }
    }
}

impl std::str::FromStr for Share {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let share = match text.strip_suffix('%') {
            Some(number) => {
                number.trim().parse().ok().filter(|percent| *percent <= 100).map(Self::Percent)
            }
            None => text.parse().ok().map(Self::Nodes),
        };
        share.ok_or("give a number of nodes, or a share such as 10%")
    }
}

/// What is done about one condition.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Rule {
    pub action: Action,
    /// A provider cannot mend it.
    pub is_configuration: bool,
    /// Whether the node is drained even for the provider.
    pub drain: bool,
    pub cool_ms: i64,
    pub hold_after_reboot_ms: i64,
}

impl Rule {
    /// By triage's table. One that it does not know gets a reboot.
    pub fn of(condition: &str) -> Self {
        let known = faults::condition(condition);
        let action = match known.map(|known| known.action) {
            Some(faults::Action::ResetGpu) => Action::ResetGpu,
            Some(faults::Action::RebootNode) | None => Action::Reboot,
            Some(_) => Action::Person,
        };
        let is_configuration = known.is_some_and(|known| known.blame == Blame::Configuration);
        let rule = Self { action, is_configuration, ..Self::default() };
        match condition {
            "GpuRawTemp" | "RdmaModuleTemp" | "amd-GpuThermal" => {
                Self { action: Action::Cool, drain: true, cool_ms: HOUR_MS, ..rule }
            }
            // An Xid that needs more also sets another condition, or outlasts the reset.
            "GpuXid" => Self { action: Action::ResetGpu, ..rule },
            "RdmaLinkFlapping" => {
                Self { action: Action::Reboot, hold_after_reboot_ms: 20 * MINUTE_MS, ..rule }
            }
            _ => rule,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Policy {
    /// Without it, nothing starts, and what has started is released.
    pub remediates: bool,
    pub mode: Mode,
    pub drain: DrainPolicy,
    pub actions: BTreeSet<Action>,
    pub has_redfish: bool,
    pub has_webhook: bool,
    pub max_unavailable: Share,
    /// For each node and day. Power cycles count as reboots.
    pub max_reboots: usize,
    pub hold_ms: i64,
    pub takes_proposals: bool,
    pub takes_approvals: bool,
    /// By the condition's name, where it differs from [`Rule::of`]. `None` leaves the condition alone.
    pub rules: BTreeMap<String, Option<Rule>>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            remediates: true,
            mode: Mode::Provider,
            drain: DrainPolicy::Auto,
            actions: Action::ALL.into(),
            has_redfish: false,
            has_webhook: false,
            max_unavailable: Share::Percent(10),
            max_reboots: 2,
            hold_ms: 5 * MINUTE_MS,
            takes_proposals: false,
            takes_approvals: false,
            rules: BTreeMap::new(),
        }
    }
}

impl Policy {
    /// `None` unless the condition takes a node out of service.
    pub fn rule(&self, condition: &str) -> Option<Rule> {
        let by_table = || {
            faults::condition(condition)
                .filter(|known| known.may_cordon)
                .map(|_| Rule::of(condition))
        };
        self.rules.get(condition).copied().unwrap_or_else(by_table)
    }
}
