//! The remediation controller. `remediation` decides; `controller` carries its decisions out through `kubernetes`,
//! `redfish` and `provider`; `backend` reports them.

mod backend;
mod controller;
mod judge;
mod kubernetes;
mod provider;
mod redfish;
mod settings;

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use node_checks::Variables;
use tokio::signal::unix::{SignalKind, signal};

use crate::controller::Controller;
use crate::kubernetes::Cluster;
use crate::kubernetes::lease::Election;
use crate::settings::Settings;

/// Takes faulty nodes out of service, repairs and validates them, and puts them back. Its settings are environment
/// variables
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Run the controller until stopped
    Run(Credentials),
    /// Print its CustomResourceDefinitions
    Crds,
    /// Before an uninstall, once the controller has stopped: end every remediation, and name the nodes that stay cordoned
    Release(Credentials),
    /// The last step of a validation pod
    #[command(hide = true)]
    Judge(judge::Args),
}

#[derive(clap::Args)]
struct Credentials {
    /// How to reach the Kubernetes API [default: a pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

impl Credentials {
    async fn connect(&self, settings: Settings, variables: &Variables) -> Result<Cluster> {
        let client = in_cluster::kube_client(self.kubeconfig.as_deref(), variables).await?;
        Ok(Cluster::new(client.context("outside Kubernetes, give --kubeconfig")?, settings))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn run(command: Command, variables: &Variables) -> Result<ExitCode> {
    match command {
        Command::Crds => {
            stdout().write_all(include_bytes!("../../../deploy/bundle/chart/files/crds.yaml"))?
        }
        Command::Judge(args) => return args.run(),
        Command::Release(credentials) => {
            let mut settings = Settings::new(variables)?;
            settings.policy.remediates = false;
            let cluster =
                Cluster { pod_namespace: None, ..credentials.connect(settings, variables).await? };
            for node in Controller::new(&cluster).release_all().await? {
                writeln!(stdout(), "{node} stays cordoned")?;
            }
        }
        Command::Run(credentials) => {
            let (settings, backend) = (Settings::new(variables)?, backend::client(variables)?);
            let cluster = credentials.connect(settings, variables).await?;
            let election = Election::new(&cluster);
            let (mut terminate, mut interrupt) =
                (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
            tokio::select! {
                () = election.run(async || Controller::new(&cluster).run(backend.as_ref(), &election).await) => {}
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            election.resign().await;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    run(Command::parse(), &in_cluster::start()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(remediation::validation::COULD_NOT_RUN as u8)
    })
}
