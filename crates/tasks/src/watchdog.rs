//! A loop that works, polls or retries is woken all the time. One that waits for an answer that never comes, or
//! computes without end, is not. `/healthz` reports those.

use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use tokio::time::Instant;

/// Longer than any one call to a store may take.
const LIMIT: Duration = Duration::from_secs(150);

static LOOPS: Mutex<Vec<Weak<Watched>>> = Mutex::new(Vec::new());

struct Watched {
    name: String,
    /// When it was last woken, and the waker of its task.
    state: Mutex<(Instant, Waker)>,
}

impl Wake for Watched {
    fn wake(self: Arc<Self>) {
        let mut state = lock(&self.state);
        state.0 = Instant::now();
        state.1.wake_by_ref();
    }
}

/// Takes a loop off the list, though a timer or a socket may still hold its waker.
struct Registration(Arc<Watched>);

impl Drop for Registration {
    fn drop(&mut self) {
        lock(&LOOPS).retain(|other| other.as_ptr() != Arc::as_ptr(&self.0));
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs a loop that wakes at least once a minute while all is well.
pub async fn watch<F: Future>(name: impl Into<String>, work: F) -> F::Output {
    let state = Mutex::new((Instant::now(), Waker::noop().clone()));
    let watched = Registration(Arc::new(Watched { name: name.into(), state }));
    lock(&LOOPS).push(Arc::downgrade(&watched.0));
    // Its own waker tells its progress from that of the futures that it is joined with.
    let (waker, mut work) = (Waker::from(watched.0.clone()), pin!(work));
    std::future::poll_fn(|task| {
        lock(&watched.0.state).1.clone_from(task.waker());
        work.as_mut().poll(&mut Context::from_waker(&waker))
    })
    .await
}

/// The names of the loops that are stuck now.
pub fn stuck() -> Vec<String> {
    let loops: Vec<_> = lock(&LOOPS).iter().filter_map(Weak::upgrade).collect();
    let is_stuck = |one: &&Arc<Watched>| lock(&one.state).0.elapsed() > LIMIT;
    loops.iter().filter(is_stuck).map(|one| one.name.clone()).collect()
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_loop_is_stuck_even_beside_a_busy_one_in_its_task_and_only_while_it_runs() {
        let busy = watch("busy", async {
            loop {
                sleep(Duration::from_secs(1)).await;
            }
        });
        let task = tokio::spawn(async { tokio::join!(busy, watch("silent", sleep(LIMIT * 9))) });
        sleep(LIMIT / 2).await;
        assert!(stuck().is_empty());
        sleep(LIMIT).await;
        assert_eq!(stuck(), ["silent"]);
        task.abort();
        sleep(Duration::from_secs(1)).await;
        assert!(stuck().is_empty());
    }
}
