//! The grammar of a selector and its pipeline.

use model::{MatchOp, Matcher};
use query_lexer::{Comparison, Scanner};

use crate::ParseError;
use crate::extract::{Extractor, JsonStep};
use crate::label_filter::LabelFilter;
use crate::line_filter::{Addresses, LineFilter, LineTest};
use crate::pattern::Pattern;
use crate::pipeline::{LabelChoice, LogQuery, Stage};
use crate::template::Template;
use crate::units::Unit;

const MATCH_OPS: [(&str, MatchOp); 4] = [
    ("=~", MatchOp::Regex),
    ("!~", MatchOp::NotRegex),
    ("!=", MatchOp::NotEqual),
    ("=", MatchOp::Equal),
];

#[derive(Clone, Copy)]
enum LineOp {
    Contains,
    Regex,
    Pattern,
}

const LINE_OPS: [(&str, (LineOp, bool)); 6] = [
    ("|=", (LineOp::Contains, false)),
    ("!=", (LineOp::Contains, true)),
    ("|~", (LineOp::Regex, false)),
    ("!~", (LineOp::Regex, true)),
    ("|>", (LineOp::Pattern, false)),
    ("!>", (LineOp::Pattern, true)),
];

pub(super) fn comma(s: &mut Scanner) -> bool {
    s.eat(",")
}

pub(super) fn selector(s: &mut Scanner) -> Result<LogQuery, ParseError> {
    let mut query = LogQuery::default();
    s.expect("{")?;
    while !s.eat("}") {
        s.count_term()?;
        let name = s.word("a label name")?;
        let op = s.eat_one_of(&MATCH_OPS).ok_or_else(|| s.expected("=, !=, =~ or !~"))?;
        query.selector.push(matcher(s, name, op)?);
        if !comma(s) && !s.at("}") {
            return Err(s.expected(", or }"));
        }
    }
    Ok(query)
}

fn matcher(s: &mut Scanner, name: &str, op: MatchOp) -> Result<Matcher, ParseError> {
    let value = s.string()?;
    if matches!(op, MatchOp::Regex | MatchOp::NotRegex) {
        s.count_regex()?;
    }
    Matcher::new(name, op, &value).map_err(|cause| s.error(cause))
}

/// Reads stages up to the end of the pipeline, or up to `| unwrap`.
pub(super) fn stages(s: &mut Scanner, query: &mut LogQuery) -> Result<(), ParseError> {
    loop {
        let before = s.rest();
        if let Some((op, negated)) = s.eat_one_of(&LINE_OPS) {
            let any_of = s.list(|s| s.eat_keyword("or"), |s| line_test(s, op))?;
            query.push(Stage::LineFilter(LineFilter { negated, any_of }));
        } else if !s.eat("|") || s.eat_keyword("unwrap") {
            s.rewind(before);
            return Ok(());
        } else {
            named_stage(s)?.into_iter().for_each(|stage| query.push(stage));
        }
        s.count_term()?;
    }
}

fn line_test(s: &mut Scanner, op: LineOp) -> Result<LineTest, ParseError> {
    match op {
        LineOp::Contains if s.eat_keyword("ip") => addresses(s).map(LineTest::Address),
        LineOp::Contains => s.string().map(LineTest::Contains),
        LineOp::Regex => {
            let re2 = s.string()?;
            Ok(LineTest::Regex { compiled: s.regex(&re2)?, re2 })
        }
        LineOp::Pattern => pattern(s).map(LineTest::Pattern),
    }
}

fn addresses(s: &mut Scanner) -> Result<Addresses, ParseError> {
    Addresses::new(&s.parenthesized(Scanner::string)?).map_err(|cause| s.error(cause))
}

fn pattern(s: &mut Scanner) -> Result<Pattern, ParseError> {
    Pattern::new(&s.string()?).map_err(|cause| s.error(cause))
}

fn template(s: &mut Scanner) -> Result<Template, ParseError> {
    Template::new(&s.string()?, |cause| s.error(cause))
}

fn named_stage(s: &mut Scanner) -> Result<Vec<Stage>, ParseError> {
    let before = s.rest();
    let name = if s.at("(") { "" } else { s.word("a stage such as json, or a label filter")? };
    let stage = match name.to_ascii_lowercase().as_str() {
        "json" => Stage::Extract(json(s)?),
        "logfmt" => Stage::Extract(logfmt(s)?),
        "unpack" => Stage::Extract(Extractor::Unpack),
        "decolorize" => Stage::Decolorize,
        "pattern" if s.at_string() => match pattern(s)? {
            pattern if pattern.has_names() => Stage::Extract(Extractor::Pattern(pattern)),
            _ => return Err(s.error("the pattern names no capture, such as <status>")),
        },
        "regexp" if s.at_string() => {
            let text = s.string()?;
            let regex = s.regex(&text)?;
            if regex.capture_names().flatten().next().is_none() {
                return Err(s.error("the expression names no group, such as (?P<status>...)"));
            }
            Stage::Extract(Extractor::Regexp(regex))
        }
        "line_format" => Stage::LineFormat(template(s)?),
        "label_format" => return s.list(comma, label_format),
        "drop" if !s.peek_word().is_empty() => Stage::Drop(s.list(comma, label_choice)?),
        "keep" if !s.peek_word().is_empty() => Stage::Keep(s.list(comma, label_choice)?),
        _ if !name.is_empty() && !s.rest().starts_with(['=', '!', '<', '>']) => {
            return Err(ParseError::Unsupported(format!("the pipeline stage {name:.64}")));
        }
        _ => {
            s.rewind(before);
            Stage::LabelFilter(label_filter(s)?)
        }
    };
    Ok(vec![stage])
}

