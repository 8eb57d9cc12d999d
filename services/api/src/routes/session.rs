//! A browser's session: by link, by single sign-on or by a pasted token. It lives in an HttpOnly cookie.

use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use model::time::{HOUR_MS, MINUTE_MS, SECOND_MS, Time, now_ms};
use model::{Caller, CustomerId, Role};
use serde::{Deserialize, Serialize};
use tenants::{AuthError, Grant};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use crate::auth::{Admin, SESSION_COOKIE, Viewer, check_csrf_header, cookie};
use crate::error::{ApiError, Result};
use crate::extract::{Json, Query};
use crate::sso::{Attempt, Provider};
use crate::{Api, State};

/// Also how long someone whom the provider has removed keeps their access.
const SESSION_MS: i64 = 24 * HOUR_MS;
const ATTEMPT_COOKIE: &str = "fleetwatch_sign_in";
/// Why a sign-in failed. In a link, anybody could have the console say anything.
const FAILURE_COOKIE: &str = "fleetwatch_sign_in_failure";
const ATTEMPT_MS: i64 = 10 * MINUTE_MS;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_session, sign_in_with_token, sign_out))
        .routes(routes!(sign_in_options))
        .routes(routes!(create_sign_in_link))
        .routes(routes!(sign_in_with_link))
        .routes(routes!(start_sso))
        .routes(routes!(finish_sso))
}

impl Api {
    /// Lax, so that a link in a page opens signed in.
    fn set_cookie(&self, name: &str, value: &str, lifetime_ms: i64) -> (HeaderName, String) {
        let secure = if self.external_url.starts_with("https:") { "; Secure" } else { "" };
        let seconds = lifetime_ms / SECOND_MS;
        (
            header::SET_COOKIE,
            format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"),
        )
    }

    /// The provider, and where it sends people back to.
    fn sso(&self) -> Result<(&Provider, String)> {
        let provider = self.sso.as_ref().ok_or_else(|| {
            ApiError::not_found("single sign-on is not set up: see --oidc-issuer")
        })?;
        Ok((provider, format!("{}/auth/callback", self.external_url)))
    }
}

#[derive(Serialize, ToSchema)]
struct Session {
    name: String,
    role: Role,
    /// Null for staff.
    customer: Option<CustomerId>,
}

impl From<Caller> for Session {
    fn from(caller: Caller) -> Self {
        Self { customer: caller.scope.customer().cloned(), name: caller.name, role: caller.role }
    }
}

/// Who the caller is.
#[utoipa::path(get, path = "/api/session", responses((status = 200, body = Session)))]
async fn get_session(Viewer(caller): Viewer) -> Json<Session> {
    Json(caller.into())
}

#[derive(Deserialize, ToSchema, IntoParams)]
struct TokenParam {
    token: String,
}

/// Trades an API token for a session.
#[utoipa::path(post, path = "/api/session", security(()), request_body = TokenParam, responses((status = 200, body = Session)))]
async fn sign_in_with_token(
    api: State,
    headers: HeaderMap,
    Json(pasted): Json<TokenParam>,
) -> Result<impl IntoResponse> {
    check_csrf_header(&headers)?;
    let expires_at = Time(now_ms() + SESSION_MS);
    let (token, caller) = api.tenants.sign_in_with_token(pasted.token.trim(), expires_at).await?;
    Ok(([api.set_cookie(SESSION_COOKIE, &token, SESSION_MS)], Json(Session::from(caller))))
}

/// Ends the browser's session.
#[utoipa::path(delete, path = "/api/session", responses((status = 204)))]
async fn sign_out(api: State, _: Viewer, headers: HeaderMap) -> Result<impl IntoResponse> {
    if let Some(token) = cookie(&headers, SESSION_COOKIE) {
        api.tenants.sign_out(token).await?;
    }
    Ok(([api.set_cookie(SESSION_COOKIE, "", 0)], StatusCode::NO_CONTENT))
}

#[derive(Serialize, ToSchema)]
struct SignInOptions {
    sso: bool,
    /// Why this browser's single sign-on has just failed.
    failure: Option<String>,
}

