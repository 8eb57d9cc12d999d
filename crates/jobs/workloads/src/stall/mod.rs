//! Why a job stalled: first whether it did, by its own past, then which node went wrong first.

mod explain;
mod grid;
mod holdings;
mod progress;
mod ranks;
mod signals;
mod suspects;
mod verdict;

use std::ops::Range;

use model::Series;
use model::time::MINUTE_MS;

pub(crate) use self::grid::interval_ms;
use self::grid::{Grid, mean, median};
use self::progress::{Progress, SLOW, STOPPED};
use self::signals::{Field, JobSignals};
pub use self::signals::{SeriesFilter, signal_metrics};
use self::suspects::{Strength, Suspect, suspects};
pub use self::verdict::{JobState, Stall, StallEvidence, StallVerdict, Straggler};
use crate::identity::{FRESH_MS, NodeNames};
use crate::{KnownFault, Phase, Placement, Workload};

/// How long a job may take to begin work.
const START_UP_MS: i64 = 20 * MINUTE_MS;
/// How long a job may stop for no visible reason: with its GPUs spinning, and with them idle.
const SPINNING_PAUSE_MS: i64 = 4 * MINUTE_MS;
const IDLE_PAUSE_MS: i64 = 6 * MINUTE_MS;
const LONGEST_CHECKPOINT_MS: i64 = 30 * MINUTE_MS;
/// How long before a stop its cause may lie. A job that worked on for longer survived it.
const LEAD_MS: i64 = 5 * MINUTE_MS;
/// How long after a stop its cause may show. A GPU can hang for minutes before its driver gives up on it.
const LAG_MS: i64 = 10 * MINUTE_MS;
/// At this share of its usual pace or more, a job is slowed and has not stalled.
const CREEPING: f64 = 0.2;
/// By its power alone, a GPU that spins can seem to keep nearly this pace.
const CREEPING_UNEXPLAINED: f64 = 0.35;
/// What counts as now.
const RECENT_MS: i64 = 5 * MINUTE_MS;

pub struct StallInput<'a> {
    pub workload: &'a Workload,
    pub names: &'a NodeNames,
    /// The job's series of [`signal_metrics`], from `start_ms` to [`StallInput::end_of`].
    pub series: &'a [Series],
    pub faults: &'a [KnownFault],
    pub start_ms: i64,
    pub time_ms: i64,
}

impl StallInput<'_> {
    /// A job that is over is judged as it was when it ended.
    pub fn end_of(workload: &Workload, time_ms: i64) -> i64 {
        match workload.phase {
            Phase::Running | Phase::Pending | Phase::Unknown => time_ms,
            _ => time_ms.min(workload.last_seen_at.0 + MINUTE_MS),
        }
    }

    pub fn diagnose(&self) -> Stall {
        let (workload, run) = (self.workload, self.workload.latest_run());
        let filter = SeriesFilter::new(&workload.job.namespace, &run, self.names);
        let start_ms = self.start_ms.max(workload.started_at.0);
        let signals = JobSignals::new(
            &filter,
            &run,
            self.series,
            start_ms,
            Self::end_of(workload, self.time_ms),
        );
        let case = Analysis {
            question: self,
            grid: signals.grid,
            progress: Progress::of(&signals),
            suspects: suspects(&signals, self.faults),
            signals: &signals,
            run: &run,
        };
        case.explain(case.judge())
    }
}

struct Analysis<'a> {
    question: &'a StallInput<'a>,
    run: &'a [&'a Placement],
    grid: Grid,
    signals: &'a JobSignals<'a>,
    progress: Progress,
    suspects: Vec<Suspect<'a>>,
}

struct Finding<'a> {
    state: JobState,
    /// The cell in which the stall began, if there is one.
    began: Option<usize>,
    /// What may explain it, the likeliest first.
    causes: Vec<Suspect<'a>>,
}

impl From<JobState> for Finding<'_> {
    fn from(state: JobState) -> Self {
        Self { state, began: None, causes: Vec::new() }
    }
}

