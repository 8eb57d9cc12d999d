//! History comes in from other databases, and goes out to them.

use std::io::Write;

use model::time::{self, DAY_MS, HOUR_MS, MINUTE_MS, now_ms};
use serde_json::json;
use simulator::LogLine;

use super::peers::{VictoriaMetrics, exported, import, vmctl, write_snapshot};
use super::*;

const ODD_TEXT: &str = "a\"b\\c\n\u{1}é😀 },[";

fn noon_days_ago(days: i64) -> i64 {
    (now_ms() / DAY_MS - days) * DAY_MS + 12 * HOUR_MS
}

fn lines(all: &[Value]) -> String {
    all.iter().map(|line| format!("{line}\n")).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn vmctl_copies_from_victoria_metrics_and_prometheus_and_triage_hears_nothing() {
    let ((server, ours), source) = tokio::join!(start_with_cluster(), VictoriaMetrics::start());
    let (start_ms, to) = (noon_days_ago(2), server.ingest_url.as_str());
    let (since, name_it) = (time::format(start_ms - HOUR_MS), "--vm-extra-label=customer=demo");
    // Several pieces' worth, over two days.
    let times = Vec::from_iter((0..30_000).map(|step| start_ms + step * 2000));
    let long = (0..4).map(|n| {
        let labels = json!({"__name__": "from_vm", "n": n.to_string(), "odd": ODD_TEXT});
        json!({"metric": labels, "values": Vec::from_iter(0..30_000), "timestamps": times})
    });
    let fault = json!({
        "metric": {"__name__": "DCGM_FI_DEV_XID_ERRORS", "Hostname": "node-1", "gpu": "0", "UUID": "GPU-1"},
        "values": [79], "timestamps": [now_ms() - MINUTE_MS],
    });
    source.import(&lines(&Vec::from_iter(long.chain([fault]))), 5).await;
    let from_vm = [
        "--vm-native-disable-binary-protocol",
        &format!("--vm-native-src-addr={}", source.url),
        &format!("--vm-native-dst-addr={to}"),
        &format!("--vm-native-filter-time-start={since}"),
        name_it,
    ];
    vmctl("vm-native", &from_vm).await;

    let snapshot = tempfile::tempdir().unwrap();
    let samples = ["1.5", "NaN", "+Inf", "NaN", "NaN", "-0", "1e300"].into_iter().zip(0..);
    let samples = samples.map(|(value, step)| {
        let odd = ODD_TEXT.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        format!(
            "from_prometheus{{odd=\"{odd}\",__replica__=\"b\"}} {value} {}\n",
            start_ms / 1000 + step
        )
    });
    write_snapshot(snapshot.path(), &String::from_iter(samples));
    let token = server.api.post("/api/tokens", json!({"kind": "ingest", "cluster": CLUSTER})).await;
    server.api.patch("/api/clusters/demo", json!({"require_token": true})).await;
    until("the token to be required", async || import(&server, "", "").await.status == 401).await;
    let from_snapshot = [
        &format!("--prom-snapshot={}", snapshot.path().display()),
        &format!("--vm-addr={to}"),
        "--vm-user=demo",
        &format!("--vm-password={}", token["token"].as_str().unwrap()),
    ];
    vmctl("prometheus", &from_snapshot).await;
    server.catch_up().await;

    let copied = exported(&ours.client, r#"from_vm{n="3"}"#).await;
    let joined = |field: &str| {
        Vec::from_iter(copied.iter().flat_map(|day| day[field].as_array().unwrap().clone()))
    };
    assert_eq!((copied.len(), &copied[0]["metric"]["odd"]), (2, &json!(ODD_TEXT)));
    assert!(json!(joined("timestamps")) == json!(times));
    assert!(json!(joined("values")) == json!(Vec::from_iter(0..30_000)));
    assert_eq!(ours.number("sum(count_over_time(from_vm[9d]))").await, Some(120_000.0));
    let copied = &exported(&ours.client, "from_prometheus").await[0];
    assert_eq!(copied["values"].to_string(), r#"[1.5,null,"Infinity","NaN","NaN",-0.0,1e+300]"#);
    assert_eq!([&copied["metric"]["odd"], &copied["metric"]["__replica__"]], [ODD_TEXT, "b"]);

    assert_eq!(ours.number("DCGM_FI_DEV_XID_ERRORS").await, Some(79.0));
    server.wait_for_watermark("fleetwatch_triage_watermark_seconds").await;
    assert_eq!(server.api.items("/api/incidents").await, [Value::Null; 0]);
    assert_eq!(
        server.api.get("/api/clusters/demo/status").await["accepted"]["metrics"],
        Value::Null
    );
}

fn odd_series(start_ms: i64) -> Vec<Value> {
    let labels = |name| json!({"__name__": name, "cluster": CLUSTER, "customer": CLUSTER, "a.b": ODD_TEXT, "Z": "z"});
    let values = json!([
        0,
        -0.0,
        "NaN",
        null,
        "Infinity",
        "-Infinity",
        5e-324,
        0.1,
        1.7976931348623157e308,
        7
    ]);
    let times = [0, 1, 15_000, 30_000, 30_001, 200_000, 900_000, 900_500, 3_000_000, 3_000_001];
    let histogram = |step: i64, schema: i32, negative: Value, bounds: Value| {
        let negative_counts = Vec::from_iter(negative.as_array().unwrap().iter().map(|_| 1));
        json!({
            "timestamp": start_ms + step, "count": 6 + negative_counts.len(), "sum": 12.5, "schema": schema,
            "zero_threshold": 0, "zero_count": 0, "positive_indexes": [0, 1, 3], "positive_counts": [1, 2, 3],
            "negative_indexes": negative, "negative_counts": negative_counts, "custom_bounds": bounds, "reset_hint": 3,
        })
    };
    let histograms = [
        histogram(0, 2, json!([-300]), json!([])),
        histogram(9, -53, json!([]), json!([0.5, 1, 2, 4])),
    ];
    let steps = || 0..300;
    vec![
        json!({"metric": labels("odd_floats"), "values": values, "timestamps": times.map(|ms| start_ms + ms)}),
        json!({"metric": labels("odd_histogram"), "values": [], "timestamps": [], "histograms": histograms}),
        json!({
            "metric": labels("odd_long"),
            "values": Vec::from_iter(steps().map(|step| f64::from(step).sin() + 2.5)),
            "timestamps": Vec::from_iter(steps().map(|step| start_ms + i64::from(step * step))),
        }),
    ]
}

#[tokio::test(flavor = "multi_thread")]
async fn what_is_imported_comes_out_the_same_by_export_remote_read_and_federation() {
    let (server, ours) = start_with_cluster().await;
    let (start_ms, api) = (noon_days_ago(1), &ours.client);
    let sent = odd_series(start_ms);
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(format!("{{\"metric\": 1}}\n{}", lines(&sent)).as_bytes()).unwrap();
    let gzip = gzip.finish().unwrap();
    for (body, story) in [(&gzip[..gzip.len() - 9], "does not decompress"), (&gzip, "1 refused")] {
        let post = harness::http_client()
            .build()
            .unwrap()
            .post(format!("{}/api/v1/import", server.ingest_url));
        let reply = Reply::of(post.header("content-encoding", "gzip").body(body.to_vec())).await;
        assert!(reply.status == 400 && reply.text.contains(story), "{reply:?}");
    }
    let live = format!(
        "# TYPE live gauge\nlive{{a=\"x\\\\y\\n\"}} 1.5\n{{\"live.dotted\",\"b.c\"=\"d\"}} -Inf {}\n",
        now_ms() - 1000
    );
    assert_eq!(import(&server, "/prometheus", live).await.status, 204);
    server.catch_up().await;
    assert_eq!(lines(&exported(api, r#"{__name__=~"odd.*"}"#).await), lines(&sent));

    let config = format!(
        "global: {{scrape_interval: 500ms}}
remote_read: [{{url: '{0}/prometheus/api/v1/read', read_recent: true, required_matchers: {{Z: z}}, authorization: {{credentials: {1}}}}}]
scrape_configs:
- job_name: federate
  honor_labels: true
  metrics_path: /prometheus/federate
  params: {{'match[]': ['{{__name__=~\"live.*\"}}', live]}}
  authorization: {{credentials: {1}}}
  static_configs: [{{targets: ['{2}']}}]",
        api.url,
        api.token,
        api.url.trim_start_matches("http://")
    );
    let prometheus = Prometheus::start(&config, &["--enable-feature=native-histograms"]).await;
    server.cli(&["flush"]);
    assert_eq!(lines(&exported(api, r#"{__name__=~"odd.*"}"#).await), lines(&sent));
    let all = r#"{__name__=~"odd.*",Z="z"}[9d]"#;
    let theirs = prometheus.api.query(all).await;
    assert_eq!(theirs.as_array().unwrap().len(), 3, "{theirs}");
    assert_eq!(difference(&ours.query(all).await, &theirs), None);

    // vmctl asks for samples, not chunks.
    let read_back = [
        &format!("--remote-read-src-addr={}/prometheus", api.url),
        &format!("--remote-read-headers=Authorization:Bearer {}", api.token),
        &format!("--remote-read-filter-time-start={}", time::format(start_ms - HOUR_MS)),
        "--remote-read-step-interval=week",
        "--remote-read-filter-label=__name__",
        "--remote-read-filter-label-value=odd_long",
        &format!("--vm-addr={}", server.ingest_url),
        "--vm-extra-label=copy=1",
    ];
    vmctl("remote-read", &read_back).await;
    server.catch_up().await;
    let mut copy = exported(api, r#"odd_long{copy="1"}"#).await.remove(0);
    copy["metric"].as_object_mut().unwrap().remove("copy");
    assert_eq!(copy, sent[2]);

    let federated = harness::eventually("a scrape", async || {
        let found = prometheus.api.query(r#"{__name__=~"live.*"}"#).await;
        found.get(1).is_some().then_some(found)
    });
    let shown = federated.await.as_array().unwrap().clone().into_iter();
    let mut shown = Vec::from_iter(shown.map(|it| format!("{} {}", it["metric"], it["value"][1])));
    shown.sort();
    assert!(shown[0].contains(r#""a":"x\\y\n""#) && shown[0].ends_with(r#" "1.5""#), "{shown:?}");
    assert!(shown[1].contains(r#""b.c":"d""#) && shown[1].ends_with(r#" "-Inf""#), "{shown:?}");
    assert!(!shown[0].contains("instance"), "{shown:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn exports_are_whole_in_little_memory_or_break_off() {
    let (server, ours) = start_with_cluster().await;
    let (api, now) = (&ours.client, now_ms());
    let samples =
        (0..2400).map(|n| format!("many_{}{{n=\"{n}\"}} 1 {}\n", n % 12, noon_days_ago(1 + n % 2)));
    assert_eq!(import(&server, "/prometheus", String::from_iter(samples)).await.status, 204);
    let line =
        |n: i64| LogLine::pod("node-1", "team", "pod", now - DAY_MS + n / 3, &format!("n={n}"));
    let (shipper, all) = (Shipper::new(&server.ingest_url, CLUSTER).unwrap(), 0..21_000);
    for batch in [Vec::from_iter(all.clone().map(line)), vec![line(0)]] {
        shipper.logs(&batch).await.unwrap().accepted().unwrap();
    }
    server.catch_up().await;

    let logs = api.get_with("/api/logs/export", &[]).await.text;
    let logs =
        Vec::from_iter(logs.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert!(logs.is_sorted_by_key(|line| time::parse(line["time"].as_str().unwrap()).unwrap()));
    let bodies =
        std::collections::BTreeSet::from_iter(logs.iter().map(|line| line["body"].as_str()));
    assert_eq!([logs.len(), bodies.len()], [all.count(); 2]);
    let filter = [("query", r#"{cluster="demo"} | logfmt | n > 20900"#), ("contains", "99")];
    assert_eq!(api.get_with("/api/logs/export", &filter).await.text.lines().count(), 10);

    let set_limits = async |limits: Value| {
        server.api.patch("/api/customers/demo", json!({"query_limits": limits})).await;
    };
    // A day's labels alone take more.
    set_limits(json!({"max_bytes": 300_000})).await;
    assert_eq!(exported(api, r#"{n!=""}"#).await.len(), 2400);
    set_limits(json!({"max_bytes": null, "max_samples": 1500})).await;
    let export = api.request(Method::GET, "/prometheus/api/v1/export?match[]={n!=``}");
    let started = export.send().await.unwrap();
    assert_eq!(started.status(), 200);
    assert!(started.text().await.is_err());
    set_limits(json!({"max_samples": null, "max_series": 100})).await;
    let refused = ours.get("export", &[("match[]", r#"{n!=""}"#)]).await;
    assert!(refused.status == 422 && refused.text.contains("100 series"), "{refused:?}");

    let id = &server.api.post("/api/offboardings", json!({"cluster": CLUSTER})).await["id"];
    let export = async |rest| {
        server.api.get_with(&format!("/api/offboardings/{id}/export/{rest}"), &[]).await
    };
    for (signal, count) in [("demo/metrics", 2400), ("demo/logs", 21_000), ("demo/traces", 0)] {
        let reply = export(signal).await;
        assert_eq!((reply.status, reply.text.lines().count()), (200, count));
    }
    assert_eq!(export("other/logs").await.status, 404);
    server.api.post(&format!("/api/offboardings/{id}/cancel"), json!({})).await;
    assert_eq!(export("demo/logs").await.status, 409);
}
