//! Prometheus's envelope around answers and errors.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use model::memory::{OutOfMemory, QueryMemory};
use serde::Serialize;
use serde_json::json;

use crate::error::ApiError;

pub(crate) type Reply = Result<Success, Failure>;

/// A finished JSON body.
pub(crate) struct Success(String);

impl Success {
    pub fn of(data: impl Serialize, warning: Option<String>) -> Self {
        Self::written(|out| push_json(out, &data), warning.as_slice(), &[])
    }

    /// As [`Success::of`], if the text fits in the query's memory.
    pub fn within(
        memory: &QueryMemory,
        data: impl Serialize,
        warning: Option<String>,
    ) -> Result<Self, OutOfMemory> {
        struct Length(usize);

        impl std::io::Write for Length {
            fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
                self.0 += bytes.len();
                Ok(bytes.len())
            }

            fn flush(&mut self) -> std::io::Result<()> {
                Ok(())
            }
        }

        let mut length = Length(0);
        let _ = serde_json::to_writer(&mut length, &data);
        // It is printed, and then copied into the envelope.
        memory.charge(2 * length.0)?;
        Ok(Self::of(data, warning))
    }

    pub fn written(data: impl FnOnce(&mut String), warnings: &[String], infos: &[String]) -> Self {
        let mut out = String::from(r#"{"status":"success","data":"#);
        data(&mut out);
        for (field, remarks) in [(r#","warnings":"#, warnings), (r#","infos":"#, infos)] {
            if !remarks.is_empty() {
                out.push_str(field);
                push_json(&mut out, &remarks);
            }
        }
        Self(out + "}")
    }
}

pub fn push_json(out: &mut String, value: &impl Serialize) {
    // Only a map with keys that are not text can fail, and there is none.
    out.push_str(&serde_json::to_string(value).unwrap_or_default());
}

impl IntoResponse for Success {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, "application/json")], self.0).into_response()
    }
}

pub(crate) struct Failure {
    kind: &'static str,
    error: ApiError,
}

impl From<ApiError> for Failure {
    fn from(error: ApiError) -> Self {
        let kind = match error.status {
            StatusCode::UNPROCESSABLE_ENTITY => "execution",
            StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS => "unavailable",
            _ => "bad_data",
        };
        Self { kind, error }
    }
}

impl From<query::Error> for Failure {
    fn from(error: query::Error) -> Self {
        match error {
            query::Error::Timeout(_) => Self { kind: "timeout", error: error.into() },
            _ => ApiError::from(error).into(),
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let body = json!({"status": "error", "errorType": self.kind, "error": self.error.message});
        (self.error.status, axum::Json(body)).into_response()
    }
}
