//! Each exporter's names and units for the things that triage, verdicts, reports and panels read.
//!
//! `catalog.json` has one entry for each [`Measurement`]. It maps each name to the factor that gives the entry's unit,
//! so a new spelling is one more name. The console's panels read the same file.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

/// OpenTelemetry adds it to a counter's name.
const COUNTER_SUFFIX: &str = "_total";
/// It adds these for a metric that has a unit.
const UNIT_SUFFIXES: [&str; 6] = ["_celsius", "_percent", "_ratio", "_watts", "_bytes", "_hertz"];
/// AMD's exporter takes any prefix. Queries look for the two usual ones.
const AMD_PREFIXES: [&str; 2] = ["", "amd_"];

/// A Slurm job goes by its id in this namespace, wherever a pod would go by its name.
pub const SLURM_NAMESPACE: &str = "slurm";

/// The id of the Slurm job that a series is about: by dcgm-exporter's label, the agent's, or AMD's.
pub fn slurm_job<'a>(label: impl Fn(&str) -> Option<&'a str>) -> Option<&'a str> {
    let of_amd = || label("gpu_id").and(label("job_id"));
    // Some epilogs write 0 for a GPU that is free.
    label("hpc_job").or_else(|| label("slurm_job_id")).or_else(of_amd).filter(|id| *id != "0")
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(strum::EnumCount))]
#[serde(rename_all = "snake_case")]
pub enum Measurement {
    GpuUtilization,
    EngineActivity,
    SmActivity,
    TensorActivity,
    MemoryActivity,
    MemoryUsed,
    MemoryFree,
    MemoryReserved,
    MemoryTotal,
    Bar1Used,
    Bar1Total,
    Power,
    SmClock,
    GpuTemperature,
    MemoryTemperature,
    ClockEventReasons,
    ThermalViolation,
    UncorrectableErrorsSinceReset,
    UncorrectableErrors,
    CorrectableErrors,
    DeferredErrors,
    UncorrectableRows,
    CorrectableRows,
    UncorrectablePages,
    CorrectablePages,
    RemapPending,
    RemapFailed,
    SramExceeded,
    LastXid,
    XidsInWindow,
    Xids,
    DcgmHealth,
    RecoveryAction,
    PcieReplays,
    PcieRecoveries,
    PcieWidth,
    NvlinkErrors,
    NvlinkRecoveries,
    AmdHealth,
    AmdEvent,
    BootTime,
    Uname,
    PortState,
    PortRate,
    PortDowned,
    PortErrors,
    PortSent,
    PortReceived,
    NfsRequests,
    NfsRequestTime,
    NfsResponseTime,
    NfsRetransmissions,
    NfsWritten,
    DiskWritten,
    DiskBusy,
    NetworkSent,
    NodeInfo,
    NodeLabels,
    NodeCondition,
    NodeUnschedulable,
    NodeTaint,
    NodeCapacity,
    PodInfo,
    PodResources,
    PodPhase,
    ContainerRestarts,
    Up,
    ProcessMemory,
    ProcessUtilization,
    ProcessCount,
    NcclRank,
    NcclTime,
    NcclBandwidth,
    NcclSuspectRank,
    Uptime,
    AgentInfo,
    AgentCondition,
    ComponentVersion,
    SlurmJob,
    SlurmDrained,
}

/// What the series of one name hold.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Spelling {
    pub measurement: Measurement,
    /// Turns a value into the unit of the measurement's entry.
    pub scale: f64,
    pub is_amd: bool,
    /// It is our own agent's name.
    pub is_agent: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    counter: bool,
    names: BTreeMap<String, f64>,
    /// Without their prefix. One that ends in `*` stands for all that start so.
    amd: BTreeMap<String, f64>,
    agent: BTreeMap<String, f64>,
}

#[derive(Default)]
struct Catalog {
    by_name: HashMap<String, Spelling>,
    amd_by_start: Vec<(String, Spelling)>,
    names: BTreeMap<Measurement, Vec<String>>,
    agent_names: BTreeMap<Measurement, (String, f64)>,
}

