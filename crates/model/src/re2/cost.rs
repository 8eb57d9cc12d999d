//! Compiling an expression cannot be cancelled, and a few characters can take megabytes. So its cost is estimated first,
//! and charged to the query or file that it is in.

use std::cell::Cell;

use regex_syntax::ast::{self, Ast, ClassSet, ClassSetItem, Flag, RepetitionKind, RepetitionRange};

pub const QUERY_BUDGET_BYTES: usize = 64 << 20;
/// What one expression may cost: this much, and more for each byte of its text, so that a long list of names fits.
const BASE_LIMIT_BYTES: usize = 8 << 20;
const LIMIT_BYTES_PER_BYTE: usize = 512;

// What the `regex` crate takes for each part, rounded up.
const EXPRESSION: usize = 8 << 10;
const STATE: usize = 64;
const ANY_CHARACTER: usize = 1280;
const UNICODE_CLASS: usize = 48 << 10;
/// Ignoring case visits each character of a class, which takes as long as compiling this much.
const FOLDING_ALL: usize = 512 << 10;

thread_local! {
    /// The budget and what is left of it. Parsing stays on its thread, and serde gives no place to pass one.
    static BUDGET: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
}

/// Has the expressions that `parse` compiles share `bytes`. Within another such call, they share that one's.
pub fn within_budget<T>(bytes: usize, parse: impl FnOnce() -> T) -> T {
    struct Close;

    impl Drop for Close {
        fn drop(&mut self) {
            BUDGET.set(None);
        }
    }

    let _close = BUDGET.get().is_none().then(|| {
        BUDGET.set(Some((bytes, bytes)));
        Close
    });
    parse()
}

pub(super) fn charge(translated: &str) -> Result<(), String> {
    let tree = ast::parse::Parser::new().parse(translated).map_err(|e| e.kind().to_string())?;
    let cost = Tally::cost_of(&tree);
    if cost > QUERY_BUDGET_BYTES.min(BASE_LIMIT_BYTES + LIMIT_BYTES_PER_BYTE * translated.len()) {
        return Err("it is too large: use fewer groups, repetitions and Unicode classes".to_owned());
    }
    if let Some((whole, left)) = BUDGET.get() {
        let left = left.checked_sub(cost).ok_or_else(|| {
            format!(
                "with the expressions before it, it takes over {} MiB: use fewer or simpler ones",
                whole >> 20
            )
        })?;
        BUDGET.set(Some((whole, left)));
    }
    Ok(())
}

#[derive(Default)]
struct Tally {
    groups: usize,
    ignores_case: bool,
    folding: usize,
}

impl Tally {
    fn cost_of(tree: &Ast) -> usize {
        let mut tally = Self::default();
        let compiled = tally.bytes(tree);
        // A search keeps the ends of every group for each state, in two tables.
        let searching = compiled.saturating_mul(tally.groups) / 2;
        let folding = if tally.ignores_case { tally.folding } else { 0 };
        compiled.saturating_add(searching).saturating_add(folding + EXPRESSION)
    }

    /// The parser has bounded the depth.
    fn bytes(&mut self, tree: &Ast) -> usize {
        match tree {
            Ast::Empty(_) | Ast::Assertion(_) => STATE,
            Ast::Flags(set) => self.flags(&set.flags),
            Ast::Literal(literal) => STATE * literal.c.len_utf8(),
            Ast::Dot(_) => ANY_CHARACTER,
            Ast::ClassUnicode(_) | Ast::ClassPerl(_) => self.wide(UNICODE_CLASS),
            Ast::ClassBracketed(class) => {
                self.set(&class.kind) + if class.negated { ANY_CHARACTER } else { STATE }
            }
            Ast::Repetition(repetition) => {
                use RepetitionRange::{AtLeast, Bounded, Exactly};
                let copies = match repetition.op.kind {
                    RepetitionKind::Range(Exactly(n) | AtLeast(n) | Bounded(_, n)) => n.max(1),
                    _ => 1,
                };
                self.bytes(&repetition.ast).saturating_add(STATE).saturating_mul(copies as usize)
            }
            Ast::Group(group) => {
                self.groups += usize::from(group.is_capturing());
                let own = group.flags().map_or(2 * STATE, |flags| self.flags(flags));
                self.bytes(&group.ast).saturating_add(own)
            }
            Ast::Alternation(choice) => self.sum(&choice.asts),
            Ast::Concat(sequence) => self.sum(&sequence.asts),
        }
    }

