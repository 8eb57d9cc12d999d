//! What the agent read from a node, as plain data. A field that could not be read is `None`.

use std::collections::{BTreeMap, BTreeSet};

pub use metric_catalog::Measurement;
use serde::{Deserialize, Serialize};

use crate::processes::GpuProcess;
use crate::slurm::SlurmNode;

pub const NVIDIA: u32 = 0x10de;
pub const AMD: u32 = 0x1002;

/// What came of reading one source.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Reading<T> {
    /// The node has no such thing.
    #[default]
    Absent,
    /// It has not been read yet.
    Pending,
    Unreadable(String),
    TimedOut,
    Read(T),
}

impl<T> Reading<T> {
    pub fn get(&self) -> Option<&T> {
        match self {
            Self::Read(value) => Some(value),
            _ => None,
        }
    }

    pub fn and_then<U>(self, next: impl FnOnce(T) -> Reading<U>) -> Reading<U> {
        match self {
            Self::Absent => Reading::Absent,
            Self::Pending => Reading::Pending,
            Self::Unreadable(cause) => Reading::Unreadable(cause),
            Self::TimedOut => Reading::TimedOut,
            Self::Read(value) => next(value),
        }
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Reading<U> {
        self.and_then(|value| Reading::Read(change(value)))
    }
}

impl<T> Reading<Vec<T>> {
    /// Empty unless it was read.
    pub fn items(&self) -> &[T] {
        self.get().map_or(&[], Vec::as_slice)
    }
}

/// The result of trying something, such as a lookup, by what was tried.
pub type Attempts = BTreeMap<String, Result<(), String>>;

#[derive(Debug, Clone, Default)]
pub struct Readings {
    pub is_virtual_machine: bool,
    pub kernel_release: Option<String>,
    pub kernel_log: Reading<()>,
    pub modules: Reading<BTreeSet<String>>,
    pub pci: Reading<Vec<PciDevice>>,
    pub nvidia: Reading<Vec<Gpu>>,
    /// The driver is being reset or upgraded, so it is left alone.
    pub is_driver_released: bool,
    pub dcgm_health: Reading<Result<(), String>>,
    pub amd: Reading<Vec<Gpu>>,
    pub kfd_topology: Reading<Vec<KfdNode>>,
    /// Of opening `/dev/kfd`.
    pub kfd_device: Reading<Result<(), String>>,
    /// The Node's allocatable `amd.com/gpu`.
    pub allocatable_amd_gpus: Reading<u64>,
    pub ports: Reading<Vec<Port>>,
    /// The RDMA devices that have a `uverbs` node, and those that have a `umad` node.
    pub verbs_devices: Reading<BTreeSet<String>>,
    pub mad_devices: Reading<BTreeSet<String>>,
    /// By device.
    pub physical_links: Reading<BTreeMap<String, Reading<PhysicalLink>>>,
    pub firmware_settings: Reading<BTreeMap<String, Reading<Vec<FirmwareSetting>>>>,
    /// By network interface, whether any peer answered on it.
    pub rails: Reading<BTreeMap<String, bool>>,
    pub interfaces: Reading<Vec<Interface>>,
    pub tasks: Reading<Tasks>,
    /// The CPUs of each NUMA node.
    pub numa: Reading<BTreeMap<String, String>>,
    /// How far the node's clock is ahead of the backend's.
    pub clock_offset_ms: Reading<i64>,
    pub drives: Reading<BTreeMap<String, Reading<Result<SmartLog, String>>>>,
    /// The text of `/proc/mdstat`, and that of `/etc/fstab`.
    pub mdstat: Reading<String>,
    pub fstab: Reading<String>,
    pub mounts: Reading<Vec<Mount>>,
    pub nfs: Reading<Attempts>,
    pub node_dns: Reading<Attempts>,
    pub pod_dns: Reading<Attempts>,
    pub https: Reading<Attempts>,
    pub slurm: Reading<SlurmNode>,
}

#[derive(Debug, Clone, Default)]
pub struct PciDevice {
    /// Such as `0000:3b:00.0`.
    pub address: String,
    /// The bridge above it.
    pub parent: Option<String>,
    pub vendor: u32,
    pub device: u32,
    /// Its class and subclass.
    pub class: u32,
    pub driver: Option<String>,
    /// Its configuration space reads as all ones.
    pub is_unresponsive: bool,
    /// The current width and the greatest. Absent if it has no link.
    pub link: Reading<(u32, u32)>,
    /// Of a bridge: whether ACS sends peer-to-peer traffic up to the root complex.
    pub redirects: Reading<bool>,
    /// The totals of correctable errors and of the others.
    pub aer: Option<(u64, u64)>,
}

impl PciDevice {
    /// A card that is passed on to a virtual machine is not this node's to use.
    pub fn is_gpu_of(&self, vendor: u32) -> bool {
        self.vendor == vendor
            && (self.class >> 8 == 0x03 || self.class == 0x1200)
            && !self.driver.as_ref().is_some_and(|driver| driver.contains("vfio"))
    }

