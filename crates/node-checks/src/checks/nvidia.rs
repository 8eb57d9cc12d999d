//! NVIDIA's GPUs, by NVML and the kernel log.

use std::collections::BTreeSet;

use model::time::{DAY_MS, HOUR_MS, MINUTE_MS};

use crate::context::{BOOT_GRACE_MS, Context};
use crate::readings::{Gpu, Measurement, NVIDIA, PciDevice, Reading};

const HARDWARE_SLOWDOWN: u64 = 0x8;
const THERMAL_SLOWDOWN: u64 = 0x20 | 0x40;
const POWER_BRAKE: u64 = 0x80;
const HANG_MS: i64 = 5 * MINUTE_MS;
const CORRECTED_ERRORS_AN_HOUR: u64 = 10_000;
/// For a card that states no limit of its own.
const MAX_CELSIUS: f64 = 83.0;

/// Those that answer. A lost GPU disproves none of its faults.
fn gpus<'a>(context: &mut Context<'a>) -> Vec<&'a Gpu> {
    let (lost, others): (Vec<_>, _) =
        context.list(&context.readings.nvidia, "NVML").iter().partition(|gpu| gpu.is_lost);
    lost.iter().for_each(|gpu| context.unknown(format!("{} is lost", gpu.name())));
    others
}

fn has_gpus(context: &Context) -> bool {
    context.has_gpus_of(NVIDIA)
        || context.readings.nvidia != Reading::Absent
        || context.baseline.gpus > 0
}

/// A line counts even if nothing else shows that the node has such hardware.
fn fault_on_lines(context: &mut Context, has_hardware: bool, window_ms: i64) {
    if has_hardware || context.boot.events.contains_key(context.name) {
        context.fault_on_events(window_ms);
    }
}

pub fn xid(context: &mut Context) {
    fault_on_lines(context, has_gpus(context), DAY_MS);
}

pub fn count(context: &mut Context) {
    let readings = context.readings;
    let on_bus: Vec<_> =
        readings.pci.items().iter().filter(|device| device.is_gpu_of(NVIDIA)).collect();
    let listed = context.list(&readings.nvidia, "NVML");
    let usable: Vec<_> = listed.iter().filter(|gpu| !gpu.is_lost).collect();
    // A card of another model may be there for a display, without a driver.
    let is_usable = |device: &&&PciDevice| usable.iter().any(|gpu| gpu.address == device.address);
    let models: BTreeSet<_> = on_bus.iter().filter(is_usable).map(|device| device.device).collect();
    let alike =
        on_bus.iter().filter(|device| models.is_empty() || models.contains(&device.device)).count();
    let best = &mut context.baseline.gpus;
    *best = usable.len().max(*best);
    let passed_on =
        |device: &&PciDevice| device.vendor == NVIDIA && device.class >> 8 == 3 && !device.is_gpu();
    let remembered = best.saturating_sub(readings.pci.items().iter().filter(passed_on).count());
    let expected =
        context.settings.expected_gpus.unwrap_or(remembered.max(alike).max(listed.len()));
    let found = match (&readings.nvidia, &readings.pci) {
        (Reading::Read(_), _) => usable.len(),
        (Reading::Pending, _) => return,
        (_, Reading::Read(_) | Reading::Absent) => on_bus.len(),
        _ => {
            context.read(&readings.pci, "the PCI bus");
            return;
        }
    };
    if expected > 0 {
        context.applies();
    }
    if found < expected {
        context.fault_after(MINUTE_MS, "", format!("{found} of {expected} GPUs are there"));
    }
}

pub fn bus(context: &mut Context) {
    // Only a boot brings it back.
    fault_on_lines(context, has_gpus(context), i64::MAX);
    for gpu in context.readings.nvidia.items().iter().filter(|gpu| gpu.is_lost) {
        context.fault(format!("NVML has lost {}", gpu.name()));
    }
    for device in context.list(&context.readings.pci, "the PCI bus") {
        // It also reads so for a moment during a reset.
        if device.is_gpu_of(NVIDIA) && device.is_unresponsive {
            context.fault_after(
                MINUTE_MS,
                &device.address,
                format!("{} does not answer", device.address),
            );
        }
    }
}

pub fn driver_hang(context: &mut Context) {
    let readings = context.readings;
    if readings.nvidia == Reading::TimedOut {
        context.fault_after(HANG_MS, "NVML", "NVML does not answer".into());
    } else {
        context.read(&readings.nvidia, "NVML");
    }
    // A moment in this state is normal, and an installer may spend minutes in it.
    let blocked = readings.tasks.get().into_iter().flat_map(|tasks| &tasks.blocked);
    for (pid, name, _) in
        blocked.filter(|task| ["nvidia-smi", "nvidia-persiste"].contains(&task.1.as_str()))
    {
        if !readings.is_driver_released && context.wrong_for_ms(&pid.to_string()) >= HANG_MS {
            context.fault(format!("{name} is stuck in the driver"));
        }
    }
}

pub fn recovery_action(context: &mut Context) {
    for gpu in gpus(context) {
        let action =
            match context.value(gpu, Measurement::RecoveryAction).unwrap_or_default() as u64 {
                0 => continue,
                2 => "a reboot of the node",
                3 => "its peer-to-peer traffic stopped",
                5 => "recovery of its IMEX domain",
                _ => "a reset",
            };
        context.fault(format!("{} needs {action}", gpu.name()));
    }
}

fn flag(context: &mut Context, gpu: &Gpu, measurement: Measurement, what: &str) {
    if context.value(gpu, measurement) > Some(0.0) {
        context.fault(format!("{} {what}", gpu.name()));
    }
}

