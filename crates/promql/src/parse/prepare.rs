//! Makes a query's text safe for `promql-parser`, which recurses without a limit, panics on huge durations, lacks
//! duration expressions, and compiles regular expressions in another dialect.
//!
//! - Each duration is read here and replaced by its place in a list: `x[5m] offset 1h` becomes `x[0] offset 1`.
//! - Each matcher becomes an equality with its operator inside the value: `a=~"b"` becomes `a="=~ b"`.

use promql_parser::util::escape_string;

use super::cursor::{Cursor, is_quote};
use super::span;
use crate::plan::Span;
use crate::{Error, parse_duration};

const MAX_QUERY_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Prepared {
    pub text: String,
    pub spans: Vec<Span>,
}

pub fn prepare(query: &str) -> Result<Prepared, Error> {
    if query.len() > MAX_QUERY_BYTES {
        return Err(Error::Invalid(format!(
            "the query has {} bytes and the limit is {MAX_QUERY_BYTES}: split it",
            query.len()
        )));
    }
    let mut cursor = Cursor::new(query);
    let mut prepared = Prepared::default();
    // A keyword that follows no operand is a name: `sum by (offset) (offset)`.
    let mut after_operand = false;
    while let Some(next) = cursor.peek() {
        after_operand = match next {
            '0'..='9' | '.' => prepared.number(&mut cursor).map(|()| true)?,
            'a'..='z' | 'A'..='Z' | '_' | ':' => prepared.word(&mut cursor, after_operand)?,
            '{' => prepared.matchers(&mut cursor).map(|()| true)?,
            '[' => prepared.brackets(&mut cursor).map(|()| true)?,
            _ if is_quote(next) => {
                let names_label = prepared.text.ends_with("count_values ( ");
                prepared.push_quoted(&if names_label {
                    cursor.label_name()?
                } else {
                    cursor.string()?
                });
                true
            }
            _ => prepared.symbol(&mut cursor, next)?,
        };
    }
    Ok(prepared)
}

impl Prepared {
    fn push(&mut self, token: &str) {
        self.text.push_str(token);
        self.text.push(' ');
    }

    fn push_quoted(&mut self, value: &str) {
        self.push(&format!("\"{}\"", escape_string(value)));
    }

    fn push_span(&mut self, span: Span) {
        self.push(&self.spans.len().to_string());
        self.spans.push(span);
    }

    fn number(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        let mut start = cursor.clone();
        let text = &cursor.number();
        if text.ends_with(['s', 'm', 'h', 'd', 'w', 'y']) && !text.contains(['x', 'X']) {
            let ms = parse_duration(text).map_err(|cause| start.error(cause))?;
            self.push(&format!("{:.3}", ms as f64 / 1e3));
        } else {
            self.push(text);
        }
        Ok(())
    }

    /// Says whether the word ends an operand.
    fn word(&mut self, cursor: &mut Cursor, after_operand: bool) -> Result<bool, Error> {
        let word = cursor.word();
        self.push(word);
        match word.to_ascii_lowercase().as_str() {
            "offset" if after_operand => self.push_span(span::offset(cursor)?),
            // Whatever came before, the library must not read a duration.
            "offset" if cursor.peek().is_some_and(|c| c.is_ascii_digit() || c == '.') => {
                return Err(cursor.unexpected("a selector before offset"));
            }
            "anchored" | "smoothed" if after_operand => {
                return Err(Error::Experimental(format!("the {word} modifier")));
            }
            "and" | "or" | "unless" | "atan2" => {
                cursor.count_operator()?;
                return Ok(!after_operand);
            }
            _ => {}
        }
        Ok(true)
    }

    /// Says whether the symbol ends an operand.
    fn symbol(&mut self, cursor: &mut Cursor, first: char) -> Result<bool, Error> {
        if cursor.eat("</") || cursor.eat(">/") {
            return Err(Error::HistogramUse("trimming with </ or >/"));
        }
        let pair =
            ["==", "!=", "<=", ">=", "=~"].iter().any(|pair| cursor.rest().starts_with(pair));
        self.push(cursor.take(if pair { 2 } else { first.len_utf8() }));
        match first {
            '(' => cursor.open()?,
            ')' => cursor.close(),
            ',' | '@' => {}
            _ => cursor.count_operator()?,
        }
        Ok(first == ')')
    }

    pub fn brackets(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        self.push(cursor.take(1));
        self.push_span(span::expression(cursor)?);
        if cursor.eat(":") {
            self.push(":");
            if cursor.peek() != Some(']') {
                self.push_span(span::expression(cursor)?);
            }
        }
        self.push("]");
        cursor.expect("]")
    }

    pub fn matchers(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        self.push(cursor.take(1));
        while !cursor.eat("}") {
            let quoted = cursor.peek().is_some_and(is_quote);
            let name = match cursor.peek() {
                Some('a'..='z' | 'A'..='Z' | '_') => cursor.word().to_owned(),
                _ if quoted => cursor.label_name()?,
                _ => return Err(cursor.unexpected("a label name or \"}\"")),
            };
            let (name, value) = match ["=~", "!~", "!=", "="].into_iter().find(|op| cursor.eat(op))
            {
                Some(op) => (name, format!("{op} {}", cursor.string()?)),
                None if quoted => (model::METRIC_NAME.to_owned(), format!("= {name}")),
                None => return Err(cursor.unexpected("=, !=, =~ or !~")),
            };
            self.push_quoted(&name);
            self.push("=");
            self.push_quoted(&value);
            if cursor.peek() != Some('}') {
                cursor.expect(",")?;
                self.push(",");
            }
        }
        self.push("}");
        Ok(())
    }
}
