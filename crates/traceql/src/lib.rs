//! The searches of TraceQL. Each becomes one condition on a span, and finds the traces that have such a span.

#[cfg(test)]
mod tests;

use model::duration::parse_go_ns;
pub use query_lexer::{Comparison, ParseError};
use query_lexer::{Scanner, is_word_char};

/// In the order of OTLP's numbers.
pub const STATUSES: [&str; 3] = ["unset", "ok", "error"];
pub const KINDS: [&str; 6] =
    ["unspecified", "internal", "server", "client", "producer", "consumer"];
/// Each name that a field of a span or trace goes by.
pub const INTRINSICS: [(&str, Field); 19] = [
    ("name", Field::Name),
    ("span:name", Field::Name),
    ("status", Field::Status),
    ("span:status", Field::Status),
    ("kind", Field::Kind),
    ("span:kind", Field::Kind),
    ("duration", Field::Duration),
    ("span:duration", Field::Duration),
    ("statusMessage", Field::StatusMessage),
    ("span:statusMessage", Field::StatusMessage),
    ("span:id", Field::SpanId),
    ("span:parentID", Field::ParentId),
    ("trace:id", Field::TraceId),
    ("traceDuration", Field::TraceDuration),
    ("trace:duration", Field::TraceDuration),
    ("rootName", Field::RootName),
    ("trace:rootName", Field::RootName),
    ("rootServiceName", Field::RootService),
    ("trace:rootService", Field::RootService),
];
/// Each of these is a read of the store.
const MAX_TRACE_CONDITIONS: usize = 8;
const STRUCTURAL: [&str; 15] =
    ["!>>", "!<<", "&>>", "&<<", ">>", "<<", "!>", "!<", "!~", "&>", "&<", "&~", ">", "<", "~"];

#[derive(Debug, Clone, PartialEq)]
pub enum Field {
    Name,
    Status,
    StatusMessage,
    Kind,
    Duration,
    SpanId,
    ParentId,
    TraceId,
    TraceDuration,
    RootName,
    RootService,
    Span(String),
    Resource(String),
    /// The span's attribute, or else the resource's.
    Attribute(String),
}

