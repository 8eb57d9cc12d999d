//! Text to queries.

mod logs;
mod metrics;

use model::re2::{QUERY_BUDGET_BYTES, within_budget};
use query_lexer::Scanner;

use crate::{LogQuery, ParseError, RangeAggregation};

#[derive(Debug)]
pub enum Query {
    Logs(LogQuery),
    Metric(MetricQuery),
}

#[derive(Debug, Clone, Default)]
pub struct MetricQuery {
    /// The query in PromQL, with a metric name in place of each range aggregation.
    pub promql: String,
    /// Those names, and what each stands for.
    pub ranges: Vec<(String, RangeAggregation)>,
}

pub fn parse(text: &str) -> Result<Query, ParseError> {
    Scanner::whole(text, |s| {
        let start = s.rest();
        while s.eat("(") {}
        let is_log_query = s.at("{");
        s.rewind(start);
        if is_log_query {
            log_query(s).map(Query::Logs)
        } else {
            metrics::query(s).map(Query::Metric)
        }
    })
}

/// For where only a selector, with or without a pipeline, makes sense.
pub fn parse_log_query(text: &str) -> Result<LogQuery, ParseError> {
    Scanner::whole(text, log_query)
}

/// Their regular expressions together may cost no more than one query's.
pub fn parse_log_queries(texts: &[String]) -> Result<Vec<LogQuery>, ParseError> {
    within_budget(QUERY_BUDGET_BYTES, || texts.iter().map(|text| parse_log_query(text)).collect())
}

fn log_query(s: &mut Scanner) -> Result<LogQuery, ParseError> {
    let mut query = if s.at("(") { s.parenthesized(log_query)? } else { logs::selector(s)? };
    logs::stages(s, &mut query)?;
    if s.at("|") || s.at("[") {
        return Err(
            s.error("unwrap and [range] belong inside a range aggregation such as sum_over_time")
        );
    }
    Ok(query)
}
