//! Registers the simulated clusters and ships their telemetry.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use model::time::{MINUTE_MS, now_ms};
use model::{ClusterId, ClusterSpec, ClusterState};
use serde::{Deserialize, Serialize};
use serde_json::json;
use simulator::{ClusterPlan, DemoFleet, Shipper};
use tenants::{FleetFile, Grant, Tenants};
use tokio_util::sync::CancellationToken;

use super::ACTOR;
use crate::output;
use crate::serve::Server;

/// An address of its own leaves 127.0.0.1 free for the user's clusters. Only Linux has one without set-up.
const SOURCE: Ipv4Addr = Ipv4Addr::new(127, 0, 0, if cfg!(target_os = "linux") { 77 } else { 1 });
pub const TOKEN_NAME: &str = "simulated shipper";
const HISTORY_STEP_MS: i64 = 10 * MINUTE_MS;
pub const TIMEOUT: Duration = Duration::from_secs(60);
const LIVE_STEP: Duration = Duration::from_secs(5);

/// How far the story has come, so that the next run carries it on.
#[derive(Serialize, Deserialize)]
struct Checkpoint {
    start_ms: i64,
    launch_ms: i64,
    shipped_until_ms: i64,
    small: bool,
}

pub struct Fleet {
    simulated: DemoFleet,
    shippers: Vec<Shipper>,
    checkpoint: Checkpoint,
    bookmark_path: PathBuf,
}

impl Fleet {
    pub async fn register(
        server: &Server,
        data_dir: &Path,
        history_minutes: u16,
        small: bool,
    ) -> Result<Self> {
        let (tenants, now_ms) = (&server.tenants, now_ms());
        let oldest_ms = now_ms - i64::from(history_minutes) * MINUTE_MS;
        let bookmark_path = data_dir.join("demo.json");
        let mut checkpoint = match std::fs::read(&bookmark_path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                // Made-up faults must never reach real on-call.
                ensure!(
                    tenants.fleet().await?.clusters().all(|cluster| cluster.spec.simulated),
                    "{} holds real clusters: give the demo another --data-dir",
                    data_dir.display()
                );
                Checkpoint {
                    start_ms: oldest_ms,
                    launch_ms: now_ms,
                    shipped_until_ms: oldest_ms,
                    small,
                }
            }
            read => serde_json::from_slice(&read?)
                .with_context(|| format!("cannot read {}", bookmark_path.display()))?,
        };
        ensure!(
            checkpoint.small == small,
            "{} holds a demo of the other size: give this one another --data-dir",
            data_dir.display()
        );
        let mut simulated = DemoFleet::new(checkpoint.start_ms, checkpoint.launch_ms, small);
        checkpoint.shipped_until_ms = checkpoint.shipped_until_ms.max(oldest_ms);
        if checkpoint.shipped_until_ms > checkpoint.start_ms {
            simulated.skip_to(checkpoint.shipped_until_ms);
        }

        for token in tenants.tokens().await? {
            if token.name == TOKEN_NAME && token.revoked_at.is_none() {
                tenants.revoke_token(ACTOR, &token.id).await?;
            }
        }
        let mut shippers = Vec::new();
        for plan in simulated.plans() {
            shippers.push(register_cluster(server, plan).await?);
        }
        Ok(Self { simulated, shippers, checkpoint, bookmark_path })
    }

    pub fn cluster_ids(&self) -> Vec<ClusterId> {
        self.shippers.iter().filter_map(|shipper| shipper.cluster().parse().ok()).collect()
    }

    pub async fn play(mut self, stop: CancellationToken) -> Result<()> {
        let play = async {
            while self.checkpoint.shipped_until_ms + HISTORY_STEP_MS < now_ms() {
                self.ship_until(self.checkpoint.shipped_until_ms + HISTORY_STEP_MS).await?;
            }
            self.ship_until(now_ms()).await?;
            output::line("The history is in, and the simulated fleet is live.")?;
            loop {
                tokio::time::sleep(LIVE_STEP).await;
                // A laptop that slept catches up in steps.
                self.ship_until(now_ms().min(self.checkpoint.shipped_until_ms + HISTORY_STEP_MS))
                    .await?;
            }
        };
        stop.run_until_cancelled(play).await.unwrap_or(Ok(()))
    }

    async fn ship_until(&mut self, until_ms: i64) -> Result<()> {
        let batches = tokio::task::block_in_place(|| self.simulated.advance(until_ms));
        // Saved first, so that no run sends other values for the same instants.
        self.checkpoint.shipped_until_ms = self.checkpoint.shipped_until_ms.max(until_ms);
        let draft = self.bookmark_path.with_extension("new");
        std::fs::write(&draft, serde_json::to_vec(&self.checkpoint)?)?;
        std::fs::rename(draft, &self.bookmark_path)?;
        for (shipper, batch) in self.shippers.iter().zip(&batches) {
            for request in batch.requests(shipper.cluster())? {
                // Pausing a simulated cluster or revoking its token silences it, and the others go on.
                if let Err(error) = shipper.deliver(&request, TIMEOUT).await {
                    tracing::warn!(cluster = shipper.cluster(), %error, "simulated telemetry was dropped");
                    break;
                }
            }
        }
        Ok(())
    }
}

pub async fn register_cluster(server: &Server, plan: &ClusterPlan) -> Result<Shipper> {
    let tenants = &server.tenants;
    let port =
        server.ingest_addr.as_ref().map(SocketAddr::port).context("the gateway is not running")?;
    // Customers may share an address only if their clusters require tokens.
    let spec: ClusterSpec = serde_json::from_value(json!({
        "id": plan.id, "customer": plan.customer, "allow": [SOURCE], "require_token": true, "simulated": true,
    }))?;
    let grant = Grant::Ingest { cluster: spec.id.clone() };
    tenants
        .apply_fleet(ACTOR, FleetFile { clusters: vec![spec], ..FleetFile::default() }, false)
        .await?;
    let issued = tenants.issue_token(ACTOR, Some(TOKEN_NAME), grant, None).await?;
    let shipper = Shipper::new(&format!("http://127.0.0.1:{port}"), &plan.id)?;
    Ok(shipper.with_source(SOURCE.into())?.with_token(&issued.token))
}

pub async fn pause(tenants: &Tenants, clusters: &[ClusterId]) -> Result<()> {
    for id in clusters {
        let pause = |spec: &mut ClusterSpec| {
            spec.state = ClusterState::Paused;
            Ok(())
        };
        tenants.update_cluster(ACTOR, id, pause).await?;
    }
    Ok(())
}
