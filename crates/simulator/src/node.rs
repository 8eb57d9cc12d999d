//! A node's hardware, and what faults, reboots and repairs do to it.

use std::collections::BTreeSet;

use model::time::{DAY_MS, MINUTE_MS, SECOND_MS};

use crate::hardware::NodeKind;
use crate::job::JobSpeed;
use crate::kernel::{self, Dmesg};
use crate::plan::{Fault, GPUS_PER_NODE};
use crate::rng::Rng;

const REBOOT_MS: i64 = 3 * MINUTE_MS;
const GPU_BUSES: [u8; GPUS_PER_NODE] = [0x18, 0x2a, 0x3a, 0x5d, 0x9a, 0xab, 0xba, 0xdb];
const APPLICATION_XIDS: [u32; 3] = [13, 31, 43];
const FLAP_EVERY_MS: i64 = 50 * SECOND_MS;
const FLAP_MS: i64 = 12 * SECOND_MS;
/// A throttled GPU's share of its full clock.
pub const THROTTLED_CLOCK: f64 = 0.55;

#[derive(Debug, Clone, Default)]
pub struct Gpu {
    pub uuid: String,
    pub bus: u8,
    /// No two GPUs draw quite the same power.
    pub bias: f64,
    pub gone: bool,
    pub throttled: bool,
    pub creeping: bool,
    pub narrow_pcie: bool,
    pub last_xid: u32,
    pub single_bit: EccCount,
    pub double_bit: EccCount,
    pub remapped_rows: f64,
    pub remap_pending: bool,
    pub remap_failed: bool,
    pub celsius: f64,
    pub energy_mj: f64,
    pub thermal_violation_ns: f64,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct EccCount {
    pub volatile: f64,
    pub aggregate: f64,
}

impl EccCount {
    pub fn add(&mut self, errors: f64) {
        self.volatile += errors;
        self.aggregate += errors;
    }
}

impl Gpu {
    fn new(bus: u8, rng: &mut Rng) -> Self {
        // Some GPUs come with a past, which is no fault.
        let history = if rng.chance(0.1) { rng.below(400) as f64 } else { 0.0 };
        Self {
            uuid: format!("GPU-{}", rng.uuid()),
            bus,
            bias: rng.wobble(0.05),
            single_bit: EccCount { volatile: 0.0, aggregate: history },
            celsius: 32.0,
            ..Self::default()
        }
    }

