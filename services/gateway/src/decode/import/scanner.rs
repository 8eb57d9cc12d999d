//! Steps through a line. No JSON parser would do: vmctl prints strings and floats as Go does.

use std::borrow::Cow;

use crate::refusal::Refusal;

pub struct Scanner<'a>(pub &'a [u8]);

#[derive(Clone, Copy, PartialEq)]
pub enum Escapes {
    JsonOrGo,
    /// Only `\\`, `\"` and `\n`. Any other backslash stands for itself.
    Exposition,
}

pub fn expected(what: &str) -> Refusal {
    Refusal::malformed("a line is not valid", format!("expected {what}"))
}

impl<'a> Scanner<'a> {
    /// The next byte that is no space.
    pub fn peek(&mut self) -> Option<u8> {
        self.0 = self.0.trim_ascii_start();
        self.0.first().copied()
    }

    pub fn eat(&mut self, byte: u8) -> bool {
        self.peek() == Some(byte) && self.0.split_off_first().is_some()
    }

    pub fn require(&mut self, byte: u8) -> Result<(), Refusal> {
        if self.eat(byte) { Ok(()) } else { Err(expected(&format!("`{}`", char::from(byte)))) }
    }

    /// Up to the next space or punctuation.
    pub fn word(&mut self) -> &'a [u8] {
        self.peek();
        let ends = |byte: &u8| byte.is_ascii_whitespace() || b"{}[],=\"".contains(byte);
        let word;
        (word, self.0) = self.0.split_at(self.0.iter().position(ends).unwrap_or(self.0.len()));
        word
    }

    /// Calls `item` for each item between braces. A comma may follow the last.
    pub fn braces(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        self.require(b'{')?;
        while !self.eat(b'}') {
            item(self)?;
            if !self.eat(b',') {
                return self.require(b'}');
            }
        }
        Ok(())
    }

    /// A JSON value, unparsed.
    pub fn value(&mut self) -> Result<&'a [u8], Refusal> {
        self.peek();
        let (start, mut depth) = (self.0, 0usize);
        loop {
            let next = self.0.iter().position(|byte| {
                matches!(byte, b'"' | b'[' | b']' | b'{' | b'}') || depth == 0 && *byte == b','
            });
            self.0 = &self.0[next.ok_or_else(|| expected("more: it is cut short"))?..];
            match self.0[0] {
                b'"' => {
                    self.raw_string()?;
                    continue;
                }
                b'[' | b'{' => depth += 1,
                _ if depth == 0 => {
                    return Ok(start[..start.len() - self.0.len()].trim_ascii_end());
                }
                _ => depth -= 1,
            }
            self.0 = &self.0[1..];
        }
    }

    fn raw_string(&mut self) -> Result<&'a [u8], Refusal> {
        self.require(b'"')?;
        let mut length = 0;
        loop {
            match self.0.get(length).ok_or_else(|| expected("the end of a string"))? {
                b'"' => break,
                b'\\' => length += 2,
                _ => length += 1,
            }
        }
        let text = &self.0[..length];
        self.0 = &self.0[length + 1..];
        Ok(text)
    }

    pub fn string(&mut self, escapes: Escapes) -> Result<Cow<'a, [u8]>, Refusal> {
        let mut rest = self.raw_string()?;
        if !rest.contains(&b'\\') {
            return Ok(rest.into());
        }
        let mut plain = Vec::with_capacity(rest.len());
        while let Some(&byte) = rest.split_off_first() {
            match (byte, rest.first()) {
                (b'\\', _) if escapes == Escapes::JsonOrGo => unescape(&mut rest, &mut plain)
                    .ok_or_else(|| expected("a known escape after `\\`"))?,
                (b'\\', Some(&escaped @ (b'\\' | b'"' | b'n'))) => {
                    plain.push(if escaped == b'n' { b'\n' } else { escaped });
                    rest = &rest[1..];
                }
                _ => plain.push(byte),
            }
        }
        Ok(plain.into())
    }
}

fn hex(rest: &mut &[u8], digits: usize) -> Option<u32> {
    let mut digits = rest.split_off(..digits)?.iter();
    digits.try_fold(0, |value, digit| Some(value << 4 | char::from(*digit).to_digit(16)?))
}

/// Reads what follows a backslash.
fn unescape(rest: &mut &[u8], plain: &mut Vec<u8>) -> Option<()> {
    let code = match *rest.split_off_first()? {
        same @ (b'"' | b'\\' | b'/' | b'\'') => same.into(),
        letter @ (b'a' | b'b' | b't' | b'n' | b'v' | b'f' | b'r') => {
            7 + b"abtnvfr".iter().position(|known| *known == letter)? as u32
        }
        b'x' => {
            plain.push(hex(rest, 2)? as u8);
            return Some(());
        }
        b'U' => hex(rest, 8)?,
        b'u' => {
            let first = hex(rest, 4)?;
            let mut after = rest.strip_prefix(b"\\u").unwrap_or_default();
            match (first, hex(&mut after, 4)) {
                (0xd800..0xdc00, Some(second @ 0xdc00..0xe000)) => {
                    *rest = after;
                    0x10000 + ((first - 0xd800) << 10) + (second - 0xdc00)
                }
                _ => first,
            }
        }
        _ => return None,
    };
    match char::from_u32(code) {
        Some(character) => plain.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        // Half of a surrogate pair is repaired and counted, as other invalid UTF-8 is.
        None => plain.push(0xff),
    }
    Some(())
}
