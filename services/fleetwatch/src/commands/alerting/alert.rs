use alerts::{AlertFilter, HistoryFilter};
use anyhow::Result;
use model::time::Time;
use model::{AlertState, CLUSTER_LABEL, ClusterId, Scope};

use super::Listing;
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
    /// List the alerts of rules and incidents
    List {
        #[arg(long)]
        cluster: Option<ClusterId>,
        /// firing, acknowledged or resolved [default: the first two]
        #[arg(long)]
        state: Option<AlertState>,
        /// Only those with a page that has not arrived
        #[arg(long)]
        undelivered: bool,
        #[command(flatten)]
        listing: Listing,
    },
    /// Print one alert with all its labels and annotations
    Show { id: String },
    /// Stop an alert's repeats and escalations
    #[command(alias = "ack")]
    Acknowledge { id: String },
    /// Show when alerts fired, paged whom, and resolved
    History {
        /// One alert's id
        id: Option<String>,
        #[arg(long)]
        cluster: Option<ClusterId>,
        #[arg(long, value_name = "TIME")]
        start: Option<Time>,
        #[arg(long, value_name = "TIME")]
        end: Option<Time>,
        #[command(flatten)]
        listing: Listing,
    },
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let tenants = self.stores.existing_tenants().await?;
        match self.command {
            Command::List { cluster, state, undelivered, listing } => {
                if let Some(id) = &cluster {
                    tenants.cluster(id).await?;
                }
                let page = alerts::list(
                    tenants.db(),
                    &Scope::Fleet,
                    &AlertFilter { cluster, state, undelivered },
                    &listing.request(),
                )
                .await?;
                listing.show(
                    page,
                    [
                        "ID",
                        "STATE",
                        "SINCE",
                        "CLUSTER",
                        "SEVERITY",
                        "NAME",
                        "MUTED BY",
                        "NOT DELIVERED",
                        "SUMMARY",
                    ],
                    |alert| {
                        let label = |name| or_dash(alert.labels.get(name));
                        [
                            alert.id.clone(),
                            alert.state.to_string(),
                            alert.starts_at.to_string(),
                            label(CLUSTER_LABEL),
                            label("severity"),
                            label("alertname"),
                            or_dash(alert.muted_by.as_ref()),
                            or_dash(alert.undelivered.first()),
                            or_dash(alert.annotations.get("summary")),
                        ]
                    },
                )
            }
            Command::Show { id } => {
                output::json(&alerts::get(tenants.db(), &Scope::Fleet, &id).await?)
            }
            Command::Acknowledge { id } => {
                let all = tenants.fleet().await?.within(&Scope::Fleet);
                output::line(alerts::acknowledge(tenants.db(), &actor(), &all, &id).await?.state)
            }
            Command::History { id, cluster, start, end, listing } => {
                let filter = HistoryFilter { cluster, alert: id, start, end };
                let page =
                    alerts::history(tenants.db(), &Scope::Fleet, &filter, &listing.request())
                        .await?;
                listing.show(
                    page,
                    ["TIME", "ALERT", "CLUSTER", "NAME", "EVENT", "DETAIL"],
                    |entry| {
                        let label = |name| or_dash(entry.labels.get(name));
                        let (cluster, name) = (label(CLUSTER_LABEL), label("alertname"));
                        [
                            entry.at.to_string(),
                            entry.alert,
                            cluster,
                            name,
                            entry.event.to_string(),
                            entry.detail,
                        ]
                    },
                )
            }
        }
    }
}