    pub fn is_gpu(&self) -> bool {
        self.is_gpu_of(NVIDIA) || self.is_gpu_of(AMD)
    }

    pub fn is_nvswitch(&self) -> bool {
        self.vendor == NVIDIA && self.class == 0x0680
    }

    pub fn is_nvme(&self) -> bool {
        self.class == 0x0108
    }
}

/// By the unit of each measurement's entry in the catalog. One that the card lacks is left out, and one that failed to
/// read is `None`.
pub type Values = BTreeMap<Measurement, Option<f64>>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Gpu {
    pub index: u32,
    /// Empty if the GPU is lost.
    pub uuid: String,
    pub address: String,
    pub model: String,
    pub serial: String,
    pub driver: String,
    pub vbios: String,
    pub is_lost: bool,
    pub values: Values,
    /// The highest temperature that the card is meant to run at.
    pub max_celsius: Option<f64>,
    /// The speed of each NVLink that is up, in MB/s, or 0 if that is not known.
    pub nvlinks: Reading<Vec<u64>>,
    /// Whether it has joined the NVLink fabric.
    pub fabric: Reading<Result<(), String>>,
    /// `None` unless MIG is on.
    pub instances: Option<Vec<MigInstance>>,
    /// Of an AMD GPU, the flag of each bad page: `R` is retired, `P` pending and `F` failed.
    pub bad_pages: Reading<String>,
    pub processes: Vec<GpuProcess>,
}

impl Gpu {
    pub fn name(&self) -> String {
        format!("GPU {}", self.index)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct MigInstance {
    pub id: u32,
    /// Such as `3g.40gb`.
    pub profile: String,
    pub values: Values,
}

/// A GPU in KFD's topology, or a partition of one.
#[derive(Debug, Clone, Default)]
pub struct KfdNode {
    pub id: u64,
    /// Shared by the partitions of one GPU.
    pub gpu: u64,
    /// 0 outside a hive.
    pub hive: u64,
    pub xgmi_peers: Vec<u64>,
}

/// A port of an RDMA device. Virtual functions are left out.
#[derive(Debug, Clone, Default)]
pub struct Port {
    pub device: String,
    pub number: u32,
    pub address: Option<String>,
    pub model: String,
    pub board: String,
    pub firmware: String,
    /// `InfiniBand` or `Ethernet`.
    pub link_layer: String,
    pub state: Option<u32>,
    pub physical_state: Option<u32>,
    pub gbps: Option<f64>,
    pub interface: Option<String>,
    /// By the names of their files. They are read only for fabric ports.
    pub counters: Reading<BTreeMap<String, u64>>,
    /// Of the first routable RoCE v2 GID.
    pub gid_index: Option<u32>,
}

impl Port {
    pub const ACTIVE: u32 = 4;
    pub const LINK_UP: u32 = 5;

    pub fn name(&self) -> String {
        format!("{}/{}", self.device, self.number)
    }

    pub fn is_active(&self) -> bool {
        self.state == Some(Self::ACTIVE)
    }

    pub fn is_infiniband(&self) -> bool {
        self.link_layer == "InfiniBand"
    }
}

/// What `mlxlink` says of a port.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PhysicalLink {
    pub effective_ber: Option<f64>,
    /// The module's temperature, and that at which it raises an alarm.
    pub celsius: Option<(f64, f64)>,
    /// The tool's advice, if it sees a problem.
    pub problem: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct FirmwareSetting {
    pub name: String,
    pub current: String,
    pub next_boot: String,
}

/// A physical network interface.
#[derive(Debug, Clone, Default)]
pub struct Interface {
    pub name: String,
    /// It is administratively up. Only then does it have a carrier to read.
    pub is_up: bool,
    pub has_carrier: Option<bool>,
    /// How often its carrier has come, and gone, since the boot.
    pub times_up: Option<u64>,
    pub times_down: Option<u64>,
    pub is_bonded: bool,
    pub mtu: Option<u32>,
    pub sent_bytes: Option<u64>,
}

#[derive(Debug, Clone, Default)]
pub struct Tasks {
    pub zombies: u64,
    /// In use, and the limit.
    pub pids: Option<(u64, u64)>,
    pub files: Option<(u64, u64)>,
    /// Those in uninterruptible sleep: pid, name, and the kernel function that each waits in.
    pub blocked: Vec<(u32, String, String)>,
    pub has_fabric_manager: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
pub struct SmartLog {
    pub critical_warning: u8,
    pub available_spare: u8,
    pub available_spare_threshold: u8,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Mount {
    pub path: String,
    pub kind: String,
    pub source: String,
}
