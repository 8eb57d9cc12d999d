//! Versioned migrations. ClickHouse has no transactions, so each statement must be safe to run twice.

use clickhouse::Client;
use clickhouse::query::Query;
use clickhouse::sql::Identifier;

use crate::servers::Servers;
use crate::{Error, Store};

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

pub const SCHEMA_VERSION: u32 = MIGRATIONS.len() as u32;

impl Store {
    /// Creates the database and brings it up to date. One that a newer fleetwatch has migrated is refused.
    ///
    /// On a cluster the tables are in `DATABASE_local` on every server, with `Distributed` tables of the same names in
    /// `DATABASE`. A server may be down unless there is something to apply.
    pub async fn migrate(&self) -> Result<(), Error> {
        let Servers { all, cluster, database, .. } = &*self.servers;
        let local = self.servers.local_database();
        let (home, other) = if cluster.is_some() { (&local, database) } else { (database, &local) };
        let mut versions = Vec::new();
        for server in all {
            versions.push(version(server, home, other).await);
        }
        let is_fine = |version: &Result<u32, Error>| {
            matches!(version, Ok(SCHEMA_VERSION) | Err(Error::Unavailable(_)))
        };
        if versions.iter().all(is_fine) && versions.contains(&Ok(SCHEMA_VERSION)) {
            return Ok(());
        }
        for (server, found) in all.iter().zip(versions.into_iter().collect::<Result<Vec<_>, _>>()?)
        {
            let server = server.clone().with_database(home);
            let replicated = match cluster {
                Some(cluster) => has_replicas(&server, cluster).await?,
                None => false,
            };
            for statement in MIGRATIONS.iter().skip(found as usize).flat_map(|sql| statements(sql))
            {
                let statement =
                    if replicated { with_replication(statement) } else { statement.to_owned() };
                server.query_raw(&statement).execute().await?;
            }
            if let Some(cluster) = cluster {
                distribute(&server, cluster, database, &local).await?;
            }
        }
        // Only now, so that a server that failed midway is not passed over next time.
        for server in all {
            let server = server.clone().with_database(home).with_setting("async_insert", "0");
            server
                .query_raw(&format!("INSERT INTO migrations VALUES ({SCHEMA_VERSION})"))
                .execute()
                .await?;
        }
        Ok(())
    }
}

fn statements(migration: &str) -> impl Iterator<Item = &str> {
    migration.split_inclusive(";\n").filter(|sql| !sql.trim().is_empty())
}

/// Creates the database `home` if need be. `other` is where the layout that is not in use keeps its tables.
async fn version(server: &Client, home: &str, other: &str) -> Result<u32, Error> {
    let system = server.clone().with_database("system");
    let ledgers = system.query_raw(
        "SELECT count() FROM tables WHERE database = {other:String} AND name = 'migrations'",
    );
    if ledgers.param("other", other).fetch_one::<u64>().await? > 0 {
        return Err(Error::Refused(format!(
            "the data in {other} was stored with another layout: ?cluster=NAME in the URL must stay as it was"
        )));
    }
    create_database(&system, home).await?;
    let server = server.clone().with_database(home);
    server.query_raw(LEDGER).execute().await?;
    match server.query_raw("SELECT max(version) FROM migrations").fetch_one().await? {
        found if found > SCHEMA_VERSION => Err(Error::NewerSchema { found, known: SCHEMA_VERSION }),
        found => Ok(found),
    }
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
        0 => Err(Error::Refused(format!(
            "a server has no cluster {cluster:?} in its remote_servers"
        ))),
        replicas => Ok(replicas > 1),
    }
}

/// The servers fill in the macros.
fn with_replication(statement: &str) -> String {
    let Some((before, rest)) = statement.split_once("ENGINE = ") else {
        return statement.to_owned();
    };
    let (engine, after) = rest.split_once('\n').unwrap_or((rest, ""));
    let (name, arguments) = match engine.split_once('(') {
        Some((name, arguments)) => (name, format!(", {arguments}")),
        None => (engine, ")".to_owned()),
    };
    let path = "'/clickhouse/tables/{shard}/{database}/{table}', '{replica}'";
    format!("{before}ENGINE = Replicated{name}({path}{arguments}\n{after}")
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

    #[tokio::test]
    async fn every_table_has_a_replicated_form_that_clickhouse_parses() {
        let store = Store::connect(&embedded_clickhouse::testing::database_url()).unwrap();
        let server = store.servers.current().clone().with_database("system");
        for statement in MIGRATIONS
            .iter()
            .flat_map(|sql| statements(sql))
            .filter(|sql| sql.contains("CREATE TABLE"))
        {
            let parse = server
                .query_raw("SELECT formatQuerySingleLine({sql:String})")
                .param("sql", with_replication(statement));
            let parsed: String = parse.fetch_one().await.unwrap();
            assert!(
                parsed.contains("ENGINE = Replicated") && parsed.contains("'{replica}'"),
                "{parsed}"
            );
        }
    }
}
