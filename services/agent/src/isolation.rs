//! A call into a driver, a device or NFS can hang for good, and may not even die of SIGKILL. So each kind of call runs
//! apart from the agent, with a deadline, and a new one starts only once the last has really ended.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use node_checks::readings::Reading;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::time::{Instant, sleep, timeout, timeout_at};

const MAX_OUTPUT_BYTES: u64 = 4 << 20;
const STACK_BYTES: usize = 512 << 10;

/// The kinds of call that are under way.
#[derive(Clone, Default)]
pub struct Threads(Arc<Mutex<BTreeSet<&'static str>>>);

struct Running(Threads, &'static str);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner).remove(self.1);
    }
}

impl Threads {
    /// The thread ends with the call, so the call may change its namespaces.
    pub async fn run<T: Send + 'static>(
        &self,
        kind: &'static str,
        deadline: Duration,
        call: impl FnOnce() -> Reading<T> + Send + 'static,
    ) -> Reading<T> {
        if !self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(kind) {
            return Reading::TimedOut;
        }
        let (running, (sender, receiver)) =
            (Running(self.clone(), kind), tokio::sync::oneshot::channel());
        let thread = std::thread::Builder::new().name(kind.into()).stack_size(STACK_BYTES).spawn(
            move || {
                let reading = call();
                drop(running);
                drop(sender.send(reading));
            },
        );
        if let Err(error) = thread {
            return Reading::Unreadable(error.to_string());
        }
        match timeout(deadline, receiver).await {
            Ok(reading) => {
                reading.unwrap_or_else(|_| Reading::Unreadable("the reader panicked".into()))
            }
            Err(_) => Reading::TimedOut,
        }
    }
}

/// Runs this program's hidden commands. A child holds a lock on a file for as long as it exists, which an agent that
/// starts later sees too.
#[derive(Clone)]
pub struct Children {
    locks: Option<PathBuf>,
}

#[derive(Debug, Default)]
pub struct Output {
    /// `None` if it ran out of time.
    pub status: Option<ExitStatus>,
    pub text: String,
}

impl Children {
    /// Without locks if there is no such directory, or it is another user's.
    pub fn sharing_locks_in(dir: &Path) -> Self {
        let is_ours =
            rustix::fs::access(dir, rustix::fs::Access::READ_OK | rustix::fs::Access::WRITE_OK);
        let is_usable = is_ours.is_ok() || is_ours == Err(rustix::io::Errno::ROFS);
        Self { locks: is_usable.then(|| dir.to_owned()) }
    }

    /// Waits until no child of this kind is left. `None` if one outlasts the deadline.
    pub async fn lock(&self, kind: &str, deadline: Instant) -> io::Result<Option<Stdio>> {
        let Some(path) = self.locks.as_ref().map(|dir| dir.join(format!("{kind}.lock"))) else {
            return Ok(Some(Stdio::null()));
        };
        // Opened for reading if it can be, since the disk may be full or have turned read-only.
        let file = File::open(&path).or_else(|_| File::create(&path))?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(file.into())),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if Instant::now() >= deadline => return Ok(None),
                Err(TryLockError::WouldBlock) => sleep(Duration::from_millis(250)).await,
            }
        }
    }

    pub async fn run(&self, kind: &str, limit: Duration, args: &[&OsStr]) -> io::Result<Output> {
        let Some(lock) = self.lock(kind, Instant::now() + limit).await? else {
            return Ok(Output::default());
        };
        // This path still works once an upgrade has replaced the file.
        let mut command = tokio::process::Command::new("/proc/self/exe");
        command
            .arg0("fleetwatch-agent")
            .arg("child")
            .args(args)
            .env_remove("TOKEN")
            .process_group(0);
        let mut child = command.stdin(lock).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        drop(command);
        let (mut bytes, stdout) =
            (Vec::new(), child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        let finish = async {
            stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes).await?;
            child.wait().await
        };
        let status = timeout_at(Instant::now() + limit, finish).await.ok().transpose();
        if let Some(group) = child.id().and_then(|id| Pid::from_raw(id as i32)) {
            // It may have ended just now. Tokio reaps it whenever it does.
            let _ = kill_process_group(group, Signal::KILL);
        }
        Ok(Output { status: status?, text: String::from_utf8_lossy(&bytes).into_owned() })
    }
}

pub fn die_with_parent() -> io::Result<()> {
    Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[tokio::test]
    async fn a_hung_call_costs_one_thread_and_a_panic_only_its_own_reading() {
        let (threads, (release, wait), short) =
            (Threads::default(), mpsc::channel(), Duration::from_millis(10));
        let hang = move || Reading::Read(wait.recv().is_ok());
        assert_eq!(threads.run("disk", short, hang).await, Reading::TimedOut);
        let second = || -> Reading<()> { std::process::abort() };
        assert_eq!(threads.run("disk", short, second).await, Reading::TimedOut);

        let long = Duration::from_secs(60);
        assert!(matches!(
            threads.run::<()>("other", long, || panic!()).await,
            Reading::Unreadable(_)
        ));
        assert_eq!(threads.run("other", long, || Reading::Read(1)).await, Reading::Read(1));
        release.send(()).unwrap();
        while threads.run("disk", long, || Reading::Read(())).await == Reading::TimedOut {
            sleep(short).await;
        }
    }
}
