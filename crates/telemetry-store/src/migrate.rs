//! Versioned migrations. ClickHouse has no transactions, so each statement must be safe to run twice.

use std::sync::atomic::Ordering;
use std::time::Duration;

use clickhouse::Client;
use clickhouse::query::Query;
use clickhouse::sql::Identifier;
use futures_util::future::join_all;

use crate::servers::{Server, Servers};
use crate::{Error, Store, replicas};

/// A migration's version is its place in this list, from 1.
const MIGRATIONS: &[&str] = &[
    include_str!("../../../migrations/clickhouse/0001_metrics.sql"),
    include_str!("../../../migrations/clickhouse/0002_logs.sql"),
    include_str!("../../../migrations/clickhouse/0003_events.sql"),
    include_str!("../../../migrations/clickhouse/0004_spans.sql"),
    include_str!("../../../migrations/clickhouse/0005_chunks.sql"),
];

const LEDGER: &str =
    "CREATE TABLE IF NOT EXISTS migrations (version UInt32) ENGINE = ReplacingMergeTree
    ORDER BY version SETTINGS fsync_after_insert = 1, fsync_part_directory = 1";

/// The first with the text index.
const OLDEST_RELEASE: (u32, u32) = (26, 2);
const CHECK_TIMEOUT: Duration = Duration::from_secs(5);
const MIGRATION_TIMEOUT: Duration = Duration::from_secs(100);

pub const SCHEMA_VERSION: u32 = MIGRATIONS.len() as u32;

impl Store {
    /// Creates the database and brings it up to date. One that a newer fleetwatch has migrated is refused.
    ///
    /// On a cluster the tables are in `DATABASE_local` on every server, with `Distributed` tables of the same names in
    /// `DATABASE`. One server is enough: those that are down or fail are left for a later call.
    pub async fn migrate(&self) -> Result<(), Error> {
        let each =
            Vec::from_iter(self.servers.all.iter().map(|server| self.migrate_server(server)));
        self.conclude(join_all(each).await).await
    }

    /// Changes nothing. It fails if a server is misconfigured, or if none answers.
    pub async fn check(&self) -> Result<(), Error> {
        let each = Vec::from_iter(self.servers.all.iter().map(|server| self.version(server)));
        self.conclude(join_all(each).await).await
    }

    /// Takes the outcome on each server.
    async fn conclude<T>(&self, outcomes: Vec<Result<T, Error>>) -> Result<(), Error> {
        self.servers.choose().await;
        let mut errors = Vec::from_iter(
            self.servers
                .all
                .iter()
                .zip(&outcomes)
                .filter_map(|(server, it)| Some((server, it.as_ref().err()?))),
        );
        errors.sort_by_key(|(_, error)| !error.is_misconfiguration());
        match errors.first() {
            Some((_, error)) if error.is_misconfiguration() || errors.len() == outcomes.len() => {
                Err((*error).clone())
            }
            _ => {
                errors.iter().for_each(|(server, error)| tracing::warn!(%error, server = server.name, "a ClickHouse server cannot be used"));
                Ok(())
            }
        }
    }

    /// The database that holds the rows, and the one that the layout which is not in use would have.
    fn databases(&self) -> (String, String) {
        let (local, plain) = (self.servers.local_database(), self.servers.database.clone());
        if self.servers.cluster.is_some() { (local, plain) } else { (plain, local) }
    }

    /// Of the schema. It is 0 for a server without our tables.
    async fn version(&self, server: &Server) -> Result<u32, Error> {
        let ((home, other), system) =
            (self.databases(), server.client.clone().with_database("system"));
        let ask = async {
            let sql = "SELECT version(), timezoneOffset(now()), countIf(database = {home:String}), countIf(database = {other:String}) \
                       FROM tables WHERE database IN ({home:String}, {other:String}) AND name = 'migrations'";
            let (release, utc_offset, at_home, elsewhere): (String, i32, u64, u64) = system
                .query_raw(sql)
                .param("home", &home)
                .param("other", &other)
                .fetch_one()
                .await?;
            check_server(&server.name, &release, utc_offset)?;
            if elsewhere > 0 {
                return Err(Error::Misconfigured(format!(
                    "the data in {other} was stored with another layout: ?cluster=NAME in the URL must stay as it was"
                )));
            }
            if at_home == 0 {
                return Ok(0);
            }
            match system
                .clone()
                .with_database(&home)
                .query_raw("SELECT max(version) FROM migrations")
                .fetch_one()
                .await?
            {
                found if found > SCHEMA_VERSION => {
                    Err(Error::NewerSchema { found, known: SCHEMA_VERSION })
                }
                found => Ok(found),
            }
        };
        within(CHECK_TIMEOUT, ask).await
    }

