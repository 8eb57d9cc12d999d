//! The commands that set up paging and look into it.

mod alert;
mod delivery;
mod receiver;
mod route;
mod rule_files;
mod silence;
mod window;

use anyhow::Result;
use model::{Page, PageRequest};

use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add webhooks, Slack, PagerDuty, Alertmanager and heartbeats
    Receiver(receiver::Args),
    /// Set which alerts go to which receivers
    Route(route::Args),
    /// Load, check and preview Prometheus rule files
    Rules(rule_files::Args),
    /// Keep alerts from paging for a time
    Silence(silence::Args),
    /// Keep alerts from paging at a time each week
    MaintenanceWindow(window::Args),
    /// List and acknowledge alerts, and see their history
    Alert(alert::Args),
    /// See what was sent to receivers, and send it again
    Delivery(delivery::Args),
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Receiver(args) => args.run().await,
            Self::Route(args) => args.run().await,
            Self::Rules(args) => args.run().await,
            Self::Silence(args) => args.run().await,
            Self::MaintenanceWindow(args) => args.run().await,
            Self::Alert(args) => args.run().await,
            Self::Delivery(args) => args.run().await,
        }
    }
}

#[derive(clap::Args)]
struct Listing {
    /// How many of the newest to show
    #[arg(long, default_value_t = 100)]
    limit: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Listing {
    fn request(&self) -> PageRequest {
        PageRequest { limit: Some(self.limit), cursor: None }
    }

    fn show<T: serde::Serialize, const N: usize>(
        &self,
        page: Page<T>,
        header: [&str; N],
        row: impl Fn(T) -> [String; N],
    ) -> Result<()> {
        if self.json {
            return output::json(&page);
        }
        output::table(header, page.items.into_iter().map(row))?;
        page.next.map_or(Ok(()), |_| output::line("(there are more: raise --limit)"))
    }
}

fn matchers(texts: Vec<String>) -> Result<alert_routing::Matchers> {
    texts.try_into().map_err(anyhow::Error::msg)
}
