use model::Alert;
use model::AlertState::{self, Acknowledged, Firing, Resolved};
use serde_json::{Value, json};

use super::{incident, receiver, rule_alert, with_state};
use crate::{Group, Notification, NotificationReason, payload};

fn bodies(
    settings: Value,
    reason: NotificationReason,
    before: Option<AlertState>,
    alerts: Vec<Alert>,
) -> Vec<Value> {
    let group = Group::alone(&alerts[0]);
    let notification = Notification { receiver: "r".into(), group, reason, alerts, before };
    payload::bodies(
        &notification,
        &receiver("r", settings),
        &crate::Routing::default(),
        "https://watch.invalid/",
        60_000,
    )
}

fn huge_alerts() -> Vec<Alert> {
    let text = "é<\u{1}".repeat(2_000);
    let annotations = ["summary", "description", "blocks", "next_step", "runbook_url"]
        .map(|name| (name.into(), text.clone()));
    let alert = Alert {
        annotations: annotations.into(),
        ..rule_alert("big", &format!("pod={text} node={text}"))
    };
    vec![alert; 60]
}

#[test]
fn a_page_says_what_broke_whose_it_is_what_it_blocks_and_what_to_do() {
    let mut alert = incident("gpu-7", "gpu=3");
    alert.annotations.extend([
        ("blocks".into(), "8 GPUs of train-0".into()),
        ("next_step".into(), "Reboot it".into()),
    ]);
    for kind in ["webhook", "slack", "pagerduty", "alertmanager"] {
        let body =
            bodies(json!({"kind": kind}), NotificationReason::Firing, None, vec![alert.clone()])[0]
                .to_string();
        for part in [
            "gpu-7 is hot",
            "acme",
            "8 GPUs of train-0",
            "Reboot it",
            "https://watch.invalid/alerts/gpu-7",
        ] {
            assert!(body.contains(part), "{kind} lacks {part}: {body}");
        }
    }
}

#[test]
fn customers_text_stays_text_in_slack() {
    let mut alert = rule_alert("a", "pod=<!channel>&<https://evil.invalid|click>");
    alert.annotations.insert("summary".into(), "<@U1> @here *bold*".into());
    let message =
        &bodies(json!({"kind": "slack"}), NotificationReason::Firing, None, vec![alert])[0];
    assert_eq!(message.to_string().matches('<').count(), 1, "only our own link: {message}");
    assert_eq!(message["mrkdwn"], false);
    let section = &message["blocks"][1]["text"];
    assert_eq!(section["type"], "plain_text");
    assert!(section["text"].as_str().unwrap().contains("pod &lt;!channel&gt;&amp;&lt;https"));
}

#[test]
fn huge_groups_keep_to_each_services_limits() {
    let length = |text: &Value| text.as_str().map_or(0, str::len);
    let slack =
        &bodies(json!({"kind": "slack"}), NotificationReason::Firing, None, huge_alerts())[0];
    let blocks = slack["blocks"].as_array().unwrap();
    assert!(blocks.len() <= 50 && length(&blocks[0]["text"]["text"]) <= 150);
    assert!(blocks.iter().all(|block| length(&block["text"]["text"]) <= 3_000));
    assert!(slack["blocks"].to_string().len() <= 10_000);
    assert_eq!(
        blocks.last().unwrap()["elements"][0]["text"],
        format!("and {} more alerts", 60 - (blocks.len() - 2) / 2)
    );

    let event =
        &bodies(json!({"kind": "pagerduty"}), NotificationReason::Firing, None, huge_alerts())[0];
    assert!((1..=1_024).contains(&length(&event["payload"]["summary"])));
    assert!(length(&event["dedup_key"]) <= 255 && event.to_string().len() < 512_000);

    let many = vec![rule_alert("a", ""); 501];
    assert_eq!(
        bodies(json!({}), NotificationReason::Firing, None, many.clone())[0]["truncatedAlerts"],
        1
    );
    assert_eq!(
        bodies(json!({"kind": "alertmanager"}), NotificationReason::Firing, None, many).len(),
        2
    );
}

