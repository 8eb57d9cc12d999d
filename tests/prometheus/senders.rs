//! What real senders send reads back right.

use harness::eventually;
use model::time::now_ms;
use serde_json::json;

use super::*;

#[tokio::test]
async fn native_histograms_that_prometheus_sends_by_remote_write_2_read_back_as_it_has_them() {
    let (server, ours) = start_with_cluster().await;
    let config = format!(
        "global: {{scrape_interval: 250ms, scrape_timeout: 250ms}}
scrape_configs:
- job_name: self
  static_configs: [{{targets: ['SELF'], labels: {{customer: {CLUSTER}, cluster: {CLUSTER}}}}}]
  metric_relabel_configs: [{{source_labels: [__name__], regex: 'prometheus_http_request.*', action: keep}}]
remote_write:
- url: {}/api/v1/write
  protobuf_message: io.prometheus.write.v2.Request
  send_native_histograms: true
  queue_config: {{batch_send_deadline: 200ms}}",
        server.ingest_url
    );
    let flags = ["--enable-feature=native-histograms,metadata-wal-records"];
    let prometheus = Prometheus::start(&config, &flags).await;
    let metric = r#"prometheus_http_request_duration_seconds{handler="/metrics"}"#;
    // One shard sends in order, so everything up to the newest sample has been acknowledged.
    let enough = format!("timestamp({metric}) and count_over_time({metric}[5m]) >= 8");
    let newest = eventually("eight scrapes", async || ours.number(&enough).await).await;
    server.catch_up().await;
    let oldest =
        ours.query(&format!("{metric}[5m]")).await[0]["histograms"][0][0].as_f64().unwrap();
    let (time, window) =
        (newest.to_string(), format!("{metric}[{}ms]", ((newest - oldest) * 1e3).round()));

    for query in [
        metric.to_owned(),
        window.clone(),
        format!("sum by (job) (rate({window}))"),
        format!("increase({window})"),
        format!("histogram_quantile(0.9, sum(rate({window})))"),
        format!("histogram_fraction(0, 0.003, {metric})"),
        format!("histogram_count({metric}) + histogram_sum({metric}) + histogram_avg({metric})"),
        format!("histogram_stddev({metric})"),
    ] {
        let params = [("query", query.as_str()), ("time", &time)];
        let theirs = prometheus.api.get("query", &params).await.json()["data"].take();
        assert_ne!(theirs["result"], json!([]), "{query}");
        assert_eq!(
            difference(&ours.get("query", &params).await.json()["data"], &theirs),
            None,
            "{query}"
        );
    }
    let name = "prometheus_http_requests_total";
    let metadata = eventually("metadata", async || {
        ours.get("metadata", &[("metric", name)]).await.json()["data"].get(name).cloned()
    });
    assert_eq!(
        metadata.await,
        json!([{"type": "counter", "help": "Counter of HTTP requests.", "unit": ""}])
    );
}

#[tokio::test]
async fn an_opentelemetry_sdk_s_cumulative_and_delta_metrics_read_back_alike() {
    let (server, ours) = start_with_cluster().await;
    let started_ms = now_ms();
    let script = server.write_file("metrics.py", include_str!("../clients/otel_metrics.py"));
    let grpc = format!("http://127.0.0.1:{}", server.grpc_port);
    let mut sdk =
        Process::spawn(Command::new(tools::python()).args([&script, &server.ingest_url, &grpc]));
    assert!(sdk.wait().await.success());
    server.catch_up().await;

    for job in ["training/cumulative", "training/delta"] {
        let of = |query: &str| query.replace("JOB", &format!(r#"job="{job}",instance="worker-0""#));
        let steps = of(r#"train_steps_total{JOB,model_name="llama"}"#);
        assert_eq!(ours.number(&steps).await, Some(15.0));
        for (query, expected) in [
            ("min_over_time(train_steps_total{JOB}[5m])", 3.0),
            ("resets(train_steps_total{JOB}[5m])", 0.0),
            ("gpu_memory_used_bytes{JOB}", 7.5),
            ("queue_length{JOB}", -15.0),
            ("step_duration_seconds_count{JOB}", 3.0),
            ("step_duration_seconds_sum{JOB}", 15.0),
            (r#"step_duration_seconds_bucket{JOB,le="5"}"#, 2.0),
            ("histogram_quantile(0.5, step_duration_seconds_bucket{JOB})", 3.75),
            ("histogram_count(batch_size_bytes{JOB})", 3.0),
            ("histogram_sum(batch_size_bytes{JOB})", 15.0),
            ("histogram_fraction(4, 8, batch_size_bytes{JOB}) * 3", 2.0),
            (r#"target_info{JOB,k8s_node_name="gpu-1"}"#, 1.0),
        ] {
            assert_eq!(ours.number(&of(query)).await, Some(expected), "{}", of(query));
        }
        let params = [("query", steps.as_str()), ("start", &seconds(started_ms))];
        let found = ours.post("query_exemplars", &params).await.json()["data"].take();
        assert_eq!(found[0]["seriesLabels"]["job"], job);
        let last = found[0]["exemplars"].as_array().unwrap().last().unwrap();
        assert_eq!(
            (&last["value"], &last["labels"]["trace_id"]),
            (&json!("7"), &json!("ab".repeat(16)))
        );
    }
    let metadata = ours.get("metadata", &[]).await.json()["data"].take();
    assert_eq!(metadata["train_steps_total"][0]["type"], "counter", "{metadata}");
    assert_eq!(metadata["train_steps_total"][0]["help"], "Optimiser steps");
}
