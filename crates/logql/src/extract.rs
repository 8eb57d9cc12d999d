//! The parsers that find labels in a line: `json`, `logfmt`, `pattern`, `regexp` and `unpack`.

use std::collections::BTreeMap;

use query_lexer::unquote;
use regex::Regex;
use serde_json::value::RawValue;

use crate::entry::Entry;
use crate::pattern::Pattern;

/// Flattening repeats a key in every name below it and reads nested text again, so both are bounded.
const MAX_NAME_BYTES: usize = 512;
const MAX_JSON_DEPTH: usize = 32;
const JSON_ERROR: &str = "JSONParserErr";

type Pairs = Vec<(String, String)>;
type Object<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Debug, Clone)]
pub(crate) enum Extractor {
    /// With no paths, every field.
    Json {
        paths: Vec<(String, Vec<JsonStep>)>,
    },
    /// `keys` pairs a label with its key. With none, every key.
    Logfmt {
        strict: bool,
        keys: Pairs,
    },
    Pattern(Pattern),
    Regexp(Regex),
    Unpack,
}

#[derive(Debug, Clone)]
pub(crate) enum JsonStep {
    Field(String),
    Index(usize),
}

impl Extractor {
    pub fn apply(&self, entry: &mut Entry) {
        let (line, budget) = (&*entry.line, entry.budget_bytes);
        let found = match self {
            Self::Json { paths } if paths.is_empty() => json_fields(line),
            Self::Json { paths } => json_paths(line, paths, budget),
            Self::Logfmt { strict, keys } => Ok(logfmt_labels(entry, *strict, keys)),
            Self::Pattern(pattern) => Ok(pattern.extract(line)),
            Self::Regexp(regex) => Ok(regexp_groups(regex, line, budget)),
            Self::Unpack => unpack(entry),
        };
        match found {
            Ok(pairs) => match budget.checked_sub(pairs.iter().map(|pair| pair.1.len()).sum()) {
                Some(left) => {
                    entry.budget_bytes = left;
                    pairs.into_iter().for_each(|(name, value)| entry.extract(name, value));
                }
                None => entry.fail("ParserErr", "the parsers make too much text".to_owned()),
            },
            // Without a position, lines that fail alike stay in one stream.
            Err(_) => entry.fail(JSON_ERROR, "the line is not a JSON object".to_owned()),
        }
    }
}

/// Many labels can each copy the whole line, so this stops at the first that is past the budget.
fn until_past(budget: usize, pairs: impl Iterator<Item = (String, String)>) -> Pairs {
    let mut bytes = 0;
    pairs
        .take_while(|(_, value)| {
            let before = bytes;
            bytes += value.len();
            before <= budget
        })
        .collect()
}

fn label_name(prefix: &str, key: &str) -> String {
    let key = key.trim();
    let mut name = prefix.to_owned();
    if !key.is_empty() && (!prefix.is_empty() || key.starts_with(|c: char| c.is_ascii_digit())) {
        name.push('_');
    }
    name.extend(key.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }));
    name
}

/// Text after the object is ignored.
fn json_object(line: &str) -> serde_json::Result<Object<'_>> {
    serde_json::Deserializer::from_str(line)
        .into_iter()
        .next()
        .unwrap_or_else(|| serde_json::from_str(""))
}

/// A number keeps its digits, and an array or object its text.
fn json_text(value: &RawValue) -> String {
    match value.get() {
        "null" => String::new(),
        text if text.starts_with('"') => serde_json::from_str(text).unwrap_or_default(),
        text => text.to_owned(),
    }
}

pub(crate) fn json_fields(line: &str) -> serde_json::Result<Pairs> {
    let mut pairs = Vec::new();
    each_json_field(line, |name, _, value| pairs.push((name, value)))?;
    Ok(pairs)
}

/// Gives `visit` each field's label name, path and value.
pub(crate) fn each_json_field(
    line: &str,
    mut visit: impl FnMut(String, &[String], String),
) -> serde_json::Result<()> {
    flatten(json_object(line)?, "", &mut Vec::new(), &mut visit)
}

