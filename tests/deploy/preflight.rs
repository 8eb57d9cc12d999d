//! `/preflight` and `/verify` on the ingest port.

use std::net::IpAddr;

use harness::{Reply, Server, eventually, http_client};
use serde_json::json;

use super::assert_has;

#[tokio::test]
async fn a_cluster_learns_its_status_and_an_unlisted_sender_only_its_own_address() {
    let server = Server::builder().args(["--roles=gateway,api"]).start().await;
    server.register("train", "acme", "127.0.0.1").await;
    server.register("other", "zenith", "127.0.0.2").await;
    let [own, foreign] =
        ["train", "other"].map(|id| server.cli(&["token", "create", "--cluster", id]));
    let ask = async |from: &str, path: &str, token: Option<&str>| {
        let client = http_client().local_address(from.parse::<IpAddr>().unwrap()).build().unwrap();
        let request = client.get(format!("{}{path}", server.ingest_url));
        Reply::of(token.into_iter().fold(request, |request, token| request.bearer_auth(token)))
            .await
    };
    let verify = async |token| ask("127.0.0.1", "/verify?cluster=train", token).await.text;

    let answer = ask("127.0.0.1", "/preflight?cluster=train", None).await.text;
    assert_eq!(answer, "address=127.0.0.1\nallowlisted=true\nstatus=ok\n");
    assert_eq!(ask("127.0.0.1", "/preflight", None).await.status, 400);
    assert_has(&verify(Some(&own)).await, "metrics_age_seconds=never\n");

    let absent = ask("127.0.0.2", "/verify?cluster=absent", None).await.text;
    assert!(
        absent
            .starts_with("address=127.0.0.2\nallowlisted=false\nstatus=unlisted_address\nmessage=")
    );
    for token in [None, Some(own.as_str()), Some(foreign.as_str())] {
        assert_eq!(ask("127.0.0.2", "/verify?cluster=train", token).await.text, absent);
    }

    let garbage = http_client().build().unwrap().post(format!("{}/v1/logs", server.ingest_url));
    assert_eq!(
        Reply::of(garbage.header("content-type", "application/json").body("{")).await.status,
        400
    );
    let answer = eventually("the refusal", async || {
        Some(verify(None).await).filter(|text| text.contains("refused_"))
    });
    assert_has(&answer.await, "\nrefused_malformed=check the shipper's");

    for (change, token, status, shows_arrivals) in [
        (json!({}), Some(foreign.as_str()), "invalid_token", false),
        (json!({"require_token": true}), None, "token_required", false),
        (json!({"state": "paused"}), Some(&own), "paused", true),
        (json!({"state": "retired"}), Some(&own), "retired", false),
    ] {
        server.api.patch("/api/clusters/train", change).await;
        let answer = verify(token).await;
        assert_has(&answer, &format!("\nstatus={status}\nmessage="));
        assert_eq!(answer.contains("_age_seconds"), shows_arrivals, "{answer}");
    }
}
