//! What one check is given, and what it has found so far.

use std::collections::BTreeMap;

use model::time::MINUTE_MS;

use crate::Settings;
use crate::readings::{Gpu, Measurement, Port, Reading, Readings};
use crate::state::{Baseline, BootHistory, Counter, Event};

/// Drivers are installed, and links train, within this time of a boot.
pub const BOOT_GRACE_MS: i64 = 15 * MINUTE_MS;

#[derive(Debug, Default)]
pub struct Findings {
    pub faults: Vec<String>,
    /// What is wrong, but has not lasted long enough to count.
    pub pending: Vec<String>,
    pub unreadable: Vec<String>,
    pub is_incomplete: bool,
    /// The node has what the check is about.
    pub applies: bool,
}

pub struct Context<'a> {
    pub name: &'static str,
    pub readings: &'a Readings,
    pub settings: &'a Settings,
    pub fabric: &'a [&'a Port],
    pub baseline: &'a mut Baseline,
    pub boot: &'a mut BootHistory,
    pub now_ms: i64,
    /// There will be no second look, so nothing is waited for.
    pub is_single_look: bool,
    /// Since when each thing has been wrong, as of the last look. `boot` gets those that still are.
    pub earlier_since_ms: BTreeMap<String, i64>,
    pub findings: Findings,
}

impl<'a> Context<'a> {
    /// `None`, and the check is Unknown or skipped, unless the source was read.
    pub fn read<'r, T>(&mut self, reading: &'r Reading<T>, what: &str) -> Option<&'r T> {
        match reading {
            Reading::Absent => {}
            Reading::Pending => self.findings.is_incomplete = true,
            Reading::Unreadable(cause) => self.unknown(format!("cannot read {what}: {cause}")),
            Reading::TimedOut => self.unknown(format!("reading {what} timed out")),
            Reading::Read(_) => self.findings.applies = true,
        }
        reading.get()
    }

    /// For a source that lists what may apply. The check is skipped unless something else is read.
    pub fn list<'r, T>(&mut self, reading: &'r Reading<Vec<T>>, what: &str) -> &'r [T] {
        if reading.get().is_none() {
            self.read(reading, what);
        }
        reading.items()
    }

    pub fn value(&mut self, gpu: &Gpu, measurement: Measurement) -> Option<f64> {
        let value = *gpu.values.get(&measurement)?;
        self.findings.applies = true;
        if value.is_none() {
            self.unknown(format!("cannot read {measurement:?} of {}", gpu.name()));
        }
        value
    }

    pub fn applies(&mut self) {
        self.findings.applies = true;
    }

    pub fn unknown(&mut self, message: String) {
        self.findings.unreadable.push(message);
    }

    pub fn fault(&mut self, message: String) {
        self.findings.faults.push(message);
    }

    /// A fault once `subject` has been wrong at every look for `hold_ms`.
    pub fn fault_after(&mut self, hold_ms: i64, subject: &str, message: String) {
        self.fault_after_boot(0, hold_ms, subject, message);
    }

    /// The same, and not before the node has been up for `grace_ms`.
    pub fn fault_after_boot(
        &mut self,
        grace_ms: i64,
        hold_ms: i64,
        subject: &str,
        message: String,
    ) {
        let has_lasted = self.wrong_for_ms(subject) >= hold_ms && self.now_ms >= grace_ms;
        match has_lasted || self.is_single_look {
            true => self.findings.faults.push(message),
            false => self.findings.pending.push(message),
        }
    }

    /// Notes that `subject` is wrong now.
    pub fn wrong_for_ms(&mut self, subject: &str) -> i64 {
        let since_ms = self.earlier_since_ms.get(subject).copied().unwrap_or(self.now_ms);
        let own = self.boot.since_ms.entry(self.name.to_owned()).or_default();
        own.insert(subject.to_owned(), since_ms);
        self.now_ms - since_ms
    }

    /// How much a counter has grown in each minute of the window. Its first value is history, a fall is a reset, and
    /// growth before `grace_ms` belongs to the boot.
    pub fn rises(&mut self, subject: &str, value: u64, window_ms: i64, grace_ms: i64) -> Vec<u64> {
        let own = self.boot.counters.entry(self.name.to_owned()).or_default();
        let counter =
            own.entry(subject.to_owned()).or_insert(Counter { last: value, rises: Vec::new() });
        let rise = value.saturating_sub(std::mem::replace(&mut counter.last, value));
        if rise > 0 && self.now_ms >= grace_ms {
            match counter
                .rises
                .last_mut()
                .filter(|last| last.0 / MINUTE_MS == self.now_ms / MINUTE_MS)
            {
                Some(last) => last.1 = last.1.saturating_add(rise),
                None => counter.rises.push((self.now_ms, rise)),
            }
        }
        counter.rises.retain(|rise| self.now_ms - rise.0 < window_ms);
        counter.rises.iter().map(|rise| rise.1).collect()
    }

    pub fn growth(&mut self, subject: &str, value: u64, window_ms: i64, grace_ms: i64) -> u64 {
        self.rises(subject, value, window_ms, grace_ms).into_iter().fold(0, u64::saturating_add)
    }

    /// This check's kernel lines within the window. A condition that was taken over from the Node holds as long, since
    /// its line may have left the kernel's buffer.
    pub fn events(&mut self, window_ms: i64) -> Vec<Event> {
        self.read(&self.readings.kernel_log, "the kernel log");
        let is_recent = |time_ms: i64| self.now_ms - time_ms < window_ms;
        if self.boot.inherited_ms.get(self.name).is_some_and(|time_ms| is_recent(*time_ms)) {
            self.findings.pending.push("it was True before the agent started".into());
        }
        let all = self.boot.events.get(self.name).into_iter().flatten();
        all.filter(|event| is_recent(event.time_ms)).cloned().collect()
    }

    pub fn fault_on_events(&mut self, window_ms: i64) {
        self.events(window_ms).into_iter().for_each(|event| self.fault(event.text));
    }

    pub fn has_gpus_of(&self, vendor: u32) -> bool {
        self.readings.pci.items().iter().any(|device| device.is_gpu_of(vendor))
    }
}
