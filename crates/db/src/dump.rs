//! The whole database as JSON lines that either dialect reads. A lasting format.
//!
//! The first line gives the schema's version. Each table follows as a heading, then one array a row. Bytes are in hex,
//! and floats are text, so that they come back exactly.

use std::io::{BufRead, Write};

use futures_util::TryStreamExt;
use model::time::now_ms;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::query::Query;
use sqlx::{Any, AssertSqlSafe, Executor, Row};

use crate::schema::{self, Kind, Table};
use crate::{Db, Error, Result, Tx, migrations};

/// They describe processes and a bus that a restored database does not have.
const NOT_KEPT: [&str; 8] = [
    "external_url",
    "leases",
    "watermarks",
    "cluster_watermarks",
    "heads",
    "head_checkpoints",
    "telemetry_bus",
    "unfinished_restore",
];
/// Ids that were given out after a backup may live on in ClickHouse, Kafka or a pager, so they are not used again.
const ID_GAP: i64 = 1_000_000;
const ROWS_PER_INSERT: usize = 100;

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Line {
    Row(Vec<Value>),
    Schema { schema: i64 },
    Heading { table: String, columns: Vec<String> },
}

impl Db {
    /// Writes one moment's state, while servers go on. It holds secrets.
    pub async fn dump(&self, out: &mut impl Write) -> Result<()> {
        let mut write = |line: Line| -> Result<()> {
            serde_json::to_writer(&mut *out, &line).map_err(std::io::Error::from)?;
            Ok(out.write_all(b"\n")?)
        };
        let mut snapshot = self.snapshot().await?;
        write(Line::Schema { schema: migrations::NEWEST })?;
        for table in schema::tables(self, &mut snapshot).await? {
            if NOT_KEPT.contains(&table.name) {
                continue;
            }
            let columns: Vec<_> = table.columns.iter().map(|(name, _)| name.clone()).collect();
            let select = format!("SELECT {} FROM {}", quoted(&columns), table.name);
            write(Line::Heading { table: table.name.to_owned(), columns })?;
            let mut rows = sqlx::query(AssertSqlSafe(select)).fetch(&mut *snapshot);
            while let Some(row) = rows.try_next().await? {
                let cells = table
                    .columns
                    .iter()
                    .enumerate()
                    .map(|(index, (_, kind))| cell(&row, index, *kind));
                write(Line::Row(cells.collect::<Result<_>>()?))?;
            }
        }
        Ok(())
    }

    /// Keeps servers off the stores until [`Db::finish_restore`]. `source` names what they are filled from. Only a
    /// database without customers may be replaced, or one that an earlier attempt with the same source has left.
    pub async fn begin_restore(&self, source: &str, replaces_database: bool) -> Result<()> {
        let earlier = self.unfinished_restore().await?;
        let mut tx = self.begin().await?;
        if replaces_database {
            check_unused(&mut tx, earlier.as_deref() == Some(source)).await?;
        }
        mark_unfinished(&mut tx, source).await?;
        tx.commit().await
    }

    pub async fn finish_restore(&self) -> Result<()> {
        let mut tx = self.begin().await?;
        tx.execute("DELETE FROM unfinished_restore").await?;
        tx.commit().await
    }

    /// The source of a restore that has begun and not finished.
    pub async fn unfinished_restore(&self) -> Result<Option<String>> {
        Ok(sqlx::query_scalar("SELECT source FROM unfinished_restore")
            .fetch_optional(self.pool())
            .await?)
    }

    /// Begins a restore, and replaces the database with a dump of this release or an earlier one: all of it or none.
    /// Open the database again afterwards.
    pub async fn restore(self, source: &str, dump: impl BufRead) -> Result<()> {
        let mut lines = dump.lines().map(|line| Ok::<Line, Error>(serde_json::from_str(&line?)?));
        let Some(Line::Schema { schema }) = lines.next().transpose()? else {
            return Err(damaged("it does not begin with a schema version"));
        };
        if schema > migrations::NEWEST {
            return Err(Error::TooNew { found: schema, known: migrations::NEWEST });
        }
        self.begin_restore(source, true).await?;
        let mut tx = self.begin().await?;
        tx.allow_slow_statements();
        for table in schema::tables(&self, &mut tx).await?.iter().rev() {
            tx.execute(AssertSqlSafe(format!("DROP TABLE {}", table.name))).await?;
        }
        tx.execute("DELETE FROM migrations").await?;
        migrations::apply_through(&self, &mut tx, schema).await?;

        let tables = schema::tables(&self, &mut tx).await?;
        let mut batch = None::<Batch>;
        for line in lines {
            match (line?, &mut batch) {
                (Line::Row(row), Some(batch)) => batch.push(&mut tx, row).await?,
                (Line::Heading { table, columns }, _) => {
                    if let Some(mut last) = batch.replace(Batch::new(&tables, &table, columns)?) {
                        last.insert(&mut tx).await?;
                    }
                }
                _ => return Err(damaged("a line is out of place")),
            }
        }
        if let Some(mut last) = batch {
            last.insert(&mut tx).await?;
        }
        sqlx::query("UPDATE counters SET value = value + $1")
            .bind(ID_GAP)
            .execute(&mut *tx)
            .await?;
        migrations::apply_through(&self, &mut tx, migrations::NEWEST).await?;
        mark_unfinished(&mut tx, source).await?;
        tx.commit().await
    }
}

