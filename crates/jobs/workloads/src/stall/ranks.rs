//! The ranks that a job's other ranks wait for, by what its nodes' agents read from NCCL. They say where to look, and
//! not what is wrong there.

use std::collections::BTreeMap;

use model::time::MINUTE_MS;

use super::grid::{across, last_run, median};
use super::signals::{Field, JobSignals};
use super::suspects::{Strength, Suspect, best_level};
use super::verdict::StallVerdict;

const SUSTAINED_MS: i64 = 2 * MINUTE_MS;
/// NCCL's word outweighs a guess from utilisation.
const SIZE: f64 = 10.0;

fn suspect<'a>(
    node: &'a str,
    gpu: &str,
    rank: &str,
    times_ms: (i64, i64),
    size: f64,
    what: &str,
) -> Suspect<'a> {
    let who = if rank.is_empty() { "the rank".to_owned() } else { format!("rank {rank}") };
    Suspect {
        node,
        gpu: Some(gpu.to_owned()),
        verdict: StallVerdict::NoEvidence,
        strength: Strength::Hint,
        since_ms: times_ms.0,
        until_ms: times_ms.1,
        size: SIZE * size,
        speed: None,
        incident: None,
        rank: Some(rank.parse().ok()),
        is_silence: false,
        text: format!("{who} on GPU {gpu} {what}"),
    }
}

fn fields<const N: usize>(part: &str) -> [&str; N] {
    let mut fields = part.splitn(N, '|');
    std::array::from_fn(|_| fields.next().unwrap_or_default())
}

/// A collective ends for all ranks at once, so the one that comes last spends the least time in it. That counts only
/// if its peers' time has grown, since the stages of a pipeline always differ.
pub fn late<'a>(signals: &JobSignals<'a>) -> Vec<Suspect<'a>> {
    let (grid, mut groups) = (signals.grid, BTreeMap::<_, Vec<_>>::new());
    for (node, part, line) in signals.all(Field::CollectiveTime) {
        let [gpu, rank, collective] = fields(part);
        groups.entry(collective).or_default().push(((node, gpu, rank), line));
    }
    let least = grid.cells_in(SUSTAINED_MS).max(2);
    let mut waits = BTreeMap::new();
    for members in groups.values().filter(|members| members.len() > 1) {
        let lines: Vec<_> = members.iter().map(|(_, line)| *line).collect();
        let two_ranks = |times: Vec<f64>| times.into_iter().fold(f64::NAN, f64::max);
        let peers = if lines.len() == 2 {
            across(&lines, grid.cells, two_ranks)
        } else {
            across(&lines, grid.cells, median)
        };
        let usual = best_level(&peers, least + 1);
        for (who, line) in members {
            let is_late =
                |cell: usize| peers[cell] >= 1.5 * usual && line[cell] <= 0.5 * peers[cell];
            let run = last_run(grid.cells, least, is_late);
            let Some(run) =
                run.filter(|run| run.clone().filter(|cell| is_late(*cell)).count() >= least)
            else {
                continue;
            };
            let wait = median(run.clone().map(|cell| peers[cell] - line[cell]));
            // A late rank makes its peers late for their other groups, but it alone is late for all of its own.
            let (_, longest, groups) = waits.entry(*who).or_insert((run, 0.0_f64, 0.0));
            (*longest, *groups) = (longest.max(wait), *groups + 1.0);
        }
    }
    let late =
        |((node, gpu, rank), (run, wait, groups)): (_, (std::ops::Range<usize>, f64, f64))| {
            let what = format!(
                "is late for its collectives, and its peers wait {:.0} ms for it",
                wait * 1e3
            );
            suspect(
                node,
                gpu,
                rank,
                (grid.time_of(run.start), grid.time_of(run.end - 1)),
                groups,
                &what,
            )
        };
    waits.into_iter().map(late).collect()
}

/// For a job that stopped at `cell`: the ranks that RAS calls missing or behind, and those whose processes have ended.
pub fn absent<'a>(signals: &JobSignals<'a>, cell: usize, lead_ms: i64) -> Vec<Suspect<'a>> {
    let (grid, mut found) = (signals.grid, Vec::new());
    let times_ms = (grid.time_of(cell), grid.end_ms);
    for (node, part, _) in
        signals.all(Field::SuspectRank).filter(|(.., line)| line[cell..].contains(&1.0))
    {
        let [gpu, rank, state, address] = fields(part);
        let place = if node.is_empty() { format!("at {address} ") } else { String::new() };
        found.push(match state {
            "missing" => suspect(
                node,
                gpu,
                rank,
                times_ms,
                9.0,
                &format!("{place}does not answer its peers"),
            ),
            _ => suspect(
                node,
                gpu,
                rank,
                times_ms,
                3.0,
                &format!("{place}has not launched the collective that its peers wait in"),
            ),
        });
    }
    let last_cell =
        |line: &[f64]| line.iter().rposition(|value| !value.is_nan()).unwrap_or_default();
    let ranks = signals
        .all(Field::Rank)
        .map(|(node, part, line)| (node, fields::<2>(part), last_cell(line)));
    let (running, ended): (Vec<_>, Vec<_>) = ranks.partition(|(.., last)| last + 2 >= grid.cells);
    let is_recent = |last: usize| grid.time_of(last) >= times_ms.0 - lead_ms;
    let ended: Vec<_> = ended
        .iter()
        .filter(|(_, [_, rank], last)| {
            is_recent(*last) && running.iter().all(|it| it.1[1] != *rank)
        })
        .collect();
    for (node, [gpu, rank], _) in ended.iter().filter(|_| ended.len() <= running.len()) {
        found.push(suspect(node, gpu, rank, times_ms, 9.0, "has gone, while its peers wait"));
    }
    found
}
