use alert_routing::Period;
use anyhow::{Context, Result};
use api::types::SignInLink;
use model::time::{DAY_MS, Time, now_ms};
use model::{ClusterId, CustomerId, Page, Role};
use serde_json::json;
use tenants::{Grant, IssuedToken, KeyRotation, Token};

use crate::client::{Client, Needs, Target, api_path};
use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a new API token (--role) or ingest token (--cluster)
    Create {
        /// admin, operator or viewer
        #[arg(long, required_unless_present = "cluster")]
        role: Option<Role>,
        /// Limit a viewer or an operator to one customer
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
    Revoke {
        /// The token's id
        id: String,
    },
    /// Print a link that signs a browser in as admin, once
    Link {
        /// The console's address, for the link [default: the server's]
        #[arg(long, env = "FLEETWATCH_EXTERNAL_URL", value_name = "URL")]
        external_url: Option<url::Url>,
    },
    /// Sign tokens with a new key. Every earlier token, clusters' too, expires when the overlap ends
    RotateKey {
        /// How long the earlier tokens go on working, such as 30d
        #[arg(long, value_name = "DURATION")]
        overlap: Period,
    },
}

impl Command {
    pub async fn run(self, target: &Target) -> Result<()> {
        let is_first = matches!(self, Self::Create { customer: None, cluster: None, .. });
        target
            .with(if is_first { Needs::NoInstallation } else { Needs::Nothing }, async |api| {
                self.call(api).await
            })
            .await
    }

    async fn call(self, api: &Client) -> Result<()> {
        match self {
            Self::Create { role, customer, cluster, remediation, name, days } => {
                let mut new = json!(match cluster {
                    Some(cluster) if remediation => Grant::Remediation { cluster },
                    Some(cluster) => Grant::Ingest { cluster },
                    None => Grant::Api { role: role.unwrap_or(Role::Viewer), customer },
                });
                (new["name"], new["expires_at"]) = (
                    json!(name),
                    json!(days.map(|days| Time(now_ms() + i64::from(days) * DAY_MS))),
                );
                api.post("/api/tokens")
                    .json(new)
                    .show(|issued: IssuedToken| output::line(issued.token))
                    .await
            }
            Self::List => {
                api.get("/api/tokens")
                    .table(
                        ["ID", "NAME", "GRANTS", "CREATED", "LAST USED", "EXPIRES", "REVOKED"],
                        row,
                    )
                    .await
            }
            Self::Revoke { id } => {
                let tokens = api.get("/api/tokens").read::<Page<Token>>().await?.items;
                let token = tokens
                    .iter()
                    .find(|token| token.id == id)
                    .with_context(|| format!("token {id} does not exist"))?;
                let said = if token.revoked_at.is_none() {
                    "revoked"
                } else {
                    "it had been revoked already"
                };
                api.delete(api_path!("/api/tokens/{}", id)).confirm(said).await
            }
            Self::Link { external_url } => {
                let show =
                    |SignInLink { path, url }| {
                        output::line(external_url.map_or(url, |own| {
                            format!("{}{path}", own.as_str().trim_end_matches('/'))
                        }))
                    };
                api.post("/api/signin-links").show(show).await
            }
            Self::RotateKey { overlap } => {
                let show = |KeyRotation { overlap_ends_at, tokens }| {
                    output::line(format!(
                        "{tokens} tokens now expire at {overlap_ends_at}: `fleetwatch token list` shows which are in use"
                    ))
                };
                api.post("/api/signing-keys").json(json!({"overlap": overlap})).show(show).await
            }
        }
    }
}

fn row(token: Token) -> [String; 7] {
    let grants = match token.grant {
        Grant::Api { role, customer: None } => role.to_string(),
        Grant::Api { role, customer: Some(customer) } => format!("{role} of {customer}"),
        Grant::Session { role, .. } => format!("a browser session as {role}"),
        Grant::Ingest { cluster } => format!("ingest for {cluster}"),
        Grant::Remediation { cluster } => format!("remediation for {cluster}"),
        Grant::SignIn { role, .. } => format!("one sign-in as {role}"),
    };
    let (expires, revoked) = (output::or_dash(token.expires_at), output::or_dash(token.revoked_at));
    [
        token.id,
        token.name,
        grants,
        token.created_at.to_string(),
        output::or_dash(token.last_used_at),
        expires,
        revoked,
    ]
}