async fn mark_unfinished(tx: &mut Tx, source: &str) -> Result<()> {
    tx.execute("DELETE FROM unfinished_restore").await?;
    sqlx::query("INSERT INTO unfinished_restore VALUES ($1)")
        .bind(source)
        .execute(&mut **tx)
        .await?;
    Ok(())
}

async fn check_unused(tx: &mut Tx, is_resumed: bool) -> Result<()> {
    let customers: i64 =
        sqlx::query_scalar("SELECT count(*) FROM customers").fetch_one(&mut **tx).await?;
    if customers > 0 && !is_resumed {
        return Err(Error::Conflict(
            "the control database already has customers: restore into a new one, or pass --only telemetry".into(),
        ));
    }
    let leases =
        sqlx::query_scalar("SELECT count(*) FROM leases WHERE expires_ms > $1").bind(now_ms());
    match leases.fetch_one(&mut **tx).await? {
        0_i64 => Ok(()),
        _ => Err(Error::Conflict("a server is using the control database: stop it first".into())),
    }
}

fn cell(row: &AnyRow, index: usize, kind: Kind) -> Result<Value> {
    Ok(match kind {
        Kind::Integer => row.try_get::<Option<i64>, _>(index)?.into(),
        Kind::Float => row.try_get::<Option<f64>, _>(index)?.map(|float| float.to_string()).into(),
        Kind::Text => row.try_get::<Option<String>, _>(index)?.into(),
        Kind::Bytes => row.try_get::<Option<Vec<u8>>, _>(index)?.map(hex::encode).into(),
    })
}

/// Rows of one table that wait for their insert.
struct Batch {
    statement: String,
    kinds: Vec<Kind>,
    cells: Vec<Value>,
}

impl Batch {
    /// Names reach SQL only if the schema has them.
    fn new(tables: &[Table], name: &str, columns: Vec<String>) -> Result<Self> {
        let unknown = || damaged(&format!("table {name} does not match its schema version"));
        let table = tables.iter().find(|table| table.name == name).ok_or_else(unknown)?;
        let kinds = columns.iter().map(|column| table.kind_of(column)).collect::<Option<Vec<_>>>();
        let kinds = kinds.filter(|kinds| !kinds.is_empty()).ok_or_else(unknown)?;
        let statement = format!("INSERT INTO {name} ({}) VALUES", quoted(&columns));
        Ok(Self { statement, kinds, cells: Vec::new() })
    }

    async fn push(&mut self, tx: &mut Tx, row: Vec<Value>) -> Result<()> {
        if row.len() != self.kinds.len() {
            return Err(damaged("a row does not match its heading"));
        }
        self.cells.extend(row);
        if self.cells.len() >= ROWS_PER_INSERT * self.kinds.len() {
            self.insert(tx).await?;
        }
        Ok(())
    }

    async fn insert(&mut self, tx: &mut Tx) -> Result<()> {
        if self.cells.is_empty() {
            return Ok(());
        }
        let places: Vec<_> = (1..=self.cells.len()).map(|place| format!("${place}")).collect();
        let rows: Vec<_> =
            places.chunks(self.kinds.len()).map(|row| format!("({})", row.join(", "))).collect();
        let mut query =
            sqlx::query(AssertSqlSafe(format!("{} {}", self.statement, rows.join(", "))))
                .persistent(false);
        for (cell, kind) in self.cells.drain(..).zip(self.kinds.iter().cycle()) {
            query = bind(query, cell, *kind)?;
        }
        query.execute(&mut **tx).await?;
        Ok(())
    }
}

fn bind(
    query: Query<'_, Any, AnyArguments>,
    cell: Value,
    kind: Kind,
) -> Result<Query<'_, Any, AnyArguments>> {
    if kind == Kind::Integer {
        return Ok(query.bind(serde_json::from_value::<Option<i64>>(cell)?));
    }
    let text: Option<String> = serde_json::from_value(cell)?;
    let unreadable = || damaged("a value does not match its column");
    Ok(match kind {
        Kind::Float => {
            query.bind(text.map(|text| text.parse::<f64>()).transpose().map_err(|_| unreadable())?)
        }
        Kind::Bytes => query.bind(text.map(hex::decode).transpose().map_err(|_| unreadable())?),
        _ => query.bind(text),
    })
}

fn quoted(columns: &[String]) -> String {
    columns.iter().map(|name| format!("\"{name}\"")).collect::<Vec<_>>().join(", ")
}

fn damaged(cause: &str) -> Error {
    Error::Invalid(format!("the control database's dump is damaged: {cause}"))
}