static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    let entries: BTreeMap<Measurement, Entry> =
        serde_json::from_str(include_str!("../catalog.json"))
            .expect("the catalog is built in and tested");
    let mut catalog = Catalog::default();
    for (measurement, entry) in entries {
        let names = catalog.names.entry(measurement).or_default();
        let own = entry.names.into_iter().map(|(name, scale)| (name, scale, false));
        for (name, scale, is_amd) in own.chain(entry.amd.into_iter().map(|(n, s)| (n, s, true))) {
            let spelling = Spelling { measurement, scale, is_amd, is_agent: false };
            if let Some(start) = name.strip_suffix('*') {
                catalog.amd_by_start.push((start.to_owned(), spelling));
                continue;
            }
            for prefix in if is_amd { &AMD_PREFIXES[..] } else { &[""] } {
                names.push(format!("{prefix}{name}"));
                if entry.counter && !name.ends_with(COUNTER_SUFFIX) {
                    names.push(format!("{prefix}{name}{COUNTER_SUFFIX}"));
                }
            }
            catalog.by_name.insert(name, spelling);
        }
        for (name, scale) in entry.agent {
            names.push(name.clone());
            catalog.by_name.insert(
                name.clone(),
                Spelling { measurement, scale, is_amd: false, is_agent: true },
            );
            catalog.agent_names.insert(measurement, (name, scale));
        }
    }
    catalog
});

/// An application's series may be named like AMD's. Its labels tell them apart.
pub fn identify(name: &str) -> Option<Spelling> {
    let exact = |name: &str| {
        let plain = || CATALOG.by_name.get(name.strip_suffix(COUNTER_SUFFIX)?);
        CATALOG.by_name.get(name).or_else(plain).copied()
    };
    // dcgm-exporter's field list says which fields are counters, so any of them may have gained the suffix.
    if name.starts_with("DCGM_") {
        let field = name.strip_suffix(COUNTER_SUFFIX).unwrap_or(name);
        return exact(
            UNIT_SUFFIXES.iter().find_map(|unit| field.strip_suffix(unit)).unwrap_or(field),
        );
    }
    exact(name).or_else(|| {
        let field = &name[name.rfind("pcie_").or_else(|| name.rfind("gpu_"))?..];
        let by_start = || CATALOG.amd_by_start.iter().find(|(start, _)| field.starts_with(start));
        exact(field).or_else(|| Some(by_start()?.1))
    })
}

/// The name under which the agent ships a measurement, and the factor that gives the entry's unit.
pub fn agent_name(measurement: Measurement) -> Option<(&'static str, f64)> {
    CATALOG.agent_names.get(&measurement).map(|(name, scale)| (name.as_str(), *scale))
}

/// The names to select these measurements by.
pub fn names(measurements: impl IntoIterator<Item = Measurement>) -> Vec<&'static str> {
    let each = measurements.into_iter().filter_map(|measurement| CATALOG.names.get(&measurement));
    each.flatten().map(String::as_str).collect()
}

pub fn all_names() -> impl Iterator<Item = &'static str> {
    CATALOG.names.values().flatten().map(String::as_str)
}

#[cfg(test)]
mod tests {
    use strum::EnumCount;

    use super::*;

    #[test]
    fn every_measurement_has_an_entry_and_every_name_leads_back_to_its_own() {
        assert_eq!(CATALOG.names.len(), Measurement::COUNT);
        for &measurement in CATALOG.names.keys() {
            for name in names([measurement]) {
                assert_eq!(identify(name).unwrap().measurement, measurement, "{name}");
            }
        }
    }

    #[test]
    fn names_are_known_with_any_exporters_prefix_suffix_and_unit() {
        let read = |name, value: f64| identify(name).map(|s| (s.measurement, value * s.scale));
        use Measurement::*;
        assert_eq!(read("DCGM_FI_DEV_GPU_UTIL_RATIO", 0.5), Some((GpuUtilization, 50.0)));
        assert_eq!(read("DCGM_FI_DEV_FB_USED_BYTES", 3145728.0), Some((MemoryUsed, 3.0)));
        assert_eq!(read("DCGM_FI_DEV_RETIRED_PENDING_total", 1.0), Some((RemapPending, 1.0)));
        assert_eq!(read("rocm_gpu_ecc_uncorrect_umc_total", 1.0), Some((UncorrectableErrors, 1.0)));
        assert_eq!(read("amd_pcie_replay_count_total", 1.0), Some((PcieReplays, 1.0)));
        assert_eq!(read("DCGM_FI_DEV_GPU_TEMP_celsius", 94.0), Some((GpuTemperature, 94.0)));
        assert_eq!(read("DCGM_FI_DEV_GPU_TEMP_LIMIT", 1.0), None);
    }
}
