//! A log query as SQL. The selector and the line filters are decided here, and nothing checks them again.

use std::cmp::Reverse;
use std::ops::Range;
use std::str::FromStr;

use logql::{LEVEL_LABEL, LineTest, LogQuery};
use model::time::{NS_PER_MS, day_of};
use model::{CLUSTER_LABEL, CUSTOMER_LABEL, MatchOp, Matcher};

use crate::insert::date;
use crate::statement::{Statement, all, any, not_if};

/// ClickHouse does not look up a shorter part of a word.
const MIN_INDEXED_PART: usize = 4;
const MAX_INDEXED_WORDS: usize = 3;
const MAX_WORD_BYTES: usize = 256;

/// The lines that a read covers.
#[derive(Debug, Clone)]
pub struct LogSelection {
    /// Its pipeline is the caller's to run.
    pub query: LogQuery,
    /// In nanoseconds.
    pub period: Range<i64>,
    /// Only the lines whose insert began then. All before the writer's watermark have ended.
    pub stored_ms: Option<Range<i64>>,
    pub with_events: bool,
    pub word: Option<Word>,
}

/// A whole word in any letter case. The index finds one at once, where a part of a word makes it read all its words.
#[derive(Debug, Clone)]
pub struct Word(String);

impl FromStr for Word {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if (1..=MAX_WORD_BYTES).contains(&text.len())
            && text.bytes().all(|c| c.is_ascii_alphanumeric())
        {
            return Ok(Self(text.to_ascii_lowercase()));
        }
        Err(format!(
            "a word has 1 to {MAX_WORD_BYTES} ASCII letters and digits: use `contains` for other text"
        ))
    }
}

fn has_word(statement: &mut Statement, word: &str) -> String {
    format!("hasToken(lower(body), {})", statement.text(word))
}

/// These two come from the cluster that a row is filed under, and not from the row.
fn is_stamp(name: &str) -> bool {
    matches!(name, CUSTOMER_LABEL | CLUSTER_LABEL)
}

impl LogSelection {
    pub fn new(query: LogQuery, period: Range<i64>) -> Self {
        Self { query, period, stored_ms: None, with_events: true, word: None }
    }

    pub(super) fn condition(&self, statement: &mut Statement) -> String {
        let streams = |statement: &Statement, condition: String| {
            format!(
                "stream IN (SELECT stream FROM log_streams WHERE {} AND {condition})",
                days(statement, &self.period)
            )
        };
        let mut conditions = vec![statement.within("time_ns", &self.period)];
        if let Some(Range { start, end }) = self.stored_ms {
            conditions.push(format!("stored_ms >= {start} AND stored_ms < {end}"));
        }
        if !self.with_events {
            conditions.push("NOT is_event".to_owned());
        }
        if self.query.selector.iter().any(|matcher| !is_stamp(matcher.name())) {
            let selector = selector(statement, &self.query.selector);
            conditions.push(streams(statement, selector));
        }
        conditions.extend(self.word.as_ref().map(|Word(word)| has_word(statement, word)));
        for filter in &self.query.line_filters {
            let tests =
                filter.any_of.iter().map(|test| line_test(statement, test, !filter.negated));
            conditions.push(not_if(filter.negated, any(tests)));
        }
        // This lets too much through, since it does not know which of several equal names wins. The pipeline does.
        for (name, value) in self.query.pipeline.required_labels() {
            if name != LEVEL_LABEL && !is_stamp(name) {
                let (name, value) = (statement.text(name), statement.text(value));
                let of_stream =
                    streams(statement, format!("{value} IN (labels[{name}], resource[{name}])"));
                conditions.push(any([format!("attributes[{name}] = {value}"), of_stream]));
            }
        }
        all(conditions)
    }
}

/// The rows of `log_streams` for a period.
pub fn days(statement: &Statement, period: &Range<i64>) -> String {
    let [first, last] =
        [period.start, period.end - 1].map(|time_ns| date(day_of(time_ns / NS_PER_MS)));
    format!("{} AND day BETWEEN toDate({first}) AND toDate({last})", statement.in_clusters())
}

/// A condition on `log_streams`.
pub fn selector(statement: &mut Statement, matchers: &[Matcher]) -> String {
    all(matchers.iter().filter(|matcher| !is_stamp(matcher.name())).map(|matcher| {
        let label = format!("labels[{}]", statement.text(matcher.name()));
        let test = match matcher.op() {
            MatchOp::Equal | MatchOp::NotEqual => {
                format!("{label} = {}", statement.text(matcher.value()))
            }
            MatchOp::Regex | MatchOp::NotRegex => statement.matches(&label, matcher.value()),
        };
        not_if(matches!(matcher.op(), MatchOp::NotEqual | MatchOp::NotRegex), test)
    }))
}

/// With `indexed`, the test comes with conditions that it implies and the text index can answer.
fn line_test(statement: &mut Statement, test: &LineTest, indexed: bool) -> String {
    let (exact, alternatives) = match test {
        LineTest::Contains(text) if text.is_empty() => return "true".to_owned(),
        LineTest::Contains(text) => {
            (format!("position(body, {}) > 0", statement.text(text)), vec![vec![text.as_str()]])
        }
        LineTest::Regex { re2, .. } => (statement.search("body", re2), required_texts(re2)),
        LineTest::Pattern(_) | LineTest::Address(_) => unreachable!("these stay in the pipeline"),
    };
    if !indexed || alternatives.is_empty() {
        return exact;
    }
    let lookups = alternatives.into_iter().map(|texts| lookups(statement, &texts));
    all([any(lookups), exact])
}

/// For a plain expression such as `(?i)nccl.*timeout|oom`, the texts that each alternative needs. Else nothing.
fn required_texts(pattern: &str) -> Vec<Vec<&str>> {
    let plain = pattern.strip_prefix("(?i)").unwrap_or(pattern);
    if plain.replace(".*", "").contains(|c: char| !c.is_ascii() || r"\+*?()[]{}^$".contains(c))
        || plain.matches('|').count() > 8
    {
        return Vec::new();
    }
    // Without case, k and s also match the Kelvin sign and the long s, which the index does not fold.
    let uncertain =
        |c: char| ".*".contains(c) || (plain.len() < pattern.len() && "kKsS".contains(c));
    plain.split('|').map(|alternative| alternative.split(uncertain).collect()).collect()
}

/// The index holds the lower-case words of each line. The words at the ends of a text may be parts of longer ones.
fn lookups(statement: &mut Statement, texts: &[&str]) -> String {
    let mut words = Vec::new();
    for text in texts {
        let pieces: Vec<_> =
            text.split(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric()).collect();
        let whole = 1..pieces.len() - 1;
        words.extend(
            pieces.into_iter().enumerate().map(|(index, word)| (word, whole.contains(&index))),
        );
    }
    words.retain(|(word, whole)| {
        word.is_ascii()
            && word.len() >= if *whole { 1 } else { MIN_INDEXED_PART }
            && word.len() <= MAX_WORD_BYTES
    });
    words.sort_by_key(|(word, _)| Reverse(word.len()));
    all(words.into_iter().take(MAX_INDEXED_WORDS).map(|(word, whole)| {
        let word = word.to_ascii_lowercase();
        if whole {
            has_word(statement, &word)
        } else {
            format!("lower(body) LIKE {}", statement.text(&format!("%{word}%")))
        }
    }))
}
