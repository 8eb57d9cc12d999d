//! Lookups from the node, and from a pod's network.

use std::io::{self, Read};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::time::Duration;

use node_checks::readings::{Attempts, Reading};
use rustix::fs::OFlags;

use crate::host::Host;
use crate::host::proc::{self, Process};

const TIMEOUT: Duration = Duration::from_secs(2);
/// One pod may have a network policy of its own.
const PODS_TRIED: usize = 3;

pub fn from_node(name: String) -> Reading<Attempts> {
    let outcome = (name.as_str(), 0).to_socket_addrs().map(drop).map_err(|error| error.to_string());
    Reading::Read([(name, outcome)].into())
}

/// Asks for the API server's name as these pods would, by their UIDs. It moves the calling thread into their networks.
/// The resolver is our own, since the C library's would load code from the pod's files.
pub fn from_pods(host: &Host, mut uids: Vec<String>) -> Reading<Attempts> {
    let mut attempts = Attempts::new();
    let mut left = uids.len().min(PODS_TRIED);
    // The newest first: the kernel's own threads have the low pids.
    for process in proc::pids(host).into_iter().rev().map(|pid| Process::of(host, pid)) {
        if left == 0 {
            break;
        }
        let Some(uid) =
            process.cgroup().and_then(|cgroup| cgroup.pod_uid).filter(|uid| uids.contains(uid))
        else {
            continue;
        };
        let Some((server, name)) = resolver_of(&process) else { continue };
        if let Err(error) = process.enter_network() {
            return Reading::Unreadable(format!("cannot enter it: {error}"));
        }
        let outcome = query((server, 53).into(), &name).map_err(|error| error.to_string());
        left = if outcome.is_ok() { 0 } else { left - 1 };
        attempts.insert(format!("{name} at {server}"), outcome);
        uids.retain(|other| *other != uid);
    }
    if attempts.is_empty() { Reading::Absent } else { Reading::Read(attempts) }
}

fn resolver_of(process: &Process) -> Option<(IpAddr, String)> {
    let mut text = String::new();
    process
        .open("/etc/resolv.conf", OFlags::RDONLY)
        .ok()?
        .take(4096)
        .read_to_string(&mut text)
        .ok()?;
    let values = |key| {
        text.lines().filter_map(move |line| line.strip_prefix(key)).flat_map(str::split_whitespace)
    };
    let domain = values("search").find(|domain| domain.starts_with("svc.") && domain.len() < 64)?;
    Some((values("nameserver").next()?.parse().ok()?, format!("kubernetes.default.{domain}")))
}

fn query(server: SocketAddr, name: &str) -> io::Result<()> {
    let any: IpAddr =
        if server.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0))?;
    socket.connect(server)?;
    socket.set_read_timeout(Some(TIMEOUT))?;
    // An id, "recursion desired", and one question: the name's A record.
    let id: [u8; 2] = rand::random();
    let mut packet = [&id[..], &[1, 0, 0, 1, 0, 0, 0, 0, 0, 0]].concat();
    for label in name.split('.').filter(|label| !label.is_empty()) {
        packet.push(label.len() as u8);
        packet.extend(label.bytes());
    }
    packet.extend([0, 0, 1, 0, 1]);
    socket.send(&packet)?;
    let mut reply = [0; 512];
    match socket.recv(&mut reply) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
            Err(io::Error::other("no answer"))
        }
        Ok(length) if length < 12 || reply[..2] != id => {
            Err(io::Error::other("the answer is malformed"))
        }
        Ok(_) if reply[3] & 0xf != 0 => {
            Err(io::Error::other(format!("response code {}", reply[3] & 0xf)))
        }
        outcome => outcome.map(drop),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lookup_passes_only_on_an_answer_without_an_error() {
        for (code, outcome) in [(0, Ok(())), (2, Err("response code 2".to_owned()))] {
            let server = UdpSocket::bind("127.0.0.1:0").unwrap();
            let address = server.local_addr().unwrap();
            let asking = std::thread::spawn(move || {
                query(address, "a.bc.").map_err(|error| error.to_string())
            });
            let mut packet = [0; 512];
            let (length, peer) = server.recv_from(&mut packet).unwrap();
            assert_eq!(packet[12..length], *b"\x01a\x02bc\0\0\x01\0\x01");
            (packet[2], packet[3]) = (0x81, 0x80 | code);
            server.send_to(&packet[..length], peer).unwrap();
            assert_eq!(asking.join().unwrap(), outcome);
        }
    }
}
