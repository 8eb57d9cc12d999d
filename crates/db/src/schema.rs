//! Our tables and their columns, for the work that must miss none of them: backups and purges.

use crate::{Connection, Db, Result, migrations};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Integer,
    Float,
    Text,
    Bytes,
}

pub struct Table {
    pub name: &'static str,
    pub columns: Vec<(String, Kind)>,
}

impl Table {
    pub fn kind_of(&self, column: &str) -> Option<Kind> {
        self.columns.iter().find(|(name, _)| name == column).map(|(_, kind)| *kind)
    }
}

/// In the order of their creation, so that a table comes after those it refers to. Other programs' are left out.
pub async fn tables(db: &Db, connection: &mut Connection) -> Result<Vec<Table>> {
    let sql = if db.is_sqlite() {
        "SELECT name, lower(type) FROM pragma_table_info($1) ORDER BY cid"
    } else {
        "SELECT column_name::text, data_type::text FROM information_schema.columns \
         WHERE table_schema = current_schema() AND table_name = $1 ORDER BY ordinal_position"
    };
    let mut tables = Vec::new();
    for name in migrations::table_names() {
        let columns: Vec<(String, String)> =
            sqlx::query_as(sql).bind(name).fetch_all(&mut *connection).await?;
        let columns: Vec<_> =
            columns.into_iter().map(|(name, kind)| (name, kind_named(&kind))).collect();
        if !columns.is_empty() {
            tables.push(Table { name, columns });
        }
    }
    Ok(tables)
}

fn kind_named(name: &str) -> Kind {
    match name {
        "bigint" => Kind::Integer,
        "double precision" => Kind::Float,
        "blob" | "bytea" => Kind::Bytes,
        _ => Kind::Text,
    }
}
