//! Copies both stores to a directory, back from one, or from embedded mode's to distributed mode's.

mod archive;
mod relocate;
mod restore;
mod save;

use std::path::PathBuf;

use anyhow::Result;

use crate::stores::TelemetryArgs;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy the control database and the telemetry to a new directory, while servers go on
    Backup(Args),
    /// Fill new stores from a backup, before any server starts on them
    Restore(Args),
    /// Copy a stopped embedded server's data to Kafka, PostgreSQL and ClickHouse
    Move(Box<relocate::Args>),
}

#[derive(clap::Args)]
pub struct Args {
    /// The backup's directory
    directory: PathBuf,
    /// Only this store
    #[arg(long, value_name = "STORE")]
    only: Option<Part>,
    #[command(flatten)]
    telemetry: TelemetryArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Part {
    Control,
    Telemetry,
}

impl Args {
    fn includes(&self, part: Part) -> bool {
        self.only.is_none_or(|only| only == part)
    }
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Backup(args) => save::run(&args).await,
            Self::Restore(args) => restore::run(&args).await,
            Self::Move(args) => args.run().await,
        }
    }
}
