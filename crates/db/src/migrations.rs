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
    migration!(9, "0009_delivery_and_audiences.sql"),
    migration!(10, "0010_heads.sql"),
    migration!(11, "0011_fairness_and_restores.sql"),
    migration!(12, "0012_agent_requests.sql"),
    migration!(13, "0013_repairs.sql"),
    migration!(14, "0014_episodes_and_maintenance.sql"),
    migration!(15, "0015_alertmanager.sql"),
    migration!(16, "0016_cardinality.sql"),
];

pub(crate) const NEWEST: i64 = MIGRATIONS[MIGRATIONS.len() - 1].0;

/// Every table that a migration creates, in that order.
pub(crate) fn table_names() -> impl Iterator<Item = &'static str> {
    let lines = MIGRATIONS.iter().flat_map(|(_, sql)| sql.lines());
    lines.filter_map(|line| line.strip_prefix("CREATE TABLE ")?.split([' ', '(']).next())
}

impl Db {
    /// Whether fleetwatch has ever been run on this PostgreSQL database.
    pub async fn exists(url: &str) -> Result<bool> {
        let db = Self::connect(url).await?;
        Ok(!crate::schema::tables(&db, &mut *db.pool().acquire().await?).await?.is_empty())
    }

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
    tx.allow_slow_statements();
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

    const BEFORE_9: &str = r#"
        INSERT INTO alerts VALUES
            ('a', 'acme', 'a', 'firing', 0, NULL, '{"alert":{"key":"rule/1","labels":{}},"told":{"alert":{"page":1}}}'),
            ('b', 'acme', 'a', 'firing', 0, NULL, '{"alert":{"key":"incident/1","labels":{"test":"true"}}}'),
            ('c', 'acme', 'a', 'firing', 0, NULL, '{"alert":{"key":"incident/2","labels":{}}}');
        INSERT INTO alert_history VALUES (1, 0, 'a', 'acme', 'a', 'firing', '{}'), (2, 0, 'c', 'acme', 'a', 'firing', '{}');
        INSERT INTO outbox VALUES (1, '{"key":"rule/2"}'), (2, '{"key":"stall/1"}');
        INSERT INTO incidents VALUES
            (1, 1, 'acme', 'x', 'n', '', 'xid', 2, 'resolved', 0, 0, 1, 0, 0, 1, NULL, '{"resolution":"The cluster was retired."}'),
            (2, 1, 'acme', 'y', 'n', '', 'xid', 2, 'resolved', 0, 0, 1, 0, 0, 1, NULL, '{"resolution":"The node has rebooted."}');
    "#;

    #[tokio::test]
    async fn stored_alerts_of_rules_and_tests_become_staffs_and_retired_incidents_suspended() {
        let (dir, postgres) = (tempfile::tempdir().unwrap(), fixtures::Postgres::start());
        for url in
            [format!("sqlite://{}/control.db?mode=rwc", dir.path().display()), postgres.url()]
        {
            let db = Db::connect(&url).await.unwrap();
            let mut tx = db.begin().await.unwrap();
            tx.execute("CREATE TABLE migrations (version BIGINT PRIMARY KEY)").await.unwrap();
            apply_through(&db, &mut tx, 8).await.unwrap();
            tx.execute(BEFORE_9).await.unwrap();
            tx.commit().await.unwrap();
            apply(&db).await.unwrap();
            for (sql, pointer, expected) in [
                (
                    "SELECT staff_only, document FROM alerts ORDER BY id",
                    "/alert/staff_only",
                    &[true, true, false][..],
                ),
                ("SELECT 2 - id, document FROM outbox ORDER BY id", "/staff_only", &[true, false]),
                (
                    "SELECT suspended, document FROM incidents ORDER BY id",
                    "/suspended",
                    &[true, false],
                ),
            ] {
                let rows: Vec<(i64, String)> =
                    sqlx::query_as(sql).fetch_all(db.pool()).await.unwrap();
                let flags = rows.iter().map(|(column, document)| {
                    let document: serde_json::Value = serde_json::from_str(document).unwrap();
                    (*column == 1, document.pointer(pointer).is_some())
                });
                assert!(flags.eq(expected.iter().map(|flag| (*flag, *flag))), "{rows:?}");
            }
            let hidden =
                sqlx::query_scalar::<_, i64>("SELECT id FROM alert_history WHERE staff_only = 1");
            assert_eq!(hidden.fetch_all(db.pool()).await.unwrap(), [1]);
        }
    }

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
