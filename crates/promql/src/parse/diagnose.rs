//! Says where a refused query is wrong. `promql-parser` gives no place, and for bad syntax no cause either.
//!
//! It walks the grammar to the first token that does not fit. If all do, the fault is one of types, and lies in the
//! innermost part that is refused in the same words. The text has passed `prepare`, which bounds the recursion.

use super::cursor::{Cursor, is_quote};
use super::prepare::Prepared;
use super::{UNPLACED, read, span};
use crate::Error;

/// Of all the parts that are read again. Past it, the error points at the start.
const MAX_REREAD_BYTES: usize = 1 << 20;
const POWER: u8 = 6;
/// With how tightly each binds. One comes before those that it starts with.
#[rustfmt::skip]
const OPERATORS: [(&str, u8); 16] = [
    ("or", 1), ("and", 2), ("unless", 2), ("==", 3), ("!=", 3), ("<=", 3), (">=", 3), ("<", 3), (">", 3),
    ("+", 4), ("-", 4), ("*", 5), ("/", 5), ("%", 5), ("atan2", 5), ("^", POWER),
];
#[rustfmt::skip]
const AGGREGATIONS: [&str; 14] = [
    "sum", "avg", "min", "max", "count", "group", "stddev", "stdvar", "quantile", "topk", "bottomk", "count_values",
    "limitk", "limit_ratio",
];
/// Keywords that cannot name a metric.
const RESERVED: [&str; 6] = ["bool", "on", "ignoring", "group_left", "group_right", "atan2"];
const OPERAND: &str = "a metric, a selector, a number, a function or \"(\"";
/// The library's words, and those of Prometheus's documentation.
const WORDING: [(&str, &str); 10] = [
    ("invalid promql query", "expected an expression: check its operators and modifiers"),
    ("type matrix", "type range vector"),
    ("type vector", "type instant vector"),
    ("got: ", "got "),
    ("got matrix", "got range vector"),
    ("got vector", "got instant vector"),
    ("an vector", "a vector"),
    ("matrix selector", "range selector"),
    ("with name ", ""),
    ("must use BOOL modifier", "need bool after the operator"),
];

pub fn diagnose(text: &str, refusal: &str) -> Error {
    let mut walk = Walk { cursor: Cursor::new(text), parts: Vec::new() };
    if let Err(error) = walk.whole() {
        return error;
    }
    let mut reread = 0;
    let affordable = walk.parts.into_iter().take_while(|(_, part)| {
        reread += part.len();
        reread <= MAX_REREAD_BYTES
    });
    let mut refused = affordable
        .filter(|(_, part)| matches!(read(part), Err(Error::Invalid(cause)) if cause == refusal));
    let cause = refusal.trim_start_matches(UNPLACED).to_owned();
    let cause = WORDING.iter().fold(cause, |cause, (theirs, ours)| cause.replace(theirs, ours));
    refused.next().map_or(Cursor::new(text), |(start, _)| start).error(cause)
}

struct Walk<'a> {
    cursor: Cursor<'a>,
    /// Each expression with its start, the inner ones first.
    parts: Vec<(Cursor<'a>, &'a str)>,
}

impl<'a> Walk<'a> {
    fn whole(&mut self) -> Result<(), Error> {
        self.expression(0)?;
        match self.cursor.peek() {
            Some(_) => Err(self.cursor.unexpected("an operator or the end of the query")),
            None => Ok(()),
        }
    }

    fn expression(&mut self, least: u8) -> Result<(), Error> {
        let start = self.cursor.clone();
        if self.cursor.eat("-") || self.cursor.eat("+") {
            self.expression(POWER)?;
        } else {
            self.operand()?;
            self.modifiers()?;
        }
        self.note(&start);
        while let Some((_, binds)) =
            OPERATORS.into_iter().find(|(token, binds)| *binds >= least && self.eat(token))
        {
            self.matching()?;
            self.expression(POWER.min(binds + 1))?;
            self.note(&start);
        }
        Ok(())
    }

    fn note(&mut self, start: &Cursor<'a>) {
        let mut start = start.clone();
        let text = start.rest();
        self.parts.push((start, &text[..text.len() - self.cursor.rest().len()]));
    }

