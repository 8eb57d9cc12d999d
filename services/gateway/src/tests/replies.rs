//! What senders hear, over real connections to a gateway with a real control database and bus.

use std::time::Duration;

use axum::http::{HeaderMap, header};
use bus::Bus;
use http_body_util::BodyExt;
use model::time::now_ms;
use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceResponse;
use tenants::Tenants;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::compression::gzip;
use super::*;
use crate::limits::{BODY_BYTES, HEAD_BYTES};
use crate::proto::{SeriesV2, WriteV2};
use crate::{Gateway, Proxies, Settings};

const PROTOBUF: &str = "application/x-protobuf";
const V2: &str = "application/x-protobuf;proto=io.prometheus.write.v2.Request";
const GRPC_LOGS: &str = "/opentelemetry.proto.collector.logs.v1.LogsService/Export";

struct Served {
    port: u16,
    bus: Bus,
    tenants: Tenants,
    _stop: DropGuard,
    _dir: tempfile::TempDir,
}

struct Heard {
    status: u16,
    /// With the trailers.
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Served {
    /// Connections come from 127.0.0.1.
    async fn start(allow: &[&str], trusted: &[&str], proxy_protocol: bool) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let url = format!("sqlite://{}/control.db?mode=rwc", dir.path().display());
        let tenants = Tenants::load(&db::Db::open(&url).await.unwrap()).await.unwrap();
        let spec = serde_json::from_value(json!({"id": "acme", "allow": allow})).unwrap();
        tenants.create_cluster("test", spec).await.unwrap();
        let bus = Bus::open(&dir.path().join("bus.db"), 5 * MIB as u64).await.unwrap();
        let trusted = trusted.iter().map(|range| range.parse().unwrap()).collect();
        let proxies =
            Proxies { trusted, header: "x-forwarded-for".parse().unwrap(), proxy_protocol };
        let settings = Settings { tls: None, proxies, memory_bytes: 512 * MIB };
        let bind = async || TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (listeners, stop) = ([bind().await, bind().await], CancellationToken::new());
        let port = listeners[0].local_addr().unwrap().port();
        let gateway = Gateway::new(tenants.clone(), bus.clone(), settings);
        tokio::spawn(gateway.clone().serve(listeners, stop.clone()));
        while gateway.allowlist.current().await.is_none() {}
        Self { port, bus, tenants, _stop: stop.drop_guard(), _dir: dir }
    }

    async fn local() -> Self {
        Self::start(&["127.0.0.1"], &[], false).await
    }

    async fn post(&self, path: &str, headers: &[(&str, &str)], body: Vec<u8>) -> Heard {
        #[expect(deprecated, reason = "ring is the one provider that the workspace builds")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        if path == GRPC_LOGS {
            client = client.http2_prior_knowledge();
        }
        let mut request =
            client.build().unwrap().post(format!("http://127.0.0.1:{}{path}", self.port));
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let response = axum::http::Response::from(request.body(body).send().await.unwrap());
        let (mut head, body) = response.into_parts();
        let body = body.collect().await.unwrap();
        head.headers.extend(body.trailers().cloned().unwrap_or_default());
        Heard { status: head.status.as_u16(), headers: head.headers, body: body.to_bytes().into() }
    }

    async fn grpc(&self, encoding: &str, message: &[u8]) -> Heard {
        let framed = [&[1], &(message.len() as u32).to_be_bytes()[..], message].concat();
        let headers = [("content-type", "application/grpc"), ("grpc-encoding", encoding)];
        self.post(GRPC_LOGS, &headers, framed).await
    }

    /// Sends the bytes and no more. The status, or "" if the connection is closed without one.
    async fn raw(&self, bytes: impl AsRef<[u8]>) -> String {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).await.unwrap();
        stream.write_all(bytes.as_ref()).await.unwrap();
        let mut start = [0; "HTTP/1.1 200".len()];
        let read = tokio::time::timeout(Duration::from_secs(100), stream.read_exact(&mut start));
        read.await.unwrap().map_or(String::new(), |_| String::from_utf8_lossy(&start[9..]).into())
    }

    async fn published(&self, topic: Topic) -> Vec<Vec<u8>> {
        let mut consumer = self.bus.consumer(topic, 0).unwrap();
        let batch = consumer.next_batch(usize::MAX, Duration::ZERO).await.unwrap();
        batch.entries.into_iter().map(|entry| entry.payload).collect()
    }
}

fn head(more: &str, length: usize) -> String {
    format!("POST /v1/logs HTTP/1.1\r\nhost: a\r\n{more}content-length: {length}\r\n\r\n")
}

fn write_v1(series: &[&str]) -> Vec<u8> {
    let series = series.iter().map(|text| super::series(text, &[(now_ms(), 1.0)])).collect();
    WriteV1 { series, metadata: Vec::new() }.encode_to_vec()
}

