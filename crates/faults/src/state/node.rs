//! One node: its kernel's lines, its GPUs and its own series.

use std::collections::BTreeMap;

use model::Labels;
use model::time::{DAY_MS, HOUR_MS, MINUTE_MS};
use serde::{Deserialize, Serialize};

use super::agent::AgentReports;
use super::boots::Boots;
use super::case::{Case, FindingId};
use super::clock::{AHEAD_MS, Exporter, IMPORTED_MS, SenderClock};
use super::gpu::{Gpu, POD_SLACK_MS, PodInterval, Sighting};
use super::kernel_log::{KernelLog, Line};
use super::presence::{Gap, Lag, Presence};
use super::targets::Targets;
use super::track::{Span, Track, Tracks};
use super::versions::Versions;
use crate::incidents::{EvidenceSource, RepairState};
use crate::kernel::prefix::{self, LineTime};
use crate::kernel::{self, Message, Observation};
use crate::metric::Metric;
use crate::verdict::Pci;

const MAX_GPUS: usize = 128;
const UNLISTED_MS: i64 = 5 * MINUTE_MS;
const GPU_KEPT_MS: i64 = 30 * DAY_MS;

/// The values of a condition's track. Of two at one time the greater wins.
pub const CONDITION_UNKNOWN: f64 = 1.0;
pub const CONDITION_BAD: f64 = 2.0;
/// Of Ready: the node was ready once, or its kubelet no longer answers.
pub const CONDITION_LOST: f64 = 3.0;

/// A pod that kube-state-metrics says has GPUs here.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GpuAllocation {
    #[serde(rename = "stay")]
    pub interval: PodInterval,
    pub gpus: u32,
    /// The first and last time that it was listed as finished.
    pub finished_ms: Option<(i64, i64)>,
}

/// A repair that a controller or an operator has told us of.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ReportedRepair {
    pub since_ms: i64,
    pub ended_ms: Option<i64>,
    pub state: RepairState,
    /// When the validation that the node passed began, and ended.
    pub validation_ms: Option<(i64, i64)>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    /// Kubernetes calls it by this name, so the name is no alias.
    pub named: bool,
    pub kernel: KernelLog,
    pub boots: Boots,
    /// By UUID.
    pub gpus: BTreeMap<String, Gpu>,
    last_named_gpu: Option<String>,
    /// When any GPU reported.
    pub gpu_scrapes: Presence,
    /// When node-exporter or the agent reported.
    pub host_scrapes: Presence,
    pub agent: AgentReports,
    pub versions: Versions,
    /// When kube-state-metrics last reported it.
    pub listed_ms: Option<i64>,
    pub gpu_capacity: u32,
    pub tracks: Tracks,
    #[serde(rename = "reservations")]
    pub allocations: Vec<GpuAllocation>,
    pub has_events: bool,
    /// Its rack, switch and the like.
    pub labels: Labels,
    pub clocks: BTreeMap<Exporter, SenderClock>,
    pub targets: Targets,
    /// Its exporters have sent more than history, so they are expected to go on.
    pub is_live: bool,
    /// The time of its first sample that came on time. Nobody watched what lies before.
    pub first_live_ms: Option<i64>,
    /// The shortest usual time between two scrapes of its GPUs.
    pub scrape_interval_ms: Option<i64>,
    /// When Kubernetes or an autoscaler said that it is taking the node away.
    pub deleted_ms: Option<i64>,
    /// When an operator said that it is gone for good.
    pub removed_ms: Option<i64>,
    /// By id.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub repairs: BTreeMap<i64, ReportedRepair>,
    /// It was scaled down, as of when it was last judged.
    pub has_left: bool,
    pub cases: Vec<Case>,
    /// Of its facts as they were last saved.
    pub inventory_digest: u64,
    #[serde(skip)]
    pub unsaved: bool,
    /// An absence waits to be believed.
    #[serde(skip)]
    pub has_pending_absence: bool,
    /// The silences that wait to be believed, and when each was noticed.
    #[serde(skip)]
    pub pending_silences: Vec<(FindingId, i64)>,
    /// Of all its GPUs, behind node-exporter.
    #[serde(skip)]
    gpus_lag: Option<Lag>,
    /// When its GPUs, and then it, were last seen as of its last save.
    #[serde(skip)]
    pub saved_seen_ms: Vec<Option<i64>>,
    /// When a missing sample was last looked into.
    #[serde(skip)]
    absence_checked_ms: Option<i64>,
    /// Something came that may change a verdict.
    #[serde(skip)]
    pub dirty: bool,
    /// Only healthy samples or the passing of time may. It is judged after those that are `dirty`.
    #[serde(skip)]
    pub is_due: bool,
    /// Anything at all has come since it was last judged.
    #[serde(skip)]
    pub has_new_signals: bool,
    #[serde(skip)]
    pub judged_ms: i64,
}

