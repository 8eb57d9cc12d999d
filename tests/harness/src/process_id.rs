//! A running process, by its id.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

/// Linux reports CPU time in hundredths of a second, whatever its own tick.
const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ProcessId(pub u32);

impl ProcessId {
    /// A field of `/proc/PID/stat`, numbered as in proc(5).
    fn stat(self, field: usize) -> Option<String> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0)).ok()?;
        stat.rsplit_once(") ")?.1.split(' ').nth(field - 3).map(str::to_owned)
    }

    pub fn is_alive(self) -> bool {
        self.stat(3).is_some_and(|state| state != "Z")
    }

    fn signal(self, signal: Signal) {
        // It may have ended meanwhile.
        let _ = kill_process(Pid::from_raw(self.0 as i32).unwrap(), signal);
    }

    pub fn kill(self) {
        self.signal(Signal::KILL);
    }

    pub async fn pause_for(self, outage: impl Future<Output = ()>) {
        self.signal(Signal::STOP);
        outage.await;
        self.signal(Signal::CONT);
    }

    pub fn children(self) -> Vec<Self> {
        let entries = fs::read_dir("/proc").unwrap().flatten();
        let all = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Self);
        all.filter(|other| other.stat(4) == Some(self.0.to_string()) && other.is_alive()).collect()
    }

    /// In user and kernel mode, without its children.
    pub fn cpu_seconds(self) -> f64 {
        self.seconds([14, 15])
    }

    /// Of those that have ended.
    pub fn children_cpu_seconds(self) -> f64 {
        self.seconds([16, 17])
    }

    fn seconds(self, fields: [usize; 2]) -> f64 {
        let ticks = fields.map(|field| self.stat(field).unwrap().parse::<f64>().unwrap());
        ticks.iter().sum::<f64>() / TICKS_PER_SECOND
    }

    /// What is resident now.
    pub fn memory_bytes(self) -> u64 {
        self.bytes("VmRSS:")
    }

    /// Without the files that it has mapped.
    pub fn private_memory_bytes(self) -> u64 {
        self.bytes("RssAnon:")
    }

    /// The most that has been resident at once.
    pub fn peak_memory_bytes(self) -> u64 {
        self.bytes("VmHWM:")
    }

    fn bytes(self, field: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0)).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
        line.trim().trim_end_matches(" kB").parse::<u64>().unwrap() << 10
    }
}