/// The parameters of `json` and `logfmt`: `label="source"`, or `label` for both.
fn extractions(s: &mut Scanner) -> Result<Vec<(String, String)>, ParseError> {
    if s.peek_word().is_empty() {
        return Ok(Vec::new());
    }
    s.list(comma, |s| {
        let name = s.word("a label name")?.to_owned();
        let source = if s.eat("=") { s.string()? } else { name.clone() };
        Ok((name, source))
    })
}

fn json(s: &mut Scanner) -> Result<Extractor, ParseError> {
    let mut paths = Vec::new();
    for (name, text) in extractions(s)? {
        let path = json_path(&text).map_err(|_| {
            s.error(format!(
                "\"{text:.64}\" is not a JSON path such as pods[0].name or labels[\"a.b\"]"
            ))
        })?;
        paths.push((name, path));
    }
    Ok(Extractor::Json { paths })
}

fn json_path(text: &str) -> Result<Vec<JsonStep>, ParseError> {
    let s = &mut Scanner::new(text)?;
    let path = s.list(
        |s| s.at("[") || s.eat("."),
        |s| {
            if !s.eat("[") {
                return s.word("a field").map(|field| JsonStep::Field(field.to_owned()));
            }
            let step = if s.at_string() {
                JsonStep::Field(s.string()?)
            } else {
                JsonStep::Index(s.quantity("an index", |index| index.parse().ok())?)
            };
            s.expect("]").map(|()| step)
        },
    )?;
    s.finish().map(|()| path)
}

fn logfmt(s: &mut Scanner) -> Result<Extractor, ParseError> {
    let mut strict = false;
    // An empty value is an absent label here, so --keep-empty changes nothing.
    while let Some(flag) = s.eat_one_of(&[("--strict", true), ("--keep-empty", false)]) {
        strict |= flag;
    }
    Ok(Extractor::Logfmt { strict, keys: extractions(s)? })
}

fn label_format(s: &mut Scanner) -> Result<Stage, ParseError> {
    let name = s.word("a label name")?.to_owned();
    s.expect("=")?;
    if s.at_string() {
        return Ok(Stage::LabelFormat { name, template: template(s)? });
    }
    Ok(Stage::Rename { from: s.word("a label name or a template")?.to_owned(), to: name })
}

fn label_choice(s: &mut Scanner) -> Result<LabelChoice, ParseError> {
    let name = s.word("a label name")?;
    match s.eat_one_of(&MATCH_OPS) {
        Some(op) => Ok(LabelChoice::Matching(matcher(s, name, op)?)),
        None => Ok(LabelChoice::Named(name.to_owned())),
    }
}

/// `and` binds tighter than `or`, and a comma or a space means `and`.
pub(super) fn label_filter(s: &mut Scanner) -> Result<LabelFilter, ParseError> {
    let and = |s: &mut Scanner| {
        let word = s.peek_word();
        s.eat_keyword("and")
            || comma(s)
            || s.at("(")
            || !(word.is_empty() || word.eq_ignore_ascii_case("or"))
    };
    let all = |s: &mut Scanner| s.list(and, predicate).map(LabelFilter::All);
    let mut any = s.list(|s| s.eat_keyword("or"), all)?;
    Ok(if any.len() == 1 { any.remove(0) } else { LabelFilter::Any(any) })
}

fn predicate(s: &mut Scanner) -> Result<LabelFilter, ParseError> {
    if s.at("(") {
        return s.parenthesized(label_filter);
    }
    let name = s.word("a label name")?.to_owned();
    let before = s.rest();
    match s.eat_one_of(&MATCH_OPS) {
        Some(op) if s.at_string() || matches!(op, MatchOp::Regex | MatchOp::NotRegex) => {
            return Ok(LabelFilter::Text(matcher(s, &name, op)?));
        }
        Some(op) if s.eat_keyword("ip") => {
            let negated = op == MatchOp::NotEqual;
            return Ok(LabelFilter::Address { name, negated, addresses: addresses(s)? });
        }
        _ => s.rewind(before),
    }
    let comparison =
        s.eat_one_of(&Comparison::SYMBOLS).ok_or_else(|| s.expected("a comparison"))?;
    let (unit, value) =
        s.quantity("a number, a duration or a size (text takes = and quotes)", |text| {
            let units = [Unit::Number, Unit::Seconds, Unit::Bytes];
            units.into_iter().find_map(|unit| Some((unit, unit.read(text)?)))
        })?;
    Ok(LabelFilter::Quantity { name, comparison, unit, value })
}