    async fn migrate_server(&self, server: &Server) -> Result<(), Error> {
        let found = self.version(server).await?;
        if found == 0 && server.was_migrated.swap(false, Ordering::Relaxed) {
            metrics::counter!("fleetwatch_store_resets_total").increment(1);
            tracing::error!(
                server = server.name,
                "a ClickHouse server has lost its tables; they are created again"
            );
        }
        if found < SCHEMA_VERSION {
            within(MIGRATION_TIMEOUT, self.apply(&server.client, found)).await?;
        }
        server.was_migrated.store(true, Ordering::Relaxed);
        Ok(())
    }

    async fn apply(&self, server: &Client, found: u32) -> Result<(), Error> {
        let (Servers { cluster, database, .. }, (home, _)) = (&*self.servers, self.databases());
        create_database(&server.clone().with_database("system"), &home).await?;
        let server = server.clone().with_database(&home).with_setting("async_insert", "0");
        server.query_raw(LEDGER).execute().await?;
        let replicated = match cluster {
            Some(cluster) => has_replicas(&server, cluster).await?,
            None => false,
        };
        for statement in MIGRATIONS.iter().skip(found as usize).flat_map(|sql| statements(sql)) {
            if replicated {
                replicas::create(&server, statement).await?;
            } else {
                server.query_raw(statement).execute().await?;
            }
        }
        if replicated {
            replicas::sync_fetched_parts(&server).await?;
        }
        if let Some(cluster) = cluster {
            distribute(&server, cluster, database, &home).await?;
        }
        Ok(server
            .query_raw(&format!("INSERT INTO migrations VALUES ({SCHEMA_VERSION})"))
            .execute()
            .await?)
    }
}

async fn within<T>(
    timeout: Duration,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let outcome = tokio::time::timeout(timeout, work).await;
    outcome.unwrap_or_else(|_| Err(Error::Unavailable(format!("no answer within {timeout:?}"))))
}

fn check_server(name: &str, release: &str, utc_offset_seconds: i32) -> Result<(), Error> {
    let (major, minor) = OLDEST_RELEASE;
    let mut numbers = release.split('.').map(|number| number.parse().unwrap_or(0));
    if (numbers.next(), numbers.next()) < (Some(major), Some(minor)) {
        return Err(Error::Misconfigured(format!(
            "ClickHouse {release} on {name} is too old: fleetwatch needs {major}.{minor} or later"
        )));
    }
    // A day expires at the server's midnight, and our days are UTC's.
    if utc_offset_seconds > 0 {
        return Err(Error::Misconfigured(format!(
            "ClickHouse on {name} has a time zone east of UTC, so it would delete records early: set its timezone to UTC"
        )));
    }
    Ok(())
}

fn statements(migration: &str) -> impl Iterator<Item = &str> {
    migration.split_inclusive(";\n").filter(|sql| !sql.trim().is_empty())
}

async fn create_database(server: &Client, name: &str) -> Result<(), Error> {
    // Asked first, so that a user who was given a database need not have the right to create one.
    let run = |sql| server.query_raw(sql).param("name", name);
    if run("EXISTS DATABASE {name:Identifier}").fetch_one::<u8>().await? == 0 {
        run("CREATE DATABASE IF NOT EXISTS {name:Identifier}").execute().await?;
    }
    Ok(())
}

async fn has_replicas(server: &Client, cluster: &str) -> Result<bool, Error> {
    let most = server
        .query_raw("SELECT max(replica_num) FROM system.clusters WHERE cluster = {name:String}");
    match most.param("name", cluster).fetch_one::<u32>().await? {
        0 => Err(Error::Misconfigured(format!(
            "a server has no cluster {cluster:?} in its remote_servers"
        ))),
        replicas => Ok(replicas > 1),
    }
}

/// A GPU cluster's rows all go to one shard, so that a retry meets its first copy there.
async fn distribute(
    server: &Client,
    cluster: &str,
    database: &str,
    local: &str,
) -> Result<(), Error> {
    create_database(server, database).await?;
    let tables = "SELECT name FROM system.tables WHERE database = currentDatabase() AND name != 'migrations' \
                  AND engine LIKE '%MergeTree'";
    for table in server.query_raw(tables).fetch_all::<String>().await? {
        let create = "CREATE OR REPLACE TABLE ?.? AS ?.? ENGINE = Distributed(?, ?, ?, `cluster`)";
        let names = [database, &table, local, &table].map(Identifier);
        let create = names.into_iter().fold(server.query(create), Query::bind);
        create.bind(cluster).bind(local).bind(&table).execute().await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_that_is_too_old_or_east_of_utc_is_named_as_such() {
        let refusal = |release, offset| {
            check_server("ch-1:8123", release, offset).map_err(|error| error.to_string()).err()
        };
        assert_eq!(
            [refusal("26.2.1.1", 0), refusal("26.11.3", -3600), refusal("27.1", 0)],
            [None, None, None]
        );
        for old in ["26.1.9.4", "25.8.1"] {
            assert_eq!(
                refusal(old, 0).unwrap(),
                format!("ClickHouse {old} on ch-1:8123 is too old: fleetwatch needs 26.2 or later")
            );
        }
        assert!(refusal("26.7", 3600).unwrap().contains("timezone to UTC"));
    }
}
