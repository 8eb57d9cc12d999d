//! Files kernel lines under the conditions that count them. An event's text never quotes the line, in which tenants
//! choose their processes' names.

use faults::{KernelFault, Severity};

use crate::Settings;
use crate::state::{BootHistory, Event};

/// Of one condition and subject, and of one condition.
const MAX_ALIKE: usize = 32;
const MAX_EVENTS: usize = 256;

/// Returns whether the line counted. `grace` has the boot's grace periods, if they apply.
pub fn observe(
    boot: &mut BootHistory,
    text: &str,
    time_ms: i64,
    ignored_xids: &[u32],
    grace: Option<&Settings>,
) -> bool {
    let fault = KernelFault::of(text);
    let subject = fault.as_ref().map(subject_of).unwrap_or_default();
    if fault.as_ref().is_some_and(|fault| fault.rule == "recovery.none") {
        end_by_reset(boot, |event| event.subject == subject);
        return true;
    }
    let is_after =
        |grace_ms: fn(&Settings) -> i64| grace.is_none_or(|settings| time_ms >= grace_ms(settings));
    let mut events = Vec::new();
    let mut add = |condition, subject: &str, text| {
        let needs_reset = fault.as_ref().is_some_and(|fault| fault.needs_reset);
        events.push((condition, Event { time_ms, subject: subject.to_owned(), text, needs_reset }));
    };
    if let Some(fault) = &fault {
        let code = fault.code.unwrap_or_default();
        let is_harmful = fault.severity > Some(Severity::Info);
        if fault.is_xid && is_harmful && !ignored_xids.contains(&code) {
            add("GpuXid", &subject, format!("Xid {code} on {subject}"));
        }
        let known = match fault.rule {
            "xid.off_the_bus" | "bus.fallen" => Some(("GpuBus", "has fallen off the bus".into())),
            "sxid.fatal" | "sxid.switch_down" => {
                Some(("GpuFabricMgr", format!("had the fatal SXid {code}")))
            }
            // Many healthy adapters say so once, as they start.
            "mlx5.slot_power" if is_after(|settings| settings.rdma_boot_grace_ms) => {
                Some(("Mlx5PciPower", "gets too little power from its slot".into()))
            }
            "mlx5.module" => {
                Some(("Mlx5PortModule", "has a module or cable that is hot or failing".into()))
            }
            "mlx5.fatal" | "mlx5.command" => {
                Some(("HcaFatal", "has failed or stopped answering".into()))
            }
            "aer.non_fatal" | "aer.fatal" => {
                Some(("PcieAer", "had an uncorrectable bus error".into()))
            }
            "amdgpu.uncorrectable" | "amdgpu.bad_pages" => {
                Some(("amd-GpuDriver", "had a hardware error".into()))
            }
            "amdgpu.lost" => Some(("amd-GpuDriver", "could not be started or recovered".into())),
            "amdgpu.hang" => Some(("amd-GpuDriverWarn", "hung or was reset".into())),
            _ => None::<(_, String)>,
        };
        if let Some((condition, what)) = known {
            add(condition, &subject, format!("{subject} {what}"));
        }
    }
    let device_of = |driver| {
        text.strip_prefix(driver)?.split([' ']).next().map(|it: &str| it.trim_end_matches(':'))
    };
    if let Some(device) =
        device_of("mlx5_core ").filter(|_| text.contains("ACCESS_REG") && text.contains("failed"))
    {
        add("Mlx5AccessReg", device, format!("{device} refuses to have its registers read"));
    }
    if let Some(device) = device_of("ionic ").filter(|_| text.ends_with("Link down"))
        && is_after(|settings| settings.ionic_boot_grace_ms)
    {
        add("amd-RdmaLinkFlap", device, format!("{device} keeps going down"));
    }
    if let Some(program) = crashed_program(text) {
        add("CrashBurst", program, String::new());
    }
    let is_event = !events.is_empty();
    for (condition, event) in events {
        remember(boot.events.entry(condition.to_owned()).or_default(), event);
    }
    is_event
}

/// A storm on one device must not push out another's fault.
fn remember(events: &mut Vec<Event>, event: Event) {
    let is_alike = |other: &Event| (&other.subject, &other.text) == (&event.subject, &event.text);
    let is_crowded = events.iter().filter(|other| is_alike(other)).count() >= MAX_ALIKE;
    if is_crowded || events.len() >= MAX_EVENTS {
        events.remove(events.iter().position(is_alike).unwrap_or(0));
    }
    events.push(event);
}

pub fn end_by_reset(boot: &mut BootHistory, is_covered: impl Fn(&Event) -> bool) {
    for condition in ["GpuXid", "GpuFabricMgr", "amd-GpuDriver"] {
        if let Some(events) = boot.events.get_mut(condition) {
            events.retain(|event| !(event.needs_reset && is_covered(event)));
        }
    }
}

fn subject_of(fault: &KernelFault) -> String {
    fault.pci.map_or_else(|| "a device".to_owned(), String::from)
}

/// `name[pid]: segfault at …`, or `traps: name[pid] general protection fault …`.
fn crashed_program(text: &str) -> Option<&str> {
    let start = match text.strip_prefix("traps: ") {
        Some(rest) => rest.split_once("] ")?.0,
        None => text.split_once("]: segfault at ")?.0,
    };
    Some(start.rsplit_once('[')?.0)
}
