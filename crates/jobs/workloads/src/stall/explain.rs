//! Puts a finding into words and figures.

use std::collections::BTreeSet;

use model::time::{HOUR_MS, Time};

use super::grid::{mean, median};
use super::signals::Field;
use super::suspects::{Strength, Suspect};
use super::verdict::{JobState, Stall, StallEvidence, StallVerdict, Straggler, exclude_snippet};
use super::{Analysis, Finding, RECENT_MS};
use crate::{Source, rounded};

const MAX_EVIDENCE: usize = 12;

impl Analysis<'_> {
    pub(super) fn explain(&self, finding: Finding) -> Stall {
        let (grid, workload) = (self.grid, self.question.workload);
        let Finding { state, began, causes } = &finding;
        let verdict = self.verdict(&finding);
        let culprit =
            self.culprit(causes).filter(|_| began.is_some() || *state == JobState::Failed);
        let gpus = workload.gpus.max(self.signals.held_gpus().count());
        let shares = match began {
            Some(began) => self.shares_from(*began, causes),
            None => self.progress.share[grid.last(RECENT_MS)].to_vec(),
        };
        let lost_cells: f64 =
            shares.iter().filter(|_| began.is_some()).map(|share| 1.0 - share).sum();
        let is_over = matches!(state, JobState::Finished | JobState::Unknown);
        let progress = Some(mean(shares).min(1.0)).filter(|share| !share.is_nan() && !is_over);
        // Cells end at their time, and the change came at some point within the first.
        let began_ms = began.map(|cell| grid.time_of(cell) - grid.step_ms / 2);

        let mut evidence: Vec<StallEvidence> =
            causes.iter().take(MAX_EVIDENCE).map(evidence_of).collect();
        evidence.extend(began.and_then(|cell| self.measurements(cell)));
        let cut_off = workload.started_at.0 < self.question.start_ms;
        Stall {
            stalled: began.is_some(),
            state: *state,
            verdict,
            summary: self.summary(&finding, verdict, culprit),
            began_at: began_ms.map(Time),
            node: culprit.map(|culprit| culprit.node.to_owned()),
            gpu: culprit.and_then(|culprit| culprit.gpu.clone()),
            rank: culprit.and_then(|culprit| rank_at(culprit, causes)),
            progress: progress.map(|share| rounded(share, 2)),
            nodes: self.signals.nodes.len(),
            gpus,
            lost_gpu_hours: rounded(
                lost_cells.max(0.0) * (gpus as i64 * grid.step_ms) as f64 / HOUR_MS as f64,
                1,
            ),
            evidence,
            stragglers: self.stragglers(),
            exclude_snippet: culprit.map(|culprit| self.exclusion(culprit, causes)),
            missing: self.missing(),
            source: Some(workload.source),
            needs_older_data: cut_off
                && began.map_or(
                    *state == JobState::Idle && !self.progress.has_worked && !workload.job.serves(),
                    |cell| cell <= 2,
                ),
            ..Stall::unknown(workload.job.clone(), self.question.time_ms, "")
        }
    }

    /// For the culprit's node, and each other that has a fault of its own.
    fn exclusion(&self, culprit: &Suspect, causes: &[Suspect]) -> String {
        // A port at the other end of a link, or a client of the same server, suffers from the culprit's fault.
        let is_its_own = |cause: &&Suspect| {
            cause.strength >= Strength::Strong && cause.verdict == StallVerdict::Hardware
        };
        let nodes = BTreeSet::from_iter(
            causes.iter().filter(is_its_own).chain([culprit]).map(|cause| cause.node),
        );
        if !self.question.workload.job.is_of_slurm() {
            return exclude_snippet(nodes);
        }
        // Slurm takes only its own name for a node, which is usually the short hostname.
        let slurm_name = |node: &str| {
            let told = self
                .run
                .iter()
                .filter(|pod| pod.node == node)
                .find_map(|pod| pod.slurm_node.as_deref());
            let short =
                node.split('.').next().filter(|_| node.parse::<std::net::IpAddr>().is_err());
            let is_plain =
                |letter: &char| letter.is_ascii_alphanumeric() || "-_.".contains(*letter);
            String::from_iter(told.or(short).unwrap_or(node).chars().filter(is_plain))
        };
        format!("--exclude={}", Vec::from_iter(nodes.into_iter().map(slurm_name)).join(","))
    }

    fn verdict(&self, finding: &Finding) -> StallVerdict {
        let cause = finding
            .causes
            .first()
            .filter(|cause| finding.began.is_some() && cause.strength > Strength::Hint);
        let is_blind = match (finding.state, finding.began) {
            (JobState::Unknown, _) => true,
            (JobState::Finished, _) => false,
            (_, None) => self.gpu_nodes() * 2 < self.signals.nodes.len(),
            // Clearing the infrastructure takes a view of more than the GPUs, on nearly every node.
            (_, Some(_)) => {
                self.gpu_nodes().min(self.host_nodes()) * 10 < self.signals.nodes.len() * 9
                    || finding
                        .causes
                        .iter()
                        .any(|cause| cause.verdict == StallVerdict::TooLittleData)
            }
        };
        cause.map_or(
            if is_blind { StallVerdict::TooLittleData } else { StallVerdict::NoEvidence },
            |cause| cause.verdict,
        )
    }

    /// The first cause's node, unless most nodes had the same trouble at once and as badly. A hint accuses no node, since
    /// a healthy one has idle GPUs too when its worker crashes.
    fn culprit<'c>(&self, causes: &'c [Suspect<'c>]) -> Option<&'c Suspect<'c>> {
        let first = causes.first().filter(|first| {
            !first.node.is_empty() && (first.strength > Strength::Hint || first.rank.is_some())
        })?;
        let is_alike = |other: &&Suspect| {
            (other.verdict, other.strength) == (first.verdict, first.strength)
                && other.since_ms <= first.since_ms + self.grid.step_ms
                && other.size * 2.5 >= first.size
        };
        let alike: BTreeSet<&str> =
            causes.iter().filter(is_alike).map(|other| other.node).collect();
        (alike.len() == 1 || alike.len() * 2 <= self.signals.nodes.len()).then_some(first)
    }

    fn summary(
        &self,
        finding: &Finding,
        verdict: StallVerdict,
        culprit: Option<&Suspect>,
    ) -> String {
        let what = match finding.state {
            JobState::Starting => "The job is starting",
            JobState::Running => "The job is working",
            JobState::Checkpointing => "The job has paused to write a checkpoint",
            JobState::Paused => {
                "The job has paused, but not yet for long enough to call it a stall"
            }
            JobState::Idle => "The job holds its GPUs and gives them no work",
            JobState::Slowed => "The job is held back",
            JobState::Stalled => "The job has stalled",
            JobState::Finished => "The job has finished",
            JobState::Failed => "The job has failed",
            JobState::Unknown => "There is too little data to tell whether the job is working",
        };
        let why = match (verdict, finding.causes.first().filter(|_| finding.began.is_some())) {
            _ if finding.began.is_none() => String::new(),
            (StallVerdict::NoEvidence | StallVerdict::TooLittleData, Some(cause))
                if cause.rank.is_some() =>
            {
                let place =
                    culprit.map_or_else(String::new, |culprit| format!("on {}, ", culprit.node));
                format!(": {place}{}. Nothing says why", cause.text)
            }
            (StallVerdict::NoEvidence, _) => {
                ". Nothing points at hardware, fabric or storage".to_owned()
            }
            (StallVerdict::TooLittleData, _) | (_, None) => {
                ". Too few exporters report to say why".to_owned()
            }
            (_, Some(cause)) => {
                let place = culprit.map_or("most of its nodes", |culprit| culprit.node);
                format!(" because of {verdict} on {place}: {}", cause.text.trim_end_matches('.'))
            }
        };
        format!("{what}{why}.")
    }

    fn measurements(&self, began: usize) -> Option<StallEvidence> {
        let describe = |(name, unit, usual, line): &(&str, &str, f64, Vec<f64>)| {
            let level =
                Some(median(line[began..].iter().copied())).filter(|level| !level.is_nan())?;
            let usual =
                if usual.is_nan() { String::new() } else { format!(" (usually {usual:.0}{unit})") };
            Some(format!("{name} {level:.0}{unit}{usual}"))
        };
        let parts: Vec<String> = self.progress.measures.iter().filter_map(describe).collect();
        let text = format!("the typical node has {}", parts.join(", "));
        (!parts.is_empty()).then(|| StallEvidence {
            time: Time(self.grid.time_of(began)),
            node: None,
            text,
            incident: None,
        })
    }

    fn stragglers(&self) -> Vec<Straggler> {
        let mut slow: Vec<_> = self
            .suspects
            .iter()
            .filter(|one| {
                one.speed.is_some()
                    && self.is_ongoing(one)
                    && self.signals.nodes.contains(&one.node)
            })
            .collect();
        slow.sort_by(|a, b| b.size.total_cmp(&a.size));
        let straggler = |one: &Suspect| Straggler {
            node: one.node.to_owned(),
            gpu: one.gpu.clone(),
            since: Time(one.since_ms),
            speed: one.speed.filter(|speed| !speed.is_nan()).map(|speed| rounded(speed, 2)),
        };
        slow.into_iter().take(MAX_EVIDENCE).map(straggler).collect()
    }

    fn gpu_nodes(&self) -> usize {
        self.signals.held_gpus().map(|(node, _)| node).collect::<BTreeSet<_>>().len()
    }

    fn host_nodes(&self) -> usize {
        self.signals
            .nodes
            .iter()
            .filter(|node| self.signals.host_reports(node).contains(&true))
            .count()
    }

    fn missing(&self) -> Vec<String> {
        let (nodes, lacks) = (self.signals.nodes.len(), |field| !self.signals.has(field));
        let mut missing = Vec::new();
        for (exporter, reporting) in
            [("the GPU exporter", self.gpu_nodes()), ("node-exporter", self.host_nodes())]
        {
            if reporting < nodes {
                missing.push(format!("{exporter} reports for {reporting} of the job's {nodes} nodes: scrape it, or run the agent, on all of them"));
            }
        }
        let gaps = [
            (
                lacks(Field::Power) && lacks(Field::Tensor),
                "hangs at full utilisation: run the agent, or export DCGM_FI_DEV_POWER_USAGE and DCGM_FI_PROF_PIPE_TENSOR_ACTIVE",
            ),
            (
                lacks(Field::Clock) && lacks(Field::ClockReasons),
                "stragglers: run the agent, or export DCGM_FI_DEV_SM_CLOCK or DCGM_FI_DEV_CLOCK_THROTTLE_REASONS",
            ),
            (
                lacks(Field::LinkDowned) && lacks(Field::LinkState),
                "fabric faults: run the agent, or node-exporter with --collector.infiniband",
            ),
            (lacks(Field::NfsRequests), "slow NFS: run node-exporter with --collector.mountstats"),
            (
                self.question.workload.source == Source::GpuLabels,
                "the pods' owners and phases: kube_pod_* is missing, so the job is made of the GPU exporter's pod labels",
            ),
        ];
        missing.extend(gaps.iter().filter(|gap| gap.0).map(|gap| format!("cannot see {}", gap.1)));
        missing
    }
}

/// That of the culprit's GPU, if NCCL points at it.
fn rank_at(culprit: &Suspect, causes: &[Suspect]) -> Option<u32> {
    let same_place = causes
        .iter()
        .filter(|it| it.node == culprit.node && (culprit.gpu.is_none() || it.gpu == culprit.gpu));
    same_place.filter_map(|cause| cause.rank?).next()
}

fn evidence_of(suspect: &Suspect) -> StallEvidence {
    StallEvidence {
        time: Time(suspect.since_ms),
        node: Some(suspect.node.to_owned()).filter(|node| !node.is_empty()),
        text: suspect.text.clone(),
        incident: suspect.incident,
    }
}
