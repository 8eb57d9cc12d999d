use alert_routing::{Period, ReceiverKind, ReceiverView};
use alerts::receivers::SavedReceiver;
use anyhow::Result;
use model::CustomerId;
use serde::Serialize;
use serde_json::{Value, json};

use crate::client::{Client, api_path};
use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a receiver
    #[command(alias = "create")]
    Add {
        /// The receiver's name
        name: String,
        /// webhook, slack, pagerduty, email, msteams, alertmanager or heartbeat
        #[arg(long, default_value = "webhook")]
        kind: ReceiverKind,
        #[command(flatten)]
        settings: Settings,
    },
    /// Change the settings that are given, and keep the rest
    Update {
        /// The receiver's name
        name: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// Apply a file's `receivers`, with whatever else `route apply` would take from it
    Apply(super::config::Args),
    /// List the receivers, without their secrets
    List,
    /// Delete a receiver that no route uses
    Delete {
        /// The receiver's name
        name: String,
    },
}

#[derive(clap::Args, Serialize)]
pub struct Settings {
    /// Where to post, or for email smtp://user:password@host:587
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
    /// Signs a webhook's requests, or checks PagerDuty's webhook to us [default: for a webhook a new key, printed once]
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
    /// Tell it of the incidents that are assigned to this name
    #[arg(long, value_name = "NAME")]
    person: Option<String>,
    #[command(flatten)]
    email: Email,
}

#[derive(clap::Args, Serialize)]
struct Email {
    /// The sender of its emails
    #[arg(long, value_name = "ADDRESS")]
    from: Option<String>,
    /// Who gets them; repeat it for several
    #[arg(long, value_name = "ADDRESS")]
    to: Option<Vec<String>>,
    /// Send nothing unless the mail server offers STARTTLS [default: true]
    #[arg(long)]
    require_tls: Option<bool>,
}

/// The settings that were given, as a merge patch.
fn given(settings: Value) -> Value {
    let Value::Object(fields) = settings else { return settings };
    let fields = fields.into_iter().map(|(name, value)| (name, given(value)));
    fields
        .filter(|(_, value)| {
            !value.is_null() && value.as_object().is_none_or(|own| !own.is_empty())
        })
        .collect()
}

impl Command {
    pub async fn run(self, api: &Client) -> Result<()> {
        match self {
            Self::Add { name, kind, settings } => {
                let mut new = given(serde_json::to_value(settings)?);
                (new["name"], new["kind"]) = (json!(name), json!(kind));
                api.post("/api/receivers").json(new).show(saved).await
            }
            Self::Update { name, settings } => {
                api.patch(api_path!("/api/receivers/{}", name))
                    .json(given(serde_json::to_value(settings)?))
                    .show(saved)
                    .await
            }
            Self::Apply(args) => args.run(api).await,
            Self::List => api.get("/api/receivers").show_all(show).await,
            Self::Delete { name } => {
                api.delete(api_path!("/api/receivers/{}", name)).confirm("deleted").await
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
