//! Customers and their clusters.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use ipnet::{IpNet, Ipv4Net};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    ClusterId, ClusterKey, CustomerId, CustomerLimits, CustomerQueryLimits, RelabelConfig,
    RelabelRules, Retention, Severity, TriageSettings,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Customer {
    pub id: CustomerId,
    #[serde(default)]
    #[schema(required = true)]
    pub retention: Retention,
    #[serde(default)]
    #[schema(required = true)]
    pub limits: CustomerLimits,
    /// Severities in place of the defaults, by kind (`oom`), kind and code (`xid:31`) or rule.
    #[serde(default)]
    pub severities: BTreeMap<String, Severity>,
    #[serde(default)]
    #[schema(required = true)]
    pub query_limits: CustomerQueryLimits,
    /// In percent, such as 99.5. Reports show how much of the loss that it allows is spent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub availability_target: Option<f64>,
    /// Applied to each series as it arrives, except to those that triage reads.
    #[serde(default, skip_serializing_if = "RelabelRules::is_empty")]
    #[schema(value_type = Vec<RelabelConfig>)]
    pub metric_relabel_configs: RelabelRules,
}

impl Customer {
    pub fn new(id: CustomerId) -> Self {
        Self {
            id,
            retention: Retention::default(),
            limits: CustomerLimits::default(),
            severities: BTreeMap::new(),
            availability_target: None,
            metric_relabel_configs: RelabelRules::default(),
            query_limits: CustomerQueryLimits::default(),
        }
    }
}

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ClusterState {
    #[default]
    Live,
    /// Stored and triaged, but pages nobody.
    Observing,
    /// Answered with 503, so that its shippers keep their data.
    Paused,
    /// Refused. What it sent stays readable.
    Retired,
}

/// A cluster as an operator writes it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ClusterSpec {
    pub id: ClusterId,
    /// A new cluster's defaults to its id. It never changes.
    pub customer: Option<CustomerId>,
    /// The egress ranges that it may push from.
    #[serde(default)]
    pub allow: Vec<AddressRange>,
    #[serde(default)]
    pub state: ClusterState,
    #[serde(default)]
    pub require_token: bool,
    /// Other `customer` values that name this cluster, such as an installer's placeholder.
    #[serde(default)]
    pub accepted_claims: Vec<String>,
    /// Its telemetry is made up.
    #[serde(default)]
    pub simulated: bool,
    #[serde(default)]
    pub triage: TriageSettings,
    /// Its incidents carry these, such as a region or a tier, for routes and silences. The customer sees them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}

impl ClusterSpec {
    pub fn check_labels(&self) -> Result<(), String> {
        /// Incidents and pages set these themselves.
        const RESERVED: &str = "action alertname blame cluster code customer gpu incident kind node pci provider severity test";
        const MAX_LABELS: usize = 32;
        const MAX_BYTES: usize = 256;
        let labels = || self.labels.iter().chain(&self.triage.node_labels);
        let id = &self.id;
        if labels().count() > MAX_LABELS {
            return Err(format!("cluster {id} has more than {MAX_LABELS} labels and node labels"));
        }
        for (name, value) in labels() {
            let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            if !is_name
                || name.len().max(value.len()) > MAX_BYTES
                || value.contains(char::is_control)
            {
                return Err(format!(
                    "cluster {id}: label {name:.MAX_BYTES$} needs a name of letters, digits and '_', and a value of one line, each of up to {MAX_BYTES} bytes"
                ));
            }
            if RESERVED.split(' ').any(|reserved| reserved == name) {
                return Err(format!("cluster {id}: incidents set the label {name} themselves"));
            }
        }
        Ok(())
    }
}

/// A registered cluster.
#[derive(Debug, Clone, PartialEq)]
pub struct Cluster {
    pub key: ClusterKey,
    pub customer: Customer,
    pub spec: ClusterSpec,
}

impl Cluster {
    pub fn id(&self) -> &ClusterId {
        &self.spec.id
    }

    pub fn allows(&self, address: IpAddr) -> bool {
        self.spec.allow.iter().any(|range| range.contains(address))
    }
}

/// A network or one address. IPv4-mapped IPv6 is held as IPv4.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(into = "String", try_from = "String")]
#[schema(value_type = String, example = "203.0.113.0/28")]
pub struct AddressRange(IpNet);

impl AddressRange {
    pub fn contains(&self, address: IpAddr) -> bool {
        self.0.contains(&address.to_canonical())
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.contains(&other.0) || other.0.contains(&self.0)
    }
}

impl FromStr for AddressRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let range = text
            .parse()
            .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
            .map_err(|_| format!("{text:?} is not an address or a range such as 203.0.113.0/28"))?;
        // Either reading of 203.0.113.7/24 could be the wrong one, and one of them admits strangers.
        if range != range.trunc() {
            let (address, network) = (range.addr(), range.trunc());
            return Err(format!("{text} has host bits set: write {address} or {network}"));
        }
        let IpNet::V6(v6) = range else { return Ok(Self(range)) };
        let mapped = v6.addr().to_ipv4_mapped().zip(v6.prefix_len().checked_sub(96));
        Ok(Self(
            mapped.map_or(range, |(address, length)| Ipv4Net::new_assert(address, length).into()),
        ))
    }
}

impl TryFrom<String> for AddressRange {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<AddressRange> for String {
    fn from(range: AddressRange) -> Self {
        range.to_string()
    }
}

impl fmt::Display for AddressRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mapped_addresses_are_ipv4_in_ranges_and_in_peers() {
        let range: AddressRange = "::ffff:203.0.113.0/120".parse().unwrap();
        assert_eq!(range.to_string(), "203.0.113.0/24");
        assert!(range.contains("::ffff:203.0.113.9".parse().unwrap()));
        assert!(!range.contains("203.0.114.9".parse().unwrap()));
        assert!(range.overlaps(&"203.0.113.9".parse().unwrap()));
        assert!(!range.overlaps(&"2001:db8::/32".parse().unwrap()));
    }

    #[test]
    fn a_range_with_host_bits_is_refused_with_both_readings() {
        let error = "203.0.113.7/24".parse::<AddressRange>().unwrap_err();
        assert_eq!(error, "203.0.113.7/24 has host bits set: write 203.0.113.7 or 203.0.113.0/24");
    }
}
