//! Runs the checks, and keeps each fault until a reading disproves it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::checks::{CHECKS, kernel};
use crate::context::{Context, Findings};
use crate::kmsg::Record;
use crate::readings::{AMD, Gpu, NVIDIA, Port, Reading, Readings};
use crate::{Settings, State, Vendor, fabric};

const MESSAGE_BYTES: usize = 400;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
pub enum Status {
    /// The node has the fault.
    True,
    False,
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Condition {
    /// With its prefix.
    #[serde(rename = "type")]
    pub name: String,
    pub status: Status,
    pub reason: String,
    pub message: String,
}

#[derive(Debug)]
pub struct Checker {
    settings: Settings,
    pub state: State,
    /// False for a Node that lacks the labels of GPU nodes. One that has had a GPU counts as a GPU node all the same.
    pub is_selected: bool,
    is_single_look: bool,
}

impl Checker {
    pub fn new(settings: Settings, state: State) -> Self {
        Self { settings, state, is_selected: true, is_single_look: false }
    }

    /// With no grace periods. Of a daemon's state it takes only the hardware that the node has had.
    pub fn for_single_look(settings: Settings, saved: State) -> Self {
        let mut state = State::default();
        state.baseline = saved.baseline;
        Self { settings, state, is_selected: true, is_single_look: true }
    }

    /// Returns whether a condition may change. Records may come again, as after a restart.
    pub fn observe_kernel(&mut self, record: &Record, now_ms: i64) -> bool {
        let boot = &mut self.state.boot;
        if !record.is_kernel || Some(record.sequence) <= boot.sequence {
            return false;
        }
        let settings = (!self.is_single_look).then_some(&self.settings);
        let time_ms = (record.uptime_us / 1000).min(now_ms);
        let is_event =
            kernel::observe(boot, &record.text, time_ms, &self.settings.ignored_xids, settings);
        if is_event {
            boot.sequence = Some(record.sequence);
        }
        is_event
    }

    /// Takes over a condition that is True on the Node and that the saved state does not know. `since_ms` is negative
    /// if it is from an earlier boot.
    pub fn inherit(&mut self, condition: Condition, since_ms: i64) {
        let Some(name) = condition.name.strip_prefix(&self.settings.prefix) else { return };
        if self.state.conditions.get(name).is_some_and(|own| own.status == Status::True) {
            return;
        }
        if since_ms >= 0 {
            self.state.boot.inherited_ms.insert(name.to_owned(), since_ms);
        }
        self.state.conditions.insert(name.to_owned(), condition);
    }

    /// The GPUs were reset at that uptime, which ends the earlier faults that a reset mends.
    pub fn note_reset(&mut self, time_ms: i64) {
        kernel::end_by_reset(&mut self.state.boot, |event| event.time_ms <= time_ms);
    }

    /// Gives each GPU the index that it first had in this boot.
    pub fn keep_indexes(&mut self, gpus: &mut Reading<Vec<Gpu>>) {
        let Reading::Read(gpus) = gpus else { return };
        for gpu in gpus.iter_mut().filter(|gpu| !gpu.uuid.is_empty()) {
            gpu.index = *self.state.boot.gpu_indexes.entry(gpu.uuid.clone()).or_insert(gpu.index);
        }
    }

