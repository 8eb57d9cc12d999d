//! Alertmanager's notification templates: files of definitions, and the fields of a message that call them.

use std::collections::BTreeSet;

use gotmpl::Value;
use gotmpl::parse::ListNode;

use crate::adapt::{self, Dialect};
use crate::{LimitedWriter, MAIN, alertmanager, assemble, budget, parse_trees, text, times};

/// An email's HTML is the longest.
const MAX_OUTPUT_BYTES: usize = 128 << 10;

#[derive(Clone)]
pub struct NotificationTemplates {
    template: gotmpl::Template,
    defined: BTreeSet<String>,
    called: BTreeSet<String>,
}

impl NotificationTemplates {
    pub fn new(now_ms: i64) -> Self {
        let mut template = assemble(Vec::new());
        for &(name, function) in alertmanager::FUNCTIONS {
            template = template.func(name, function);
        }
        let template = template.func("now", move |_| Ok(time(now_ms))).func("since", move |args| {
            times::duration(now_ms as f64 / 1e3 - alertmanager::time_at(args, 0)?).map(text)
        });
        Self { template, defined: BTreeSet::new(), called: BTreeSet::new() }
    }

    /// Takes in a file's definitions, which replace earlier ones of the same name.
    pub fn define(&mut self, source: &str) -> Result<(), String> {
        let mut trees: Vec<(String, ListNode)> = parse_trees(source)?;
        for (_, tree) in &mut trees {
            self.called.extend(adapt::adapt(tree, Dialect::Alertmanager)?.called);
        }
        for (name, tree) in trees {
            self.template = self.template.clone().add_parse_tree(&name, tree);
            self.defined.insert(name);
        }
        Ok(())
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.defined.contains(name)
    }

    /// Those that are called somewhere and defined nowhere.
    pub fn undefined(&self) -> impl Iterator<Item = &String> {
        self.called.difference(&self.defined)
    }

    /// What an action prints passes through `escape`, unless it ends in `safeHtml` or `safeUrl`. Text past the limit is cut off.
    pub fn render(
        &self,
        source: &str,
        data: &TemplateData,
        escape: fn(&str) -> String,
    ) -> Result<String, String> {
        if !source.contains("{{") {
            return Ok(source.to_owned());
        }
        let mut own = self.clone();
        own.define(source)?;
        let template = own.template.func(alertmanager::ESCAPE, move |args| {
            Ok(match crate::functions::at(args, 0)? {
                value @ (Value::String(_) | Value::List(_) | Value::Map(_)) => {
                    text(escape(&value.to_string()))
                }
                other => other.clone(),
            })
        });
        budget::reset();
        let mut output = LimitedWriter(String::new(), MAX_OUTPUT_BYTES);
        match template.execute_template_fmt(&mut output, MAIN, &data.0) {
            Ok(()) | Err(gotmpl::TemplateError::Write) => Ok(output.0),
            Err(error) => Err(error.to_string()),
        }
    }
}

pub struct TemplateData(Value);

impl TemplateData {
    /// [`printed_time`] makes its times.
    pub fn new(json: &serde_json::Value) -> Self {
        use serde_json::Value as Json;
        Self(match json {
            Json::String(own) => text(own),
            Json::Array(items) => Value::List(items.iter().map(|item| Self::new(item).0).collect()),
            Json::Object(fields) => {
                let fields =
                    fields.iter().map(|(name, value)| (name.as_str().into(), Self::new(value).0));
                Value::Map(std::sync::Arc::new(fields.collect()))
            }
            other => other.as_i64().map_or(Value::Nil, Value::Int),
        })
    }
}

/// As Go prints a time, which is how templates hold one.
pub fn printed_time(time_ms: i64) -> String {
    times::time(time_ms as f64 / 1e3).unwrap_or_default()
}

fn time(time_ms: i64) -> Value {
    text(printed_time(time_ms))
}
