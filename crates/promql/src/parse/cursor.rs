//! Reads a query's text piece by piece, and refuses it once it is too deep for what recurses over it later.

use std::fmt::Display;

use promql_parser::util::unquote_string;

use crate::Error;

const MAX_NESTING: usize = 128;
/// A chain of operators is as deep a tree as nested parentheses are.
const MAX_OPERATORS: usize = 512;

#[derive(Clone)]
pub struct Cursor<'a> {
    text: &'a str,
    rest: &'a str,
    nesting: usize,
    operators: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, rest: text, nesting: 0, operators: 0 }
    }

    /// The text from the next token on, past spaces and comments.
    pub fn rest(&mut self) -> &'a str {
        loop {
            self.rest = self.rest.trim_ascii_start();
            if !self.rest.starts_with('#') {
                return self.rest;
            }
            self.rest = self.rest.trim_start_matches(|c| c != '\n' && c != '\r');
        }
    }

    pub fn peek(&mut self) -> Option<char> {
        self.rest().chars().next()
    }

    pub fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest().split_at(bytes);
        self.rest = rest;
        taken
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        if found {
            self.take(token.len());
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<(), Error> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected(&format!("{token:?}"))) }
    }

    pub fn unexpected(&mut self, expected: &str) -> Error {
        let found: String = self.rest().chars().take(20).collect();
        let found = if found.is_empty() { "the end".to_owned() } else { format!("{found:?}") };
        self.error(format!("expected {expected}, found {found}"))
    }

    /// An error at the next token.
    pub fn error(&mut self, cause: impl Display) -> Error {
        let before = &self.text[..self.text.len() - self.rest().len()];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        Error::Invalid(format!("parse error at line {line}, col {column}: {cause}"))
    }

    /// A keyword or a name.
    pub fn word(&mut self) -> &'a str {
        let rest = self.rest();
        let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != ':');
        self.take(end.unwrap_or(rest.len()))
    }

    /// A number or a duration, without the underscores that may group its digits.
    pub fn number(&mut self) -> String {
        let rest = self.rest();
        let hex = rest.starts_with("0x") || rest.starts_with("0X");
        let mut after_exponent = false;
        let end = rest.find(|c: char| {
            let inside = c.is_ascii_alphanumeric()
                || matches!(c, '.' | '_')
                || (after_exponent && matches!(c, '+' | '-'));
            after_exponent = !hex && matches!(c, 'e' | 'E');
            !inside
        });
        self.take(end.unwrap_or(rest.len())).replace('_', "")
    }

    /// The value of the quoted string that starts here.
    pub fn string(&mut self) -> Result<String, Error> {
        let mut start = self.clone();
        let quoted = self.quoted()?;
        unquote(quoted).ok_or_else(|| {
            start.error(format!(
                "the string {quoted:.80} has an unknown escape or a line break, or is not UTF-8: double each backslash, or quote with `"
            ))
        })
    }

    /// A quoted string that names a label.
    pub fn label_name(&mut self) -> Result<String, Error> {
        let quoted = self.quoted()?;
        unquote(quoted).ok_or_else(|| Error::Invalid(format!("invalid label name {quoted:.80}")))
    }

    fn quoted(&mut self) -> Result<&'a str, Error> {
        let rest = self.rest();
        let Some(quote) = self.peek().filter(|c| is_quote(*c)) else {
            return Err(self.unexpected("a quoted string"));
        };
        let mut escaped = false;
        let end = rest[1..].find(|c| {
            let closes = c == quote && !escaped;
            escaped = c == '\\' && !escaped && quote != '`';
            closes
        });
        let end = end.ok_or_else(|| self.error(format!("the string has no closing {quote}")))?;
        Ok(self.take(end + 2))
    }

    pub fn open(&mut self) -> Result<(), Error> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(Error::Invalid(format!(
                "the query is nested more than {MAX_NESTING} deep: remove some parentheses"
            )));
        }
        Ok(())
    }

    pub fn close(&mut self) {
        self.nesting = self.nesting.saturating_sub(1);
    }

    pub fn count_operator(&mut self) -> Result<(), Error> {
        self.operators += 1;
        if self.operators > MAX_OPERATORS {
            return Err(Error::Invalid(format!(
                "the query has more than {MAX_OPERATORS} operators: split it, or select by a regular expression"
            )));
        }
        Ok(())
    }
}

/// `promql-parser` 0.11 panics where a character of several bytes is escaped.
fn unquote(quoted: &str) -> Option<String> {
    let mut escaped = quoted.split(r"\\").flat_map(|part| part.split('\\').skip(1));
    if !quoted.starts_with('`') && escaped.any(|text| text.starts_with(|c: char| !c.is_ascii())) {
        return None;
    }
    unquote_string(quoted).ok()
}

pub fn is_quote(c: char) -> bool {
    matches!(c, '"' | '\'' | '`')
}
