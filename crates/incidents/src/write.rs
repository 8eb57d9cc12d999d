//! Every change to an incident. It commits with its timeline and its alert.

use db::{Db, Error, Result, Tx, outbox, parse_all, plain_text};
use faults::{Assessment, Change, Incident, IncidentRecord, OFFENCE_WINDOW_MS};
use model::time::DAY_MS;
use model::{Cluster, Labels};

use crate::sql::{FLEET, REVISION};

/// Incidents that never asked anything of anybody are kept this long.
const INFO_KEPT_MS: i64 = 90 * DAY_MS;

/// Writes the incidents of one cluster, or the fleet's own.
pub struct IncidentTx<'a> {
    tx: &'a mut Tx,
    cluster: Option<&'a Cluster>,
    revision: i64,
    pub(crate) now_ms: i64,
}

impl<'a> IncidentTx<'a> {
    /// Transactions that write incidents run one at a time from here on, so triage and a person never undo each other.
    pub async fn new(tx: &'a mut Tx, cluster: Option<&'a Cluster>, now_ms: i64) -> Result<Self> {
        let revision = tx.next_id(REVISION).await?;
        Ok(Self { tx, cluster, revision, now_ms })
    }

    fn key(&self) -> i64 {
        self.cluster.map_or(FLEET, |cluster| cluster.key.into())
    }

    /// Its id, and whether it has resolved. A parent's document is as large as it has members.
    async fn state_of(&mut self, case: Option<&str>) -> Result<Option<(i64, bool)>> {
        let Some(case) = case else { return Ok(None) };
        let query = sqlx::query_as(
            "SELECT id, state FROM incidents WHERE cluster_key = $1 AND case_key = $2",
        );
        let row: Option<(i64, String)> =
            query.bind(self.key()).bind(case).fetch_optional(&mut **self.tx).await?;
        Ok(row.map(|(id, state)| (id, state == "resolved" || state == "withdrawn")))
    }

    async fn by_case(&mut self, case: &str) -> Result<Option<IncidentRecord>> {
        let query = sqlx::query_scalar(
            "SELECT document FROM incidents WHERE cluster_key = $1 AND case_key = $2",
        );
        let found = query.bind(self.key()).bind(case).fetch_all(&mut **self.tx).await?;
        self.with_episodes(found).await
    }

    /// Whatever writes an incident that was stored without episodes migrates it first.
    async fn with_episodes(&mut self, found: Vec<String>) -> Result<Option<IncidentRecord>> {
        let mut record = parse_all::<IncidentRecord>(found)?.pop();
        if let Some(IncidentRecord { incident, .. }) =
            record.as_mut().filter(|it| it.incident.episodes.is_empty())
        {
            incident
                .recover_episodes(&crate::episodes::timeline(&mut **self.tx, incident.id).await?);
        }
        Ok(record)
    }

    pub(crate) async fn by_id(&mut self, id: i64) -> Result<IncidentRecord> {
        let query =
            sqlx::query_scalar("SELECT document FROM incidents WHERE cluster_key = $1 AND id = $2");
        let found = query.bind(self.key()).bind(id).fetch_all(&mut **self.tx).await?;
        self.with_episodes(found).await?.ok_or_else(|| Error::NotFound(format!("incident {id}")))
    }

    /// A parent comes before its members.
    pub async fn apply(&mut self, changes: Vec<Change>) -> Result<()> {
        for change in changes {
            match change {
                Change::Assess(assessment) => drop(self.assess(*assessment).await?),
                Change::Withdraw { case, into } => {
                    let Some(mut record) = self.by_case(&case).await? else { continue };
                    let into = self.state_of(into.as_deref()).await?;
                    record.withdraw(into.map(|(id, _)| id), self.now_ms);
                    self.save(&mut record).await?;
                }
                Change::Resolve { case, proof } => {
                    let Some(mut record) = self.by_case(&case).await? else { continue };
                    record.prove(proof, self.now_ms);
                    self.save(&mut record).await?;
                }
            }
        }
        self.release_members().await
    }

    /// An unresolved incident under a resolved parent would be in no queue and page nobody, so it leaves the parent.
    pub(crate) async fn release_members(&mut self) -> Result<()> {
        let sql = "SELECT id FROM incidents WHERE state IN ('open', 'acknowledged') AND parent IN \
                   (SELECT id FROM incidents WHERE cluster_key = $1 AND node = '' AND state IN ('resolved', 'withdrawn'))";
        let ids: Vec<i64> =
            sqlx::query_scalar(sql).bind(self.key()).fetch_all(&mut **self.tx).await?;
        let now_ms = self.now_ms;
        for id in ids {
            self.edit(id, |record| record.leave_parent(now_ms)).await?;
        }
        Ok(())
    }

