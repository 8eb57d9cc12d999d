//! The Go templates of `line_format` and `label_format`.
//!
//! A few actions can double a string again and again, so every value that a template makes is charged to a budget.

mod functions;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use gotmpl::parse::{CommandNode, Expr, ListNode, Node, Parser, PipeNode, Pos};
use gotmpl::{TemplateError, Value};

use crate::ParseError;
use crate::entry::Entry;

const MAX_TEMPLATE_BYTES: usize = 8 << 10;
const MAX_ARGUMENTS: usize = 32;
const MAX_LOOP_TURNS: u64 = 1_000;
const NAME: &str = "format";
const CHARGE: &str = "__charge__";
const LINE: &str = "__line__";
const TIMESTAMP: &str = "__timestamp__";
const BUILT_IN: [&str; 18] = [
    "and", "eq", "ge", "gt", "html", "index", "js", "le", "len", "lt", "ne", "not", "or", "print",
    "printf", "println", "slice", "urlquery",
];

thread_local! {
    /// Template functions take no context, and a rendering stays on its thread.
    static BUDGET_BYTES: Cell<usize> = const { Cell::new(0) };
}

/// Fails if the budget lacks `bytes`. A function that multiplies its input asks before it allocates.
fn afford(bytes: usize) -> gotmpl::Result<()> {
    if bytes > BUDGET_BYTES.get() { Err(too_much()) } else { Ok(()) }
}

fn too_much() -> TemplateError {
    TemplateError::Exec("the template makes too much text".to_owned())
}

fn spend(bytes: usize) -> gotmpl::Result<()> {
    afford(bytes).map(|()| BUDGET_BYTES.set(BUDGET_BYTES.get() - bytes))
}

fn charge(arguments: &[Value]) -> gotmpl::Result<Value> {
    let value = arguments.last().cloned().unwrap_or(Value::Nil);
    spend(value.as_str().map_or(0, str::len))?;
    Ok(value)
}

struct Output(String);

impl fmt::Write for Output {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        spend(text.len()).map_err(|_| fmt::Error)?;
        self.0.push_str(text);
        Ok(())
    }
}

#[derive(Clone)]
pub(crate) struct Template {
    compiled: Arc<gotmpl::Template>,
    reads: Reads,
}

/// What a template takes from an entry.
#[derive(Debug, Clone, Default)]
struct Reads {
    names: BTreeSet<Arc<str>>,
    every_label: bool,
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.reads.fmt(f)
    }
}

impl Template {
    pub fn new(text: &str, invalid: impl FnOnce(String) -> ParseError) -> Result<Self, ParseError> {
        if text.len() > MAX_TEMPLATE_BYTES {
            return Err(ParseError::TooComplex {
                what: "bytes in a template",
                limit: MAX_TEMPLATE_BYTES,
            });
        }
        let (mut tree, _) = Parser::new(text, "{{", "}}")
            .and_then(Parser::parse)
            .map_err(|cause| invalid(format!("invalid template: {cause}")))?;
        let mut reads = Reads::default();
        reads.list(&mut tree)?;
        let compiled = gotmpl::Template::new(NAME)
            .max_range_iters(MAX_LOOP_TURNS)
            .funcs(functions::ALL.clone())
            .func(CHARGE, charge)
            .add_parse_tree(NAME, tree);
        Ok(Self { compiled: Arc::new(compiled), reads })
    }

