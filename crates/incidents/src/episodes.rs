//! Operators' corrections of incidents, and the migration of incidents that were stored without episodes.

use db::{Db, Error, Precondition, Result, parse_all};
use faults::{Correction, IncidentState, OperatorAction, TimelineEntry};
use model::time::{Time, now_ms};
use model::{Cluster, ClusterSet, Fleet};

use crate::read::IncidentDetail;
use crate::sql::EDITS_PER_TX;
use crate::write::IncidentTx;

/// Replaces an earlier correction, and `None` withdraws it. A parent's goes for all that it groups. A void incident is
/// also resolved.
pub async fn correct(
    db: &Db,
    actor: &str,
    clusters: &ClusterSet,
    id: i64,
    correction: Option<Correction>,
    precondition: &Precondition,
) -> Result<IncidentDetail> {
    let Some(cluster) =
        crate::get(db, clusters, id).await?.cluster.as_ref().and_then(|id| clusters.get(id))
    else {
        return Err(Error::Invalid(format!(
            "incident {id} is the fleet's, and in no report: correct those that it groups"
        )));
    };
    add_missing(db, cluster).await?;
    let incident = crate::get(db, clusters, id).await?;
    let check =
        |incident| precondition.check(&format!("incident {id}"), Some(&crate::editable(&incident)));
    check(incident.clone())?;
    let correction = correction.map(|correction| Correction { at: Time(now_ms()), ..correction });
    match &correction {
        Some(correction) => correction.check(&incident).map_err(Error::Invalid)?,
        None if incident.correction.is_none() => {
            return Err(Error::Conflict(format!("incident {id} has no correction")));
        }
        None => {}
    }
    if correction.as_ref().is_some_and(|correction| correction.void)
        && incident.state != IncidentState::Resolved
    {
        crate::apply_action(
            db,
            actor,
            clusters,
            id,
            OperatorAction::Resolve(Some("It was a false alarm.".into())),
            precondition,
        )
        .await?;
    }
    let sql = "SELECT id FROM incidents WHERE cluster_key = $1 AND (id = $2 OR parent = $2) ORDER BY id <> $2, id";
    let ids: Vec<i64> =
        sqlx::query_scalar(sql).bind(i64::from(cluster.key)).bind(id).fetch_all(db.pool()).await?;
    // The incident itself goes first, with the audit entry.
    for chunk in ids.chunks(EDITS_PER_TX) {
        let mut tx = db.begin().await?;
        let mut incident_tx = IncidentTx::new(&mut tx, Some(cluster), now_ms()).await?;
        if chunk[0] == id {
            check(incident_tx.by_id(id).await?.incident)?;
        }
        for &each in chunk {
            incident_tx
                .edit(each, |record| record.correct(correction.clone(), actor, now_ms()))
                .await?;
        }
        if chunk[0] == id {
            let detail = serde_json::json!({"cluster": cluster.id(), "before": incident.correction, "after": correction});
            tx.audit(actor, "incident.correct", &id.to_string(), &detail).await?;
        }
        tx.commit().await?;
    }
    crate::detail(db, clusters, id).await
}

/// Does nothing once the cluster's incidents all have their episodes.
pub async fn add_missing(db: &Db, cluster: &Cluster) -> Result<()> {
    let sql = "SELECT id FROM incidents WHERE cluster_key = $1 AND lacks_episodes = 1";
    let ids: Vec<i64> =
        sqlx::query_scalar(sql).bind(i64::from(cluster.key)).fetch_all(db.pool()).await?;
    for chunk in ids.chunks(EDITS_PER_TX) {
        let mut tx = db.begin().await?;
        let mut incident_tx = IncidentTx::new(&mut tx, Some(cluster), now_ms()).await?;
        for &id in chunk {
            incident_tx.edit(id, |_| ()).await?;
        }
        tx.commit().await?;
    }
    Ok(())
}

/// For the whole fleet, with one query where there is nothing to do.
pub async fn add_all_missing(db: &Db, fleet: &Fleet) -> Result<()> {
    let keys = sqlx::query_scalar::<_, i64>(
        "SELECT DISTINCT cluster_key FROM incidents WHERE lacks_episodes = 1 AND cluster_key IS NOT NULL",
    );
    let keys = keys.fetch_all(db.pool()).await?;
    for cluster in fleet.clusters().filter(|cluster| keys.contains(&i64::from(cluster.key))) {
        add_missing(db, cluster).await?;
    }
    Ok(())
}

pub(crate) async fn timeline(
    database: impl sqlx::Executor<'_, Database = sqlx::Any>,
    id: i64,
) -> Result<Vec<TimelineEntry>> {
    let query = sqlx::query_scalar(
        "SELECT document FROM incident_timeline WHERE incident = $1 ORDER BY id",
    );
    parse_all(query.bind(id).fetch_all(database).await?)
}
