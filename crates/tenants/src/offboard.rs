//! Starts and cancels an offboarding.

use db::{Db, Error, Result, Tx};
use model::time::now_ms;
use model::{ClusterSpec, ClusterState};

use crate::fleet_tx::FleetTx;
use crate::offboarding::{
    LeavingCluster, Offboarding, OffboardingRequest, OffboardingState, find, unfinished,
};
use crate::purge;

/// Retires the clusters, which stops admission and pages, and revokes their tokens and the customer's.
pub async fn start(db: &Db, actor: &str, request: &OffboardingRequest) -> Result<Offboarding> {
    let mut change = FleetTx::begin(db).await?;
    let id = change.tx.next_id("offboarding").await?;
    let mut plan = Offboarding::plan(id, actor, request, change.fleet())?;
    for other in unfinished(&mut change.tx).await? {
        if other.covers(&plan.customer, request.cluster.as_ref())
            || plan.covers(&other.customer, None)
        {
            return Err(other.conflict());
        }
    }
    let mut tx = set_states(&plan, change, actor, |_| ClusterState::Retired).await?;
    for token in purge::tokens_of(&plan, &mut tx).await? {
        let revoke =
            sqlx::query("UPDATE tokens SET revoked_ms = $1 WHERE id = $2 AND revoked_ms IS NULL");
        plan.tokens_revoked +=
            revoke.bind(now_ms()).bind(token).execute(&mut *tx).await?.rows_affected() as usize;
    }
    plan.save(&mut tx).await?;
    tx.audit(actor, "offboarding.start", &plan.subject(), &plan).await?;
    tx.commit().await?;
    Ok(plan)
}

/// The clusters go back to their earlier states. Revoked tokens stay revoked.
pub async fn cancel(db: &Db, actor: &str, id: i64) -> Result<Offboarding> {
    let mut change = FleetTx::begin(db).await?;
    let mut plan = find(&mut change.tx, id).await?;
    if plan.state != OffboardingState::Waiting {
        return Err(Error::Conflict(format!(
            "offboarding {id} cannot be cancelled: it is {}",
            plan.state
        )));
    }
    plan.state = OffboardingState::Cancelled;
    let mut tx = set_states(&plan, change, actor, |cluster| cluster.state_before).await?;
    plan.save(&mut tx).await?;
    tx.audit(actor, "offboarding.cancel", &plan.subject(), &plan).await?;
    tx.commit().await?;
    Ok(plan)
}

async fn set_states(
    plan: &Offboarding,
    mut change: FleetTx,
    actor: &str,
    state: impl Fn(&LeavingCluster) -> ClusterState,
) -> Result<Tx> {
    for leaving in &plan.clusters {
        if let Some(cluster) = change.fleet().cluster(leaving.id.as_str()) {
            change.put_cluster(ClusterSpec { state: state(leaving), ..cluster.spec.clone() })?;
        }
    }
    Ok(change.save(actor).await?.0)
}
