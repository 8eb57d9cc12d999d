//! Checks a parsed template, and rewrites it where `gotmpl` differs from Go as Prometheus uses it.
//!
//! Go refuses unknown functions and variables when it parses, reads a missing label as the empty text, prints large
//! floats with an exponent, and has methods on times. Calls to hidden functions supply these, and bound all text.

use gotmpl::parse::{BranchNode, CommandNode, Expr, ListNode, Node, PipeNode, Pos, SmolStr};

use super::functions::{self, BOUNDED, FORMAT_TIME, OR_EMPTY, SHOW};

const GO_FUNCTIONS: [&str; 19] = [
    "and", "call", "eq", "ge", "gt", "html", "index", "js", "le", "len", "lt", "ne", "not", "or",
    "print", "printf", "println", "slice", "urlquery",
];
/// They join their arguments, and are charged only once they return.
const JOINING_FUNCTIONS: [&str; 6] = ["html", "js", "print", "printf", "println", "urlquery"];
const MAX_JOINED: usize = 64;
const CONTEXTUAL_FUNCTIONS: [&str; 4] = ["externalURL", "now", "pathPrefix", "query"];

/// Whether the tree calls a function that depends on the evaluation.
pub(super) fn adapt(tree: &mut ListNode, is_main: bool) -> Result<bool, String> {
    let mut walk = TemplateChecker { variables: vec!["$".into()], is_main, contextual: false };
    walk.list(tree)?;
    Ok(walk.contextual)
}

struct TemplateChecker {
    variables: Vec<SmolStr>,
    is_main: bool,
    contextual: bool,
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
                    self.pipe(&mut action.pipe)?;
                    if action.pipe.decl.is_empty() {
                        action.pipe.commands.push(call(action.pos, SHOW));
                    }
                }
                Node::If(branch) | Node::With(branch) | Node::Range(branch) => {
                    self.branch(branch)?
                }
                // A few lines of them could take for ever.
                Node::Template(_) if !self.is_main => {
                    return Err("a defined template cannot call another".into());
                }
                Node::Template(template) => {
                    template.pipe.iter_mut().try_for_each(|pipe| self.pipe(pipe))?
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
            let method = command
                .args
                .first_mut()
                .and_then(fields)
                .and_then(|fields| fields.pop_if(|last| last == "Format"));
            command.args.iter_mut().try_for_each(|expr| self.expr(expr))?;
            if method.is_some() {
                command.args.insert(0, Expr::Identifier(pos, FORMAT_TIME.into()));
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
        match expr {
            Expr::Identifier(_, name) if CONTEXTUAL_FUNCTIONS.contains(&name.as_str()) => {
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
            *expr = Expr::Pipe(pos, PipeNode { pos, decl: Vec::new(), commands, is_assign: false });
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