    /// The ports that carry jobs' traffic.
    pub fn fabric_ports<'a>(&mut self, ports: &'a [Port]) -> Vec<&'a Port> {
        fabric::learn(&mut self.state.baseline, ports);
        fabric::select(&self.state.baseline, &self.own_settings(), ports)
    }

    fn own_settings(&self) -> Settings {
        if self.is_selected || self.state.baseline.vendor.is_some() {
            self.settings.clone()
        } else {
            self.settings.without_expected_hardware()
        }
    }

    /// Judging the same readings again changes nothing but what time changes.
    pub fn evaluate(&mut self, readings: &Readings, now_ms: i64) -> Vec<Condition> {
        let (vendor, fabric) = (self.vendor(readings), self.fabric_ports(readings.ports.items()));
        let settings = self.own_settings();
        let State { baseline, boot, conditions, .. } = &mut self.state;
        let mut earlier = std::mem::take(conditions);
        let mut since_ms = std::mem::take(&mut boot.since_ms);
        let mut judged = Vec::new();
        for check in CHECKS {
            if !self.settings.is_enabled(check.name)
                || check.vendor.is_some_and(|own| own != vendor)
            {
                continue;
            }
            let mut context = Context {
                name: check.name,
                readings,
                settings: &settings,
                fabric: &fabric,
                baseline,
                boot,
                now_ms,
                is_single_look: self.is_single_look,
                earlier_since_ms: since_ms.remove(check.name).unwrap_or_default(),
                findings: Findings::default(),
            };
            (check.run)(&mut context);
            let Context { findings, earlier_since_ms, .. } = context;
            // A source that fails now and then must not keep a fault from ever lasting.
            if (findings.is_incomplete || !findings.unreadable.is_empty())
                && !earlier_since_ms.is_empty()
            {
                let is_blind = findings.faults.is_empty() && findings.pending.is_empty();
                let kept = earlier_since_ms.into_iter().filter(|_| is_blind);
                boot.since_ms.entry(check.name.to_owned()).or_default().extend(kept);
            }
            let name = format!("{}{}", self.settings.prefix, check.name);
            let condition = conclude(name, check.reason, findings, earlier.remove(check.name));
            conditions.insert(check.name.to_owned(), condition.clone());
            judged.push(condition);
        }
        judged
    }

    /// It is remembered, since a node may lose all its GPUs.
    fn vendor(&mut self, readings: &Readings) -> Vendor {
        let has = |vendor| readings.pci.items().iter().any(|device| device.is_gpu_of(vendor));
        let known = &mut self.state.baseline.vendor;
        if has(NVIDIA) || !readings.nvidia.items().is_empty() {
            *known = Some(Vendor::Nvidia);
        } else if known.is_none() && (has(AMD) || !readings.kfd_topology.items().is_empty()) {
            *known = Some(Vendor::Amd);
        }
        // One setting covers a whole cluster, and must not turn off the checks of a node of the other vendor.
        let has_accelerators = |vendor| {
            readings.pci.items().iter().any(|it| it.is_gpu_of(vendor) && it.class != 0x0300)
        };
        let is_mistaken = |setting: &Vendor| match setting {
            Vendor::Amd => *known == Some(Vendor::Nvidia) && !has_accelerators(AMD),
            Vendor::Nvidia => *known == Some(Vendor::Amd) && has_accelerators(AMD),
        };
        self.settings
            .vendor
            .filter(|setting| !is_mistaken(setting))
            .or(*known)
            .unwrap_or(Vendor::Nvidia)
    }
}

fn conclude(
    name: String,
    fault: &str,
    findings: Findings,
    earlier: Option<Condition>,
) -> Condition {
    let Findings { faults, pending, unreadable, is_incomplete, applies } = findings;
    let is_disproved = pending.is_empty() && unreadable.is_empty() && !is_incomplete;
    let kept =
        earlier.filter(|earlier| is_incomplete || earlier.status == Status::True && !is_disproved);
    let (status, reason, messages) = match kept {
        _ if !faults.is_empty() => (Status::True, fault, faults),
        Some(earlier) => return Condition { name, ..earlier },
        None if !unreadable.is_empty() => (Status::Unknown, "Unreadable", unreadable),
        None if is_incomplete => (Status::Unknown, "Starting", vec!["not read yet".into()]),
        None if !pending.is_empty() => (Status::False, "Pending", pending),
        None if applies => (Status::False, "Healthy", vec!["no fault found".into()]),
        None => (Status::False, "Skipped", vec!["the node has nothing to check".into()]),
    };
    let mut message =
        Vec::from_iter(BTreeSet::from_iter(messages)).join("; ").replace(char::is_control, " ");
    if message.len() > MESSAGE_BYTES {
        message.truncate(message.floor_char_boundary(MESSAGE_BYTES - '…'.len_utf8()));
        message.push('…');
    }
    Condition { name, status, reason: reason.to_owned(), message }
}

/// The value that most of them have, the greatest if several do, and how many have it.
pub(crate) fn most_common<T: Ord>(values: impl IntoIterator<Item = T>) -> Option<(T, usize)> {
    let mut counts = BTreeMap::new();
    values.into_iter().for_each(|value| *counts.entry(value).or_default() += 1);
    counts.into_iter().max_by_key(|(_, count)| *count)
}
