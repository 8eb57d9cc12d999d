//! Every failure under `/api` is a status and `{"error": "…"}`.

use std::fmt::Display;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use tenants::AuthError;

pub(crate) type Result<T> = std::result::Result<T, ApiError>;

#[derive(Debug)]
pub(crate) struct ApiError {
    pub status: StatusCode,
    pub message: String,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: message.to_string() }
    }

    pub fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn forbidden(message: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub fn not_found(message: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    /// The cause goes to the log only: it may name hosts, SQL or another customer.
    pub fn unavailable(what: &str, cause: impl Display) -> Self {
        tracing::error!(%cause, what, "request failed");
        Self::new(StatusCode::SERVICE_UNAVAILABLE, format!("{what} is unavailable: try again"))
    }
}

impl From<db::Error> for ApiError {
    fn from(error: db::Error) -> Self {
        match error {
            db::Error::Invalid(_) => Self::bad_request(error),
            db::Error::NotFound(_) => Self::not_found(error),
            db::Error::Forbidden(_) => Self::forbidden(error),
            db::Error::Stale(_) => Self::new(StatusCode::PRECONDITION_FAILED, error),
            db::Error::Conflict(_) => Self::new(StatusCode::CONFLICT, error),
            _ => Self::unavailable("the control database", error),
        }
    }
}

impl From<AuthError> for ApiError {
    fn from(error: AuthError) -> Self {
        match error {
            AuthError::BadToken(_) => Self::new(StatusCode::UNAUTHORIZED, error),
            AuthError::Db(error) => error.into(),
        }
    }
}

impl From<query::Error> for ApiError {
    fn from(error: query::Error) -> Self {
        match error {
            query::Error::Invalid(_) => Self::bad_request(error),
            query::Error::Execution(_) => Self::new(StatusCode::UNPROCESSABLE_ENTITY, error),
            query::Error::Busy(_) => Self::new(StatusCode::TOO_MANY_REQUESTS, error),
            query::Error::Timeout(_) | query::Error::NotReady(_) => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, error)
            }
            query::Error::Unavailable(_) => Self::unavailable("the telemetry store", error),
        }
    }
}

impl From<logql::ParseError> for ApiError {
    fn from(error: logql::ParseError) -> Self {
        query::Error::from(error).into()
    }
}

impl From<job_analysis::Error> for ApiError {
    fn from(error: job_analysis::Error) -> Self {
        match error {
            job_analysis::Error::Db(error) => error.into(),
            job_analysis::Error::Query(error) => error.into(),
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let challenge = (self.status == StatusCode::UNAUTHORIZED)
            .then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.status, challenge, axum::Json(serde_json::json!({ "error": self.message })))
            .into_response()
    }
}

pub(crate) type PlainResult<T> = std::result::Result<T, PlainError>;

/// A failure as Loki and Tempo send one: plain text, which their clients show as it is.
pub(crate) struct PlainError(ApiError);

impl<E: Into<ApiError>> From<E> for PlainError {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for PlainError {
    fn into_response(self) -> Response {
        (self.0.status, self.0.message).into_response()
    }
}