impl<'a> Analysis<'a> {
    fn judge(&self) -> Finding<'a> {
        let workload = self.question.workload;
        let ended_ms = match workload.phase {
            Phase::Succeeded => return JobState::Finished.into(),
            Phase::Pending => return JobState::Starting.into(),
            Phase::Failed | Phase::Ended => Some(workload.last_seen_at.0),
            Phase::Running | Phase::Unknown => self.signals.released_ms,
        };
        if let Some(ended_ms) = ended_ms {
            return self.judge_end(ended_ms);
        }
        let recent = &self.progress.share[self.grid.last(RECENT_MS)];
        if self.grid.end_ms < self.question.time_ms - FRESH_MS
            || recent.iter().all(|share| share.is_nan())
        {
            return self.judge_silence();
        }
        let stop = self.progress.stop();
        let finding = stop.clone().map(|stop| self.judge_stop(stop));
        match (finding, self.slowdown()) {
            // A slow job hovers around the line between slow and stopped. Only a dead stop is a new event.
            (Some(finding), Some(_))
                if finding.began.is_some()
                    && stop.is_some_and(|stop| self.progress.pace(stop) < 0.05) =>
            {
                finding
            }
            (_, Some(slowdown)) => slowdown,
            (Some(finding), None) => finding,
            (None, None) if self.progress.sees_hangs => JobState::Running.into(),
            (None, None) => JobState::Unknown.into(),
        }
    }

    /// Too little of the job reports. That is a stall if it is because its nodes are down.
    fn judge_silence(&self) -> Finding<'a> {
        let last = self.progress.share.iter().rposition(|share| !share.is_nan());
        let began = last.map_or(0, |last| (last + 1).min(self.grid.cells - 1));
        let causes = self.causes_of(began);
        match causes.iter().any(|cause| cause.is_silence && cause.strength == Strength::Fatal) {
            true if last.is_some() => {
                Finding { state: JobState::Stalled, began: Some(began), causes }
            }
            _ => JobState::Unknown.into(),
        }
    }

    /// An end is a stall only if a fault brought it about, or the job was hanging when it came.
    fn judge_end(&self, ended_ms: i64) -> Finding<'a> {
        let end = self.grid.cell_of(ended_ms);
        let stop = self.progress.stop().filter(|stop| self.progress.has_worked && stop.start < end);
        let began = stop.map_or(end, |stop| stop.start);
        let failed = self.question.workload.phase == Phase::Failed;
        let causes = self.causes_of(began);
        let needed = if failed || end - began > 2 { Strength::Strong } else { Strength::Fatal };
        let hung = end - began >= self.grid.cells_in(SPINNING_PAUSE_MS)
            && self.progress.is_spinning(began..end)
            && !self.progress.writing[began..end].contains(&true);
        if hung || causes.iter().any(|cause| cause.strength >= needed) {
            return Finding { state: JobState::Failed, began: Some(began), causes };
        }
        if failed {
            Finding { causes, ..JobState::Failed.into() }
        } else {
            JobState::Finished.into()
        }
    }

    fn judge_stop(&self, stop: Range<usize>) -> Finding<'a> {
        let (grid, progress, workload) = (self.grid, &self.progress, self.question.workload);
        let causes = self.causes_of(stop.start);
        let strongest = causes.iter().map(|cause| cause.strength).max();
        let broken = causes.iter().any(|cause| {
            cause.strength >= Strength::Strong && cause.verdict != StallVerdict::Storage
        });
        let recent = stop.start.max(grid.last(RECENT_MS).start)..grid.cells;
        let creeps = strongest != Some(Strength::Fatal)
            && median(progress.share[recent].iter().copied()) >= CREEPING_UNEXPLAINED;
        let state = if creeps { JobState::Slowed } else { JobState::Stalled };
        let stalled = |causes| Finding { state, began: Some(stop.start), causes };
        if strongest == Some(Strength::Fatal) {
            return stalled(causes);
        }
        let spinning = progress.is_spinning(stop.clone());
        if !progress.has_worked && grid.end_ms - workload.started_at.0 < START_UP_MS {
            return JobState::Starting.into();
        }
        if broken && stop.len() >= 2 {
            return stalled(causes);
        }
        let stopped_ms = grid.time_of(stop.start);
        if self
            .run
            .iter()
            .any(|pod| pod.phase == Phase::Succeeded && pod.to.0 >= stopped_ms - LEAD_MS)
            && !spinning
        {
            return JobState::Finished.into();
        }
        // A checkpoint starts to write as work stops. The wait for work to resume counts from its last write.
        let lag = grid.cells_in(2 * MINUTE_MS) + 1;
        let checkpoint = stop.clone().take(lag).any(|cell| progress.writing[cell])
            && stop.len() <= grid.cells_in(LONGEST_CHECKPOINT_MS);
        let last_write = stop.clone().rfind(|&cell| checkpoint && progress.writing[cell]);
        let quiet = grid.cells - last_write.map_or(stop.start, |cell| cell + 1);
        if last_write.is_some() && quiet <= lag {
            return JobState::Checkpointing.into();
        }
        let storage_is_slow =
            causes.iter().any(|cause| cause.strength >= Strength::Strong && self.is_ongoing(cause));
        if storage_is_slow && quiet >= grid.cells_in(2 * MINUTE_MS) && !workload.job.serves() {
            return stalled(causes);
        }
        let is_interactive = self.signals.nodes.len() == 1 && !workload.job.kind.ends_with("Job");
        if !spinning
            && (!progress.has_worked
                || workload.job.serves()
                || is_interactive
                || self.has_freed_memory())
        {
            return JobState::Idle.into();
        }
        let timeout = grid.cells_in(if spinning { SPINNING_PAUSE_MS } else { IDLE_PAUSE_MS });
        let habit = (progress.longest_pause_before(stop.start) * 3 / 2)
            .min(grid.cells_in(LONGEST_CHECKPOINT_MS / 2));
        if quiet <= timeout.max(habit) { JobState::Paused.into() } else { stalled(causes) }
    }

    /// A fault that goes on, and has held the job back since it began.
    fn slowdown(&self) -> Option<Finding<'a>> {
        let (grid, progress) = (self.grid, &self.progress);
        if !progress.has_worked || self.question.workload.job.serves() {
            return None;
        }
        let holds_back = |suspect: &&Suspect| {
            let since = grid.cell_of(suspect.since_ms)..grid.cells;
            let lasted = suspect.until_ms - suspect.since_ms >= MINUTE_MS
                && since
                    .clone()
                    .filter(|&cell| !progress.writing[cell] && progress.share[cell] < SLOW)
                    .count()
                    > grid.cells_in(2 * MINUTE_MS);
            let is_slow = progress.pace(since) < SLOW && progress.pace(grid.last(RECENT_MS)) < SLOW;
            (suspect.strength >= Strength::Strong || suspect.rank.is_some())
                && self.is_ongoing(suspect)
                && self.signals.nodes.contains(&suspect.node)
                && (suspect.speed.is_some() || lasted && is_slow)
        };
        let since_ms =
            self.suspects.iter().filter(holds_back).map(|suspect| suspect.since_ms).min()?;
        let first = grid.cell_of(since_ms);
        let first_slow = (first..grid.cells)
            .take(grid.cells_in(2 * LEAD_MS))
            .find(|&cell| progress.share[cell] < SLOW);
        let related = |suspect: &&Suspect| {
            holds_back(suspect)
                || suspect.strength < Strength::Strong
                    && suspect.since_ms >= since_ms - grid.step_ms
        };
        Some(Finding {
            state: if progress.pace(grid.last(RECENT_MS)) < CREEPING {
                JobState::Stalled
            } else {
                JobState::Slowed
            },
            began: Some(first_slow.unwrap_or(first)),
            causes: self.ranked(self.suspects.iter().filter(related).cloned().collect()),
        })
    }

    fn is_ongoing(&self, suspect: &Suspect) -> bool {
        // A link is up between its flaps.
        let gap_ms =
            if suspect.verdict == StallVerdict::Fabric { RECENT_MS } else { 2 * MINUTE_MS };
        suspect.until_ms >= self.grid.end_ms - gap_ms.max(2 * self.grid.step_ms)
    }

    /// Every process has exited, though the pods are still there.
    fn has_freed_memory(&self) -> bool {
        let used = self.signals.total(Field::Memory);
        used[self.grid.cells - 1] < 0.05 * used.iter().copied().fold(0.0, f64::max)
    }

    /// What happened around a stop at `cell`. What comes much later is not its cause.
    fn causes_of(&self, cell: usize) -> Vec<Suspect<'a>> {
        let (stop_ms, slack_ms) = (self.grid.time_of(cell), LEAD_MS + 2 * self.grid.step_ms);
        let is_near = |suspect: &&Suspect| {
            let at_full_pace =
                self.progress.pace(self.grid.cell_of(suspect.since_ms)..cell) >= SLOW;
            let survived = suspect.since_ms < stop_ms - slack_ms
                && (at_full_pace || suspect.until_ms < stop_ms - slack_ms);
            // A checkpoint strains storage for as long as it writes.
            let strain = suspect.verdict == StallVerdict::Storage
                && !self.is_ongoing(suspect)
                && self.progress.writing
                    [self.grid.cell_of((suspect.since_ms + suspect.until_ms) / 2)];
            // A job cannot work while one of its nodes is down, so that node was only out of sight.
            let mut worked_on = self.grid.cell_of(suspect.since_ms) + 1..cell;
            let is_disproved =
                suspect.is_silence && worked_on.any(|cell| self.progress.share[cell] >= STOPPED);
            // Work after its pod had gone shows that the job got over it.
            let left_ms = self
                .signals
                .holdings
                .times(suspect.node, None)
                .map(|times| times.1)
                .max()
                .unwrap_or(i64::MAX);
            let is_replaced = left_ms < stop_ms - 3 * self.grid.step_ms;
            !survived
                && !is_disproved
                && !is_replaced
                && !strain
                && (suspect.since_ms <= stop_ms + slack_ms || suspect.strength >= Strength::Strong)
        };
        let mut causes: Vec<_> = self.suspects.iter().filter(is_near).cloned().collect();
        for cause in &mut causes {
            let was_stalled = self.progress.has_worked
                && !self.progress.writing[cell..=self.grid.cell_of(cause.since_ms).max(cell)]
                    .contains(&true);
            let lag_ms =
                if cause.is_silence { 2 * MINUTE_MS + 3 * self.grid.step_ms } else { LAG_MS };
            if was_stalled && cause.since_ms > stop_ms + lag_ms {
                (cause.strength, cause.verdict) = (Strength::Hint, StallVerdict::NoEvidence);
                cause.text.insert_str(0, "later, ");
            }
        }
        causes.extend(self.odd_nodes(cell));
        causes.extend(ranks::absent(self.signals, cell, LEAD_MS));
        self.ranked(causes)
    }

    /// Nodes whose pods died, or whose GPUs went idle while their peers' spin in wait for them.
    fn odd_nodes(&self, cell: usize) -> Vec<Suspect<'a>> {
        let stop_ms = self.grid.time_of(cell);
        let hint = |node, since_ms, text| Suspect {
            node,
            gpu: None,
            verdict: StallVerdict::NoEvidence,
            strength: Strength::Hint,
            since_ms,
            until_ms: since_ms,
            size: 1.0,
            speed: None,
            incident: None,
            rank: None,
            is_silence: false,
            text,
        };
        let failed = self.run.iter().filter(|pod| {
            pod.has_ended()
                && pod.to.0 >= stop_ms - LEAD_MS
                && (pod.phase == Phase::Failed || self.question.workload.phase == Phase::Running)
        });
        let mut odd: Vec<_> = failed
            .map(|pod| {
                hint(
                    &*pod.node,
                    pod.to.0,
                    format!(
                        "pod {} {}",
                        pod.pod,
                        if pod.phase == Phase::Failed { "failed" } else { "left the job" }
                    ),
                )
            })
            .collect();
        if self.progress.is_spinning(cell..self.grid.cells) {
            let idle = self
                .signals
                .held(Field::Utilisation)
                .filter(|(.., line)| median(line[cell..].iter().copied()) < 20.0);
            odd.extend(idle.map(|(node, gpu, _)| {
                hint(node, stop_ms, format!("GPU {gpu} is idle while its peers wait"))
            }));
        }
        odd
    }

    /// The strongest evidence comes first, in order of time. Scrapes cannot order what lies within a step, so
    /// there hardware leads fabric and storage, which it can upset, and then the larger leads.
    fn ranked(&self, mut causes: Vec<Suspect<'a>>) -> Vec<Suspect<'a>> {
        causes.sort_by_key(|cause| {
            (std::cmp::Reverse((cause.strength, cause.rank.is_some())), cause.since_ms)
        });
        let Some(first) = causes.first().cloned() else { return causes };
        let tied = causes.iter().take_while(|cause| {
            (cause.strength, cause.rank.is_some()) == (first.strength, first.rank.is_some())
                && cause.since_ms <= first.since_ms + self.grid.step_ms
        });
        let tied = tied.count();
        causes[..tied].sort_by(|a, b| a.verdict.cmp(&b.verdict).then(b.size.total_cmp(&a.size)));
        causes
    }

    /// The share of its usual pace that the job kept at each cell. It goes no faster than its slowest GPU.
    fn shares_from(&self, began: usize, causes: &[Suspect]) -> Vec<f64> {
        let cap = causes.iter().filter_map(|cause| cause.speed).fold(1.0, f64::min);
        let end =
            self.grid.cell_of(self.signals.released_ms.unwrap_or(self.grid.end_ms)).max(began);
        let shares = &self.progress.share[began..=end];
        let cap = if mean(shares.iter().copied()) < SLOW { 1.0 } else { cap };
        if causes.first().is_some_and(|cause| cause.is_silence && cause.strength == Strength::Fatal)
            && self.question.workload.phase != Phase::Ended
        {
            let until_ms = StallInput::end_of(self.question.workload, self.question.time_ms);
            return vec![
                0.0;
                self.grid.cells_in(
                    self.signals.released_ms.unwrap_or(until_ms) - self.grid.time_of(began)
                )
            ];
        }
        shares.iter().filter(|share| !share.is_nan()).map(|share| share.min(cap)).collect()
    }
}
