//! Checks a parsed template, and rewrites it where `gotmpl` differs from Go as Prometheus uses it.
//!
//! Go refuses unknown functions and variables when it parses, reads a missing label as the empty text, prints large
//! floats with an exponent, and has methods on times. Calls to hidden functions supply these, and bound all text.

use gotmpl::parse::{BranchNode, CommandNode, Expr, ListNode, Node, PipeNode, Pos, SmolStr};

use super::alertmanager::{self, CALL, ESCAPE, METHODS, METHODS_WITH_ARGUMENT};
use super::functions::{self, BOUNDED, OR_EMPTY, SHOW};

const GO_FUNCTIONS: [&str; 19] = [
    "and", "call", "eq", "ge", "gt", "html", "index", "js", "le", "len", "lt", "ne", "not", "or",
    "print", "printf", "println", "slice", "urlquery",
];
/// They join their arguments, and are charged only once they return.
const JOINING_FUNCTIONS: [&str; 6] = ["html", "js", "print", "printf", "println", "urlquery"];
const MAX_JOINED: usize = 64;
const CONTEXTUAL_FUNCTIONS: [&str; 4] = ["externalURL", "now", "pathPrefix", "query"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Prometheus { is_main: bool },
    Alertmanager,
}

pub(super) fn adapt(tree: &mut ListNode, dialect: Dialect) -> Result<TemplateChecker, String> {
    let variables = vec!["$".into()];
    let mut walk = TemplateChecker { variables, dialect, contextual: false, called: Vec::new() };
    walk.list(tree).map_err(|cause| format!("template: {cause}"))?;
    Ok(walk)
}

pub(super) struct TemplateChecker {
    variables: Vec<SmolStr>,
    dialect: Dialect,
    /// It calls a function that depends on a rule's evaluation.
    pub contextual: bool,
    /// The templates that it calls.
    pub called: Vec<String>,
}

/// How much of what an action prints is the template's own markup.
enum Markup {
    None,
    /// The format of `printf "<%s|link>" .URL`.
    Format,
    All,
}

impl Markup {
    fn of(pipe: &PipeNode) -> Self {
        match (pipe.commands.len(), pipe.commands.last().map(|command| &command.args[..])) {
            (_, Some([Expr::Identifier(_, name), ..]))
                if ["safeHtml", "safeUrl"].contains(&name.as_str()) =>
            {
                Self::All
            }
            (1, Some([Expr::String(..)])) => Self::All,
            (1, Some([Expr::Identifier(_, name), Expr::String(_, format), ..]))
                if name == "printf" && format.contains('<') =>
            {
                Self::Format
            }
            _ => Self::None,
        }
    }

    fn escape(self, pipe: &mut PipeNode) {
        let escape = call(pipe.pos, ESCAPE);
        match self {
            Self::None => pipe.commands.push(escape),
            Self::Format => {
                for argument in &mut pipe.commands[0].args[2..] {
                    let command = CommandNode {
                        args: vec![escape.args[0].clone(), argument.clone()],
                        ..escape
                    };
                    *argument = Expr::Pipe(escape.pos, pipe_of(escape.pos, vec![command]));
                }
            }
            Self::All => {}
        }
    }
}

fn pipe_of(pos: Pos, commands: Vec<CommandNode>) -> PipeNode {
    PipeNode { pos, decl: Vec::new(), commands, is_assign: false }
}

/// What is left once a method has been taken from the end of its fields.
fn receiver(expr: Expr) -> Expr {
    match expr {
        Expr::Field(pos, fields) if fields.is_empty() => Expr::Dot(pos),
        Expr::Chain(_, inner, fields) if fields.is_empty() => *inner,
        other => other,
    }
}

/// Turns `.a.Method.b` into `(Method .a).b`.
fn call_last_method(expr: &mut Expr) {
    let pos = expr.pos();
    let Some(names) = fields(expr) else { return };
    let Some(at) = names.iter().rposition(|name| METHODS.contains(&name.as_str())) else { return };
    let (mut command, rest) = (call(pos, &format!("({})", names[at])), names.split_off(at + 1));
    names.pop();
    command.args.push(receiver(expr.clone()));
    *expr =
        receiver(Expr::Chain(pos, Box::new(Expr::Pipe(pos, pipe_of(pos, vec![command]))), rest));
}

fn call(pos: Pos, name: &str) -> CommandNode {
    CommandNode { pos, args: vec![Expr::Identifier(pos, name.into())] }
}

fn fields(expr: &mut Expr) -> Option<&mut Vec<SmolStr>> {
    match expr {
        Expr::Field(_, fields) | Expr::Variable(_, _, fields) | Expr::Chain(_, _, fields) => {
            Some(fields)
        }
        _ => None,
    }
}

