//! The gateway's view of the fleet. Each request waits for a read that began after it arrived, so a change applies to
//! the next request. Requests share reads, and the last view serves while the control database is slow or down.

use std::sync::Arc;
use std::time::{Duration, Instant};

use model::Fleet;
use tenants::Tenants;
use tokio::sync::{Notify, watch};

const TIMEOUT: Duration = Duration::from_millis(500);
const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Allowlist {
    view: watch::Sender<View>,
    wanted: Notify,
}

#[derive(Default)]
struct View {
    fleet: Option<Arc<Fleet>>,
    read_began: Option<Instant>,
    failing: bool,
}

impl Allowlist {
    /// `None` until the first read has succeeded.
    pub async fn current(&self) -> Option<Arc<Fleet>> {
        let arrived = Some(Instant::now());
        self.wanted.notify_one();
        let mut view = self.view.subscribe();
        let fresh = view.wait_for(|view| view.failing || view.read_began >= arrived);
        drop(tokio::time::timeout(TIMEOUT, fresh).await);
        self.last()
    }

    pub fn last(&self) -> Option<Arc<Fleet>> {
        self.view.borrow().fleet.clone()
    }

    /// Never returns.
    pub async fn follow(&self, tenants: &Tenants) {
        loop {
            let read_began = Some(Instant::now());
            match tenants.fleet().await {
                Ok(fleet) => {
                    self.view.send_replace(View { fleet: Some(fleet), read_began, failing: false });
                    let _ = tokio::time::timeout(RETRY_AFTER, self.wanted.notified()).await;
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot read the allowlist");
                    self.view.send_modify(|view| view.failing = true);
                    tokio::time::sleep(RETRY_AFTER).await;
                }
            }
        }
    }
}
