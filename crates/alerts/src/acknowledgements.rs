//! Taking an alert on, and giving it back.

use alert_routing::{ACKNOWLEDGED_BY, Audience, Receiver, TrackedAlert, fingerprint, payload};
use db::{Db, Error, Precondition, Result, outbox};
use faults::OperatorAction;
use model::time::SECOND_MS;
use model::{AlertState, ClusterSet};

use crate::state::{self, AlertView};

/// PagerDuty's times are in whole seconds, and by its own clock.
const CLOCK_SLACK_MS: i64 = 2 * SECOND_MS;

/// An acknowledgement stops its repeats and escalations, and taking one back pages again. For an incident's alert, this
/// is done to the incident. A customer may do it only to the alerts of its own rules.
pub async fn set_acknowledged(
    db: &Db,
    actor: &str,
    clusters: &ClusterSet,
    id: &str,
    is_taken: bool,
) -> Result<AlertView> {
    let scope = clusters.scope();
    let mut tracked = state::load(db, scope, id).await?;
    if !scope.is_staff() && !tracked.alert.self_service {
        return Err(Error::Forbidden(format!(
            "alert {id} is not of your own rules, so it is for staff to acknowledge"
        )));
    }
    if tracked.is_resolved() {
        return Err(Error::Conflict(format!("alert {id} has already resolved")));
    }
    let (state, step, action) = match is_taken {
        true => (AlertState::Acknowledged, OperatorAction::Acknowledge, "alert.acknowledge"),
        false => (AlertState::Firing, OperatorAction::Unacknowledge, "alert.unacknowledge"),
    };
    let alert = &mut tracked.alert;
    let is_news = std::mem::replace(&mut alert.state, state) != state;
    if is_news {
        alert.annotations.remove(ACKNOWLEDGED_BY);
        alert.annotations.extend(is_taken.then(|| (ACKNOWLEDGED_BY.into(), actor.into())));
        alert.page += u32::from(!is_taken);
    }
    if let Some(incident) = alert.incident {
        incidents::apply_action(db, actor, clusters, incident, step, &Precondition::None).await?;
    } else if is_news {
        let mut tx = db.begin().await?;
        outbox::push(&mut tx, alert).await?;
        tx.audit(actor, action, id, &alert.labels).await?;
        tx.commit().await?;
    }
    Ok(AlertView::new(tracked, scope))
}

/// Acknowledges the alerts that PagerDuty has under this key and had been sent by `at_ms`. Gives their number.
pub async fn acknowledge_in_pagerduty(
    db: &Db,
    actor: &str,
    clusters: &ClusterSet,
    (receiver, dedup_key): (&Receiver, &str),
    at_ms: i64,
) -> Result<usize> {
    let is_staff = Audience::of(receiver, &crate::config::routing(db).await?).is_staff();
    // One service has one webhook, however many receivers send to it.
    let mut alike = crate::routing_table::load_receivers(db.pool()).await?;
    alike.retain(|other| {
        other.routing_key == receiver.routing_key && other.customer == receiver.customer
    });
    let is_meant = |tracked: &TrackedAlert| {
        let was_sent = |Receiver { name, .. }: &Receiver| {
            tracked.group_at(name).is_some_and(|group| payload::dedup_key(&group.key) == dedup_key)
                && tracked.paged_ms(name).is_some_and(|paged_ms| paged_ms <= at_ms + CLOCK_SLACK_MS)
        };
        // A customer's acknowledgement must not stop our on-call's pages.
        tracked.alert.state == AlertState::Firing
            && (is_staff || tracked.alert.self_service)
            && alike.iter().any(was_sent)
    };
    let mut count = 0;
    for tracked in state::load_open(db).await?.into_iter().filter(is_meant) {
        match set_acknowledged(db, actor, clusters, &fingerprint(&tracked.alert.key), true).await {
            Err(Error::Conflict(_)) => {}
            outcome => count += outcome.map(|_| 1)?,
        }
    }
    Ok(count)
}
