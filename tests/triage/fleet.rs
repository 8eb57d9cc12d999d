use simulator::LogLine;

use super::*;

#[tokio::test]
async fn one_cause_on_many_nodes_is_one_incident() {
    let fixture = Fixture::start().await;
    let (acme, zeta) =
        (fixture.cluster("acme-1", "acme", 1).await, fixture.cluster("zeta-1", "zeta", 2).await);
    let mtu = |node| {
        condition(
            &format!("n{node}"),
            "trainy.ai/RdmaGidLayout",
            now_ms(),
            &[0.0, f64::from(node < 3)],
        )
    };
    metrics(&acme, &(0..4).map(mtu).collect::<Vec<_>>()).await;
    fixture.on_call.wait_for_pages(1).await;
    let conditions = fixture.incidents("kind=condition").await;
    let conditions: Vec<_> =
        conditions.iter().map(|incident| fields(incident, "blame nodes")).collect();
    assert_eq!(conditions, [r#"configuration ["n0","n1","n2"]"#]);

    let timeout = "NVRM: Xid (PCI:0000:3b:00): 119, Timeout waiting for RPC from GSP!";
    for shipper in [&acme, &zeta] {
        let lines: Vec<_> =
            (10..16).map(|node| LogLine::kernel(&format!("n{node}"), now_ms(), timeout)).collect();
        shipper.logs(&lines).await.unwrap().accepted().unwrap();
    }
    let queue = "kind=xid&state=unresolved&top_level=true&order=blocked";
    let fleet = eventually("one fleet incident", async || {
        let [only] = fixture.incidents(queue).await.try_into().ok()?;
        Some(only).filter(|incident| incident["cluster"].is_null())
    })
    .await;
    assert_eq!(fleet["summary"], "Xid 119 on 12 nodes of 2 clusters at once");
    let own = fixture.server.api_of("zeta").await.items(&format!("/api/incidents?{queue}")).await;
    assert_eq!(
        own.iter().map(|incident| fields(incident, "cluster parent")).collect::<Vec<_>>(),
        ["zeta-1 null"]
    );
    assert_eq!(fixture.incidents(&format!("parent={}", own[0]["id"])).await.len(), 6);
    assert_eq!(fixture.pages(&acme).await.len(), 4, "the condition, each cluster and the fleet");

    fixture.step(&fleet, "resolve", json!({})).await;
    let open = fixture.incidents("kind=xid&state=unresolved").await;
    assert!(open.iter().all(|incident| incident["test"] == true), "{open:?}");
}

#[tokio::test]
async fn a_silent_cluster_is_an_incident_that_names_the_refused_address_to_staff_alone() {
    let fixture = Fixture::start().await;
    let acme = fixture.cluster("acme-1", "acme", 1).await;
    fixture
        .server
        .api
        .patch("/api/clusters/acme-1", json!({"triage": {"silent_after_seconds": 3}}))
        .await;
    let utilization = || [dcgm("GPU_UTIL", "n1", 0, now_ms(), &[1.0])];
    metrics(&acme, &utilization()).await;
    let moved = acme.clone().with_source([127, 0, 0, 77].into()).unwrap();
    let incident = eventually("the address in the evidence", async || {
        assert!(moved.metrics(&utilization()).await.unwrap().accepted().is_err());
        fixture
            .incidents("kind=silent")
            .await
            .into_iter()
            .find(|incident| incident.to_string().contains("127.0.0.77"))
    })
    .await;
    assert_eq!(fixture.server.api.items("/api/nodes").await[0]["health"], "unknown");
    let page = fixture.on_call.wait_for_pages(1).await.remove(0);
    let shown = fixture
        .server
        .api_of("acme")
        .await
        .get(&format!("/api/incidents/{}", incident["id"]))
        .await;
    assert!(!format!("{shown} {page}").contains("127.0.0.77"));

    metrics(&acme, &utilization()).await;
    assert_eq!(
        fixture.incident("kind=silent&state=resolved").await["resolution"],
        "The cluster is sending again."
    );
}
