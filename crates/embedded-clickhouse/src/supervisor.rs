//! Starts the engine's process, and starts it again whenever it ends.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, Command};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::address::{Address, URL_FILE};
use crate::host::STOP_TIMEOUT;
use crate::{Error, SUBCOMMAND, at, directory_in, fetch, setup};

/// Loading the parts of a large store takes a while.
const START_TIMEOUT: Duration = Duration::from_secs(300);
/// Another program can take the port between our choosing it and the engine's binding it.
const START_ATTEMPTS: u32 = 3;
const MAX_RESTART_DELAY: Duration = Duration::from_secs(5);

/// A running engine. Dropping it stops the process too, without waiting.
pub struct EmbeddedClickHouse {
    url: String,
    stop: DropGuard,
    supervisor: JoinHandle<()>,
}

impl EmbeddedClickHouse {
    /// Fetches the library if need be, and returns once the engine answers.
    pub async fn start(data_dir: &Path) -> Result<Self, Error> {
        let directory = std::path::absolute(directory_in(data_dir)).map_err(at(data_dir))?;
        let program = std::env::current_exe().map_err(|cause| Error::Start(cause.to_string()))?;
        let command = move |directory: &Path| {
            let mut command = Command::new(&program);
            command.arg(SUBCOMMAND).arg(directory);
            command
        };
        let (process, address) = Process::first(&directory, &command).await?;

        let (url, stop) = (address.url(setup::DATABASE), CancellationToken::new());
        let supervisor =
            tokio::spawn(supervise(process, directory, address, command, stop.clone()));
        Ok(Self { url, stop: stop.drop_guard(), supervisor })
    }

    /// Holds the credentials and the database. It stays the same across restarts of the engine.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub async fn stop(self) {
        drop(self.stop);
        let _ = self.supervisor.await;
    }
}

async fn supervise(
    mut process: Process,
    directory: PathBuf,
    address: Address,
    command: impl Fn(&Path) -> Command,
    stop: CancellationToken,
) {
    while let Some(status) = stop.run_until_cancelled(process.child.wait()).await {
        let status = status.map_or_else(|error| error.to_string(), |status| status.to_string());
        tracing::error!(status, "the embedded ClickHouse ended; starting it again");
        metrics::counter!("fleetwatch_engine_restarts_total").increment(1);
        let restart = async {
            let mut delay = Duration::from_millis(100);
            loop {
                sleep(delay).await;
                match Process::start(command(&directory), &address).await {
                    Ok(process) => return process,
                    Err(error) => tracing::error!(%error, "cannot restart the embedded ClickHouse"),
                }
                delay = MAX_RESTART_DELAY.min(delay * 2);
            }
        };
        let Some(next) = stop.run_until_cancelled(restart).await else { break };
        process = next;
    }
    let _ = tokio::fs::remove_file(directory.join(URL_FILE)).await;
    process.stop().await;
}

pub struct Process {
    child: Child,
    /// Held apart from `child`, whose `wait` would close it.
    lifeline: Option<ChildStdin>,
}

impl Process {
    /// Sets up the directory with a new address, and starts an engine in it.
    pub async fn first(
        directory: &Path,
        command: &impl Fn(&Path) -> Command,
    ) -> Result<(Self, Address), Error> {
        let fetched = tokio::task::spawn_blocking(fetch::library).await;
        fetched.map_err(|cause| Error::Fetch(cause.to_string()))??;
        let mut attempt = 1;
        loop {
            let address = Address::fresh()?;
            setup::write(directory, &address)?;
            match Self::start(command(directory), &address).await {
                Err(_) if attempt < START_ATTEMPTS => attempt += 1,
                started => return Ok((started?, address)),
            }
        }
    }

    async fn start(mut command: Command, address: &Address) -> Result<Self, Error> {
        let mut child = command
            // Without it, freed memory stays resident.
            .env("JE_MALLOC_CONF", "background_thread:true")
            // Ctrl-C must not stop the engine before the writer has drained.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|cause| Error::Start(cause.to_string()))?;
        let log = tokio::spawn(relay_log(child.stderr.take()));
        let mut process = Self { lifeline: child.stdin.take(), child };

        // The library reports success even when it could not listen, so only an answer counts.
        let deadline = Instant::now() + START_TIMEOUT;
        while !address.answers().await {
            if let Ok(Some(status)) = process.child.try_wait() {
                return Err(Error::Start(format!("{status}: {}", log.await.unwrap_or_default())));
            }
            if Instant::now() > deadline {
                process.stop().await;
                return Err(Error::Start(format!("no answer in {START_TIMEOUT:?}")));
            }
            sleep(Duration::from_millis(25)).await;
        }
        Ok(process)
    }

    async fn stop(mut self) {
        drop(self.lifeline.take());
        if timeout(STOP_TIMEOUT, self.child.wait()).await.is_err() {
            let _ = self.child.kill().await;
        }
    }
}

/// Passes the engine's messages to our log, and returns the last one.
async fn relay_log(stderr: Option<ChildStderr>) -> String {
    let mut last = String::new();
    let Some(stderr) = stderr else { return last };
    let mut lines = BufReader::new(stderr).split(b'\n');
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line);
        let is_stack_frame = line.starts_with(|c: char| c.is_ascii_digit()) && !line.contains("> ");
        if line.trim().is_empty() || is_stack_frame || line.starts_with(" (version ") {
            continue;
        }
        // Whoever sent a failed query has its error, and its text is a customer's.
        let is_a_querys = ["executeQuery: ", "DynamicQueryHandler: ", "::cancelWithException("]
            .iter()
            .any(|it| line.contains(it));
        // Tasks take turns in our small pools, and it warns of each wait.
        if is_a_querys || line.contains("Temporarily pause scheduling of tasks") {
            tracing::debug!(%line, "ClickHouse");
        } else {
            tracing::warn!(%line, "ClickHouse");
        }
        last = line.into_owned();
    }
    last
}
