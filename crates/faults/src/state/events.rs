//! Turns Kubernetes's events about a node into its history.

use model::wire::Event;

use super::clock::{AHEAD_MS, LATE_MS};
use super::kernel_log::Line;
use super::node::{CONDITION_LOST, Node};
use crate::catalog::Cause;
use crate::incidents::EvidenceSource;
use crate::kernel::prefix::LineTime;
use crate::kernel::{self, Message, Observation};
use crate::metric::Metric;

/// node-problem-detector's and the kubelet's reasons for faults that no kernel rule reads.
const PROBLEM_EVENTS: &[&str] = &[
    "KernelOops",
    "TaskHung",
    "DockerHung",
    "Ext4Error",
    "IOError",
    "MemoryReadError",
    "FilesystemIsReadOnly",
    "CperHardwareErrorRecoverable",
    "CperHardwareErrorFatal",
];

impl Node {
    pub fn event(&mut self, event: &Event, arrived_ms: i64) {
        let stamp_ms = event.time_ns / 1_000_000;
        let time_ms = stamp_ms.min(arrived_ms + AHEAD_MS);
        // Events are listed again and again, and each time such a one would seem to have just happened.
        let is_ahead = stamp_ms > arrived_ms + LATE_MS;
        self.dirty |= !std::mem::replace(&mut self.has_events, true);
        let mut set = |metric, detail, value| {
            self.tracks.entry(metric, 0, detail).map(|track| track.insert((time_ms, value)));
        };
        match event.reason.as_str() {
            "NodeNotReady" => set(Metric::Condition, "Ready", CONDITION_LOST),
            "NodeReady" | "Rebooted" if is_ahead => return,
            "NodeReady" => set(Metric::Condition, "Ready", 0.0),
            "NodeNotSchedulable" => set(Metric::Unschedulable, "", 1.0),
            "NodeSchedulable" => set(Metric::Unschedulable, "", 0.0),
            "Rebooted" => self.boots.rebooted_event(time_ms),
            "RemovingNode" | "DeletingNode" | "ScaleDown" | "DisruptionTerminating" => {
                self.deleted_ms = self.deleted_ms.max(Some(time_ms));
            }
            _ if event.r#type == "Warning" => self.warning_event(event, arrived_ms),
            _ => return,
        }
        self.dirty = true;
    }

    fn warning_event(&mut self, event: &Event, arrived_ms: i64) {
        let reason = kernel::clip(&event.reason);
        let text = format!("{reason}: {}", kernel::clip(&event.message));
        let observation = match kernel::parse(&text) {
            Some(Message::Observed(seen) | Message::Counted(seen, _)) => seen,
            _ if reason.contains("OOM") => Observation::new(Cause::new("oom.kill"), None),
            _ if PROBLEM_EVENTS.contains(&reason) => {
                Observation::new(Cause::named("event.problem", reason), None)
            }
            _ => Observation::new(Cause::named("event.notice", reason), None),
        };
        let line_time = LineTime::unstamped(event.time_ns / 1000);
        self.kernel.add(
            observation,
            Line {
                text: &text,
                source: EvidenceSource::Event,
                line_time,
                arrived_ms: Some(arrived_ms),
                weight: 1,
            },
        );
    }
}
