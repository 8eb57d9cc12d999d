use alert_routing::{Period, Silence};
use alerts::SilencePreview;
use alerts::silences::NewSilence;
use anyhow::Result;
use model::time::Time;
use model::{CLUSTER_LABEL, ClusterSpec, Page};
use serde_json::json;

use super::{Listing, matchers};
use crate::client::{Client, api_path};
use crate::output::{self, or_dash};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a silence and print its id
    #[command(alias = "create")]
    Add {
        /// Such as cluster=acme-1 or 'node=~gpu-0.*'
        #[arg(required = true, value_name = "MATCHER")]
        matchers: Vec<String>,
        /// Such as 2h
        #[arg(long, required_unless_present_any = ["ends_at", "dry_run"], conflicts_with = "ends_at")]
        duration: Option<Period>,
        /// When it begins [default: now]
        #[arg(long, value_name = "TIME")]
        starts_at: Option<Time>,
        /// When it ends
        #[arg(long, value_name = "TIME")]
        ends_at: Option<Time>,
        /// Who to ask about it [default: you]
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
    Expire {
        /// Its number, or the id that amtool shows
        #[arg(value_parser = |id: &str| id.trim_start_matches(api::types::UUID_PREFIX).parse::<i64>())]
        id: i64,
    },
}

impl Command {
    pub async fn run(self, api: &Client) -> Result<()> {
        match self {
            Self::Add { matchers: texts, dry_run: true, .. } => {
                api.post("/api/silence-previews")
                    .json(json!({"matchers": matchers(texts)?}))
                    .show(show_preview)
                    .await
            }
            Self::Add { matchers: texts, duration, starts_at, ends_at, owner, comment, .. } => {
                let (matchers, comment) = (matchers(texts)?, comment.unwrap_or_default());
                let new = NewSilence { matchers, starts_at, ends_at, duration, owner, comment };
                let answer = api.post("/api/silences").json(new).send().await?;
                warn_of_unknown_names(api, &[answer.read()?]).await?;
                api.show(&answer, |silence: Silence| output::line(silence.id))
            }
            Self::List { expired, listing } => {
                let header = ["ID", "MATCHERS", "STARTS", "ENDS", "OWNER", "COMMENT"];
                let list =
                    || api.get("/api/silences").query(json!({"expired": expired})).query(&listing);
                warn_of_unknown_names(api, &list().read::<Page<Silence>>().await?.items).await?;
                list().table(header, row).await
            }
            Self::Expire { id } => {
                let show = |silence: Silence| output::line(format!("ended at {}", silence.ends_at));
                api.delete(api_path!("/api/silences/{}", id)).show(show).await
            }
        }
    }
}

async fn warn_of_unknown_names(api: &Client, silences: &[Silence]) -> Result<()> {
    let clusters = api.get("/api/clusters").read::<Page<ClusterSpec>>().await?.items;
    let exists = |label: &str, id: &str| {
        clusters.iter().any(|spec| match label {
            CLUSTER_LABEL => spec.id.as_str() == id,
            _ => spec.customer.as_ref().is_some_and(|customer| customer.as_str() == id),
        })
    };
    for silence in silences {
        let warnings = silence.matchers.unknown_names(exists);
        warnings.iter().for_each(|warning| {
            output::note(format!("warning: silence {}: {warning}", silence.id))
        });
    }
    Ok(())
}

fn row(
    Silence { id, matchers, starts_at, ends_at, owner, comment, customer, .. }: Silence,
) -> [String; 6] {
    let owner = customer
        .map_or(owner.clone(), |customer| format!("{owner} (only for {customer}'s own receivers)"));
    [
        id.to_string(),
        matchers.to_string(),
        starts_at.to_string(),
        ends_at.to_string(),
        owner,
        comment,
    ]
}

fn show_preview(SilencePreview { matchers, total, alerts }: SilencePreview) -> Result<()> {
    let rows = alerts.into_iter().map(|alert| {
        let summary = or_dash(alert.annotations.get("summary"));
        [alert.id, or_dash(alert.labels.get(CLUSTER_LABEL)), summary]
    });
    output::table(["ID", "CLUSTER", "SUMMARY"], rows)?;
    output::line(format!("dry run: {matchers} matches {total} of the unresolved alerts"))
}
