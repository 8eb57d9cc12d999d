use alert_routing::{MaintenanceWindow, Period, Weekday};
use anyhow::Result;

use super::matchers;
use crate::commands::actor;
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
    /// Add a window, or replace the one of that name
    Set {
        name: String,
        /// Such as cluster=acme-1
        #[arg(required = true, value_name = "MATCHER")]
        matchers: Vec<String>,
        /// The days on which it starts, such as sat,sun [default: every day]
        #[arg(long, value_delimiter = ',')]
        weekdays: Vec<Weekday>,
        /// The local time of day, such as 22:00
        #[arg(long)]
        start: String,
        /// Such as 4h
        #[arg(long)]
        duration: Period,
        /// Such as Europe/Berlin [default: UTC]
        #[arg(long)]
        time_zone: Option<String>,
        /// [default: you]
        #[arg(long)]
        owner: Option<String>,
    },
    /// List the windows
    List,
    /// Delete a window
    Delete { name: String },
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let db = self.stores.existing_db().await?;
        match self.command {
            Command::Set { name, matchers: texts, weekdays, start, duration, time_zone, owner } => {
                let window = MaintenanceWindow {
                    name,
                    matchers: matchers(texts)?,
                    weekdays,
                    start,
                    duration,
                    time_zone,
                    owner,
                };
                show(vec![alerts::maintenance_windows::put(&db, &actor(), window).await?])
            }
            Command::List => show(alerts::maintenance_windows::list(&db).await?),
            Command::Delete { name } => {
                alerts::maintenance_windows::delete(&db, &actor(), &name).await?;
                output::line("deleted")
            }
        }
    }
}

fn show(windows: Vec<MaintenanceWindow>) -> Result<()> {
    let rows = windows.into_iter().map(|window| {
        let days: Vec<_> = window.weekdays.iter().map(Weekday::to_string).collect();
        [
            window.name,
            window.matchers.to_string(),
            if days.is_empty() { "every day".to_owned() } else { days.join(",") },
            format!("{} {}", window.start, window.time_zone.as_deref().unwrap_or("UTC")),
            window.duration.to_string(),
            output::or_dash(window.owner),
        ]
    });
    output::table(["NAME", "MATCHERS", "DAYS", "START", "DURATION", "OWNER"], rows)
}
