//! Series and log lines in bulk.

use std::io::stdout;

use anyhow::Result;
use axum::http::StatusCode;
use model::Cardinality;
use model::time::Time;
use model::{ClusterId, CustomerId};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::client::Client;
use crate::output;

#[derive(clap::Subcommand)]
pub enum Series {
    /// Show a customer's metrics with the most series and labels with the most values, beside yesterday's
    Top {
        /// Whose series [default: the token's customer]
        customer: Option<CustomerId>,
        /// The most to list
        #[arg(long, default_value_t = 10)]
        limit: usize,
    },
    /// Print samples as JSON lines, which /api/v1/import takes here and in VictoriaMetrics
    Export(Selection),
    /// Delete samples for good
    Delete {
        #[command(flatten)]
        selection: Selection,
        /// Count the series and delete nothing
        #[arg(long, conflicts_with = "yes")]
        dry_run: bool,
        /// Do not ask
        #[arg(long)]
        yes: bool,
    },
}

#[derive(clap::Args, Serialize)]
pub struct Selection {
    /// Such as 'up{cluster="acme-1"}'
    #[arg(required = true, value_name = "SELECTOR")]
    #[serde(rename = "match[]")]
    selectors: Vec<String>,
    /// From this time [default: the oldest]
    #[arg(long, value_name = "TIME")]
    start: Option<Time>,
    /// Up to this time [default: the newest]
    #[arg(long, value_name = "TIME")]
    end: Option<Time>,
}

#[derive(Deserialize)]
struct Labelled {
    data: Vec<String>,
}

#[derive(Deserialize)]
struct Deletion {
    data: Deleted,
}

#[derive(Deserialize)]
struct Deleted {
    series: u64,
}

impl Series {
    pub async fn run(self, api: &Client) -> Result<()> {
        match self {
            Self::Top { customer, limit } => {
                api.get("/api/cardinality")
                    .query(json!({"customer": customer, "limit": limit}))
                    .show(show_top)
                    .await
            }
            Self::Export(selection) => {
                api.get("/prometheus/api/v1/export")
                    .query(selection)
                    .download("the export", &mut stdout())
                    .await
            }
            Self::Delete { selection, dry_run, yes } => {
                let delete = |dry_run| {
                    api.post("/prometheus/api/v1/admin/tsdb/delete_series")
                        .query(&selection)
                        .query(json!({"dry_run": dry_run}))
                };
                let clusters: Labelled = api
                    .get("/prometheus/api/v1/label/cluster/values")
                    .query(&selection)
                    .read()
                    .await?;
                let describe = |Deletion { data }| {
                    format!("samples of {} series in {}", data.series, clusters.data.join(", "))
                };
                if !dry_run && !yes {
                    output::confirm(&format!(
                        "this would delete {}",
                        describe(delete(true).read().await?)
                    ))?;
                }
                let answer = delete(dry_run).send().await?;
                let done = match answer.status {
                    _ if dry_run => "dry run: would delete",
                    StatusCode::ACCEPTED => "still deleting",
                    _ => "deleted",
                };
                api.show(&answer, |deletion| output::line(format!("{done} {}", describe(deletion))))
            }
        }
    }
}

fn show_top(top: Cardinality) -> Result<()> {
    output::line(format!(
        "{} has {} series today, and had {} yesterday. {} are active, of at most {}.\n",
        top.customer, top.series, top.previous_series, top.active_series, top.active_series_limit
    ))?;
    let metrics = top
        .metrics
        .into_iter()
        .map(|it| [it.name, it.series.to_string(), it.previous_series.to_string()]);
    output::table(["METRIC", "SERIES", "YESTERDAY"], metrics)?;
    output::line("")?;
    let labels = top.labels.into_iter().map(|it| {
        [it.name, it.values.to_string(), it.previous_values.to_string(), it.series.to_string()]
    });
    output::table(["LABEL", "VALUES", "YESTERDAY", "SERIES"], labels)
}

#[derive(clap::Subcommand)]
pub enum Logs {
    /// Print log lines as JSON lines, oldest first
    Export(LogExport),
}

#[derive(clap::Args, Serialize)]
pub struct LogExport {
    /// A LogQL selector, with or without a pipeline [default: every line]
    query: Option<String>,
    /// Only this cluster
    #[arg(long)]
    cluster: Option<ClusterId>,
    /// From this time [default: the oldest]
    #[arg(long, value_name = "TIME")]
    start: Option<Time>,
    /// Up to this time [default: now]
    #[arg(long, value_name = "TIME")]
    end: Option<Time>,
}

impl Logs {
    pub async fn run(self, api: &Client) -> Result<()> {
        let Self::Export(export) = self;
        api.get("/api/logs/export").query(export).download("the export", &mut stdout()).await
    }
}
