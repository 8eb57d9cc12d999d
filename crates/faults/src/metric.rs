//! The series that triage reads. `metric_catalog` knows their names.

use metric_catalog::Spelling;
use model::Labels;
use serde::{Deserialize, Serialize};

/// In order of exporter: the GPU's, node-exporter, the agent alone, kube-state-metrics and the scraper. The agent also
/// sends those of the first two.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    /// Read only to learn that the GPU reports, and which pod has it.
    GpuPulse,
    Utilization,
    GpuTemperature,
    MemoryTemperature,
    AmdTemperature,
    Uncorrectable,
    Correctable,
    UncorrectableRows,
    CorrectableRows,
    RemapPending,
    RemapFailed,
    SramExceeded,
    UncorrectablePages,
    CorrectablePages,
    LastXid,
    XidWindow,
    XidTotal,
    DcgmHealth,
    RecoveryAction,
    ClockReasons,
    ThermalViolation,
    PcieReplays,
    PcieRecoveries,
    PcieWidth,
    NvlinkErrors,
    NvlinkRecoveries,
    AmdHealth,
    AmdDeferred,
    AmdEvent,

    BootTime,
    Uname,
    PortState,
    PortRate,
    PortDowned,
    PortErrors,

    Uptime,
    AgentInfo,
    Version,
    AgentCondition,
    Drained,

    NodeInfo,
    NodeLabels,
    Condition,
    Unschedulable,
    Taint,
    GpuCapacity,
    PodInfo,
    PodGpus,
    PodFinished,

    Up,
}

pub(crate) fn is_of_amd(spelling: Spelling, labels: &Labels) -> bool {
    spelling.is_amd || spelling.is_agent && labels.get("vendor") == Some("amd")
}

impl Metric {
    pub fn of(labels: &Labels) -> Option<Self> {
        Self::of_spelling(metric_catalog::identify(labels.name())?, labels)
    }

    pub(crate) fn of_spelling(spelling: Spelling, labels: &Labels) -> Option<Self> {
        use metric_catalog::Measurement as M;
        let names_a_gpu = |(label, _): (&str, &str)| {
            ["gpu_id", "gpu_uuid", "serial_number"].iter().any(|id| id.eq_ignore_ascii_case(label))
        };
        let counts_gpus = || {
            labels.get("resource").is_some_and(|resource| {
                resource.ends_with("_gpu") || resource.starts_with("nvidia_com_mig")
            })
        };
        let is_amd = is_of_amd(spelling, labels);
        Some(match spelling.measurement {
            _ if spelling.is_amd && !labels.iter().any(names_a_gpu) => return None,
            M::GpuUtilization => Self::Utilization,
            M::MemoryUsed if !is_amd => Self::GpuPulse,
            M::Power if is_amd => Self::GpuPulse,
            M::GpuTemperature | M::MemoryTemperature if is_amd => Self::AmdTemperature,
            M::GpuTemperature => Self::GpuTemperature,
            M::MemoryTemperature => Self::MemoryTemperature,
            M::UncorrectableErrorsSinceReset | M::UncorrectableErrors => Self::Uncorrectable,
            M::CorrectableErrors => Self::Correctable,
            M::DeferredErrors => Self::AmdDeferred,
            M::UncorrectableRows => Self::UncorrectableRows,
            M::CorrectableRows => Self::CorrectableRows,
            M::UncorrectablePages => Self::UncorrectablePages,
            M::CorrectablePages => Self::CorrectablePages,
            M::RemapPending => Self::RemapPending,
            M::RemapFailed => Self::RemapFailed,
            M::SramExceeded => Self::SramExceeded,
            M::LastXid => Self::LastXid,
            M::XidsInWindow => Self::XidWindow,
            M::Xids => Self::XidTotal,
            M::DcgmHealth => Self::DcgmHealth,
            M::RecoveryAction => Self::RecoveryAction,
            M::ClockEventReasons => Self::ClockReasons,
            M::ThermalViolation => Self::ThermalViolation,
            M::PcieReplays => Self::PcieReplays,
            M::PcieRecoveries => Self::PcieRecoveries,
            M::PcieWidth => Self::PcieWidth,
            M::NvlinkErrors => Self::NvlinkErrors,
            M::NvlinkRecoveries => Self::NvlinkRecoveries,
            M::AmdHealth => Self::AmdHealth,
            M::AmdEvent => Self::AmdEvent,
            M::BootTime => Self::BootTime,
            M::Uname => Self::Uname,
            M::PortState => Self::PortState,
            M::PortRate => Self::PortRate,
            M::PortDowned => Self::PortDowned,
            M::PortErrors => Self::PortErrors,
            M::Uptime => Self::Uptime,
            M::AgentInfo => Self::AgentInfo,
            M::ComponentVersion => Self::Version,
            M::AgentCondition => Self::AgentCondition,
            M::SlurmDrained => Self::Drained,
            M::NodeInfo => Self::NodeInfo,
            M::NodeLabels => Self::NodeLabels,
            M::NodeCondition => Self::Condition,
            M::NodeUnschedulable => Self::Unschedulable,
            M::NodeTaint => Self::Taint,
            M::PodInfo => Self::PodInfo,
            M::Up => Self::Up,
            M::NodeCapacity if counts_gpus() => Self::GpuCapacity,
            M::PodResources if counts_gpus() => Self::PodGpus,
            M::PodPhase if matches!(labels.get("phase"), Some("Succeeded" | "Failed")) => {
                Self::PodFinished
            }
            _ => return None,
        })
    }

    pub(crate) fn is_counter(self) -> bool {
        matches!(
            self,
            Self::Uncorrectable
                | Self::Correctable
                | Self::UncorrectableRows
                | Self::CorrectableRows
                | Self::UncorrectablePages
                | Self::CorrectablePages
                | Self::AmdDeferred
                | Self::XidTotal
                | Self::ThermalViolation
                | Self::PcieReplays
                | Self::PcieRecoveries
                | Self::NvlinkErrors
                | Self::NvlinkRecoveries
                | Self::PortDowned
                | Self::PortErrors
        )
    }

    /// A gauge whose changes matter, where for the others zero is the normal value.
    pub(crate) fn is_level(self) -> bool {
        matches!(self, Self::LastXid | Self::AmdEvent | Self::PcieWidth | Self::PortRate)
    }

    /// A gauge whose brief excursions mean nothing.
    pub(crate) fn needs_to_last(self) -> bool {
        matches!(
            self,
            Self::ClockReasons
                | Self::GpuTemperature
                | Self::MemoryTemperature
                | Self::AmdTemperature
        )
    }
}