    fn sum(&mut self, trees: &[Ast]) -> usize {
        trees.iter().fold(0, |sum, tree| self.bytes(tree).saturating_add(sum))
    }

    fn flags(&mut self, flags: &ast::Flags) -> usize {
        self.ignores_case |= flags.flag_state(Flag::CaseInsensitive) == Some(true);
        0
    }

    fn wide(&mut self, bytes: usize) -> usize {
        self.folding += FOLDING_ALL;
        bytes
    }

    fn set(&mut self, set: &ClassSet) -> usize {
        match set {
            ClassSet::Item(item) => self.item(item),
            ClassSet::BinaryOp(both) => self.set(&both.lhs) + self.set(&both.rhs),
        }
    }

    fn item(&mut self, item: &ClassSetItem) -> usize {
        let up_to = |last: char| if last.is_ascii() { STATE / 4 } else { ANY_CHARACTER };
        match item {
            ClassSetItem::Empty(_) => 0,
            ClassSetItem::Literal(literal) => up_to(literal.c),
            ClassSetItem::Range(range) => {
                self.folding += (range.end.c as usize - range.start.c as usize) / 2;
                up_to(range.end.c)
            }
            ClassSetItem::Ascii(class) if class.negated => self.wide(ANY_CHARACTER),
            ClassSetItem::Ascii(_) => STATE,
            ClassSetItem::Unicode(_) | ClassSetItem::Perl(_) => self.wide(UNICODE_CLASS),
            ClassSetItem::Bracketed(class) => {
                self.set(&class.kind) + if class.negated { self.wide(ANY_CHARACTER) } else { 0 }
            }
            ClassSetItem::Union(union) => union.items.iter().map(|item| self.item(item)).sum(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::re2::{compile, compile_anchored, translate};

    #[test]
    fn costly_expressions_are_refused_and_a_long_list_of_names_is_not() {
        for pattern in [
            "(a*)".repeat(2000),
            r"\pL".repeat(80_000),
            format!("(?i){}", r"\p{Any}".repeat(600)),
            format!("(?i:{})", "[ -\u{10ffff}]".repeat(600)),
            format!("(?i){}", r"[a\D]".repeat(600)),
            "((a{4000000000}){4000000000}){4000000000}".to_owned(),
        ] {
            assert!(compile(&pattern).unwrap_err().contains("too large"), "{pattern:.40}");
        }
        let names: Vec<_> = (0..5000).map(|node| format!("gpu-node-{node}.acme.example")).collect();
        assert!(
            compile_anchored(&format!("({})", names.join("|"))).unwrap().is_match(&names[4999])
        );
    }

    #[test]
    fn the_estimate_covers_what_is_compiled() {
        for part in
            ["a", "é", "(?i)k", ".", r"\w", r"\S", r"[^a]", r"\pL", r"\PL", "(a|bc)*", "[а-я]"]
        {
            let pattern = translate(&format!("(?:{part}){{1,40}}"));
            let cost = Tally::cost_of(&ast::parse::Parser::new().parse(&pattern).unwrap());
            assert!(regex::RegexBuilder::new(&pattern).size_limit(cost).build().is_ok(), "{part}");
        }
    }

    #[test]
    fn expressions_share_the_outermost_budget_until_it_ends() {
        let one = || within_budget(QUERY_BUDGET_BYTES, || compile(r"\pL{8}"));
        let [first, second, third] = within_budget(1 << 20, || [one(), one(), one()]);
        assert!(first.is_ok() && second.is_ok() && third.unwrap_err().contains("over 1 MiB"));
        assert!(one().is_ok());
    }
}
