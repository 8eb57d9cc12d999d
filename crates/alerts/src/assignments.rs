//! Tells a person, through the receivers that are theirs, of an incident that was assigned to them.

use alert_routing::{Group, Notification, NotificationReason};
use db::{Db, Result};
use faults::Incident;
use model::{Alert, AlertState, CLUSTER_LABEL, CUSTOMER_LABEL, Labels};

use crate::{delivery_queue, routing_table};

pub async fn notify_assignee(
    db: &Db,
    actor: &str,
    incident: &Incident,
    external_url: &str,
    now_ms: i64,
) -> Result<()> {
    let Some(assignee) =
        incident.assignee.as_ref().filter(|assignee| !assignee.eq_ignore_ascii_case(actor))
    else {
        return Ok(());
    };
    let (id, verdict) = (incident.id, &incident.verdict);
    let alert = Alert {
        key: format!("incident/{id}"),
        state: AlertState::Firing,
        labels: Labels::new([
            ("alertname", "IncidentAssigned"),
            ("assignee", assignee),
            ("incident", &id.to_string()),
            ("node", verdict.node.as_deref().unwrap_or_default()),
            ("severity", &verdict.severity.to_string()),
            (CUSTOMER_LABEL, incident.customer.as_ref().map_or("", |id| id.as_str())),
            (CLUSTER_LABEL, incident.cluster.as_ref().map_or("", |id| id.as_str())),
        ]),
        annotations: [
            ("summary".into(), verdict.summary.clone()),
            ("description".into(), format!("{actor} has assigned incident {id} to {assignee}.")),
            ("next_step".into(), verdict.next_step.clone()),
        ]
        .into(),
        starts_at: verdict.first_seen_at,
        ends_at: None,
        urgent: false,
        page: 1,
        incident: Some(id),
        path: format!("/incidents/{id}"),
        staff_only: true,
        self_service: false,
        members: Vec::new(),
    };
    let mut tx = db.begin().await?;
    let routing = routing_table::load(&mut *tx).await?;
    for receiver in routing_table::load_receivers(&mut *tx).await? {
        if receiver.person.as_ref().is_some_and(|person| person.eq_ignore_ascii_case(assignee)) {
            let notification = Notification {
                receiver: receiver.name.clone(),
                group: Group { key: format!("assigned/{id}"), labels: alert.labels.clone() },
                reason: NotificationReason::Assigned,
                alerts: vec![alert.clone()],
                before: None,
            };
            delivery_queue::enqueue_notification(
                &mut tx,
                &notification,
                (&receiver, &routing),
                external_url,
                now_ms,
            )
            .await?;
        }
    }
    tx.commit().await
}
