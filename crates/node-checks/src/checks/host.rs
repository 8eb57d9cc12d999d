//! The operating system.

use std::collections::BTreeSet;

use model::time::{HOUR_MS, MINUTE_MS};

use crate::context::{BOOT_GRACE_MS, Context};
use crate::readings::{AMD, NVIDIA};

const ZOMBIES: u64 = 1000;
const CRASHES: usize = 10;

pub fn modules(context: &mut Context) {
    let mut required: Vec<_> =
        context.settings.modules.iter().map(|name| name.replace('-', "_")).collect();
    if required.is_empty() {
        context.list(&context.readings.pci, "the PCI bus");
        let driver =
            [(NVIDIA, "nvidia"), (AMD, "amdgpu")].into_iter().find(|it| context.has_gpus_of(it.0));
        required.extend(driver.map(|(_, name)| name.to_owned()));
    }
    for name in required {
        if context
            .read(&context.readings.modules, "the kernel's modules")
            .is_none_or(|all| all.contains(&name))
        {
            continue;
        }
        match context.readings.is_driver_released {
            true => context.unknown("the driver is being reset or upgraded".into()),
            // An operator builds the driver on the node, which takes minutes.
            false => context.fault_after_boot(
                BOOT_GRACE_MS,
                15 * MINUTE_MS,
                &name,
                format!("{name} is not loaded"),
            ),
        }
    }
}

pub fn numa(context: &mut Context) {
    let Some(layout) = context.read(&context.readings.numa, "the NUMA nodes") else { return };
    if context.baseline.numa.is_empty() {
        context.baseline.numa.clone_from(layout);
    }
    if context.baseline.numa != *layout {
        let (now, before) = (layout.len(), context.baseline.numa.len());
        context.fault(format!(
            "the CPUs of its {now} NUMA nodes differ from those of the {before} that it had"
        ));
    }
}

pub fn crashes(context: &mut Context) {
    let events = context.events(HOUR_MS);
    if events.len() >= CRASHES
        && BTreeSet::from_iter(events.iter().map(|event| &event.subject)).len() >= 2
    {
        context.fault(format!(
            "several programs have crashed, {CRASHES} times or more within an hour"
        ));
    }
}

pub fn limits(context: &mut Context) {
    let Some(tasks) = context.read(&context.readings.tasks, "the processes") else { return };
    let mut near = |is_near: bool, what: &str| {
        if is_near {
            context.fault_after(5 * MINUTE_MS, what, what.to_owned());
        }
    };
    let is_nearly_full = |(used, limit): (u64, u64)| used >= limit - limit / 10;
    near(tasks.zombies >= ZOMBIES, &format!("there are {ZOMBIES} zombie processes or more"));
    near(tasks.pids.is_some_and(is_nearly_full), "90% of the process ids are in use");
    near(tasks.files.is_some_and(is_nearly_full), "90% of the file handles are in use");
}

pub fn clock(context: &mut Context) {
    let Some(offset_ms) = context.read(&context.readings.clock_offset_ms, "the backend's clock")
    else {
        return;
    };
    if offset_ms.abs() > MINUTE_MS {
        context.fault_after_boot(
            BOOT_GRACE_MS,
            10 * MINUTE_MS,
            "",
            "the clock is off by over a minute".into(),
        );
    }
}
