//! The fields that some lines hold, for a user who has yet to choose a parser.

use std::collections::{BTreeMap, BTreeSet};

use crate::entry::{COLLISION_SUFFIX, Line};
use crate::extract::{each_json_field, logfmt_fields};
use crate::units::Unit;

#[derive(Debug, Default, PartialEq)]
pub struct Field {
    pub values: BTreeSet<String>,
    /// The stages that would find it. None for metadata.
    pub parsers: BTreeSet<&'static str>,
    /// The keys that lead to it in a JSON line.
    pub json_path: Option<Vec<String>>,
}

impl Field {
    /// The narrowest of Loki's types that fits every value.
    pub fn kind(&self) -> &'static str {
        type Fits = fn(&str) -> bool;
        let kinds: [(&str, Fits); 5] = [
            ("int", |value| value.parse::<i64>().is_ok()),
            ("float", |value| Unit::Number.read(value).is_some()),
            ("boolean", |value| value.to_ascii_lowercase().parse::<bool>().is_ok()),
            ("duration", |value| Unit::Seconds.read(value).is_some()),
            ("bytes", |value| Unit::Bytes.read(value).is_some()),
        ];
        let fitting =
            kinds.into_iter().find(|(_, fits)| self.values.iter().all(|value| fits(value)));
        fitting.map_or("string", |(kind, _)| kind)
    }
}

/// Keeps the first `max_fields` names that it meets.
pub fn detect_fields(lines: &[Line], max_fields: usize) -> BTreeMap<String, Field> {
    let mut fields = BTreeMap::<String, Field>::new();
    let mut note =
        |name: &str, value: &str, parser: Option<&'static str>, path: Option<Vec<String>>| {
            let has_room = fields.len() < max_fields || fields.contains_key(name);
            if has_room && !value.is_empty() && !name.is_empty() && !name.starts_with("__") {
                let field = fields.entry(name.to_owned()).or_default();
                field.values.insert(value.to_owned());
                field.parsers.extend(parser);
                field.json_path = field.json_path.take().or(path);
            }
        };
    for line in lines {
        for (name, value) in line.metadata.iter().chain(line.parsed.iter()) {
            note(name, value, None, None);
        }
        let (mut parser, mut found) = ("json", Vec::new());
        if each_json_field(&line.text, |name, path, value| {
            found.push((name, value, Some(path.to_vec())))
        })
        .is_err()
        {
            let pairs = logfmt_fields(&line.text, false).0.into_iter();
            (parser, found) = ("logfmt", pairs.map(|(name, value)| (name, value, None)).collect());
        }
        for (mut name, value, path) in found {
            if line.stream.get(&name).or(line.metadata.get(&name)).is_some() {
                name.push_str(COLLISION_SUFFIX);
            }
            note(&name, &value, Some(parser), path);
        }
    }
    fields
}
