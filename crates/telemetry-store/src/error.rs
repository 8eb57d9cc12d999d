//! What can go wrong, sorted by what the caller should do about it.

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Worth trying again.
    #[error("the telemetry store is unavailable: {0}")]
    Unavailable(String),
    #[error("the query ran out of time: shorten its range or narrow its selectors")]
    Timeout,
    #[error("the query needs too much memory: shorten its range or narrow its selectors")]
    TooMuchMemory,
    #[error("the query matches more than {0} series: narrow its selectors")]
    TooManySeries(usize),
    #[error("the query reads more than {0} samples: shorten its range or narrow its selectors")]
    TooManySamples(usize),
    #[error(transparent)]
    OutOfMemory(#[from] model::memory::OutOfMemory),
    /// Worth trying again. The text is fit for any caller.
    #[error("{0}")]
    NotReady(String),
    /// The fault is in a record or parameter, so the same call will never succeed.
    #[error("the telemetry store cannot take a value: {0}")]
    BadValue(String),
    /// The caller's to fix.
    #[error("{0}")]
    BadQuery(String),
    #[error("the telemetry store refused a statement: {0}")]
    Refused(String),
    #[error(
        "the telemetry store has schema version {found}, and this fleetwatch knows only {known}: upgrade fleetwatch"
    )]
    NewerSchema { found: u32, known: u32 },
    #[error("the ClickHouse URL is not like http://user:password@host:8123/database: {0}")]
    Url(String),
    /// The server answers, and only an admin can make it fit.
    #[error("{0}")]
    Misconfigured(String),
    #[error("{0}")]
    File(String),
}

impl Error {
    /// Whether waiting cannot help.
    pub fn is_misconfiguration(&self) -> bool {
        matches!(self, Self::Misconfigured(_) | Self::NewerSchema { .. } | Self::Url(_))
    }
}

impl From<tsdb::Damaged> for Error {
    fn from(error: tsdb::Damaged) -> Self {
        Self::Refused(error.to_string())
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::File(error.to_string())
    }
}

impl From<clickhouse::error::Error> for Error {
    fn from(error: clickhouse::error::Error) -> Self {
        use clickhouse::error::Error::{BadResponse, Network, NotEnoughData, TimedOut};
        let message = match error {
            BadResponse(message) => message,
            Network(_) | NotEnoughData | TimedOut => return Self::Unavailable(error.to_string()),
            _ => return Self::Refused(error.to_string()),
        };
        // The numbers are those of ClickHouse's `system.errors`.
        match code_in(&message) {
            Some(159 | 160) => Self::Timeout,
            Some(241) => Self::TooMuchMemory,
            Some(427) => Self::BadQuery(
                "a regular expression is not valid RE2, or repeats something more than 1000 times"
                    .to_owned(),
            ),
            // Unparsable, out of bounds, too long, or against a constraint.
            Some(6 | 38 | 41 | 69 | 70 | 117 | 128 | 131 | 321 | 407 | 469) => {
                Self::BadValue(message)
            }
            Some(192..=194 | 516) => Self::Misconfigured(message),
            // Cut off, not yet migrated, busy, stopping, full, stale, or without its replicas or Keeper. With no code, a proxy answered.
            Some(
                32 | 60 | 81 | 202 | 209 | 210 | 225 | 236 | 242 | 243 | 252 | 279 | 285 | 319
                | 369 | 394 | 999,
            )
            | None => Self::Unavailable(message),
            Some(_) => Self::Refused(message),
        }
    }
}

pub(crate) fn code_in(message: &str) -> Option<u32> {
    let (_, rest) = message.split_once("Code: ")?;
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
