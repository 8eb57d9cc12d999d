//! Opens NFS mounts and `/dev/kfd` in a child process, since either can hang.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use node_checks::readings::{Attempts, Mount, Reading};

use crate::config::Config;
use crate::isolation::Children;

const OK: &str = "ok";
const NFS_TIMEOUT: Duration = Duration::from_secs(15);

/// One line for each path, as soon as it is known.
pub fn print_outcomes(paths: &[PathBuf]) -> anyhow::Result<()> {
    for path in paths {
        // NFS answers this from its server, and never from a cache.
        let outcome = File::open(path).and_then(|file| Ok(rustix::fs::fstatfs(file)?));
        println!("{}", outcome.map_or_else(|error| error.to_string(), |_| OK.into()));
    }
    Ok(())
}

/// The outcomes end before the first path that hung.
async fn open(
    children: &Children,
    kind: &str,
    limit: Duration,
    paths: &[PathBuf],
) -> Reading<Vec<Result<(), String>>> {
    let args: Vec<&OsStr> =
        ["open-paths".as_ref()].into_iter().chain(paths.iter().map(AsRef::as_ref)).collect();
    let outcome = |line: &str| if line == OK { Ok(()) } else { Err(line.to_owned()) };
    match children.run(kind, limit, &args).await {
        Ok(output) if output.status.is_some_and(|status| !status.success()) => {
            Reading::Unreadable("its reader failed".into())
        }
        Ok(output) => Reading::Read(output.text.lines().map(outcome).collect()),
        Err(error) => Reading::Unreadable(error.to_string()),
    }
}

pub async fn kfd(config: &Config, children: &Children) -> Reading<Result<(), String>> {
    if !config.host.path("dev").exists() {
        return Reading::Unreadable("there is no /dev".into());
    }
    let outcomes =
        open(children, "kfd", config.driver_timeout, &[config.host.path("dev/kfd")]).await;
    outcomes.and_then(|mut outcomes| outcomes.pop().map_or(Reading::TimedOut, Reading::Read))
}

/// One mount of each export.
pub async fn nfs(config: &Config, children: &Children, mounts: Vec<Mount>) -> Reading<Attempts> {
    let is_nfs = |mount: &Mount| matches!(mount.kind.as_str(), "nfs" | "nfs4");
    let exports: BTreeMap<_, _> = mounts
        .into_iter()
        .rev()
        .filter(is_nfs)
        .map(|it| (it.source, config.host.path(it.path)))
        .collect();
    if exports.is_empty() {
        return Reading::Absent;
    }
    let (limit, paths) =
        (NFS_TIMEOUT.min(config.driver_timeout), Vec::from_iter(exports.values().cloned()));
    open(children, "nfs", limit, &paths).await.map(|outcomes| {
        // A server that squashes root has answered, and a pod's mount may have gone since it was listed.
        let is_answer =
            |error: &String| error.ends_with("(os error 13)") || error.ends_with("(os error 2)");
        let outcomes = outcomes.into_iter().map(|outcome| match outcome {
            Err(error) if !is_answer(&error) => Err(format!("fails: {error}")),
            _ => Ok(()),
        });
        exports.into_keys().zip(outcomes.chain([Err("does not answer".into())])).collect()
    })
}
