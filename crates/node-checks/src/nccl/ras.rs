//! The status report of NCCL's RAS subsystem, in JSON and in the text of versions before 2.28.7.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use serde::Deserialize;

/// More than this are no culprits but a job that is falling apart.
const MAX_SUSPECTS: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum RankState {
    /// Its process does not answer.
    Missing,
    /// It has launched fewer collectives than its peers.
    Behind,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SuspectRank {
    pub state: RankState,
    /// In its largest communicator.
    pub rank: Option<u32>,
    pub host: IpAddr,
    pub gpu: u32,
}

#[derive(Debug, Default, PartialEq)]
pub struct Report {
    /// The largest first.
    communicators: Vec<Communicator>,
}

#[derive(Debug, Default, PartialEq)]
struct Communicator {
    id: String,
    /// Equal in two reports only if no rank has moved on.
    counts: Vec<u64>,
    suspects: Vec<SuspectRank>,
}

#[derive(Deserialize)]
struct JsonReport {
    communicators: Vec<JsonCommunicator>,
}

#[derive(Deserialize)]
struct JsonCommunicator {
    hash: String,
    #[serde(default)]
    secondary_hash: String,
    size: u32,
    ranks: Vec<JsonRank>,
    #[serde(default)]
    missing_ranks: Vec<JsonRank>,
}

#[derive(Deserialize)]
struct JsonRank {
    rank: u32,
    host: IpAddr,
    nvml_dev: u32,
    status: JsonStatus,
    #[serde(default)]
    collective_counts: BTreeMap<String, u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct JsonStatus {
    unresponsive: bool,
    considered_dead: bool,
}

impl Report {
    pub fn parse(text: &str) -> Result<Self, serde_json::Error> {
        if !text.trim_start().starts_with('{') {
            return Ok(Self::from_text(text));
        }
        // 2.28.9 leaves out the comma after a missing rank's `nvml_dev`.
        let lacks_comma = |line: &str| {
            line.contains("\"nvml_dev\"") && line.ends_with(|c: char| c.is_ascii_digit())
        };
        let mended: String = text
            .lines()
            .flat_map(|line| [line, if lacks_comma(line) { "," } else { "" }])
            .collect();
        let mut all = serde_json::from_str::<JsonReport>(&mended)?.communicators;
        all.sort_by_key(|communicator| std::cmp::Reverse(communicator.size));
        Ok(Self { communicators: all.iter().map(Communicator::from_json).collect() })
    }

    fn from_text(text: &str) -> Self {
        let word_after = |line: &str, marker: &str| {
            line.split_once(marker)?.1.split([' ', ',']).next().map(str::to_owned)
        };
        let suspect = |line: &str, state, rank| {
            let (host, gpu) = (word_after(line, "on node ")?, word_after(line, "GPU ")?);
            Some(SuspectRank { state, rank, host: host.parse().ok()?, gpu: gpu.parse().ok()? })
        };
        let (mut communicators, mut missing_ranks) = (vec![Communicator::default()], Vec::new());
        let mut is_about_missing = false;
        for line in text.lines() {
            if !line.starts_with(' ') && !line.is_empty() {
                is_about_missing = ["INCOMPLETE", "DEAD"].contains(&line.trim_end());
                communicators.extend(
                    line.starts_with('#')
                        .then(|| Communicator { id: line.into(), ..Default::default() }),
                );
            }
            let (line, last) = (line.trim(), communicators.len() - 1);
            if is_about_missing {
                communicators[0].suspects.extend(suspect(line, RankState::Missing, None));
            } else if let Some(rank) = word_after(line, "The missing rank: ") {
                missing_ranks.extend(rank.parse::<u32>());
            } else if let Some(count) =
                word_after(line, "up to operation ").and_then(|it| it.parse().ok())
            {
                communicators[last].counts.push(count);
            } else if let Some(rank) =
                line.strip_prefix("Rank ").and_then(|rest| rest.split(' ').next()?.parse().ok())
            {
                let counts = &communicators[last].counts;
                let is_behind = counts.len() > 1 && counts.last() == counts.iter().min();
                communicators[last]
                    .suspects
                    .extend(suspect(line, RankState::Behind, Some(rank)).filter(|_| is_behind));
            }
        }
        if let [only] = &mut communicators[0].suspects[..] {
            only.rank = missing_ranks.first().copied();
        }
        Self { communicators }
    }

    /// Ranks are behind for a moment all the time, so those count only if their communicator has stood still since the
    /// `earlier` report. A process is known by its host and GPU, since ranks are numbered by communicator.
    pub fn suspects(&self, earlier: &Self) -> Vec<SuspectRank> {
        let mut suspects = Vec::new();
        for communicator in &self.communicators {
            let stood_still = earlier
                .communicators
                .iter()
                .any(|it| (&it.id, &it.counts) == (&communicator.id, &communicator.counts));
            suspects.extend(
                communicator
                    .suspects
                    .iter()
                    .filter(|it| stood_still || it.state == RankState::Missing)
                    .cloned(),
            );
        }
        suspects.sort_by_key(|suspect| suspect.state);
        let mut seen = BTreeSet::new();
        suspects.retain(|suspect| seen.insert((suspect.host, suspect.gpu)));
        suspects.truncate(MAX_SUSPECTS);
        suspects
    }
}

impl Communicator {
    fn from_json(json: &JsonCommunicator) -> Self {
        let count = |rank: &JsonRank| {
            rank.collective_counts.values().fold(0, |sum: u64, one| sum.saturating_add(*one))
        };
        let counts: Vec<_> = json.ranks.iter().map(count).collect();
        let least =
            counts.iter().copied().min().filter(|least| counts.iter().any(|count| count > least));
        let suspect = |state, it: &JsonRank| SuspectRank {
            state,
            rank: Some(it.rank),
            host: it.host,
            gpu: it.nvml_dev,
        };
        // With neither flag, it is starting or leaving.
        let missing = json
            .missing_ranks
            .iter()
            .filter(|it| it.status.unresponsive || it.status.considered_dead);
        let behind = json.ranks.iter().filter(|rank| Some(count(rank)) == least);
        let suspects = (missing.map(|rank| suspect(RankState::Missing, rank)))
            .chain(behind.map(|rank| suspect(RankState::Behind, rank)));
        Self {
            id: format!("{} {}", json.hash, json.secondary_hash),
            suspects: suspects.collect(),
            counts,
        }
    }
}