impl Node {
    /// When the node itself last reported. kube-state-metrics goes on listing a dead one.
    pub fn heard_ms(&self) -> Option<i64> {
        let gpus = self.gpus.values().map(|gpu| gpu.seen.last_ms()).max().flatten();
        gpus.max(self.host_scrapes.last_ms()).max(self.kernel.heard_ms)
    }

    /// When its exporters reported.
    pub fn scrapes(&self) -> Presence {
        let mut scrapes = self.gpu_scrapes.clone();
        scrapes.absorb(self.host_scrapes.clone());
        scrapes
    }

    /// One that reports again is back.
    pub fn removed_ms(&self) -> Option<i64> {
        self.removed_ms.filter(|ms| self.heard_ms() <= Some(*ms))
    }

    /// Of its GPUs, and then of itself.
    pub fn seen_ms(&self) -> impl Iterator<Item = Option<i64>> {
        self.gpus.values().map(|gpu| gpu.seen.last_ms()).chain([self.heard_ms()])
    }

    pub fn has_condition(&self, name: &str) -> bool {
        self.tracks.of(Metric::Condition).any(|track| track.detail == name)
    }

    /// When a condition, cordon or taint held. One whose series is gone while the node is still listed has ended.
    pub fn listed_spans(&self, track: &Track) -> Vec<Span> {
        let is_unknown = |value| track.metric == Metric::Condition && value == CONDITION_UNKNOWN;
        self.ended_if_unlisted(
            track,
            track.spans_with_unknowns(|value| (!is_unknown(value)).then_some(value > 0.0)),
        )
    }

    pub fn ended_if_unlisted(&self, track: &Track, mut spans: Vec<Span>) -> Vec<Span> {
        let listed_ms =
            if track.is_from_agent() { self.agent.scrapes.last_ms() } else { self.listed_ms };
        let gone_ms = track.last().0 + UNLISTED_MS;
        // Events alone may tell of these two, and do not repeat.
        let may_go = track.metric != Metric::Unschedulable && track.detail != "Ready";
        if let Some(span) = spans.last_mut().filter(|_| may_go && listed_ms > Some(gone_ms)) {
            span.ended_ms.get_or_insert(gone_ms);
        }
        spans
    }

    /// Whether a GPU or a taint lags behind the node's other series, in a way not yet judged.
    pub fn has_new_absence(&mut self) -> bool {
        let latest_ms =
            self.gpu_scrapes.last_ms().max(self.host_scrapes.last_ms()).max(self.listed_ms);
        if std::mem::replace(&mut self.absence_checked_ms, latest_ms) == latest_ms {
            return false;
        }
        let behind = |last_ms: i64| Some(last_ms + MINUTE_MS) < latest_ms;
        let tainted = self
            .tracks
            .of(Metric::Taint)
            .map(Track::last)
            .any(|(last_ms, set)| set > 0.0 && behind(last_ms) && !behind(last_ms + HOUR_MS));
        let is_missing =
            |gpu: &Gpu| gpu.has_heartbeat && behind(gpu.last_ms()) && self.is_present(gpu);
        tainted || self.gpus.values().any(is_missing)
    }

    pub fn update_lag(&mut self, now_ms: i64) {
        self.gpus_lag = self.gpu_scrapes.lag(&self.host_scrapes, self.gpus_lag, now_ms);
        for gpu in self.gpus.values_mut() {
            gpu.lag = gpu.seen.lag(&self.gpu_scrapes, gpu.lag, now_ms);
        }
    }

    /// Of one GPU, or of all of them.
    pub fn lag_of(&self, uuid: Option<&str>) -> Option<&Lag> {
        uuid.map_or(self.gpus_lag.as_ref(), |uuid| self.gpus.get(uuid)?.lag.as_ref())
    }

    pub fn gpu_mut(&mut self, uuid: &str) -> Option<&mut Gpu> {
        if !self.gpus.contains_key(uuid) && self.gpus.len() < MAX_GPUS {
            self.gpus.insert(uuid.to_owned(), Gpu::default());
            self.dirty = true;
        }
        self.gpus.get_mut(uuid)
    }

