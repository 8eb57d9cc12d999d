//! Nodes and GPUs, with their health.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::zip;

use db::{Db, Error, Result, parse_all, plain_text};
use faults::coverage::{Coverage, with_listed};
use faults::inventory::{GpuFacts, Health, NodeFacts};
use faults::versions::PoolVersions;
use faults::{ComponentVersion, Incident, IncidentRecord, Repair, Severity};
use model::time::{SECOND_MS, Time};
use model::{Cluster, ClusterId, ClusterKey, ClusterSet, CustomerId, Labels};
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;
use utoipa::ToSchema;

use crate::sql::key_list;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct NodeState {
    pub customer: CustomerId,
    pub cluster: ClusterId,
    pub name: String,
    pub health: Health,
    pub last_seen_at: Option<Time>,
    pub booted_at: Option<Time>,
    pub repair: Option<Repair>,
    /// Unresolved warnings and worse.
    pub incidents: Vec<i64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct NodeHealth {
    #[serde(flatten)]
    pub node: NodeState,
    pub gpus: Vec<GpuHealth>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct GpuHealth {
    pub uuid: String,
    pub index: Option<String>,
    pub health: Health,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct NodeDetail {
    #[serde(flatten)]
    pub node: NodeState,
    pub gpus: Vec<GpuDetail>,
    /// Those that are bad now.
    pub conditions: Vec<String>,
    /// Its rack, switch and the like.
    pub labels: Labels,
    pub versions: Vec<ComponentVersion>,
    /// Null if it has never had an agent.
    pub agent_seen_at: Option<Time>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct GpuDetail {
    #[serde(flatten)]
    pub facts: GpuFacts,
    pub health: Health,
}

/// What health needs of a node's facts, under the same names.
#[derive(Serialize, Deserialize)]
pub(crate) struct HealthSummary {
    last_seen_at: Option<Time>,
    booted_at: Option<Time>,
    repair: Option<Repair>,
    gpus: Vec<GpuSummary>,
}

#[derive(Serialize, Deserialize)]
struct GpuSummary {
    uuid: String,
    index: Option<String>,
    last_seen_at: Option<Time>,
}

impl HealthSummary {
    pub(crate) fn of(facts: &NodeFacts) -> Self {
        let gpu = |gpu: &GpuFacts| GpuSummary {
            uuid: gpu.uuid.clone(),
            index: gpu.hardware.index.clone(),
            last_seen_at: gpu.last_seen_at,
        };
        Self {
            last_seen_at: facts.last_seen_at,
            booted_at: facts.booted_at,
            repair: facts.repair,
            gpus: facts.gpus.iter().map(gpu).collect(),
        }
    }
}

fn node_health(
    cluster: &Cluster,
    name: String,
    summary: HealthSummary,
    open: &[&Incident],
    now_ms: i64,
) -> NodeHealth {
    let limit_ms = i64::from(cluster.spec.triage.silent_after_seconds) * SECOND_MS;
    let health = |seen: Option<Time>, concerns: &dyn Fn(&Incident) -> bool| {
        let worst = open
            .iter()
            .filter(|incident| concerns(incident))
            .map(|incident| incident.verdict.severity)
            .max();
        match worst {
            _ if summary.repair.is_some() => Health::Repair,
            Some(Severity::Critical) => Health::Critical,
            _ if seen.is_none_or(|seen| now_ms - seen.0 > limit_ms) => Health::Unknown,
            Some(_) => Health::Warning,
            None => Health::Healthy,
        }
    };
    let gpu_health = |GpuSummary { uuid, index, last_seen_at }: GpuSummary| {
        let part = index.as_ref().map(|index| format!("GPU {index}"));
        let concerns = |Incident { verdict, .. }: &Incident| {
            verdict.gpu.as_ref() == Some(&uuid)
                // The first part is the verdict's own card, whose slot may hold another by now.
                || verdict.parts.iter().skip(1).any(|failed| Some(failed) == part.as_ref())
                || verdict.gpu.is_none() && verdict.severity == Severity::Critical
        };
        GpuHealth { health: health(last_seen_at, &concerns), uuid, index }
    };
    let gpus = summary.gpus.into_iter().map(gpu_health).collect();
    let node = NodeState {
        customer: cluster.customer.id.clone(),
        cluster: cluster.id().clone(),
        name,
        health: health(summary.last_seen_at, &|_| true),
        last_seen_at: summary.last_seen_at,
        booted_at: summary.booted_at,
        repair: summary.repair,
        incidents: open.iter().map(|incident| incident.id).collect(),
    };
    NodeHealth { node, gpus }
}

/// In order of cluster and name.
pub async fn nodes(db: &Db, clusters: &ClusterSet, now_ms: i64) -> Result<Vec<NodeHealth>> {
    let mut nodes = read_nodes(db, clusters, None, now_ms, |health, _| Ok(health)).await?;
    nodes.sort_by(|a, b| (&a.node.cluster, &a.node.name).cmp(&(&b.node.cluster, &b.node.name)));
    Ok(nodes)
}

pub async fn node(
    db: &Db,
    clusters: &ClusterSet,
    cluster: &ClusterId,
    name: &str,
    now_ms: i64,
) -> Result<NodeDetail> {
    let detail = |NodeHealth { node, gpus }, document: &str| {
        let facts: NodeFacts = serde_json::from_str(document)?;
        let gpus =
            zip(facts.gpus, gpus).map(|(facts, gpu)| GpuDetail { facts, health: gpu.health });
        Ok(NodeDetail {
            node,
            gpus: gpus.collect(),
            conditions: facts.conditions,
            labels: facts.labels,
            versions: facts.versions.into_iter().collect(),
            agent_seen_at: facts.agent_seen_at,
        })
    };
    let clusters = clusters.filter(|other| other.id() == cluster);
    let found = read_nodes(db, &clusters, Some(name), now_ms, detail).await?.pop();
    found.ok_or_else(|| Error::NotFound(format!("node {name} of cluster {cluster}")))
}

/// `view` gets each node's health, and its stored facts: all of them for `only` one node, else its vitals.
async fn read_nodes<T>(
    db: &Db,
    clusters: &ClusterSet,
    only: Option<&str>,
    now_ms: i64,
    view: impl Fn(NodeHealth, &str) -> Result<T>,
) -> Result<Vec<T>> {
    let keys = key_list(clusters, false);
    let sql = format!(
        "SELECT document FROM incidents WHERE state IN ('open', 'acknowledged') AND severity > 0 \
         AND cluster_key IN ({keys}) ORDER BY id"
    );
    let open: Vec<IncidentRecord> =
        parse_all(sqlx::query_scalar(AssertSqlSafe(sql)).fetch_all(db.pool()).await?)?;
    let mut by_node: BTreeMap<_, Vec<&Incident>> = BTreeMap::new();
    let parents: BTreeSet<_> = open.iter().filter_map(|record| record.incident.parent).collect();
    for incident in
        open.iter().map(|record| &record.incident).filter(|incident| !incident.verdict.test)
    {
        let spanned = incident.verdict.nodes.as_slice();
        let spanned =
            if spanned.is_empty() || parents.contains(&incident.id) { &[] } else { spanned };
        for node in incident.verdict.node.iter().chain(spanned) {
            by_node.entry((incident.cluster.as_ref(), node.as_str())).or_default().push(incident);
        }
    }
    let facts = if only.is_some() { "document" } else { "COALESCE(vitals, document)" };
    let sql = format!(
        "SELECT cluster_key, node, {facts} FROM inventory WHERE cluster_key IN ({keys}) AND $1 IN ('', node)"
    );
    let query = sqlx::query_as(AssertSqlSafe(sql)).bind(plain_text(only.unwrap_or_default()));
    let rows: Vec<(i64, String, String)> = query.fetch_all(db.pool()).await?;
    let mut nodes = Vec::new();
    for (key, name, document) in rows {
        let Some(cluster) = clusters.by_key(ClusterKey(key as u32)) else { continue };
        let open = by_node.get(&(Some(cluster.id()), name.as_str())).cloned().unwrap_or_default();
        let health = node_health(cluster, name, serde_json::from_str(&document)?, &open, now_ms);
        nodes.push(view(health, &document)?);
    }
    Ok(nodes)
}

/// With their names.
pub async fn node_facts(db: &Db, cluster: &Cluster) -> Result<Vec<(String, NodeFacts)>> {
    let query = sqlx::query_as("SELECT node, document FROM inventory WHERE cluster_key = $1");
    let rows: Vec<(String, String)> =
        query.bind(i64::from(cluster.key)).fetch_all(db.pool()).await?;
    rows.into_iter().map(|(name, document)| Ok((name, serde_json::from_str(&document)?))).collect()
}

pub async fn facts_of(db: &Db, cluster: &Cluster, node: &str) -> Result<Option<NodeFacts>> {
    let query =
        sqlx::query_scalar("SELECT document FROM inventory WHERE cluster_key = $1 AND node = $2");
    Ok(parse_all(
        query.bind(i64::from(cluster.key)).bind(plain_text(node)).fetch_all(db.pool()).await?,
    )?
    .pop())
}

/// In order of cluster, pool and component.
pub async fn versions(db: &Db, clusters: &ClusterSet) -> Result<Vec<PoolVersions>> {
    let mut all = Vec::new();
    for cluster in clusters.iter() {
        all.extend(faults::versions::compare(cluster.id(), &node_facts(db, cluster).await?));
    }
    Ok(all)
}

/// `listed` are GPU nodes that Kubernetes is known to have.
pub async fn coverage(
    db: &Db,
    cluster: &Cluster,
    listed: Vec<String>,
    now_ms: i64,
) -> Result<Coverage> {
    let (nodes, accepted) = (node_facts(db, cluster).await?, ingest_status::acceptances(db).await?);
    let accepted_at = |signal| Some(accepted.get(&(cluster.key, signal))?.last_at);
    Ok(Coverage::of(&with_listed(nodes, listed), &cluster.spec.triage, accepted_at, now_ms))
}
