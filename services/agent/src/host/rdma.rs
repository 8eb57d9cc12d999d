//! `/sys/class/infiniband`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use node_checks::readings::{Port, Reading};

use super::{
    Host, entries, file_name, is_virtual_function, number, pci_address, read, reading, text,
};

/// Each read can be a command to the firmware, so only those that checks and panels use are read.
const COUNTERS: [&str; 20] = [
    "counters/link_downed",
    "counters/symbol_error",
    "counters/port_rcv_errors",
    "counters/link_error_recovery",
    "counters/local_link_integrity_errors",
    "counters/excessive_buffer_overrun_errors",
    "counters/port_xmit_discards",
    "counters/port_xmit_wait",
    "counters/port_xmit_data",
    "counters/port_rcv_data",
    "hw_counters/local_ack_timeout_err",
    "hw_counters/out_of_sequence",
    // EFA's.
    "hw_counters/rx_drops",
    "hw_counters/unresponsive_remote_events",
    "hw_counters/tx_bytes",
    "hw_counters/rx_bytes",
    // ionic's.
    "hw_counters/req_tx_retry_excd_err",
    "hw_counters/tx_rdma_ack_timeout",
    "hw_counters/tx_rdma_ucast_bytes",
    "hw_counters/rx_rdma_ucast_bytes",
];
const GIDS_SEARCHED: u32 = 32;

/// Without their counters.
pub fn ports(host: &Host, with_gids: bool) -> Reading<Vec<Port>> {
    entries(host.path("sys/class/infiniband")).map(|devices| {
        let physical = devices.iter().filter(|device| !is_virtual_function(&device.join("device")));
        physical.flat_map(|device| ports_of(device, with_gids)).collect()
    })
}

fn ports_of(device: &Path, with_gids: bool) -> Vec<Port> {
    let attribute = |name| text(device.join(name)).unwrap_or_default();
    let common = Port {
        device: file_name(device),
        address: pci_address(&device.join("device")),
        model: attribute("hca_type"),
        board: attribute("board_id"),
        firmware: attribute("fw_ver"),
        ..Port::default()
    };
    let interfaces = entries(device.join("device/net"));
    let port = |dir: &PathBuf| {
        let port_number: u32 = file_name(dir).parse().ok()?;
        let is_own = |net: &&PathBuf| {
            number(net.join("dev_port")).unwrap_or(0) == port_number.saturating_sub(1)
        };
        let interface = interfaces.items().iter().find(is_own).map(|net| file_name(net));
        Some(Port {
            number: port_number,
            link_layer: text(dir.join("link_layer")).unwrap_or_default(),
            state: number(dir.join("state")),
            physical_state: number(dir.join("phys_state")),
            gbps: number(dir.join("rate")).filter(|gbps| (0.0..1e6).contains(gbps)),
            interface: text(dir.join("gid_attrs/ndevs/0")).or(interface),
            gid_index: with_gids.then(|| routable_gid(dir)).flatten(),
            ..common.clone()
        })
    };
    entries(device.join("ports")).items().iter().filter_map(port).collect()
}

/// An empty slot's type fails to read.
fn routable_gid(port: &Path) -> Option<u32> {
    (0..GIDS_SEARCHED).find(|index| {
        text(port.join(format!("gid_attrs/types/{index}"))).is_some_and(|kind| kind == "RoCE v2")
            && text(port.join(format!("gids/{index}"))).is_some_and(|gid| {
                !gid.starts_with("fe80") && gid.contains(|c| c != '0' && c != ':')
            })
    })
}

/// An error is the device's refusal. It stops at the first, since each puts a line in the kernel log.
pub fn counters(host: &Host, port: &Port) -> Result<Reading<BTreeMap<String, u64>>, String> {
    let dir = host.path(format!("sys/class/infiniband/{}/ports/{}", port.device, port.number));
    let mut counters = BTreeMap::new();
    for path in COUNTERS.map(|name| dir.join(name)) {
        match reading(read(&path)) {
            Reading::Unreadable(cause) => return Err(cause),
            Reading::Read(text) if !text.starts_with("N/A") => match text.parse() {
                Ok(value) => drop(counters.insert(file_name(&path), value)),
                Err(_) => {
                    return Ok(Reading::Unreadable(format!(
                        "{} holds no number",
                        file_name(&path)
                    )));
                }
            },
            _ => {}
        }
    }
    Ok(if counters.is_empty() { Reading::Absent } else { Reading::Read(counters) })
}

/// The RDMA devices that have a node in `infiniband_verbs` or `infiniband_mad`.
pub fn devices_of_class(host: &Host, class: &str) -> Reading<BTreeSet<String>> {
    entries(host.path("sys/class").join(class)).map(|nodes| {
        let nodes = nodes.iter().filter(|node| !file_name(node).starts_with("issm"));
        nodes.filter_map(|node| text(node.join("ibdev"))).collect()
    })
}
