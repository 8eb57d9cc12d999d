//! Stores that want TLS and a password.

use harness::{Certificate, Proxy, Server, Shard, free_port};

use super::shipper;
use crate::sender::Sender;

#[tokio::test(flavor = "multi_thread")]
async fn distributed_only_reaches_kafka_by_sasl_over_tls() {
    let mut server =
        Server::builder().distributed().args(["--roles=api,gateway,writer"]).start().await;
    server.register("east", "acme", "127.0.0.1").await;
    server.process.kill();
    let certificate = Certificate::generate();
    server
        .stores
        .as_mut()
        .unwrap()
        .kafka
        .secure(&certificate, "fleetwatch", "right-password")
        .await;

    let authority = format!("--kafka-ca-file={}", certificate.cert.display());
    let error = server.cli_error(&[
        "dead-letters",
        "list",
        &authority,
        "--kafka-user=fleetwatch",
        "--kafka-password=wrong-password",
    ]);
    assert!(error.contains("Authentication") && !error.contains("wrong-password"), "{error}");

    server
        .restart_with(&[&authority, "--kafka-user=fleetwatch", "--kafka-password=right-password"])
        .await;
    let mut sender = Sender::new(shipper(&server, "east", "127.0.0.1"), "secured");
    sender.send(10).await.unwrap();
    sender.check(&server.api).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn embedded_only_reaches_one_clickhouse_server_over_https() {
    let (dir, certificate) = (tempfile::tempdir().unwrap(), Certificate::generate());
    let clickhouse = Shard::alone(dir.path()).await;
    let front = Proxy::start(free_port(), vec![clickhouse.http_port]);
    front.require_tls(&certificate);
    let builder =
        Server::builder().embedded().env("SSL_CERT_FILE", certificate.cert.to_str().unwrap());
    let server =
        builder.env("FLEETWATCH_CLICKHOUSE_URL", &Shard::url("https", front.port)).start().await;
    server.register("east", "acme", "127.0.0.1").await;
    let mut sender = Sender::new(shipper(&server, "east", "127.0.0.1"), "secured");
    sender.send(10).await.unwrap();
    sender.check(&server.api).await;
    assert_eq!(clickhouse.sql("SELECT count() FROM alone.events").await, "10");
}
