//! Serves the console's files. They hold no data, so they are open; the app reads all else from the API.

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use rust_embed::Embed;

#[derive(Embed)]
#[folder = "$CONSOLE_FILES"]
struct Files;

/// Pages show senders' text. Nothing inline runs, and nothing loads from or goes to another host.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; \
                      connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// The names of these files hold a hash of their content.
const ASSETS: &str = "/assets/";

/// Answers every path: one that names no file is a page, which the app draws.
pub fn router() -> Router {
    Router::new().fallback_service(axum::routing::get(serve))
}

async fn serve(uri: Uri, request: HeaderMap) -> Response {
    let is_asset = uri.path().starts_with(ASSETS);
    let page = || Files::get("index.html").filter(|_| !is_asset);
    let Some(file) = Files::get(uri.path().trim_start_matches('/')).or_else(page) else {
        return (StatusCode::NOT_FOUND, "no such file: reload the page\n").into_response();
    };
    // Weak, since the same file may be sent compressed.
    let etag = format!("W/\"{}\"", hex::encode(&file.metadata.sha256_hash()[..16]));
    let caching = if is_asset { "public, max-age=31536000, immutable" } else { "no-cache" };
    let headers = [
        (header::CONTENT_TYPE, file.metadata.mimetype()),
        (header::CACHE_CONTROL, caching),
        (header::ETAG, &etag),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "same-origin"),
    ];
    if request.get(header::IF_NONE_MATCH).is_some_and(|known| *known == etag) {
        return (StatusCode::NOT_MODIFIED, headers).into_response();
    }
    (headers, file.data).into_response()
}
