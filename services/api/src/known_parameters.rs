//! Refuses a query parameter that a route under `/api` does not have. A misspelt filter would otherwise widen the answer.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{MatchedPath, Request, State};
use axum::http::Method;
use axum::middleware::Next;
use axum::response::Response;
use utoipa::openapi::OpenApi;

use crate::error::{ApiError, Result};

/// By method and path.
pub(crate) struct KnownParameters(HashMap<(Method, String), Vec<String>>);

impl KnownParameters {
    pub fn of(document: &OpenApi) -> Arc<Self> {
        let mut known = HashMap::new();
        for (path, item) in
            document.paths.paths.iter().filter(|(path, _)| path.starts_with("/api/"))
        {
            let operations = [
                (Method::GET, &item.get),
                (Method::POST, &item.post),
                (Method::PUT, &item.put),
                (Method::PATCH, &item.patch),
                (Method::DELETE, &item.delete),
            ];
            for (method, operation) in operations {
                let Some(operation) = operation else { continue };
                let described = serde_json::to_value(&operation.parameters).unwrap_or_default();
                let in_query = described
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter(|parameter| parameter["in"] == "query");
                let names =
                    in_query.filter_map(|parameter| Some(parameter["name"].as_str()?.to_owned()));
                known.insert((method, path.clone()), names.collect());
            }
        }
        Arc::new(Self(known))
    }
}

pub(crate) async fn check(
    State(known): State<Arc<KnownParameters>>,
    request: Request,
    next: Next,
) -> Result<Response> {
    if let (Some(query), Some(path)) =
        (request.uri().query(), request.extensions().get::<MatchedPath>())
        && let Some(names) = known.0.get(&(request.method().clone(), path.as_str().to_owned()))
    {
        let unknown = form_urlencoded::parse(query.as_bytes())
            .filter(|(name, _)| !names.iter().any(|known| known == name));
        let unknown = Vec::from_iter(unknown.take(10).map(|(name, _)| format!("\"{name:.64}\"")));
        if !unknown.is_empty() {
            let names = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            return Err(ApiError::bad_request(format!(
                "unknown parameter {}: this route takes {names}",
                unknown.join(", ")
            )));
        }
    }
    Ok(next.run(request).await)
}
