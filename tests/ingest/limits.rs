//! In distributed mode each push opens a connection, and so goes to the next gateway.

use harness::{Reply, Server, eventually, until};
use model::time::now_ms;
use reqwest::Method;
use serde_json::json;
use simulator::{LogLine, Request};

use super::{one_sample, prepared, refusal, status_of};

const XID: &str = "NVRM: Xid (PCI:0000:3b:00): 79, pid=1, GPU has fallen off the bus.";

fn samples(cluster: &str, numbers: std::ops::Range<u32>) -> Request {
    let series = |n: u32| simulator::series("up", &[("n", &n.to_string())], &[(now_ms(), 1.0)]);
    Request::metrics(cluster, &numbers.map(series).collect::<Vec<_>>()).unwrap()
}

async fn wait_for_usage(server: &Server, customer: &str, what: &str, expected: u64) {
    until(&format!("{customer} to have used {expected} {what}"), async || {
        let days = server.api.items(&format!("/api/usage?customer={customer}")).await;
        let counts = days.iter().map(|day| day[what].as_u64().unwrap());
        expected == if what.starts_with("peak") { counts.max().unwrap_or(0) } else { counts.sum() }
    })
    .await;
}

#[tokio::test]
async fn limits_hold_on_every_gateway_for_one_customer_alone_and_use_is_metered() {
    let server = Server::start().await;
    server.register("acme-1", "acme", "127.0.0.1").await;
    server.register("globex-1", "globex", "127.0.0.2").await;
    rates_are_shared_and_can_be_lifted(&server).await;
    new_series_are_refused_at_the_limit(&server).await;
    queries_are_limited_for_the_customer_and_not_for_staff(&server).await;
    a_flood_of_logs_holds_up_nobodys_page(&server).await;

    let table = server.cli(&["usage", "--customer", "globex"]);
    assert!(table.contains("globex") && !table.contains("acme"), "{table}");
    assert!(server.cli_error(&["usage", "--start", "soon"]).contains("not a date"));
    for value in ["1", "default"] {
        let error = server.cli_error(&["customer", "set-limit", "acme", "series", value]);
        assert!(error.contains("active_series"), "{error}");
    }
    let zero = json!({"limits": {"spans_per_second": 0}});
    assert_eq!(server.api.call(Method::PATCH, "/api/customers/acme", Some(zero)).await.status, 400);
}

async fn rates_are_shared_and_can_be_lifted(server: &Server) {
    let push = async |request| Reply::of(prepared(server, "127.0.0.1", request)).await;
    server.cli(&["customer", "set-limit", "acme", "samples_per_second", "1"]);
    assert_eq!(push(samples("acme-1", 0..2000)).await.status, 204);
    // A gateway that takes one of these before it has heard from the other would go on to take ten.
    let mut taken = 0;
    until("every gateway to know", async || {
        let replies = [push(samples("acme-1", 0..1)).await, push(samples("acme-1", 0..1)).await];
        taken += replies.iter().filter(|reply| reply.status == 204).count() as u64;
        tokio::time::sleep(std::time::Duration::from_secs(2)).await;
        replies.iter().all(|reply| reply.status == 503 && reply.text.contains("samples_per_second"))
    })
    .await;
    refusal(server, "acme-1", "rate_limited").await;
    assert_eq!(status_of(prepared(server, "127.0.0.2", one_sample("globex-1"))).await, 204);

    server.api.patch("/api/customers/acme", json!({"limits": {"samples_per_second": null}})).await;
    assert_eq!(push(samples("acme-1", 0..1)).await.status, 204);
    wait_for_usage(server, "acme", "samples", 2001 + taken).await;
}

