use alerts::deliveries::{Delivery, DeliveryFilter, DeliveryState};
use anyhow::Result;

use super::Listing;
use crate::client::{Client, api_path};
use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List what was, or is still to be, sent
    List {
        /// Only this receiver
        #[arg(long)]
        receiver: Option<String>,
        /// pending, delivered or failed
        #[arg(long)]
        state: Option<DeliveryState>,
        /// Only those that tell of the alert with this id
        #[arg(long, conflicts_with = "incident")]
        alert: Option<String>,
        /// Only those that tell of this incident
        #[arg(long)]
        incident: Option<i64>,
        #[command(flatten)]
        listing: Listing,
    },
    /// Print one delivery with its attempts and its body
    Show {
        /// Its number, from `delivery list`
        id: i64,
    },
    /// Queue deliveries again
    Resend {
        /// Their numbers, from `delivery list`
        #[arg(required = true, value_name = "ID")]
        ids: Vec<i64>,
    },
}

impl Command {
    pub async fn run(self, api: &Client) -> Result<()> {
        match self {
            Self::List { receiver, state, alert, incident, listing } => {
                let header =
                    ["ID", "QUEUED", "RECEIVER", "REASON", "STATE", "TRIES", "TITLE", "LAST ERROR"];
                let filter = DeliveryFilter { receiver, state, alert, incident };
                api.get("/api/deliveries").query(filter).query(listing).table(header, row).await
            }
            Self::Show { id } => api.get(api_path!("/api/deliveries/{}", id)).show_json().await,
            Self::Resend { ids } => {
                for id in ids {
                    let show = |delivery: Delivery| {
                        output::line(format!("{id} is queued for {}", delivery.receiver))
                    };
                    api.post(api_path!("/api/deliveries/{}/resend", id)).show(show).await?;
                }
                Ok(())
            }
        }
    }
}

fn row(delivery: Delivery) -> [String; 8] {
    [
        delivery.id.to_string(),
        delivery.queued_at.to_string(),
        delivery.receiver,
        delivery.reason.to_string(),
        delivery.state.to_string(),
        delivery.attempt_count.to_string(),
        delivery.title,
        output::or_dash(delivery.attempts.last().and_then(|attempt| attempt.error.as_ref())),
    ]
}
