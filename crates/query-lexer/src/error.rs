//! Why a query was refused. Each of these is the caller's to fix.

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum ParseError {
    #[error("parse error at line {line}, col {column}: {cause}")]
    Syntax { line: usize, column: usize, cause: String },
    #[error("{0} is not supported")]
    Unsupported(String),
    #[error("the query has more than {limit} {what}: simplify it")]
    TooComplex { what: &'static str, limit: usize },
}
