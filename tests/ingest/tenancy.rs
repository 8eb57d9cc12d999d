use harness::{Reply, eventually};
use serde_json::json;

use super::{acceptance, gateway, one_line, one_sample, prepared, refusal, status_of};

#[tokio::test]
async fn a_foreign_address_and_a_false_claim_are_refused_shown_and_fixed_by_the_command_that_is_suggested()
 {
    let server = gateway(&[]).await;
    server.register("acme-1", "acme", "127.0.0.1").await;
    server.register("globex-1", "globex", "127.0.0.3").await;
    let push = async |from, request| Reply::of(prepared(&server, from, request)).await;
    let apply = |refusal: &serde_json::Value| {
        let command = refusal["remedy"].as_str().unwrap().split('`').rev().nth(1).unwrap();
        server.cli(&command.split(' ').skip(1).collect::<Vec<_>>());
    };

    assert_eq!(push("127.0.0.1", one_sample("acme-1")).await.status, 204);
    assert_eq!(acceptance(&server, "acme-1", "metrics").await["address"], "127.0.0.1");

    let reply = push("127.0.0.2", one_line("globex-1")).await;
    assert!(reply.status == 503 && reply.text.contains("127.0.0.2"), "{reply:?}");
    let foreign = refusal(&server, "globex-1", "address_changed").await;
    assert_eq!((&foreign["address"], &foreign["claim"]), (&json!("127.0.0.2"), &json!("globex-1")));

    assert_eq!(push("127.0.0.1", one_sample("globex-1")).await.status, 403);
    assert_eq!(refusal(&server, "globex-1", "false_claim").await["address"], "127.0.0.1");
    assert_eq!(push("127.0.0.1", one_sample("CHANGEME")).await.status, 403);
    assert_eq!(push("127.0.0.4", one_sample("nobody")).await.status, 403);
    let unlisted =
        eventually("the unlisted sender", async || server.api.items("/api/refusals").await.pop())
            .await;
    assert_eq!((&unlisted["address"], &unlisted["claim"]), (&json!("127.0.0.4"), &json!("nobody")));

    let shown = server.cli(&["cluster", "status"]);
    for expected in [
        "from 127.0.0.2, claiming \"globex-1\"",
        "cluster allow globex-1 127.0.0.2",
        "\"nobody\"",
        "never",
    ] {
        assert!(shown.contains(expected), "{expected} in {shown}");
    }
    let own = server.api_of("globex").await.get("/api/clusters/globex-1/status").await;
    assert_eq!(own["accepted"]["metrics"], json!(null));
    assert!(
        own.to_string().contains("false_claim") && !own.to_string().contains("127.0.0"),
        "{own}"
    );

    apply(&foreign);
    assert_eq!(push("127.0.0.2", one_line("globex-1")).await.status, 200);
    let placeholder = refusal(&server, "acme-1", "false_claim").await;
    assert_eq!(placeholder["claim"], "CHANGEME");
    apply(&placeholder);
    assert_eq!(push("127.0.0.1", one_sample("CHANGEME")).await.status, 204);
    assert_eq!(push("127.0.0.3", one_sample("CHANGEME")).await.status, 403);

    for (state, status) in [("paused", 503), ("observing", 204), ("retired", 403)] {
        server.api.patch("/api/clusters/acme-1", json!({"state": state})).await;
        assert_eq!(push("127.0.0.1", one_sample("acme-1")).await.status, status, "{state}");
    }
    refusal(&server, "acme-1", "retired").await;
}

#[tokio::test]
async fn tokens_share_a_nat_rotate_are_revoked_and_never_replace_the_allowlist() {
    let server = gateway(&[]).await;
    for id in ["acme", "globex"] {
        server
            .api
            .post("/api/clusters", json!({"id": id, "allow": ["127.0.0.1"], "require_token": true}))
            .await;
    }
    let issue = async |cluster| {
        server.api.post("/api/tokens", json!({"kind": "ingest", "cluster": cluster})).await
    };
    let (old, new) = (issue("acme").await, issue("acme").await);
    let (old_id, old, new) = (
        old["id"].as_str().unwrap(),
        old["token"].as_str().unwrap(),
        new["token"].as_str().unwrap(),
    );
    let push = |from, claim| prepared(&server, from, one_sample(claim));

    assert_eq!(status_of(push("127.0.0.1", "acme")).await, 401);
    assert_eq!(status_of(push("127.0.0.1", "acme").header("x-scope-orgid", "acme")).await, 401);
    assert_eq!(refusal(&server, "acme", "token_required").await["claim"], "acme");
    for not_for_ingest in [&server.api.token, &new[..new.len() - 4], "x"] {
        assert_eq!(status_of(push("127.0.0.1", "acme").bearer_auth(not_for_ingest)).await, 401);
    }

    let posing = push("127.0.0.1", "globex").header("x-scope-orgid", "globex").bearer_auth(old);
    assert_eq!(status_of(posing).await, 204);
    acceptance(&server, "acme", "metrics").await;
    assert_eq!(
        server.api.get("/api/clusters/globex/status").await["accepted"]["metrics"],
        json!(null)
    );

    server.cli(&["token", "revoke", old_id]);
    assert_eq!(status_of(push("127.0.0.1", "acme").bearer_auth(old)).await, 401);
    assert_eq!(status_of(push("127.0.0.1", "acme").bearer_auth(new)).await, 204);

    assert_eq!(status_of(push("127.0.0.2", "nobody").bearer_auth(old)).await, 403);
    // Each gateway has its own memory, and the balancer takes them in turn.
    for _ in 0..2 {
        assert_eq!(status_of(push("127.0.0.2", "acme").bearer_auth(new)).await, 503);
    }
    assert_eq!(
        status_of(prepared(&server, "127.0.0.2", one_line("nobody"))).await,
        503,
        "the token is remembered"
    );
    assert_eq!(refusal(&server, "acme", "address_changed").await["address"], "127.0.0.2");
    server.cli(&["cluster", "allow", "acme", "127.0.0.2"]);
    assert_eq!(status_of(push("127.0.0.2", "acme").bearer_auth(new)).await, 204);
}
