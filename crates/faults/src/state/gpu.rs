//! One GPU on one node.

use model::time::MINUTE_MS;
use serde::{Deserialize, Serialize};

use super::presence::{Lag, Presence};
use super::track::Tracks;
use crate::incidents::{Hardware, Pod};
use crate::verdict::Pci;

const MAX_PODS: usize = 64;
/// A pod that was seen this near a time was there at that time.
pub const POD_SLACK_MS: i64 = 5 * MINUTE_MS;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PodInterval {
    pub pod: Pod,
    pub first_ms: i64,
    pub last_ms: i64,
}

/// How one series names its GPU.
#[derive(Clone, Copy)]
pub struct Sighting<'a> {
    pub id: &'a str,
    pub index: Option<&'a str>,
    pub is_agent: bool,
    pub is_amd: bool,
    pub time_ms: Option<i64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Gpu {
    pub pci: Option<Pci>,
    pub hardware: Hardware,
    pub is_amd: bool,
    /// When the kernel first named it.
    pub named_ms: Option<i64>,
    pub seen: Presence,
    /// Behind the node's other GPUs.
    #[serde(skip)]
    pub lag: Option<Lag>,
    /// It has a series that every scrape repeats, so its absence means something.
    #[serde(rename = "has_pulse")]
    pub has_heartbeat: bool,
    /// Its exporter has the windowed Xid count, which leaves no track while it is zero.
    pub counts_xids: bool,
    pub tracks: Tracks,
    pub pods: Vec<PodInterval>,
    /// When it had work. `None` if its utilization is not reported.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub busy: Option<Presence>,
    /// When an operator said that it is gone for good.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub removed_ms: Option<i64>,
    /// The agent was the first to name it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_named_by_agent: bool,
    /// Its other id, where the agent and an exporter differ.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alias: Option<String>,
}

impl Gpu {
    /// One that reports again is back.
    pub fn removed_ms(&self) -> Option<i64> {
        self.removed_ms.filter(|ms| self.seen.last_ms() <= Some(*ms))
    }

    pub fn first_ms(&self) -> i64 {
        self.named_ms.into_iter().chain(self.seen.first_ms()).min().unwrap_or(i64::MAX)
    }

    pub fn last_ms(&self) -> i64 {
        self.named_ms.max(self.seen.last_ms()).unwrap_or(i64::MIN)
    }

    /// Returns whether the pod is new here.
    pub fn used_by(&mut self, namespace: &str, name: &str, first_ms: i64, last_ms: i64) -> bool {
        let is_it = |interval: &&mut PodInterval| {
            interval.pod.name == name && interval.pod.namespace == namespace
        };
        if let Some(interval) = self.pods.iter_mut().find(is_it) {
            (interval.first_ms, interval.last_ms) =
                (interval.first_ms.min(first_ms), interval.last_ms.max(last_ms));
            return false;
        }
        let pod = Pod { namespace: namespace.to_owned(), name: name.to_owned() };
        self.pods.push(PodInterval { pod, first_ms, last_ms });
        self.pods.drain(..self.pods.len().saturating_sub(MAX_PODS));
        true
    }

    /// The pods of the last scrape up to that time, or of the first scrape if it came soon after.
    pub fn pods_at(&self, time_ms: i64) -> impl Iterator<Item = &Pod> {
        let (first_ms, last_ms) = (self.seen.first_ms(), self.seen.last_ms());
        let time_ms = time_ms.min(last_ms.unwrap_or(time_ms)).max(first_ms.unwrap_or(time_ms));
        let started = self.pods.iter().filter(move |interval| interval.first_ms <= time_ms);
        let latest_ms = started.clone().map(|interval| interval.last_ms.min(time_ms)).max();
        let from_ms = latest_ms.unwrap_or_default().max(time_ms - POD_SLACK_MS);
        started.filter(move |interval| interval.last_ms >= from_ms).map(|interval| &interval.pod)
    }

    pub fn pods_now(&self) -> impl Iterator<Item = &Pod> {
        let from_ms = self.last_ms().saturating_sub(MINUTE_MS);
        self.pods
            .iter()
            .filter(move |interval| interval.last_ms >= from_ms)
            .map(|interval| &interval.pod)
    }

    pub fn absorb(&mut self, other: Self) {
        self.pci = self.pci.or(other.pci);
        if self.hardware.model.is_none() {
            let serial = self.hardware.serial.take().or(other.hardware.serial.clone());
            self.hardware = Hardware { serial, ..other.hardware };
        }
        self.is_amd |= other.is_amd;
        self.named_ms = self.named_ms.or(other.named_ms);
        self.counts_xids |= other.counts_xids;
        self.has_heartbeat |= other.has_heartbeat;
        self.seen.absorb(other.seen);
        self.tracks.absorb(other.tracks);
        self.busy = self.busy.take().or(other.busy);
        for interval in other.pods {
            self.used_by(
                &interval.pod.namespace,
                &interval.pod.name,
                interval.first_ms,
                interval.last_ms,
            );
        }
    }
}
