//! Email and Teams, and what comes back from PagerDuty.

use std::process::Command;

use harness::{
    Certificate, Process, Reply, Server, Webhook, eventually, free_port, http_client, tools, until,
};
use model::time::{format, now_ms};
use reqwest::Method;
use serde_json::{Value, json};

use super::post_alert;
use crate::commands::in_repository;

const HOSTILE: &str = "<b>hot</b> [click](https://evil.example)\r\nBcc: x@evil.example";

#[tokio::test]
async fn pages_reach_email_and_teams_and_pagerduty_acknowledges() {
    let (certificate, port, hook) = (Certificate::generate(), free_port(), Webhook::start().await);
    let mut mail = Command::new(tools::smtp_python());
    mail.arg(in_repository("tests/clients/smtp_server.py"))
        .arg(port.to_string())
        .args([&certificate.cert, &certificate.key]);
    let mut mail = Process::spawn(mail.args(["mailer", "p@ss%41/word"]));
    let server =
        Server::builder().env("SSL_CERT_FILE", certificate.cert.to_str().unwrap()).start().await;
    mail.listening_on(port).await;
    let email = |to: &str, password: &str| {
        json!({
            "to": to, "auth_password": password, "headers": {"Subject": "{{ .CommonAnnotations.summary }}"}, "html": "<p>{{ .CommonAnnotations.summary }}</p>",
        })
    };
    let config = json!({
        "global": {"smtp_smarthost": format!("localhost:{port}"), "smtp_from": "Pager <pager@example.com>", "smtp_auth_username": "mailer"},
        "route": {"receiver": "all", "group_wait": "0s", "group_interval": "1s"},
        "receivers": [
            {
                "name": "all",
                "pagerduty_configs": [{"url": format!("{}/pagerduty", hook.url), "routing_key": "key", "severity": "{{ .CommonLabels.nothing }}"}],
                "msteamsv2_configs": [{"webhook_url": format!("{}/teams", hook.url)}],
                "email_configs": [email("a@example.com, {{ .CommonLabels.team }}@example.com", "p@ss%41/word"), email("b@example.com", "wrong")],
            },
            {"name": "ada", "kind": "webhook", "url": format!("{}/ada", hook.url), "person": "ada"},
        ],
    });
    server.api.post("/api/alerting-config", config).await;
    post_alert(&server.api, json!({"labels": {"alertname": "Hot", "team": "ml", "severity": "warning"}, "annotations": {"summary": HOSTILE}})).await;

    let message: Value = eventually("an email", async || {
        mail.output().lines().find_map(|line| serde_json::from_str(line).ok())
    })
    .await;
    assert_eq!(message["recipients"], json!(["a@example.com", "ml@example.com"]));
    assert_eq!(
        (&message["headers"]["subject"], &message["headers"]["bcc"]),
        (&json!(HOSTILE.replace("\r\n", "  ")), &Value::Null)
    );
    assert!(
        message["html"].as_str().unwrap().starts_with("<p>&lt;b&gt;hot")
            && message["plain"].as_str().unwrap().contains("/alerts/")
    );
    let failure = async || {
        server.api.get("/api/receivers/all.email-2").await["failure"]["cause"]
            .as_str()
            .map(str::to_owned)
    };
    assert_eq!(
        eventually("the wrong password to show", failure).await,
        "the mail server answered 535"
    );

    let at = |path: &'static str| {
        Vec::from_iter(
            hook.received()
                .into_iter()
                .filter(|request| request.path == path)
                .map(|request| request.json()),
        )
    };
    let card = eventually("a card", async || at("/teams").pop()).await["attachments"][0]["content"]
        .clone();
    assert!(
        card["body"].as_array().unwrap().iter().all(|block| block["type"] == "RichTextBlock"),
        "Markdown would follow the link"
    );
    assert!(card["body"][1]["inlines"][0]["text"].as_str().unwrap().contains("[click]"));

    let trigger = eventually("a trigger", async || at("/pagerduty").pop()).await;
    assert_eq!(trigger["payload"]["severity"], "warning");
    server.cli(&["receiver", "update", "all", "--secret", "shared"]);
    let acknowledge = async |secret: &str, at_ms: i64| {
        let event = json!({
            "event_type": "incident.acknowledged", "occurred_at": format(at_ms), "agent": {"summary": "Grace"},
            "data": {"incident_key": trigger["dedup_key"]},
        });
        let body = json!({"event": event}).to_string();
        let tag = ring::hmac::sign(
            &ring::hmac::Key::new(ring::hmac::HMAC_SHA256, secret.as_bytes()),
            body.as_bytes(),
        );
        let request =
            http_client().build().unwrap().post(format!("{}/api/pagerduty/all", server.api.url));
        Reply::of(
            request
                .header("x-pagerduty-signature", format!("v1=00,v1={}", hex::encode(tag)))
                .body(body),
        )
        .await
    };
    assert_eq!(acknowledge("guess", now_ms()).await.status, 401);
    assert_eq!(
        acknowledge("shared", now_ms() - 600_000).await.json()["acknowledged"],
        0,
        "it is about an earlier page"
    );
    assert_eq!(acknowledge("shared", now_ms()).await.json()["acknowledged"], 1);
    let alert = eventually("the acknowledgement", async || {
        server.api.items("/api/alerts?state=acknowledged").await.pop()
    })
    .await;
    assert_eq!(alert["annotations"]["acknowledged_by"], "Grace (PagerDuty, all)");
    let triggers =
        || at("/pagerduty").iter().filter(|event| event["event_action"] == "trigger").count();
    server.cli(&["alert", "unacknowledge", alert["id"].as_str().unwrap()]);
    until("a second page", async || triggers() == 2).await;

    post_alert(&server.api, json!({"labels": alert["labels"], "endsAt": format(now_ms() + 1_000)}))
        .await;
    until("its end to resolve it", async || {
        server.api.items("/api/alerts?state=resolved").await.len() == 1
    })
    .await;

    server.register("acme", "acme", "127.0.0.1").await;
    let id = super::fault(&server, "acme").await;
    server
        .api
        .call(
            Method::POST,
            &format!("/api/incidents/{id}/assign"),
            Some(json!({"assignee": "Ada"})),
        )
        .await
        .json();
    let told = eventually("the assignee to be told", async || at("/ada").pop()).await;
    assert_eq!(
        (&told["notification_reason"], &told["commonLabels"]["node"]),
        (&json!("assigned"), &json!("n"))
    );
    for (name, count) in [("Ada", 1), ("Ad", 0)] {
        assert_eq!(server.api.items(&format!("/api/incidents?assignee={name}")).await.len(), count);
    }
}
