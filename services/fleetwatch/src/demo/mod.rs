//! `serve` on loopback, with a simulated fleet that pushes through the real ingest port.

mod fleet;
mod pager;
mod repairs;

use anyhow::{Result, ensure};
use simulator::DemoFleet;
use tracing_subscriber::filter::LevelFilter;

use crate::serve::{self, Server, Settings};
use crate::{logging, output};

/// Who the audit log names.
const ACTOR: &str = "demo";

#[derive(clap::Args)]
pub struct Args {
    /// Simulate fewer nodes, scraped half as often
    #[arg(long)]
    small: bool,

    /// How much of the past to simulate before going live [default: 180, or 30 with --small]
    #[arg(long, value_parser = clap::value_parser!(u16).range(..=10_080), value_name = "MINUTES")]
    history_minutes: Option<u16>,

    #[command(flatten)]
    settings: Settings,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let mut settings = self.settings;
        ensure!(settings.roles.is_empty(), "the demo needs every role: leave out --roles");
        for address in [&mut settings.ingest_addr, &mut settings.grpc_addr, &mut settings.api_addr]
        {
            if address.starts_with(':') && !address.starts_with("::") {
                address.insert_str(0, "127.0.0.1");
            }
        }
        // Nobody should wait a minute to see the first stall.
        settings.stall_check_seconds = settings.stall_check_seconds.min(20);
        logging::start(LevelFilter::WARN);
        let mut server = Server::start(&settings).await?;
        let (tenants, data_dir) = (server.tenants.clone(), &settings.stores.data_dir);

        let history_minutes = self.history_minutes.unwrap_or(if self.small { 30 } else { 180 });
        let fleet = fleet::Fleet::register(&server, data_dir, history_minutes, self.small).await?;
        let pager = pager::Pager::register(tenants.db()).await?;
        output::line(hints(&server, &settings).await?)?;
        let repaired = repairs::RepairedCluster::register(&server).await?;
        let clusters = [fleet.cluster_ids(), vec![repaired.id()?]].concat();
        server.spawn("simulated controller", |stop| repaired.play(stop));
        server.spawn("simulated fleet", |stop| fleet.play(stop));
        server.spawn("demo's pager", |stop| pager.print_pages(stop));
        let outcome = server.run_until_signal().await;
        // So that `serve` on this directory is not paged about a fleet that has gone silent.
        fleet::pause(&tenants, &clusters).await?;
        pager::remove(tenants.db()).await?;
        outcome
    }
}

async fn hints(server: &Server, settings: &Settings) -> Result<String> {
    let link = serve::sign_in_link(&server.tenants, ACTOR, &server.external_url).await?;
    let [cluster, namespace, job] = DemoFleet::STALLED_JOB;
    let (url, dir) = (&server.external_url, std::path::absolute(&settings.stores.data_dir)?);
    Ok(format!(
        "This is a demo. Every customer and cluster named sim-… is SIMULATED, with all of its telemetry.

Sign in (once, within a day): {link}

Pages appear below. In another terminal, try:
  export FLEETWATCH_DATA_DIR={dir:?}
  fleetwatch incident list
  fleetwatch repair list --all
  fleetwatch cluster status sim-cinder
  fleetwatch job stall {cluster} {namespace}/{job}
  fleetwatch report sim-aurora
  curl -H \"Authorization: Bearer $(fleetwatch token create --role viewer)\" {url}/api/incidents

Ctrl-C stops it.
"
    ))
}
