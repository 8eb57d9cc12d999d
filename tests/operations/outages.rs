//! What distributed mode promises while a store or a replica is down.

use harness::{Server, Webhook, until};
use model::time::{MINUTE_MS, now_ms};

use super::shipper;
use crate::sender::{Sender, send_fault};

async fn paged_nodes(on_call: &Webhook, count: usize) -> Vec<String> {
    let pages = on_call.wait_for_pages(count).await;
    let mut nodes: Vec<_> =
        pages.iter().map(|page| page["labels"]["node"].as_str().unwrap().to_owned()).collect();
    nodes.sort();
    nodes
}

fn lag(metrics: &str) -> f64 {
    let lines = metrics
        .lines()
        .filter(|line| line.starts_with("fleetwatch_bus_lag_messages{topic=\"telemetry\""));
    lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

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
    until("lag to show", async || lag(&server.own_metrics().await) > 0.0).await;
    let stores = server.stores.as_mut().unwrap();
    for shard in &mut stores.shards {
        shard.restart().await;
    }
    until("the lag to go", async || lag(&server.own_metrics().await) == 0.0).await;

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
