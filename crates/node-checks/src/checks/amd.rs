//! AMD's GPUs, by amdgpu's and KFD's files and the kernel log.

use std::collections::{BTreeMap, BTreeSet};

use model::time::{DAY_MS, HOUR_MS, MINUTE_MS};

use crate::context::{BOOT_GRACE_MS, Context};
use crate::readings::{AMD, Gpu, Measurement, Reading};

const DEADLOCK_MS: i64 = 5 * MINUTE_MS;
const MAX_CELSIUS: f64 = 95.0;

fn gpus<'a>(context: &mut Context<'a>) -> &'a [Gpu] {
    context.list(&context.readings.amd, "amdgpu's files")
}

pub fn count(context: &mut Context) {
    let readings = context.readings;
    // A processor's own graphics, or a card for the display, is no accelerator.
    let on_bus =
        readings.pci.items().iter().filter(|it| it.is_gpu_of(AMD) && it.class != 0x0300).count();
    let nodes = context.read(&readings.kfd_topology, "KFD's topology");
    let found =
        nodes.map_or(0, |nodes| BTreeSet::from_iter(nodes.iter().map(|node| node.gpu)).len());
    context.baseline.gpus = context.baseline.gpus.max(found);
    let expected = context.settings.expected_amd_gpus.unwrap_or(context.baseline.gpus.max(on_bus));
    if found < expected && matches!(readings.kfd_topology, Reading::Read(_) | Reading::Absent) {
        let message = format!("{found} of {expected} GPUs are there");
        match readings.is_driver_released {
            true => context.unknown("the driver is being reset or upgraded".into()),
            false => context.fault_after_boot(BOOT_GRACE_MS, 2 * MINUTE_MS, "", message),
        }
    }
}

pub fn kfd(context: &mut Context) {
    if let Some(Err(error)) = context.read(&context.readings.kfd_device, "/dev/kfd") {
        // It refuses during a reset.
        context.fault_after_boot(
            BOOT_GRACE_MS,
            3 * MINUTE_MS,
            "",
            format!("cannot open /dev/kfd: {error}"),
        );
    }
}

pub fn deadlock(context: &mut Context) {
    let readings = context.readings;
    if readings.kfd_device == Reading::TimedOut {
        context.fault_after(DEADLOCK_MS, "", "opening /dev/kfd hangs".into());
    } else {
        context.read(&readings.kfd_device, "/dev/kfd");
    }
    let blocked = readings.tasks.get().into_iter().flat_map(|tasks| &tasks.blocked);
    for (pid, _, function) in
        blocked.filter(|task| task.2.contains("kfd") || task.2.contains("amdgpu"))
    {
        if context.wrong_for_ms(&format!("{pid} {function}")) >= DEADLOCK_MS {
            context.fault(format!("a process is stuck in {function}"));
        }
    }
}

pub fn driver(context: &mut Context) {
    context.fault_on_events(DAY_MS);
    if context.readings.amd == Reading::TimedOut {
        let hold_ms = (context.settings.driver_timeouts - 1) * context.settings.interval_ms;
        context.fault_after(hold_ms, "", "amdgpu does not answer".into());
    } else {
        gpus(context);
    }
}

pub fn hangs(context: &mut Context) {
    context.fault_on_events(3 * HOUR_MS);
}

pub fn ecc(context: &mut Context) {
    for gpu in gpus(context) {
        if let Some(errors) = context.value(gpu, Measurement::UncorrectableErrorsSinceReset)
            && context.growth(&gpu.address, errors as u64, DAY_MS, 0) > 0
        {
            context.fault(format!("{} has had uncorrectable errors within a day", gpu.name()));
        }
    }
}

pub fn bad_pages(context: &mut Context) {
    for gpu in gpus(context) {
        let Some(flags) = context.read(&gpu.bad_pages, &format!("the bad pages of {}", gpu.name()))
        else {
            continue;
        };
        let limit = context.settings.retired_pages.unwrap_or(if gpu.model.contains("MI355") {
            32
        } else {
            128
        });
        if flags.contains('F') {
            context.fault(format!("{} has failed to retire a page", gpu.name()));
        } else if flags.matches('R').count() > limit {
            context.fault(format!("{} has retired over {limit} pages", gpu.name()));
        } else if flags.contains('P') {
            context.fault_after(
                MINUTE_MS,
                &gpu.address,
                format!("{} has a page that waits to be retired", gpu.name()),
            );
        }
    }
}

pub fn xgmi(context: &mut Context) {
    let nodes = context.list(&context.readings.kfd_topology, "KFD's topology");
    let gpu_of: BTreeMap<_, _> = nodes.iter().map(|node| (node.id, node.gpu)).collect();
    let mut hives = BTreeMap::<u64, BTreeMap<u64, BTreeSet<u64>>>::new();
    for node in nodes.iter().filter(|node| node.hive != 0) {
        let peers = hives.entry(node.hive).or_default().entry(node.gpu).or_default();
        peers.extend(node.xgmi_peers.iter().filter_map(|peer| gpu_of.get(peer)));
    }
    for hive in hives.values() {
        context.applies();
        for (gpu, peers) in hive {
            let unlinked =
                hive.keys().filter(|other| *other != gpu && !peers.contains(other)).count();
            if unlinked > 0 {
                let message = format!(
                    "GPU {gpu:x} has no link to {unlinked} of its {} peers",
                    hive.len() - 1
                );
                context.fault_after_boot(BOOT_GRACE_MS, MINUTE_MS, &gpu.to_string(), message);
            }
        }
    }
}

pub fn temperature(context: &mut Context) {
    for gpu in gpus(context) {
        if context.value(gpu, Measurement::GpuTemperature) >= Some(MAX_CELSIUS) {
            let message = format!("{} is at {MAX_CELSIUS} °C or more", gpu.name());
            context.fault_after(context.settings.interval_ms, &gpu.address, message);
        }
    }
}

pub fn device_plugin(context: &mut Context) {
    if context.read(&context.readings.allocatable_amd_gpus, "the Node") == Some(&0) {
        context.fault_after_boot(
            BOOT_GRACE_MS,
            10 * MINUTE_MS,
            "",
            "the node offers no amd.com/gpu".into(),
        );
    }
}
