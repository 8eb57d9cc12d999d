//! The schema's versions. A released migration never changes.

use sqlx::{AssertSqlSafe, Executor};

use crate::{Db, Error, Result, Tx};

macro_rules! migration {
    ($version:literal, $file:literal) => {
        ($version, include_str!(concat!("../../../migrations/control/", $file)))
    };
}

#[rustfmt::skip]
const MIGRATIONS: &[(i64, &str)] = &[
    migration!(1, "0001_fleet.sql"),
    migration!(2, "0002_ingest.sql"),
    migration!(3, "0003_triage.sql"),
    migration!(4, "0004_alerting.sql"),
    migration!(5, "0005_reports.sql"),
    migration!(6, "0006_usage.sql"),
    migration!(7, "0007_offboarding.sql"),
    migration!(8, "0008_vitals.sql"),
];

pub(crate) const NEWEST: i64 = MIGRATIONS[MIGRATIONS.len() - 1].0;

/// Every table that a migration creates, in that order.
pub(crate) fn table_names() -> impl Iterator<Item = &'static str> {
    let lines = MIGRATIONS.iter().flat_map(|(_, sql)| sql.lines());
    lines.filter_map(|line| line.strip_prefix("CREATE TABLE ")?.split([' ', '(']).next())
}

impl Db {
    /// Opens a `sqlite:` or `postgres:` URL and brings its schema up to date.
    pub async fn open(url: &str) -> Result<Self> {
        let db = Self::connect(url).await?;
        apply(&db).await?;
        Ok(db)
    }
}

/// Applies what is missing in one transaction, so that replicas can start together.
async fn apply(db: &Db) -> Result<()> {
    let mut tx = db.begin().await?;
    if !db.is_sqlite() {
        tx.execute(
            "SET LOCAL client_min_messages = warning; SELECT 1 FROM pg_advisory_xact_lock(4318)",
        )
        .await?;
    }
    tx.execute("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)").await?;
    apply_through(db, &mut tx, NEWEST).await?;
    tx.commit().await
}

pub(crate) async fn apply_through(db: &Db, tx: &mut Tx, last: i64) -> Result<()> {
    let applied: Vec<i64> =
        sqlx::query_scalar("SELECT version FROM migrations").fetch_all(&mut **tx).await?;
    if let Some(&found) = applied.iter().max().filter(|&&found| found > NEWEST) {
        return Err(Error::TooNew { found, known: NEWEST });
    }
    for (version, sql) in
        MIGRATIONS.iter().filter(|(version, _)| *version <= last && !applied.contains(version))
    {
        let sql = if db.is_sqlite() { sql.replace("BYTEA", "BLOB") } else { (*sql).to_owned() };
        tx.execute(AssertSqlSafe(sql)).await?;
        sqlx::query("INSERT INTO migrations VALUES ($1)").bind(version).execute(&mut **tx).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::on_both_databases;

    #[tokio::test]
    async fn applying_again_changes_nothing_and_a_newer_schema_is_refused() {
        on_both_databases(async |db| {
            apply(&db).await.unwrap();
            sqlx::query("INSERT INTO migrations VALUES (9999)").execute(db.pool()).await.unwrap();
            let error = apply(&db).await.unwrap_err();
            assert!(matches!(error, Error::TooNew { found: 9999, .. }), "{error}");
        })
        .await;
    }
}
