use alerts::{AlertView, HistoryEntry};
use anyhow::Result;
use model::time::Time;
use model::{AlertState, CLUSTER_LABEL, ClusterId};
use serde_json::json;

use super::Listing;
use crate::client::{Client, api_path};
use crate::output::{self, or_dash};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the alerts of rules and incidents
    List {
        /// Only this cluster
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
    Show {
        /// Its id, from `alert list`
        id: String,
    },
    /// Stop an alert's repeats and escalations
    #[command(alias = "ack")]
    Acknowledge {
        /// Its id, from `alert list`
        id: String,
    },
    /// Take back an acknowledgement, which pages again
    Unacknowledge {
        /// Its id, from `alert list`
        id: String,
    },
    /// Show when alerts fired, paged whom, and resolved
    History {
        /// One alert's id
        id: Option<String>,
        /// Only this cluster
        #[arg(long)]
        cluster: Option<ClusterId>,
        /// From this time
        #[arg(long, value_name = "TIME")]
        start: Option<Time>,
        /// Up to this time
        #[arg(long, value_name = "TIME")]
        end: Option<Time>,
        #[command(flatten)]
        listing: Listing,
    },
}

impl Command {
    pub async fn run(self, api: &Client) -> Result<()> {
        let show_state = |alert: AlertView| output::line(alert.state);
        match self {
            Self::List { cluster, state, undelivered, listing } => {
                let header = [
                    "ID",
                    "STATE",
                    "SINCE",
                    "CLUSTER",
                    "SEVERITY",
                    "NAME",
                    "MUTED BY",
                    "NOT DELIVERED",
                    "SUMMARY",
                ];
                let filter =
                    json!({"cluster": cluster, "state": state, "undelivered": undelivered});
                api.get("/api/alerts").query(filter).query(listing).table(header, alert_row).await
            }
            Self::Show { id } => api.get(api_path!("/api/alerts/{}", id)).show_json().await,
            Self::Acknowledge { id } => {
                api.post(api_path!("/api/alerts/{}/acknowledge", id)).show(show_state).await
            }
            Self::Unacknowledge { id } => {
                api.post(api_path!("/api/alerts/{}/unacknowledge", id)).show(show_state).await
            }
            Self::History { id, cluster, start, end, listing } => {
                let header = ["TIME", "ALERT", "CLUSTER", "NAME", "EVENT", "DETAIL"];
                let filter = json!({"cluster": cluster, "alert": id, "start": start, "end": end});
                api.get("/api/alert-history")
                    .query(filter)
                    .query(listing)
                    .table(header, history_row)
                    .await
            }
        }
    }
}

fn alert_row(alert: AlertView) -> [String; 9] {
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
}

fn history_row(entry: HistoryEntry) -> [String; 6] {
    let [cluster, name] = [CLUSTER_LABEL, "alertname"].map(|name| or_dash(entry.labels.get(name)));
    [entry.at.to_string(), entry.alert, cluster, name, entry.event.to_string(), entry.detail]
}