    fn reset(&mut self) {
        self.single_bit.volatile = 0.0;
        self.double_bit.volatile = 0.0;
        (self.last_xid, self.remap_pending, self.energy_mj) = (0, false, 0.0);
        self.thermal_violation_ns = 0.0;
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Link {
    #[default]
    Up,
    Slow,
    Down,
    FlappingSince(i64),
}

impl Link {
    pub fn is_up(self, now_ms: i64) -> bool {
        match self {
            Self::Up | Self::Slow => true,
            Self::Down => false,
            Self::FlappingSince(since) => (now_ms - since) % FLAP_EVERY_MS >= FLAP_MS,
        }
    }

    pub fn times_downed(self, now_ms: i64) -> i64 {
        match self {
            Self::Up | Self::Slow => 0,
            Self::Down => 1,
            Self::FlappingSince(since) => 1 + (now_ms - since) / FLAP_EVERY_MS,
        }
    }
}

#[derive(Debug)]
pub struct Node {
    pub name: String,
    pub kind: NodeKind,
    pub address: String,
    pub boot_ms: i64,
    /// When it is up again, if it is down.
    pub down_until_ms: Option<i64>,
    pub cordoned: bool,
    pub gpus: Vec<Gpu>,
    pub links: [Link; GPUS_PER_NODE],
    pub slow_nfs: bool,
    pub conditions: BTreeSet<String>,
    /// A GPU has failed under the job, which waits for it for ever.
    wedged: bool,
    pub dmesg: Dmesg,
    pub rng: Rng,
}

impl Node {
    pub fn new(cluster: &str, index: usize, kind: NodeKind, start_ms: i64, mut rng: Rng) -> Self {
        let uptime_ms = DAY_MS + rng.below(40 * 86_400) as i64 * SECOND_MS;
        let mut node = Self {
            name: format!("{cluster}-gpu-{index:03}"),
            address: format!("10.42.{}.{}", index / 200, 10 + index % 200),
            boot_ms: start_ms / SECOND_MS * SECOND_MS - uptime_ms,
            down_until_ms: None,
            cordoned: false,
            kind,
            gpus: GPU_BUSES[..kind.card().count]
                .iter()
                .map(|&bus| Gpu::new(bus, &mut rng))
                .collect(),
            links: Default::default(),
            slow_nfs: false,
            conditions: BTreeSet::new(),
            wedged: false,
            dmesg: Dmesg::default(),
            rng,
        };
        node.dmesg.boot(start_ms);
        node
    }

    pub fn is_up(&self) -> bool {
        self.down_until_ms.is_none()
    }

    pub fn print(&mut self, now_ms: i64, message: &str) {
        if self.is_up() {
            self.dmesg.print(now_ms, now_ms - self.boot_ms, message);
        }
    }

    /// What this node allows a job that trains in step.
    pub fn pace(&self) -> JobSpeed {
        if self.wedged || !self.is_up() || self.links.contains(&Link::Down) {
            JobSpeed::Hung
        } else if self.slow_nfs {
            JobSpeed::Starved(0.15)
        } else if self.links.iter().any(|link| *link != Link::Up) {
            JobSpeed::Waiting(0.3)
        } else if self.gpus.iter().any(|gpu| gpu.throttled) {
            JobSpeed::Waiting(THROTTLED_CLOCK)
        } else {
            JobSpeed::Full
        }
    }

    pub fn suffer(&mut self, now_ms: i64, fault: Fault) {
        match fault {
            Fault::Xid { gpu, code } => self.xid(now_ms, gpu, code),
            Fault::DoubleBitEcc { gpu } => {
                self.xid(now_ms, gpu, 48);
                self.xid(now_ms, gpu, 63);
                let gpu = self.gpu(gpu);
                gpu.double_bit.add(1.0);
                gpu.remapped_rows += 1.0;
                gpu.remap_pending = true;
            }
            Fault::RowRemapFailure { gpu } => {
                self.xid(now_ms, gpu, 64);
                self.gpu(gpu).remap_failed = true;
            }
            Fault::EccCreep { gpu } => self.gpu(gpu).creeping = true,
            Fault::ThermalThrottle { gpu } => self.gpu(gpu).throttled = true,
            Fault::GpuVanishes { gpu } => (self.gpu(gpu).gone, self.wedged) = (true, true),
            Fault::LinkDown { port } => {
                self.links[port % GPUS_PER_NODE] = Link::Down;
                self.print(now_ms, &kernel::link_down(port % GPUS_PER_NODE));
            }
            Fault::LinkFlapping { port } => {
                self.links[port % GPUS_PER_NODE] = Link::FlappingSince(now_ms);
            }
            Fault::NarrowPcie { gpu } => self.gpu(gpu).narrow_pcie = true,
            Fault::SlowLink { port } => self.links[port % GPUS_PER_NODE] = Link::Slow,
            Fault::SlowNfs => self.slow_nfs = true,
            Fault::Condition(name) => drop(self.conditions.insert(name)),
            Fault::KernelLine(message) => self.print(now_ms, &message),
            Fault::NodeDown => self.down_until_ms = Some(i64::MAX),
        }
    }

    fn gpu(&mut self, index: usize) -> &mut Gpu {
        &mut self.gpus[index % self.kind.card().count]
    }

    fn xid(&mut self, now_ms: i64, index: usize, code: u32) {
        let pid = 20_000 + Rng::new(now_ms as u64, 0).below(900_000);
        let gpu = self.gpu(index);
        let lines = kernel::xid(gpu, code, pid);
        gpu.last_xid = code;
        gpu.gone |= code == 79;
        self.wedged |= !APPLICATION_XIDS.contains(&code);
        for line in lines {
            self.print(now_ms, &line);
        }
    }

    pub fn shut_down(&mut self, now_ms: i64) {
        self.down_until_ms = Some(now_ms + REBOOT_MS);
    }

    pub fn boot(&mut self, now_ms: i64) {
        self.boot_ms = (now_ms - MINUTE_MS) / SECOND_MS * SECOND_MS;
        (self.down_until_ms, self.wedged) = (None, false);
        self.gpus.iter_mut().for_each(Gpu::reset);
        self.dmesg.boot(now_ms);
    }

    pub fn repair(&mut self) {
        for gpu in &mut self.gpus {
            if gpu.remap_failed || gpu.creeping {
                *gpu = Gpu::new(gpu.bus, &mut Rng::named(0, &gpu.uuid));
            }
            (gpu.gone, gpu.throttled, gpu.narrow_pcie) = (false, false, false);
        }
        self.links = Default::default();
        self.slow_nfs = false;
        self.conditions.clear();
    }
}
