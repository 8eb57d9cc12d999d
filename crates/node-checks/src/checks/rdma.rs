//! The fabric's ports, by `/sys/class/infiniband`.

use std::collections::{BTreeMap, BTreeSet};

use model::time::{HOUR_MS, MINUTE_MS};

use crate::checker::most_common;
use crate::context::Context;
use crate::fabric::{is_fabric, is_named, is_same_card, key_of};
use crate::readings::{Interface, Port, Reading};

const DOWN_MS: i64 = 4 * MINUTE_MS;
const FLAP_WINDOW_MS: i64 = 3 * HOUR_MS;

/// A counter, a window, and the growth within it that a healthy link may show.
type Limit = (&'static str, i64, u64);

/// Congestion and a peer's crash raise other counters, which are left out.
const LINK_ERRORS: [Limit; 5] = [
    ("symbol_error", HOUR_MS, 120),
    ("port_rcv_errors", HOUR_MS, 100),
    ("link_error_recovery", 10 * MINUTE_MS, 5),
    ("local_link_integrity_errors", HOUR_MS, 0),
    ("excessive_buffer_overrun_errors", HOUR_MS, 0),
];
const IONIC_ERRORS: [&str; 2] = ["req_tx_retry_excd_err", "tx_rdma_ack_timeout"];
const EFA_ERRORS: [&str; 2] = ["rx_drops", "unresponsive_remote_events"];

fn fabric<'a>(context: &mut Context<'a>) -> &'a [&'a Port] {
    context.list(&context.readings.ports, "the RDMA ports");
    context.fabric
}

fn roce_ports<'a>(context: &mut Context<'a>) -> Vec<&'a Port> {
    fabric(context).iter().copied().filter(|port| port.link_layer == "Ethernet").collect()
}

fn interface_of<'a>(context: &Context<'a>, port: &Port) -> Option<&'a Interface> {
    context.readings.interfaces.items().iter().find(|it| Some(&it.name) == port.interface.as_ref())
}

fn counters_of<'a>(context: &mut Context<'a>, port: &'a Port) -> Option<&'a BTreeMap<String, u64>> {
    context.read(&port.counters, &format!("the counters of {}", port.name()))
}

fn lasting_fault(context: &mut Context, subject: &str, message: String) {
    context.fault_after_boot(context.settings.rdma_boot_grace_ms, DOWN_MS, subject, message);
}

fn are_ports_known(context: &Context) -> bool {
    matches!(context.readings.ports, Reading::Read(_) | Reading::Absent)
}

fn missing_entries<'a>(context: &Context<'a>) -> Vec<&'a String> {
    let is_missing = |entry: &&String| !context.fabric.iter().any(|port| is_named(port, entry));
    context
        .settings
        .rdma_interfaces
        .iter()
        .filter(|entry| are_ports_known(context) && is_missing(entry))
        .collect()
}

pub fn links(context: &mut Context) {
    let ports = fabric(context);
    for port in ports {
        context.applies();
        let (Some(state), Some(physical), Some(gbps)) =
            (port.state, port.physical_state, port.gbps)
        else {
            context.unknown(format!("cannot read the state or rate of {}", port.name()));
            continue;
        };
        let expected = expected_gbps(context, port);
        let problem = match (state, physical) {
            (Port::ACTIVE, Port::LINK_UP) if gbps < expected => {
                format!("runs at {gbps} of {expected} Gb/s")
            }
            (Port::ACTIVE, Port::LINK_UP) => continue,
            (_, Port::LINK_UP) => "has a link, but is not active".into(),
            _ => "is down".into(),
        };
        lasting_fault(context, &key_of(port), format!("{} {problem}", port.name()));
    }
    for entry in missing_entries(context) {
        lasting_fault(context, entry, format!("{entry} is missing"));
    }
    if let Some(expected) =
        context.settings.expected_active_ports.filter(|_| are_ports_known(context))
    {
        context.applies();
        let active = ports.iter().filter(|port| port.is_active() || port.state.is_none()).count();
        if active < expected {
            lasting_fault(context, "", format!("{active} of {expected} fabric ports are active"));
        }
    }
}

/// By the settings, or else its own best, or the rate of all its peers if it alone differs.
fn expected_gbps(context: &Context, port: &Port) -> f64 {
    let peers =
        context.fabric.iter().filter(|other| is_same_card(port, other) && other.is_active());
    let rates: Vec<_> = peers.filter_map(|peer| Some(peer.gbps? as u64)).collect();
    let usual = most_common(&rates).filter(|(_, count)| *count >= 3 && count + 1 == rates.len());
    let own = context.baseline.ports.get(&key_of(port)).map_or(0.0, |known| known.gbps);
    context.settings.expected_gbps.unwrap_or(own.max(usual.map_or(0.0, |(gbps, _)| *gbps as f64)))
}

pub fn flapping(context: &mut Context) {
    let grace_ms = context.settings.rdma_boot_grace_ms;
    for port in fabric(context) {
        // `link_downed` sticks at 255, and RoCE ports may not count it.
        let of_port =
            counters_of(context, port).and_then(|counters| counters.get("link_downed").copied());
        let of_interface = interface_of(context, port).and_then(|interface| interface.times_down);
        let key = key_of(port);
        let mut flaps = 0;
        for (source, count) in [("port", of_port), ("interface", of_interface)] {
            let Some(count) = count else { continue };
            context.applies();
            flaps = flaps.max(context.growth(
                &format!("{key} {source}"),
                count,
                FLAP_WINDOW_MS,
                grace_ms,
            ));
        }
        // Once it counts as flapping, it does until it has been quiet for the whole window.
        if flaps >= context.settings.flaps
            || flaps > 0 && context.earlier_since_ms.contains_key(&key)
        {
            context.fault_after(0, &key, format!("{} keeps going down", port.name()));
        }
    }
}

