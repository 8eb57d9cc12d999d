//! One check for each condition. `faults`' table of conditions says what each means, and whether it may cordon.

mod amd;
mod host;
pub mod kernel;
mod network;
mod nic;
mod nvidia;
mod pci;
mod rdma;
mod storage;

use crate::Vendor::{self, Amd, Nvidia};
use crate::context::Context;

pub struct Check {
    pub name: &'static str,
    /// The condition's reason while it is True.
    pub reason: &'static str,
    /// Another name by which settings turn it on or off, together with others.
    pub group: Option<&'static str>,
    pub vendor: Option<Vendor>,
    pub is_default: bool,
    pub run: fn(&mut Context),
}

const fn on(name: &'static str, reason: &'static str, run: fn(&mut Context)) -> Check {
    Check { name, reason, group: None, vendor: None, is_default: true, run }
}

const fn off(name: &'static str, reason: &'static str, run: fn(&mut Context)) -> Check {
    Check { is_default: false, ..on(name, reason, run) }
}

impl Check {
    const fn of(self, vendor: Vendor) -> Self {
        Self { vendor: Some(vendor), ..self }
    }

    const fn group(self, group: &'static str) -> Self {
        Self { group: Some(group), ..self }
    }
}

#[rustfmt::skip]
pub const CHECKS: &[Check] = &[
    on("GpuXid", "XidError", nvidia::xid).of(Nvidia),
    on("GpuCount", "GpuMissing", nvidia::count).of(Nvidia),
    on("GpuBus", "FallenOffBus", nvidia::bus).of(Nvidia),
    on("GpuDriverHang", "DriverHung", nvidia::driver_hang).of(Nvidia),
    on("GpuRecoveryAction", "RecoveryRequired", nvidia::recovery_action).of(Nvidia),
    on("GpuEcc", "EccErrors", nvidia::ecc).of(Nvidia),
    on("GpuRowRemap", "RemapPendingOrFailed", nvidia::row_remap).of(Nvidia),
    on("DcgmHealth", "HealthWatchFailed", nvidia::dcgm_health).of(Nvidia),
    on("GpuFabricMgr", "NvswitchFault", nvidia::fabric_manager).of(Nvidia),
    on("GpuFabricRegistration", "NotRegistered", nvidia::fabric_registration).of(Nvidia),
    on("NvlinkSpeed", "LinkDegraded", nvidia::nvlinks).of(Nvidia),
    on("GpuPcie", "LinkNarrow", pci::nvidia_links).of(Nvidia),
    on("GpuPowerBrake", "BrakeAsserted", nvidia::power_brake).of(Nvidia),
    on("GpuThermal", "Throttled", nvidia::throttling).of(Nvidia),
    on("GpuRawTemp", "TooHot", nvidia::temperature).of(Nvidia),

    on("amd-GpuCount", "GpuMissing", amd::count).of(Amd),
    on("amd-Kfd", "KfdUnusable", amd::kfd).of(Amd),
    on("amd-KfdDeadlock", "DriverDeadlocked", amd::deadlock).of(Amd),
    on("amd-GpuDriver", "DriverFailed", amd::driver).of(Amd),
    on("amd-GpuDriverWarn", "HangOrReset", amd::hangs).of(Amd),
    on("amd-GpuEcc", "EccErrors", amd::ecc).of(Amd),
    on("amd-GpuBadPages", "BadPages", amd::bad_pages).of(Amd),
    on("amd-GpuPcie", "LinkNarrow", pci::amd_links).of(Amd),
    on("amd-Xgmi", "PeerUnreachable", amd::xgmi).of(Amd),
    off("amd-GpuThermal", "TooHot", amd::temperature).of(Amd),
    on("amd-DevicePlugin", "PluginMissing", amd::device_plugin).of(Amd),
    on("amd-RdmaLinkFlap", "LinkFlapping", nic::ionic_flaps).of(Amd).group("ionicKmsg"),
    on("amd-RdmaCounters", "TransportErrors", rdma::ionic_counters).of(Amd),

    on("RdmaLink", "LinkDownOrDegraded", rdma::links).group("ibPortState"),
    on("RdmaLinkFlapping", "LinkFlapping", rdma::flapping),
    on("RdmaNicCount", "AdapterMissing", rdma::count),
    on("RdmaCounters", "LinkErrors", rdma::counters),
    on("RdmaDeviceNodes", "DeviceNodeMissing", rdma::device_nodes),
    on("EfaCounters", "PacketsLost", rdma::efa_counters),
    off("RdmaGidLayout", "GidMoved", rdma::gid_layout),
    off("RoceMtu", "MtuLowOrUnequal", rdma::mtu),
    off("RdmaReachability", "PeersUnreachable", network::reachability),
    off("RdmaMeshFault", "RailUnreachable", network::mesh).group("rdmaReachability"),

    off("RdmaEffectiveBer", "BitErrors", nic::bit_errors).of(Nvidia).group("mlxlinkPhy"),
    off("RdmaModuleTemp", "ModuleTooHot", nic::module_temperature).of(Nvidia).group("mlxlinkPhy"),
    off("RdmaOpticFault", "OpticFault", nic::optics).of(Nvidia).group("mlxlinkPhy"),
    on("Mlx5PciPower", "InsufficientPower", nic::mlx5_faults).of(Nvidia).group("mlx5Kmsg"),
    on("Mlx5PortModule", "ModuleError", nic::mlx5_warnings).of(Nvidia).group("mlx5Kmsg"),
    on("HcaFatal", "AdapterFailed", nic::mlx5_faults).of(Nvidia),
    off("Mlx5AccessReg", "RegisterAccessFailed", nic::mlx5_warnings).of(Nvidia),
    off("NicFwConfig", "SettingsDiffer", nic::firmware_settings).of(Nvidia),
    off("NicFwConfigPending", "ChangeQueued", nic::firmware_changes).of(Nvidia).group("nicFwConfig"),

    on("PcieLink", "LinkNarrow", pci::other_links),
    on("PcieAcs", "RedirectEnabled", pci::acs),
    off("PcieAer", "BusErrors", pci::aer),

    on("KernelModules", "ModuleMissing", host::modules),
    off("NumaTopology", "LayoutChanged", host::numa),
    off("CrashBurst", "ProgramsCrashing", host::crashes),
    on("HostLimits", "NearLimit", host::limits),
    on("HostClock", "ClockWrong", host::clock),

    on("NvmeWear", "DriveFailing", storage::drives),
    on("NvmeRaidMount", "ArrayOrMountFailed", storage::arrays),
    off("MountHealth", "MountMissing", storage::mounts),
    off("NfsHealth", "NfsUnresponsive", storage::nfs),

    on("NetLinkCarrier", "NoCarrier", network::carrier),
    on("DnsResolution", "LookupFailed", network::node_dns),
    on("PodNetworkDns", "LookupFailed", network::pod_dns),
    on("EgressHttps", "TargetsUnreachable", network::https),
];

/// Of every condition that the agent can set, without the prefix.
pub fn condition_names() -> impl Iterator<Item = &'static str> {
    CHECKS.iter().map(|check| check.name)
}
