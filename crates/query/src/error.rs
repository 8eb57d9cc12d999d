//! Why a query has no answer, sorted by what the caller should do about it.

use std::time::Duration;

use model::memory::OutOfMemory;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The query is wrong whatever the data.
    #[error("{0}")]
    Invalid(String),
    /// The query does not fit this data, or is past a limit.
    #[error("{0}")]
    Execution(String),
    #[error("{0} queries of this customer are already running or waiting: try again shortly")]
    Busy(usize),
    #[error("the query ran out of time after {0:?}: shorten its range or narrow its selectors")]
    Timeout(Duration),
    /// Worth trying again shortly.
    #[error("{0}")]
    NotReady(String),
    /// The cause may name hosts or SQL, so it is for the log and not for the caller.
    #[error("{0}")]
    Unavailable(String),
}

impl From<telemetry_store::Error> for Error {
    fn from(error: telemetry_store::Error) -> Self {
        use telemetry_store::Error::{Timeout, TooManySamples, TooManySeries, TooMuchMemory};
        match error {
            Timeout | TooMuchMemory | TooManySeries(_) | TooManySamples(_) => {
                Self::Execution(error.to_string())
            }
            telemetry_store::Error::OutOfMemory(cause) => cause.into(),
            telemetry_store::Error::NotReady(cause) => Self::NotReady(cause),
            telemetry_store::Error::BadQuery(cause) => Self::Invalid(cause),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

impl From<OutOfMemory> for Error {
    fn from(error: OutOfMemory) -> Self {
        promql::Error::from(error).into()
    }
}

impl From<logql::ParseError> for Error {
    fn from(error: logql::ParseError) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<logql::EvalError> for Error {
    fn from(error: logql::EvalError) -> Self {
        match error {
            logql::EvalError::TooMuchData { .. } => Self::Execution(error.to_string()),
            logql::EvalError::Pipeline { .. } => Self::Invalid(error.to_string()),
        }
    }
}

impl From<promql::Error> for Error {
    fn from(error: promql::Error) -> Self {
        use promql::Error::{Experimental, HistogramUse, Invalid};
        match error {
            Invalid(_) | Experimental(_) | HistogramUse(_) => Self::Invalid(error.to_string()),
            promql::Error::PoolExhausted => Self::NotReady(error.to_string()),
            _ => Self::Execution(error.to_string()),
        }
    }
}
