//! Tells the addresses that the internet cannot reach, to which a secret may travel without TLS.

use std::net::IpAddr;

/// Top-level domains that the public DNS does not have.
const PRIVATE_DOMAINS: [&str; 6] = ["arpa", "internal", "local", "localhost", "svc", "test"];

/// Of a URL's host: a name or an address.
pub fn is_private_host(host: &str) -> bool {
    match host.trim_matches(['[', ']']).parse() {
        Ok(address) => is_private(address),
        Err(_) => host.rsplit_once('.').is_none_or(|(_, last)| PRIVATE_DOMAINS.contains(&last)),
    }
}

pub fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            // RFC 6598's range, which clouds and VPNs use inside.
            let is_shared = matches!(address.octets(), [100, 64..128, ..]);
            address.is_private() || address.is_loopback() || address.is_link_local() || is_shared
        }
        IpAddr::V6(address) => {
            address.is_loopback() || address.is_unique_local() || address.is_unicast_link_local()
        }
    }
}
