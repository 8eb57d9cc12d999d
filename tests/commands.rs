//! Running programs on the repository's own files.

use std::path::{Path, PathBuf};

pub use harness::output_of;

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}
