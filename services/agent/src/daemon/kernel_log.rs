//! Gives each kernel record to the checks, and ships it once.

use std::time::Duration;

use model::agent::test_fault_line;
use model::time::{DAY_MS, NS_PER_MS};
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval};

use super::Daemon;
use crate::kmsg::Batch;
use crate::ship::{Line, Shipper};

const HEARTBEAT: Duration = Duration::from_secs(60);
const MAX_HELD_LINES: usize = 500;
/// An older line is stamped as this old, which every retention keeps. Its text still has its uptime.
const MAX_AGE_MS: i64 = DAY_MS;

/// The lines that have been read and not yet queued. A restart reads them again.
#[derive(Default)]
struct Outgoing {
    lines: Vec<Line>,
    sequence: Option<u64>,
    last_ns: i64,
}

impl Outgoing {
    /// Lines of one millisecond keep their order.
    fn add(&mut self, time_ms: i64, text: String) {
        let time_ns = time_ms.saturating_mul(NS_PER_MS);
        self.last_ns = if (0..NS_PER_MS).contains(&(self.last_ns - time_ns)) {
            self.last_ns + 1
        } else {
            time_ns
        };
        self.lines.push(Line { time_ns: self.last_ns, text });
    }

    async fn flush(&mut self, shipper: &Shipper<'_>) {
        if !self.lines.is_empty() {
            shipper.ship_lines(&std::mem::take(&mut self.lines), self.sequence).await;
        }
    }
}

impl Daemon<'_> {
    /// `tests` has the ids of test faults to send.
    pub(super) async fn follow_kernel_log(
        &self,
        mut batches: mpsc::Receiver<Batch>,
        mut tests: mpsc::Receiver<i64>,
    ) {
        let shipper = self.shipper.as_ref().filter(|_| self.options.ships_kernel_log);
        let mut outgoing =
            Outgoing { sequence: shipper.and_then(Shipper::last_sequence), ..Outgoing::default() };
        let (mut heartbeats, mut flushes) =
            (interval(HEARTBEAT), interval(Duration::from_secs(10)));
        heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        flushes.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            // A heartbeat and a test each say that a real line would arrive.
            let is_readable = self.collector.readings.borrow().kernel_log.get().is_some();
            let is_urgent = tokio::select! {
                Some(batch) = batches.recv() => self.take_batch(batch, &mut outgoing),
                Some(id) = tests.recv(), if is_readable => {
                    outgoing.add(self.clock.now_ms(), test_fault_line(id));
                    true
                }
                _ = heartbeats.tick(), if is_readable => {
                    if shipper.is_some_and(Shipper::is_keeping_up_with_lines) {
                        outgoing.add(self.clock.now_ms(), faults::HEARTBEAT.into());
                    }
                    true
                }
                _ = flushes.tick() => true,
            };
            match shipper {
                // While the backend is away, harmless lines are gathered, so that the queue holds days of them. Lines
                // that were stamped by the node's own clock do not wait, so that they are known as such.
                Some(shipper)
                    if is_urgent
                        || shipper.is_keeping_up_with_lines()
                        || !self.clock.is_confirmed()
                        || outgoing.lines.len() >= MAX_HELD_LINES =>
                {
                    outgoing.flush(shipper).await
                }
                Some(_) => {}
                None => outgoing.lines.clear(),
            }
        }
    }

    /// Returns whether a line tells of a fault.
    fn take_batch(
        &self,
        Batch { records, state, is_backlog }: Batch,
        outgoing: &mut Outgoing,
    ) -> bool {
        let (now_ms, uptime_ms) = (self.clock.now_ms(), self.clock.uptime_ms());
        let mut is_news =
            std::mem::replace(&mut self.collector.readings.borrow_mut().kernel_log, state.clone())
                != state;
        let mut has_fault = false;
        for record in records {
            is_news |= self.checker.borrow_mut().observe_kernel(&record, uptime_ms);
            if Some(record.sequence) <= outgoing.sequence {
                continue;
            }
            let age_ms = if is_backlog {
                (uptime_ms - record.uptime_us / 1000).clamp(0, MAX_AGE_MS)
            } else {
                0
            };
            let lost = outgoing
                .sequence
                .replace(record.sequence)
                .map_or(0, |last| record.sequence - last - 1);
            if lost > 0 {
                self.lost_kernel_records.set(self.lost_kernel_records.get().saturating_add(lost));
                outgoing.add(
                    now_ms - age_ms,
                    format!(
                        "fleetwatch: {lost} kernel records were overwritten before they were read"
                    ),
                );
            }
            if record.is_kernel {
                has_fault |= faults::KernelFault::of(&record.text)
                    .is_some_and(|fault| fault.severity.is_some());
                outgoing.add(now_ms - age_ms, record.line());
            }
        }
        if is_news {
            self.has_news.notify_one();
        }
        has_fault
    }
}
