//! The tables of a shard that has replicas.

use clickhouse::Client;

use crate::Error;
use crate::error::code_in;

const FSYNC_AFTER_FETCH: &str = "min_compressed_bytes_to_fsync_after_fetch";
const REPLICA_ALREADY_EXISTS: u32 = 253;

/// Runs a migration's statement. On a server whose disk was emptied, it first drops the replica that Keeper still has.
pub(crate) async fn create(server: &Client, statement: &str) -> Result<(), Error> {
    let statement = with_replication(statement);
    let create = async || server.query_raw(&statement).execute().await;
    match create().await {
        Err(error) if code_in(&error.to_string()) == Some(REPLICA_ALREADY_EXISTS) => {
            let table =
                statement.split_once("IF NOT EXISTS ").and_then(|(_, rest)| rest.split(' ').next());
            drop_own_replica(server, table.unwrap_or_default()).await?;
            Ok(create().await?)
        }
        outcome => Ok(outcome?),
    }
}

/// ClickHouse refuses while the replica is active, as when two servers have one name.
async fn drop_own_replica(server: &Client, table: &str) -> Result<(), Error> {
    let names = "SELECT getMacro('replica'), concat('/clickhouse/tables/', getMacro('shard'), '/', currentDatabase(), '/', {table:String})";
    let (replica, path): (String, String) =
        server.query_raw(names).param("table", table).fetch_one().await?;
    metrics::counter!("fleetwatch_store_resets_total").increment(1);
    tracing::warn!(
        replica,
        table,
        "dropping the record of an emptied replica, which will fetch its data again"
    );
    Ok(server
        .query("SYSTEM DROP REPLICA ? FROM ZKPATH ?")
        .bind(replica)
        .bind(path)
        .execute()
        .await?)
}

/// For the tables of an earlier release. Without it, a quorum's second copy is only in the page cache.
pub(crate) async fn sync_fetched_parts(server: &Client) -> Result<(), Error> {
    let sql = format!(
        "SELECT name FROM system.tables WHERE database = currentDatabase() AND engine LIKE 'Replicated%' AND engine_full NOT LIKE '%{FSYNC_AFTER_FETCH}%'"
    );
    for table in server.query_raw(&sql).fetch_all::<String>().await? {
        let alter =
            format!("ALTER TABLE {{table:Identifier}} MODIFY SETTING {FSYNC_AFTER_FETCH} = 1");
        server.query_raw(&alter).param("table", table).execute().await?;
    }
    Ok(())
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
    let after = after.replacen("SETTINGS ", &format!("SETTINGS {FSYNC_AFTER_FETCH} = 1, "), 1);
    format!("{before}ENGINE = Replicated{name}({path}{arguments}\n{after}")
}