/// The ways to sign in.
#[utoipa::path(get, path = "/api/signin-options", security(()), responses((status = 200, body = SignInOptions)))]
async fn sign_in_options(api: State, headers: HeaderMap) -> Json<SignInOptions> {
    let failure = cookie(&headers, FAILURE_COOKIE)
        .and_then(|text| String::from_utf8(hex::decode(text).ok()?).ok());
    Json(SignInOptions { sso: api.sso.is_some(), failure })
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SignInLink {
    /// Below the external URL.
    pub path: String,
    pub url: String,
}

/// A link that signs a browser in as admin, once, within a day.
#[utoipa::path(post, path = "/api/signin-links", responses((status = 201, body = SignInLink)))]
async fn create_sign_in_link(
    api: State,
    Admin(caller): Admin,
) -> Result<(StatusCode, Json<SignInLink>)> {
    let path = api.tenants.sign_in_path(&caller.name).await?;
    Ok((StatusCode::CREATED, Json(SignInLink { url: format!("{}{path}", api.external_url), path })))
}

fn is_browser(headers: &HeaderMap) -> bool {
    headers
        .get(header::ACCEPT)
        .and_then(|value| value.to_str().ok())
        .is_some_and(|types| types.contains("text/html"))
}

/// A browser is sent to the console's sign-in page, which says why.
fn show_failure(api: &Api, headers: &HeaderMap, outcome: Result<impl IntoResponse>) -> Response {
    match outcome {
        Err(error) if is_browser(headers) => {
            let cause = hex::encode(&error.message[..error.message.floor_char_boundary(1_500)]);
            ([api.set_cookie(FAILURE_COOKIE, &cause, MINUTE_MS)], Redirect::to("/?signin=failed"))
                .into_response()
        }
        outcome => outcome.into_response(),
    }
}

/// Trades a sign-in link, once, for a session.
#[utoipa::path(get, path = "/signin", security(()), params(TokenParam), responses((status = 303)))]
async fn sign_in_with_link(
    api: State,
    headers: HeaderMap,
    Query(link): Query<TokenParam>,
) -> Result<Response> {
    let session = match api.tenants.sign_in(&link.token, Time(now_ms() + SESSION_MS)).await {
        Err(AuthError::BadToken(_)) if is_browser(&headers) => {
            return Ok(Redirect::to("/?signin=used").into_response());
        }
        session => session?,
    };
    Ok(([api.set_cookie(SESSION_COOKIE, &session.token, SESSION_MS)], Redirect::to("/"))
        .into_response())
}

#[derive(Deserialize, IntoParams)]
struct Destination {
    /// The console's page to return to.
    next: Option<String>,
}

/// Sends the browser to the OpenID provider.
#[utoipa::path(get, path = "/auth/login", security(()), params(Destination), responses((status = 303)))]
async fn start_sso(
    api: State,
    headers: HeaderMap,
    Query(destination): Query<Destination>,
) -> Response {
    show_failure(&api, &headers, begin(&api, destination).await)
}

async fn begin(api: &Api, destination: Destination) -> Result<impl IntoResponse + use<>> {
    let (provider, callback) = api.sso()?;
    let (url, attempt) = provider.begin(&callback, destination.next.unwrap_or_default()).await?;
    Ok((
        [api.set_cookie(ATTEMPT_COOKIE, &attempt.to_cookie(), ATTEMPT_MS)],
        Redirect::to(url.as_str()),
    ))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct CallbackParams {
    state: String,
    code: Option<String>,
    error: Option<String>,
    error_description: Option<String>,
}

/// Where the OpenID provider sends the browser back.
#[utoipa::path(get, path = "/auth/callback", security(()), params(CallbackParams), responses((status = 303)))]
async fn finish_sso(
    api: State,
    headers: HeaderMap,
    answer: Result<Query<CallbackParams>>,
) -> Response {
    show_failure(&api, &headers, async { finish(&api, &headers, answer?.0).await }.await)
}

async fn finish(
    api: &Api,
    headers: &HeaderMap,
    answer: CallbackParams,
) -> Result<impl IntoResponse + use<>> {
    let (provider, callback) = api.sso()?;
    let attempt = cookie(headers, ATTEMPT_COOKIE)
        .and_then(Attempt::from_cookie)
        .filter(|attempt| attempt.state == answer.state);
    let attempt = attempt.ok_or_else(|| {
        ApiError::forbidden("this sign-in began elsewhere or too long ago: start again")
    })?;
    let code = answer.code.ok_or_else(|| {
        let cause = Vec::from_iter([answer.error, answer.error_description].into_iter().flatten());
        ApiError::forbidden(format!("the provider refused: {}", cause.join(": ")))
    })?;
    let Session { name, role, customer } = provider.finish(&attempt, code, &callback).await?.into();
    // `--oidc-role` names a customer only by its id, and may well outlive it.
    if let Some(customer) = &customer
        && tenants::offboarding::has_left(api.tenants.db(), customer).await?
    {
        return Err(ApiError::forbidden(format!(
            "the customer {customer} has been offboarded, so its group cannot sign in"
        )));
    }
    let expires_at = Some(Time(now_ms() + SESSION_MS));
    let session = api
        .tenants
        .issue_token(&name, Some(&name), Grant::Session { role, customer }, expires_at)
        .await?;

    // Only a path, so that a crafted link cannot lead off the site.
    let is_path =
        attempt.next.starts_with('/') && attempt.next.bytes().all(|byte| byte.is_ascii_graphic());
    let next = format!("{}{}", api.external_url, if is_path { &attempt.next } else { "/" });
    let cookies = [
        api.set_cookie(SESSION_COOKIE, &session.token, SESSION_MS),
        api.set_cookie(ATTEMPT_COOKIE, "", 0),
    ];
    Ok((AppendHeaders(cookies), Redirect::to(&next)))
}
