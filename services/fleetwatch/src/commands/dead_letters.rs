use anyhow::Result;
use api::types::{DeadLetter, Replay};

use crate::client::Client;
use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each with the reason that it failed
    List,
    /// Send them all back to their topics; any that fails again returns here
    Replay,
}

impl Command {
    pub async fn run(self, api: &Client) -> Result<()> {
        let row = |DeadLetter { set_aside_at, cluster, topic, bytes, cause }| {
            [set_aside_at.to_string(), output::or_dash(cluster), topic, bytes.to_string(), cause]
        };
        match self {
            Self::List => {
                api.get("/api/dead-letters")
                    .table(["SET ASIDE", "CLUSTER", "TOPIC", "BYTES", "CAUSE"], row)
                    .await
            }
            Self::Replay => {
                api.post("/api/dead-letters/replay")
                    .show(|Replay { replayed }| output::line(format!("replayed {replayed}")))
                    .await
            }
        }
    }
}
