use anyhow::{Context, Result};
use faults::dcgm_counters;
use model::ClusterId;
use serde::Deserialize;

use crate::client::{Client, api_path};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The cluster's id
    id: ClusterId,
    /// Print the field list to give dcgm-exporter: its defaults and what triage needs
    #[arg(long)]
    dcgm_counters: bool,
    /// With the fields that this version has too: its image's tag, such as 4.5.1-4.8.0
    #[arg(long, requires = "dcgm_counters", value_name = "TAG")]
    dcgm_version: Option<String>,
}

#[derive(Deserialize)]
struct Status<C> {
    coverage: C,
}

/// What is shown of [`faults::coverage::Coverage`], whose texts are the program's own and so cannot be read back.
#[derive(Deserialize)]
struct Coverage {
    checks: Vec<Check>,
    hints: Vec<String>,
}

#[derive(Deserialize)]
struct Check {
    id: String,
    state: String,
    detects: String,
    covered: usize,
    expected: usize,
    missing_nodes: Vec<String>,
    fix: Option<String>,
}

impl Args {
    pub async fn run(self, api: &Client) -> Result<()> {
        let answer = api.get(api_path!("/api/clusters/{}/status", self.id)).send().await?;
        if self.dcgm_counters {
            let list = self.dcgm_version.map_or(Some(dcgm_counters::COMMON.to_owned()), |tag| {
                dcgm_counters::for_version(&tag)
            });
            return output::line(
                list.context("--dcgm-version takes a tag such as 4.5.1-4.8.0")?.trim_end(),
            );
        }
        if api.json {
            return output::json(&answer.read::<Status<serde_json::Value>>()?.coverage);
        }
        let Status::<Coverage> { coverage } = answer.read()?;
        let rows = coverage.checks.iter().map(|check| {
            let nodes = format!("{} of {}", check.covered, check.expected);
            [check.id.to_string(), check.state.to_string(), nodes, check.detects.to_owned()]
        });
        output::table(["CHECK", "STATE", "COVERED", "DETECTS"], rows)?;
        let mut fixes: Vec<_> = coverage
            .checks
            .iter()
            .filter_map(|check| Some((&check.id, check.fix.as_ref()?)))
            .collect();
        fixes.sort_by_key(|(_, fix)| *fix);
        for alike in fixes.chunk_by(|a, b| a.1 == b.1) {
            let ids: Vec<_> = alike.iter().map(|(id, _)| id.to_string()).collect();
            output::line(format!("\n{}: {}", ids.join(", "), alike[0].1))?;
        }
        for check in coverage.checks.iter().filter(|check| check.covered > 0 && check.fix.is_some())
        {
            output::line(format!(
                "\n{} does not work on {}",
                check.id,
                check.missing_nodes.join(", ")
            ))?;
        }
        coverage.hints.iter().try_for_each(|hint| output::line(format!("\n{hint}")))
    }
}