pub fn count(context: &mut Context) {
    let (ports, readings) = (fabric(context), context.readings);
    if !are_ports_known(context) {
        return;
    }
    let mut missing: Vec<_> =
        missing_entries(context).iter().map(|entry| format!("{entry} is missing")).collect();
    let is_listed = !context.settings.rdma_interfaces.is_empty();
    if let Some(expected) = context.settings.expected_nics {
        let counted =
            if is_listed { ports.to_vec() } else { readings.ports.items().iter().collect() };
        let found = BTreeSet::from_iter(counted.iter().map(|port| &port.device)).len();
        missing.extend(
            (found < expected).then(|| format!("{found} of {expected} adapters are there")),
        );
    } else if !is_listed {
        let present: BTreeSet<_> = readings.ports.items().iter().map(key_of).collect();
        for (key, known) in &context.baseline.ports {
            // An adapter that was moved into a pod, or given to a virtual machine, is still on the bus with a driver.
            let has_driver = readings.pci.items().iter().any(|device| {
                Some(&device.address) == known.address.as_ref()
                    && device.driver.is_some()
                    && !device.is_unresponsive
            });
            if is_fabric(context.baseline, known) && !present.contains(key) && !has_driver {
                missing.push(format!("{} is missing", known.name));
            }
        }
    }
    if !ports.is_empty() {
        context.applies();
    }
    missing.into_iter().for_each(|message| lasting_fault(context, "", message));
}

pub fn counters(context: &mut Context) {
    let settings = context.settings;
    for port in fabric(context) {
        let Some(counters) = counters_of(context, port) else { continue };
        for (name, window_ms, usual) in LINK_ERRORS {
            let Some(value) = counters.get(name) else { continue };
            let subject = format!("{} {name}", key_of(port));
            let growth = context.growth(&subject, *value, window_ms, settings.rdma_boot_grace_ms);
            if growth > usual.max(settings.counter_threshold) {
                context.fault(format!("{name} rises on {}", port.name()));
            }
        }
    }
}

/// A peer's crash raises these too, but only once. So they must rise in three different minutes of an hour.
fn transport_errors(context: &mut Context, names: [&str; 2]) {
    let settings = context.settings;
    let has_one = |port: &&&Port| port.counters.get().is_some_and(|all| all.contains_key(names[0]));
    for port in fabric(context).iter().filter(has_one) {
        let Some(counters) = counters_of(context, port) else { continue };
        for (name, value) in names.iter().filter_map(|name| counters.get_key_value(*name)) {
            let rises = context.rises(
                &format!("{} {name}", key_of(port)),
                *value,
                HOUR_MS,
                settings.rdma_boot_grace_ms,
            );
            if rises.iter().filter(|rise| **rise > settings.counter_threshold).count() >= 3 {
                context.fault(format!("{name} keeps rising on {}", port.name()));
            }
        }
    }
}

pub fn ionic_counters(context: &mut Context) {
    transport_errors(context, IONIC_ERRORS);
}

pub fn efa_counters(context: &mut Context) {
    transport_errors(context, EFA_ERRORS);
}

pub fn device_nodes(context: &mut Context) {
    let (readings, settings) = (context.readings, context.settings);
    for port in fabric(context) {
        let has_verbs = match readings.verbs_devices {
            // The class is there while its module is loaded.
            Reading::Absent => {
                context.read(&readings.modules, "the kernel's modules").map(|_| false)
            }
            _ => context
                .read(&readings.verbs_devices, "the verbs devices")
                .map(|all| all.contains(&port.device)),
        };
        let has_mad = readings
            .mad_devices
            .get()
            .filter(|_| port.is_infiniband())
            .map(|all| all.contains(&port.device));
        for (kind, _) in
            [("uverbs", has_verbs), ("umad", has_mad)].iter().filter(|it| it.1 == Some(false))
        {
            let message = format!("{} has no {kind} device", port.device);
            context.fault_after_boot(
                settings.rdma_boot_grace_ms,
                2 * settings.interval_ms,
                &message.clone(),
                message,
            );
        }
    }
}

/// Jobs are given one GID index for all ports.
pub fn gid_layout(context: &mut Context) {
    let ports = roce_ports(context);
    let usual = most_common(ports.iter().filter_map(|port| port.gid_index));
    for port in &ports {
        let Some(index) = port.gid_index else { continue };
        context.applies();
        let first = *context.boot.gid_indexes.entry(key_of(port)).or_insert(index);
        let expected = usual.filter(|(_, count)| *count > 1).map_or(first, |(usual, _)| usual);
        if index != expected {
            let message =
                format!("the routable GID of {} is at index {index}, not {expected}", port.name());
            context.fault_after(MINUTE_MS, &key_of(port), message);
        }
    }
}

pub fn mtu(context: &mut Context) {
    let ports = roce_ports(context).into_iter();
    let mtus: Vec<_> =
        ports.filter_map(|port| Some((port, interface_of(context, port)?.mtu?))).collect();
    let expected = mtus.iter().map(|(_, mtu)| *mtu).fold(context.settings.least_mtu, u32::max);
    for (port, mtu) in mtus {
        context.applies();
        if mtu < expected {
            lasting_fault(
                context,
                &key_of(port),
                format!("the MTU of {} is {mtu}, under {expected}", port.name()),
            );
        }
    }
}
