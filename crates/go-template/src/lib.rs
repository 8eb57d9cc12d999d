//! Go templates: in rules' labels and annotations as Prometheus runs them, and in notifications as Alertmanager does.

mod adapt;
mod alertmanager;
mod budget;
mod functions;
mod notification;
mod numbers;
mod printf;
mod times;

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use gotmpl::parse::{ListNode, Parser};
use gotmpl::{TemplateError, Value};
use model::Labels;
pub use notification::{NotificationTemplates, TemplateData, printed_time};

use crate::adapt::Dialect;

const VARIABLES: [(&str, &str); 4] = [
    ("$labels", "{{$labels := .Labels}}"),
    ("$externalLabels", "{{$externalLabels := .ExternalLabels}}"),
    ("$externalURL", "{{$externalURL := .ExternalURL}}"),
    ("$value", "{{$value := .Value}}"),
];
/// The name of the tree that is run. `define` is unlikely to take it.
const MAIN: &str = "\0";
/// Of a template, its result, and any text on the way.
const MAX_BYTES: usize = 16 << 10;
const MAX_LOOP_TURNS: u64 = 10_000;
const MAX_QUERIES: usize = 50;

type Samples = Vec<(Labels, f64)>;

pub struct Context<'a> {
    labels: &'a Labels,
    value: f64,
    place: &'a Labels,
    external_url: &'a str,
    time_ms: i64,
    query: &'a dyn Fn(&str) -> Result<Samples, String>,
    data: OnceCell<Value>,
}

impl<'a> Context<'a> {
    pub fn new(
        labels: &'a Labels,
        value: f64,
        place: &'a Labels,
        external_url: &'a str,
        time_ms: i64,
        query: &'a dyn Fn(&str) -> Result<Samples, String>,
    ) -> Self {
        Self { labels, value, place, external_url, time_ms, query, data: OnceCell::new() }
    }

    fn data(&self) -> &Value {
        self.data.get_or_init(|| {
            Value::from_entries([
                ("Labels".into(), label_map(self.labels)),
                ("ExternalLabels".into(), label_map(self.place)),
                ("ExternalURL".into(), text(self.external_url)),
                ("Value".into(), Value::Float(self.value)),
            ])
        })
    }
}

/// A file's templates by their text, which group labels and aliases repeat for many rules.
#[derive(Default)]
pub struct Templates(HashMap<String, Arc<Template>>);

impl Templates {
    pub fn parse(&mut self, source: &str) -> Result<Arc<Template>, String> {
        if !self.0.contains_key(source) {
            self.0.insert(source.to_owned(), Arc::new(Template::parse(source)?));
        }
        Ok(self.0[source].clone())
    }
}

pub enum Template {
    Plain(String),
    Compiled(Box<gotmpl::Template>),
    /// It calls a function that depends on the evaluation, so it is put together for each.
    Contextual(Vec<(String, ListNode)>),
}

impl Template {
    pub fn parse(source: &str) -> Result<Self, String> {
        if source.len() > MAX_BYTES {
            return Err(format!(
                "the text has {} bytes, and {MAX_BYTES} is the limit",
                source.len()
            ));
        }
        if !source.contains("{{") {
            return Ok(Self::Plain(source.to_owned()));
        }
        let used = VARIABLES.into_iter().filter(|(name, _)| source.contains(name));
        let variables: String = used.map(|(_, declaration)| declaration).collect();
        let mut trees = parse_trees(&format!("{variables}{source}"))?;
        let mut contextual = false;
        for (name, tree) in &mut trees {
            contextual |=
                adapt::adapt(tree, Dialect::Prometheus { is_main: name == MAIN })?.contextual;
        }
        Ok(if contextual {
            Self::Contextual(trees)
        } else {
            Self::Compiled(Box::new(assemble(trees)))
        })
    }

    /// As in Prometheus, a failure becomes the text, so that the alert still fires.
    pub fn expand(&self, context: &Context) -> String {
        let expanded = match self {
            Self::Plain(text) => Ok(text.clone()),
            Self::Compiled(template) => run(template, context),
            Self::Contextual(trees) => run_with_queries(trees.clone(), context),
        };
        expanded.unwrap_or_else(|cause| format!("<error expanding template: {cause}>"))
    }
}

