use alert_routing::{MaintenanceWindow, Period, Weekday};
use anyhow::Result;

use super::matchers;
use crate::client::{Client, api_path};
use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a window, or replace the one of that name
    Set {
        /// The window's name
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
        /// Who to ask about it [default: you]
        #[arg(long)]
        owner: Option<String>,
    },
    /// Apply a file's `maintenance_windows`, with whatever else `route apply` would take from it
    Apply(super::config::Args),
    /// List the windows
    List,
    /// Delete a window
    Delete {
        /// The window's name
        name: String,
    },
}

impl Command {
    pub async fn run(self, api: &Client) -> Result<()> {
        match self {
            Self::Set { name, matchers: texts, weekdays, start, duration, time_zone, owner } => {
                let window = MaintenanceWindow {
                    name,
                    matchers: matchers(texts)?,
                    weekdays,
                    start,
                    duration,
                    time_zone,
                    owner,
                };
                api.post("/api/maintenance-windows")
                    .json(window)
                    .show(|saved| show(vec![saved]))
                    .await
            }
            Self::Apply(args) => args.run(api).await,
            Self::List => api.get("/api/maintenance-windows").show_all(show).await,
            Self::Delete { name } => {
                api.delete(api_path!("/api/maintenance-windows/{}", name)).confirm("deleted").await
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
