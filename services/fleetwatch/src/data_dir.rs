//! The directory that holds embedded mode's state. All that is in it is private to its user.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io::{Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};

pub struct DataDir(PathBuf);

/// Held by the one server that runs on a directory.
pub struct ServerLock {
    _file: File,
    /// The same at each start, so that a restarted server takes its leases back at once.
    pub instance: String,
}

impl DataDir {
    pub fn create(path: &Path) -> Result<Self> {
        let created = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(path)
            .and_then(|()| path.canonicalize());
        Ok(Self(
            created
                .with_context(|| format!("cannot create the data directory {}", path.display()))?,
        ))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Creates the file with mode 0600 if it is missing. SQLite gives its journals the same mode.
    pub fn private_file(&self, name: &str) -> Result<PathBuf> {
        let path = self.0.join(name);
        // Closing any handle to a database would drop SQLite's locks on it in this process.
        if !path.exists() {
            open_private(&path)?;
        }
        Ok(path)
    }

    pub fn control_url(&self) -> Result<String> {
        let path = self.private_file("control.db")?;
        let url = url::Url::from_file_path(&path)
            .map_err(|()| anyhow!("{} is not absolute", path.display()))?;
        Ok(format!("sqlite://{}", url.path()))
    }

    pub fn lock_for_server(&self) -> Result<ServerLock> {
        let mut file = open_private(&self.0.join("instance"))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!(
                    "another fleetwatch server is using {}: stop it, or choose another --data-dir",
                    self.0.display()
                )
            }
            outcome => outcome?,
        }
        let mut instance = String::new();
        file.read_to_string(&mut instance)?;
        if instance.is_empty() {
            instance = format!("{:016x}", rand::random::<u64>());
            file.write_all(instance.as_bytes())?;
        }
        Ok(ServerLock { _file: file, instance })
    }
}

/// For reading and appending. It is created with mode 0600 if it is missing.
pub fn open_private(path: &Path) -> Result<File> {
    let file = OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path);
    file.with_context(|| format!("cannot open {}", path.display()))
}
