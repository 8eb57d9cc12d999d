//! Who is calling. A handler states the least that it needs by the extractor that it takes.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use base64::prelude::{BASE64_STANDARD, Engine};
use model::{Caller, Role};

use crate::Api;
use crate::error::{ApiError, Result};
use crate::query_log::QueryLog;

pub(crate) const SESSION_COOKIE: &str = "fleetwatch_session";
/// Another site's page cannot send this header, since we answer no CORS preflight.
const CSRF_HEADER: &str = "x-fleetwatch-request";

macro_rules! access {
    ($(#[$doc:meta])* $name:ident, $role:expr, staff: $staff:literal) => {
        $(#[$doc])*
        pub(crate) struct $name(#[allow(dead_code, reason = "some handlers need only the check")] pub Caller);

        impl FromRequestParts<Arc<Api>> for $name {
            type Rejection = ApiError;

            async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self> {
                authorize(parts, api, $role, $staff).await.map(Self)
            }
        }
    };
}

access!(
    /// Anyone with an API token, customers too: the handler must read within the caller's scope.
    Viewer, Role::Viewer, staff: false
);
access!(
    /// Any role, but no customer.
    Staff, Role::Viewer, staff: true
);
access!(
    /// An operator, also a customer's: the handler must change only what is within the caller's scope.
    Editor, Role::Operator, staff: false
);
access!(Operator, Role::Operator, staff: true);
access!(Admin, Role::Admin, staff: true);

async fn authorize(parts: &mut Parts, api: &Api, role: Role, staff_only: bool) -> Result<Caller> {
    if let Some(caller) = &api.local_caller {
        return Ok(caller.clone());
    }
    let (token, caller) =
        api.tenants.authenticate(&presented_token(parts, &api.external_url)?).await?;
    QueryLog::of(&parts.extensions)
        .note(|record| (record.caller, record.token_id) = (Some(caller.clone()), token.id));
    if caller.role < role {
        return Err(ApiError::forbidden(format!(
            "this needs the role {role}, not {}",
            caller.role
        )));
    }
    if staff_only && !caller.scope.is_staff() {
        return Err(ApiError::forbidden("this is for staff, and the token is a customer's"));
    }
    Ok(caller)
}

fn presented_token(parts: &Parts, external_url: &str) -> Result<String> {
    let missing = || {
        let hint =
            "send an API token as `Authorization: Bearer …`; `fleetwatch token create` makes one";
        ApiError::new(StatusCode::UNAUTHORIZED, hint)
    };
    let authorization = parts
        .headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    if let Some((_, token)) =
        authorization.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
    {
        return Ok(token.trim().to_owned());
    }
    let Some(token) = cookie(&parts.headers, SESSION_COOKIE) else {
        // For programs that can send only a password. Browsers add none by themselves, since we never ask for one.
        let basic = authorization.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"));
        let decoded = basic.and_then(|(_, encoded)| {
            String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()
        });
        return decoded
            .and_then(|pair| Some(pair.split_once(':')?.1.to_owned()))
            .ok_or_else(missing);
    };
    if parts.headers.contains_key(header::UPGRADE) {
        check_origin(&parts.headers, external_url)?;
    } else if !parts.method.is_safe() {
        check_csrf_header(&parts.headers)?;
    }
    Ok(token.to_owned())
}

pub(crate) fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    lines
        .flat_map(|line| line.split(';'))
        .find_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='))
}

pub(crate) fn check_csrf_header(headers: &HeaderMap) -> Result<()> {
    if headers.contains_key(CSRF_HEADER) {
        return Ok(());
    }
    Err(ApiError::forbidden("a browser must send `X-Fleetwatch-Request: 1` to change anything"))
}

/// A browser adds no header of ours to a websocket, but it does name the page that opens it.
fn check_origin(headers: &HeaderMap, external_url: &str) -> Result<()> {
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let origin = text(header::ORIGIN).unwrap_or_default();
    if origin == external_url
        || origin.split_once("://").is_some_and(|(_, host)| Some(host) == text(header::HOST))
    {
        return Ok(());
    }
    Err(ApiError::forbidden("a session opens a websocket only from the console's own pages"))
}
