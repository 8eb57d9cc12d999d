//! The embedded ClickHouse: a library from its makers, run in a child process of our own binary.
//!
//! The child serves HTTP on loopback to one user with a generated password. It stops when its standard input closes,
//! so it cannot outlive the parent.

mod address;
mod fetch;
mod host;
mod setup;
mod supervisor;
#[cfg(feature = "testing")]
pub mod testing;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod write_guard;

use std::io;
use std::path::{Path, PathBuf};

pub use address::running_url;
pub use fetch::library;
pub use host::host;
pub use supervisor::EmbeddedClickHouse;

/// The hidden subcommand with which [`EmbeddedClickHouse`] runs our binary. It takes a directory and calls [`host`].
pub const SUBCOMMAND: &str = "engine";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("the embedded ClickHouse is not built for {0}: run a server and pass --clickhouse-url")]
    Platform(String),
    #[error(
        "cannot fetch the embedded ClickHouse: {0}; it needs npm and its registry, or libchdb.so beside this program, \
         or --clickhouse-url"
    )]
    Fetch(String),
    #[error("the fetched engine has SHA-512 {found}, not {expected}: check npm's registry setting")]
    Hash { found: String, expected: String },
    #[error("cannot load the embedded ClickHouse: {0}")]
    Load(String),
    #[error("the embedded ClickHouse did not start: {0}")]
    Start(String),
}

/// For `map_err`: names the file that an operation failed on.
fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::File { path: path.to_owned(), cause }
}

/// Where the engine of a data directory keeps its settings and tables.
fn directory_in(data_dir: &Path) -> PathBuf {
    data_dir.join("clickhouse")
}
