//! What happens to queries that ClickHouse never finishes.

use super::*;

impl ClickHouse {
    async fn until_running(&self, count: usize) {
        let sql = "SELECT count() FROM system.processes
                   WHERE current_database = currentDatabase() AND match(query, 'FROM (series|logs|spans) ')";
        let what = format!("{count} queries to be running");
        until(&what, async || self.run(sql).await.trim() == count.to_string()).await;
    }
}

#[tokio::test]
async fn a_stuck_query_holds_only_its_customers_slot_and_ends_with_its_connection_or_its_time() {
    let url = embedded_clickhouse::testing::database_url();
    let flags = [
        "--query-concurrency-per-customer=1",
        "--query-timeout-seconds=600",
        "--recent-max-bytes=0",
    ];
    let server = Server::builder().args(["--clickhouse-url", &url]).args(flags).start().await;
    server.register("a", "a", "127.0.0.1").await;
    server.register("b", "b", "127.0.0.2").await;
    let (a, b) =
        (Endpoint::ours(&server.api_of("a").await), Endpoint::ours(&server.api_of("b").await));
    // The writer starts only once every table is there.
    server.catch_up().await;

    let clickhouse = ClickHouse(url.parse().unwrap());
    for table in ["series", "logs", "spans"] {
        clickhouse.run(&format!("RENAME TABLE {table} TO stored_{table}")).await;
        let endless = format!(
            "CREATE VIEW {table} AS SELECT * FROM stored_{table} WHERE
             (SELECT sum(sleep(0.1)) FROM numbers(100000) SETTINGS max_block_size = 1) = 0"
        );
        clickhouse.run(&endless).await;
    }

    for path in [
        "/prometheus/api/v1/query?query=up",
        "/prometheus/api/v1/series?match[]=up",
        "/loki/api/v1/query_range?query={}",
        "/api/logs",
        "/tempo/api/search",
    ] {
        let client = a.client.clone();
        let stuck = tokio::spawn(async move { client.get(path).await });
        clickhouse.until_running(1).await;
        let waiting = a.post("query", &[("query", "1"), ("timeout", "0.2")]).await;
        assert!(waiting.status == 503 && waiting.text.contains(r#""timeout""#), "{waiting:?}");
        assert_eq!(b.number("vector(1)").await, Some(1.0));

        stuck.abort();
        clickhouse.until_running(0).await;
        assert_eq!(a.number("vector(1)").await, Some(1.0));
    }

    let late = a.post("query", &[("query", "up"), ("timeout", "1s")]).await;
    assert!(late.status == 503 && late.text.contains("ran out of time"), "{late:?}");
    clickhouse.until_running(0).await;
}

#[tokio::test]
async fn labels_count_against_a_querys_memory_in_a_head_and_in_clickhouse() {
    let server =
        Server::builder().args(["--query-max-bytes=2000000", "--recent-max-bytes=0"]).start().await;
    server.register(CLUSTER, CLUSTER, "127.0.0.1").await;
    let (ours, long) = (Endpoint::ours(&server.api), "x".repeat(2000));
    let series = |n: usize| {
        simulator::series(
            "wide",
            &[("n", &n.to_string()), ("long", &long)],
            &[(model::time::now_ms(), 1.0)],
        )
    };
    remote_write(&server.ingest_url, &Vec::from_iter((0..1500).map(series))).await;
    server.catch_up().await;
    for _ in ["in a head", "flushed"] {
        for (route, name) in [("series", "match[]"), ("query", "query")] {
            let reply = ours.get(route, &[(name, "wide")]).await;
            assert!(
                reply.status == 422 && reply.text.contains("bytes of memory"),
                "{:.300}",
                reply.text
            );
            assert!(ours.get(route, &[(name, r#"wide{n="7"}"#)]).await.text.contains(&long));
        }
        server.cli(&["flush"]);
    }
}
