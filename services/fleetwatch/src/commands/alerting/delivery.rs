use alerts::deliveries::{DeliveryFilter, DeliveryState};
use anyhow::Result;
use model::time::now_ms;

use super::Listing;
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
    /// List what was, or is still to be, sent
    List {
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
    Show { id: i64 },
    /// Queue deliveries again
    Resend {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<i64>,
    },
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let db = self.stores.existing_db().await?;
        match self.command {
            Command::List { receiver, state, alert, incident, listing } => {
                let page = alerts::deliveries::list(
                    &db,
                    &DeliveryFilter { receiver, state, alert, incident },
                    &listing.request(),
                )
                .await?;
                listing.show(
                    page,
                    ["ID", "QUEUED", "RECEIVER", "REASON", "STATE", "TRIES", "TITLE", "LAST ERROR"],
                    |delivery| {
                        [
                            delivery.id.to_string(),
                            delivery.queued_at.to_string(),
                            delivery.receiver,
                            delivery.reason.to_string(),
                            delivery.state.to_string(),
                            delivery.attempt_count.to_string(),
                            delivery.title,
                            output::or_dash(
                                delivery.attempts.last().and_then(|attempt| attempt.error.as_ref()),
                            ),
                        ]
                    },
                )
            }
            Command::Show { id } => output::json(&alerts::deliveries::get(&db, id).await?),
            Command::Resend { ids } => {
                for id in ids {
                    let delivery = alerts::deliveries::resend(&db, &actor(), id, now_ms()).await?;
                    output::line(format!("{id} is queued for {}", delivery.receiver))?;
                }
                Ok(())
            }
        }
    }
}
