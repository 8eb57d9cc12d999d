use anyhow::Result;
use model::ClusterId;
use model::time::Time;
use reports::Maintenance;
use serde_json::json;

use crate::client::{Client, api_path};
use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show it to the customer, and keep the GPU time that it takes out of their availability. It mutes no page
    Announce {
        /// The cluster's id
        cluster: ClusterId,
        /// With commas between them [default: all]
        #[arg(long, value_delimiter = ',')]
        nodes: Vec<String>,
        /// When it begins [default: now]
        #[arg(long, value_name = "TIME")]
        start: Option<Time>,
        /// When it ends
        #[arg(long, value_name = "TIME")]
        end: Time,
        /// The customer reads it
        #[arg(long)]
        reason: String,
    },
    /// List what has not ended
    List,
    /// End it now. What has passed of it stays in the reports
    Cancel {
        /// Its number, from `maintenance list`
        id: i64,
    },
}

impl Command {
    pub async fn run(self, api: &Client) -> Result<()> {
        match self {
            Self::Announce { cluster, nodes, start, end, reason } => {
                let new = json!({"cluster": cluster, "nodes": nodes, "starts_at": start, "ends_at": end, "reason": reason});
                api.post("/api/maintenance").json(new).show(|announced| show(vec![announced])).await
            }
            Self::List => api.get("/api/maintenance").show_all(show).await,
            Self::Cancel { id } => {
                api.delete(api_path!("/api/maintenance/{}", id)).confirm("cancelled").await
            }
        }
    }
}

fn show(all: Vec<Maintenance>) -> Result<()> {
    let rows = all.into_iter().map(
        |Maintenance { id, cluster, nodes, starts_at, ends_at, reason, .. }| {
            let nodes = if nodes.is_empty() { "all".to_owned() } else { nodes.join(",") };
            [
                id.to_string(),
                cluster.to_string(),
                nodes,
                starts_at.to_string(),
                ends_at.to_string(),
                reason,
            ]
        },
    );
    output::table(["ID", "CLUSTER", "NODES", "START", "END", "REASON"], rows)
}
