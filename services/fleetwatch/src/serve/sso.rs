use anyhow::{Context, Result};
use api::sso::{GroupRole, Provider, Settings};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Single sign-on")]
pub struct SsoArgs {
    /// The OpenID provider; its redirect URI for us is the external URL and /auth/callback
    #[arg(long, env = "FLEETWATCH_OIDC_ISSUER", value_name = "URL", requires_all = ["oidc_client_id", "oidc_client_secret", "oidc_role"])]
    oidc_issuer: Option<url::Url>,

    /// Our client's id at the provider
    #[arg(long, env = "FLEETWATCH_OIDC_CLIENT_ID", value_name = "ID")]
    oidc_client_id: Option<String>,

    /// Our client's secret; prefer the environment variable
    #[arg(
        long,
        env = "FLEETWATCH_OIDC_CLIENT_SECRET",
        hide_env_values = true,
        value_name = "SECRET"
    )]
    oidc_client_secret: Option<String>,

    /// GROUP=admin, GROUP=operator, GROUP=viewer, GROUP=operator:CUSTOMER or GROUP=viewer:CUSTOMER; nobody else may sign in
    #[arg(long, env = "FLEETWATCH_OIDC_ROLE", value_delimiter = ';', value_name = "GROUP=ROLE")]
    oidc_role: Vec<GroupRole>,

    /// The claim that lists a person's groups
    #[arg(
        long,
        env = "FLEETWATCH_OIDC_GROUPS_CLAIM",
        default_value = "groups",
        value_name = "CLAIM"
    )]
    oidc_groups_claim: String,

    /// The scopes to request; some providers need `groups` among them
    #[arg(
        long,
        env = "FLEETWATCH_OIDC_SCOPES",
        default_value = "openid email profile",
        value_name = "SCOPES"
    )]
    oidc_scopes: String,
}

impl SsoArgs {
    pub fn provider(&self) -> Result<Option<Provider>> {
        let args = self.clone();
        let (Some(issuer), Some(client_id), Some(client_secret)) =
            (args.oidc_issuer, args.oidc_client_id, args.oidc_client_secret)
        else {
            return Ok(None);
        };
        let (scopes, groups_claim, roles) =
            (args.oidc_scopes, args.oidc_groups_claim, args.oidc_role);
        let settings = Settings {
            issuer: issuer.into(),
            client_id,
            client_secret,
            scopes,
            groups_claim,
            roles,
        };
        Provider::new(settings).map(Some).context("cannot set up single sign-on")
    }
}
