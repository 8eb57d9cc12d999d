//! Why a request or a record was not taken. The reason alone decides the HTTP and gRPC statuses.

use axum::http::StatusCode;
pub use ingest_status::RefusalReason;
use tonic::Code;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub reason: RefusalReason,
    pub message: String,
}

impl Refusal {
    pub fn new(reason: RefusalReason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }

    pub fn malformed(what: &str, cause: impl std::fmt::Display) -> Self {
        // A parser's error may quote the whole of its input.
        let cause: String = cause.to_string().chars().take(200).collect();
        Self::new(RefusalReason::Malformed, format!("{what}: {cause}"))
    }

    pub fn too_large(what: &str, limit_bytes: usize) -> Self {
        let limit = limit_bytes / crate::limits::MIB;
        Self::new(
            RefusalReason::TooLarge,
            format!("{what} is over {limit} MiB: send smaller batches"),
        )
    }

    /// Whether it ends the request even when it is met inside one record.
    pub fn ends_request(&self) -> bool {
        matches!(self.reason, RefusalReason::TooLarge | RefusalReason::Overloaded)
    }

    pub fn statuses(&self) -> (StatusCode, Code) {
        use RefusalReason::*;
        match self.reason {
            AddressChanged | Paused | Overloaded | RateLimited | QueueFull | Unavailable
            | Incomplete | Failover => (StatusCode::SERVICE_UNAVAILABLE, Code::Unavailable),
            UnlistedAddress | FalseClaim | AmbiguousCluster | Retired => {
                (StatusCode::FORBIDDEN, Code::PermissionDenied)
            }
            TokenRequired | InvalidToken => (StatusCode::UNAUTHORIZED, Code::Unauthenticated),
            TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, Code::ResourceExhausted),
            UnsupportedFormat => (StatusCode::UNSUPPORTED_MEDIA_TYPE, Code::Unimplemented),
            Malformed | RecordTooLarge | TooDeep | TooManyLabels | LabelTooLong | InvalidLabels
            | TooManySeries | TooOld | TooNew | InvalidUtf8 => {
                (StatusCode::BAD_REQUEST, Code::InvalidArgument)
            }
        }
    }
}

/// A sender's text, cut short and with control characters escaped, for a message.
pub fn quoted(text: &str) -> String {
    format!("{:?}", &text[..text.floor_char_boundary(100)])
}
