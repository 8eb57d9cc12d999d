//! What the controller sees of a node and its pods.

use std::collections::BTreeMap;

use model::time::MINUTE_MS;

use crate::Marks;

/// Health checks renew their conditions every 5 minutes.
const STALE_MS: i64 = 15 * MINUTE_MS;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Node {
    pub name: String,
    pub uid: String,
    pub boot_id: String,
    pub is_ready: bool,
    /// When `is_ready` last changed.
    pub ready_changed_ms: i64,
    /// Only those that take a node out of service, without their prefix.
    pub conditions: BTreeMap<String, Condition>,
    pub gpu_capacity: u32,
    pub allocatable_gpus: u32,
    pub supports_reset: bool,
    pub is_upgrading_driver: bool,
    pub marks: Marks,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Condition {
    /// `None` for Unknown.
    pub is_true: Option<bool>,
    pub heartbeat_ms: Option<i64>,
    /// Empty unless it is True.
    pub message: String,
}

impl Condition {
    fn value(&self, now_ms: i64) -> Option<bool> {
        self.is_true.filter(|_| self.heartbeat_ms.is_none_or(|ms| now_ms - ms < STALE_MS))
    }
}

impl Node {
    /// A check that has stopped shows neither a fault nor health.
    pub fn faults(&self, now_ms: i64) -> impl Iterator<Item = (&String, &Condition)> {
        self.conditions.iter().filter(move |(_, condition)| condition.value(now_ms) == Some(true))
    }

    pub fn has_fault(&self, now_ms: i64) -> bool {
        self.faults(now_ms).next().is_some()
    }

    /// The first condition that is True, or that is among `names` and has not been found False since `since_ms`.
    pub(crate) fn unclear<'a>(
        &'a self,
        names: &'a [String],
        since_ms: i64,
        now_ms: i64,
    ) -> Option<&'a String> {
        // Heartbeats have whole seconds.
        let is_clear = |it: &Condition| {
            it.value(now_ms) == Some(false) && it.heartbeat_ms.is_none_or(|ms| ms + 1000 > since_ms)
        };
        let still_true =
            self.conditions.iter().find(|(_, condition)| condition.is_true == Some(true));
        still_true
            .map(|(name, _)| name)
            .or(names.iter().find(|name| !self.conditions.get(*name).is_some_and(is_clear)))
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum PodKind {
    #[default]
    Workload,
    /// Nothing would start it again.
    Ownerless,
    /// A DaemonSet's, a static one, or one in a skipped namespace.
    Resident,
    /// One of the GPU Operator's that keeps the driver open.
    DriverClient,
    /// One of our repair and validation pods.
    Ours,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Pod {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub kind: PodKind,
    pub holds_gpus: bool,
    pub is_terminating: bool,
    pub end: Option<PodEnd>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PodEnd {
    /// `None` if it failed before its main container ended.
    pub exit_code: Option<i32>,
    pub message: String,
}

impl Pod {
    pub fn is_workload(&self) -> bool {
        self.end.is_none() && matches!(self.kind, PodKind::Workload | PodKind::Ownerless)
    }
}
