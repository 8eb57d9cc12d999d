use super::*;

pub async fn customers_change_only_their_own_files_within_limits(server: &Server) {
    let (staff, acme, bolt) =
        (&server.api, server.operator_of("acme").await, server.operator_of("bolt").await);
    let delete = async |api: &ApiClient, name: &str| {
        api.call(Method::DELETE, &format!("/api/rules/{name}"), None).await
    };
    let file = put_rules(&acme, "mine", ECC).await.json();
    assert_eq!(
        json!([file["name"], file["customer"], file["self_service"]]),
        json!(["acme.mine", "acme", true])
    );
    assert_eq!(acme.get("/api/rules/mine").await["text"], ECC);

    put_rules(staff, "acme.ours?customer=acme", ECC).await.json();
    for name in ["for-acme", "ours"] {
        assert_refused(put_rules(&acme, name, "groups: []").await, 403, "managed by staff");
        assert_refused(delete(&acme, name).await, 403, "managed by staff");
    }
    assert_refused(delete(&acme, "gpu-defaults").await, 404, "acme.gpu-defaults");
    assert_refused(delete(&bolt, "acme.mine").await, 404, "bolt.acme.mine");
    assert_refused(bolt.call(Method::GET, "/api/rules/acme.mine", None).await, 404, "not exist");
    assert_refused(put_rules(&bolt, "x?customer=acme", ECC).await, 404, "customer acme");
    assert_refused(preview(&bolt, "customer=acme", ECC).await, 404, "customer acme");
    assert_refused(preview(&bolt, "cluster=acme", ECC).await, 404, "cluster acme");
    let viewer = server.api_of("acme").await;
    assert_refused(put_rules(&viewer, "x", ECC).await, 403, "role operator");
    assert_refused(preview(&viewer, "", ECC).await, 403, "role operator");
    assert_refused(put_rules(staff, "acme.mine", "groups: []").await, 409, "managed by customer");

    let many = format!("groups: [{{name: g, rules: [{}]}}]", "{alert: A, expr: up},".repeat(250));
    assert_refused(put_rules(&acme, "many", &many).await, 400, "may have 250 rules");
    let names = Vec::from_iter((0..20).map(|index| format!("f{index}")));
    let files = Vec::from_iter(names.iter().map(|name| (name.as_str(), ECC)));
    assert_refused(apply(&acme, "", &files, json!({})).await, 400, "may have 20 rule files");
    assert_refused(put_rules(&acme, "x", &quick("")).await, 400, "between 10s and 1d");

    for (api, expected) in [(staff, &["acme.ours", "for-acme"][..]), (&acme, &["acme.mine"])] {
        let pruned = apply(api, "prune=true", &[], json!({"customer": "acme"})).await.json();
        let deleted = pruned["changes"].as_array().unwrap().iter().map(|change| &change["name"]);
        assert_eq!(Vec::from_iter(deleted), expected);
    }
}

pub async fn customers_rules_keep_to_their_rights(
    server: &Server,
    on_call: &Webhook,
    shipper: &Shipper,
) {
    let (staff, acme, start_ms) = (&server.api, server.operator_of("acme").await, now_ms());
    put_rules(staff, "secret", &quick("{alert: Secret, expr: watts}")).await.json();
    until("staff's ALERTS", async || {
        send(shipper, "watts", "a", 300.0).await;
        let query = [("query", "ALERTS{alertname='Secret',cluster='acme'}")];
        staff.get_with("/prometheus/api/v1/query", &query).await.json()["data"]["result"][0]
            .is_object()
    })
    .await;
    staff.patch("/api/customers/acme", json!({"limits": {"active_series": 1}})).await;
    let text = r#"
groups:
  - name: own
    interval: 10s
    rules:
      - record: copy
        expr: label_replace(watts, "n", "1", "", "") or label_replace(watts, "n", "2", "", "")
      - alert: Own
        expr: sum(watts)
        labels: {customer: bolt}
        annotations:
          summary: '{{ $value }} {{ query "watts{cluster=`bolt`} or ALERTS{alertname=`Secret`}" | len }}'
"#;
    put_rules(&acme, "own", text).await.json();
    let alert = first_alert(&acme, "Own").await;
    assert_eq!([&alert["labels"]["customer"], &alert["annotations"]["summary"]], ["acme", "300 0"]);
    until("the series limit", async || {
        let trouble = &rules_of(server, "acme.own").await[0]["troubles"][0]["error"];
        trouble.as_str().is_some_and(|cause| cause.contains("limit of 1 active_series"))
    })
    .await;
    let found = preview(&acme, &format!("start={}", format(start_ms)), text).await.json();
    assert_eq!(
        json!([found["alerts"][0]["annotations"]["summary"], found["pages"]]),
        json!(["300 0", []])
    );

    acme.call(Method::DELETE, "/api/rules/own", None).await.json();
    until("the resolution", async || alerts_named(&acme, "Own").await.is_empty()).await;
    let paged = |name| on_call.pages().iter().any(|page| page["labels"]["alertname"] == name);
    until("staff's own page", async || paged("Secret")).await;
    assert!(!paged("Own"));
}
