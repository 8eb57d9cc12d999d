use anyhow::Result;
use job_analysis::maintenance;
use model::time::{Time, now_ms};
use model::{ClusterId, Scope};
use reports::{Maintenance, NewMaintenance};

use super::actor;
use crate::output;
use crate::stores::StoreArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    stores: StoreArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show it to the customer, and keep the GPU time that it takes out of their availability. It mutes no page
    Announce {
        cluster: ClusterId,
        /// With commas between them [default: all]
        #[arg(long, value_delimiter = ',')]
        nodes: Vec<String>,
        /// [default: now]
        #[arg(long, value_name = "TIME")]
        start: Option<Time>,
        #[arg(long, value_name = "TIME")]
        end: Time,
        /// The customer reads it
        #[arg(long)]
        reason: String,
    },
    /// List what has not ended
    List,
    /// End it now. What has passed of it stays in the reports
    Cancel { id: i64 },
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let tenants = self.stores.existing_tenants().await?;
        let (db, clusters) = (tenants.db(), tenants.fleet().await?.within(&Scope::Fleet));
        match self.command {
            Command::Announce { cluster, nodes, start, end, reason } => {
                let owner = tenants.cluster(&cluster).await?;
                let new = NewMaintenance { cluster, nodes, starts_at: start, ends_at: end, reason };
                show(vec![maintenance::announce(db, &actor(), &owner, new).await?])
            }
            Command::List => show(maintenance::list(db, &clusters, now_ms(), i64::MAX).await?),
            Command::Cancel { id } => {
                maintenance::cancel(db, &actor(), &clusters, id).await?;
                output::line("cancelled")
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
