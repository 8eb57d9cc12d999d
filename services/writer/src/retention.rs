//! Applies each customer's retention to what is stored already.

use std::time::{Duration, Instant};

use model::RetentionDays;
use telemetry_store::{RetentionTarget, Store};
use tenants::Tenants;

/// Rows under the old retention also come later: from the bus, a head, a restore or the dead letters.
const CHECK_INTERVAL: Duration = Duration::from_secs(10 * 60);
/// By then the gateways know of a change, and what they had accepted before is in ClickHouse or a head.
const SECOND_CHECK_AFTER: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct RetentionEnforcer {
    targets: Vec<RetentionTarget>,
    /// When to look next. `None` is at once.
    due: Option<Instant>,
    is_settled: bool,
}

impl RetentionEnforcer {
    /// Returns whether more work is due.
    pub async fn work(
        &mut self,
        store: &Store,
        tenants: &Tenants,
    ) -> Result<bool, Box<dyn std::error::Error + Send + Sync>> {
        // In this order, a reduction is never seen with the retention from before it.
        let (reductions, fleet) = (tenants.retention_reductions().await?, tenants.fleet().await?);
        let targets = Vec::from_iter(fleet.clusters().flat_map(|cluster| {
            let (customer, reductions) = (&cluster.customer, &reductions);
            model::Signal::ALL.map(|signal| RetentionTarget {
                cluster: cluster.key,
                signal,
                days: customer.retention.days(signal),
                may_shorten: reductions.contains(&(customer.id.clone(), signal)),
            })
        }));
        let is_change = |target: &RetentionTarget| {
            let known = self
                .targets
                .iter()
                .find(|it| (it.cluster, it.signal) == (target.cluster, target.signal));
            known.map_or(target.days != RetentionDays::default().get(), |known| known != target)
        };
        if self.targets != targets && targets.iter().any(is_change) {
            (self.due, self.is_settled) = (None, false);
            heads::directory::request_flush(tenants.db()).await?;
        }
        self.targets = targets;
        if self.due.is_some_and(|due| Instant::now() < due) {
            return Ok(false);
        }
        let has_moved = store.apply_retention(&self.targets).await?;
        metrics::gauge!("fleetwatch_store_changing_retention").set(u8::from(has_moved));
        if !has_moved {
            let was_settled = std::mem::replace(&mut self.is_settled, true);
            self.due = Some(
                Instant::now() + if was_settled { CHECK_INTERVAL } else { SECOND_CHECK_AFTER },
            );
        }
        Ok(has_moved)
    }
}
