//! From text to a plan: `prepare` guards and rewrites the text, `promql-parser` reads it, `lower` makes the plan.
//! If the text is refused, `diagnose` finds the place.

mod calls;
mod cursor;
mod diagnose;
mod lower;
mod prepare;
mod span;

use model::Matcher;
use model::re2::{QUERY_BUDGET_BYTES, within_budget};

use crate::Error;
use crate::plan::{Read, Root, Span, Timing, Vector};

/// Starts the errors that do not yet say where they are.
const UNPLACED: &str = "parse error: ";

pub(crate) fn plan(text: &str) -> Result<(Root, Vec<Read>), Error> {
    read(text).map_err(|error| match &error {
        Error::Invalid(cause) if cause.starts_with(UNPLACED) => {
            within_budget(QUERY_BUDGET_BYTES, || diagnose::diagnose(text, cause))
        }
        _ => error,
    })
}

fn read(text: &str) -> Result<(Root, Vec<Read>), Error> {
    let prepared = prepare::prepare(text)?;
    let expr = promql_parser::parser::parse(&prepared.text)
        .map_err(|cause| Error::Invalid(format!("{UNPLACED}{cause}")))?;
    within_budget(QUERY_BUDGET_BYTES, || lower::lower(&expr, prepared.spans))
}

/// Reads the API's `match[]`, whose regular expressions together may cost no more than one query's.
pub fn parse_selectors(texts: &[String]) -> Result<Vec<Vec<Matcher>>, Error> {
    within_budget(QUERY_BUDGET_BYTES, || texts.iter().map(|text| parse_selector(text)).collect())
}

/// Reads a bare series selector.
pub fn parse_selector(text: &str) -> Result<Vec<Matcher>, Error> {
    if let (Root::Vector(Vector::Latest(selector)), _) = plan(text)?
        && let Timing { at: None, offset: Span::Fixed(0.0), .. } = selector.timing
    {
        return Ok(selector.matchers.clone());
    }
    Err(Error::Invalid(format!(
        "`{text:.80}` is not a series selector, such as up{{job=\"node\"}}"
    )))
}
