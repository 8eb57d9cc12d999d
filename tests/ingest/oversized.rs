//! Requests past each stated limit, against one server whose memory is watched.

use std::io::Write;

use harness::{Certificate, ProcessId, Reply, Server, http_client, until};
use model::time::now_ms;
use simulator::{LogLine, Request};

use super::{gateway, one_sample, post, prepared, refusal, status_of};

const MIB: usize = 1 << 20;

/// `start`, `unit` repeated for `mib` MiB, and `end`, as gzip members.
fn inflating(start: &str, unit: &str, mib: usize, end: &str) -> Vec<u8> {
    let gzip = |text: &str| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    [gzip(start), gzip(&unit.repeat(MIB / unit.len())).repeat(mib), gzip(end)].concat()
}

#[tokio::test]
async fn bombs_deep_nesting_and_a_series_explosion_are_refused_in_bounded_memory() {
    let server = gateway(&["--ingest-memory-mib=160"]).await;
    server.register("acme-1", "acme", "127.0.0.1").await;
    server.cli(&["customer", "set-limit", "acme", "active_series", "1000"]);
    assert_eq!(status_of(prepared(&server, "127.0.0.1", one_sample("acme-1"))).await, 204);
    let peak =
        || server.process.ids().into_iter().map(|id| ProcessId(id).peak_memory_bytes()).max();
    let peak_before = peak().unwrap();
    let send = async |path: &str, content_type: &str, body: Vec<u8>| {
        let request = http_client().build().unwrap().post(format!("{}{path}", server.ingest_url));
        Reply::of(
            request
                .header("content-type", content_type)
                .header("content-encoding", "gzip")
                .body(body),
        )
        .await
    };
    let json = async |path, body| send(path, "application/json", body).await;

    let bomb = inflating("", "\0", 1024, "");
    let replies =
        futures_util::future::join_all([(); 12].map(|()| json("/v1/logs", bomb.clone()))).await;
    assert!(replies.iter().all(|reply| [413, 503].contains(&reply.status)), "{replies:?}");
    for (path, status) in [("/api/v1/write", 400), ("/v1/traces", 413), ("/loki/api/v1/push", 413)]
    {
        let reply = send(path, "application/x-protobuf", bomb.clone()).await;
        assert!(reply.status == status && reply.text.contains("over 64 MiB"), "{path}: {reply:?}");
    }

    let record =
        r#"{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"body":{"stringValue":"good"}},{"body":"#;
    let nested = [
        inflating(record, r#"{"arrayValue":{"values":["#, 1, ""),
        inflating("", &format!("{:25}", "]}}"), 1, "}]}]}]}"),
    ];
    let reply = json("/v1/logs", nested.concat()).await;
    assert_eq!(reply.json()["partialSuccess"]["rejectedLogRecords"], "1");
    refusal(&server, "acme-1", "too_deep").await;
    for (path, start) in
        [("/v1/metrics", r#"{"unknown":"#), ("/loki/api/v1/push", r#"{"streams":"#)]
    {
        assert_eq!(json(path, inflating(start, "[", 4, "")).await.status, 400, "{path}");
    }

    // One large resource, which would be written out again for each of many small records.
    let resource =
        r#"{"resourceLogs":[{"resource":{"attributes":[{"key":"a","value":{"stringValue":""#;
    let records =
        format!(r#""}}}}]}},"scopeLogs":[{{"logRecords":[{}{{}}]}}]}}]}}"#, "{},".repeat(100_000));
    let reply = json("/v1/logs", inflating(resource, "x", 1, &records)).await;
    // Kafka cannot carry even one of them.
    assert!(reply.status == 413 || reply.text.contains("100001 refused"), "{reply:?}");

    for round in 0..4 {
        let pods = (0..5_000).map(|pod| format!("{round}-{pod}"));
        let series: Vec<_> =
            pods.map(|pod| simulator::series("up", &[("pod", &pod)], &[(now_ms(), 1.0)])).collect();
        let status =
            status_of(prepared(&server, "127.0.0.1", Request::metrics("acme-1", &series).unwrap()))
                .await;
        assert!(status == 400 || round < 2, "{status} in round {round}");
    }
    refusal(&server, "acme-1", "too_many_series").await;

    let grown = (peak().unwrap() - peak_before) as usize / MIB;
    assert!(grown < 2 * 160, "{grown} MiB");
    let line = LogLine::pod("node-1", "team", "trainer-0", now_ms(), "still here");
    assert_eq!(
        status_of(prepared(&server, "127.0.0.1", Request::logs("acme-1", &[line]))).await,
        200
    );
}

#[tokio::test]
async fn a_record_larger_than_a_kafka_message_is_stored_or_refused_by_itself() {
    let server = gateway(&[]).await;
    server.register("acme-1", "acme", "127.0.0.1").await;
    // The second is just small enough for Kafka, also in its copy for triage.
    let lines =
        [2 * MIB, 990_000, 1].map(|bytes| LogLine::kernel("node-1", now_ms(), &"x".repeat(bytes)));
    assert_eq!(
        status_of(prepared(&server, "127.0.0.1", Request::logs("acme-1", &lines))).await,
        200
    );
    let accepted = super::acceptance(&server, "acme-1", "logs").await;
    if server.stores.is_some() {
        assert_eq!(refusal(&server, "acme-1", "record_too_large").await["records"], 1);
    }
    assert_eq!(accepted["records"], if server.stores.is_some() { 2 } else { 3 });
}

#[tokio::test]
async fn a_renewed_certificate_is_served_without_a_restart() {
    let (old, new) = (Certificate::generate(), Certificate::generate());
    let flags = [("cert", &old.cert), ("key", &old.key)]
        .map(|(flag, path)| format!("--tls-{flag}={}", path.display()));
    let server = Server::builder().args(["--roles=gateway,api"]).args(flags).start().await;
    let is_served = async |certificate: &Certificate| {
        let root =
            reqwest::Certificate::from_pem(&std::fs::read(&certificate.cert).unwrap()).unwrap();
        let client = http_client().tls_certs_only([root]).build().unwrap();
        client.get(format!("https://127.0.0.1:{}/healthz", server.ingest_port)).send().await.is_ok()
    };
    assert!(is_served(&old).await && !is_served(&new).await);
    assert!(post(&server.ingest_url, "127.0.0.1", "/v1/logs").send().await.is_err());
    std::fs::copy(&new.key, &old.key).unwrap();
    std::fs::copy(&new.cert, &old.cert).unwrap();
    until("the new certificate", async || is_served(&new).await).await;
}
