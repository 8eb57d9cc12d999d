//! Which RDMA ports carry jobs' traffic. Nodes also have ports for management, and ports without a cable.

use crate::Settings;
use crate::readings::Port;
use crate::state::{Baseline, KnownPort};

/// A slower Ethernet port is for management.
const LEAST_ETHERNET_GBPS: f64 = 100.0;

pub fn key_of(port: &Port) -> String {
    format!("{}/{}", port.address.as_ref().unwrap_or(&port.device), port.number)
}

pub fn learn(baseline: &mut Baseline, ports: &[Port]) {
    for port in ports.iter().filter(|port| port.is_active()) {
        let known = baseline.ports.entry(key_of(port)).or_default();
        let is_same_kind = known.is_infiniband == port.is_infiniband();
        *known = KnownPort {
            name: port.name(),
            address: port.address.clone(),
            is_infiniband: port.is_infiniband(),
            gbps: port.gbps.unwrap_or_default().max(if is_same_kind { known.gbps } else { 0.0 }),
        };
    }
}

/// Whether an entry of `RDMA_INTERFACES` names the port: by its device, device and number, or network interface.
pub fn is_named(port: &Port, entry: &str) -> bool {
    entry == port.device
        || entry.replace(':', "/") == port.name()
        || port.interface.as_deref() == Some(entry)
}

/// InfiniBand at half of the node's best rate may be for storage. Ethernet below its best is for management.
pub fn is_fabric(baseline: &Baseline, known: &KnownPort) -> bool {
    let best_of = |is_infiniband| {
        let alike = baseline.ports.values().filter(|port| port.is_infiniband == is_infiniband);
        alike.map(|port| port.gbps).fold(0.0, f64::max)
    };
    let (infiniband, ethernet) = (best_of(true), best_of(false));
    match known.is_infiniband {
        true => known.gbps * 2.0 >= infiniband,
        false => known.gbps >= ethernet.max(LEAST_ETHERNET_GBPS) && known.gbps > infiniband,
    }
}

pub fn is_same_card(a: &Port, b: &Port) -> bool {
    (&a.model, &a.board, &a.link_layer) == (&b.model, &b.board, &b.link_layer)
}

pub fn select<'a>(baseline: &Baseline, settings: &Settings, ports: &'a [Port]) -> Vec<&'a Port> {
    if !settings.rdma_interfaces.is_empty() {
        let is_listed =
            |port: &&Port| settings.rdma_interfaces.iter().any(|entry| is_named(port, entry));
        return ports.iter().filter(is_listed).collect();
    }
    let by_history = |port: &Port| {
        baseline.ports.get(&key_of(port)).is_some_and(|known| is_fabric(baseline, known))
    };
    // A rail that has been slow from the first is the only one of its kind that is left out.
    let is_odd_one = |port: &Port| {
        let peers = || ports.iter().filter(|other| is_same_card(port, other) && other.is_active());
        let fast = peers().filter(|peer| by_history(peer)).count();
        port.is_active() && fast >= 3 && peers().count() == fast + 1
    };
    // It has a cable, and waits for a subnet manager.
    let is_unconfigured = |port: &Port| {
        port.is_infiniband() && port.physical_state == Some(Port::LINK_UP) && !port.is_active()
    };
    ports
        .iter()
        .filter(|port| by_history(port) || is_odd_one(port) || is_unconfigured(port))
        .collect()
}
