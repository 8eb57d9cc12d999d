use simulator::LogLine;

use super::*;

const GLOBAL: &str = r#"
groups:
  - name: fleet
    interval: 1s
    labels:
      evaluation_scope: global
    rules:
      - alert: Total
        expr: sum(watts) == 400
      - alert: Share
        expr: sum by (customer, cluster) (watts) / scalar(sum(watts)) == 0.75
      - alert: Lines
        expr: sum(count_over_time({k8s_namespace_name="global"} |= "oom" [5m])) == 2
"#;

pub async fn a_global_group_sees_all_clusters_and_tells_only_staff(
    server: &Server,
    shippers: [&Shipper; 2],
) {
    let (api, start_ms) = (&server.api, now_ms());
    for (shipper, watts) in shippers.into_iter().zip([300.0, 100.0]) {
        send(shipper, "watts", "a", watts).await;
        let line = LogLine::pod("n", "global", "p", now_ms(), "oom");
        shipper.logs(&[line]).await.unwrap().accepted().unwrap();
    }
    put_rules(api, "global", GLOBAL).await.json();
    for name in ["Total", "Lines"] {
        assert_eq!(first_alert(api, name).await["labels"], json!({"alertname": name}));
    }
    assert_eq!(
        first_alert(api, "Share").await["labels"],
        json!({"alertname": "Share", "customer": "acme", "cluster": "acme"})
    );
    let group = &api.get("/api/rules/global").await["groups"][0];
    assert_eq!(
        (&group["rules"][1]["firing"], &group["waiting_for"]),
        (&json!(1), &json!(["logger"]))
    );
    let customer = server.api_of("acme").await;
    for path in
        ["/api/alerts", "/api/rules", "/prometheus/api/v1/alerts", "/prometheus/api/v1/rules"]
    {
        assert!(!customer.get(path).await.to_string().contains("Share"), "{path}");
    }
    until("the preview", async || {
        let found = preview(api, &format!("start={}", format(start_ms)), GLOBAL).await.json();
        found["alerts"].as_array().unwrap().len() == 3
    })
    .await;

    api.call(Method::DELETE, "/api/rules/global", None).await.json();
    until("the resolution", async || alerts_named(api, "Total").await.is_empty()).await;
}
