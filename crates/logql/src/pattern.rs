//! Patterns such as `<ip> - <_> "<method> <path>"`, for the `pattern` parser and the `|>` filter.

use query_lexer::is_word_char;

#[derive(Debug, Clone)]
pub struct Pattern {
    prefix: String,
    /// Each capture's name, and the literal that ends it. Only the last literal can be empty.
    captures: Vec<(String, String)>,
}

impl Pattern {
    pub(crate) fn new(text: &str) -> Result<Self, String> {
        let mut pieces = text.split('<');
        let mut prefix = pieces.next().unwrap_or_default().to_owned();
        let mut captures: Vec<(String, String)> = Vec::new();
        for piece in pieces {
            let capture = piece.split_once('>').filter(|(name, _)| {
                name.starts_with(|c: char| !c.is_numeric()) && name.chars().all(is_word_char)
            });
            let Some((name, literal)) = capture else {
                let literal = captures.last_mut().map_or(&mut prefix, |(_, literal)| literal);
                literal.extend(["<", piece]);
                continue;
            };
            if captures.last().is_some_and(|(_, literal)| literal.is_empty()) {
                return Err(format!(
                    "the pattern has no text between <{name}> and the capture before it"
                ));
            }
            captures.push((name.to_owned(), literal.to_owned()));
        }
        Ok(Self { prefix, captures })
    }

    pub(crate) fn has_names(&self) -> bool {
        self.captures.iter().any(|(name, _)| name != "_")
    }

    /// A capture whose literal never comes takes the rest of the line.
    pub(crate) fn extract(&self, line: &str) -> Vec<(String, String)> {
        let mut found = Vec::new();
        let mut rest = line.strip_prefix(&self.prefix);
        for (name, literal) in &self.captures {
            let Some(text) = rest else { break };
            let split = text.split_once(literal).filter(|_| !literal.is_empty());
            if name != "_" {
                found.push((name.clone(), split.map_or(text, |(value, _)| value).to_owned()));
            }
            rest = split.map(|(_, after)| after);
        }
        found
    }

    /// As in Loki, the leading literal may be anywhere. The rest must reach the end, with no empty capture.
    pub(crate) fn matches(&self, line: &str) -> bool {
        let Some((_, mut rest)) = line.split_once(&self.prefix) else { return false };
        for (_, literal) in &self.captures {
            if literal.is_empty() {
                return !rest.is_empty();
            }
            match rest.split_once(literal) {
                Some((value, after)) if !value.is_empty() => rest = after,
                _ => return false,
            }
        }
        rest.is_empty()
    }
}
