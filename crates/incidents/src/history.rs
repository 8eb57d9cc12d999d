//! A GPU's history, which follows its UUID and outlives the clusters that it was in.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use db::{Db, Error, Result, Tx, parse_all, plain_text};
use faults::inventory::GpuFacts;
use faults::{Action, Blame, CATALOG_VERSION, Code, Incident, IncidentRecord, Kind, Pci, Severity};
use model::time::{DAY_MS, Time};
use model::{ClusterId, ClusterKey, ClusterSet, CustomerId};
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;
use utoipa::ToSchema;

use crate::inventory::NodeDetail;
use crate::read::{IncidentDetail, IncidentFilter};
use crate::sql::{REVISION, key_list};

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct GpuHistory {
    pub uuid: String,
    pub model: Option<String>,
    pub serial: Option<String>,
    /// Oldest first, like `faults`. Whatever names a purged cluster is null.
    pub placements: Vec<Placement>,
    pub faults: Vec<GpuFault>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = GpuPlacement)]
pub struct Placement {
    pub customer: Option<CustomerId>,
    pub cluster: Option<ClusterId>,
    pub node: Option<String>,
    pub pci: Option<Pci>,
    pub first_seen_at: Time,
    /// To the hour.
    pub last_seen_at: Time,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct GpuFault {
    pub incident: Option<i64>,
    pub customer: Option<CustomerId>,
    pub cluster: Option<ClusterId>,
    pub node: Option<String>,
    pub at: Time,
    pub kind: Kind,
    pub code: Option<Code>,
    pub blame: Blame,
    pub action: Action,
    pub severity: Severity,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct TopOffenders {
    pub nodes: Vec<Offender>,
    pub gpus: Vec<Offender>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Offender {
    /// Where its last incident was.
    pub customer: Option<CustomerId>,
    pub cluster: Option<ClusterId>,
    pub node: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu: Option<String>,
    pub incidents: u32,
    pub critical: u32,
    pub last_at: Time,
    /// The most drastic that any of them asked for.
    pub action: Action,
}

/// What a hardware provider asks for before an RMA.
#[derive(Debug, Clone, Serialize, ToSchema)]
#[schema(as = IncidentExport)]
pub struct Export {
    pub exported_at: Time,
    /// The edition of the rules.
    pub catalog: &'static str,
    /// Without staff's notes.
    pub incident: IncidentDetail,
    pub node: Option<NodeDetail>,
    pub gpu: Option<GpuHistory>,
    /// The GPU's other incidents with this customer, with their evidence.
    pub other_incidents: Vec<Incident>,
}

type PlacementRow = (i64, String, i64, i64, String);

impl GpuHistory {
    fn add_placement(&mut self, row: PlacementRow, clusters: Option<&ClusterSet>) -> Result<()> {
        let (key, node, first_ms, last_ms, document) = row;
        let (pci, model, serial): (_, Option<String>, Option<String>) =
            serde_json::from_str(&document)?;
        let cluster = clusters.and_then(|clusters| clusters.by_key(ClusterKey(key as u32)));
        (self.model, self.serial) = (model.or(self.model.take()), serial.or(self.serial.take()));
        self.placements.push(Placement {
            customer: cluster.map(|cluster| cluster.customer.id.clone()),
            cluster: cluster.map(|cluster| cluster.id().clone()),
            node: cluster.map(|_| node),
            pci,
            first_seen_at: Time(first_ms),
            last_seen_at: Time(last_ms),
        });
        Ok(())
    }

    fn add_fault(
        &mut self,
        Incident { id, customer, cluster, verdict, .. }: Incident,
        named: bool,
    ) {
        self.faults.push(GpuFault {
            incident: named.then_some(id),
            customer: customer.filter(|_| named),
            cluster: cluster.filter(|_| named),
            node: verdict.node.filter(|_| named),
            at: verdict.first_seen_at,
            kind: verdict.kind,
            code: verdict.code,
            blame: verdict.blame,
            action: verdict.action,
            severity: verdict.severity,
        });
    }
}

/// Customers see only its time with them.
pub async fn of_gpu(db: &Db, clusters: &ClusterSet, uuid: &str) -> Result<GpuHistory> {
    let (gpu, keys) = (plain_text(uuid), key_list(clusters, false));
    let mut history = GpuHistory { uuid: gpu.clone(), ..GpuHistory::default() };
    if clusters.scope().is_staff() {
        let query = sqlx::query_scalar("SELECT document FROM gpu_past WHERE gpu = $1").bind(&gpu);
        for past in parse_all::<GpuHistory>(query.fetch_all(db.pool()).await?)? {
            (history.model, history.serial) = (past.model, past.serial);
            history.placements.extend(past.placements);
            history.faults.extend(past.faults);
        }
    }
    let sql = format!(
        "SELECT cluster_key, node, first_ms, last_ms, document FROM gpu_placements \
         WHERE gpu = $1 AND cluster_key IN ({keys}) ORDER BY last_ms"
    );
    for row in sqlx::query_as(AssertSqlSafe(sql)).bind(&gpu).fetch_all(db.pool()).await? {
        history.add_placement(row, Some(clusters))?;
    }
    if history.placements.is_empty() {
        return Err(Error::NotFound(format!("GPU {gpu}")));
    }
    incidents_of_gpu(db, clusters, uuid)
        .await?
        .into_iter()
        .for_each(|incident| history.add_fault(incident, true));
    history.placements.sort_by_key(|placement| placement.first_seen_at);
    history.faults.sort_by_key(|fault| fault.at);
    Ok(history)
}

async fn incidents_of_gpu(db: &Db, clusters: &ClusterSet, uuid: &str) -> Result<Vec<Incident>> {
    let filter = IncidentFilter { gpu: Some(uuid.to_owned()), ..Default::default() };
    let newest = model::PageRequest { limit: Some(1000), cursor: None };
    Ok(crate::list(db, clusters, &filter, &newest).await?.items)
}

/// By critical incidents, then by all that were warnings or worse. Those with a shared cause do not count.
pub async fn top_offenders(
    db: &Db,
    clusters: &ClusterSet,
    days: u32,
    limit: usize,
    now_ms: i64,
) -> Result<TopOffenders> {
    let sql = format!(
        "SELECT document FROM incidents WHERE cluster_key IN ({}) AND first_ms >= $1 AND severity > 0 \
         AND state <> 'withdrawn' AND node <> '' AND parent = 0 ORDER BY first_ms",
        key_list(clusters, false)
    );
    let query = sqlx::query_scalar(AssertSqlSafe(sql)).bind(now_ms - i64::from(days) * DAY_MS);
    let records: Vec<IncidentRecord> = parse_all(query.fetch_all(db.pool()).await?)?;
    let counted =
        || records.iter().map(|record| &record.incident).filter(|incident| !incident.verdict.test);
    let nodes =
        counted().map(|incident| ((&incident.cluster, &incident.verdict.node), incident, None));
    let gpus = counted().filter_map(|incident| {
        Some((incident.verdict.gpu.as_ref()?, incident, incident.verdict.gpu.clone()))
    });
    Ok(TopOffenders { nodes: rank(nodes, limit), gpus: rank(gpus, limit) })
}

/// It is meant to leave the company, so it shows what the incident's customer may see.
pub async fn export(db: &Db, clusters: &ClusterSet, id: i64, now_ms: i64) -> Result<Export> {
    let incident = crate::get(db, clusters, id).await?;
    let (Some(customer), Some(cluster)) = (incident.customer, incident.cluster) else {
        return Err(Error::Invalid(format!(
            "incident {id} is the fleet's: export those that it groups"
        )));
    };
    let own = clusters.as_seen_by(customer);
    fn if_known<T>(found: Result<T>) -> Result<Option<T>> {
        match found {
            Err(Error::NotFound(_)) => Ok(None),
            found => found.map(Some),
        }
    }
    let mut export = Export {
        exported_at: Time(now_ms),
        catalog: CATALOG_VERSION,
        incident: crate::detail(db, &own, id).await?,
        node: None,
        gpu: None,
        other_incidents: Vec::new(),
    };
    if let Some(node) = &incident.verdict.node {
        export.node = if_known(crate::inventory::node(db, &own, &cluster, node, now_ms).await)?;
    }
    if let Some(uuid) = &incident.verdict.gpu {
        export.gpu = if_known(of_gpu(db, &own, uuid).await)?;
        export.other_incidents = incidents_of_gpu(db, &own, uuid).await?;
        export.other_incidents.retain(|other| other.id != id);
    }
    Ok(export)
}

/// `incidents` come oldest first.
fn rank<'a, K: Ord>(
    incidents: impl Iterator<Item = (K, &'a Incident, Option<String>)>,
    limit: usize,
) -> Vec<Offender> {
    let mut offenders: BTreeMap<K, Offender> = BTreeMap::new();
    for (key, Incident { customer, cluster, verdict, .. }, gpu) in incidents {
        let (incidents, critical, action) = offenders
            .get(&key)
            .map_or((0, 0, Action::None), |old| (old.incidents, old.critical, old.action));
        let offender = Offender {
            customer: customer.clone(),
            cluster: cluster.clone(),
            node: verdict.node.clone(),
            gpu,
            incidents: incidents + 1,
            critical: critical + u32::from(verdict.severity == Severity::Critical),
            last_at: verdict.first_seen_at,
            action: action.max(verdict.action),
        };
        offenders.insert(key, offender);
    }
    let mut ranked: Vec<_> = offenders.into_values().collect();
    ranked
        .sort_by_key(|offender| Reverse((offender.critical, offender.incidents, offender.last_at)));
    ranked.truncate(limit);
    ranked
}

pub(crate) async fn save_placement(
    tx: &mut Tx,
    key: i64,
    node: &str,
    gpu: &GpuFacts,
) -> Result<()> {
    let Some(first) = gpu.first_seen_at else { return Ok(()) };
    let sql = "INSERT INTO gpu_placements AS old VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (gpu, cluster_key, node) \
               DO UPDATE SET first_ms = CASE WHEN $4 < old.first_ms THEN $4 ELSE old.first_ms END, last_ms = $5, document = $6";
    let document = serde_json::to_string(&(gpu.pci, &gpu.hardware.model, &gpu.hardware.serial))?;
    let query = sqlx::query(sql).bind(plain_text(&gpu.uuid)).bind(key).bind(node).bind(first.0);
    query.bind(gpu.last_seen_at.unwrap_or(first).0).bind(document).execute(&mut **tx).await?;
    Ok(())
}

/// Deletes all that triage has of the cluster. Its GPUs keep their history, without anything that names it.
pub async fn purge_cluster(tx: &mut Tx, cluster: ClusterKey) -> Result<()> {
    tx.next_id(REVISION).await?;
    let key = i64::from(cluster);
    let mut past: BTreeMap<String, GpuHistory> = BTreeMap::new();
    // An exporter that gives no UUID leaves a GPU named after its node.
    let sql = "SELECT gpu, first_ms, last_ms, document FROM gpu_placements WHERE cluster_key = $1 AND gpu NOT LIKE '%/%'";
    let rows: Vec<(String, i64, i64, String)> =
        sqlx::query_as(sql).bind(key).fetch_all(&mut **tx).await?;
    for (gpu, first_ms, last_ms, document) in rows {
        past.entry(gpu)
            .or_default()
            .add_placement((key, String::new(), first_ms, last_ms, document), None)?;
    }
    let sql = "SELECT document FROM incidents WHERE cluster_key = $1 AND gpu <> '' AND severity > 0 AND state <> 'withdrawn'";
    for IncidentRecord { incident, .. } in
        parse_all(sqlx::query_scalar(sql).bind(key).fetch_all(&mut **tx).await?)?
    {
        if let Some(history) = incident.verdict.gpu.as_ref().and_then(|gpu| past.get_mut(gpu)) {
            history.add_fault(incident, false);
        }
    }
    for (gpu, history) in past {
        let query = sqlx::query("INSERT INTO gpu_past VALUES ($1, $2)").bind(gpu);
        query.bind(serde_json::to_string(&history)?).execute(&mut **tx).await?;
    }
    for table in [
        "incidents",
        "incident_timeline",
        "triage_clusters",
        "triage_nodes",
        "inventory",
        "gpu_placements",
    ] {
        let sql = format!("DELETE FROM {table} WHERE cluster_key = $1");
        sqlx::query(AssertSqlSafe(sql)).bind(key).execute(&mut **tx).await?;
    }
    Ok(())
}
