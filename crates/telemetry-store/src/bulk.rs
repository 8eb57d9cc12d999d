//! Whole clusters at a time: backup, restore and purge. Tables are found in ClickHouse, so that none is missed.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use clickhouse::Client;
use clickhouse::query::Query;
use model::ClusterKey;

use crate::{Error, Store};

const CHUNK_BYTES: u64 = 1 << 20;

impl Store {
    /// What a backup holds: all but the tables that are built from others.
    pub async fn tables_to_back_up(&self) -> Result<Vec<String>, Error> {
        let mut tables = self.tables().await?;
        tables.retain(|table| !["rollups", "day_versions"].contains(&table.as_str()));
        Ok(tables)
    }

    /// Rows reach `series` and `log_streams` first, and move from `samples` to `chunks`. So a copy that is made in
    /// this order lacks nothing.
    async fn tables(&self) -> Result<Vec<String>, Error> {
        let sql = "SELECT name FROM system.tables WHERE database = currentDatabase() AND name != 'migrations' \
                   AND (engine LIKE '%MergeTree' OR engine = 'Distributed') \
                   ORDER BY name IN ('series', 'log_streams'), name != 'samples', name";
        Ok(self.servers.current().query_raw(sql).fetch_all().await?)
    }

    pub async fn is_empty(&self) -> Result<bool, Error> {
        for table in self.tables().await? {
            let count = self.servers.current().query_raw("SELECT count() FROM {table:Identifier}");
            if count.param("table", table).fetch_one::<u64>().await? > 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The rows that these clusters have, in each table that has any.
    pub async fn count_rows(
        &self,
        clusters: &[ClusterKey],
    ) -> Result<BTreeMap<String, u64>, Error> {
        let mut counts = BTreeMap::new();
        for table in self.tables().await? {
            let sql =
                "SELECT count() FROM {table:Identifier} WHERE cluster IN {clusters:Array(UInt32)}";
            let count =
                |server: Client| bound(server.query_raw(sql), &table, clusters).fetch_one::<u64>();
            let mut rows = count(self.servers.current()).await?;
            // A replica that lags may have rows that the one which answered no longer has.
            for server in self.servers.on_own_tables().filter(|_| self.servers.cluster.is_some()) {
                rows = rows.max(count(server).await?);
            }
            counts.extend((rows > 0).then_some((table, rows)));
        }
        Ok(counts)
    }

    /// Rewrites the parts that hold their rows, on every server, and waits for that.
    pub async fn purge(&self, clusters: &[ClusterKey]) -> Result<(), Error> {
        for table in self.count_rows(clusters).await?.keys() {
            for server in self.servers.on_own_tables() {
                let sql = "ALTER TABLE {table:Identifier} DELETE WHERE cluster IN {clusters:Array(UInt32)}";
                bound(server.query_raw(sql), table, clusters)
                    .with_setting("mutations_sync", "2")
                    .execute()
                    .await?;
            }
        }
        Ok(())
    }

    /// Writes a cluster's rows of one table in ClickHouse's `Native` format.
    pub async fn dump(
        &self,
        table: &str,
        cluster: ClusterKey,
        out: &mut impl Write,
    ) -> Result<(), Error> {
        let sql = "SELECT * FROM {table:Identifier} WHERE cluster IN {clusters:Array(UInt32)}";
        copy(bound(self.servers.current().query_raw(sql), table, &[cluster]), "Native", out).await
    }

    /// Stores what [`Store::dump`] wrote of one cluster. Repeating it changes no answer.
    pub async fn load<R: Read>(
        &self,
        cluster: ClusterKey,
        tables: &[String],
        open: impl Fn(&str) -> std::io::Result<R>,
    ) -> Result<(), Error> {
        for table in tables.iter().filter(|table| *table != "samples") {
            self.load_table(table, open(table)?).await?;
        }
        // Last, since `series` says which of them are deltas.
        if tables.iter().any(|table| table == "samples") {
            self.convert_dump(cluster, open("samples")?).await?;
        }
        let days = "SELECT DISTINCT cluster, day FROM chunks WHERE cluster = {cluster:UInt32}";
        let days = self.servers.current().query_raw(days).param("cluster", cluster.0);
        self.count_inserts(days.fetch_all().await?).await
    }

    async fn load_table(&self, table: &str, mut rows: impl Read) -> Result<(), Error> {
        if !self.tables().await?.iter().any(|known| known == table) {
            return Err(Error::Refused(format!("there is no table {table:?}")));
        }
        let mut insert =
            self.inserting().insert_formatted_with(format!("INSERT INTO `{table}` FORMAT Native"));
        loop {
            let mut chunk = Vec::new();
            if rows.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)? == 0 {
                return Ok(insert.end().await?);
            }
            insert.send(chunk.into()).await?;
        }
    }
}

fn bound(query: Query, table: &str, clusters: &[ClusterKey]) -> Query {
    query
        .param("table", table)
        .param("clusters", clusters.iter().map(|key| key.0).collect::<Vec<_>>())
}

/// One thread reads, which keeps rows in their stored order and leaves the other cores to the service.
async fn copy(query: Query, format: &str, out: &mut impl Write) -> Result<(), Error> {
    let mut rows = query.with_setting("max_threads", "1").fetch_bytes(format)?;
    while let Some(chunk) = rows.next().await? {
        out.write_all(&chunk)?;
    }
    Ok(())
}