/// Timeless lines, and one from 1970.
fn logs_with_one_too_old(lines: &[&str]) -> Value {
    let lines = lines.iter().map(|text| json!({"body": {"stringValue": text}}));
    logs(json!({}), lines.chain([json!({"timeUnixNano": "1"})]).collect())
}

fn as_protobuf(logs: &Value) -> Vec<u8> {
    crate::decode::json_to_protobuf(&logs.to_string(), Signal::Logs).unwrap()
}

/// Pitfalls: a 1.0 sender told that nothing was written; a version taken from anything but Content-Type.
#[tokio::test]
async fn remote_write_senders_hear_what_their_version_expects() {
    let served = Served::local().await;
    let write = async |content_type, body| {
        served.post("/api/v1/write", &[("content-type", content_type)], body).await
    };
    let written =
        |heard: &Heard| heard.headers.get("x-prometheus-remote-write-samples-written").cloned();

    let handshake = served.post("/api/v1/write?get_vm_proto_version=1", &[], Vec::new()).await;
    assert_eq!((handshake.status, &handshake.body[..]), (200, &b"1"[..]));
    let partly_bad = write_v1(&["up", "no=name"]);
    let heard = write(PROTOBUF, snappy(&partly_bad)).await;
    assert_eq!((heard.status, written(&heard)), (400, None));
    assert!(String::from_utf8_lossy(&heard.body).contains("no metric name"));
    let from_vmagent = zstd::bulk::compress(&partly_bad, 1).unwrap();
    let heard = served.post("/api/v1/write", &[("content-encoding", "zstd")], from_vmagent).await;
    assert_eq!(heard.status, 409, "a 400 would make vmagent give up zstd");
    assert_eq!(write(PROTOBUF, snappy(&write_v1(&["no=name"]))).await.status, 400);
    assert_eq!(
        write(PROTOBUF, b"\xff\xff\xff\xff\x0f".into()).await.status,
        400,
        "vmagent retries a 413"
    );
    assert_eq!(write("application/x-protobuf;proto=v3", snappy(b"")).await.status, 415);
    assert_eq!(write(V2, snappy(&write_v1(&["up"]))).await.status, 415);

    for (times, status) in [(vec![now_ms()], 204), (vec![now_ms(), 1], 400)] {
        let samples =
            times.into_iter().map(|time_ms| Sample { value: Some(1.0), time_ms }).collect();
        let series = vec![SeriesV2 { labels: vec![1, 2], samples, ..Default::default() }];
        let request = WriteV2 { symbols: ["", "__name__", "up"].map(Vec::from).into(), series };
        let heard = write(V2, snappy(&request.encode_to_vec())).await;
        assert_eq!((heard.status, written(&heard)), (status, Some(1.into())));
    }
    assert_eq!(served.published(Topic::Telemetry).await.len(), 4);
}

/// Pitfalls: a reply in the wrong encoding; an error in plain text, which Collectors do not show.
#[tokio::test]
async fn otlp_replies_are_in_the_requests_encoding_and_errors_are_statuses() {
    let served = Served::local().await;
    let post = async |content_type, body| {
        served.post("/v1/logs", &[("content-type", content_type)], body).await
    };
    let request = logs_with_one_too_old(&["a"]);
    let as_json = |heard: Heard| {
        assert_eq!(heard.headers[header::CONTENT_TYPE], "application/json");
        (heard.status, serde_json::from_slice::<Value>(&heard.body).unwrap())
    };

    let (status, reply) =
        as_json(post("application/json; charset=utf-8", request.to_string().into()).await);
    assert_eq!((status, &reply["partialSuccess"]["rejectedLogRecords"]), (200, &json!("1")));
    let (status, reply) = as_json(post("application/json", b"[".into()).await);
    assert_eq!((status, &reply["code"]), (400, &json!(3)));

    let heard = post(PROTOBUF, as_protobuf(&request)).await;
    let partial =
        ExportLogsServiceResponse::decode(&heard.body[..]).unwrap().partial_success.unwrap();
    assert!(partial.rejected_log_records == 1 && partial.error_message.contains("retention"));
    let heard = post(PROTOBUF, b"\xff".into()).await;
    let message = crate::protobuf::single(&heard.body, 2).unwrap();
    assert!(
        heard.status == 400 && heard.body[..2] == [8, 3] && message.starts_with(b"the protobuf")
    );
    assert_eq!(post(PROTOBUF, Vec::new()).await.status, 200);
}

