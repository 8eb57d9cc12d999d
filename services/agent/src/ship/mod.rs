//! Ships series and kernel lines to the ingest port. Each has a queue and a sender of its own, so that a backlog of
//! samples holds up no fault.

mod queue;
mod sender;
mod wire;

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

use model::{Labels, STALE_MARKER};
pub use sender::Backend;
use tokio::sync::mpsc;
pub use wire::Line;

use self::queue::{Entry, Queue};
use self::wire::Format;
use crate::clock::Clock;
use crate::isolation::Threads;
use crate::state_dir::StateDir;

/// Series that are always shipped together. One that is missing from a group has ended.
#[derive(Debug, Clone, Copy)]
pub enum Group {
    Conditions,
    Readings,
}

pub struct Shipper<'a> {
    backend: Backend,
    clock: &'a Clock,
    samples: Queue,
    lines: Queue,
    shipped: [RefCell<HashSet<Labels>>; 2],
    last_sample_ms: Cell<i64>,
}

impl<'a> Shipper<'a> {
    pub fn new(
        backend: Backend,
        clock: &'a Clock,
        dir: &StateDir,
        threads: &Threads,
        limit_bytes: u64,
    ) -> anyhow::Result<Self> {
        let queue = |name| Queue::open(dir.path(name), name, threads.clone(), limit_bytes / 2);
        let (shipped, last_sample_ms) = Default::default();
        Ok(Self {
            backend,
            clock,
            samples: queue("samples")?,
            lines: queue("kernel-lines")?,
            shipped,
            last_sample_ms,
        })
    }

    /// The last kernel record of this boot that was queued or sent before the agent started.
    pub fn last_sequence(&self) -> Option<u64> {
        self.lines
            .newest_at_start
            .as_ref()
            .filter(|entry| entry.boot_id == self.clock.boot_id)?
            .sequence
    }

    pub fn is_keeping_up_with_lines(&self) -> bool {
        self.lines.is_empty()
    }

    /// By signal, how many requests were lost to a full queue or a refusal.
    pub fn dropped(&self) -> [(&'static str, u64); 2] {
        [("metrics", self.samples.dropped.get()), ("logs", self.lines.dropped.get())]
    }

    fn entry(&self, body: Vec<u8>, sequence: Option<u64>) -> Entry {
        let assumed_boot_ms = (!self.clock.is_confirmed()).then(|| self.clock.boot_ms());
        Entry { boot_id: self.clock.boot_id.clone(), sequence, assumed_boot_ms, body }
    }

    pub async fn ship_series(&self, groups: &[(Group, &[(Labels, f64)])]) {
        let mut all = Vec::new();
        for (group, values) in groups {
            let now: HashSet<_> = values.iter().map(|(labels, _)| labels.clone()).collect();
            let mut shipped = self.shipped[*group as usize].borrow_mut();
            all.extend(
                shipped
                    .difference(&now)
                    .map(|labels| (labels.clone(), STALE_MARKER))
                    .chain(values.iter().cloned()),
            );
            *shipped = now;
        }
        let now_ms = self.clock.now_ms();
        let time_ms = now_ms + i64::from(self.last_sample_ms.get() == now_ms);
        self.last_sample_ms.set(time_ms);
        self.samples.push(self.entry(wire::samples(&all, time_ms), None)).await;
    }

    /// The lines and the place in the kernel log that they reach are saved as one, so no crash loses or doubles a line.
    pub async fn ship_lines(&self, lines: &[Line], sequence: Option<u64>) {
        self.lines.push(self.entry(wire::lines(&self.backend.node, lines), sequence)).await;
    }

    /// Never returns. `requests` gets what the backend asks of this agent.
    pub async fn send(&self, requests: mpsc::Sender<model::agent::Request>) {
        tokio::join!(
            self.backend.drain(&self.samples, Format::RemoteWrite, self.clock, &requests),
            self.backend.drain(&self.lines, Format::LokiPush, self.clock, &requests),
        );
    }
}
