//! What the parsers of LogQL and TraceQL share: words, strings, numbers, comparisons and limits on a query's size.

mod comparison;
mod error;
mod scanner;

pub use comparison::Comparison;
pub use error::ParseError;
pub use scanner::{Scanner, is_word_char, unquote};