/// Pitfalls: gzip refused over gRPC; a batch of over 4 MiB dropped.
#[tokio::test]
async fn grpc_takes_large_compressed_batches_and_a_full_bus_is_unavailable_but_passes_faults() {
    let served = Served::local().await;
    let small = as_protobuf(&logs_with_one_too_old(&["a"]));
    // The bus counts what is left after compression.
    let noise = String::from_iter(
        (0..MIB / 8).map(|n| format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&n.to_le_bytes()))),
    );
    let large = as_protobuf(&logs_with_one_too_old(&[noise.as_str(); 3]));
    for (encoding, message) in [
        ("zstd", zstd::bulk::compress(&small, 1).unwrap()),
        ("snappy", snappy(&small)),
        ("gzip", gzip(&large)),
    ] {
        let heard = served.grpc(encoding, &message).await;
        assert_eq!(heard.headers["grpc-status"], "0", "{encoding}");
        let reply = ExportLogsServiceResponse::decode(&heard.body[5..]).unwrap();
        assert_eq!(reply.partial_success.unwrap().rejected_log_records, 1);
    }
    assert!(served.published(Topic::Telemetry).await.concat().len() > 6 * MIB);

    let fault = as_protobuf(&logs(
        json!({"service.name": "dmesg"}),
        json!([{"body": {"stringValue": "Xid"}}]),
    ));
    assert_eq!(served.grpc("gzip", &gzip(&fault)).await.headers["grpc-status"], "14");
    assert_eq!(served.published(Topic::Signals).await.len(), 1);
    assert_eq!(served.post("/v1/logs", &[], fault).await.status, 503);
}

#[tokio::test]
async fn a_standby_prometheus_keeps_its_samples_once_the_elected_one_is_quiet_and_then_takes_over()
{
    let served = Served::local().await;
    for (replica, quiet_ms, status, kept) in [
        ("a", 0, 204, 1),
        ("b", 0, 204, 1),
        ("c", crate::replicas::STANDBY_MS, 503, 1),
        ("c", ingest_status::ha_tracker::FAILOVER_MS, 204, 2),
    ] {
        let mut tx = served.tenants.db().begin().await.unwrap();
        let age = sqlx::query("UPDATE elected_replicas SET last_ms = last_ms - $1").bind(quiet_ms);
        age.execute(&mut *tx).await.unwrap();
        tx.commit().await.unwrap();
        let body = snappy(&write_v1(&[&format!("up prometheus_replica={replica}")]));
        assert_eq!(served.post("/api/v1/write", &[], body).await.status, status);
        assert_eq!(served.published(Topic::Telemetry).await.len(), kept);
    }
}

/// Pitfall: a balancer that puts its own address last.
#[tokio::test]
async fn only_a_trusted_proxy_can_say_who_the_sender_is() {
    let allow = ["203.0.113.9", "2001:db8::/32"];
    let forwarded = |hops: &str| head(&format!("x-forwarded-for: {hops}\r\n"), 0);
    let direct = Served::start(&allow, &[], false).await;
    assert_eq!(direct.raw(forwarded("203.0.113.9")).await, "403");
    assert_ne!(
        direct.raw("PROXY TCP4 203.0.113.9 127.0.0.1 1 2\r\n".to_owned() + &head("", 0)).await,
        "200"
    );

    let proxied = Served::start(&allow, &["127.0.0.1", "10.0.0.0/8"], false).await;
    for (hops, status) in [
        ("203.0.113.9, 10.1.1.1", "200"),
        ("2001:db8::1", "200"),
        ("::ffff:203.0.113.9", "200"),
        ("203.0.113.9, 192.0.2.1", "403"),
    ] {
        assert_eq!(proxied.raw(forwarded(hops)).await, status, "{hops}");
    }

    let tunnelled = Served::start(&allow, &["127.0.0.1"], true).await;
    let v2 = |last: u8| {
        [&b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c"[..], &[203, 0, 113, last, 127, 0, 0, 1, 0, 1, 0, 2]]
            .concat()
    };
    for (greeting, status) in [
        (b"PROXY TCP4 203.0.113.9 127.0.0.1 1 2\r\n".to_vec(), "200"),
        (b"PROXY TCP6 2001:db8::1 ::1 1 2\r\n".to_vec(), "200"),
        (v2(9), "200"),
        (v2(8), "403"),
        (Vec::new(), ""),
    ] {
        assert_eq!(tunnelled.raw([greeting, head("", 0).into()].concat()).await, status);
    }
    assert_eq!(
        tunnelled.raw("PROXY UNKNOWN\r\nGET /healthz HTTP/1.1\r\nhost: a\r\n\r\n").await,
        "200"
    );
}

#[tokio::test]
async fn what_the_head_rules_out_is_refused_without_its_body_and_slow_clients_are_cut_off() {
    let (served, foreign) =
        (Served::local().await, Served::start(&["192.0.2.1"], &[], false).await);
    assert_eq!(foreign.raw(head("", 1000)).await, "403");
    assert_eq!(served.raw(head("", BODY_BYTES + 1)).await, "413");
    let long_head = head(&format!("a: {}\r\n", "x".repeat(2 * HEAD_BYTES)), 0);
    assert!(["431", ""].contains(&served.raw(long_head).await.as_str()));

    let (silent, half_a_head, half_a_body, prompt) = tokio::join!(
        served.raw(""),
        served.raw("POST /v1/logs HTTP/1.1\r\nhost"),
        served.raw(head("", 1000) + "start"),
        served.raw(head("", 0)),
    );
    assert_eq!([silent, half_a_head, half_a_body, prompt], ["", "", "503", "200"]);
}