async fn new_series_are_refused_at_the_limit(server: &Server) {
    let push = async |numbers| {
        status_of(prepared(server, "127.0.0.2", samples("globex-1", numbers))).await
    };
    // It has one already. Both gateways get to know the first 15.
    server.cli(&["customer", "set-limit", "globex", "active_series", "21"]);
    assert_eq!([push(0..15).await, push(0..15).await], [204; 2]);
    wait_for_usage(server, "globex", "peak_active_series", 16).await;
    assert_eq!(push(100..200).await, 400);
    let peak = eventually("the limit to be reached", async || {
        let days = server.api.items("/api/usage?customer=globex").await;
        days.last()?["peak_active_series"].as_u64().filter(|peak| *peak >= 21)
    });
    assert_eq!(peak.await, 21);
    // A gateway that has not heard yet takes a few more, and then knows those.
    let mut next = 200;
    until("every gateway to refuse", async || {
        next += 20;
        [push(next..next + 10).await, push(next + 10..next + 20).await] == [400; 2]
    })
    .await;
    assert_eq!([push(0..15).await, push(0..15).await], [204; 2]);
    refusal(server, "globex-1", "too_many_series").await;
}

async fn queries_are_limited_for_the_customer_and_not_for_staff(server: &Server) {
    const QUERY: &str = "/prometheus/api/v1/query?query=1";
    server.cli(&["customer", "set-limit", "acme", "queries_per_minute", "1"]);
    let (acme, globex) = (server.api_of("acme").await, server.api_of("globex").await);
    acme.get(QUERY).await;
    for path in ["/api/logs", "/api/incidents/1/jobs"] {
        let reply = acme.call(Method::GET, path, None).await;
        assert!(reply.status == 429 && reply.text.contains("1 queries_per_minute"), "{reply:?}");
    }
    for client in [&globex, &globex, &server.api] {
        client.get(QUERY).await;
    }
    assert_eq!(acme.items("/api/usage").await[0]["customer"], "acme");
    wait_for_usage(server, "acme", "queries", 1).await;
    wait_for_usage(server, "globex", "queries", 2).await;
}

async fn a_flood_of_logs_holds_up_nobodys_page(server: &Server) {
    let on_call = server.on_call().await;
    server.cli(&["customer", "set-limit", "acme", "log_bytes_per_second", "1"]);
    let line = LogLine::pod("node-1", "team", "trainer-0", now_ms(), &"x".repeat(1000));
    let flood = Request::logs("acme-1", &vec![line; 500]);
    let flood = async || status_of(prepared(server, "127.0.0.1", flood.clone())).await;
    until("the flood to be held back", async || [flood().await, flood().await] == [503; 2]).await;

    let fault = |cluster, from| {
        status_of(prepared(
            server,
            from,
            Request::logs(cluster, &[LogLine::kernel("node-1", now_ms(), XID)]),
        ))
    };
    assert_eq!(
        [fault("acme-1", "127.0.0.1").await, fault("globex-1", "127.0.0.2").await],
        [503, 200]
    );
    until("both customers' pages", async || {
        assert_eq!(futures_util::future::join_all([(); 4].map(|()| flood())).await, [503; 4]);
        let pages = format!("{:?}", on_call.received());
        pages.contains("acme-1") && pages.contains("globex-1")
    })
    .await;
    wait_for_usage(server, "globex", "kernel_lines", 1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_customer_that_fills_its_share_of_the_bus_gets_503() {
    let server =
        Server::builder().args(["--roles=gateway,api", "--bus-max-bytes=100000"]).start().await;
    let mut shippers = Vec::new();
    for (id, address) in [("flooding", "127.0.0.1"), ("quiet", "127.0.0.2")] {
        server.register(id, id, address).await;
        shippers.push(
            simulator::Shipper::new(&server.ingest_url, id)
                .unwrap()
                .with_source(address.parse().unwrap())
                .unwrap(),
        );
    }
    let line = |_| {
        simulator::LogLine::pod(
            "node",
            "space",
            "pod",
            model::time::now_ms(),
            &format!("{:x}", rand::random::<u128>()),
        )
    };
    harness::until("the share to fill", async || {
        let reply = shippers[0].logs(&Vec::from_iter((0..200).map(line))).await.unwrap();
        reply.status == 503 && reply.body.contains("share of the queue")
    })
    .await;
    shippers[1].logs(&[line(0)]).await.unwrap().accepted().unwrap();
}
