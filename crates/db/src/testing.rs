//! Runs a test against each kind of database.

use crate::Db;

pub async fn on_both_databases(test: impl AsyncFn(Db)) {
    let dir = tempfile::tempdir().expect("a temporary directory");
    let sqlite = format!("sqlite://{}/control.db?mode=rwc", dir.path().display());
    test(Db::open(&sqlite).await.expect("SQLite")).await;
    let postgres = fixtures::Postgres::start();
    test(Db::open(&postgres.url()).await.expect("PostgreSQL")).await;
}
