//! Takes fields out of a map one by one, so that those which are left over can all be named.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use crate::Period;

pub(super) struct Reader<'a> {
    files: &'a BTreeMap<String, String>,
    pub named_files: BTreeSet<String>,
    /// What keeps the file from being applied.
    pub problems: Vec<String>,
    /// What is left out, and does not change who is paged.
    pub warnings: Vec<String>,
}

impl<'a> Reader<'a> {
    pub fn new(files: &'a BTreeMap<String, String>) -> Self {
        Self { files, named_files: BTreeSet::new(), problems: Vec::new(), warnings: Vec::new() }
    }

    pub fn file(&mut self, path: &str) -> Option<String> {
        self.named_files.insert(path.to_owned());
        self.files.get(path).cloned()
    }

    pub fn ok<T>(&mut self, path: &str, read: Result<T, String>) -> Option<T> {
        read.map_err(|cause| self.problems.push(format!("{path}: {cause}"))).ok()
    }

    pub fn period(&mut self, path: &str, text: Option<String>) -> Option<Period> {
        self.ok(path, text?.parse())
    }

    pub fn check_unique<'n>(&mut self, what: &str, names: impl Iterator<Item = &'n String>) {
        let mut seen = BTreeSet::new();
        let repeated = names.filter(|name| !seen.insert(*name));
        self.problems
            .extend(repeated.map(|name| format!("two would be the {what} {name:?}: rename one")));
    }
}

pub(super) struct Section {
    pub path: String,
    fields: Map<String, Value>,
}

impl Section {
    pub fn new(path: &str, mut fields: Map<String, Value>) -> Self {
        fields.retain(|_, value| !value.is_null());
        Self { path: path.to_owned(), fields }
    }

    pub fn path_of(&self, name: &str) -> String {
        if self.path.is_empty() { name.to_owned() } else { format!("{}.{name}", self.path) }
    }

    pub fn take(&mut self, name: &str) -> Option<Value> {
        self.fields.remove(name)
    }

    fn expect<T>(
        &mut self,
        reader: &mut Reader,
        name: &str,
        kind: &str,
        read: impl FnOnce(Value) -> Option<T>,
    ) -> Option<T> {
        let value = read(self.take(name)?);
        reader.ok(&self.path_of(name), value.ok_or_else(|| format!("it must be {kind}")))
    }

    pub fn text(&mut self, reader: &mut Reader, name: &str) -> Option<String> {
        let text = self.expect(reader, name, "text", |value| match value {
            Value::String(text) => Some(text),
            Value::Number(number) => number.as_u64().map(|number| number.to_string()),
            _ => None,
        });
        text.filter(|text| !text.is_empty())
    }

    /// Given as `name`, or in the file that `name_file` names.
    pub fn secret(&mut self, reader: &mut Reader, name: &str) -> Option<String> {
        let (inline, field) = (self.text(reader, name), format!("{name}_file"));
        let Some(path) = self.text(reader, &field) else { return inline };
        let missing = || {
            format!(
                "cannot read {path}: run `fleetwatch route apply` where it is, or give {name} itself"
            )
        };
        let text = reader.file(&path).map(|text| text.trim().to_owned()).ok_or_else(missing);
        // A stand-in, so that the field is not also reported as missing.
        reader.ok(&self.path_of(&field), text).or(Some("https://unread.invalid".into()))
    }

    pub fn flag(&mut self, reader: &mut Reader, name: &str) -> Option<bool> {
        self.expect(reader, name, "true or false", |value| value.as_bool())
    }

    pub fn section(&mut self, reader: &mut Reader, name: &str) -> Option<Self> {
        let fields =
            self.expect(reader, name, "a map", |value| serde_json::from_value(value).ok())?;
        Some(Self::new(&self.path_of(name), fields))
    }

    pub fn sections(&mut self, reader: &mut Reader, name: &str) -> Vec<Self> {
        let all: Option<Vec<_>> =
            self.expect(reader, name, "a list of maps", |value| serde_json::from_value(value).ok());
        let all = all.into_iter().flatten().enumerate();
        all.map(|(at, fields)| Self::new(&format!("{}[{at}]", self.path_of(name)), fields))
            .collect()
    }

    pub fn ignore(&mut self, reader: &mut Reader, names: &[&str], why: &str) {
        for name in names {
            if self.take(name).is_some() {
                reader.warnings.push(format!("{} is ignored: {why}", self.path_of(name)));
            }
        }
    }

    pub fn refuse(
        &mut self,
        reader: &mut Reader,
        is_meant: impl Fn(&str) -> bool,
        way_round: &str,
    ) {
        for name in Vec::from_iter(self.fields.keys().filter(|name| is_meant(name)).cloned()) {
            self.take(&name);
            reader.problems.push(format!("{} is not supported: {way_round}", self.path_of(&name)));
        }
    }

    /// Leaves out, without a word, what only the refused kinds of receiver use.
    pub fn discard(&mut self, is_meant: impl Fn(&str) -> bool) {
        self.fields.retain(|name, _| !is_meant(name));
    }

    pub fn finish(self, reader: &mut Reader) {
        let unknown = self.fields.keys().map(|name| self.path_of(name));
        reader.problems.extend(
            unknown.map(|path| {
                format!("{path} is not a known field: check its spelling, or remove it")
            }),
        );
    }
}
