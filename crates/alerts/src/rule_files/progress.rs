//! How far the evaluation of each file has come.

use std::collections::BTreeMap;

use db::{Db, Result, Tx};
use model::{ClusterKey, Scope};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::state::customer_of;

/// A file's rounds and states, by group name.
pub struct RuleProgress<R, S> {
    pub rounds: BTreeMap<String, R>,
    pub states: BTreeMap<String, BTreeMap<ClusterKey, S>>,
}

/// It holds the states of the clusters in scope, and for staff those of global groups, whose key is 0.
pub async fn progress<R: DeserializeOwned, S: DeserializeOwned>(
    db: &Db,
    scope: &Scope,
    file: &str,
) -> Result<RuleProgress<R, S>> {
    let mut progress = RuleProgress { rounds: BTreeMap::new(), states: BTreeMap::new() };
    let rounds =
        sqlx::query_as("SELECT rule_group, document FROM rule_rounds WHERE file = $1").bind(file);
    let rounds: Vec<(String, String)> = rounds.fetch_all(db.pool()).await?;
    for (group, document) in rounds {
        progress.rounds.insert(group, serde_json::from_str(&document)?);
    }
    let sql = "SELECT s.rule_group, s.cluster_key, s.document FROM rule_states s \
               LEFT JOIN clusters c ON c.cluster_key = s.cluster_key WHERE s.file = $1 \
               AND (c.customer = $2 OR ($2 = '' AND (s.cluster_key = 0 OR c.customer IS NOT NULL)))";
    let states = sqlx::query_as(sql).bind(file).bind(customer_of(scope));
    let states: Vec<(String, i64, String)> = states.fetch_all(db.pool()).await?;
    for (group, cluster, document) in states {
        progress
            .states
            .entry(group)
            .or_default()
            .insert(ClusterKey(cluster as u32), serde_json::from_str(&document)?);
    }
    Ok(progress)
}

/// The deleted files that have left rounds or states behind.
pub async fn abandoned(db: &Db) -> Result<Vec<String>> {
    let sql = "SELECT file FROM rule_states UNION SELECT file FROM rule_rounds EXCEPT SELECT name FROM rule_files";
    Ok(sqlx::query_scalar(sql).fetch_all(db.pool()).await?)
}

/// `None` forgets the group's round.
pub async fn save_round(
    tx: &mut Tx,
    file: &str,
    group: &str,
    round: Option<&impl Serialize>,
) -> Result<()> {
    let query = match round {
        None => sqlx::query("DELETE FROM rule_rounds WHERE file = $1 AND rule_group = $2")
            .bind(file)
            .bind(group),
        Some(round) => {
            let sql = "INSERT INTO rule_rounds VALUES ($1, $2, $3) \
                       ON CONFLICT (file, rule_group) DO UPDATE SET document = excluded.document";
            sqlx::query(sql).bind(file).bind(group).bind(serde_json::to_string(round)?)
        }
    };
    query.execute(&mut **tx).await?;
    Ok(())
}

/// `None` forgets the group's state in that cluster.
pub async fn save_state(
    tx: &mut Tx,
    file: &str,
    group: &str,
    cluster: ClusterKey,
    state: Option<&impl Serialize>,
) -> Result<()> {
    let sql = match state {
        None => "DELETE FROM rule_states WHERE file = $1 AND rule_group = $2 AND cluster_key = $3",
        Some(_) => {
            "INSERT INTO rule_states VALUES ($1, $2, $3, $4) \
             ON CONFLICT (file, rule_group, cluster_key) DO UPDATE SET document = excluded.document"
        }
    };
    let mut query = sqlx::query(sql).bind(file).bind(group).bind(i64::from(cluster));
    if let Some(state) = state {
        query = query.bind(serde_json::to_string(state)?);
    }
    query.execute(&mut **tx).await?;
    Ok(())
}
