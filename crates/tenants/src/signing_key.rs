//! Signs and checks JWTs. One carries only an id, an audience and an expiry.

use db::{Db, Error, Result};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use model::time::{SECOND_MS, Time, now_ms};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::fleet::FLEET_REVISION;
use crate::{Tenants, Token};

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum BadToken {
    #[error("the token was not issued by this service, or its signing key has been replaced")]
    Foreign,
    #[error(
        "the token is of the wrong kind: use an ingest token to push, and an API token for the API"
    )]
    WrongAudience,
    #[error("the token has expired")]
    Expired,
    #[error("the token has been revoked")]
    Revoked,
}

#[derive(Serialize, Deserialize)]
struct Claims {
    jti: String,
    aud: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    exp: Option<i64>,
}

pub(crate) struct SigningKey {
    encoding: EncodingKey,
    /// The newest first, each with the end of its overlap.
    decoding: Vec<(DecodingKey, i64)>,
}

impl SigningKey {
    pub async fn create_if_missing(db: &Db) -> Result<()> {
        let mut tx = db.begin().await?;
        let create =
            sqlx::query("INSERT INTO secrets VALUES ('token_key', $1) ON CONFLICT DO NOTHING");
        create.bind(rand::random::<[u8; 32]>().to_vec()).execute(&mut *tx).await?;
        tx.commit().await
    }

    pub async fn load(db: &Db) -> Result<Self> {
        let sql = "SELECT value, CAST($1 AS BIGINT) FROM secrets WHERE name = 'token_key' \
                   UNION ALL SELECT value, expires_ms FROM previous_signing_keys ORDER BY 2 DESC";
        let secrets: Vec<(Vec<u8>, i64)> =
            sqlx::query_as(sql).bind(i64::MAX).fetch_all(db.pool()).await?;
        let (current, _) = secrets.first().ok_or(sqlx::Error::RowNotFound)?;
        let decoding = secrets
            .iter()
            .map(|(secret, until_ms)| Ok((DecodingKey::from_secret(secret)?, *until_ms)));
        Ok(Self {
            encoding: EncodingKey::from_secret(current).map_err(unusable_key)?,
            decoding: decoding
                .collect::<jsonwebtoken::errors::Result<_>>()
                .map_err(unusable_key)?,
        })
    }

    pub fn sign(&self, id: &str, audience: &str, expires_at: Option<Time>) -> Result<String> {
        let exp = expires_at.map(|time| time.0 / SECOND_MS);
        let claims = Claims { jti: id.to_owned(), aud: audience.to_owned(), exp };
        jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &self.encoding)
            .map_err(unusable_key)
    }

    pub fn token_id(&self, jwt: &str, audience: &str) -> std::result::Result<String, BadToken> {
        let mut validation = Validation::new(Algorithm::HS256);
        validation.set_audience(&[audience]);
        validation.set_required_spec_claims(&["aud"]);
        validation.leeway = 0;
        for (key, _) in self.decoding.iter().filter(|(_, until_ms)| now_ms() < *until_ms) {
            match jsonwebtoken::decode::<Claims>(jwt, key, &validation)
                .map_err(|error| error.into_kind())
            {
                Ok(token) => return Ok(token.claims.jti),
                Err(ErrorKind::ExpiredSignature) => return Err(BadToken::Expired),
                Err(ErrorKind::InvalidAudience) => return Err(BadToken::WrongAudience),
                Err(_) => {}
            }
        }
        Err(BadToken::Foreign)
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct KeyRotation {
    /// When every token that has been issued so far stops working.
    pub overlap_ends_at: Time,
    /// How many would have lasted longer. Issue others in their place.
    pub tokens: usize,
}

impl Tenants {
    /// Signs with a new key from now on.
    pub async fn rotate_signing_key(
        &self,
        actor: &str,
        overlap_ends_at: Time,
    ) -> Result<KeyRotation> {
        let mut tx = self.db().begin().await?;
        let id = tx.next_id(FLEET_REVISION).await?;
        for sql in [
            "UPDATE previous_signing_keys SET expires_ms = $1 WHERE expires_ms > $1 AND id <> $2",
            "INSERT INTO previous_signing_keys SELECT CAST($2 AS BIGINT), value, CAST($1 AS BIGINT) FROM secrets WHERE name = 'token_key'",
        ] {
            sqlx::query(sql).bind(overlap_ends_at.0).bind(id).execute(&mut *tx).await?;
        }
        sqlx::query("DELETE FROM previous_signing_keys WHERE expires_ms <= $1")
            .bind(now_ms())
            .execute(&mut *tx)
            .await?;
        let replace = sqlx::query("UPDATE secrets SET value = $1 WHERE name = 'token_key'");
        replace.bind(rand::random::<[u8; 32]>().to_vec()).execute(&mut *tx).await?;
        let valid = sqlx::query_scalar("SELECT document FROM tokens WHERE revoked_ms IS NULL")
            .fetch_all(&mut *tx)
            .await?;
        let mut rotation = KeyRotation { overlap_ends_at, tokens: 0 };
        for mut token in db::parse_all::<Token>(valid)? {
            if token.expires_at.is_none_or(|own| own > overlap_ends_at) {
                token.expires_at = Some(overlap_ends_at);
                let update = sqlx::query("UPDATE tokens SET document = $1 WHERE id = $2");
                update
                    .bind(serde_json::to_string(&token)?)
                    .bind(&token.id)
                    .execute(&mut *tx)
                    .await?;
                rotation.tokens += 1;
            }
        }
        tx.audit(actor, "signing_key.rotate", "signing key", &rotation).await?;
        tx.commit().await?;
        self.fleet().await?;
        Ok(rotation)
    }
}

fn unusable_key(error: jsonwebtoken::errors::Error) -> Error {
    Error::Invalid(format!("the key that signs tokens cannot be used: {error}"))
}
