//! The gateway role's flags and wiring.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Result;
use bus::Bus;
use gateway::{Gateway, HeaderName, Proxies, Tls};
use model::AddressRange;
use tenants::Tenants;

use super::tasks::{Stage, Tasks};
use super::{Settings, listen};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Ingest")]
pub struct IngestArgs {
    /// Serve both ingest ports over TLS with this PEM certificate chain, which is read again when it changes
    #[arg(long, env = "FLEETWATCH_TLS_CERT", requires = "tls_key", value_name = "FILE")]
    pub(super) tls_cert: Option<PathBuf>,

    /// The certificate's PEM private key
    #[arg(long, env = "FLEETWATCH_TLS_KEY", requires = "tls_cert", value_name = "FILE")]
    tls_key: Option<PathBuf>,

    /// The load balancers that are trusted to forward a sender's address
    #[arg(long, env = "FLEETWATCH_TRUSTED_PROXIES", value_delimiter = ',', value_name = "RANGES")]
    trusted_proxies: Vec<AddressRange>,

    /// The header in which trusted proxies give the sender's address
    #[arg(
        long,
        env = "FLEETWATCH_FORWARDED_HEADER",
        default_value = "x-forwarded-for",
        value_name = "NAME"
    )]
    forwarded_header: HeaderName,

    /// Require the PROXY protocol, version 1 or 2, from trusted proxies
    #[arg(long, env = "FLEETWATCH_PROXY_PROTOCOL", requires = "trusted_proxies")]
    proxy_protocol: bool,

    /// The memory for requests in flight at which senders get 503; one customer may use half
    #[arg(
        long,
        env = "FLEETWATCH_INGEST_MEMORY_MIB",
        default_value_t = 512,
        value_parser = clap::value_parser!(u32).range(2..),
        value_name = "MIB"
    )]
    ingest_memory_mib: u32,
}

/// Returns the address of the HTTP port.
pub async fn start(
    settings: &Settings,
    tenants: &Tenants,
    bus: &Bus,
    tasks: &mut Tasks,
) -> Result<SocketAddr> {
    let args = settings.ingest.clone();
    let gateway_settings = gateway::Settings {
        tls: args.tls_cert.zip(args.tls_key).map(|(cert, key)| Tls::load(cert, key)).transpose()?,
        proxies: Proxies {
            trusted: args.trusted_proxies,
            header: args.forwarded_header,
            proxy_protocol: args.proxy_protocol,
        },
        memory_bytes: (args.ingest_memory_mib as usize) << 20,
    };
    let http = listen("--ingest-addr", &settings.ingest_addr).await?;
    let grpc = listen("--grpc-addr", &settings.grpc_addr).await?;
    let address = http.local_addr()?;
    tracing::info!(http = %address, grpc = %grpc.local_addr()?, "taking telemetry");
    let gateway = Gateway::new(tenants.clone(), bus.clone(), gateway_settings);
    tasks.spawn(Stage::Ingest, "gateway", |stop| async move {
        gateway.serve([http, grpc], stop).await;
        Ok::<_, Infallible>(())
    });
    Ok(address)
}
