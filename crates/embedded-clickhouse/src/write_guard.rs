//! Ends the engine when the disk refuses a write.
//!
//! Unlike a ClickHouse server, the library drops the error of `write` (in `WriteBufferFromFileDescriptor::nextImpl`).
//! On a full disk it would acknowledge an insert of empty files, or replace good parts with an empty merge. The dynamic
//! linker gives it this `write` in place of glibc's. What a killed engine had not finished is discarded as it starts.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::io::Errno;
use rustix::process::{Signal, getpid, kill_process};

const STDERR: c_int = 2;
const DISK_ERRORS: [Errno; 5] = [Errno::NOSPC, Errno::DQUOT, Errno::FBIG, Errno::IO, Errno::ROFS];

/// The binary's other processes handle their own errors.
static ARMED: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    /// glibc's other name for its `write`.
    fn __write(fd: c_int, bytes: *const c_void, count: usize) -> isize;
}

pub fn arm() {
    ARMED.store(true, Ordering::Relaxed);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn write(fd: c_int, bytes: *const c_void, count: usize) -> isize {
    // SAFETY: the caller's arguments go on unchanged, to a function with the same contract.
    let written = unsafe { __write(fd, bytes, count) };
    if written < 0 && fd > STDERR && ARMED.load(Ordering::Relaxed) {
        let error = std::io::Error::last_os_error();
        if Errno::from_io_error(&error).is_some_and(|errno| DISK_ERRORS.contains(&errno)) {
            let message = format!("stopping, since a write to disk failed: {error}\n");
            // SAFETY: the pointer and the length are those of `message`.
            unsafe { __write(STDERR, message.as_ptr().cast(), message.len()) };
            let _ = kill_process(getpid(), Signal::KILL);
        }
    }
    written
}
