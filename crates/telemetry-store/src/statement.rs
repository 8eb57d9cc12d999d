//! Builds a read of logs, events or spans. Users' text becomes parameters, and only numbers are written into the SQL.

use std::ops::Range;

use clickhouse::query::Query;

use crate::{Error, ReadLimits, Store};

/// ClickHouse takes 128 KiB for a parameter (`http_max_field_value_size`), and escaping can double a text.
const MAX_PARAMETER_BYTES: usize = 48 << 10;
/// Also bounds their number.
const PARAMETER_OVERHEAD_BYTES: usize = 16;

pub struct Statement {
    clusters: Vec<u32>,
    texts: Vec<String>,
}

impl Statement {
    pub fn new(clusters: Vec<u32>) -> Self {
        Self { clusters, texts: Vec::new() }
    }

    /// Every table in a statement is read under this.
    pub fn in_clusters(&self) -> &'static str {
        "cluster IN {clusters:Array(UInt32)}"
    }

    pub fn within(&self, column: &str, period: &Range<i64>) -> String {
        format!(
            "{} AND {column} >= {} AND {column} < {}",
            self.in_clusters(),
            period.start,
            period.end
        )
    }

    pub fn text(&mut self, value: &str) -> String {
        let index = self.texts.iter().position(|known| known == value).unwrap_or_else(|| {
            self.texts.push(value.to_owned());
            self.texts.len() - 1
        });
        format!("{{p{index}:String}}")
    }

    /// Whether an RE2 expression is found in `column`. As in Go, a dot does not match a line break.
    pub fn search(&mut self, column: &str, pattern: &str) -> String {
        // ClickHouse first looks for a substring that it takes to be required, and is wrong about `abcdé?`. It takes
        // none from an alternation, so this starts with a branch that cannot match.
        format!("match({column}, {})", self.text(&format!(r"[^\s\S]|(?-s){pattern}")))
    }

    /// Whether an RE2 expression matches the whole of `column`.
    pub fn matches(&mut self, column: &str, pattern: &str) -> String {
        self.search(column, &format!("^(?s:{pattern})$"))
    }

    pub fn read(self, store: &Store, sql: &str, limits: &ReadLimits) -> Result<Query, Error> {
        let sizes = self.texts.iter().map(|text| text.len() + PARAMETER_OVERHEAD_BYTES);
        if sizes.sum::<usize>() > MAX_PARAMETER_BYTES {
            return Err(Error::BadQuery(format!(
                "the query's strings take more than {MAX_PARAMETER_BYTES} bytes: shorten them"
            )));
        }
        // Repeats are the same in all that is filtered on, so whatever an index skips has no repeat that it keeps.
        let query =
            store.read(sql, limits).with_setting("use_skip_indexes_if_final_exact_mode", "0");
        let texts = self.texts.into_iter().enumerate();
        Ok(texts.fold(query.param("clusters", self.clusters), |query, (index, text)| {
            query.param(&format!("p{index}"), text)
        }))
    }
}

pub fn all(conditions: impl IntoIterator<Item = String>) -> String {
    join(conditions, " AND ", "true")
}

pub fn any(conditions: impl IntoIterator<Item = String>) -> String {
    join(conditions, " OR ", "false")
}

fn join(conditions: impl IntoIterator<Item = String>, operator: &str, none: &str) -> String {
    let conditions: Vec<_> = conditions.into_iter().collect();
    if conditions.is_empty() { none.to_owned() } else { format!("({})", conditions.join(operator)) }
}

pub fn not_if(negated: bool, condition: String) -> String {
    if negated { format!("NOT ({condition})") } else { condition }
}
