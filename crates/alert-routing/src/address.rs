//! The addresses that a customer's receiver may reach.

use std::net::IpAddr;

use model::AddressRange;
use url::{Host, Url};

pub const NOT_PUBLIC: &str = "a customer's receiver must be at a public address";

/// Public addresses, and the ranges that an admin has added.
#[derive(Debug, Clone, Default)]
pub struct AllowedAddresses(pub Vec<AddressRange>);

impl AllowedAddresses {
    pub fn contains(&self, address: IpAddr) -> bool {
        is_public(address) || self.0.iter().any(|range| range.contains(address))
    }

    /// Passes every name: what a name resolves to is checked at each connection.
    pub fn check_literal(&self, url: &Url) -> Result<(), &'static str> {
        let address = match url.host() {
            Some(Host::Ipv4(address)) => Some(address.into()),
            Some(Host::Ipv6(address)) => Some(address.into()),
            // Only HTTP's URLs have their addresses read.
            Some(Host::Domain(name)) => name.parse().ok(),
            None => None,
        };
        address.is_none_or(|address| self.contains(address)).then_some(()).ok_or(NOT_PUBLIC)
    }
}

/// By IANA's registries of special-purpose addresses.
fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let is_reserved =
                matches!(v4.octets(), [0 | 224..=255, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]);
            !is_reserved && !v4.is_documentation() && !model::network::is_private(v4.into())
        }
        // Teredo and 6to4 wrap an IPv4 address, which could be any.
        IpAddr::V6(v6) => match v6.segments() {
            [0x2001, 0..0x200 | 0xdb8, ..] | [0x2002, ..] => false,
            [first, ..] => (0x2000..0x3fff).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_a_private_address_passes() {
        let check = |host: &str| {
            AllowedAddresses::default().check_literal(&format!("http://{host}/").parse().unwrap())
        };
        let private = "127.0.0.1 2130706433 0x7f.1 0.0.0.0 10.1.2.3 100.64.0.1 169.254.0.1 172.31.0.1 192.168.0.1 \
            224.0.0.1 [::1] [::] [::ffff:10.0.0.1] [64:ff9b::a00:1] [2002:a00:1::] [fd00::1] [fe80::1]";
        for host in private.split(' ') {
            assert_eq!(check(host), Err(NOT_PUBLIC), "{host}");
        }
        for host in ["172.32.0.1", "[2a00::1]", "hooks.example.com"] {
            assert_eq!(check(host), Ok(()), "{host}");
        }
    }
}