    /// On failure, marks the entry.
    pub fn render(&self, entry: &mut Entry) -> Option<String> {
        let text = |text: &str| Value::String(text.into());
        let mut data = BTreeMap::new();
        if self.reads.every_label {
            data.extend(entry.iter().map(|(name, value, _)| (name.into(), text(value))));
        }
        data.extend(self.reads.names.iter().map(|name| {
            let value = match &**name {
                LINE => text(&entry.line),
                TIMESTAMP => text(&functions::go_time(entry.time_ns)),
                label => text(entry.get(label)),
            };
            (name.clone(), value)
        }));
        BUDGET_BYTES.set(entry.budget_bytes);
        let mut output = Output(String::new());
        let outcome =
            self.compiled.execute_template_fmt(&mut output, NAME, &Value::Map(data.into()));
        entry.budget_bytes = BUDGET_BYTES.get();
        // Only the budget makes a write fail.
        match outcome.map_err(|e| if matches!(e, TemplateError::Write) { too_much() } else { e }) {
            Ok(()) => Some(output.0),
            Err(cause) => {
                entry.fail("TemplateFormatErr", format!("{:.200}", cause.to_string()));
                None
            }
        }
    }
}

/// Each method notes what its node reads, refuses what is not supported, and makes calls pay for their results.
impl Reads {
    fn list(&mut self, list: &mut ListNode) -> Result<(), ParseError> {
        for node in &mut list.nodes {
            match node {
                Node::List(list) => self.list(list)?,
                Node::Action(action) => self.pipe(&mut action.pipe)?,
                Node::If(branch) | Node::Range(branch) | Node::With(branch) => {
                    self.pipe(&mut branch.pipe)?;
                    self.list(&mut branch.body)?;
                    branch.else_body.iter_mut().try_for_each(|body| self.list(body))?;
                }
                Node::Template(_) | Node::Define(_) => {
                    return Err(ParseError::Unsupported(
                        "the template action {{template}}".to_owned(),
                    ));
                }
                Node::Text(_) | Node::Break(_) | Node::Continue(_) => {}
            }
        }
        Ok(())
    }

    fn pipe(&mut self, pipe: &mut PipeNode) -> Result<(), ParseError> {
        for mut command in std::mem::take(&mut pipe.commands) {
            check_width(&command.args)?;
            command.args.iter_mut().try_for_each(|argument| self.expression(argument))?;
            let (pos, is_call) =
                (command.pos, matches!(command.args[..], [Expr::Identifier(..), ..]));
            pipe.commands.push(command);
            if is_call {
                pipe.commands
                    .push(CommandNode { pos, args: vec![Expr::Identifier(pos, CHARGE.into())] });
            }
        }
        Ok(())
    }

    fn expression(&mut self, expression: &mut Expr) -> Result<(), ParseError> {
        match expression {
            Expr::Identifier(pos, name) if matches!(name.as_str(), LINE | TIMESTAMP) => {
                let (pos, name): (Pos, _) = (*pos, name.clone());
                self.names.insert(name.as_str().into());
                *expression = Expr::Variable(pos, "$".into(), vec![name]);
            }
            Expr::Identifier(_, name) => {
                if !BUILT_IN.contains(&name.as_str()) && !functions::ALL.contains_key(name.as_str())
                {
                    return Err(ParseError::Unsupported(format!("the template function {name}")));
                }
            }
            Expr::Field(_, path) | Expr::Variable(_, _, path) => match path.first() {
                Some(name) => self.names.extend([name.as_str().into()]),
                None => self.every_label = true,
            },
            Expr::Dot(_) => self.every_label = true,
            Expr::Pipe(_, pipe) => self.pipe(pipe)?,
            Expr::Chain(_, inner, _) => self.expression(inner)?,
            Expr::String(..) | Expr::Number(..) | Expr::Bool(..) | Expr::Nil(_) => {}
        }
        Ok(())
    }
}

/// A built-in function is charged only once it returns, so how often it can repeat its input is bounded here.
fn check_width(command: &[Expr]) -> Result<(), ParseError> {
    let width = match command {
        [Expr::Identifier(_, name), rest @ ..] if name == "printf" => match rest.first() {
            Some(Expr::String(_, format)) => format.matches('%').count(),
            _ => return Err(ParseError::Unsupported("printf with a computed format".to_owned())),
        },
        _ => command.len(),
    };
    if width > MAX_ARGUMENTS {
        return Err(ParseError::TooComplex {
            what: "arguments in a template call",
            limit: MAX_ARGUMENTS,
        });
    }
    Ok(())
}
