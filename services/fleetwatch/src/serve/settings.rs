//! The server's flags. Each is also an environment variable.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use install_bundle::IngestUrl;

use crate::bus_args::BusArgs;
use crate::data_dir::{DataDir, ServerLock};
use crate::stores::StoreArgs;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum ServerRole {
    Gateway,
    Writer,
    Triage,
    Alerting,
    Api,
}

#[derive(clap::Args, Clone)]
pub struct Settings {
    /// Where clusters push over HTTP; `:PORT` is every interface
    #[arg(long, env = "FLEETWATCH_INGEST_ADDR", default_value = ":4318", value_name = "ADDR")]
    pub ingest_addr: String,

    /// Where clusters push OTLP over gRPC
    #[arg(long, env = "FLEETWATCH_GRPC_ADDR", default_value = ":4317", value_name = "ADDR")]
    pub grpc_addr: String,

    /// The address of the console and the API
    #[arg(
        long,
        env = "FLEETWATCH_API_ADDR",
        default_value = "127.0.0.1:8080",
        value_name = "ADDR"
    )]
    pub api_addr: String,

    /// How people reach the API, for links in pages [default: from --api-addr]
    #[arg(long, env = "FLEETWATCH_EXTERNAL_URL", value_name = "URL")]
    pub external_url: Option<url::Url>,

    /// How customers' clusters reach the ingest port, for bundles [default: the external URL's host, that port]
    #[arg(long, env = "FLEETWATCH_INGEST_URL", value_name = "URL")]
    ingest_url: Option<IngestUrl>,

    #[command(flatten)]
    pub images: install_bundle::Images,

    /// How our other processes reach a writer's --api-addr [default: its address on the route to Kafka]
    #[arg(long, env = "FLEETWATCH_ADVERTISE_URL", value_name = "URL")]
    advertise_url: Option<url::Url>,

    /// The roles that this process runs [default: all]
    #[arg(long, env = "FLEETWATCH_ROLES", value_delimiter = ',')]
    pub roles: Vec<ServerRole>,

    /// How often running jobs are checked for stalls; 0 never checks
    #[arg(
        long,
        env = "FLEETWATCH_STALL_CHECK_SECONDS",
        default_value_t = 60,
        value_name = "SECONDS"
    )]
    pub stall_check_seconds: u16,

    /// Private ranges that the receivers which customers manage may reach [default: none]
    #[arg(
        long,
        env = "FLEETWATCH_CUSTOMER_RECEIVER_RANGES",
        value_delimiter = ',',
        value_name = "RANGES"
    )]
    customer_receiver_ranges: Vec<model::AddressRange>,
    #[command(flatten)]
    pub bus: BusArgs,

    #[command(flatten)]
    pub ingest: super::ingest::IngestArgs,

    #[command(flatten)]
    pub stores: StoreArgs,

    #[command(flatten)]
    pub storage: super::storage::StorageArgs,

    #[command(flatten)]
    pub query: super::query_limits::QueryArgs,

    #[command(flatten)]
    pub sso: super::sso::SsoArgs,
}

impl Settings {
    pub fn customer_receivers(&self) -> alert_routing::AllowedAddresses {
        alert_routing::AllowedAddresses(self.customer_receiver_ranges.clone())
    }

    pub fn runs(&self, role: ServerRole) -> bool {
        self.roles.is_empty() || self.roles.contains(&role)
    }

    /// A replica keeps nothing on its own disk, so it needs no data directory.
    pub fn lock_data_dir(&self) -> Result<Option<ServerLock>> {
        if self.bus.is_embedded() {
            return DataDir::create(&self.stores.data_dir)?.lock_for_server().map(Some);
        }
        ensure!(
            self.stores.database_url.is_some() && !self.storage.is_embedded(),
            "--kafka-brokers needs --database-url and --clickhouse-url too, since replicas must share their stores"
        );
        Ok(None)
    }

    pub fn ingest_url(&self, external_url: &str) -> Result<IngestUrl> {
        if let Some(url) = &self.ingest_url {
            return Ok(url.clone());
        }
        let external_url = url::Url::parse(external_url)?;
        let scheme = if self.ingest.tls_cert.is_some() { "https" } else { "http" };
        let host = external_url.host_str().unwrap_or("localhost");
        let port = self.ingest_addr.rsplit(':').next().unwrap_or_default();
        format!("{scheme}://{host}:{port}")
            .parse()
            .map_err(|error| anyhow::anyhow!("set --ingest-url: {error}"))
    }

    /// Without a trailing slash.
    pub fn advertise_url(&self, mut api: SocketAddr) -> Result<String> {
        if let Some(url) = &self.advertise_url {
            ensure!(
                matches!(url.scheme(), "http" | "https"),
                "--advertise-url must begin with http:// or https://"
            );
            return Ok(url.as_str().trim_end_matches('/').to_owned());
        }
        if api.ip().is_unspecified() && self.runs(ServerRole::Writer) {
            api.set_ip(
                self.bus
                    .own_address()
                    .context("cannot find this host's address: set --advertise-url")?,
            );
        }
        Ok(format!("http://{api}"))
    }

    /// Without a trailing slash.
    pub fn external_url(&self, api: SocketAddr) -> String {
        match &self.external_url {
            Some(url) => url.as_str().trim_end_matches('/').to_owned(),
            None if api.ip().is_unspecified() => format!("http://localhost:{}", api.port()),
            None => format!("http://{api}"),
        }
    }
}
