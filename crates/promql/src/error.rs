use model::memory::OutOfMemory;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The query is wrong whatever the data.
    #[error("{0}")]
    Invalid(String),
    #[error("{0} is experimental in Prometheus and is not supported")]
    Experimental(String),
    #[error("{0} is not supported on native histograms: use the histogram_* functions")]
    HistogramUse(&'static str),
    /// The query does not fit this data. These keep Prometheus's words, which users search for.
    #[error("{0}")]
    Execution(String),
    #[error("vector cannot contain metrics with the same labelset")]
    DuplicateLabels,
    #[error(
        "the query needs more than {limit} bytes of memory: select fewer series, aggregate them or use a longer step"
    )]
    Memory { limit: usize },
    #[error("{}", OutOfMemory::Pool)]
    PoolExhausted,
    #[error("the query was cancelled")]
    Cancelled,
}

impl From<OutOfMemory> for Error {
    fn from(error: OutOfMemory) -> Self {
        match error {
            OutOfMemory::Query(limit) => Self::Memory { limit },
            OutOfMemory::Pool => Self::PoolExhausted,
        }
    }
}

impl Error {
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid(message.into())
    }
}
