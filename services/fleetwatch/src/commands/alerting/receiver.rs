use alert_routing::{Period, Receiver, ReceiverKind, ReceiverView, Secret};
use alerts::receivers::SavedReceiver;
use anyhow::Result;
use model::CustomerId;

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
    /// Add a receiver
    #[command(alias = "create")]
    Add {
        name: String,
        /// webhook, slack, pagerduty, alertmanager or heartbeat
        #[arg(long, default_value = "webhook")]
        kind: ReceiverKind,
        #[command(flatten)]
        settings: Settings,
    },
    /// Change the settings that are given, and keep the rest
    Update {
        name: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// List the receivers, without their secrets
    List,
    /// Delete a receiver that no route uses
    Delete { name: String },
}

#[derive(clap::Args)]
struct Settings {
    /// Where to post
    #[arg(long, env = "FLEETWATCH_RECEIVER_URL", hide_env_values = true)]
    url: Option<String>,
    /// Send it what no route sends elsewhere
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    default: Option<bool>,
    /// Send it a copy of the alerts that match all of these, such as action=rma
    #[arg(long = "match", value_name = "MATCHER")]
    matchers: Option<Vec<String>>,
    /// Never send it an alert of anybody else
    #[arg(long)]
    customer: Option<CustomerId>,
    /// Signs a webhook's requests [default: a new key, printed once]
    #[arg(long, env = "FLEETWATCH_RECEIVER_SECRET", hide_env_values = true)]
    secret: Option<String>,
    /// PagerDuty's integration key
    #[arg(long, env = "FLEETWATCH_RECEIVER_ROUTING_KEY", hide_env_values = true)]
    routing_key: Option<String>,
    /// Sent in the Authorization header
    #[arg(long, env = "FLEETWATCH_RECEIVER_BEARER_TOKEN", hide_env_values = true)]
    bearer_token: Option<String>,
    /// Tell it when alerts resolve [default: true]
    #[arg(long)]
    send_resolved: Option<bool>,
    /// Between two heartbeats [default: 1m]
    #[arg(long)]
    interval: Option<Period>,
}

impl Settings {
    fn over(self, name: String, kind: ReceiverKind, old: Option<Receiver>) -> Result<Receiver> {
        let old = old.as_ref();
        let given = self.matchers.map(matchers).transpose()?;
        Ok(Receiver {
            name,
            kind,
            url: self.url.map(Secret),
            default: self.default.unwrap_or(old.is_some_and(|old| old.default)),
            matchers: given.or(old.map(|old| old.matchers.clone())).unwrap_or_default(),
            customer: self.customer.or(old.and_then(|old| old.customer.clone())),
            secret: self.secret.map(Secret),
            routing_key: self.routing_key.map(Secret),
            bearer_token: self.bearer_token.map(Secret),
            send_resolved: self.send_resolved.or(old.and_then(|old| old.send_resolved)),
            interval: self.interval.or(old.and_then(|old| old.interval)),
        })
    }
}

impl Args {
    pub async fn run(self) -> Result<()> {
        match self.command {
            Command::Add { name, kind, settings } => {
                let new = settings.over(name, kind, None)?;
                saved(alerts::receivers::create(&self.stores.db().await?, &actor(), new).await?)
            }
            Command::Update { name, settings } => {
                let db = self.stores.existing_db().await?;
                let old = alerts::receivers::get(&db, &name).await?;
                saved(
                    alerts::receivers::update(
                        &db,
                        &actor(),
                        settings.over(name, old.kind, Some(old))?,
                    )
                    .await?,
                )
            }
            Command::List => {
                show(alerts::receivers::list(&self.stores.existing_db().await?).await?)
            }
            Command::Delete { name } => {
                alerts::receivers::delete(&self.stores.existing_db().await?, &actor(), &name)
                    .await?;
                output::line("deleted")
            }
        }
    }
}

fn saved(saved: SavedReceiver) -> Result<()> {
    show(vec![saved.receiver])?;
    saved
        .signing_key
        .map_or(Ok(()), |key| output::line(format!("Signing key (not shown again): {}", key.0)))
}

fn show(receivers: Vec<ReceiverView>) -> Result<()> {
    let rows = receivers.into_iter().map(|receiver| {
        [
            receiver.name,
            receiver.kind.to_string(),
            receiver.origin,
            if receiver.default { "yes" } else { "no" }.to_owned(),
            output::or_dash(receiver.customer),
            output::or_dash(Some(receiver.matchers).filter(|matchers| !matchers.is_empty())),
            output::or_dash(receiver.failure.map(|failure| failure.cause)),
        ]
    });
    output::table(["NAME", "KIND", "ORIGIN", "DEFAULT", "CUSTOMER", "COPIES", "FAILING"], rows)
}