    pub async fn assess(&mut self, mut assessment: Assessment) -> Result<Incident> {
        let of_cluster = self.cluster.iter().flat_map(|cluster| &cluster.spec.labels);
        let of_cluster = of_cluster.map(|(name, value)| (name.as_str(), value.as_str()));
        assessment.verdict.labels = Labels::new(of_cluster.chain(assessment.verdict.labels.iter()));
        let offences = self.offences(&assessment).await?;
        let parent = self.state_of(assessment.parent.as_deref()).await?;
        let mut record = match self.by_case(&assessment.case).await? {
            Some(mut record) => {
                record.assess(assessment, offences, self.now_ms);
                record
            }
            None => {
                let owner =
                    self.cluster.map(|cluster| (cluster.customer.id.clone(), cluster.id().clone()));
                IncidentRecord::open(
                    self.tx.next_id("incidents").await?,
                    owner,
                    assessment,
                    offences,
                    self.now_ms,
                )
            }
        };
        record.follow_parent(parent, self.now_ms);
        self.save(&mut record).await?;
        Ok(record.incident)
    }

    /// Senders can forge a UUID, so only this customer's own incidents count.
    async fn offences(&mut self, assessment: &Assessment) -> Result<u32> {
        let verdict = &assessment.verdict;
        let (Some(cluster), Some(gpu), true) = (self.cluster, &verdict.gpu, verdict.is_offence())
        else {
            return Ok(0);
        };
        let sql = "SELECT COUNT(*) FROM incidents WHERE gpu = $1 AND customer = $2 AND offence = 1 AND parent = 0 \
                   AND first_ms >= $3 AND first_ms < $4 AND case_key <> $5 AND (cluster_key = $6 OR gpu NOT LIKE '%/%')";
        let query = sqlx::query_scalar::<_, i64>(sql)
            .bind(plain_text(gpu))
            .bind(cluster.customer.id.as_str())
            .bind(verdict.first_seen_at.0 - OFFENCE_WINDOW_MS)
            .bind(verdict.first_seen_at.0)
            .bind(&assessment.case)
            .bind(self.key());
        Ok(query.fetch_one(&mut **self.tx).await? as u32)
    }

    pub async fn edit(&mut self, id: i64, edit: impl FnOnce(&mut IncidentRecord)) -> Result<()> {
        let mut record = self.by_id(id).await?;
        edit(&mut record);
        self.save(&mut record).await
    }

    pub(crate) async fn save(&mut self, record: &mut IncidentRecord) -> Result<()> {
        let provider =
            self.cluster.and_then(|cluster| cluster.spec.triage.provider_receiver.as_deref());
        if let Some(alert) = record.next_alert(provider) {
            outbox::push(self.tx, &alert).await?;
        }
        for entry in std::mem::take(&mut record.timeline) {
            let id = self.tx.next_id("incident_timeline").await?;
            let query = sqlx::query("INSERT INTO incident_timeline VALUES ($1, $2, $3, $4)");
            let query = query.bind(record.incident.id).bind(id).bind(self.key());
            query.bind(serde_json::to_string(&entry)?).execute(&mut **self.tx).await?;
        }
        let (incident, verdict) = (&record.incident, &record.incident.verdict);
        let text = |text: &Option<String>| plain_text(text.as_deref().unwrap_or_default());
        let parent =
            |in_fleet| incident.parent.filter(|_| record.in_fleet == in_fleet).unwrap_or(0);
        let sql = "INSERT INTO incidents VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, 0) \
                   ON CONFLICT (id) DO UPDATE SET node = $5, gpu = $6, kind = $7, severity = $8, state = $9, parent = $10, \
                   fleet_parent = $11, blocked_gpus = $12, offence = $13, first_ms = $14, resolved_ms = $15, \
                   overruled_ms = $16, document = $17, revision = $18, suspended = $19, corrected = $20, lacks_episodes = 0";
        let query = sqlx::query(sql)
            .bind(incident.id)
            .bind(self.key())
            .bind(incident.customer.as_ref().map_or("", |customer| customer.as_str()))
            .bind(&record.case)
            .bind(text(&verdict.node))
            .bind(text(&verdict.gpu))
            .bind(verdict.kind.to_string())
            .bind(verdict.severity as i64)
            .bind(if record.withdrawn {
                "withdrawn".to_owned()
            } else {
                incident.state.to_string()
            })
            .bind(parent(false))
            .bind(parent(true))
            .bind(i64::from(verdict.blocks.gpus))
            .bind(i64::from(
                verdict.is_offence()
                    && !record.withdrawn
                    && !incident.corrected_episodes().is_empty(),
            ))
            .bind(verdict.first_seen_at.0)
            .bind(incident.resolved_at.map(|at| at.0))
            .bind(record.overruled_ms)
            .bind(serde_json::to_string(record)?)
            .bind(self.revision)
            .bind(i64::from(incident.suspended))
            .bind(i64::from(incident.correction.is_some()));
        query.execute(&mut **self.tx).await?;
        Ok(())
    }
}

pub async fn prune(db: &Db, now_ms: i64) -> Result<()> {
    let mut tx = db.begin().await?;
    tx.allow_slow_statements();
    for sql in [
        "DELETE FROM incident_timeline WHERE incident IN \
         (SELECT id FROM incidents WHERE (severity = 0 OR state = 'withdrawn') AND resolved_ms < $1)",
        "DELETE FROM incidents WHERE (severity = 0 OR state = 'withdrawn') AND resolved_ms < $1",
        "DELETE FROM removals WHERE at_ms < $1",
    ] {
        sqlx::query(sql).bind(now_ms - INFO_KEPT_MS).execute(&mut *tx).await?;
    }
    tx.commit().await
}
