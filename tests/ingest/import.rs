use serde_json::json;

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn an_import_may_be_longer_than_the_memory_and_waits_at_a_rate_limit() {
    let server = gateway(&["--ingest-memory-mib=16"]).await;
    server.register("acme-1", "acme", "127.0.0.1").await;
    server.api.patch("/api/customers/acme", json!({"limits": {"samples_per_second": 50}})).await;
    let lines = (0..700).map(|n| format!("m {n} {}\n# {}\n", now_ms() - n, "x".repeat(30_000)));
    let import = post(&server.ingest_url, "127.0.0.1", "/api/v1/import/prometheus");
    assert_eq!(status_of(import.body(String::from_iter(lines))).await, 204);
    eventually("all of it to be counted", async || {
        let days = server.api.items("/api/usage?customer=acme").await;
        let total = |name: &str| days.iter().map(|day| day[name].as_u64().unwrap()).sum::<u64>();
        (total("samples") == 700).then_some(())
    })
    .await;
}