impl TemplateChecker {
    fn list(&mut self, list: &mut ListNode) -> Result<(), String> {
        for node in &mut list.nodes {
            match node {
                Node::Action(action) => {
                    let markup =
                        (self.dialect == Dialect::Alertmanager).then(|| Markup::of(&action.pipe));
                    self.pipe(&mut action.pipe)?;
                    if action.pipe.decl.is_empty() {
                        action.pipe.commands.push(call(action.pos, SHOW));
                        markup.into_iter().for_each(|markup| markup.escape(&mut action.pipe));
                    }
                }
                Node::If(branch) | Node::With(branch) | Node::Range(branch) => {
                    self.branch(branch)?
                }
                // A few lines of them could take for ever.
                Node::Template(_) if self.dialect == (Dialect::Prometheus { is_main: false }) => {
                    return Err("a defined template cannot call another".into());
                }
                Node::Template(template) => {
                    template.pipe.iter_mut().try_for_each(|pipe| self.pipe(pipe))?;
                    self.called.push(template.name.to_string());
                    if self.dialect == Dialect::Alertmanager {
                        let pos = template.pos;
                        let nothing = CommandNode { pos, args: vec![Expr::String(pos, "".into())] };
                        let pipe = template.pipe.get_or_insert(pipe_of(pos, vec![nothing]));
                        pipe.commands.push(call(pos, CALL));
                    }
                }
                Node::List(list) => self.list(list)?,
                Node::Text(_) | Node::Define(_) | Node::Break(_) | Node::Continue(_) => {}
            }
        }
        Ok(())
    }

    fn branch(&mut self, branch: &mut BranchNode) -> Result<(), String> {
        let outside = self.variables.len();
        self.pipe(&mut branch.pipe)?;
        self.list(&mut branch.body)?;
        branch.else_body.iter_mut().try_for_each(|list| self.list(list))?;
        self.variables.truncate(outside);
        Ok(())
    }

    fn pipe(&mut self, pipe: &mut PipeNode) -> Result<(), String> {
        for mut command in std::mem::take(&mut pipe.commands) {
            let pos = command.pos;
            if let [Expr::Identifier(_, name), rest @ ..] = &command.args[..]
                && JOINING_FUNCTIONS.contains(&name.as_str())
                && rest.len() > MAX_JOINED
            {
                return Err(format!("{name} takes at most {MAX_JOINED} arguments"));
            }
            let method = command.args.first_mut().and_then(fields).and_then(|fields| {
                fields.pop_if(|last| {
                    last == "Format"
                        || METHODS_WITH_ARGUMENT.contains(&last.as_str())
                            && self.dialect == Dialect::Alertmanager
                })
            });
            let has_arguments = command.args.len() > 1;
            if method.is_some() {
                command.args[0] = receiver(command.args[0].clone());
            } else if self.dialect == Dialect::Alertmanager
                && let Some(name) =
                    command.args.first_mut().and_then(fields).and_then(|fields| fields.last())
                && has_arguments
            {
                return Err(format!("the method {name} is not supported"));
            }
            command.args.iter_mut().try_for_each(|expr| self.expr(expr))?;
            if let Some(method) = method {
                command.args.insert(0, Expr::Identifier(pos, format!("({method})").into()));
            }
            let calls = matches!(command.args.first(), Some(Expr::Identifier(..)));
            pipe.commands.push(command);
            pipe.commands.extend(calls.then(|| call(pos, BOUNDED)));
        }
        if pipe.is_assign {
            return pipe.decl.iter().try_for_each(|name| self.variable(name));
        }
        self.variables.extend(pipe.decl.iter().cloned());
        Ok(())
    }

    fn expr(&mut self, expr: &mut Expr) -> Result<(), String> {
        let is_notification = self.dialect == Dialect::Alertmanager;
        if is_notification {
            call_last_method(expr);
        }
        match expr {
            Expr::Identifier(_, name)
                if is_notification
                    && (["now", "since"].contains(&name.as_str())
                        || alertmanager::FUNCTIONS.iter().any(|(known, _)| name == known)) => {}
            Expr::Identifier(_, name)
                if !is_notification && CONTEXTUAL_FUNCTIONS.contains(&name.as_str()) =>
            {
                self.contextual = true
            }
            Expr::Identifier(_, name)
                if !GO_FUNCTIONS.contains(&name.as_str()) && !functions::exists(name) =>
            {
                return Err(format!("function {name:?} not defined"));
            }
            Expr::Variable(_, name, _) => self.variable(name)?,
            Expr::Pipe(_, pipe) => self.pipe(pipe)?,
            Expr::Chain(_, inner, _) => self.expr(inner)?,
            _ => {}
        }
        if fields(expr).is_some_and(|fields| !fields.is_empty()) {
            let pos = expr.pos();
            let commands = vec![CommandNode { pos, args: vec![expr.clone()] }, call(pos, OR_EMPTY)];
            *expr = Expr::Pipe(pos, pipe_of(pos, commands));
        }
        Ok(())
    }

    fn variable(&self, name: &SmolStr) -> Result<(), String> {
        if self.variables.contains(name) {
            Ok(())
        } else {
            Err(format!("undefined variable {name:?}"))
        }
    }
}
