//! Follows the files that the Inspector plugin writes for each GPU process. No file stays open, which would keep its
//! volume from being unmounted.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;

use node_checks::nccl::inspector::Summary;
use rustix::fs::OFlags;

use crate::host::proc::Process;
use crate::host::{Host, file_name};

/// Of one process at one look. The rest is skipped, since a mean needs only a sample.
const MAX_READ_BYTES: u64 = 256 << 10;
/// A process without a log is searched again after more and more looks, up to this many.
const MAX_LOOKS_SKIPPED: u32 = 10;

/// By pid and start time.
#[derive(Default)]
pub struct Followers(BTreeMap<(u32, i64), Follower>);

#[derive(Default)]
struct Follower {
    /// The process's descriptor of its log.
    log: Option<PathBuf>,
    offset: u64,
    rank: Option<(u32, u32)>,
    searches: u32,
    looks_to_skip: u32,
    /// When its Prometheus file had last been written.
    modified: Option<i64>,
}

impl Followers {
    /// What each process, on the GPU of that UUID, has written since the last call.
    pub fn read(
        &mut self,
        host: &Host,
        processes: &BTreeMap<u32, String>,
    ) -> BTreeMap<u32, Summary> {
        let (mut earlier, mut summaries) = (std::mem::take(&mut self.0), BTreeMap::new());
        for (pid, uuid) in processes {
            let process = Process::of(host, *pid);
            let Some(started_ms) = process.started_ms() else { continue };
            let mut follower = earlier.remove(&(*pid, started_ms)).unwrap_or_default();
            let mut summary = Summary { rank: follower.rank, ..Summary::default() };
            match follower.new_lines(&process) {
                Some(lines) => summary.add_log(&lines),
                None => {
                    summary.add_metrics(&follower.new_metrics(&process, uuid).unwrap_or_default())
                }
            }
            follower.rank = summary.rank;
            summaries.insert(*pid, summary);
            self.0.insert((*pid, started_ms), follower);
        }
        summaries
    }
}

fn regular(file: File) -> Option<(File, fs::Metadata)> {
    let metadata = file.metadata().ok().filter(fs::Metadata::is_file)?;
    Some((file, metadata))
}

impl Follower {
    /// The plugin keeps `HOST-pidPID.log` open. Its folder may be shared by all of a job's hosts, and may have been set
    /// by the program itself, so the descriptor is the surest way to it.
    fn find_log(&mut self, process: &Process) -> Option<PathBuf> {
        if self.looks_to_skip > 0 {
            self.looks_to_skip -= 1;
            return None;
        }
        self.searches += 1;
        self.looks_to_skip = (self.searches / 4).min(MAX_LOOKS_SKIPPED);
        let suffix = format!("-pid{}.log", process.inner_pid()?);
        let mut descriptors =
            fs::read_dir(process.0.join("fd")).ok()?.flatten().map(|entry| entry.path());
        descriptors.find(|path| {
            fs::read_link(path).is_ok_and(|target| file_name(&target).ends_with(&suffix))
        })
    }

    fn new_lines(&mut self, process: &Process) -> Option<String> {
        let path = self.log.take().or_else(|| self.find_log(process))?;
        // The process may have closed it, and opened a device under the same number.
        let is_log = fs::read_link(&path)
            .is_ok_and(|target| target.extension().is_some_and(|it| it == "log"));
        (is_log && fs::metadata(&path).ok()?.is_file()).then_some(())?;
        let (file, metadata) = regular(
            File::options()
                .read(true)
                .custom_flags(OFlags::NONBLOCK.bits() as i32)
                .open(&path)
                .ok()?,
        )?;
        self.log = Some(path);
        let end = metadata.len();
        let start =
            if self.offset > end { 0 } else { self.offset }.max(end.saturating_sub(MAX_READ_BYTES));
        let mut bytes = vec![0; (end - start) as usize];
        file.read_exact_at(&mut bytes, start).ok()?;
        // Its last line may be half written.
        bytes.truncate(bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1));
        self.offset = start + bytes.len() as u64;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn new_metrics(&mut self, process: &Process, uuid: &str) -> Option<String> {
        let mut dir = process.variable("NCCL_INSPECTOR_DUMP_DIR")?;
        if !dir.starts_with('/') {
            dir = fs::read_link(process.0.join("cwd")).ok()?.join(dir).to_str()?.to_owned();
        }
        let open = |uuid| {
            process.open(&format!("{dir}/nccl_inspector_metrics_{uuid}.prom"), OFlags::RDONLY).ok()
        };
        let (file, metadata) =
            regular(open(uuid.trim_start_matches("GPU-")).or_else(|| open(uuid))?)?;
        // At the first look, it may be what an earlier job left.
        let is_new = self
            .modified
            .replace(metadata.mtime())
            .is_some_and(|before| before != metadata.mtime());
        let mut text = String::new();
        is_new.then(|| file.take(MAX_READ_BYTES).read_to_string(&mut text).ok())??;
        Some(text)
    }
}
