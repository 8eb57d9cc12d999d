//! The routes as Grafana and promtool call them.

use model::time::now_ms;
use serde_json::json;

use super::*;

#[tokio::test]
async fn grafana_and_promtool_get_the_answers_and_errors_that_they_expect() {
    let (server, ours) = start_with_cluster().await;
    let now_ms = now_ms() / 1000 * 1000;
    let points = |value| [(now_ms - 20_000, value), (now_ms - 10_000, value + 1.0)];
    let series = [
        simulator::series("gpu.temperature", &[("k8s.pod", "a\"\n</script>")], &points(60.5)),
        simulator::series("up", &[("job", "a")], &points(0.0)),
        simulator::series("up", &[("job", "b")], &points(0.0)),
    ];
    remote_write(&server.ingest_url, &series).await;
    server.catch_up().await;

    let health = [("query", "1+1"), ("time", "4")];
    for reply in [ours.get("query", &health).await, ours.post("query", &health).await] {
        assert_eq!(
            reply.text,
            r#"{"status":"success","data":{"resultType":"scalar","result":[4,"2"]}}"#
        );
    }
    assert!(
        ours.get("status/buildinfo", &[]).await.json()["data"]["version"]
            .as_str()
            .unwrap()
            .starts_with("3.")
    );
    let values =
        ours.get("label/U__k8s_2e_pod/values", &[("match[]", r#"{"gpu.temperature"}"#)]).await;
    assert_eq!(values.json()["data"], json!(["a\"\n</script>"]));
    assert_eq!(ours.number(r#"max by ("k8s.pod") ({"gpu.temperature"})"#).await, Some(61.5));
    assert_eq!(ours.post("query_exemplars", &[("query", "1")]).await.json()["data"], json!([]));

    let cut = ours.post("query", &[("query", "up"), ("limit", "1")]).await.json();
    assert_eq!(cut["data"]["result"].as_array().unwrap().len(), 1);
    assert_eq!(cut["warnings"], json!(["results truncated due to limit"]));
    let brief = ours.post("query", &[("query", "up"), ("lookback_delta", "5s")]).await.json();
    assert_eq!(brief["data"]["result"], json!([]));
    let annotated = ours.post("query", &[("query", "rate(up[5m])")]).await.json();
    assert!(
        annotated["infos"][0].as_str().unwrap().contains("might not be a counter"),
        "{annotated}"
    );

    let deep = format!("{}1{}", "(".repeat(50_000), ")".repeat(50_000));
    let range = |query, start, end, step| {
        vec![("query", query), ("start", start), ("end", end), ("step", step)]
    };
    for (route, params, status, cause) in [
        ("query", vec![], 400, "query is missing"),
        ("query", vec![("query", "sum(")], 400, "parse error"),
        ("query", vec![("query", deep.as_str())], 400, "nested more than 128"),
        ("query", vec![("query", "up"), ("time", "noon")], 400, "is not a time"),
        ("query", vec![("query", "up + on () up")], 422, "many-to-many"),
        ("query", vec![("query", "count_over_time(vector(1)[100y:1ms])")], 422, "bytes of memory"),
        ("query_range", range("up", "2", "1", "1"), 400, "before the start"),
        ("query_range", range("up", "1", "2", "0"), 400, "positive duration"),
        ("query_range", range("up", "0", "11001", "1s"), 400, "11,000 points"),
        ("query_range", range("up[1m]", "1", "2", "1"), 400, "instant vector"),
        ("series", vec![], 400, "match[] is missing"),
        ("labels", vec![("match[]", "sum(up)")], 400, "not a series selector"),
    ] {
        let reply = ours.post(route, &params).await;
        let body: Value = serde_json::from_str(&reply.text).unwrap();
        let kind = if status == 400 { "bad_data" } else { "execution" };
        assert_eq!(
            (reply.status, &body["status"], &body["errorType"]),
            (status, &json!("error"), &json!(kind))
        );
        assert!(body["error"].as_str().unwrap().contains(cause), "{reply:?}");
    }

    let config = server
        .write_file("http.yml", format!("authorization: {{credentials: {}}}", ours.client.token));
    let url = format!("{}/prometheus", ours.client.url);
    let promtool = |command: &str, arguments: &[&str]| {
        let mut promtool = Command::new(tools::program("promtool"));
        promtool.args(["query", command, "--http.config.file", &config, &url]).args(arguments);
        let output = promtool.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let (start, end) = (seconds(now_ms - 20_000), seconds(now_ms - 10_000));
    assert_eq!(
        promtool("instant", &["sum(up)", "--time", &end]).trim(),
        format!("{{}} => 2 @[{end}]")
    );
    assert_eq!(
        promtool("range", &["sum(up)", "--start", &start, "--end", &end, "--step=10s"]).trim(),
        format!("{{}} =>\n0 @[{start}]\n2 @[{end}]")
    );
    assert_eq!(
        promtool("series", &["--match", r#"up{job="b"}"#]).trim(),
        r#"{__name__="up", cluster="demo", customer="demo", job="b"}"#
    );
    assert_eq!(promtool("labels", &["job"]), "a\nb\n");
}

#[tokio::test]
async fn staff_query_across_the_fleet_by_customer_and_cluster() {
    let server = Server::start().await;
    for (cluster, customer, address) in
        [("a-1", "a", "127.0.0.1"), ("a-2", "a", "127.0.0.1"), ("b-1", "b", "127.0.0.2")]
    {
        server.register(cluster, customer, address).await;
        let shipper = Shipper::new(&server.ingest_url, cluster).unwrap();
        let shipper = shipper.with_source(address.parse().unwrap()).unwrap();
        let series = [simulator::series("gpus", &[], &[(now_ms(), 8.0)])];
        shipper.metrics(&series).await.unwrap().accepted().unwrap();
    }
    let (staff, customer) =
        (Endpoint::ours(&server.api), Endpoint::ours(&server.api_of("b").await));
    until("all three clusters", async || staff.number("sum(gpus)").await == Some(24.0)).await;
    assert_eq!(staff.number(r#"sum by (customer) (gpus{customer="a"})"#).await, Some(16.0));
    assert_eq!(staff.number(r#"sum(gpus{cluster=~".-1"})"#).await, Some(16.0));
    assert_eq!(customer.number("sum(gpus)").await, Some(8.0));
    assert_eq!(customer.number(r#"sum(gpus{customer="a"})"#).await, None);
}
