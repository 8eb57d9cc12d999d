//! What the agent keeps on the node's disk, and the files by which commands reach a running agent.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use model::time::MINUTE_MS;
use node_checks::State;

use crate::clock::Clock;
use crate::config::Config;
use crate::isolation::Children;

const STATE: &str = "state.json";
const PAUSE: &str = "pause";
const RESET: &str = "reset-baseline";

#[derive(Clone)]
pub struct StateDir(PathBuf);

/// A crash leaves the old content or the new.
pub fn write_durably(path: &Path, content: &[u8]) -> io::Result<()> {
    let temporary = path.with_extension("tmp");
    let mut file = File::create(&temporary)?;
    file.write_all(content)?;
    file.sync_data()?;
    fs::rename(temporary, path)?;
    File::open(path.parent().unwrap_or(path))?.sync_all()
}

impl StateDir {
    /// Also returns the lock that keeps a second agent out.
    pub fn take(config: &Config) -> Result<(Self, File)> {
        let dir = &config.state_dir;
        let cannot_use = || format!("cannot use the state directory {}", dir.display());
        DirBuilder::new().recursive(true).mode(0o700).create(dir).with_context(cannot_use)?;
        let path = dir.join("agent.lock");
        let lock = File::open(&path).or_else(|_| File::create(&path)).with_context(cannot_use)?;
        ensure!(lock.try_lock().is_ok(), "another agent is using {}", dir.display());
        Ok((Self(dir.clone()), lock))
    }

    pub fn existing(config: &Config) -> Result<Self> {
        let dir = &config.state_dir;
        ensure!(
            dir.join("agent.lock").exists(),
            "no agent has used {}: give its --state-dir, as root",
            dir.display()
        );
        Ok(Self(dir.clone()))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn load(&self) -> State {
        let Ok(bytes) = fs::read(self.path(STATE)) else { return State::default() };
        serde_json::from_slice(&bytes).unwrap_or_else(|error| {
            tracing::warn!(%error, "the saved state is damaged; starting without it");
            State::default()
        })
    }

    pub fn save(&self, state: &State) -> io::Result<()> {
        write_durably(&self.path(STATE), &serde_json::to_vec(state)?)
    }

    /// Returns once the agent has let go of the driver.
    pub async fn pause(&self, config: &Config, minutes: u32) -> Result<()> {
        let clock = Clock::new(&config.host)?;
        let until_ms = clock.uptime_ms() + i64::from(minutes) * MINUTE_MS;
        write_durably(&self.path(PAUSE), format!("{} {until_ms}", clock.boot_id).as_bytes())?;
        if minutes == 0 {
            return Ok(());
        }
        // A look that had just begun takes its lock within this time.
        tokio::time::sleep(Duration::from_secs(1)).await;
        let deadline = tokio::time::Instant::now() + config.driver_timeout;
        for kind in ["nvml", "kfd", "dcgmi"] {
            if Children::sharing_locks_in(&self.0).lock(kind, deadline).await?.is_none() {
                bail!("the agent is paused, but a call of its own is stuck in the driver");
            }
        }
        Ok(())
    }

    /// A boot ends a pause.
    pub fn is_paused(&self, boot_id: &str, uptime_ms: i64) -> bool {
        let text = fs::read_to_string(self.path(PAUSE)).unwrap_or_default();
        let until_ms = text.strip_prefix(boot_id).and_then(|rest| rest.trim().parse::<i64>().ok());
        until_ms > Some(uptime_ms)
    }

    pub fn request_reset(&self) -> Result<()> {
        Ok(fs::write(self.path(RESET), "")?)
    }

    pub fn take_reset(&self) -> bool {
        self.path(RESET).exists() && fs::remove_file(self.path(RESET)).is_ok()
    }
}
