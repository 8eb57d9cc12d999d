//! Rule files and how far their evaluation has come. The caller checks a file and names the types of its outline and
//! state, so that this crate need not know PromQL.

use std::collections::BTreeMap;

use db::{Db, Error, Result, Tx, parse_all, plain_text};
use model::time::{Time, now_ms};
use model::{ClusterKey, CustomerId, Scope};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

pub(crate) const REVISION: &str = "rule_files";
/// Owns the rules that ship with the program, until somebody replaces them.
const BUILT_IN: &str = "fleetwatch";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RuleFileInfo {
    pub name: String,
    /// Null for rules of the whole fleet.
    pub customer: Option<CustomerId>,
    /// Whom to ask about them.
    pub owner: String,
    pub updated_at: Time,
    pub revision: i64,
}

impl RuleFileInfo {
    /// The clusters that it is evaluated for.
    pub fn scope(&self) -> Scope {
        self.customer.clone().map_or(Scope::Fleet, Scope::Customer)
    }
}

#[derive(Debug, Clone, Default, Deserialize, IntoParams)]
pub struct Ownership {
    /// A new file is for the whole fleet unless this is set. It never changes.
    pub customer: Option<CustomerId>,
    /// A new file's is the caller unless set.
    pub owner: Option<String>,
}

/// A file's rounds and states, by group name.
pub struct RuleProgress<R, S> {
    pub rounds: BTreeMap<String, R>,
    pub states: BTreeMap<String, BTreeMap<ClusterKey, S>>,
}

fn no_file(name: &str) -> Error {
    Error::NotFound(format!("rule file {name}"))
}

pub async fn revision(db: &Db) -> Result<i64> {
    db.counter(REVISION).await
}

pub async fn put(
    db: &Db,
    actor: &str,
    name: &str,
    ownership: Ownership,
    text: &str,
    outline: &impl Serialize,
) -> Result<RuleFileInfo> {
    alert_routing::check_name("rule file", name).map_err(Error::Invalid)?;
    let mut tx = db.begin().await?;
    let info = next_info(&mut tx, actor, name, ownership).await?;
    save(&mut tx, &info, text, outline).await?;
    tx.audit(actor, "rules.put", name, &serde_json::json!({"file": info, "text": text})).await?;
    tx.commit().await?;
    Ok(info)
}

/// Installs the file once, and keeps it up to date until somebody replaces or deletes it.
pub async fn install_built_in(
    db: &Db,
    name: &str,
    text: &str,
    outline: &impl Serialize,
) -> Result<()> {
    let mut tx = db.begin().await?;
    let first_time = tx.next_id("built_in_rules").await? == 1;
    let stored =
        sqlx::query_as("SELECT document, source FROM rule_files WHERE name = $1").bind(name);
    let due = match stored.fetch_optional(&mut *tx).await? {
        None::<(String, Vec<u8>)> => first_time,
        Some((info, old)) => {
            serde_json::from_str::<RuleFileInfo>(&info)?.owner == BUILT_IN && old != text.as_bytes()
        }
    };
    if due {
        let info = next_info(&mut tx, BUILT_IN, name, Ownership::default()).await?;
        save(&mut tx, &info, text, outline).await?;
    }
    tx.commit().await
}

/// The evaluator resolves its alerts.
pub async fn delete(db: &Db, actor: &str, name: &str) -> Result<()> {
    let mut tx = db.begin().await?;
    tx.next_id(REVISION).await?;
    let delete = sqlx::query("DELETE FROM rule_files WHERE name = $1").bind(plain_text(name));
    if delete.execute(&mut *tx).await?.rows_affected() == 0 {
        return Err(no_file(name));
    }
    tx.audit(actor, "rules.delete", name, &()).await?;
    tx.commit().await
}

/// The files that apply to any cluster in scope, in order of name. For a customer, those of the fleet are among them.
pub async fn list(db: &Db, scope: &Scope) -> Result<Vec<RuleFileInfo>> {
    let sql = "SELECT document FROM rule_files WHERE $1 = '' OR customer IN ('', $1) ORDER BY name";
    let customer = scope.customer().map_or("", CustomerId::as_str);
    parse_all(sqlx::query_scalar(sql).bind(customer).fetch_all(db.pool()).await?)
}

/// With its text. The text of the fleet's files may name any customer, so it is for staff.
pub async fn get(db: &Db, scope: &Scope, name: &str) -> Result<(RuleFileInfo, String)> {
    let sql = "SELECT document, source FROM rule_files WHERE name = $1 AND $2 IN ('', customer)";
    let query = sqlx::query_as(sql)
        .bind(plain_text(name))
        .bind(scope.customer().map_or("", CustomerId::as_str));
    let (info, text): (String, Vec<u8>) =
        query.fetch_optional(db.pool()).await?.ok_or_else(|| no_file(name))?;
    Ok((serde_json::from_str(&info)?, String::from_utf8_lossy(&text).into_owned()))
}

pub async fn outline<O: DeserializeOwned>(db: &Db, file: &RuleFileInfo) -> Result<O> {
    let query =
        sqlx::query_scalar("SELECT outline FROM rule_files WHERE name = $1").bind(&file.name);
    parse_all(query.fetch_all(db.pool()).await?)?.pop().ok_or_else(|| no_file(&file.name))
}

/// It holds the states of the clusters in scope.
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
               JOIN clusters c ON c.cluster_key = s.cluster_key WHERE s.file = $1 AND $2 IN ('', c.customer)";
    let states =
        sqlx::query_as(sql).bind(file).bind(scope.customer().map_or("", CustomerId::as_str));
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

async fn next_info(
    tx: &mut Tx,
    actor: &str,
    name: &str,
    ownership: Ownership,
) -> Result<RuleFileInfo> {
    let revision = tx.next_id(REVISION).await?;
    let query = sqlx::query_scalar("SELECT document FROM rule_files WHERE name = $1").bind(name);
    let old: Option<RuleFileInfo> = parse_all(query.fetch_all(&mut **tx).await?)?.pop();
    if let Some(customer) = &ownership.customer {
        tenants::require_customer(tx, customer).await?;
        if let Some(old) = old.as_ref().filter(|old| old.customer != ownership.customer) {
            let whose = old.customer.as_ref().map_or("the whole fleet", CustomerId::as_str);
            return Err(Error::Conflict(format!(
                "rule file {name} belongs to {whose}: choose another name, or delete it first"
            )));
        }
    }
    let (old_customer, old_owner) = old.map(|old| (old.customer, old.owner)).unzip();
    Ok(RuleFileInfo {
        name: name.to_owned(),
        customer: ownership.customer.or(old_customer.flatten()),
        owner: ownership
            .owner
            .or(old_owner.filter(|owner| owner != BUILT_IN))
            .unwrap_or_else(|| actor.to_owned()),
        updated_at: Time(now_ms()),
        revision,
    })
}

async fn save(
    tx: &mut Tx,
    info: &RuleFileInfo,
    text: &str,
    outline: &impl Serialize,
) -> Result<()> {
    let sql = "INSERT INTO rule_files VALUES ($1, $2, $3, $4, $5) ON CONFLICT (name) DO UPDATE SET \
               document = excluded.document, outline = excluded.outline, source = excluded.source";
    sqlx::query(sql)
        .bind(&info.name)
        .bind(info.customer.as_ref().map_or("", CustomerId::as_str))
        .bind(serde_json::to_string(info)?)
        .bind(serde_json::to_string(outline)?)
        .bind(text.as_bytes())
        .execute(&mut **tx)
        .await?;
    Ok(())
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
