//! Puts each moment of each GPU in exactly one class.
//!
//! A GPU that an incident blocks is lost, unless it is seen working. Any other is available if it reports, and else
//! unknown. During announced maintenance, what is not available counts as maintenance.

use std::collections::{BTreeMap, BTreeSet};

use crate::day::{DaySummary, NodeDay, Presence};
use crate::maintenance::Maintenance;
use crate::outage::{Gpus, Outage};

/// A stretch in which nothing changes on a node.
pub(crate) struct Piece<'a> {
    pub from_ms: i64,
    pub to_ms: i64,
    pub available: BTreeSet<&'a str>,
    unknown: usize,
    /// By incident. A GPU that two block is charged to the first.
    lost: Vec<(i64, usize)>,
}

impl NodeDay {
    fn works(&self, gpu: &str, time_ms: i64) -> bool {
        let stretches = self.working.get(gpu).map_or(&[][..], Vec::as_slice);
        stretches
            .get(stretches.partition_point(|stretch| stretch.1 <= time_ms))
            .is_some_and(|next| next.0 <= time_ms)
    }

    /// `outages` are the node's own. A piece also ends at each of `edges`.
    pub(crate) fn pieces<'a>(
        &self,
        presence: &'a Presence,
        outages: &[&Outage],
        edges: &[i64],
    ) -> Vec<Piece<'a>> {
        let (start_ms, end_ms) = (presence.from_ms, presence.to_ms);
        let outages = Vec::from_iter(
            outages.iter().filter(|outage| outage.from_ms < end_ms && outage.to_ms > start_ms),
        );
        let of_work = self.working.values().flatten().copied().take(if outages.is_empty() {
            0
        } else {
            usize::MAX
        });
        let changes = outages
            .iter()
            .map(|outage| (outage.from_ms, outage.to_ms))
            .chain(of_work)
            .flat_map(<[i64; 2]>::from);
        let changes = changes.chain(edges.iter().copied()).chain([start_ms, end_ms]);
        let edges = BTreeSet::from_iter(changes.filter(|edge| (start_ms..=end_ms).contains(edge)));
        let piece = |(&from_ms, &to_ms): (&i64, &i64)| {
            let available = BTreeSet::from_iter(presence.reporting.iter().map(String::as_str));
            let unknown = presence.gpus.saturating_sub(available.len());
            let (mut piece, mut named) =
                (Piece { from_ms, to_ms, available, unknown, lost: Vec::new() }, BTreeSet::new());
            for outage in
                outages.iter().filter(|outage| (outage.from_ms..outage.to_ms).contains(&from_ms))
            {
                let has_failed = |gpu: &str| {
                    outage.failed.is_empty() || outage.failed.iter().any(|failed| failed == gpu)
                };
                let is_lost =
                    |gpu: &str| outage.is_corrected && has_failed(gpu) || !self.works(gpu, from_ms);
                let before = piece.available.len() + piece.unknown;
                let (known, unnamed) = match &outage.gpus {
                    Gpus::All => (&[][..], usize::MAX),
                    Gpus::Some(known, unnamed) => (&known[..], *unnamed),
                };
                for gpu in known.iter().filter(|gpu| is_lost(gpu) && named.insert(*gpu)) {
                    if !piece.available.remove(gpu.as_str()) && !presence.reporting.contains(gpu) {
                        piece.unknown = piece.unknown.saturating_sub(1);
                    }
                }
                // A GPU that is silent is likelier to be the one.
                let silent = unnamed.min(piece.unknown);
                piece.unknown -= silent;
                piece
                    .available
                    .extract_if(.., |gpu| is_lost(gpu))
                    .take(unnamed - silent)
                    .for_each(drop);
                piece.lost.push((outage.incident, before - piece.available.len() - piece.unknown));
            }
            piece
        };
        edges.iter().zip(edges.iter().skip(1)).map(piece).collect()
    }
}

/// In GPU-milliseconds.
#[derive(Debug, Clone, Default)]
pub(crate) struct Hours {
    pub available: i64,
    pub unknown: i64,
    pub maintenance: i64,
    /// By incident. One whose node's GPUs are not known is missing.
    pub lost: BTreeMap<i64, i64>,
}

pub(crate) fn by_node(outages: &[Outage]) -> BTreeMap<&str, Vec<&Outage>> {
    let mut nodes = BTreeMap::<_, Vec<_>>::new();
    outages.iter().for_each(|outage| nodes.entry(&*outage.node).or_default().push(outage));
    nodes
}

impl Hours {
    pub fn of(
        day: &DaySummary,
        outages: &BTreeMap<&str, Vec<&Outage>>,
        maintenance: &[Maintenance],
    ) -> Self {
        let mut hours = Self::default();
        for (name, node) in &day.nodes {
            let announced = Vec::from_iter(
                maintenance
                    .iter()
                    .filter(|it| it.includes(name))
                    .map(|it| it.starts_at.0..it.ends_at.0),
            );
            let edges = Vec::from_iter(announced.iter().flat_map(|times| [times.start, times.end]));
            let outages = outages.get(name.as_str()).map_or(&[][..], Vec::as_slice);
            for piece in
                node.presence.iter().flat_map(|presence| node.pieces(presence, outages, &edges))
            {
                let gpu_ms = |gpus: usize| gpus as i64 * (piece.to_ms - piece.from_ms);
                let is_announced = announced.iter().any(|times| times.contains(&piece.from_ms));
                hours.available += gpu_ms(piece.available.len());
                *if is_announced { &mut hours.maintenance } else { &mut hours.unknown } +=
                    gpu_ms(piece.unknown);
                for (incident, gpus) in piece.lost {
                    let lost = hours.lost.entry(incident).or_default();
                    *if is_announced { &mut hours.maintenance } else { lost } +=
                        gpus as i64 * (piece.to_ms - piece.from_ms);
                }
            }
        }
        if let Some((known, unknown)) = day.totals_only {
            let taken = hours.lost.values().sum::<i64>() + hours.maintenance;
            (hours.available, hours.unknown) =
                ((known - taken).max(0), (unknown - (taken - known).max(0)).max(0));
        }
        hours
    }
}
