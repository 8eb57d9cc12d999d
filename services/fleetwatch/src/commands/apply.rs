//! What the commands that apply files share.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use db::apply::Applied;

use crate::output;

#[derive(clap::Args, Clone, Copy, serde::Serialize)]
pub struct Options {
    /// Show the changes and make none
    #[arg(long)]
    pub dry_run: bool,
    /// Delete what is no longer listed
    #[arg(long)]
    prune: bool,
}

/// Reads a file, or standard input for `-`.
pub fn read_text(path: &Path) -> Result<String> {
    let mut text = String::new();
    let read = if path == Path::new("-") {
        std::io::stdin().read_to_string(&mut text)
    } else {
        std::fs::File::open(path).and_then(|mut file| file.read_to_string(&mut text))
    };
    read.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text)
}

/// `removal` says how to be rid of what is not listed.
pub fn show(
    Applied { changes, unlisted, warnings }: Applied,
    dry_run: bool,
    removal: &str,
) -> Result<()> {
    changes.iter().try_for_each(output::line)?;
    unlisted.iter().try_for_each(|what| {
        output::line(format!("not listed, and left alone: {what} ({removal})"))
    })?;
    warnings.iter().for_each(|warning| output::note(format!("warning: {warning}")));
    match (changes.len(), dry_run) {
        (0, _) => output::line("nothing to change"),
        (_, true) => output::line("dry run: nothing was changed"),
        (_, false) => Ok(()),
    }
}