/// The text itself, and then what it defines.
fn parse_trees(source: &str) -> Result<Vec<(String, ListNode)>, String> {
    let parsed = Parser::new(source, "{{", "}}").and_then(Parser::parse);
    let (main, defined) = parsed.map_err(|error| match error {
        TemplateError::Parse { message, .. } | TemplateError::Lex { message, .. } => {
            format!("template: {message}")
        }
        other => other.to_string(),
    })?;
    let defined = defined.into_iter().map(|define| (define.name.to_string(), define.body));
    Ok(std::iter::once((MAIN.to_owned(), main)).chain(defined).collect())
}

fn assemble(trees: Vec<(String, ListNode)>) -> gotmpl::Template {
    // Its clones share one map of functions.
    static EMPTY: LazyLock<gotmpl::Template> = LazyLock::new(|| {
        gotmpl::Template::new("").max_range_iters(MAX_LOOP_TURNS).funcs(functions::all())
    });
    trees
        .into_iter()
        .fold(EMPTY.clone(), |template, (name, tree)| template.add_parse_tree(&name, tree))
}

fn run(template: &gotmpl::Template, context: &Context) -> Result<String, String> {
    budget::reset();
    let mut output = LimitedWriter(String::new(), MAX_BYTES);
    match template.execute_template_fmt(&mut output, MAIN, context.data()) {
        Ok(()) => Ok(output.0),
        Err(TemplateError::Write) => Err(too_long().to_string()),
        Err(error) => Err(error.to_string()),
    }
}

/// A template's functions cannot borrow the samples. So an unanswered `query` ends the run, is answered here, and
/// the template runs again.
fn run_with_queries(trees: Vec<(String, ListNode)>, context: &Context) -> Result<String, String> {
    let answers = Arc::new(Mutex::new(BTreeMap::<String, Option<Value>>::new()));
    let (asked, site, seconds) =
        (answers.clone(), text(context.external_url), context.time_ms as f64 / 1e3);
    let prefix = text(
        context.external_url.splitn(4, '/').nth(3).map_or(String::new(), |path| format!("/{path}")),
    );
    let template = assemble(trees)
        .func("externalURL", move |_| Ok(site.clone()))
        .func("pathPrefix", move |_| Ok(prefix.clone()))
        .func("now", move |_| Ok(Value::Float(seconds)))
        .func("query", move |arguments| {
            let mut asked = asked.lock().unwrap_or_else(PoisonError::into_inner);
            let answer = asked.entry(functions::text_at(arguments, 0)?.to_owned()).or_default();
            answer.clone().ok_or_else(|| failure("unanswered"))
        });
    for _ in 0..=MAX_QUERIES {
        let outcome = run(&template, context);
        let mut answers = answers.lock().unwrap_or_else(PoisonError::into_inner);
        let Some((query, answer)) = answers.iter_mut().find(|(_, answer)| answer.is_none()) else {
            return outcome;
        };
        let samples = (context.query)(query)?.into_iter().map(|(labels, value)| {
            Value::from_entries([
                ("Labels".into(), label_map(&labels)),
                ("Value".into(), Value::Float(value)),
            ])
        });
        *answer = Some(Value::List(samples.collect()));
    }
    Err(format!("it runs more than {MAX_QUERIES} queries"))
}

struct LimitedWriter(String, usize);

impl fmt::Write for LimitedWriter {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > self.1 { Err(fmt::Error) } else { Ok(()) }
    }
}

fn label_map(labels: &Labels) -> Value {
    Value::Map(Arc::new(labels.iter().map(|(name, value)| (name.into(), text(value))).collect()))
}

fn text(text: impl AsRef<str>) -> Value {
    Value::String(text.as_ref().into())
}

fn failure(cause: impl fmt::Display) -> TemplateError {
    TemplateError::Exec(cause.to_string())
}

fn too_long() -> TemplateError {
    failure(format!("the text grows past {MAX_BYTES} bytes"))
}