    /// AMD's exporter makes up ids that the agent cannot know, and some exporters give none. Then a GPU that the other
    /// source has just reported under the same index is the same GPU.
    pub fn gpu_of(&mut self, seen: Sighting) -> Option<&mut Gpu> {
        if self.gpus.contains_key(seen.id) {
            return self.gpus.get_mut(seen.id);
        }
        let is_same = |(id, gpu): &(&String, &Gpu)| {
            let is_recent =
                seen.time_ms.is_some_and(|ms| gpu.seen.last_ms() > Some(ms - UNLISTED_MS));
            (seen.is_amd || seen.id.contains('/') || id.contains('/'))
                && gpu.alias.is_none()
                && gpu.is_named_by_agent != seen.is_agent
                && gpu.hardware.index.as_deref() == seen.index
                && is_recent
        };
        let known = self.gpus.iter().find(|(_, gpu)| gpu.alias.as_deref() == Some(seen.id));
        let Some(id) = known.or_else(|| self.gpus.iter().find(is_same)).map(|(id, _)| id.clone())
        else {
            let gpu = self.gpu_mut(seen.id)?;
            gpu.is_named_by_agent = seen.is_agent;
            return Some(gpu);
        };
        let gpu = self.gpus.get_mut(&id)?;
        gpu.alias.get_or_insert_with(|| seen.id.to_owned());
        Some(gpu)
    }

    /// The GPU that was at the address at that time, or else the first to show up there.
    pub fn gpu_at(&self, pci: Pci, time_ms: i64) -> Option<&str> {
        let there = self.gpus.iter().filter(|(_, gpu)| gpu.pci == Some(pci));
        let by_then = there.clone().filter(|(_, gpu)| gpu.first_ms() <= time_ms);
        let found = by_then.max_by_key(|(_, gpu)| gpu.first_ms());
        Some(found.or_else(|| there.min_by_key(|(_, gpu)| gpu.first_ms()))?.0)
    }

    /// When a new GPU first reported in this one's place.
    pub fn replaced_ms(&self, old: &Gpu) -> Option<i64> {
        let in_its_place = |new: &&Gpu| match (old.pci, new.pci) {
            (Some(old), Some(new)) => old == new,
            _ => old.hardware.index.is_none() || old.hardware.index == new.hardware.index,
        };
        let later = self.gpus.values().filter(|new| new.first_ms() > old.last_ms());
        later.filter(in_its_place).filter_map(|new| new.seen.first_ms()).min()
    }

    fn is_present(&self, gpu: &Gpu) -> bool {
        gpu.removed_ms().is_none() && self.replaced_ms(gpu).is_none()
    }

    /// Those that have not been replaced or removed.
    pub fn present_gpus(&self) -> impl Iterator<Item = (&String, &Gpu)> + Clone {
        self.gpus.iter().filter(|(_, gpu)| self.is_present(gpu))
    }

    pub fn gpu_count(&self) -> u32 {
        let reporting = self.present_gpus().filter(|(_, gpu)| gpu.seen.last_ms().is_some()).count();
        // Time-slicing multiplies the capacity, so it only stands in.
        match reporting {
            0 => self.gpu_capacity.max(self.gpus.len() as u32),
            _ => self.present_gpus().count() as u32,
        }
    }

    pub fn allocations_at(&self, time_ms: i64) -> impl Iterator<Item = &GpuAllocation> {
        self.allocations.iter().filter(move |GpuAllocation { interval, finished_ms, .. }| {
            let is_over =
                |(first_ms, last_ms)| (first_ms..last_ms + POD_SLACK_MS).contains(&time_ms);
            (interval.first_ms - POD_SLACK_MS..=interval.last_ms + POD_SLACK_MS).contains(&time_ms)
                && !finished_ms.is_some_and(is_over)
        })
    }

