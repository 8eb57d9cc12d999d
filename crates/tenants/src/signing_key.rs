//! Signs and checks JWTs. One carries only an id, an audience and an expiry.

use db::{Db, Error, Result};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use model::time::{SECOND_MS, Time};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum BadToken {
    #[error("the token was not issued by this service")]
    Foreign,
    #[error("the token is of the wrong kind: ingest and API tokens cannot stand in for each other")]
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
    decoding: DecodingKey,
}

impl SigningKey {
    pub async fn load(db: &Db) -> Result<Self> {
        let mut tx = db.begin().await?;
        let create =
            sqlx::query("INSERT INTO secrets VALUES ('token_key', $1) ON CONFLICT DO NOTHING");
        create.bind(rand::random::<[u8; 32]>().to_vec()).execute(&mut *tx).await?;
        let secret: Vec<u8> =
            sqlx::query_scalar("SELECT value FROM secrets WHERE name = 'token_key'")
                .fetch_one(&mut *tx)
                .await?;
        tx.commit().await?;
        let encoding = EncodingKey::from_secret(&secret).map_err(unusable_key)?;
        Ok(Self { encoding, decoding: DecodingKey::from_secret(&secret).map_err(unusable_key)? })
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
        match jsonwebtoken::decode::<Claims>(jwt, &self.decoding, &validation) {
            Ok(token) => Ok(token.claims.jti),
            Err(error) => Err(match error.kind() {
                ErrorKind::ExpiredSignature => BadToken::Expired,
                ErrorKind::InvalidAudience => BadToken::WrongAudience,
                _ => BadToken::Foreign,
            }),
        }
    }
}

fn unusable_key(error: jsonwebtoken::errors::Error) -> Error {
    Error::Invalid(format!("the key that signs tokens cannot be used: {error}"))
}
