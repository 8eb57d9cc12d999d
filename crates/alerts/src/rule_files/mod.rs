//! Rule files and how far their evaluation has come. The caller checks a file and names the types of its outline and
//! state, so that this crate need not know PromQL.

mod changes;
mod progress;

pub use changes::*;
use db::{Db, Error, Result, parse_all, plain_text};
use model::time::Time;
use model::{CustomerId, Scope};
pub use progress::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::state::customer_of;

pub(crate) const REVISION: &str = "rule_files";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RuleFileInfo {
    pub name: String,
    /// Null for rules of the whole fleet.
    pub customer: Option<CustomerId>,
    /// Whom to ask about them.
    pub owner: String,
    pub updated_at: Time,
    pub revision: i64,
    /// The customer manages it, and its alerts never reach staff's receivers.
    #[serde(default)]
    pub self_service: bool,
}

impl RuleFileInfo {
    /// The clusters that it is evaluated for.
    pub fn scope(&self) -> Scope {
        self.customer.clone().map_or(Scope::Fleet, Scope::Customer)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Ownership {
    /// A new file is for the whole fleet unless this is set. It never changes.
    pub customer: Option<CustomerId>,
    /// A new file's is the caller unless set.
    pub owner: Option<String>,
}

fn no_file(name: &str) -> Error {
    Error::NotFound(format!("rule file {name}"))
}

pub async fn revision(db: &Db) -> Result<i64> {
    db.counter(REVISION).await
}

/// The files that apply to any cluster in scope, in order of name. For a customer, those of the fleet are among them.
pub async fn list(db: &Db, scope: &Scope) -> Result<Vec<RuleFileInfo>> {
    let sql = "SELECT document FROM rule_files WHERE $1 = '' OR customer IN ('', $1) ORDER BY name";
    let customer = customer_of(scope);
    parse_all(sqlx::query_scalar(sql).bind(customer).fetch_all(db.pool()).await?)
}

/// With its text. The text of the fleet's files may name any customer, so it is for staff.
pub async fn get(db: &Db, scope: &Scope, name: &str) -> Result<(RuleFileInfo, String)> {
    let sql = "SELECT document, source FROM rule_files WHERE name = $1 AND $2 IN ('', customer)";
    let query = sqlx::query_as(sql).bind(plain_text(name)).bind(customer_of(scope));
    let (info, text): (String, Vec<u8>) =
        query.fetch_optional(db.pool()).await?.ok_or_else(|| no_file(name))?;
    Ok((serde_json::from_str(&info)?, String::from_utf8_lossy(&text).into_owned()))
}

pub async fn outline<O: DeserializeOwned>(db: &Db, file: &RuleFileInfo) -> Result<O> {
    let query =
        sqlx::query_scalar("SELECT outline FROM rule_files WHERE name = $1").bind(&file.name);
    parse_all(query.fetch_all(db.pool()).await?)?.pop().ok_or_else(|| no_file(&file.name))
}

/// Brings an outline that an earlier release made up to date, unless the text has changed meanwhile.
pub async fn refresh_outline(
    db: &Db,
    name: &str,
    text: &str,
    outline: &impl Serialize,
) -> Result<()> {
    let outline = serde_json::to_string(outline)?;
    let outdated = sqlx::query("SELECT name FROM rule_files WHERE name = $1 AND outline <> $2");
    if outdated.bind(name).bind(&outline).fetch_optional(db.pool()).await?.is_none() {
        return Ok(());
    }
    let mut tx = db.begin().await?;
    let update = sqlx::query("UPDATE rule_files SET outline = $1 WHERE name = $2 AND source = $3");
    update.bind(outline).bind(name).bind(text.as_bytes()).execute(&mut *tx).await?;
    tx.commit().await
}
