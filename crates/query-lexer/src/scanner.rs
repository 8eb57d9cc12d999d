//! Reads a query's text piece by piece, within the limits on its size.

use std::str::Chars;

use model::re2;
use regex::Regex;

use crate::ParseError;

const MAX_QUERY_BYTES: usize = 64 << 10;
const MAX_NESTING: usize = 32;
/// Also bounds the depth of a chain of operators, which nests without parentheses.
const MAX_TERMS: usize = 256;
/// ClickHouse runs them too.
const MAX_REGEXES: usize = 64;

pub struct Scanner<'a> {
    text: &'a str,
    /// Never starts with a space or a comment.
    rest: &'a str,
    nesting: usize,
    terms: usize,
    regexes: usize,
}

pub fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn at_most(count: usize, limit: usize, what: &'static str) -> Result<(), ParseError> {
    if count > limit { Err(ParseError::TooComplex { what, limit }) } else { Ok(()) }
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Result<Self, ParseError> {
        at_most(text.len(), MAX_QUERY_BYTES, "bytes")?;
        let mut scanner = Self { text, rest: text, nesting: 0, terms: 0, regexes: 0 };
        scanner.advance(0);
        Ok(scanner)
    }

    /// Reads all of a query, whose regular expressions share a budget.
    pub fn whole<T>(
        text: &'a str,
        read: impl FnOnce(&mut Self) -> Result<T, ParseError>,
    ) -> Result<T, ParseError> {
        let mut scanner = Self::new(text)?;
        let query = re2::within_budget(re2::QUERY_BUDGET_BYTES, || read(&mut scanner))?;
        scanner.finish().map(|()| query)
    }

    pub fn advance(&mut self, bytes: usize) {
        self.rest = &self.rest[bytes..];
        loop {
            self.rest =
                self.rest.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
            let end = match self.rest.as_bytes() {
                [b'#', ..] | [b'/', b'/', ..] => "\n",
                [b'/', b'*', ..] => "*/",
                _ => return,
            };
            self.rest = self.rest.split_once(end).map_or("", |(_, after)| after);
        }
    }

    pub fn rest(&self) -> &'a str {
        self.rest
    }

    /// Goes back to where [`Scanner::rest`] was.
    pub fn rewind(&mut self, rest: &'a str) {
        self.rest = rest;
    }

    pub fn error(&self, cause: impl ToString) -> ParseError {
        let before = &self.text[..self.text.len() - self.rest.len()];
        ParseError::Syntax {
            line: before.matches('\n').count() + 1,
            column: before.chars().rev().take_while(|c| *c != '\n').count() + 1,
            cause: cause.to_string(),
        }
    }

    pub fn expected(&self, what: &str) -> ParseError {
        match self.rest.split_whitespace().next() {
            Some(found) => self.error(format!("expected {what}, found {found:.24}")),
            None => self.error(format!("expected {what}, but the query ends")),
        }
    }

    pub fn finish(&self) -> Result<(), ParseError> {
        if self.rest.is_empty() { Ok(()) } else { Err(self.expected("the end of the query")) }
    }

    pub fn at(&self, symbol: &str) -> bool {
        self.rest.starts_with(symbol)
    }

    pub fn eat(&mut self, symbol: &str) -> bool {
        let found = self.at(symbol);
        if found {
            self.advance(symbol.len());
        }
        found
    }

    pub fn expect(&mut self, symbol: &str) -> Result<(), ParseError> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(symbol)) }
    }

    /// List a symbol before those that it starts with.
    pub fn eat_one_of<T: Copy>(&mut self, symbols: &[(&str, T)]) -> Option<T> {
        symbols.iter().find(|(symbol, _)| self.eat(symbol)).map(|(_, meaning)| *meaning)
    }

    pub fn peek_while(&self, keep: impl Fn(char) -> bool) -> &'a str {
        self.rest.split(|c| !keep(c)).next().unwrap_or_default()
    }

    /// Empty unless a word comes next.
    pub fn peek_word(&self) -> &'a str {
        if self.rest.starts_with(char::is_numeric) { "" } else { self.peek_while(is_word_char) }
    }

    pub fn word(&mut self, what: &str) -> Result<&'a str, ParseError> {
        let word = self.peek_word();
        if word.is_empty() {
            return Err(self.expected(what));
        }
        self.advance(word.len());
        Ok(word)
    }

    pub fn eat_keyword(&mut self, keyword: &str) -> bool {
        let found = self.peek_word().eq_ignore_ascii_case(keyword);
        if found {
            self.advance(keyword.len());
        }
        found
    }

    /// Reads a number with its sign and units, such as `-1.5e-3`, `1h30m` or `10KiB`.
    pub fn quantity<T>(
        &mut self,
        what: &str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T, ParseError> {
        let mut previous = 'e';
        let end = self.rest.find(|c: char| {
            let sign = matches!(c, '+' | '-') && matches!(previous, 'e' | 'E');
            previous = c;
            !(c.is_alphanumeric() || c == '.' || sign)
        });
        let text = &self.rest[..end.unwrap_or(self.rest.len())];
        let value = read(text).ok_or_else(|| self.expected(what))?;
        self.advance(text.len());
        Ok(value)
    }

    pub fn at_string(&self) -> bool {
        self.rest.starts_with(['"', '`'])
    }

    pub fn string(&mut self) -> Result<String, ParseError> {
        if !self.at_string() {
            return Err(self.expected("a string in double quotes or backticks"));
        }
        let (text, after) = match self.rest.strip_prefix('`') {
            Some(raw) => raw.split_once('`').map(|(text, after)| (text.to_owned(), after)),
            None => unquote(&self.rest[1..]),
        }
        .ok_or_else(|| {
            self.error("the string is not closed or has an unknown escape: double each backslash, or use backticks")
        })?;
        self.advance(self.rest.len() - after.len());
        Ok(text)
    }

    pub fn regex(&mut self, pattern: &str) -> Result<Regex, ParseError> {
        self.count_regex()?;
        re2::compile(pattern).map_err(|cause| self.error(cause))
    }

    pub fn count_regex(&mut self) -> Result<(), ParseError> {
        self.regexes += 1;
        at_most(self.regexes, MAX_REGEXES, "regular expressions")
    }

    pub fn count_term(&mut self) -> Result<(), ParseError> {
        self.terms += 1;
        at_most(self.terms, MAX_TERMS, "matchers, stages and operands")
    }

    pub fn parenthesized<T>(
        &mut self,
        parse: impl FnOnce(&mut Self) -> Result<T, ParseError>,
    ) -> Result<T, ParseError> {
        self.expect("(")?;
        self.nesting += 1;
        at_most(self.nesting, MAX_NESTING, "levels of nesting")?;
        let value = parse(self)?;
        self.nesting -= 1;
        self.expect(")")?;
        Ok(value)
    }

    /// One or more items, with any of the separators between them.
    pub fn list<T>(
        &mut self,
        mut separator: impl FnMut(&mut Self) -> bool,
        mut item: impl FnMut(&mut Self) -> Result<T, ParseError>,
    ) -> Result<Vec<T>, ParseError> {
        let mut items = vec![item(self)?];
        while separator(self) {
            self.count_term()?;
            items.push(item(self)?);
        }
        Ok(items)
    }
}

