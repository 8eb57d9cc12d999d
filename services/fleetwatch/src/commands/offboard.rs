use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use model::{ClusterId, CustomerId, Signal};
use serde_json::json;
use tenants::offboarding::{Offboarding, OffboardingState};

use crate::client::{Client, Needs, Target, api_path};
use crate::data_dir::{DataDir, open_private};
use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Refuse its data and stop its pages now, revoke tokens, and purge every store after a grace period
    Start {
        /// One cluster, and not its whole customer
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
    Export {
        /// Its number, from `offboard list`
        id: i64,
        /// Where to write the files
        directory: PathBuf,
    },
    /// Take an offboarding back before its purge; tokens stay revoked
    Cancel {
        /// Its number, from `offboard list`
        id: i64,
    },
    /// Print what a finished purge deleted
    Receipt {
        /// Its number, from `offboard list`
        id: i64,
    },
}

impl Command {
    pub async fn run(self, target: &Target) -> Result<()> {
        let needs =
            if matches!(self, Self::Export { .. }) { Needs::Telemetry } else { Needs::Nothing };
        target.with(needs, async |api| self.call(api).await).await
    }

    async fn call(self, api: &Client) -> Result<()> {
        match self {
            Self::Start { cluster, customer, grace_days } => {
                let show = |plan: Offboarding| {
                    let id = plan.id;
                    show(vec![plan])?;
                    output::line(format!(
                        "Until the purge: fleetwatch offboard export {id} DIRECTORY, or cancel {id}"
                    ))
                };
                let request =
                    json!({"cluster": cluster, "customer": customer, "grace_days": grace_days});
                api.post("/api/offboardings").json(request).show(show).await
            }
            Self::List => api.get("/api/offboardings").show_all(show).await,
            Self::Cancel { id } => {
                api.post(api_path!("/api/offboardings/{}/cancel", id))
                    .show(|plan| show(vec![plan]))
                    .await
            }
            Self::Receipt { id } => {
                output::json(&read(api, id, OffboardingState::Purged, "has no receipt").await?)
            }
            Self::Export { id, directory } => export(api, id, &directory).await,
        }
    }
}

async fn read(
    api: &Client,
    id: i64,
    state: OffboardingState,
    or_else: &str,
) -> Result<Offboarding> {
    let plan: Offboarding = api.get(api_path!("/api/offboardings/{}", id)).read().await?;
    ensure!(plan.state == state, "offboarding {id} {or_else}: it is {}", plan.state);
    Ok(plan)
}

async fn export(api: &Client, id: i64, directory: &Path) -> Result<()> {
    let check_waiting =
        async || read(api, id, OffboardingState::Waiting, "cannot be exported").await;
    for cluster in check_waiting().await?.clusters {
        let folder = DataDir::create(&directory.join(cluster.id.as_str()))?;
        for part in Signal::ALL.map(<&str>::from).into_iter().chain(["incidents"]) {
            let file = folder.path().join(format!("{part}.jsonl.gz"));
            ensure!(!file.exists(), "{} exists: name a new directory", file.display());
            let mut out = BufWriter::new(GzEncoder::new(open_private(&file)?, Compression::fast()));
            let call = match part {
                "incidents" => {
                    api.get(api_path!("/api/offboardings/{}/incidents/{}", id, cluster.id))
                }
                _ => api.get(api_path!("/api/offboardings/{}/export/{}/{}", id, cluster.id, part)),
            };
            call.download(&format!("the {part} of {}", cluster.id), &mut out).await?;
            finish(out)?;
        }
    }
    check_waiting().await.context("the export may be incomplete")?;
    output::line(format!("exported to {}", directory.display()))
}

fn finish(mut out: BufWriter<GzEncoder<File>>) -> Result<()> {
    out.flush()?;
    Ok(out.into_parts().0.finish()?.sync_all()?)
}

fn show(plans: Vec<Offboarding>) -> Result<()> {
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
