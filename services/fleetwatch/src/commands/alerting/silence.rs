use alert_routing::Period;
use alerts::SilencePreview;
use alerts::silences::NewSilence;
use anyhow::Result;
use model::CLUSTER_LABEL;
use model::time::{Time, now_ms};

use super::{Listing, matchers};
use crate::commands::actor;
use crate::output::{self, or_dash};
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
    /// Add a silence and print its id
    #[command(alias = "create")]
    Add {
        /// Such as cluster=acme-1 or 'node=~gpu-0.*'
        #[arg(required = true, value_name = "MATCHER")]
        matchers: Vec<String>,
        /// Such as 2h
        #[arg(long, required_unless_present_any = ["ends_at", "dry_run"], conflicts_with = "ends_at")]
        duration: Option<Period>,
        /// [default: now]
        #[arg(long, value_name = "TIME")]
        starts_at: Option<Time>,
        #[arg(long, value_name = "TIME")]
        ends_at: Option<Time>,
        /// [default: you]
        #[arg(long)]
        owner: Option<String>,
        /// Why
        #[arg(long)]
        comment: Option<String>,
        /// Show the alerts that it would mute, and save nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// List the silences in force or still to come
    List {
        /// List those that have ended too
        #[arg(long)]
        expired: bool,
        #[command(flatten)]
        listing: Listing,
    },
    /// End a silence now
    Expire { id: i64 },
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let db = self.stores.existing_db().await?;
        match self.command {
            Command::Add { matchers: texts, dry_run: true, .. } => {
                let preview = alerts::preview_silence(&db, matchers(texts)?).await?;
                let SilencePreview { matchers, total, alerts } = preview;
                let rows = alerts.into_iter().map(|alert| {
                    let summary = or_dash(alert.annotations.get("summary"));
                    [alert.id, or_dash(alert.labels.get(CLUSTER_LABEL)), summary]
                });
                output::table(["ID", "CLUSTER", "SUMMARY"], rows)?;
                output::line(format!(
                    "dry run: {matchers} matches {total} of the unresolved alerts"
                ))
            }
            Command::Add {
                matchers: texts, duration, starts_at, ends_at, owner, comment, ..
            } => {
                let (matchers, comment) = (matchers(texts)?, comment.unwrap_or_default());
                let new = NewSilence { matchers, starts_at, ends_at, duration, owner, comment };
                output::line(alerts::silences::create(&db, &actor(), new, now_ms()).await?.id)
            }
            Command::List { expired, listing } => {
                let page = alerts::silences::list(
                    &db,
                    if expired { i64::MIN } else { now_ms() },
                    &listing.request(),
                )
                .await?;
                listing.show(page, ["ID", "MATCHERS", "STARTS", "ENDS", "OWNER", "COMMENT"], |s| {
                    let (starts, ends) = (s.starts_at.to_string(), s.ends_at.to_string());
                    [s.id.to_string(), s.matchers.to_string(), starts, ends, s.owner, s.comment]
                })
            }
            Command::Expire { id } => output::line(format!(
                "ended at {}",
                alerts::silences::expire(&db, &actor(), id, now_ms()).await?.ends_at
            )),
        }
    }
}