    /// A symbol, or a whole keyword in either case.
    fn eat(&mut self, token: &str) -> bool {
        if !token.starts_with(char::is_alphabetic) {
            return self.cursor.eat(token);
        }
        let found = self.cursor.clone().word().eq_ignore_ascii_case(token);
        if found {
            self.cursor.word();
        }
        found
    }

    fn operand(&mut self) -> Result<(), Error> {
        match self.cursor.peek() {
            Some('0'..='9' | '.') => self.number("a number or a duration"),
            Some('a'..='z' | 'A'..='Z' | '_' | ':') => self.named(),
            Some('{') => Prepared::default().matchers(&mut self.cursor),
            Some('(') => {
                self.cursor.take(1);
                self.expression(0)?;
                self.close("an operator or \")\"")
            }
            Some(quote) if is_quote(quote) => self.cursor.string().map(drop),
            _ => Err(self.cursor.unexpected(OPERAND)),
        }
    }

    fn number(&mut self, expected: &str) -> Result<(), Error> {
        let mut start = self.cursor.clone();
        let is_numeric = matches!(self.cursor.peek(), Some('0'..='9' | '.'));
        match is_numeric && read(&self.cursor.number()).is_ok() {
            true => Ok(()),
            false => Err(start.unexpected(expected)),
        }
    }

    fn named(&mut self) -> Result<(), Error> {
        let mut start = self.cursor.clone();
        let name = self.cursor.word().to_ascii_lowercase();
        if RESERVED.contains(&name.as_str()) {
            return Err(start.unexpected(OPERAND));
        }
        let aggregates = AGGREGATIONS.contains(&name.as_str());
        if aggregates && self.grouping()? {
            return self.arguments();
        }
        match self.cursor.peek() {
            Some('(') if aggregates => self.arguments().and_then(|()| self.grouping().map(drop)),
            Some('(') => self.arguments(),
            Some('{') => Prepared::default().matchers(&mut self.cursor),
            _ => Ok(()),
        }
    }

    fn arguments(&mut self) -> Result<(), Error> {
        self.cursor.expect("(")?;
        let mut more = self.cursor.peek() != Some(')');
        while more {
            self.expression(0)?;
            more = self.cursor.eat(",");
        }
        self.close("an operator, \",\" or \")\"")
    }

    fn close(&mut self, expected: &str) -> Result<(), Error> {
        if self.cursor.eat(")") { Ok(()) } else { Err(self.cursor.unexpected(expected)) }
    }

    /// Says whether there was one.
    fn grouping(&mut self) -> Result<bool, Error> {
        let found = self.eat("by") || self.eat("without");
        if found {
            self.labels()?;
        }
        Ok(found)
    }

    fn labels(&mut self) -> Result<(), Error> {
        self.cursor.expect("(")?;
        while !self.cursor.eat(")") {
            match self.cursor.peek() {
                Some('a'..='z' | 'A'..='Z' | '_') => _ = self.cursor.word(),
                Some(quote) if is_quote(quote) => _ = self.cursor.label_name()?,
                _ => return Err(self.cursor.unexpected("a label name or \")\"")),
            }
            if !self.cursor.eat(",") {
                return self.close("\",\" or \")\"");
            }
        }
        Ok(())
    }

    /// What may follow an operator.
    fn matching(&mut self) -> Result<(), Error> {
        self.eat("bool");
        if self.eat("on") || self.eat("ignoring") {
            self.labels()?;
            let has_side = self.eat("group_left") || self.eat("group_right");
            if has_side && self.cursor.peek() == Some('(') {
                self.labels()?;
            }
        }
        Ok(())
    }

    /// What may follow an operand.
    fn modifiers(&mut self) -> Result<(), Error> {
        loop {
            if self.cursor.peek() == Some('[') {
                Prepared::default().brackets(&mut self.cursor)?;
            } else if self.eat("offset") {
                span::offset(&mut self.cursor)?;
            } else if !self.eat("@") {
                return Ok(());
            } else if self.eat("start") || self.eat("end") {
                self.cursor.expect("(")?;
                self.cursor.expect(")")?;
            } else {
                let _signed = self.eat("-") || self.eat("+");
                self.number("a time in seconds, start() or end()")?;
            }
        }
    }
}
