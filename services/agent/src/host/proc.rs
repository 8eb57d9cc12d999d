//! Processes, modules and mounts. No command line is ever read.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use node_checks::processes::{Cgroup, GpuProcess};
use node_checks::readings::{Mount, Reading, Tasks};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::{Host, entries, file_name, number, read, reading, text};

/// Linux reports times in hundredths of a second, whatever its own tick.
const TICK_MS: i64 = 10;

/// A process of the node, which may end at any time.
pub struct Process(pub PathBuf);

impl Process {
    pub fn of(host: &Host, pid: u32) -> Self {
        Self(host.path(format!("proc/{pid}")))
    }

    /// Its name, and the fields of `stat` from the third on.
    fn stat(&self) -> Option<(String, String)> {
        let stat = text(self.0.join("stat"))?;
        let (name, fields) = stat.split_once('(')?.1.rsplit_once(") ")?;
        Some((name.to_owned(), fields.to_owned()))
    }

    /// As an uptime. With its pid, this tells it from a later process.
    pub fn started_ms(&self) -> Option<i64> {
        self.stat()?.1.split(' ').nth(22 - 3)?.parse::<i64>().ok()?.checked_mul(TICK_MS)
    }

    pub fn cgroup(&self) -> Option<Cgroup> {
        Some(Cgroup::parse(&text(self.0.join("cgroup"))?))
    }

    /// The pid that it has in its container.
    pub fn inner_pid(&self) -> Option<u32> {
        let status = text(self.0.join("status"))?;
        status
            .lines()
            .find_map(|line| line.strip_prefix("NSpid:"))?
            .split_whitespace()
            .last()?
            .parse()
            .ok()
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        let environment = text(self.0.join("environ"))?;
        Some(
            environment
                .split('\0')
                .find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='))?
                .to_owned(),
        )
    }

    /// Opens a path as the process sees it. Its links cannot lead out of its container.
    pub fn open(&self, path: &str, flags: rustix::fs::OFlags) -> io::Result<File> {
        use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};
        let (root, resolve) =
            (File::open(self.0.join("root"))?, ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS);
        Ok(openat2(root, path, flags | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty(), resolve)?
            .into())
    }

    /// Moves the calling thread there for good.
    pub fn enter_network(&self) -> io::Result<()> {
        let namespace = File::open(self.0.join("ns/net"))?;
        if namespace.metadata()?.ino() != std::fs::metadata("/proc/thread-self/ns/net")?.ino() {
            move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network))?;
        }
        Ok(())
    }
}

pub fn pids(host: &Host) -> Vec<u32> {
    let all = std::fs::read_dir(host.path("proc")).into_iter().flatten().flatten();
    all.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn describe(host: &Host, gpu_process: &mut GpuProcess) {
    let process = Process::of(host, gpu_process.pid);
    gpu_process.name =
        text(process.0.join("comm")).unwrap_or_default().replace(char::is_control, " ");
    gpu_process.cgroup = process.cgroup();
}

pub fn tasks(host: &Host) -> Reading<Tasks> {
    let Some(load) = text(host.path("proc/loadavg")) else { return Reading::Absent };
    let mut tasks = Tasks::default();
    for pid in pids(host) {
        let process = Process::of(host, pid);
        let Some((name, fields)) = process.stat() else { continue };
        tasks.has_fabric_manager |= name == "nv-fabricmanage";
        match fields.as_bytes().first() {
            Some(b'Z') => tasks.zombies += 1,
            Some(b'D') => {
                tasks.blocked.push((pid, name, text(process.0.join("wchan")).unwrap_or_default()))
            }
            _ => {}
        }
    }
    let limits = ["pid_max", "threads-max"]
        .map(|name| number::<u64>(host.path("proc/sys/kernel").join(name)));
    let threads = load.split_once('/').and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
    tasks.pids = threads.zip(limits.into_iter().flatten().min());
    let files = text(host.path("proc/sys/fs/file-nr")).unwrap_or_default();
    let mut files = files.split_whitespace().map(|count| count.parse().ok());
    tasks.files = files.next().flatten().zip(files.nth(1).flatten());
    Reading::Read(tasks)
}

/// Those that are loaded, and those that are built in.
pub fn modules(host: &Host) -> Reading<BTreeSet<String>> {
    let mut names = BTreeSet::from_iter(
        entries(host.path("sys/module")).items().iter().map(|dir| file_name(dir)),
    );
    match read(host.path("proc/modules")) {
        Ok(list) => {
            names.extend(list.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned))
        }
        Err(error) if names.is_empty() => return Reading::Unreadable(error.to_string()),
        Err(_) => {}
    }
    Reading::Read(names)
}

pub fn numa(host: &Host) -> Reading<BTreeMap<String, String>> {
    let cpus = |node: &PathBuf| Some((file_name(node), text(node.join("cpulist"))?));
    entries(host.path("sys/devices/system/node"))
        .map(|nodes| nodes.iter().filter_map(cpus).collect())
}

pub fn mounts(host: &Host) -> Reading<Vec<Mount>> {
    let mount = |line: &str| {
        let (before, after) = line.split_once(" - ")?;
        let (path, mut fields) =
            (before.split(' ').nth(4)?.replace("\\040", " "), after.split(' '));
        Some(Mount { path, kind: fields.next()?.to_owned(), source: fields.next()?.to_owned() })
    };
    reading(read(host.path("proc/1/mountinfo")))
        .map(|table| table.lines().filter_map(mount).collect())
}
