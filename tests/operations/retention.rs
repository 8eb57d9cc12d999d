use harness::{Server, until};
use model::time::{DAY_MS, now_ms};
use model::wire::Event;
use reqwest::Method;
use serde_json::json;
use simulator::{LogLine, series};

use super::shipper;
use crate::sender::{all_of, query, values};

/// How many samples, log lines and events can be read.
async fn stored(server: &Server, cluster: &str) -> [usize; 3] {
    let samples = query(&server.api, &format!(r#"aged{{cluster="{cluster}"}}[25d]"#)).await;
    let start = (now_ms() / 1000 - 25 * 86_400).to_string();
    let filter = [("cluster", cluster), ("start", &start), ("contains", "aged")];
    let lines = all_of(&server.api, "/api/logs", &filter).await;
    let lines = lines.iter().filter(|line| line["body"] == "aged").count();
    [
        samples.first().map_or(0, |series| values(series).len()),
        lines,
        all_of(&server.api, "/api/events", &filter).await.len(),
    ]
}

/// The retention classes that a cluster's rows of these tables are in.
async fn classes(server: &Server, tables: &str, condition: &str) -> String {
    let sql = format!(
        "SELECT toString(arraySort(groupUniqArray(retention_days))) FROM merge('fleetwatch', '^({tables})$') WHERE {condition}"
    );
    let reply = harness::Reply::of(server.clickhouse(&sql).await.header("content-length", 0)).await;
    assert_eq!(reply.status, 200, "{reply:?}");
    reply.text.trim().to_owned()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_longer_retention_keeps_what_is_stored_and_a_shorter_one_asks_before_it_deletes() {
    let mut server = Server::start().await;
    let times = [20, 10, 2].map(|days| now_ms() - days * DAY_MS);
    for (cluster, customer, address) in
        [("east", "acme", "127.0.0.1"), ("west", "zenith", "127.0.0.2")]
    {
        server.register(cluster, customer, address).await;
        let shipper = shipper(&server, cluster, address);
        shipper
            .metrics(&[series("aged", &[], &times.map(|time_ms| (time_ms, 1.0)))])
            .await
            .unwrap()
            .accepted()
            .unwrap();
        shipper
            .logs(&times.map(|time_ms| LogLine::pod("node", "space", "pod", time_ms, "aged")))
            .await
            .unwrap()
            .accepted()
            .unwrap();
        let event = |time_ms: i64| Event {
            uid: time_ms.to_string(),
            time_ns: time_ms * 1_000_000,
            message: "aged".into(),
            ..Default::default()
        };
        shipper.events(&times.map(event)).await.unwrap().accepted().unwrap();
    }
    server.catch_up().await;

    server
        .api
        .patch("/api/customers/acme", json!({"retention": {"metrics": 400, "logs": 400}}))
        .await;
    until("the rows to move", async || {
        assert_eq!(stored(&server, "east").await, [3, 3, 3], "a read saw the move");
        classes(&server, "series|chunks|rollups", "cluster = 1").await == "[400]"
            && classes(&server, "logs", "cluster = 1 AND NOT is_event").await == "[400]"
    })
    .await;
    assert_eq!(classes(&server, "log_streams", "cluster = 1").await, "[30,400]");
    assert_eq!(classes(&server, "series|chunks|logs|events", "cluster = 2").await, "[30]");

    let shorter = json!({"retention": {"logs": 7}});
    let refusal =
        server.api.call(Method::PATCH, "/api/customers/acme", Some(shorter.clone())).await;
    assert!(
        refusal.status == 409 && refusal.text.contains("deletes 2 log lines older than 7 days"),
        "{refusal:?}"
    );
    let error = server.cli_error(&["customer", "set-retention", "acme", "metrics", "7"]);
    assert!(error.contains("deletes 2 samples older than 7 days: add --yes"), "{error}");
    let file = server.write_file("fleet.yaml", "customers: [{id: acme}]");
    assert!(
        server.cli_error(&["cluster", "apply", &file]).contains("set-retention acme metrics 30")
    );

    server.api.patch("/api/customers/acme?confirm=true", shorter).await;
    server.cli(&["customer", "set-retention", "acme", "metrics", "7", "--yes"]);
    // A head keeps what it has just taken in for some minutes, however old it is.
    server.restart().await;
    until("the old records to go", async || stored(&server, "east").await == [1, 1, 3]).await;
    assert_eq!(stored(&server, "west").await, [3, 3, 3]);
}

#[tokio::test]
async fn a_shorter_retention_counts_what_only_a_head_holds() {
    let server = Server::start().await;
    server.register("east", "acme", "127.0.0.1").await;
    for (count, days) in [(1, 20), (2, 10)] {
        let old = series("aged", &[], &[(now_ms() - days * DAY_MS, 1.0)]);
        shipper(&server, "east", "127.0.0.1").metrics(&[old]).await.unwrap().accepted().unwrap();
        let shorter = Some(json!({"retention": {"metrics": 7}}));
        let error = match count {
            1 => server.cli_error(&["customer", "set-retention", "acme", "metrics", "7"]),
            _ => server.api.call(Method::PATCH, "/api/customers/acme", shorter).await.text,
        };
        assert!(error.contains(&format!("deletes {count} samples")), "{error}");
    }
}
