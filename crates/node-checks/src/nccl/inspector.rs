//! The files of NCCL's Inspector plugin. Jobs write them, so only numbers and short identifiers are taken from them.

use std::collections::BTreeMap;

use serde::Deserialize;

/// Of one process.
const MAX_COLLECTIVES: usize = 16;

/// One process's operations since the last look.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Summary {
    /// Its rank in its largest communicator, and the size of that. They outlast a look.
    pub rank: Option<(u32, u32)>,
    /// By communicator and collective.
    pub collectives: BTreeMap<(String, String), Totals>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Totals {
    operations: u32,
    seconds: f64,
    bus_bytes: f64,
}

impl Totals {
    pub fn mean_seconds(&self) -> f64 {
        self.seconds / f64::from(self.operations)
    }

    pub fn bus_bytes_per_second(&self) -> f64 {
        self.bus_bytes / self.seconds
    }
}

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(borrow)]
    header: Header<'a>,
    #[serde(borrow, rename = "coll_perf", alias = "p2p_perf")]
    operation: Operation<'a>,
}

#[derive(Deserialize)]
struct Header<'a> {
    id: &'a str,
    rank: u32,
    n_ranks: u32,
}

#[derive(Deserialize)]
struct Operation<'a> {
    #[serde(rename = "coll", alias = "p2p")]
    name: &'a str,
    #[serde(rename = "coll_exec_time_us", alias = "p2p_exec_time_us")]
    time_us: f64,
    #[serde(rename = "coll_busbw_gbs", alias = "p2p_busbw_gbs")]
    bus_gbs: f64,
}

fn is_identifier(text: &str) -> bool {
    (1..=32).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_- ".contains(&byte))
}

impl Summary {
    /// One JSON object a line. A line that is cut or malformed is passed over.
    pub fn add_log(&mut self, text: &str) {
        for Line { header, operation } in
            text.lines().filter_map(|line| serde_json::from_str(line).ok())
        {
            if self.rank.is_none_or(|(_, size)| header.n_ranks > size) {
                self.rank = Some((header.rank, header.n_ranks));
            }
            self.add(header.id, operation.name, operation.time_us, operation.bus_gbs);
        }
    }

    /// The plugin's Prometheus format, which has a time and a bandwidth for each size of message, and no rank.
    pub fn add_metrics(&mut self, text: &str) {
        let samples = text.lines().filter_map(|line| {
            let (name, rest) = line.split_once('{')?;
            let (labels, value) = rest.rsplit_once('}')?;
            Some((name, labels, value.split_whitespace().next()?.parse::<f64>().ok()?))
        });
        let mut pairs = BTreeMap::<_, (f64, f64)>::new();
        for (name, labels, value) in samples {
            let pair = pairs.entry(labels).or_default();
            if name.ends_with("_exec_time_microseconds") {
                pair.0 = value;
            } else if name.ends_with("_bus_bandwidth_gbs") {
                pair.1 = value;
            }
        }
        for (labels, (time_us, bus_gbs)) in pairs {
            let label = |name| labels.split_once(&format!("{name}=\""))?.1.split('"').next();
            if let Some(collective) = label("collective").or(label("p2p_operation")) {
                let communicator = label("comm_name").filter(|name| is_identifier(name));
                self.add(communicator.unwrap_or("unknown"), collective, time_us, bus_gbs);
            }
        }
    }

    fn add(&mut self, communicator: &str, collective: &str, time_us: f64, bus_gbs: f64) {
        let is_sound = is_identifier(communicator)
            && is_identifier(collective)
            && (1e-3..1e12).contains(&time_us)
            && (0.0..1e6).contains(&bus_gbs);
        let key = (communicator.to_owned(), collective.to_owned());
        if is_sound
            && (self.collectives.len() < MAX_COLLECTIVES || self.collectives.contains_key(&key))
        {
            let totals = self.collectives.entry(key).or_default();
            totals.operations += 1;
            totals.seconds += time_us / 1e6;
            totals.bus_bytes += bus_gbs * time_us * 1e3;
        }
    }
}
