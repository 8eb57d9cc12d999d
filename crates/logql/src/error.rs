//! Why a metric query could not be worked out from its lines. Each of these is the caller's to fix.

use model::Labels;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum EvalError {
    #[error(
        "pipeline error {kind} for series {series}: skip such lines with | __error__=\"\" after the stage that failed"
    )]
    Pipeline { kind: String, series: Labels },
    #[error(
        "the query holds more than {limit} {what}: narrow it, or aggregate with sum by (...) or | keep"
    )]
    TooMuchData { what: &'static str, limit: usize },
}
