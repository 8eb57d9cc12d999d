//! A real engine for unit tests, which have no `fleetwatch` binary to run it in.
//!
//! The test binary runs itself instead, limited to the calling test. In that copy the call becomes the engine.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{OnceLock, mpsc};

use tokio::process::Command;

use crate::address::Address;
use crate::supervisor::Process;

const DIRECTORY_VARIABLE: &str = "FLEETWATCH_TEST_ENGINE";

/// The URL of an unused database, on an engine that the tests of this process share. Call it on the test's own thread.
///
/// # Panics
/// When the engine cannot start.
pub fn database_url() -> String {
    static ADDRESS: OnceLock<Address> = OnceLock::new();
    static DATABASES: AtomicUsize = AtomicUsize::new(0);

    if let Some(directory) = std::env::var_os(DIRECTORY_VARIABLE).map(PathBuf::from) {
        let outcome = crate::host(&directory).inspect_err(|error| eprintln!("{error}"));
        let _ = std::fs::remove_dir_all(directory);
        std::process::exit(outcome.is_err().into());
    }
    ADDRESS.get_or_init(start).url(&format!("test_{}", DATABASES.fetch_add(1, Ordering::Relaxed)))
}

fn start() -> Address {
    let test = std::thread::current().name().expect("a test's thread has its name").to_owned();
    let command = move |directory: &Path| {
        let mut command = Command::new(std::env::current_exe().expect("the test binary's path"));
        command.args([&test, "--exact", "--nocapture"]).env(DIRECTORY_VARIABLE, directory);
        command
    };
    // The engine outlives each test's runtime, so it gets one of its own.
    let (sender, started) = mpsc::channel();
    std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.expect("a runtime").block_on(async {
            let directory = tempfile::tempdir().expect("a temporary directory").keep();
            let (_process, address) =
                Process::first(&directory, &command).await.expect("an engine");
            let _ = sender.send(address);
            std::future::pending::<()>().await;
        });
    });
    started.recv().expect("the engine did not start")
}