    /// `line_time` gives the line's times, and is called only for a line that matters. Returns what was observed.
    pub fn kernel_line(
        &mut self,
        text: &str,
        recorded_us: i64,
        arrived_ms: Option<i64>,
        line_time: impl FnOnce() -> LineTime,
    ) -> Option<Observation> {
        let recorded_ms = (recorded_us / 1000).min(arrived_ms.map_or(i64::MAX, |ms| ms + AHEAD_MS));
        let live_ms = arrived_ms.filter(|ms| ms - recorded_ms < IMPORTED_MS);
        self.kernel.arrived_ms = self.kernel.arrived_ms.max(live_ms);
        if text == kernel::HEARTBEAT {
            self.kernel.heartbeat_ms = self.kernel.heartbeat_ms.max(live_ms);
        }
        self.dirty |= self.kernel.heard_ms.is_none();
        self.kernel.heard_ms = self.kernel.heard_ms.max(Some(recorded_ms));
        let Some(message) = kernel::parse(text) else {
            self.kernel.harmless(prefix::uptime_us(text)?, recorded_us);
            return None;
        };
        self.dirty = true;
        let line = Line {
            text,
            source: EvidenceSource::Kernel,
            line_time: line_time(),
            arrived_ms,
            weight: 1,
        };
        let (observation, line) = match message {
            Message::Observed(observation) => (observation, line),
            Message::Counted(observation, weight) => (observation, Line { weight, ..line }),
            Message::Aftermath(observation, xid) => {
                self.kernel.add_implied(&observation, xid, line);
                (observation, line)
            }
            Message::Fragment(fragment) => {
                let (observation, line_time) = self.kernel.blocks.add(fragment, line.line_time)?;
                (observation, Line { line_time, ..line })
            }
            Message::GpuIdentity(pci, uuid) => {
                let gpu = self.gpu_mut(&uuid)?;
                gpu.pci = Some(pci);
                gpu.named_ms = Some(gpu.named_ms.map_or(recorded_ms, |ms| ms.min(recorded_ms)));
                self.last_named_gpu = Some(uuid);
                return None;
            }
            Message::GpuSerial(pci, serial) => {
                let uuid = match pci {
                    Some(pci) => self.gpu_at(pci, recorded_ms)?.to_owned(),
                    None => self.last_named_gpu.take()?,
                };
                self.gpus.get_mut(&uuid)?.hardware.serial = Some(serial);
                return None;
            }
        };
        self.kernel.add(observation.clone(), line);
        Some(observation)
    }

    /// Brings the history back within its bounds.
    pub fn compact(&mut self) {
        self.kernel.compact();
        self.agent.scrapes.forget_oldest();
        self.tracks.compact();
        for gpu in self.gpus.values_mut() {
            gpu.tracks.compact();
            gpu.busy.iter_mut().for_each(Presence::forget_oldest);
        }
        self.close_gaps();
        if let Some(listed_ms) = self.listed_ms.max(self.heard_ms()) {
            self.allocations.retain(|held| held.interval.last_ms > listed_ms - HOUR_MS);
        }
        if let Some(scraped_ms) =
            self.gpu_scrapes.last_ms().filter(|_| !self.cases.iter().any(Case::is_open))
        {
            self.gpus.retain(|_, gpu| gpu.last_ms() > scraped_ms - GPU_KEPT_MS);
        }
    }

    /// A node that is scraped rarely has a gap after each scrape. They go from all its GPUs at once, since one GPU's
    /// gap that the others lack reads as a missing GPU.
    fn close_gaps(&mut self) {
        let all = self.gpus.values().map(|gpu| &gpu.seen);
        let all = all.chain([&self.gpu_scrapes, &self.host_scrapes]);
        let Some(until_ms) = all.filter_map(Presence::crowded_until).max() else { return };
        let timeline = self.boots.timeline();
        let has_boot = |(from_ms, to_ms): Gap| {
            timeline.index_at(from_ms) != timeline.index_at(to_ms.unwrap_or(i64::MAX))
        };
        let lasted = |seen: Option<(i64, i64)>| seen.is_some_and(|(first, last)| first < last);
        let (gpu_scrapes, host_scrapes) = (self.gpu_scrapes.clone(), self.host_scrapes.clone());
        let matters = |gap, is_routine: bool| {
            has_boot(gap)
                || !is_routine
                    && (lasted(gpu_scrapes.within(gap)) || lasted(host_scrapes.within(gap)))
        };
        let all = self.gpus.values_mut().map(|gpu| &mut gpu.seen);
        for presence in all.chain([&mut self.gpu_scrapes, &mut self.host_scrapes]) {
            presence.close_gaps(until_ms, matters);
        }
    }

    /// Takes in what was filed under another name for this node.
    pub fn absorb(&mut self, other: Self) {
        self.kernel.absorb(other.kernel);
        self.boots.absorb(other.boots);
        for (uuid, gpu) in other.gpus {
            self.gpus.entry(uuid).or_default().absorb(gpu);
        }
        self.gpu_scrapes.absorb(other.gpu_scrapes);
        self.host_scrapes.absorb(other.host_scrapes);
        self.tracks.absorb(other.tracks);
        self.has_events |= other.has_events;
        self.is_live |= other.is_live;
        self.first_live_ms = self.first_live_ms.into_iter().chain(other.first_live_ms).min();
        self.labels = Labels::new(other.labels.iter().chain(self.labels.iter()));
        self.cases.extend(other.cases);
        self.cases.iter_mut().for_each(Case::force_emit);
        self.unsaved = true;
        self.dirty = true;
    }
}
