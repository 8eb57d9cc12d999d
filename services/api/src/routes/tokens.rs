use axum::http::StatusCode;
use model::Page;
use model::time::{Time, now_ms};
use serde::Deserialize;
use tenants::{Grant, IssuedToken, KeyRotation, Token};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::State;
use crate::auth::Admin;
use crate::error::Result;
use crate::extract::{Json, Path};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_tokens, create_token))
        .routes(routes!(revoke_token))
        .routes(routes!(rotate_signing_key))
}

/// What each token grants. The tokens themselves are not kept.
#[utoipa::path(get, path = "/api/tokens", responses((status = 200, body = Page<Token>)))]
async fn list_tokens(api: State, _: Admin) -> Result<Json<Page<Token>>> {
    Ok(Json(api.tenants.tokens().await?.into_iter().collect()))
}

#[derive(Deserialize, ToSchema)]
struct NewToken {
    name: Option<String>,
    #[serde(flatten)]
    grant: Grant,
    expires_at: Option<Time>,
}

/// Issues a token. A cluster may hold several, so rotate by issuing one and then revoking the other.
#[utoipa::path(post, path = "/api/tokens", request_body = NewToken, responses((status = 201, body = IssuedToken)))]
async fn create_token(
    api: State,
    Admin(caller): Admin,
    Json(new): Json<NewToken>,
) -> Result<(StatusCode, Json<IssuedToken>)> {
    let issued = api
        .tenants
        .issue_token(&caller.name, new.name.as_deref(), new.grant, new.expires_at)
        .await?;
    Ok((StatusCode::CREATED, Json(issued)))
}

/// Revokes a token.
#[utoipa::path(delete, path = "/api/tokens/{id}", responses((status = 204)))]
async fn revoke_token(
    api: State,
    Admin(caller): Admin,
    Path(id): Path<String>,
) -> Result<StatusCode> {
    api.tenants.revoke_token(&caller.name, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewSigningKey {
    /// How long the tokens that have been issued go on working.
    overlap: alert_routing::Period,
}

/// Signs tokens with a new key from now on. All earlier tokens, clusters' too, expire when the overlap ends.
#[utoipa::path(post, path = "/api/signing-keys", request_body = NewSigningKey, responses((status = 201, body = KeyRotation)))]
async fn rotate_signing_key(
    api: State,
    Admin(caller): Admin,
    Json(new): Json<NewSigningKey>,
) -> Result<(StatusCode, Json<KeyRotation>)> {
    let rotation =
        api.tenants.rotate_signing_key(&caller.name, Time(now_ms() + new.overlap.0)).await?;
    Ok((StatusCode::CREATED, Json(rotation)))
}
