//! A rule's expression, in PromQL or LogQL.
//!
//! Loki's files look just like Prometheus's, so the text must tell the language. Some, such as `rate({app="a"}[5m])`,
//! is valid in both, and goes by the rules around it.

use std::collections::BTreeSet;

use model::{METRIC_NAME, Matcher};
use promql::{Kind, Query};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const AMBIGUOUS: &str = "the expression is both PromQL and LogQL, and the other rules do not tell which: \
    for logs, put |= \"\" after a selector; for metrics, name the metric";
const NOT_A_VECTOR: &str = "the expression must give an instant vector or a number";
const ONLY_LINES: &str = "the expression gives log lines: count them, as in count_over_time({...} |= \"error\" [5m]) > 0";

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    #[default]
    PromQL,
    LogQL,
}

pub struct LogExpression {
    pub text: String,
    pub query: logql::MetricQuery,
}

pub(crate) enum Expression {
    Metrics(Query),
    Logs(LogExpression),
}

impl Expression {
    pub fn language(&self) -> Language {
        match self {
            Self::Metrics(_) => Language::PromQL,
            Self::Logs(_) => Language::LogQL,
        }
    }

    pub fn promql(&self) -> Option<&Query> {
        match self {
            Self::Metrics(query) => Some(query),
            Self::Logs(_) => None,
        }
    }

    pub fn selectors(&self) -> Vec<&[Matcher]> {
        match self {
            Self::Metrics(query) => query.selectors().collect(),
            Self::Logs(logs) => {
                logs.query.ranges.iter().map(|(_, range)| &range.query.selector[..]).collect()
            }
        }
    }

    pub fn check_gives_vector(&self) -> Result<(), String> {
        match self.promql().map(Query::kind) {
            Some(Kind::Text | Kind::Matrix) => Err(NOT_A_VECTOR.into()),
            _ => Ok(()),
        }
    }
}

/// What a text is in each language.
pub(crate) struct Readings {
    promql: Result<Query, String>,
    logql: Result<LogExpression, String>,
    has_pipe: bool,
}

impl Readings {
    pub fn of(text: &str) -> Self {
        let promql = Query::parse(text).map_err(|cause| cause.to_string());
        let names_metric =
            |selector: &[Matcher]| selector.iter().any(|matcher| matcher.name() == METRIC_NAME);
        let logql = match &promql {
            Ok(query) if query.selectors().any(names_metric) => Err(String::new()),
            _ => read_logql(text),
        };
        Self { promql, logql, has_pipe: has_pipe(text) }
    }

    /// The language that the text alone tells. One that reads nothing, such as `vector(1)`, tells none.
    fn language(&self) -> Option<Language> {
        match (&self.promql, &self.logql) {
            (Ok(query), Err(_)) => query.selectors().next().map(|_| Language::PromQL),
            (Err(_), Ok(_)) => Some(Language::LogQL),
            (Err(_), Err(_)) => self.has_pipe.then_some(Language::LogQL),
            (Ok(_), Ok(_)) => None,
        }
    }

    /// The one language of all those that tell any.
    pub fn common_language<'a>(all: impl Iterator<Item = &'a Self>) -> Option<Language> {
        let told: BTreeSet<_> = all.filter_map(Self::language).collect();
        told.first().copied().filter(|_| told.len() == 1)
    }

    /// `around` is the language of the rules around it.
    pub fn choose(self, around: Option<Language>) -> Result<Expression, String> {
        let reads = self.promql.as_ref().map(|query| query.selectors().next().is_some());
        match (self.language().or(around), reads) {
            (Some(Language::PromQL), _) | (_, Ok(false)) | (None, Err(_)) => {
                self.promql.map(Expression::Metrics)
            }
            (Some(Language::LogQL), _) => self.logql.map(Expression::Logs),
            (None, Ok(true)) => Err(AMBIGUOUS.into()),
        }
    }
}

fn read_logql(text: &str) -> Result<LogExpression, String> {
    let logql::Query::Metric(query) = logql::parse(text).map_err(|cause| cause.to_string())? else {
        return Err(ONLY_LINES.into());
    };
    Query::parse(&query.promql).map_err(|cause| cause.to_string())?;
    Ok(LogExpression { text: text.to_owned(), query })
}

/// Outside strings and comments, only LogQL has a `|`.
fn has_pipe(text: &str) -> bool {
    let (mut chars, mut until) = (text.chars(), None);
    while let Some(c) = chars.next() {
        match (until, c) {
            (None, '|') => return true,
            (None, '"' | '\'' | '`') => until = Some(c),
            (None, '#') => until = Some('\n'),
            (Some('"' | '\''), '\\') => _ = chars.next(),
            (Some(end), _) if end == c => until = None,
            _ => {}
        }
    }
    false
}
