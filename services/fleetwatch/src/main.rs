//! Telemetry, fault triage and paging for fleets of GPU clusters.

mod bus_args;
mod client;
mod commands;
mod data_dir;
mod demo;
mod flush;
mod logging;
mod output;
mod serve;
mod stores;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match run(commands::Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        // As after `fleetwatch … | head`.
        Err(error) if error.is::<output::ReaderGone>() => ExitCode::SUCCESS,
        Err(error) => {
            output::note(format!("error: {}", output::error_chain(&error)));
            ExitCode::FAILURE
        }
    }
}

fn run(cli: commands::Cli) -> anyhow::Result<()> {
    // Fails only when one is installed already.
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(cli.run());
    // A call to a Kafka broker that has gone may never return.
    runtime.shutdown_timeout(std::time::Duration::from_secs(1));
    outcome
}
