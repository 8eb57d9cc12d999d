pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    /// Names what is missing, such as "cluster acme".
    #[error("{0} does not exist")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    Forbidden(String),
    /// A precondition does not hold.
    #[error("{0}")]
    Stale(String),
    #[error("the lease on {0} has been reset, or has passed to another replica")]
    LeaseLost(String),
    #[error(
        "the control database is at version {found}, and this release knows only {known}: upgrade fleetwatch"
    )]
    TooNew { found: i64, known: i64 },
    #[error("the control database holds a record that cannot be read: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error(transparent)]
    File(#[from] std::io::Error),
    #[error("the control database failed: {0}")]
    Database(#[from] sqlx::Error),
}

impl From<model::InvalidCursor> for Error {
    fn from(error: model::InvalidCursor) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl Error {
    /// Whether PostgreSQL is out of reach, starting, stopping or full, so that waiting may help.
    pub fn is_outage(&self) -> bool {
        match self {
            Self::Database(sqlx::Error::Database(error)) => error
                .code()
                .is_some_and(|code| code.len() == 5 && ["08", "53", "57"].contains(&&code[..2])),
            // A certificate that is not trusted is `InvalidData`.
            Self::Database(sqlx::Error::Io(error)) => {
                error.kind() != std::io::ErrorKind::InvalidData
            }
            _ => false,
        }
    }
}
