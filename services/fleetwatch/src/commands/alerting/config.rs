//! Applies an alertmanager.yml, with the templates and secrets that it names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use alert_routing::{Config, ConfigFiles};
use anyhow::{Context, Result};

use crate::client::Client;
use crate::commands::apply::{self, Options, read_text};

#[derive(clap::Args)]
pub struct Args {
    /// An alertmanager.yml, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub async fn run(self, api: &Client) -> Result<()> {
        let (config, mut files) = (read_text(&self.file)?, BTreeMap::new());
        let folder = self.file.parent().unwrap_or(Path::new(""));
        for pattern in Config::named_files(&config) {
            files.extend(read_all(folder, &pattern)?.map(|text| (pattern, text)));
        }
        let call = api
            .post("/api/alerting-config")
            .query(self.options)
            .json(ConfigFiles { config, files });
        let answer =
            call.send().await.with_context(|| format!("cannot apply {}", self.file.display()))?;
        api.show(&answer, |applied| {
            apply::show(applied, self.options.dry_run, "--prune deletes it unless a route uses it")
        })
    }
}

/// As in Alertmanager, a relative path starts at the file's folder.
fn read_all(folder: &Path, pattern: &str) -> Result<Option<String>> {
    let whole = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
    let paths = glob::glob(&whole.to_string_lossy())
        .with_context(|| format!("{pattern} is not a pattern of paths"))?;
    let texts = paths.map(|path| read_text(&path?)).collect::<Result<Vec<_>>>()?;
    Ok((!texts.is_empty()).then(|| texts.join("\n")))
}
