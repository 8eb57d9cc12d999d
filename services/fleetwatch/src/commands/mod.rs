//! The command line. Admin commands work on the stores directly, so they need no token.

mod alerting;
mod audit;
mod backup;
mod cluster;
mod cluster_bundle;
mod cluster_status;
mod customer;
mod dead_letters;
mod job;
mod maintenance;
mod offboard;
mod query_limits;
mod report;
mod retention;
mod token;
mod triage;
mod usage;

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};

use crate::serve;

/// Telemetry, fault triage and paging for fleets of GPU clusters
#[derive(Parser)]
#[command(name = "fleetwatch", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the service
    Serve(Box<serve::Settings>),
    /// Run the service on loopback, with a simulated fleet
    Demo(Box<crate::demo::Args>),
    /// Register clusters and see what they ship
    Cluster(cluster::Args),
    /// List customers and set their retention and limits
    Customer(customer::Args),
    /// Show what each customer sent and asked, by day
    Usage(usage::Args),
    /// Find jobs, and ask why one has stalled
    Job(Box<job::Args>),
    /// Sum up a customer's availability, for a month or any range of days
    Report(report::Args),
    /// Announce maintenance, which reports show apart
    Maintenance(maintenance::Args),
    /// Issue and revoke tokens
    Token(token::Args),
    #[command(flatten)]
    Triage(triage::Command),
    #[command(flatten)]
    Alerting(alerting::Command),
    /// List and replay the messages that could not be processed
    DeadLetters(Box<dead_letters::Args>),
    /// Shut off a cluster or customer, export its data and purge it
    Offboard(offboard::Args),
    #[command(flatten)]
    Backup(backup::Command),
    /// Show who changed what
    Audit(audit::Args),
    /// Fetch the embedded ClickHouse now, and print where its library is
    FetchEngine,
    /// The embedded ClickHouse, as the server runs it
    #[command(name = embedded_clickhouse::SUBCOMMAND, hide = true)]
    Engine { directory: std::path::PathBuf },
}

impl Cli {
    pub async fn run(self) -> Result<()> {
        match self.command {
            Command::Serve(settings) => serve::run(*settings).await,
            Command::Demo(args) => args.run().await,
            Command::Cluster(args) => args.run().await,
            Command::Customer(args) => args.run().await,
            Command::Usage(args) => args.run().await,
            Command::Token(args) => args.run().await,
            Command::Triage(command) => command.run().await,
            Command::Job(args) => args.run().await,
            Command::Report(args) => args.run().await,
            Command::Maintenance(args) => args.run().await,
            Command::Alerting(command) => command.run().await,
            Command::DeadLetters(args) => args.run().await,
            Command::Offboard(args) => args.run().await,
            Command::Backup(command) => command.run().await,
            Command::Audit(args) => args.run().await,
            Command::FetchEngine => crate::output::line(embedded_clickhouse::library()?.display()),
            Command::Engine { directory } => Ok(embedded_clickhouse::host(&directory)?),
        }
    }
}

/// Who the audit log names for a command.
fn actor() -> String {
    let user = std::env::var("USER")
        .unwrap_or_else(|_| format!("uid {}", rustix::process::getuid().as_raw()));
    format!("{user} (command line)")
}

/// Reads a file, or standard input for `-`.
fn read_text(path: &Path) -> Result<String> {
    let mut text = String::new();
    let read = if path == Path::new("-") {
        std::io::stdin().read_to_string(&mut text)
    } else {
        std::fs::File::open(path).and_then(|mut file| file.read_to_string(&mut text))
    };
    read.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text)
}