/// Reads a Go string literal from after its opening quote. Returns its text, and what follows it.
pub fn unquote(text: &str) -> Option<(String, &str)> {
    let mut bytes = Vec::new();
    let mut chars = text.chars();
    loop {
        let c = match chars.next()? {
            '"' => return Some((String::from_utf8_lossy(&bytes).into_owned(), chars.as_str())),
            '\\' => match chars.next()? {
                'a' => '\x07',
                'b' => '\x08',
                'f' => '\x0c',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'v' => '\x0b',
                c @ ('\\' | '"' | '\'' | '/') => c,
                'u' => char::from_u32(digits(&mut chars, 4, 16)?).unwrap_or('\u{fffd}'),
                'U' => char::from_u32(digits(&mut chars, 8, 16)?)?,
                'x' => {
                    bytes.push(digits(&mut chars, 2, 16)? as u8);
                    continue;
                }
                first => {
                    bytes.push(
                        u8::try_from(first.to_digit(8)? * 64 + digits(&mut chars, 2, 8)?).ok()?,
                    );
                    continue;
                }
            },
            c => c,
        };
        bytes.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
    }
}

fn digits(chars: &mut Chars, count: usize, radix: u32) -> Option<u32> {
    (0..count).try_fold(0, |value, _| Some(value * radix + chars.next()?.to_digit(radix)?))
}
