//! The node agent. `collector` reads the node, `node_checks` judges the readings, and `daemon` passes the result on to
//! `kubernetes` and `ship`. Whatever can hang runs in a child process or a thread of its own: see `isolation`.

mod check;
mod clock;
mod collector;
mod config;
mod daemon;
mod host;
mod isolation;
mod kmsg;
mod kubernetes;
mod metrics_port;
mod nccl;
mod nvml;
mod probes;
mod ship;
mod state_dir;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use node_checks::Variables;

use crate::config::{Config, HostArgs};
use crate::state_dir::StateDir;

/// The exit status when the agent could not do its work. 1 is a node with a fault.
const COULD_NOT_RUN: u8 = 2;

/// Checks a GPU node, sets its conditions, and ships what it finds. Its settings are environment variables
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Check the node until stopped
    Run(daemon::Args),
    /// Check the node once, with no grace periods. Exits with 0 if it is healthy, 1 if it is faulty, and 2 if the
    /// checks could not run
    Check {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        host: HostArgs,
    },
    /// Make the running agent leave the GPU driver alone, for a reset or an upgrade
    Pause {
        /// For how long. 0 ends a pause
        #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u32).range(..=1440))]
        minutes: u32,
        #[command(flatten)]
        host: HostArgs,
    },
    /// Make the agent take the node's hardware as it is now, after a GPU or a cable was removed on purpose
    ResetBaseline(HostArgs),
    #[command(subcommand, hide = true)]
    Child(Child),
}

/// What the agent runs itself for.
#[derive(clap::Subcommand)]
enum Child {
    ReadNvml {
        library: PathBuf,
    },
    OpenPaths {
        paths: Vec<PathBuf>,
    },
    Chroot {
        root: PathBuf,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true, required = true)]
        command: Vec<String>,
    },
}

impl Child {
    fn run(self) -> Result<()> {
        isolation::die_with_parent()?;
        match self {
            Self::ReadNvml { library } => nvml::print_reading(&library),
            Self::OpenPaths { paths } => probes::paths::print_outcomes(&paths),
            Self::Chroot { root, command } => probes::tools::exec_in(&root, &command),
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn run(command: Command, variables: Variables) -> Result<ExitCode> {
    match command {
        Command::Check { json, host } => {
            return check::run(Config::new(host, &variables)?, json).await;
        }
        Command::Run(args) => daemon::run(args, &variables).await?,
        Command::Pause { minutes, host } => {
            let config = Config::new(host, &variables)?;
            StateDir::existing(&config)?.pause(&config, minutes).await?
        }
        Command::ResetBaseline(host) => {
            StateDir::existing(&Config::new(host, &variables)?)?.request_reset()?
        }
        Command::Child(child) => child.run()?,
    }
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    run(Command::parse(), in_cluster::start()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(COULD_NOT_RUN)
    })
}
