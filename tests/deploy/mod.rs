//! What runs fleetwatch, and what customers install.

mod bundle;
mod chart;
mod customer;
mod install;
mod packaging;
mod preflight;
mod stock_cluster;
mod takeover;

use std::process::Command;

use crate::commands::{in_repository, output_of};

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// Fails unless `fleetwatch` takes these arguments and reads each of these variables.
#[track_caller]
fn assert_server_takes<'a>(args: &[serde_json::Value], variables: impl Iterator<Item = &'a str>) {
    let args = args.iter().map(|arg| arg.as_str().unwrap());
    let help = output_of(Command::new(env!("CARGO_BIN_EXE_fleetwatch")).args(args).arg("--help"));
    for name in variables {
        let is_read =
            help.contains(&format!("[env: {name}=")) || help.contains(&format!("[env: {name}]"));
        assert!(is_read, "{name} is not a setting");
    }
}
