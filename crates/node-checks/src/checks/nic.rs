//! Network adapters, by the kernel log and their vendor's tools.

use std::collections::BTreeMap;

use model::time::{DAY_MS, HOUR_MS, MINUTE_MS};

use crate::checker::most_common;
use crate::context::Context;
use crate::readings::{PhysicalLink, Reading};

/// After error correction. InfiniBand's specification allows no more.
const MAX_BER: f64 = 1e-12;
const ALARM_MARGIN_CELSIUS: f64 = 5.0;

fn has_adapters(context: &Context, driver: &str) -> bool {
    let readings = context.readings;
    readings.ports.items().iter().any(|port| port.device.starts_with(driver))
        || readings
            .pci
            .items()
            .iter()
            .any(|it| it.driver.as_ref().is_some_and(|name| name.starts_with(driver)))
        || context.boot.events.contains_key(context.name)
}

pub fn mlx5_faults(context: &mut Context) {
    if has_adapters(context, "mlx5") {
        context.fault_on_events(DAY_MS);
    }
}

pub fn mlx5_warnings(context: &mut Context) {
    if has_adapters(context, "mlx5") {
        context.fault_on_events(HOUR_MS);
    }
}

pub fn ionic_flaps(context: &mut Context) {
    if !has_adapters(context, "ionic") {
        return;
    }
    let events = context.events(3 * HOUR_MS);
    for event in &events {
        if events.iter().filter(|other| other.subject == event.subject).count()
            >= context.settings.ionic_flaps
        {
            context.fault(event.text.clone());
        }
    }
}

/// What a tool said of each device that it could read.
fn by_device<'a, T>(
    context: &mut Context,
    reading: &'a Reading<BTreeMap<String, Reading<T>>>,
    tool: &str,
) -> Vec<(&'a String, &'a T)> {
    let all = context.read(reading, tool).into_iter().flatten();
    all.filter_map(|(device, one)| {
        Some((device, context.read(one, &format!("{tool} for {device}"))?))
    })
    .collect()
}

fn physical_links(context: &mut Context, problem_of: fn(&PhysicalLink) -> Option<String>) {
    let grace_ms = context.settings.rdma_boot_grace_ms;
    for (device, link) in by_device(context, &context.readings.physical_links, "mlxlink") {
        if let Some(problem) = problem_of(link) {
            context.fault_after_boot(
                grace_ms,
                6 * MINUTE_MS,
                device,
                format!("{device} {problem}"),
            );
        }
    }
}

pub fn bit_errors(context: &mut Context) {
    physical_links(context, |link| {
        (link.effective_ber? > MAX_BER)
            .then(|| format!("has an effective bit error rate over {MAX_BER:e}"))
    });
}

pub fn module_temperature(context: &mut Context) {
    physical_links(context, |link| {
        let (celsius, alarm) = link.celsius?;
        (celsius >= alarm - ALARM_MARGIN_CELSIUS).then(|| {
            format!("has a module within {ALARM_MARGIN_CELSIUS} °C of its alarm at {alarm} °C")
        })
    });
}

pub fn optics(context: &mut Context) {
    physical_links(context, |link| Some(format!("reports: {}", link.problem.as_ref()?)));
}

/// Against `NIC_FW_CONFIG`, or else against most adapters of the same board.
pub fn firmware_settings(context: &mut Context) {
    let adapters = by_device(context, &context.readings.firmware_settings, "mlxconfig");
    let (wanted, fabric) = (&context.settings.firmware_settings, context.fabric);
    let board_of =
        |device: &String| fabric.iter().find(|port| port.device == *device).map(|port| &port.board);
    let mut values = BTreeMap::<_, Vec<&str>>::new();
    for (device, settings) in &adapters {
        for setting in *settings {
            values.entry((board_of(device), &setting.name)).or_default().push(&setting.current);
        }
    }
    for (device, settings) in &adapters {
        for setting in *settings {
            let peers = &values[&(board_of(device), &setting.name)];
            let expected = match wanted.is_empty() {
                true => most_common(peers)
                    .filter(|(_, count)| count * 2 > peers.len())
                    .map(|usual| *usual.0),
                false => {
                    wanted.iter().find(|pair| pair.0 == setting.name).map(|pair| pair.1.as_str())
                }
            };
            // The tool prints `True(1)`, and takes either part.
            let mut spellings = setting.current.split(['(', ')']).chain([setting.current.as_str()]);
            if let Some(expected) =
                expected.filter(|it| !spellings.any(|own| own.eq_ignore_ascii_case(it)))
            {
                context.fault(format!(
                    "{} of {device} is {}, not {expected}",
                    setting.name, setting.current
                ));
            }
        }
    }
}

pub fn firmware_changes(context: &mut Context) {
    for (device, settings) in by_device(context, &context.readings.firmware_settings, "mlxconfig") {
        for setting in settings.iter().filter(|setting| setting.current != setting.next_boot) {
            context.fault(format!(
                "{} of {device} becomes {} at the next boot",
                setting.name, setting.next_boot
            ));
        }
    }
}
