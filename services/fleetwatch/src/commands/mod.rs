//! The command line. Except for `serve`, `demo`, `explain` and the backups, each command is a client of the API.

mod alerting;
mod apply;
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
mod report;
mod retention;
mod telemetry;
mod token;
mod triage;
mod usage;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::client::{Client, Needs, Target};
use crate::{output, serve};

/// Telemetry, fault triage and paging for fleets of GPU clusters
#[derive(Parser)]
#[command(name = "fleetwatch", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Args)]
pub struct Group<C: Subcommand> {
    #[command(subcommand)]
    command: C,
    #[command(flatten)]
    target: Target,
}

impl<C: Subcommand> Group<C> {
    async fn run(
        self,
        needs: Needs,
        run: impl AsyncFnOnce(C, &Client) -> Result<()>,
    ) -> Result<()> {
        self.target.with(needs, async |api| run(self.command, api).await).await
    }
}

#[derive(clap::Args)]
pub struct Single<A: clap::Args> {
    #[command(flatten)]
    args: A,
    #[command(flatten)]
    target: Target,
}

impl<A: clap::Args> Single<A> {
    async fn run(
        self,
        needs: Needs,
        run: impl AsyncFnOnce(A, &Client) -> Result<()>,
    ) -> Result<()> {
        self.target.with(needs, async |api| run(self.args, api).await).await
    }
}

#[derive(Subcommand)]
enum Command {
    /// Run the service
    Serve(Box<serve::Settings>),
    /// Run the service on loopback, with a simulated fleet
    Demo(Box<crate::demo::Args>),
    /// Register clusters and see what they ship
    Cluster(Group<cluster::Command>),
    /// List customers and set their retention and limits
    Customer(Group<customer::Command>),
    /// Show what each customer sent and asked, by day
    Usage(Single<usage::Args>),
    /// Find jobs, and ask why one has stalled
    Job(Group<job::Command>),
    /// Sum up a customer's availability, for a month or any range of days
    Report(Single<report::Args>),
    /// Announce maintenance, which reports show apart
    Maintenance(Group<maintenance::Command>),
    /// Issue and revoke tokens
    Token(Group<token::Command>),
    #[command(flatten)]
    Triage(triage::Command),
    #[command(flatten)]
    Alerting(alerting::Command),
    /// Find the metrics with the most series, and export or delete series
    Series(Group<telemetry::Series>),
    /// Export log lines
    Logs(Group<telemetry::Logs>),
    /// List and replay the messages that could not be processed
    DeadLetters(Group<dead_letters::Command>),
    /// Shut off a cluster or customer, export its data and purge it
    Offboard(Group<offboard::Command>),
    /// Wait until ClickHouse has all telemetry that has been acknowledged, as before a backup of its own
    Flush(Target),
    #[command(flatten)]
    Backup(backup::Command),
    /// Show who changed what
    Audit(Single<audit::Args>),
    /// Print the script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Fetch the embedded ClickHouse now, and print where its library is
    FetchEngine,
    /// The embedded ClickHouse, as the server runs it
    #[command(name = embedded_clickhouse::SUBCOMMAND, hide = true)]
    Engine { directory: std::path::PathBuf },
}

impl Cli {
    pub async fn run(self) -> Result<()> {
        use Needs::{Bus, Nothing, Telemetry};
        match self.command {
            Command::Serve(settings) => serve::run(*settings).await,
            Command::Demo(args) => args.run().await,
            Command::Cluster(group) => group.command.run(&group.target).await,
            Command::Customer(group) => group.command.run(&group.target).await,
            Command::Usage(single) => single.run(Nothing, usage::Args::run).await,
            Command::Token(group) => group.command.run(&group.target).await,
            Command::Triage(command) => command.run().await,
            Command::Job(group) => group.run(Telemetry, job::Command::run).await,
            Command::Report(single) => single.run(Telemetry, report::Args::run).await,
            Command::Maintenance(group) => group.run(Nothing, maintenance::Command::run).await,
            Command::Alerting(command) => command.run().await,
            Command::Series(group) => group.run(Telemetry, telemetry::Series::run).await,
            Command::Logs(group) => group.run(Telemetry, telemetry::Logs::run).await,
            Command::DeadLetters(group) => group.run(Bus, dead_letters::Command::run).await,
            Command::Offboard(group) => group.command.run(&group.target).await,
            Command::Flush(target) => {
                target
                    .with(Telemetry, async |api| api.post("/api/flush").confirm("flushed").await)
                    .await
            }
            Command::Backup(command) => command.run().await,
            Command::Audit(single) => single.run(Nothing, audit::Args::run).await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "fleetwatch", &mut script);
                output::write(&mut std::io::stdout(), &script)
            }
            Command::FetchEngine => output::line(embedded_clickhouse::library()?.display()),
            Command::Engine { directory } => Ok(embedded_clickhouse::host(&directory)?),
        }
    }
}
