//! Finding the series that are too many, dropping them and deleting them.

use harness::eventually;
use model::time::{DAY_MS, HOUR_MS, MINUTE_MS, now_ms};
use serde_json::json;

use super::peers::{exported, import};
use super::*;

async fn push(server: &Server, name: &str, numbers: std::ops::Range<u32>) -> Reply {
    let lines = numbers.map(|n| format!("{name}{{n=\"{n}\"}} 1\n"));
    import(server, "/prometheus", String::from_iter(lines)).await
}

#[tokio::test(flavor = "multi_thread")]
async fn an_explosion_is_named_in_counts_alerts_and_refusals_and_a_rule_drops_it() {
    let (mut server, ours) = start_with_cluster().await;
    let change = async |server: &Server, patch| {
        server.api.call(Method::PATCH, "/api/customers/demo", Some(patch)).await
    };
    let yesterday = (0..30).map(|n| format!("steady{{n=\"{n}\"}} 1 {}\n", now_ms() - DAY_MS));
    import(&server, "/prometheus", String::from_iter(yesterday)).await.json();
    push(&server, "steady", 0..30).await.json();
    server.cli(&["flush"]);
    // These are only in the heads, and the others in both places.
    push(&server, "steady", 0..30).await.json();
    push(&server, "exploding", 20..45).await.json();
    server.catch_up().await;
    let counts = eventually("the gateways' count", async || {
        Some(ours.client.get("/api/cardinality?limit=2").await)
            .filter(|it| it["active_series"] == 55)
    });
    let expected = json!({
        "customer": "demo", "series": 55, "previous_series": 30,
        "active_series": 55, "active_series_limit": 10_000_000,
        "metrics": [
            {"name": "steady", "series": 30, "previous_series": 30},
            {"name": "exploding", "series": 25, "previous_series": 0},
        ],
        "labels": [
            {"name": "n", "values": 45, "previous_values": 30, "series": 55},
            {"name": "__name__", "values": 2, "previous_values": 1, "series": 55},
        ],
    });
    assert_eq!(counts.await, expected);
    let narrowed = [("match[]", r#"{n=~"2."}"#), ("focusLabel", "n"), ("topN", "1")];
    let status = ours.get("status/tsdb", &narrowed).await.json()["data"].take();
    assert_eq!(status["headStats"]["numSeries"], 20);
    assert_eq!(status["seriesCountByFocusLabelValue"], json!([{"name": "20", "value": 2}]));

    change(&server, json!({"limits": {"active_series": 55}})).await.json();
    let firing = async || {
        let alerts = ours.client.items("/api/alerts").await;
        Vec::from_iter(alerts.into_iter().filter(|alert| alert["state"] == "firing"))
    };
    until("both alerts", async || firing().await.len() == 2).await;
    let named = "Most series today: steady (30), exploding (25). Grown most since yesterday: exploding (+25)";
    assert!(firing().await.iter().all(|alert| alert.to_string().contains(named)));
    let refusal = eventually("the names in a refusal", async || {
        Some(push(&server, "late", 0..1).await.text).filter(|text| text.contains(named))
    });
    assert!(refusal.await.contains(r#"such as one of "late""#));

    let forged =
        json!({"metric_relabel_configs": [{"target_label": "customer", "replacement": "x"}]});
    assert_eq!(change(&server, forged).await.status, 400);
    let rules = json!([
        {"action": "drop", "source_labels": ["cluster", "__name__"], "regex": "demo;(late|DCGM.*)"},
        {"source_labels": ["cluster"], "regex": "demo()", "target_label": "customer$1", "replacement": "x"},
        {"target_label": "ruled", "replacement": "yes"},
    ]);
    change(&server, json!({"metric_relabel_configs": rules})).await.json();
    let all_are_taken = async |name, numbers: std::ops::Range<u32>| {
        [
            push(&server, name, numbers.clone()).await.status,
            push(&server, name, numbers).await.status,
        ] == [204; 2]
    };
    until("the rule to drop it", async || all_are_taken("late", 0..1).await).await;
    assert!(all_are_taken("DCGM_FI_DEV_GPU_TEMP", 0..1).await);
    // At the limit, a known series goes on under its new labels.
    until("a known series", async || push(&server, "steady", 0..1).await.status == 204).await;
    server.catch_up().await;
    assert_eq!(ours.number(r#"count(steady{ruled="yes",customer="demo"})"#).await, Some(1.0));
    assert_eq!(ours.number(r#"count({__name__=~"late|DCGM.*",ruled=""})"#).await, Some(1.0));

    server.process.stop().await;
    server.restart().await;
    assert_eq!(firing().await.len(), 2);
    change(&server, json!({"limits": {"active_series": null}})).await.json();
    until("both to resolve", async || firing().await.is_empty()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn deleted_samples_are_gone_from_every_table_and_stay_gone() {
    let (mut server, ours) = start_with_cluster().await;
    let (midnight_ms, recent_ms) = ((now_ms() / DAY_MS - 4) * DAY_MS, now_ms() - MINUTE_MS);
    let times = Vec::from_iter((0..3 * 1440).map(|minute| midnight_ms + minute * MINUTE_MS));
    let line = |name| json!({"metric": {"__name__": name}, "values": vec![1; times.len()], "timestamps": times});
    let histogram = json!({"metric": {"__name__": "gone", "kind": "histogram"}, "histograms": [{
        "timestamp": recent_ms, "count": 1, "sum": 1, "schema": 0, "zero_threshold": 0, "zero_count": 1,
        "positive_indexes": [], "positive_counts": [], "negative_indexes": [], "negative_counts": [], "custom_bounds": [],
    }]});
    let body = format!("{}\n{}\n{}\n{histogram}", line("cut"), line("gone"), line("kept"));
    import(&server, "", body).await.json();
    server.cli(&["flush"]);
    let rows = async |server: &Server, table: &str| {
        let count = server.clickhouse(&format!("SELECT count() FROM {table}")).await;
        Reply::of(count.body(" ")).await.text.trim().parse::<u32>().unwrap()
    };
    until("rollups", async || rows(&server, "rollups").await == 9).await;
    let in_head = format!("gone 1 {recent_ms} # {{trace_id=\"a\"}} 1\ngone{{new=\"1\"}} 1\n");
    import(&server, "/prometheus", in_head).await.json();

    let admin = Endpoint::ours(&server.api);
    let delete =
        async |params: &[(&str, &str)]| admin.post("admin/tsdb/delete_series", params).await;
    assert_eq!(ours.post("admin/tsdb/delete_series", &[("match[]", "gone")]).await.status, 403);
    assert_eq!(delete(&[("match[]", "kept"), ("dryrun", "true")]).await.status, 400);
    let counted = delete(&[("match[]", "kept"), ("dry_run", "true")]).await.json();
    assert_eq!(counted, json!({"status": "success", "data": {"series": 1}}));
    let [start, end] = [6, 54].map(|hours| seconds(midnight_ms + hours * HOUR_MS));
    let (period, whole) =
        ([("match[]", "cut"), ("start", &start), ("end", &end)], [("match[]", "gone")]);
    let (_, deleted) = tokio::join!(delete(&period), delete(&whole));
    assert_eq!((deleted.status, &deleted.json()["data"]["series"]), (200, &json!(3)));
    assert!(server.api.get("/api/audit").await.to_string().contains("series.delete"));
    assert_eq!([rows(&server, "histograms").await, rows(&server, "exemplars").await], [0, 0]);

    let check = async || {
        assert_eq!(exported(&ours.client, "gone").await, [Value::Null; 0]);
        assert_eq!(ours.query("gone").await, json!([]));
        assert_eq!(
            ours.get("label/__name__/values", &[]).await.json()["data"],
            json!(["cut", "kept"])
        );
        // Windows on whole hours may be answered from rollups.
        let end = seconds(midnight_ms + 3 * DAY_MS);
        for (name, count) in [("cut", "1439"), ("kept", "4320")] {
            let query = format!("count_over_time({name}[4d])");
            let found = ours.get("query", &[("query", &query), ("time", &end)]).await.json();
            assert_eq!(found["data"]["result"][0]["value"][1], count);
        }
    };
    check().await;
    server.process.stop().await;
    server.restart().await;
    server.catch_up().await;
    check().await;
    import(&server, "/prometheus", format!("gone 2 {recent_ms}")).await.json();
    server.catch_up().await;
    assert_eq!(ours.number("gone").await, Some(2.0));
}
