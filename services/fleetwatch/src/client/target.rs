//! Which installation a command works on: a server by its URL, or the stores themselves.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::parser::ValueSource;
use clap::{ArgMatches, Command, FromArgMatches};
use model::{Caller, Role, Scope};
use telemetry_store::Store;
use tenants::Tenants;
use url::Url;

use super::{Client, Transport};
use crate::stores::{StoreArgs, TelemetryArgs};

/// What a command needs besides the control database, when it runs the routes itself.
#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Nothing,
    /// It may be the first command, and then creates the installation.
    NoInstallation,
    Telemetry,
    Bus,
}

#[derive(clap::Args)]
struct Flags {
    /// Print what the API answers, as JSON
    #[arg(long, global = true)]
    json: bool,
    /// A server's URL. Without one, the command works on the stores, as admin
    #[arg(
        long,
        global = true,
        env = "FLEETWATCH_URL",
        value_name = "URL",
        help_heading = "Server"
    )]
    server: Option<String>,
    /// An API token for it; prefer the environment variable
    #[arg(
        long,
        global = true,
        env = "FLEETWATCH_TOKEN",
        hide_env_values = true,
        help_heading = "Server"
    )]
    token: Option<String>,
    #[command(flatten)]
    stores: TelemetryArgs,
}

pub struct Target {
    flags: Flags,
    /// Where the server, and the stores, were named. A flag wins over a variable.
    sources: [Option<ValueSource>; 2],
}

impl clap::Args for Target {
    fn augment_args(command: Command) -> Command {
        let about = command.get_about().cloned();
        // These matter to few commands, and would bury each one's own flags.
        let is_rare = |id: &str| id.starts_with("kafka_") || id == "bus_max_bytes";
        let command =
            Flags::augment_args(command).mut_args(|arg| match is_rare(arg.get_id().as_str()) {
                true => arg.hide_short_help(true),
                false => arg,
            });
        command.about(about.unwrap_or_default()).next_help_heading(None)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Target {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let stores = matches.value_source("data_dir").max(matches.value_source("database_url"));
        Ok(Self {
            flags: Flags::from_arg_matches(matches)?,
            sources: [matches.value_source("server"), stores],
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl Target {
    fn server(&self) -> Result<Option<&str>> {
        let [of_server, of_stores] = self.sources;
        let Some(server) = self.flags.server.as_deref().filter(|url| !url.is_empty()) else {
            // As when a secret is missing in CI. The command must not succeed on stores that nobody named.
            let means_server = of_server.is_some() || self.flags.token.is_some();
            ensure!(
                !means_server || of_stores > Some(ValueSource::DefaultValue),
                "there is a token or an empty URL, and no server: set FLEETWATCH_URL, or give --data-dir"
            );
            return Ok(None);
        };
        ensure!(
            of_server != of_stores,
            "both a server (--server, FLEETWATCH_URL) and stores (--data-dir, --database-url or their variables) are named: drop one"
        );
        Ok((of_server > of_stores).then_some(server))
    }

    pub fn wants_json(&self) -> bool {
        self.flags.json
    }

    fn is_remote(&self) -> Result<bool> {
        Ok(self.server()?.is_some())
    }

    /// Whether the command would create an installation.
    pub async fn is_new(&self) -> Result<bool> {
        Ok(!self.is_remote()? && !self.flags.stores.stores.exist().await?)
    }

    pub async fn with<T>(
        &self,
        needs: Needs,
        work: impl AsyncFnOnce(&Client) -> Result<T>,
    ) -> Result<T> {
        if let Some(server) = self.server()? {
            return work(&self.remote(server)?).await;
        }
        let args = &self.flags.stores;
        let tenants = match needs {
            Needs::NoInstallation => args.stores.tenants().await?,
            _ => args.stores.existing_tenants().await?,
        };
        // After a restore, the default directory may still hold the old stores, whose queue looks current.
        if needs != Needs::NoInstallation && !tenants.db().has_replicas(triage::LEASES).await? {
            crate::output::note(format!(
                "warning: no server runs triage on {}, so its incidents may be out of date",
                self.describe_stores()
            ));
        }
        match needs {
            Needs::Telemetry => {
                args.with_store(async |store| {
                    work(&self.local(tenants, Some(store), None).await?).await
                })
                .await
            }
            Needs::Bus => {
                work(
                    &self
                        .local(tenants, None, Some(args.bus.open(&args.stores.data_dir).await?))
                        .await?,
                )
                .await
            }
            _ => work(&self.local(tenants, None, None).await?).await,
        }
    }

    /// On an empty installation that is then thrown away.
    pub async fn with_scratch<T>(&self, work: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        let folder = tempfile::tempdir()?;
        let stores = StoreArgs { data_dir: folder.path().to_owned(), database_url: None };
        work(&self.local(Tenants::load(&stores.db().await?).await?, None, None).await?).await
    }

    pub fn describe_stores(&self) -> String {
        self.flags.stores.stores.describe()
    }

    async fn local(
        &self,
        tenants: Tenants,
        store: Option<Store>,
        bus: Option<bus::Bus>,
    ) -> Result<Client> {
        let user = std::env::var("USER")
            .unwrap_or_else(|_| format!("uid {}", rustix::process::getuid().as_raw()));
        let caller = Caller {
            name: format!("{user} (command line)"),
            role: Role::Admin,
            scope: Scope::Fleet,
        };
        let external_url =
            tenants.db().external_url().await?.unwrap_or_else(|| "http://127.0.0.1:8080".into());
        // Nobody else waits for this process.
        let limits =
            query::QueryLimits { timeout: Duration::from_secs(3600), ..Default::default() };
        let router = api::Api::local(
            tenants,
            caller,
            external_url,
            store.map(|store| query::Querier::new(store, limits)),
            bus,
        );
        Ok(Client { transport: Transport::InProcess(router), json: self.flags.json })
    }

    fn remote(&self, server: &str) -> Result<Client> {
        let url = Url::parse(server.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https") && url.username().is_empty());
        let Some(url) = url else {
            bail!("the server's URL must be such as https://fleetwatch.example.com, with no user")
        };
        ensure!(
            url.scheme() == "https"
                || model::network::is_private_host(url.host_str().unwrap_or_default()),
            "the token would cross the internet unencrypted: use https://"
        );
        let token = self.flags.token.as_deref().map(str::trim).filter(|token| !token.is_empty());
        let token = token
            .context("a server needs a token: set FLEETWATCH_TOKEN, or give --token")?
            .to_owned();
        let client = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .read_timeout(Duration::from_secs(600))
            .user_agent(concat!("fleetwatch/", env!("CARGO_PKG_VERSION")));
        Ok(Client {
            transport: Transport::Http { client: client.build()?, url, token },
            json: self.flags.json,
        })
    }
}
