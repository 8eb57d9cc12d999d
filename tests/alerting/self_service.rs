//! What a customer's operator sets up reaches neither staff nor private addresses.

use harness::{Server, Webhook, eventually, until};
use reqwest::Method;
use serde_json::json;

use super::{page_at_once, post_alert};

#[tokio::test]
async fn a_customers_receivers_reach_only_allowed_addresses_and_its_silences_only_them() {
    let (mut server, theirs, elsewhere) =
        (Server::start().await, Webhook::start().await, Webhook::start().await);
    let on_call = server.on_call().await;
    page_at_once(&server.api).await;
    server.register("acme", "acme", "127.0.0.1").await;
    let customer = server.operator_of("acme").await;
    let add = async |name: &str, url: &str| {
        customer
            .call(
                Method::POST,
                "/api/receivers",
                Some(json!({"name": name, "kind": "webhook", "url": url})),
            )
            .await
    };
    let refused = add("direct", &theirs.url).await;
    assert!(refused.status == 400 && refused.text.contains("public address"), "{refused:?}");
    let by_name = theirs.url.replace("127.0.0.1", "localhost");
    assert_eq!(add("hook", &by_name).await.json()["name"], "acme.hook");
    let mail = json!({"name": "mail", "kind": "email", "url": by_name.replace("http", "smtp"), "email": {"from": "a@example.com", "to": ["b@example.com"]}});
    customer.post("/api/receivers", mail).await;
    for change in
        [json!({"default": true}), json!({"customer": "other"}), json!({"url": theirs.url})]
    {
        assert_eq!(
            customer.call(Method::PATCH, "/api/receivers/hook", Some(change)).await.status,
            400
        );
    }

    post_alert(
        &customer,
        json!({"labels": {"alertname": "Own", "severity": "critical", "customer": "other"}}),
    )
    .await;
    let failure = async |name: &str, cause: &str| {
        let view = async || customer.get(&format!("/api/receivers/{name}")).await;
        until(cause, async || {
            view().await["failure"]["cause"].as_str().is_some_and(|said| said.contains(cause))
        })
        .await;
    };
    failure("hook", "public address").await;
    failure("mail", "public address").await;
    assert!(
        theirs.received().is_empty()
            && server.api.items("/api/alerts?undelivered=true").await.is_empty()
    );
    assert_eq!(customer.call(Method::DELETE, "/api/receivers/mail", None).await.status, 204);

    theirs.answer_with(307, &[("location", &elsewhere.url)]);
    server.restart_with(&["--customer-receiver-ranges=127.0.0.1"]).await;
    failure("hook", "redirects are not followed").await;
    theirs.answer_with(200, &[]);
    customer.patch("/api/receivers/hook", json!({})).await;
    assert_eq!(theirs.wait_for_pages(1).await[0]["labels"]["customer"], "acme");

    customer.post("/api/silences", json!({"matchers": ["cluster=acme"], "duration": "1h"})).await;
    super::fault(&server, "acme").await;
    assert_eq!(on_call.wait_for_pages(1).await[0]["labels"]["alertname"], "Incident");
    let alert =
        eventually("its alert", async || customer.items("/api/alerts?cluster=acme").await.pop())
            .await;
    assert_eq!(alert["muted_by"], "silence 1");
    let acknowledge = format!("/api/alerts/{}/acknowledge", alert["id"].as_str().unwrap());
    assert_eq!(customer.call(Method::POST, &acknowledge, None).await.status, 403);
    assert_eq!(
        (on_call.pages().len(), theirs.pages().len(), elsewhere.received().len()),
        (1, 1, 0)
    );
}
