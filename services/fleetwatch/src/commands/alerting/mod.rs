//! The commands that set up paging and look into it.

mod alert;
mod config;
mod delivery;
mod receiver;
mod route;
mod rule_files;
mod silence;
mod window;

use anyhow::Result;

use super::Group;
use crate::client::Needs;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add webhooks, Slack, PagerDuty, email, Teams, Alertmanager and heartbeats
    Receiver(Group<receiver::Command>),
    /// Set which alerts go to which receivers
    Route(Group<route::Command>),
    /// Load, check and preview Prometheus's and Loki's rule files
    Rules(Group<rule_files::Command>),
    /// Keep alerts from paging for a time
    Silence(Group<silence::Command>),
    /// Keep alerts from paging at a time each week
    MaintenanceWindow(Group<window::Command>),
    /// List and acknowledge alerts, and see their history
    Alert(Group<alert::Command>),
    /// See what was sent to receivers, and send it again
    Delivery(Group<delivery::Command>),
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Receiver(group) => {
                let is_addition = matches!(group.command, receiver::Command::Add { .. });
                group
                    .run(
                        if is_addition { Needs::NoInstallation } else { Needs::Nothing },
                        receiver::Command::run,
                    )
                    .await
            }
            Self::Route(group) => group.run(Needs::Nothing, route::Command::run).await,
            Self::Rules(group) => group.command.run(&group.target).await,
            Self::Silence(group) => group.run(Needs::Nothing, silence::Command::run).await,
            Self::MaintenanceWindow(group) => group.run(Needs::Nothing, window::Command::run).await,
            Self::Alert(group) => group.run(Needs::Nothing, alert::Command::run).await,
            Self::Delivery(group) => group.run(Needs::Nothing, delivery::Command::run).await,
        }
    }
}

#[derive(clap::Args, serde::Serialize)]
pub struct Listing {
    /// How many of the newest to show
    #[arg(long, default_value_t = 100)]
    limit: usize,
}

fn matchers(texts: Vec<String>) -> Result<alert_routing::Matchers> {
    texts.try_into().map_err(anyhow::Error::msg)
}
