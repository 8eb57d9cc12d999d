//! Parents, retired clusters and labels, through the database.

use reqwest::Method;

use super::*;

async fn storm(shipper: &Shipper, nodes: usize) {
    let line = |node| simulator::LogLine::kernel(&format!("n{node}"), now_ms(), XID_79);
    shipper.logs(&(0..nodes).map(line).collect::<Vec<_>>()).await.unwrap().accepted().unwrap();
}

const QUEUE: &str = "state=unresolved&top_level=true&severity=critical&kind=xid";

/// Without the test faults that [`Fixture::pages`] sends.
async fn queue(fixture: &Fixture) -> Vec<Value> {
    let mut incidents = fixture.incidents(QUEUE).await;
    incidents.retain(|incident| incident["test"] == false);
    incidents
}

#[tokio::test]
async fn a_member_that_is_reopened_under_a_resolved_parent_is_in_the_queue_and_pages() {
    let fixture = Fixture::start().await;
    let shipper = fixture.cluster("acme", "acme", 1).await;
    storm(&shipper, 250).await;
    let member = fixture.incident("node=n99").await;
    let parent = fixture.incident(QUEUE).await;
    fixture.step(&parent, "resolve", json!({})).await;
    assert_eq!(fixture.incidents("state=unresolved&kind=xid").await.len(), 0);

    fixture.step(&member, "reopen", json!({})).await;
    let paged: Vec<_> =
        fixture.pages(&shipper).await.iter().map(|page| fields(page, "incident")).collect();
    assert_eq!(paged, [parent["id"].to_string(), member["id"].to_string()]);
    assert_eq!(
        queue(&fixture).await.iter().map(|it| &it["id"]).collect::<Vec<_>>(),
        [&member["id"]]
    );
}

#[tokio::test]
async fn silenced_nodes_page_neither_through_their_parent_nor_through_the_fleets() {
    let fixture = Fixture::start().await;
    let shippers =
        [fixture.cluster("acme", "acme", 1).await, fixture.cluster("zeta", "zeta", 2).await];
    let api = &fixture.server.api;
    let silence = api
        .post("/api/silences", json!({"matchers": ["node=~n[0-4] kind=xid"], "duration": "1h"}))
        .await;
    for shipper in &shippers {
        storm(shipper, 5).await;
    }
    let preview = eventually("three parents' alerts", async || {
        let preview =
            api.post("/api/silence-previews", json!({"matchers": ["node=~n[0-4] kind=xid"]})).await;
        (preview["total"] == 3).then_some(preview)
    })
    .await;
    assert_eq!(preview["matchers"], json!([r#"node=~"n[0-4]""#, r#"kind="xid""#]));
    assert_eq!(fixture.pages(&shippers[0]).await, [Value::Null; 0]);

    api.call(Method::DELETE, &format!("/api/silences/{}", silence["id"]), None).await.json();
    harness::until("the pages", async || fixture.pages(&shippers[0]).await.len() == 3).await;
}

#[tokio::test]
async fn a_retired_clusters_incidents_are_not_repaired_and_come_back_with_it() {
    let fixture = Fixture::start().await;
    let shipper = fixture.cluster("acme", "acme", 1).await;
    let api = &fixture.server.api;
    api.patch("/api/clusters/acme", json!({"labels": {"region": "eu"}})).await;
    storm(&shipper, 5).await;
    assert_eq!(fixture.on_call.wait_for_pages(1).await[0]["labels"]["region"], "eu");

    api.patch("/api/clusters/acme", json!({"state": "retired"})).await;
    harness::until("the incidents to close", async || {
        fixture.incidents("state=resolved").await.len() == 6
    })
    .await;
    assert!(fixture.incidents("").await.iter().all(|incident| incident["suspended"] == true));

    api.patch("/api/clusters/acme", json!({"state": "live"})).await;
    harness::until("them to reopen", async || fixture.incidents("state=open").await.len() == 6)
        .await;
    fixture.on_call.wait_for_pages(2).await;
    assert_eq!(queue(&fixture).await.len(), 1);

    let reserved = api
        .call(Method::PATCH, "/api/clusters/acme", Some(json!({"labels": {"customer": "zeta"}})))
        .await;
    assert_eq!(reserved.status, 400, "{}", reserved.text);
}