#[test]
fn pagerduty_follows_the_group_under_one_key_and_is_woken_again_by_each_new_page() {
    let mut keys = Vec::new();
    for (reason, before, states, actions) in [
        (NotificationReason::Firing, None, &[Firing][..], &["trigger"][..]),
        (NotificationReason::Firing, Some(Firing), &[Firing], &["resolve", "trigger"]),
        (NotificationReason::Acknowledged, Some(Firing), &[Firing, Acknowledged], &[]),
        (NotificationReason::Acknowledged, Some(Firing), &[Acknowledged], &["acknowledge"]),
        (NotificationReason::Firing, Some(Acknowledged), &[Firing], &["resolve", "trigger"]),
        (NotificationReason::Resolved, Some(Firing), &[Firing, Resolved], &[]),
        (NotificationReason::Resolved, Some(Firing), &[Resolved], &["resolve"]),
    ] {
        let alerts = states.iter().map(|state| with_state(*state, &incident("one", ""))).collect();
        let events = bodies(json!({"kind": "pagerduty"}), reason, before, alerts);
        assert_eq!(events.iter().map(|event| &event["event_action"]).collect::<Vec<_>>(), actions);
        keys.extend(events.into_iter().map(|event| event["dedup_key"].clone()));
    }
    assert!(keys.iter().all(|key| key.is_string() && *key == keys[0]));
}

#[test]
fn pagerduty_gets_a_severity_in_any_letter_case() {
    let alerts = vec![rule_alert("hot", "severity=Critical")];
    let events = bodies(json!({"kind": "pagerduty"}), NotificationReason::Firing, None, alerts);
    assert_eq!(events[0]["payload"]["severity"], "critical");
}

#[test]
fn a_webhook_hears_of_no_acknowledgement_and_of_resolutions_only_if_it_wants_to() {
    let alert = |state| vec![with_state(state, &incident("one", ""))];
    assert!(
        bodies(json!({}), NotificationReason::Acknowledged, Some(Firing), alert(Acknowledged))
            .is_empty()
    );
    assert!(
        bodies(
            json!({"send_resolved": false}),
            NotificationReason::Resolved,
            Some(Firing),
            alert(Resolved)
        )
        .is_empty()
    );
    assert_eq!(
        bodies(json!({}), NotificationReason::Resolved, Some(Firing), alert(Resolved))[0]["status"],
        "resolved"
    );
}

#[test]
fn a_template_keeps_customers_text_text_and_its_failure_loses_no_page() {
    let slack = |text: &str| {
        let settings = json!({"kind": "slack", "templates": {"text": text}});
        let alerts = vec![super::rule_alert("a", "pod=<!channel>")];
        bodies(settings, NotificationReason::Firing, None, alerts)[0]["attachments"][0].clone()
    };
    assert_eq!(
        slack("<!here> {{ .CommonLabels.pod }}{{ .CommonLabels.absent }}")["text"],
        "<!here> &lt;!channel&gt;"
    );
    assert_eq!(
        slack(r#"{{ template "slack.default.title" . }}"#)["text"],
        "Firing: [acme/a] a is hot"
    );
    for (template, expected) in [
        (
            r#"{{ eq .CommonLabels.pod "<!channel>" }} {{ len .CommonLabels.pod }} {{ .CommonLabels.pod | safeHtml }}"#,
            "true 10 <!channel>",
        ),
        (
            r#"{{ printf "<%s|%s>" .ExternalURL .CommonLabels.pod }}"#,
            "<https://watch.invalid|&lt;!channel&gt;>",
        ),
        (
            r#"{{ range .Alerts }}{{ (.StartsAt.Add 28800e9).Format "15:04" }} {{ now.Sub .StartsAt }}{{ end }}"#,
            "08:00 59s",
        ),
        ("{{ range .Alerts }}{{ .StartsAt | since | humanizeDuration }}{{ end }}", "59s"),
    ] {
        assert_eq!(slack(template)["text"], expected, "{}", slack(template));
    }
    let endless =
        r#"{{ define "a" }}{{ template "a" }}{{ template "a" }}{{ end }}{{ template "a" }}"#;
    for broken in ["{{ index .Alerts 5 }}", endless] {
        let sent = slack(broken);
        assert!(
            sent["text"].as_str().unwrap().contains("a is hot")
                && sent["footer"].as_str().unwrap().contains("failed"),
            "{sent}"
        );
    }
}
