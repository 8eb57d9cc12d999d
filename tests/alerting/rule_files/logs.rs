use simulator::LogLine;

use super::*;

const LOKI: &str = r#"
namespace: apps
groups:
  - name: api
    interval: 1s
    rules:
      - alert: LogsGone
        expr: absent_over_time({k8s_namespace_name="shop"}[2m])
      - record: shop:errors
        expr: sum(count_over_time({k8s_namespace_name="shop"} |= "error" [2m]))
      - alert: Errors
        expr: sum by (code) (count_over_time({k8s_namespace_name="shop"} |= "error" | logfmt [2m])) > 1
        annotations:
          summary: "{{ $value }} of code {{ $labels.code }}"
  - name: metrics
    interval: 1s
    rules:
      - alert: Recorded
        expr: shop:errors == 2
"#;

/// The cluster sends no metrics.
pub async fn rules_read_logs_at_the_time_of_the_newest_line(server: &Server, shipper: &Shipper) {
    let (api, start_ms) = (&server.api, now_ms() - 60 * MINUTE_MS);
    let ship = async |lines: &[(i64, &str, &str)]| {
        let lines = lines.iter().map(|(minute, namespace, text)| {
            LogLine::pod("n", namespace, "p", start_ms + minute * MINUTE_MS, text)
        });
        shipper.logs(&Vec::from_iter(lines)).await.unwrap().accepted().unwrap();
    };
    put_rules(api, "loki?customer=logger", LOKI).await.json();
    ship(&[(1, "shop", "level=error code=7"), (2, "shop", "level=error code=7")]).await;
    let alert = first_alert(api, "Errors").await;
    assert_eq!(
        alert["labels"],
        json!({"alertname": "Errors", "code": "7", "customer": "logger", "cluster": "logger"})
    );
    assert_eq!(alert["annotations"]["summary"], "2 of code 7");
    first_alert(api, "Recorded").await;
    assert!(alerts_named(api, "LogsGone").await.is_empty());
    assert_eq!(api.get("/api/rules/loki").await["groups"][0]["waiting_for"], json!([]));

    ship(&[(20, "other", "fine")]).await;
    first_alert(api, "LogsGone").await;
    until("the resolution", async || alerts_named(api, "Errors").await.is_empty()).await;

    let range = format!("start={}&end={}", format(start_ms), format(start_ms + 25 * MINUTE_MS));
    let found = preview(api, &range, &LOKI.replace("1s", "1m")).await.json();
    let minute = |time: &Value| Some((parse(time.as_str()?).unwrap() - start_ms) / MINUTE_MS);
    let alerts = found["alerts"].as_array().unwrap().iter().map(|one| {
        (
            one["labels"]["alertname"].as_str().unwrap(),
            minute(&one["starts_at"]),
            minute(&one["ends_at"]),
        )
    });
    assert_eq!(
        Vec::from_iter(alerts),
        [
            ("Errors", Some(2), Some(3)),
            ("Recorded", Some(2), Some(3)),
            ("LogsGone", Some(20), None)
        ]
    );
    assert_eq!(found["troubles"], json!([]));
    api.call(Method::DELETE, "/api/rules/loki", None).await.json();
}
