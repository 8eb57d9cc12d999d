use anyhow::Result;
use model::PageRequest;

use crate::output;
use crate::stores::StoreArgs;

#[derive(clap::Args)]
pub struct Args {
    /// How many of the newest entries to show
    #[arg(long, default_value_t = 50)]
    limit: usize,
    /// Print JSON, with what changed
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    stores: StoreArgs,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let request = PageRequest { limit: Some(self.limit), cursor: None };
        let log = self.stores.existing_db().await?.audit_log(&request).await?;
        if self.json {
            return output::json(&log);
        }
        let rows = log
            .items
            .into_iter()
            .map(|entry| [entry.at.to_string(), entry.actor, entry.action, entry.subject]);
        output::table(["TIME", "WHO", "ACTION", "SUBJECT"], rows)
    }
}
