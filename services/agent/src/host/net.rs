//! Physical network interfaces, and the neighbours that the node has seen on them.

use std::net::IpAddr;
use std::path::PathBuf;

use node_checks::readings::{Interface, Reading};

use super::{Host, entries, file_name, hex, is_virtual_function, number, text};

const IFF_UP: u32 = 1;

pub fn interfaces(host: &Host) -> Reading<Vec<Interface>> {
    let is_physical =
        |dir: &&PathBuf| dir.join("device").exists() && !is_virtual_function(&dir.join("device"));
    let interface = |dir: &PathBuf| {
        let has_carrier = number::<u8>(dir.join("carrier")).map(|carrier| carrier == 1);
        Interface {
            name: file_name(dir),
            is_up: hex(dir.join("flags"))
                .map_or(has_carrier.is_some(), |flags| flags & IFF_UP != 0),
            has_carrier,
            times_up: number(dir.join("carrier_up_count")),
            times_down: number(dir.join("carrier_down_count"))
                .or_else(|| Some(number::<u64>(dir.join("carrier_changes"))? / 2)),
            is_bonded: dir.join("bonding_slave").exists(),
            mtu: number(dir.join("mtu")),
            sent_bytes: number(dir.join("statistics/tx_bytes")),
        }
    };
    entries(host.path("sys/class/net"))
        .map(|all| all.iter().filter(is_physical).map(interface).collect())
}

/// From the ARP table: each interface, and an address.
pub fn neighbours(host: &Host) -> Vec<(String, IpAddr)> {
    let table = text(host.path("proc/1/net/arp")).unwrap_or_default();
    let entry = |line: &str| {
        let mut fields = line.split_whitespace();
        let address = fields.next()?.parse().ok()?;
        Some((fields.last()?.to_owned(), address))
    };
    table.lines().filter_map(entry).collect()
}
