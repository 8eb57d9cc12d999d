//! Which node a series or a line is from. Exporters name it by its own name, their pod's or an address.

use std::collections::BTreeMap;
use std::net::IpAddr;

use model::Labels;
use model::time::DAY_MS;
use serde::{Deserialize, Serialize};

pub const UNKNOWN_NODE: &str = "unknown";
const MAX_ALIASES: usize = 200_000;
const MAX_NAME_BYTES: usize = 253;

/// The labels of one series, split once.
pub struct Pairs<'a> {
    pairs: Vec<(&'a str, &'a str)>,
    /// A Bloom filter of the names, since most that are asked for are other exporters' spellings.
    present: u128,
}

#[inline]
fn bit_of(name: &str) -> u128 {
    1 << ((name.len() * 29 + name.bytes().last().map_or(0, usize::from)) % 128)
}

impl<'a> Pairs<'a> {
    pub fn of(labels: &'a Labels) -> Self {
        let mut pairs = Vec::with_capacity(labels.encoded().len() / 16);
        pairs.extend(labels.iter());
        Self { present: pairs.iter().fold(0, |bits, pair| bits | bit_of(pair.0)), pairs }
    }

    /// The value of the first of these labels that it has.
    #[inline]
    pub fn first(&self, names: &[&str]) -> Option<&'a str> {
        // Most names differ in length, which makes a scan cheaper than a binary search.
        let find = |name: &&str| self.pairs.iter().find(|pair| pair.0 == *name);
        names
            .iter()
            .filter(|name| self.present & bit_of(name) != 0)
            .find_map(find)
            .map(|pair| clip_name(pair.1))
    }

    #[inline]
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.first(&[name])
    }

    /// The node, where a label says so outright.
    pub fn node(&self) -> Option<&'a str> {
        self.first(&["exported_node", "node", "kubernetes_node", "k8s_node_name", "node_name"])
    }

    /// Names the scrape target, as an alias of its node.
    pub fn target(&self) -> Option<String> {
        Some(format!("{} of job {}", self.get("instance")?, self.get("job").unwrap_or_default()))
    }

    pub fn hostname(&self) -> Option<&'a str> {
        self.first(&["Hostname", "hostname", "HOSTNAME", "nodename", "host_name"])
    }
}

pub fn clip_name(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_NAME_BYTES)]
}

/// Other names for nodes, and when each was last seen.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Aliases(BTreeMap<String, (String, i64)>);

impl Aliases {
    /// Returns whether it is news.
    pub fn learn(&mut self, alias: &str, node: &str, now_ms: i64) -> bool {
        let is_full = self.0.len() >= MAX_ALIASES;
        match self.0.get_mut(alias) {
            Some(known) if known.0 == node => {
                known.1 = now_ms;
                return false;
            }
            Some(known) => *known = (node.to_owned(), now_ms),
            None if alias == node || is_full => return false,
            None => drop(self.0.insert(alias.to_owned(), (node.to_owned(), now_ms))),
        }
        true
    }

    /// An address with a port is also known by its host.
    pub fn node_of(&self, alias: &str) -> Option<&str> {
        let known = self.0.get(host_of(alias)).or_else(|| self.0.get(alias))?;
        Some(&known.0)
    }

    pub fn forget_old(&mut self, now_ms: i64) {
        self.0.retain(|_, known| known.1 > now_ms - DAY_MS);
    }
}

fn host_of(instance: &str) -> &str {
    let host = instance.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    host.map_or(instance, |(host, _)| host.trim_matches(['[', ']']))
}

/// What to call a node that only a scrape address names. Several exporters may share one IP address.
pub fn name_of_instance(instance: &str) -> &str {
    let host = host_of(instance);
    if host == "localhost" || host.parse::<IpAddr>().is_ok() { instance } else { host }
}
