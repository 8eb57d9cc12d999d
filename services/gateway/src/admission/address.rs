//! The sender's address behind load balancers.

use std::net::{IpAddr, SocketAddr};

use axum::http::{HeaderMap, HeaderName, header};
use model::AddressRange;

use crate::refusal::{Refusal, RefusalReason, quoted};

pub struct Proxies {
    pub trusted: Vec<AddressRange>,
    /// Only one counts: a proxy passes on whichever others the sender made up.
    pub header: HeaderName,
    /// Trusted proxies must open each connection with a PROXY header.
    pub proxy_protocol: bool,
}

impl Proxies {
    pub(crate) fn trusts(&self, address: IpAddr) -> bool {
        self.trusted.iter().any(|range| range.contains(address))
    }

    /// Each proxy appends its peer, so the first untrusted address from the right is the last that can be believed.
    pub(crate) fn sender(&self, peer: IpAddr, headers: &HeaderMap) -> Result<IpAddr, Refusal> {
        let lines = headers.get_all(&self.header).into_iter().rev();
        let mut hops = lines
            .flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b','))
            .map(String::from_utf8_lossy);
        let mut address = peer;
        while self.trusts(address)
            && let Some(hop) = hops.next()
        {
            address = self.parse(&hop).ok_or_else(|| {
                let message = format!(
                    "{} from the proxy at {address} holds {}, which is no address",
                    self.header,
                    quoted(&hop)
                );
                Refusal::new(RefusalReason::UnlistedAddress, message)
            })?;
        }
        Ok(address.to_canonical())
    }

    fn parse(&self, mut hop: &str) -> Option<IpAddr> {
        if self.header == header::FORWARDED {
            let mut pairs = hop.split(';').filter_map(|pair| pair.split_once('='));
            hop = pairs.rfind(|(name, _)| name.trim().eq_ignore_ascii_case("for"))?.1;
        }
        let hop = hop.trim().trim_matches('"');
        let with_port = hop.parse::<SocketAddr>().map(|socket| socket.ip());
        with_port.or_else(|_| hop.trim_matches(['[', ']']).parse()).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_trusted_hops_are_believed_and_they_are_skipped_from_the_right() {
        let sender = |name: &'static str, peer: &str, lines: &[&str]| {
            let header = HeaderName::from_static(name);
            let headers =
                lines.iter().map(|line| (header.clone(), line.parse().unwrap())).collect();
            let proxies = Proxies {
                trusted: vec!["10.0.0.0/8".parse().unwrap()],
                header,
                proxy_protocol: false,
            };
            proxies
                .sender(peer.parse().unwrap(), &headers)
                .map_or("refused".into(), |address| address.to_string())
        };
        let cases: [(&str, &[&str], &str); 9] = [
            ("192.0.2.1", &["203.0.113.9"], "192.0.2.1"),
            ("::ffff:192.0.2.1", &[], "192.0.2.1"),
            ("10.0.0.1", &[], "10.0.0.1"),
            ("::ffff:10.0.0.1", &["forged, 198.51.100.1, 203.0.113.9"], "203.0.113.9"),
            ("10.0.0.1", &["203.0.113.9,10.9.9.9"], "203.0.113.9"),
            ("10.0.0.1", &["198.51.100.1", "203.0.113.9:5000", "10.9.9.9"], "203.0.113.9"),
            ("10.0.0.1", &["[2001:db8::1]:443"], "2001:db8::1"),
            ("10.0.0.1", &["::ffff:203.0.113.9"], "203.0.113.9"),
            ("10.0.0.1", &["203.0.113.9, unknown"], "refused"),
        ];
        for (peer, lines, expected) in cases {
            assert_eq!(sender("x-forwarded-for", peer, lines), expected, "{peer} {lines:?}");
        }
        let forwarded = r#"for=198.51.100.1, proto=https;For="[2001:db8::1]""#;
        assert_eq!(sender("forwarded", "10.0.0.1", &[forwarded]), "2001:db8::1");
    }
}
