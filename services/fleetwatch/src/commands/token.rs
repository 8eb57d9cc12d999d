use anyhow::Result;
use model::time::{DAY_MS, Time, now_ms};
use model::{ClusterId, CustomerId, Role};
use tenants::{Grant, Token};

use super::actor;
use crate::stores::StoreArgs;
use crate::{output, serve};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    stores: StoreArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print a new API token (--role) or ingest token (--cluster)
    Create {
        /// admin, operator or viewer
        #[arg(long, required_unless_present = "cluster")]
        role: Option<Role>,
        /// Limit a viewer to one customer
        #[arg(long)]
        customer: Option<CustomerId>,
        /// The cluster whose shippers will send it
        #[arg(long, conflicts_with_all = ["role", "customer"])]
        cluster: Option<ClusterId>,
        /// For that cluster's remediation controller instead
        #[arg(long, requires = "cluster")]
        remediation: bool,
        /// Whose it is, for the audit log
        #[arg(long)]
        name: Option<String>,
        /// Days until it expires [default: never]
        #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
        days: Option<u16>,
    },
    /// List what each token grants
    List,
    /// Revoke a token by the id that `list` shows
    Revoke { id: String },
    /// Print a link that signs a browser in as admin, once
    Link {
        #[arg(
            long,
            env = "FLEETWATCH_EXTERNAL_URL",
            default_value = "http://127.0.0.1:8080",
            value_name = "URL"
        )]
        external_url: url::Url,
    },
}

impl Args {
    pub async fn run(self) -> Result<()> {
        match self.command {
            Command::Create { role, customer, cluster, remediation, name, days } => {
                let grant = match cluster {
                    Some(cluster) if remediation => Grant::Remediation { cluster },
                    Some(cluster) => Grant::Ingest { cluster },
                    None => Grant::Api { role: role.unwrap_or(Role::Viewer), customer },
                };
                let expires_at = days.map(|days| Time(now_ms() + i64::from(days) * DAY_MS));
                let tenants = self.stores.tenants().await?;
                output::line(
                    tenants.issue_token(&actor(), name.as_deref(), grant, expires_at).await?.token,
                )
            }
            Command::List => {
                let tokens = self.stores.existing_tenants().await?.tokens().await?;
                output::table(
                    ["ID", "NAME", "GRANTS", "CREATED", "EXPIRES", "REVOKED"],
                    tokens.into_iter().map(row),
                )
            }
            Command::Revoke { id } => {
                let revoked =
                    self.stores.existing_tenants().await?.revoke_token(&actor(), &id).await?;
                output::line(if revoked { "revoked" } else { "it had been revoked already" })
            }
            Command::Link { external_url } => {
                let tenants = self.stores.existing_tenants().await?;
                output::line(serve::sign_in_link(&tenants, &actor(), external_url.as_str()).await?)
            }
        }
    }
}

fn row(token: Token) -> [String; 6] {
    let grants = match token.grant {
        Grant::Api { role, customer: None } => role.to_string(),
        Grant::Api { role, customer: Some(customer) } => format!("{role} of {customer}"),
        Grant::Session { role, .. } => format!("a browser session as {role}"),
        Grant::Ingest { cluster } => format!("ingest for {cluster}"),
        Grant::Remediation { cluster } => format!("remediation for {cluster}"),
        Grant::SignIn { role, .. } => format!("one sign-in as {role}"),
    };
    let (expires, revoked) = (output::or_dash(token.expires_at), output::or_dash(token.revoked_at));
    [token.id, token.name, grants, token.created_at.to_string(), expires, revoked]
}
