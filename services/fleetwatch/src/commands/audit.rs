use anyhow::Result;
use db::audit::AuditEntry;

use crate::client::Client;

#[derive(clap::Args, serde::Serialize)]
pub struct Args {
    /// Only the entries that hold this text, in any letter case
    contains: Option<String>,
    /// How many of the newest entries to show
    #[arg(long, default_value_t = 50)]
    limit: usize,
}

impl Args {
    pub async fn run(self, api: &Client) -> Result<()> {
        let row =
            |entry: AuditEntry| [entry.at.to_string(), entry.actor, entry.action, entry.subject];
        api.get("/api/audit").query(self).table(["TIME", "WHO", "ACTION", "SUBJECT"], row).await
    }
}