/// A span without the field fails every test but `Exists`.
#[derive(Debug, Clone, PartialEq)]
pub enum Test {
    Text(Comparison, String),
    /// Durations are in nanoseconds. Statuses and kinds are OTLP's numbers.
    Number(Comparison, f64),
    /// RE2, which must match the whole value.
    Regex {
        negated: bool,
        pattern: String,
    },
    Exists(bool),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Condition {
    Field(Field, Test),
    /// With none, every span.
    All(Vec<Self>),
    Any(Vec<Self>),
    Not(Box<Self>),
    /// Some span of the same trace meets it.
    InTraceWith(Box<Self>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Search {
    pub condition: Condition,
    /// What `| select(...)` asks to see.
    pub selected: Vec<Field>,
}

impl Search {
    /// The fields to show beside each span that is found.
    pub fn shown(&self) -> Vec<&Field> {
        let mut shown = Vec::new();
        for field in self.condition.fields().into_iter().chain(&self.selected) {
            if !shown.contains(&field) {
                shown.push(field);
            }
        }
        shown
    }
}

impl Condition {
    fn fields(&self) -> Vec<&Field> {
        match self {
            Self::Field(field, _) => vec![field],
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::fields).collect(),
            Self::Not(part) | Self::InTraceWith(part) => part.fields(),
        }
    }

    fn trace_conditions(&self) -> usize {
        match self {
            Self::Field(field, _) => field.is_of_trace().into(),
            Self::All(parts) | Self::Any(parts) => parts.iter().map(Self::trace_conditions).sum(),
            Self::Not(part) => part.trace_conditions(),
            Self::InTraceWith(part) => 1 + part.trace_conditions(),
        }
    }

    fn within_limits(self) -> Result<Self, ParseError> {
        if self.trace_conditions() > MAX_TRACE_CONDITIONS {
            return Err(ParseError::TooComplex {
                what: "conditions on whole traces",
                limit: MAX_TRACE_CONDITIONS,
            });
        }
        Ok(self)
    }
}

impl Field {
    /// Reads a tag as the tag routes write it: `name`, `span.http.method`, `.region`.
    pub fn named(text: &str) -> Result<Self, ParseError> {
        let attribute = |name: &str| name.trim_matches('"').to_owned();
        if let Some((_, field)) = INTRINSICS.iter().find(|(name, _)| *name == text) {
            return Ok(field.clone());
        }
        match text.split_once('.') {
            Some(("span", name)) => Ok(Self::Span(attribute(name))),
            Some(("resource", name)) => Ok(Self::Resource(attribute(name))),
            Some(("", name)) => Ok(Self::Attribute(attribute(name))),
            Some((scope @ ("event" | "link" | "instrumentation" | "parent"), _)) => {
                Err(ParseError::Unsupported(format!("the attribute scope {scope}")))
            }
            _ => Err(ParseError::Unsupported(format!(
                "the field {text:.64} (an attribute starts with span., resource. or a dot)"
            ))),
        }
    }

    /// Reads a tag of the older routes, where an attribute has no scope.
    pub fn tag(name: &str) -> Self {
        match name {
            "name" => Self::Name,
            "status" | "status.code" => Self::Status,
            "kind" => Self::Kind,
            _ => Self::Attribute(name.to_owned()),
        }
    }

    /// Its name in a result.
    pub fn key(&self) -> &str {
        match self {
            Self::Span(name) | Self::Resource(name) | Self::Attribute(name) => name,
            _ => INTRINSICS.iter().find(|(_, field)| field == self).map_or("", |(name, _)| name),
        }
    }

    pub fn is_of_trace(&self) -> bool {
        matches!(self, Self::TraceDuration | Self::RootName | Self::RootService)
    }

    /// The words for its values, if it is a status or a kind.
    pub fn keywords(&self) -> Option<&'static [&'static str]> {
        match self {
            Self::Status => Some(&STATUSES),
            Self::Kind => Some(&KINDS),
            _ => None,
        }
    }
}

/// Reads the older form of a search: logfmt, such as `service.name=api status=error`.
pub fn parse_tags(text: &str) -> Result<Vec<Condition>, ParseError> {
    let s = &mut Scanner::new(text)?;
    let mut conditions = Vec::new();
    while !s.rest().is_empty() {
        s.count_term()?;
        let name = s.peek_while(|c| c != '=' && !c.is_whitespace());
        s.advance(name.len());
        s.expect("=")?;
        let bare = s.peek_while(|c| !c.is_whitespace());
        let value = if s.at_string() {
            s.string()?
        } else {
            s.advance(bare.len());
            bare.to_owned()
        };
        let field = Field::tag(name);
        let test =
            match field.keywords().and_then(|words| words.iter().position(|word| *word == value)) {
                Some(number) => Test::Number(Comparison::Equal, number as f64),
                // Tempo matches these as substrings, in any letter case.
                None => Test::Regex {
                    negated: false,
                    pattern: format!("(?i).*{}.*", regex::escape(&value)),
                },
            };
        conditions.push(Condition::Field(field, test));
    }
    Ok(conditions)
}

pub fn parse(text: &str) -> Result<Search, ParseError> {
    Scanner::whole(text, search)
}

fn search(s: &mut Scanner) -> Result<Search, ParseError> {
    let mut conditions = vec![spansets(s)?];
    let mut selected = Vec::new();
    while s.eat("|") {
        s.count_term()?;
        if s.at("{") {
            conditions.push(spanset(s)?);
        } else if s.eat_keyword("select") {
            selected.extend(s.parenthesized(|s| s.list(|s| s.eat(","), field))?);
        } else {
            return Err(ParseError::Unsupported(format!(
                "the TraceQL function {:.64}",
                s.word("a function")?
            )));
        }
    }
    // Hints change how Tempo works, not what it finds.
    if s.eat_keyword("with") {
        s.parenthesized(|s| {
            s.advance(s.peek_while(|c| c != ')').len());
            Ok(())
        })?;
    }
    Ok(Search { condition: joined(conditions, Condition::All).within_limits()?, selected })
}

fn joined(mut parts: Vec<Condition>, join: fn(Vec<Condition>) -> Condition) -> Condition {
    if parts.len() == 1 { parts.remove(0) } else { join(parts) }
}

/// `{a} && {b}` finds the spans of either, in traces that have both.
fn spansets(s: &mut Scanner) -> Result<Condition, ParseError> {
    let both = |s: &mut Scanner| {
        let parts = s.list(|s| s.eat("&&"), spanset)?;
        joined(parts, |parts| {
            let present = parts.iter().map(|part| Condition::InTraceWith(Box::new(part.clone())));
            Condition::All(present.chain([Condition::Any(parts.clone())]).collect())
        })
        .within_limits()
    };
    Ok(joined(s.list(|s| s.eat("||"), both)?, Condition::Any))
}

fn spanset(s: &mut Scanner) -> Result<Condition, ParseError> {
    let condition = if s.at("(") {
        s.parenthesized(spansets)?
    } else {
        s.expect("{")?;
        let condition = if s.at("}") { Condition::All(Vec::new()) } else { conditions(s)? };
        s.expect("}").map(|()| condition)?
    };
    match STRUCTURAL.into_iter().find(|operator| s.at(operator)) {
        Some(operator) => {
            Err(ParseError::Unsupported(format!("the structural operator {operator}")))
        }
        None => Ok(condition),
    }
}

fn conditions(s: &mut Scanner) -> Result<Condition, ParseError> {
    let all = |s: &mut Scanner| Ok(joined(s.list(|s| s.eat("&&"), condition)?, Condition::All));
    Ok(joined(s.list(|s| s.eat("||"), all)?, Condition::Any))
}

fn condition(s: &mut Scanner) -> Result<Condition, ParseError> {
    if s.eat("!") {
        return Ok(Condition::Not(Box::new(s.parenthesized(conditions)?)));
    }
    if s.at("(") {
        return s.parenthesized(conditions);
    }
    if s.eat_keyword("true") {
        return Ok(Condition::All(Vec::new()));
    }
    if s.eat_keyword("false") {
        return Ok(Condition::Any(Vec::new()));
    }
    // Grafana's way of asking for root spans.
    if s.eat_keyword("nestedSetParent") {
        if s.eat("<") && s.eat("0") {
            return Ok(Condition::Field(Field::ParentId, Test::Exists(false)));
        }
        return Err(ParseError::Unsupported(
            "nestedSetParent, other than nestedSetParent<0,".to_owned(),
        ));
    }
    let field = field(s)?;
    no_arithmetic(s)?;
    let test = test(s, &field)?;
    no_arithmetic(s)?;
    Ok(Condition::Field(field, test))
}

fn no_arithmetic(s: &Scanner) -> Result<(), ParseError> {
    match s.rest().chars().next().filter(|c| "+-*/%^".contains(*c)) {
        Some(operator) => {
            Err(ParseError::Unsupported(format!("the arithmetic operator {operator}")))
        }
        None => Ok(()),
    }
}

fn is_field_char(c: char) -> bool {
    is_word_char(c) || ".:-/@$".contains(c)
}

fn field(s: &mut Scanner) -> Result<Field, ParseError> {
    if !s.rest().starts_with(|c: char| c.is_alphabetic() || c == '.') {
        return Err(s.expected("a field such as name or span.http.method"));
    }
    let mut name = s.peek_while(is_field_char).to_owned();
    s.advance(name.len());
    if name.ends_with('.') && s.at_string() {
        name += &s.string()?;
    }
    Field::named(&name)
}

fn test(s: &mut Scanner, field: &Field) -> Result<Test, ParseError> {
    let is_duration = matches!(field, Field::Duration | Field::TraceDuration);
    let is_attribute = matches!(field, Field::Span(_) | Field::Resource(_) | Field::Attribute(_));
    let is_text = !is_duration && field.keywords().is_none();
    if is_text && let Some(negated) = s.eat_one_of(&[("=~", false), ("!~", true)]) {
        let pattern = s.string()?;
        return s.regex(&pattern).map(|_| Test::Regex { negated, pattern });
    }
    let Some(comparison) = s.eat_one_of(&Comparison::SYMBOLS) else {
        // An attribute alone asks whether it is true.
        if is_attribute && s.rest().starts_with(['}', ')', '&', '|']) {
            return Ok(Test::Text(Comparison::Equal, "true".to_owned()));
        }
        return Err(s.expected("a comparison"));
    };
    if let Some(words) = field.keywords() {
        let number = words.iter().position(|word| s.eat_keyword(word));
        let number = number.ok_or_else(|| s.expected(&format!("one of {}", words.join(", "))))?;
        return Ok(Test::Number(comparison, number as f64));
    }
    if is_text
        && matches!(comparison, Comparison::Equal | Comparison::NotEqual)
        && s.eat_keyword("nil")
    {
        return Ok(Test::Exists(comparison == Comparison::NotEqual));
    }
    if is_text && (s.at_string() || !is_attribute) {
        return Ok(Test::Text(comparison, s.string()?));
    }
    if let Some(truth) =
        ["true", "false"].into_iter().find(|truth| is_attribute && s.eat_keyword(truth))
    {
        return Ok(Test::Text(comparison, truth.to_owned()));
    }
    if Field::named(s.peek_while(is_field_char)).is_ok()
        && !s.rest()[1..].starts_with(char::is_numeric)
    {
        return Err(ParseError::Unsupported("comparing two fields".to_owned()));
    }
    let what = if is_duration {
        "a duration such as 100ms"
    } else {
        "a number, a duration or a string in quotes"
    };
    let number = s.quantity(what, |text| {
        let plain = text.parse().ok().filter(|number: &f64| number.is_finite());
        plain.or(parse_go_ns(text).map(|ns| ns as f64))
    })?;
    Ok(Test::Number(comparison, number))
}
