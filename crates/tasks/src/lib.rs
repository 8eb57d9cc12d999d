//! Keeps long computations off the async threads, and notices a loop that is stuck.

pub mod watchdog;

use tokio::runtime::{Handle, RuntimeFlavor};

/// Runs `work` on the blocking pool. A panic in it is the caller's.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and drops this task next.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// For work that borrows. It runs on this thread, after the thread's other tasks have moved to another.
pub fn block_in_place<T>(work: impl FnOnce() -> T) -> T {
    match Handle::current().runtime_flavor() {
        RuntimeFlavor::CurrentThread => work(),
        _ => tokio::task::block_in_place(work),
    }
}
