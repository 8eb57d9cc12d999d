use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use incidents::IncidentFilter;
use model::{ClusterId, ClusterSet, CustomerId, PageRequest, Scope, Signal};
use telemetry_store::Store;
use tenants::Tenants;
use tenants::offboarding::{Offboarding, OffboardingRequest, OffboardingState};

use super::actor;
use crate::data_dir::{DataDir, open_private};
use crate::output;
use crate::stores::TelemetryArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    telemetry: TelemetryArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Stop admission and pages now, revoke tokens, and purge every store after a grace period
    Start {
        #[arg(long, required_unless_present = "customer", conflicts_with = "customer")]
        cluster: Option<ClusterId>,
        /// With all of its clusters
        #[arg(long)]
        customer: Option<CustomerId>,
        /// Days until the purge [default: 30]
        #[arg(long, value_name = "DAYS")]
        grace_days: Option<u16>,
    },
    /// List offboardings, newest first
    List,
    /// Write the telemetry and incidents as gzipped JSON lines, before the purge
    Export { id: i64, directory: PathBuf },
    /// Take an offboarding back before its purge; tokens stay revoked
    Cancel { id: i64 },
    /// Print what a finished purge deleted
    Receipt { id: i64 },
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let tenants = self.telemetry.stores.existing_tenants().await?;
        match self.command {
            Command::Start { cluster, customer, grace_days } => {
                let request = OffboardingRequest { cluster, customer, grace_days };
                let plan = tenants::offboard::start(tenants.db(), &actor(), &request).await?;
                let id = plan.id;
                show([plan])?;
                output::line(format!(
                    "Until the purge: fleetwatch offboard export {id} DIRECTORY, or cancel {id}"
                ))
            }
            Command::List => show(tenants::offboarding::list(tenants.db()).await?),
            Command::Cancel { id } => {
                show([tenants::offboard::cancel(tenants.db(), &actor(), id).await?])
            }
            Command::Receipt { id } => {
                let plan = tenants::offboarding::get(tenants.db(), id).await?;
                ensure!(
                    plan.state == OffboardingState::Purged,
                    "offboarding {id} has no receipt: it is {}",
                    plan.state
                );
                output::json(&plan)
            }
            Command::Export { id, directory } => {
                let check_waiting = async || {
                    let plan = tenants::offboarding::get(tenants.db(), id).await?;
                    let state = plan.state;
                    ensure!(
                        state == OffboardingState::Waiting,
                        "offboarding {id} cannot be exported: it is {state}"
                    );
                    Ok(plan)
                };
                let plan = check_waiting().await?;
                // The customer's own scope, which leaves out what is for staff.
                let (keys, scope) = (plan.keys(), Scope::Customer(plan.customer));
                let leaving = tenants
                    .fleet()
                    .await?
                    .within(&scope)
                    .filter(|cluster| keys.contains(&cluster.key));
                self.telemetry
                    .with_store(async |store| export(&tenants, &store, &leaving, &directory).await)
                    .await?;
                check_waiting().await.context("the export may be incomplete")?;
                output::line(format!("exported to {}", directory.display()))
            }
        }
    }
}

async fn export(
    tenants: &Tenants,
    store: &Store,
    leaving: &ClusterSet,
    directory: &Path,
) -> Result<()> {
    for cluster in leaving.iter() {
        let only = leaving.filter(|other| other.key == cluster.key);
        let folder = DataDir::create(&directory.join(cluster.id().as_str()))?;
        let create = |name: &str| {
            let path = folder.path().join(format!("{name}.jsonl.gz"));
            ensure!(!path.exists(), "{} exists: name a new directory", path.display());
            Ok(BufWriter::new(GzEncoder::new(open_private(&path)?, Compression::fast())))
        };
        let finish = |out: BufWriter<GzEncoder<std::fs::File>>| {
            anyhow::Ok(out.into_inner().map_err(|error| error.into_error())?.finish()?.sync_all()?)
        };
        for signal in Signal::ALL {
            let mut out = create(&signal.to_string())?;
            store.export(&only, signal, &mut out).await?;
            finish(out)?;
        }
        let mut out = create("incidents")?;
        write_incidents(tenants, &only, &mut out).await?;
        finish(out)?;
    }
    Ok(())
}

async fn write_incidents(
    tenants: &Tenants,
    clusters: &ClusterSet,
    out: &mut impl Write,
) -> Result<()> {
    let mut request = PageRequest::default();
    loop {
        let page =
            incidents::list(tenants.db(), clusters, &IncidentFilter::default(), &request).await?;
        for incident in &page.items {
            writeln!(out, "{}", serde_json::to_string(incident)?)?;
        }
        request.cursor = page.next;
        if request.cursor.is_none() {
            return Ok(());
        }
    }
}

fn show(plans: impl IntoIterator<Item = Offboarding>) -> Result<()> {
    let rows = plans.into_iter().map(|plan| {
        let subject = plan.subject();
        [
            plan.id.to_string(),
            subject,
            plan.state.to_string(),
            plan.purge_after.to_string(),
            output::or_dash(plan.trouble),
        ]
    });
    output::table(["ID", "WHO", "STATE", "PURGE AFTER", "TROUBLE"], rows)
}