pub fn ecc(context: &mut Context) {
    for gpu in gpus(context) {
        flag(
            context,
            gpu,
            Measurement::UncorrectableErrorsSinceReset,
            "has had uncorrectable errors since its last reset",
        );
        flag(context, gpu, Measurement::SramExceeded, "is over its threshold of SRAM errors");
        if let Some(errors) = context.value(gpu, Measurement::CorrectableErrors)
            && context.growth(&gpu.uuid, errors as u64, HOUR_MS, 0) >= CORRECTED_ERRORS_AN_HOUR
        {
            context.fault(format!(
                "{} corrects over {CORRECTED_ERRORS_AN_HOUR} errors an hour",
                gpu.name()
            ));
        }
    }
}

pub fn row_remap(context: &mut Context) {
    for gpu in gpus(context) {
        flag(context, gpu, Measurement::RemapPending, "has a row remap or page retirement pending");
        flag(context, gpu, Measurement::RemapFailed, "has failed to remap a row");
    }
}

pub fn dcgm_health(context: &mut Context) {
    if let Some(Err(failure)) = context.read(&context.readings.dcgm_health, "DCGM") {
        context.fault(failure.clone());
    }
}

pub fn fabric_manager(context: &mut Context) {
    let readings = context.readings;
    let is_own =
        |device: &&PciDevice| !device.driver.as_ref().is_some_and(|name| name.contains("vfio"));
    let has_switches = context
        .list(&readings.pci, "the PCI bus")
        .iter()
        .filter(is_own)
        .any(PciDevice::is_nvswitch);
    fault_on_lines(context, has_switches, DAY_MS);
    if has_switches
        && context.read(&readings.tasks, "the processes").is_some_and(|it| !it.has_fabric_manager)
    {
        match readings.is_driver_released {
            true => context.unknown("the driver is being reset or upgraded".into()),
            false => context.fault_after_boot(
                BOOT_GRACE_MS,
                10 * MINUTE_MS,
                "",
                "Fabric Manager is not running".into(),
            ),
        }
    }
}

pub fn fabric_registration(context: &mut Context) {
    for gpu in gpus(context) {
        if let Some(Err(state)) =
            context.read(&gpu.fabric, &format!("the fabric state of {}", gpu.name()))
        {
            let message = format!("the registration of {} {state}", gpu.name());
            context.fault_after_boot(BOOT_GRACE_MS, 5 * MINUTE_MS, &gpu.uuid, message);
        }
    }
}

pub fn nvlinks(context: &mut Context) {
    // MIG turns a card's links off.
    let gpus: Vec<_> = gpus(context).into_iter().filter(|gpu| gpu.instances.is_none()).collect();
    let has_switches = context.readings.pci.items().iter().any(PciDevice::is_nvswitch);
    for gpu in &gpus {
        let Some(links) = context.read(&gpu.nvlinks, &format!("the NVLinks of {}", gpu.name()))
        else {
            continue;
        };
        let peers =
            || gpus.iter().filter(|peer| peer.model == gpu.model).map(|peer| peer.nvlinks.items());
        let best =
            context.baseline.nvlinks.entry(format!("{} {}", gpu.address, gpu.model)).or_default();
        *best = links.len().max(*best);
        // A card with no link up, and no switch, may have no bridge.
        let of_peers = peers().map(<[_]>::len).max().filter(|_| has_switches || !links.is_empty());
        let expected = of_peers.unwrap_or(0).max(*best);
        let fastest = peers().flatten().max();
        let problem = if links.len() < expected {
            format!("has {} of {expected} NVLinks up", links.len())
        } else if links.iter().any(|speed| *speed > 0 && Some(speed) < fastest) {
            "has an NVLink that is slower than the others".into()
        } else {
            continue;
        };
        context.fault_after_boot(
            BOOT_GRACE_MS,
            3 * MINUTE_MS,
            &gpu.uuid,
            format!("{} {problem}", gpu.name()),
        );
    }
}

pub fn power_brake(context: &mut Context) {
    for gpu in gpus(context) {
        if context
            .value(gpu, Measurement::ClockEventReasons)
            .is_some_and(|bits| bits as u64 & POWER_BRAKE != 0)
        {
            context.fault_after(
                MINUTE_MS,
                &gpu.uuid,
                format!("{} is under a power brake", gpu.name()),
            );
        }
    }
}

/// Throttled in 6 of the last 10 minutes.
pub fn throttling(context: &mut Context) {
    for gpu in gpus(context) {
        let Some(bits) = context.value(gpu, Measurement::ClockEventReasons) else { continue };
        let bits = bits as u64;
        // A power brake sets the bit of a hardware slowdown too.
        let is_throttled = bits & THERMAL_SLOWDOWN != 0
            || bits & (HARDWARE_SLOWDOWN | POWER_BRAKE) == HARDWARE_SLOWDOWN;
        let so_far = context.boot.counters.get(context.name).and_then(|own| own.get(&gpu.uuid));
        let looks = so_far.map_or(0, |counter| counter.last) + u64::from(is_throttled);
        let minutes = context.rises(&gpu.uuid, looks, 10 * MINUTE_MS, 0).len();
        if minutes >= 6 || is_throttled && context.is_single_look {
            context.fault(format!("{} slows down for heat", gpu.name()));
        }
    }
}

pub fn temperature(context: &mut Context) {
    for gpu in gpus(context) {
        let limit = context.settings.max_celsius.or(gpu.max_celsius).unwrap_or(MAX_CELSIUS);
        if context.value(gpu, Measurement::GpuTemperature) > Some(limit) {
            context.fault_after(
                2 * MINUTE_MS,
                &gpu.uuid,
                format!("{} is above {limit} °C", gpu.name()),
            );
        }
    }
}
