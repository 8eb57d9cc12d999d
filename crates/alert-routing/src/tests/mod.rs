mod audiences;
mod config;
mod failures;
mod payloads;
mod self_service;
mod time_intervals;
mod timeline;
mod timelines;

use model::time::{SECOND_MS, Time};
use model::{Alert, AlertState, Labels};
use serde_json::{Value, json};

use crate::Receiver;

/// Labels are written `name=value name=value`.
fn labels(text: &str) -> Labels {
    Labels::new(text.split_whitespace().map(|pair| pair.split_once('=').unwrap()))
}

fn rule_alert(key: &str, more_labels: &str) -> Alert {
    Alert {
        key: key.into(),
        state: AlertState::Firing,
        labels: labels(&format!(
            "alertname=Hot customer=acme cluster=a severity=warning node={key} {more_labels}"
        )),
        annotations: [("summary".into(), format!("{key} is hot"))].into(),
        starts_at: Time(SECOND_MS),
        ends_at: None,
        urgent: false,
        page: 1,
        incident: None,
        path: format!("/alerts/{key}"),
        staff_only: false,
        self_service: false,
        members: Vec::new(),
    }
}

fn incident(key: &str, more_labels: &str) -> Alert {
    Alert {
        incident: Some(1),
        ..rule_alert(key, &format!("alertname=Xid severity=critical {more_labels}"))
    }
}

fn with_state(state: AlertState, alert: &Alert) -> Alert {
    Alert { state, ..alert.clone() }
}

fn receiver(name: &str, settings: Value) -> Receiver {
    let mut document = json!({"name": name, "kind": "webhook", "url": "http://receiver.invalid"});
    document.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    serde_json::from_value(document).unwrap()
}
