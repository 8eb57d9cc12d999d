//! The child process: loads the library and hands it the thread.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fs::File;
use std::path::Path;
use std::time::Duration;

use libloading::Library;
use rustix::process::{Signal, getpid, getppid, kill_process};

use crate::{Error, at, fetch, setup};

/// How long an engine may take to stop by itself. Every acknowledged insert is on disk, so killing it loses nothing.
pub const STOP_TIMEOUT: Duration = Duration::from_secs(5);

type Run = unsafe extern "C" fn(c_int, *const *const c_char) -> *mut c_void;
type ErrorOf = unsafe extern "C" fn(*mut c_void) -> *const c_char;

/// Runs the engine that is set up in `directory`, until standard input closes.
pub fn host(directory: &Path) -> Result<(), Error> {
    std::thread::spawn(die_with_parent);
    let library = fetch::library()?;
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    crate::write_guard::arm();
    std::env::set_current_dir(directory).map_err(at(directory))?;

    // The engine of a killed server may still be leaving.
    let lock = File::create("lock").map_err(at(directory))?;
    lock.lock().map_err(at(directory))?;

    let load = |cause: libloading::Error| {
        let detail = std::error::Error::source(&cause).map_or(cause.to_string(), |s| s.to_string());
        Error::Load(detail)
    };
    let arguments = setup::arguments(directory).map_err(|cause| Error::Start(cause.to_string()))?;
    let arguments: Vec<_> = arguments.iter().map(|argument| argument.as_ptr()).collect();
    // SAFETY: the signatures are those of chdb.h, the arguments outlive the call, and an error's text lives as long
    // as its result, which is never freed. Nor is the library unloaded, since its threads run on.
    unsafe {
        let library = Box::leak(Box::new(Library::new(&library).map_err(load)?));
        let run = library.get::<Run>("chdb_query_cmdline").map_err(load)?;
        let error_of = library.get::<ErrorOf>("chdb_result_error").map_err(load)?;
        let error = error_of(run(arguments.len() as c_int, arguments.as_ptr()));
        if !error.is_null() {
            return Err(Error::Start(CStr::from_ptr(error).to_string_lossy().into_owned()));
        }
    }
    Ok(())
}

/// The closed pipe stops the engine first. This is for one that hangs in starting or stopping.
fn die_with_parent() {
    let parent = getppid();
    while getppid() == parent {
        std::thread::sleep(Duration::from_millis(500));
    }
    std::thread::sleep(STOP_TIMEOUT);
    let _ = kill_process(getpid(), Signal::KILL);
}