fn flatten(
    object: Object,
    prefix: &str,
    path: &mut Vec<String>,
    visit: &mut impl FnMut(String, &[String], String),
) -> serde_json::Result<()> {
    for (key, value) in object {
        let name = label_name(prefix, &key);
        if name.len() > MAX_NAME_BYTES || value.get().starts_with('[') {
            continue;
        }
        path.push(key);
        if !value.get().starts_with('{') {
            visit(name, path, json_text(value));
        } else if path.len() <= MAX_JSON_DEPTH {
            flatten(json_object(value.get())?, &name, path, visit)?;
        }
        path.pop();
    }
    Ok(())
}

fn json_paths(
    line: &str,
    paths: &[(String, Vec<JsonStep>)],
    budget: usize,
) -> serde_json::Result<Pairs> {
    let root: &RawValue = serde_json::from_str(line)?;
    let found = paths.iter().filter_map(|(name, path)| {
        let value = path.iter().try_fold(root, |value, step| match step {
            JsonStep::Field(field) => json_object(value.get()).ok()?.remove(field),
            JsonStep::Index(index) => {
                serde_json::from_str::<Vec<&RawValue>>(value.get()).ok()?.get(*index).copied()
            }
        })?;
        Some((name.clone(), json_text(value)))
    });
    Ok(until_past(budget, found))
}

/// Undoes Promtail's `pack` stage.
fn unpack(entry: &mut Entry) -> serde_json::Result<Pairs> {
    let mut object = json_object(&entry.line)?;
    let Some(line) = object.remove("_entry").map(json_text) else { return Ok(Vec::new()) };
    let strings = object.iter().filter(|(_, value)| value.get().starts_with('"'));
    let pairs = strings.map(|(key, value)| (label_name("", key), json_text(value))).collect();
    entry.line = line.into();
    Ok(pairs)
}

fn regexp_groups(regex: &Regex, line: &str, budget: usize) -> Pairs {
    let Some(groups) = regex.captures(line) else { return Vec::new() };
    let named = regex.capture_names().flatten();
    let found = named
        .filter_map(|name| Some((label_name("", name), groups.name(name)?.as_str().to_owned())));
    until_past(budget, found)
}

fn logfmt_labels(entry: &mut Entry, strict: bool, keys: &Pairs) -> Pairs {
    let (pairs, well_formed) = logfmt_fields(&entry.line, strict);
    if strict && !well_formed {
        entry.fail("LogfmtParserErr", "the line has a malformed key or value".to_owned());
    }
    if keys.is_empty() {
        return pairs;
    }
    let wanted = keys.iter().filter_map(|(name, key)| {
        let key = label_name("", key);
        pairs
            .iter()
            .find(|(found, _)| *found == key)
            .map(|(_, value)| (name.clone(), value.clone()))
    });
    until_past(entry.budget_bytes, wanted)
}

/// Also tells whether every pair was well formed. `strict` stops at the first that is not.
pub(crate) fn logfmt_fields(line: &str, strict: bool) -> (Pairs, bool) {
    let is_space = |c: char| c <= ' ';
    let (mut pairs, mut well_formed) = (Vec::new(), true);
    let mut rest = line.trim_start_matches(is_space);
    while !rest.is_empty() && (well_formed || !strict) {
        rest = match logfmt_pair(rest) {
            Some((key, value, after)) => {
                pairs.push((label_name("", key), value));
                after
            }
            None => {
                well_formed = false;
                rest.trim_start_matches(|c| !is_space(c))
            }
        }
        .trim_start_matches(is_space);
    }
    (pairs, well_formed)
}

fn logfmt_pair(text: &str) -> Option<(&str, String, &str)> {
    let (key, rest) = logfmt_word(text);
    if key.is_empty() || rest.starts_with('"') {
        return None;
    }
    let Some(rest) = rest.strip_prefix('=') else { return Some((key, String::new(), rest)) };
    if let Some(quoted) = rest.strip_prefix('"') {
        return unquote(quoted).map(|(value, rest)| (key, value, rest));
    }
    let (value, rest) = logfmt_word(rest);
    (!rest.starts_with(['=', '"'])).then(|| (key, value.to_owned(), rest))
}

fn logfmt_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c| c <= ' ' || c == '=' || c == '"').unwrap_or(text.len()))
}
