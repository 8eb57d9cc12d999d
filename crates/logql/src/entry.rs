//! A log line on its way through a pipeline, and as it comes out.

use std::borrow::Cow;
use std::collections::BTreeMap;

use model::Labels;

/// The sender's severity, under the name that Grafana colours lines by.
pub const LEVEL_LABEL: &str = "detected_level";
pub(crate) const ERROR_LABEL: &str = "__error__";
pub(crate) const ERROR_DETAILS_LABEL: &str = "__error_details__";
/// Added to a name that is taken.
pub(crate) const COLLISION_SUFFIX: &str = "_extracted";
/// What all stages together may make of a line: this much, and a multiple of its length.
const BASE_BUDGET_BYTES: usize = 128 << 10;
const BUDGET_LINES: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    Stream,
    Metadata,
    Parsed,
}

#[derive(Debug, Clone)]
pub struct Entry<'a> {
    pub(crate) time_ns: i64,
    pub(crate) line: Cow<'a, str>,
    /// The text that stages may still make of it. One that followed the current line could grow without end.
    pub(crate) budget_bytes: usize,
    labels: BTreeMap<Cow<'a, str>, (Cow<'a, str>, Origin)>,
}

/// No name is in more than one of the three sets.
#[derive(Debug, Clone, PartialEq)]
pub struct Line {
    pub time_ns: i64,
    pub text: String,
    pub stream: Labels,
    pub metadata: Labels,
    pub parsed: Labels,
}

impl Line {
    pub fn all_labels(&self) -> Labels {
        Labels::new(self.stream.iter().chain(self.metadata.iter()).chain(self.parsed.iter()))
    }
}

impl<'a> Entry<'a> {
    /// Of two pairs of `metadata` with one name, the later wins.
    pub fn new(
        time_ns: i64,
        line: &'a str,
        stream: &'a Labels,
        metadata: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        let labels =
            stream.iter().map(|(name, value)| (name.into(), (value.into(), Origin::Stream)));
        let budget_bytes = BASE_BUDGET_BYTES + BUDGET_LINES * line.len();
        let mut entry = Self { time_ns, line: line.into(), budget_bytes, labels: labels.collect() };
        for (name, value) in metadata.into_iter().filter(|(_, value)| !value.is_empty()) {
            let name = match entry.labels.get(name) {
                Some((same, Origin::Stream)) if same == value => continue,
                Some((_, Origin::Stream)) => format!("{name}{COLLISION_SUFFIX}").into(),
                _ => name.into(),
            };
            entry.labels.insert(name, (value.into(), Origin::Metadata));
        }
        entry
    }

    /// An absent label is the empty value.
    pub(crate) fn get(&self, name: &str) -> &str {
        self.labels.get(name).map_or("", |(value, _)| value)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str, Origin)> {
        self.labels.iter().map(|(name, (value, origin))| (&**name, &**value, *origin))
    }

    pub(crate) fn set(&mut self, name: &str, value: String) {
        self.labels.insert(name.to_owned().into(), (value.into(), Origin::Parsed));
    }

    pub(crate) fn remove(&mut self, name: &str) -> Option<String> {
        self.labels.remove(name).map(|(value, _)| value.into_owned())
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&str, &str) -> bool) {
        self.labels.retain(|name, (value, _)| keep(name, value));
    }

    /// Adds what a parser found. It never replaces a label, and of two values the first stays.
    pub(crate) fn extract(&mut self, mut name: String, value: String) {
        if value.is_empty() || name.is_empty() {
            return;
        }
        if self.labels.get(name.as_str()).is_some_and(|(_, origin)| *origin != Origin::Parsed) {
            name.push_str(COLLISION_SUFFIX);
        }
        self.labels.entry(name.into()).or_insert((value.into(), Origin::Parsed));
    }

    /// The first failure is the one reported.
    pub(crate) fn fail(&mut self, kind: &str, details: String) {
        if self.get(ERROR_LABEL).is_empty() {
            self.set(ERROR_LABEL, kind.to_owned());
            self.set(ERROR_DETAILS_LABEL, details);
        }
    }

    pub(crate) fn labels(&self, keep: impl Fn(&str, Origin) -> bool) -> Labels {
        let kept = self.iter().filter(|(name, _, origin)| keep(name, *origin));
        Labels::new(kept.map(|(name, value, _)| (name, value)))
    }

    pub fn into_line(self) -> Line {
        Line {
            time_ns: self.time_ns,
            stream: self.labels(|_, origin| origin == Origin::Stream),
            metadata: self.labels(|_, origin| origin == Origin::Metadata),
            parsed: self.labels(|_, origin| origin == Origin::Parsed),
            text: self.line.into_owned(),
        }
    }
}
