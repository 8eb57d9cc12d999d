//! Single sign-on: OpenID Connect's authorization-code flow, with PKCE.

mod roles;

use std::fmt::Display;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use model::Caller;
use openidconnect::core::*;
use openidconnect::{
    AdditionalClaims, AuthType, AuthorizationCode, Client, ClientId, ClientSecret, CsrfToken,
    DiscoveryError, EmptyExtraTokenFields, EndpointMaybeSet, EndpointNotSet, EndpointSet,
    HttpRequest, HttpResponse, IdTokenFields, IssuerUrl, Nonce, OAuth2TokenResponse,
    PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RequestTokenError, Scope,
    StandardErrorResponse, StandardTokenResponse, TokenResponse, UserInfoClaims,
};
pub use roles::GroupRole;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use url::Url;

use crate::error::{ApiError, Result};

pub struct Settings {
    pub issuer: String,
    pub client_id: String,
    pub client_secret: String,
    pub scopes: String,
    pub groups_claim: String,
    pub roles: Vec<GroupRole>,
}

pub struct Provider {
    settings: Settings,
    http: reqwest::Client,
}

/// One sign-in under way. It waits in the browser's cookie, so that any replica can finish it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub state: String,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
    /// The page to return to.
    pub next: String,
}

impl Attempt {
    pub fn to_cookie(&self) -> String {
        URL_SAFE_NO_PAD.encode(serde_json::to_vec(self).unwrap_or_default())
    }

    pub fn from_cookie(cookie: &str) -> Option<Self> {
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(cookie).ok()?).ok()
    }
}

/// The claims beyond the standard ones, since the name of the one with the groups is a setting.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct OtherClaims {
    #[serde(flatten)]
    claims: Map<String, Value>,
}

impl AdditionalClaims for OtherClaims {}

type TokenFields = IdTokenFields<
    OtherClaims,
    EmptyExtraTokenFields,
    CoreGenderClaim,
    CoreJweContentEncryptionAlgorithm,
    CoreJwsSigningAlgorithm,
>;

/// `CoreClient`, with [`OtherClaims`] and the endpoints that discovery gives.
type OidcClient = Client<
    OtherClaims,
    CoreAuthDisplay,
    CoreGenderClaim,
    CoreJweContentEncryptionAlgorithm,
    CoreJsonWebKey,
    CoreAuthPrompt,
    StandardErrorResponse<CoreErrorResponseType>,
    StandardTokenResponse<TokenFields, CoreTokenType>,
    CoreTokenIntrospectionResponse,
    CoreRevocableToken,
    CoreRevocationErrorResponse,
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

impl Provider {
    pub fn new(settings: Settings) -> reqwest::Result<Self> {
        let http = reqwest::Client::builder()
            .timeout(Duration::from_secs(15))
            .redirect(reqwest::redirect::Policy::none());
        Ok(Self { settings, http: http.build()? })
    }

    /// Where to send the browser, and what it must bring back.
    pub(crate) async fn begin(&self, callback: &str, next: String) -> Result<(Url, Attempt)> {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        // The library adds `openid`.
        let scopes = self.settings.scopes.split_whitespace().filter(|scope| *scope != "openid");
        let (url, state, nonce) = (self.discover(callback).await?)
            .authorize_url(
                CoreAuthenticationFlow::AuthorizationCode,
                CsrfToken::new_random,
                Nonce::new_random,
            )
            .add_scopes(scopes.map(|scope| Scope::new(scope.to_owned())))
            .set_pkce_challenge(challenge)
            .url();
        Ok((url, Attempt { state: state.into_secret(), nonce, verifier, next }))
    }

    /// Trades the provider's code for who has signed in.
    pub(crate) async fn finish(
        &self,
        attempt: &Attempt,
        code: String,
        callback: &str,
    ) -> Result<Caller> {
        let (client, http) =
            (self.discover(callback).await?, |request| send(self.http.clone(), request));
        let exchange =
            client.exchange_code(AuthorizationCode::new(code)).map_err(provider_failed)?;
        let verifier = PkceCodeVerifier::new(attempt.verifier.secret().clone());
        let tokens = exchange
            .set_pkce_verifier(verifier)
            .request_async(&http)
            .await
            .map_err(|error| match error {
                RequestTokenError::ServerResponse(refusal) => ApiError::forbidden(format!(
                    "the provider refused to finish the sign-in: {refusal}; if it names the client, an admin should check --oidc-client-id and --oidc-client-secret"
                )),
                error => provider_failed(error),
            })?;
        let id_token = tokens.id_token().ok_or_else(|| provider_failed("it sent no ID token"))?;
        // Some providers list their project or API as an audience beside us.
        let verifier = client.id_token_verifier().set_other_audience_verifier_fn(|_| true);
        let identity = id_token.claims(&verifier, &attempt.nonce).map_err(|error| {
            ApiError::forbidden(format!("the provider's ID token is not valid: {error}"))
        })?;
        let (mut claims, groups_claim) = (json!(identity), &self.settings.groups_claim);
        // Some providers keep groups out of the ID token.
        if roles::claim(&claims, groups_claim).is_null()
            && !roles::has_overage(&claims, groups_claim)
            && let Ok(request) =
                client.user_info(tokens.access_token().clone(), Some(identity.subject().clone()))
        {
            let profile: UserInfoClaims<OtherClaims, CoreGenderClaim> =
                request.request_async(&http).await.map_err(provider_failed)?;
            claims = json!(profile);
        }
        roles::caller(&claims, groups_claim, &self.settings.roles)
    }

    /// Runs at each sign-in, which is rare, so that a change of keys or endpoints needs no restart.
    async fn discover(&self, callback: &str) -> Result<OidcClient> {
        let http = |request| send(self.http.clone(), request);
        let issuer = |text: String| IssuerUrl::new(text).map_err(provider_failed);
        // The issuer must match exactly, and providers differ in whether theirs ends in a slash.
        let bare = self.settings.issuer.trim_end_matches('/');
        let metadata =
            match CoreProviderMetadata::discover_async(issuer(bare.to_owned())?, &http).await {
                Err(DiscoveryError::Validation(_)) => {
                    CoreProviderMetadata::discover_async(issuer(format!("{bare}/"))?, &http).await
                }
                outcome => outcome,
            };
        let id = ClientId::new(self.settings.client_id.clone());
        let secret = ClientSecret::new(self.settings.client_secret.clone());
        let callback = RedirectUrl::new(callback.to_owned()).map_err(provider_failed)?;
        let metadata = metadata.map_err(provider_failed)?;
        let methods = metadata.token_endpoint_auth_methods_supported();
        let takes_basic =
            methods.is_none_or(|all| all.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let client = OidcClient::from_provider_metadata(metadata, id, Some(secret));
        Ok(client.set_redirect_uri(callback).set_auth_type(if takes_basic {
            AuthType::BasicAuth
        } else {
            AuthType::RequestBody
        }))
    }
}

/// The library's own adapter is for an older reqwest.
async fn send(http: reqwest::Client, request: HttpRequest) -> reqwest::Result<HttpResponse> {
    let response = http.execute(request.try_into()?).await?;
    let mut reply = HttpResponse::default();
    (*reply.status_mut(), *reply.headers_mut()) = (response.status(), response.headers().clone());
    *reply.body_mut() = response.bytes().await?.into();
    Ok(reply)
}

fn provider_failed(cause: impl Display) -> ApiError {
    ApiError::unavailable("the sign-in provider", cause)
}
