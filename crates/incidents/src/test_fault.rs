//! Labelled incidents that page like real ones.

use std::time::Duration;

use db::{Db, Error, Result, parse_all};
use faults::{Incident, IncidentRecord};
use ingest_status::agent_requests;
use model::Cluster;
use model::agent::Action;
use model::time::{MINUTE_MS, SECOND_MS, now_ms};

use crate::write::IncidentTx;

/// An agent pushes every 30 s, and load balancers wait for a minute.
const AGENT_TIMEOUT_MS: i64 = 55 * SECOND_MS;
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Starts as an incident, so it tests routing and receivers.
pub async fn send_test_fault(
    db: &Db,
    actor: &str,
    cluster: &Cluster,
    node: Option<&str>,
) -> Result<Incident> {
    let node = node.unwrap_or("test-node");
    crate::check_node_name(node)?;
    let assessment = faults::watch::test_fault(node, now_ms());
    let assessment = assessment.ok_or_else(|| Error::Invalid("the test raised no fault".into()))?;
    let mut tx = db.begin().await?;
    let incident =
        IncidentTx::new(&mut tx, Some(cluster), now_ms()).await?.assess(assessment).await?;
    tx.audit(actor, "cluster.test_fault", cluster.id().as_str(), &incident.id).await?;
    tx.commit().await?;
    Ok(incident)
}

/// Starts as a line among a node's kernel lines, so it also tests the agent, the gateway and triage. Without a `node`,
/// it takes the one whose agent was heard last. It returns once the incident is there.
pub async fn send_test_fault_through_agent(
    db: &Db,
    actor: &str,
    cluster: &Cluster,
    node: Option<&str>,
) -> Result<Incident> {
    if cluster.spec.simulated {
        return Err(Error::Conflict(format!(
            "cluster {} is simulated, so no agent of it can answer",
            cluster.id()
        )));
    }
    let nodes = crate::inventory::node_facts(db, cluster).await?;
    let chosen = nodes.iter().filter(|(name, _)| node.is_none_or(|node| node == name));
    let heard = chosen.filter_map(|(name, facts)| Some((facts.agent_seen_at?.0, name))).max();
    let Some((_, node)) = heard.filter(|(seen_ms, _)| now_ms() - seen_ms < 5 * MINUTE_MS) else {
        let place = node
            .map_or_else(|| format!("cluster {}", cluster.id()), |node| format!("node {node:?}"));
        return Err(Error::Conflict(format!(
            "no agent of {place} has reported in the last 5 minutes"
        )));
    };
    let (mut tx, asked_ms) = (db.begin().await?, now_ms());
    let id = agent_requests::add(
        &mut tx,
        cluster.key,
        node,
        Action::TestFault,
        asked_ms,
        AGENT_TIMEOUT_MS,
    )
    .await?;
    tx.audit(
        actor,
        "cluster.test_fault",
        cluster.id().as_str(),
        &serde_json::json!({"agent": node}),
    )
    .await?;
    tx.commit().await?;
    while now_ms() - asked_ms < AGENT_TIMEOUT_MS {
        let query = sqlx::query_scalar(
            "SELECT document FROM incidents WHERE cluster_key = $1 AND case_key = $2",
        );
        let found = query
            .bind(i64::from(cluster.key))
            .bind(faults::watch::test_case(id))
            .fetch_all(db.pool())
            .await?;
        if let Some(IncidentRecord { incident, .. }) = parse_all(found)?.pop() {
            return Ok(incident);
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Err(Error::Conflict(format!(
        "the test did not come back from node {node:?} within {} s: check that its agent runs, reads /dev/kmsg and \
         has INSTALL_DMESG on, and that triage is running",
        AGENT_TIMEOUT_MS / SECOND_MS
    )))
}
