//! What distributed mode promises while a store or a replica is down.

use harness::{
    Postgres, Proxy, Replicas, Reply, Server, Shard, Webhook, free_port, http_client, until,
};
use model::time::{MINUTE_MS, now_ms};
use model::wire::{FaultSignals, KernelLine};

use super::shipper;
use crate::sender::{Sender, send_fault};

async fn paged_nodes(on_call: &Webhook, count: usize) -> Vec<String> {
    let pages = on_call.wait_for_pages(count).await;
    let mut nodes: Vec<_> =
        pages.iter().map(|page| page["labels"]["node"].as_str().unwrap().to_owned()).collect();
    nodes.sort();
    nodes
}

const LAG: &str = "fleetwatch_bus_lag_messages{topic=\"telemetry\"";

#[tokio::test(flavor = "multi_thread")]
async fn distributed_only_pages_and_admits_through_each_outage() {
    let mut server = Server::builder().distributed().start().await;
    // Their keys differ by one, so they are on different shards and different triage replicas.
    server.register("east", "acme", "127.0.0.1").await;
    server.register("west", "zenith", "127.0.0.2").await;
    let on_call = server.on_call().await;
    let (east, west) =
        (shipper(&server, "east", "127.0.0.1"), shipper(&server, "west", "127.0.0.2"));
    let mut senders = [Sender::new(east.clone(), "one"), Sender::new(west.clone(), "two")];
    let mut send_some = async || {
        for sender in &mut senders {
            sender.send(10).await.unwrap();
        }
    };
    send_some().await;
    let stores = server.stores.as_mut().unwrap();
    for shard in &stores.shards {
        let clusters = "SELECT uniqExact(cluster) FROM fleetwatch_local.logs";
        until("a cluster on each shard", async || shard.sql(clusters).await == "1").await;
    }

    stores.shards.iter_mut().for_each(|shard| shard.process.kill());
    send_some().await;
    send_fault(&east, "a-clickhouse-down", now_ms() - 40 * MINUTE_MS).await;
    assert_eq!(paged_nodes(&on_call, 1).await, ["a-clickhouse-down"]);
    until("lag to show", async || server.own_metric(LAG).await > 0.0).await;
    let stores = server.stores.as_mut().unwrap();
    for shard in &mut stores.shards {
        shard.restart().await;
    }
    until("the lag to go", async || server.own_metric(LAG).await == 0.0).await;

    let postgres = &server.stores.as_ref().unwrap().postgres;
    postgres.crash();
    send_some().await;
    send_fault(&west, "b-postgresql-down", now_ms() - 20 * MINUTE_MS).await;
    let unlisted = shipper(&server, "nobody", "127.0.0.3");
    assert_eq!(unlisted.kernel("node", now_ms(), &["text"]).await.unwrap().status, 403);
    postgres.resume();
    on_call.wait_for_pages(2).await;

    for role in ["gateway", "writer", "triage", "alerting"] {
        let first = server.replicas.iter().position(|replica| replica.role == Some(role)).unwrap();
        server.process.kill_one(first);
    }
    send_some().await;
    send_fault(&east, "c-taken-over", now_ms()).await;
    send_fault(&west, "d-taken-over", now_ms()).await;
    for sender in &senders {
        sender.check(&server.api).await;
    }
    assert_eq!(
        paged_nodes(&on_call, 4).await,
        ["a-clickhouse-down", "b-postgresql-down", "c-taken-over", "d-taken-over"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn embedded_only_faults_page_after_postgresqls_connections_go_silent() {
    let postgres = Postgres::start();
    let relay = Proxy::start(free_port(), vec![postgres.port]);
    let url = Postgres::url_of(&[relay.port]);
    let server = Server::builder().embedded().env("FLEETWATCH_DATABASE_URL", &url).start().await;
    server.register("east", "acme", "127.0.0.1").await;
    let (on_call, east) = (server.on_call().await, shipper(&server, "east", "127.0.0.1"));
    send_fault(&east, "before", now_ms() - 20 * MINUTE_MS).await;
    on_call.wait_for_pages(1).await;

    relay.silence_connections();
    send_fault(&east, "later", now_ms()).await;
    until("the page", async || paged_nodes(&on_call, 1).await.contains(&"later".to_owned())).await;
    assert!(server.own_metric("fleetwatch_database_timeouts_total").await > 0.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn distributed_only_each_role_starts_while_its_stores_are_down_and_pages_need_only_postgresql()
 {
    let mut server = Server::builder().distributed().start().await;
    server.register("east", "acme", "127.0.0.1").await;
    let on_call = server.on_call().await;
    server.process.kill();
    let stores = server.stores.as_mut().unwrap();
    stores.postgres.crash();
    stores.kafka.process.kill();
    stores.shards.iter_mut().for_each(|shard| shard.process.kill());

    (0..server.replicas.len()).for_each(|index| server.spawn_replica(index));
    let http = http_client().build().unwrap();
    for url in Vec::from_iter(server.replicas.iter().map(|replica| replica.api_url())) {
        until("a probe", async || {
            http.get(format!("{url}/healthz")).send().await.is_ok_and(|it| it.status() == 200)
        })
        .await;
        assert_eq!(Reply::of(http.get(format!("{url}/readyz"))).await.status, 503);
    }
    server.stores.as_ref().unwrap().postgres.resume();
    server.cli(&["cluster", "test-fault", "east"]);
    until("the test page", async || !on_call.received().is_empty()).await;

    let stores = server.stores.as_mut().unwrap();
    stores.kafka.restart().await;
    for shard in &mut stores.shards {
        shard.restart().await;
    }
    let mut sender = Sender::new(shipper(&server, "east", "127.0.0.1"), "after");
    sender.send(10).await.unwrap();
    server.catch_up().await;
    sender.check(&server.api).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn distributed_only_a_shard_that_refuses_inserts_does_not_multiply_the_rows_of_the_other() {
    let mut server =
        Server::builder().distributed().args(["--roles=api,gateway,writer"]).start().await;
    server.register("east", "acme", "127.0.0.1").await;
    server.register("west", "zenith", "127.0.0.2").await;
    server.catch_up().await;
    let writers = server.running("writer");
    for index in &writers {
        server.process.stop_one(*index).await;
    }
    let [healthy, refusing] = &server.stores.as_ref().unwrap().shards;
    healthy.sql("SYSTEM STOP MERGES").await;
    refusing.sql("ALTER TABLE fleetwatch_local.events ADD CONSTRAINT full CHECK throwIf(cluster > 0) = 0").await;
    let mut senders = [("east", "127.0.0.1"), ("west", "127.0.0.2")]
        .map(|(id, address)| Sender::new(shipper(&server, id, address), id));
    for _ in 0..10 {
        for sender in &mut senders {
            sender.send(1).await.unwrap();
        }
    }
    server.restart_replica(writers[0]).await;
    until("retries", async || server.own_metric("fleetwatch_writer_retries_total").await >= 12.0)
        .await;
    let [healthy, refusing] = &server.stores.as_ref().unwrap().shards;
    let rows: u32 = healthy.sql("SELECT count() FROM fleetwatch_local.logs").await.parse().unwrap();
    assert!((1..=40).contains(&rows), "20 lines are stored as {rows}");
    refusing.sql("ALTER TABLE fleetwatch_local.events DROP CONSTRAINT full").await;
    for sender in &senders {
        sender.check(&server.api).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn embedded_only_an_emptied_replica_gets_its_tables_again_and_faults_page_meanwhile() {
    let mut replicas = Replicas::start(&std::env::temp_dir(), 2).await;
    let url =
        Shard::cluster_url(&Vec::from_iter(replicas.servers.iter().map(|server| server.http_port)));
    let mut server =
        Server::builder().embedded().env("FLEETWATCH_CLICKHOUSE_URL", &url).start().await;
    server.register("east", "acme", "127.0.0.1").await;
    let on_call = server.on_call().await;
    let tables = "SELECT count() FROM system.tables WHERE database = 'fleetwatch' AND engine = 'Distributed'";
    until("the tables", async || replicas.servers[1].sql(tables).await == "12").await;
    until("the tables", async || replicas.servers[0].sql(tables).await == "12").await;

    server.process.kill();
    replicas.servers[1].empty().await;
    assert_eq!(replicas.servers[1].sql(tables).await, "0");
    server.restart().await;
    send_fault(&shipper(&server, "east", "127.0.0.1"), "node", now_ms()).await;
    on_call.wait_for_pages(1).await;
    until("the tables again", async || replicas.servers[1].sql(tables).await == "12").await;
    let servers_up = server.own_metrics().await;
    assert!(
        servers_up
            .lines()
            .any(|line| line.starts_with("fleetwatch_store_server_up") && line.ends_with(" 0"))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn distributed_only_signals_of_a_gateway_that_counts_other_partitions_still_page() {
    let server =
        Server::builder().distributed().args(["--roles=api,triage,alerting"]).start().await;
    server.register("east", "acme", "127.0.0.1").await;
    let on_call = server.on_call().await;
    server.wait_for_watermark("fleetwatch_triage_watermark_seconds").await;
    let line = KernelLine {
        node: "node".into(),
        time_ns: now_ms() * 1_000_000,
        text: crate::sender::XID_79.into(),
        ..Default::default()
    };
    let signals = FaultSignals {
        cluster_key: 1,
        received_ms: now_ms(),
        kernel_lines: vec![line],
        ..Default::default()
    };
    server.stores.as_ref().unwrap().kafka.produce(
        "fleetwatch.signals.v1",
        0,
        &1_u32.to_be_bytes(),
        bus::Message::from(&signals).payload(),
    );
    assert_eq!(paged_nodes(&on_call, 1).await, ["node"]);
    assert_eq!(server.own_metric("fleetwatch_triage_reordered_messages_total").await, 1.0);
}
