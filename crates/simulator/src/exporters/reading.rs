//! What a GPU's sensors read under a load, whichever exporter reports it.

use crate::hardware::Card;
use crate::job::Load;
use crate::node::{Gpu, THROTTLED_CLOCK};
use crate::rng::Rng;

const FULL_CLOCK_MHZ: f64 = 1980.0;
const CLOCK_STEP_MHZ: f64 = 15.0;
const IDLE: f64 = 1.0;
const POWER_CAP: f64 = 4.0;
const THERMAL_SLOWDOWN: f64 = (0x08 | 0x20 | 0x40) as f64;

/// `busy`, `work`, `memory` and `dram` are shares of the most that the GPU can do.
#[derive(Debug, Clone, Copy)]
pub struct Reading {
    pub busy: f64,
    pub work: f64,
    pub memory: f64,
    pub dram: f64,
    pub clock_mhz: f64,
    pub clock_reasons: f64,
    pub watts: f64,
    pub celsius: f64,
    pub memory_celsius: f64,
    /// Sent, then received.
    pub pcie_bytes: [f64; 2],
}

impl Reading {
    /// Moves the GPU on by `seconds` under the load.
    pub fn after(seconds: f64, gpu: &mut Gpu, card: Card, load: &Load, rng: &mut Rng) -> Self {
        let throttled = gpu.throttled && load.work > 0.0;
        // The slow GPU is the only one that never waits.
        let work = if throttled { load.unhindered_work } else { load.work } * rng.wobble(0.06);
        let busy = (load.utilisation * rng.wobble(0.02)).min(1.0);
        let (clock, clock_reasons) = match (throttled, work > 0.8, load.memory > 0.0) {
            (true, ..) => (FULL_CLOCK_MHZ * THROTTLED_CLOCK * rng.wobble(0.1), THERMAL_SLOWDOWN),
            (_, true, _) => (FULL_CLOCK_MHZ - rng.between(0.0, 150.0), POWER_CAP),
            (_, _, true) => (FULL_CLOCK_MHZ, 0.0),
            _ => (345.0, IDLE),
        };
        let resting = if load.memory > 0.0 { 112.0 } else { 70.0 };
        let dynamic = 560.0 * work * if throttled { THROTTLED_CLOCK } else { 1.0 };
        let h100_watts =
            ((resting + 25.0 * busy + dynamic) * gpu.bias * rng.wobble(0.02)).min(705.0);
        let settled = if gpu.throttled { 91.0 } else { 26.0 + h100_watts * 0.062 * gpu.bias };
        let watts = h100_watts * card.power;
        gpu.celsius += (settled - gpu.celsius) * (seconds / 40.0).min(1.0);
        gpu.energy_mj += (watts * seconds * 1e3).round();
        if throttled {
            gpu.thermal_violation_ns += (seconds * 0.9e9).round();
        }
        if gpu.creeping {
            gpu.single_bit.add((seconds * rng.between(0.0, 0.4) + rng.between(0.0, 1.0)).floor());
        }
        let pcie = 2e4 + load.fabric_bytes_per_port + load.read_bytes / 8.0;
        Self {
            busy,
            work,
            memory: load.memory,
            clock_mhz: (clock / CLOCK_STEP_MHZ).round() * CLOCK_STEP_MHZ,
            clock_reasons,
            watts,
            celsius: (gpu.celsius + rng.between(-0.7, 0.7)).round(),
            memory_celsius: (gpu.celsius.min(80.0) + 6.0).round(),
            dram: work * 0.37 * rng.wobble(0.05),
            pcie_bytes: [(); 2].map(|()| (pcie * rng.wobble(0.1)).round()),
        }
    }
}
