//! API, ingest and session tokens. What one grants, and whether it still does, is in the database.

use db::{Error, Result, Tx};
use model::time::{Time, now_ms};
use model::{Caller, ClusterId, CustomerId, Role, Scope};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Tenants;
use crate::fleet::FLEET_REVISION;
use crate::signing_key::BadToken;

const MAX_NAME_BYTES: usize = 300;
const API_AUDIENCE: &str = "fleetwatch-api";
const INGEST_AUDIENCE: &str = "fleetwatch-ingest";
const REMEDIATION_AUDIENCE: &str = "fleetwatch-remediation";
const SIGN_IN_AUDIENCE: &str = "fleetwatch-sign-in";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Grant {
    /// With a customer, the role must be viewer or operator.
    Api {
        role: Role,
        customer: Option<CustomerId>,
    },
    Ingest {
        cluster: ClusterId,
    },
    /// For the cluster's remediation controller.
    Remediation {
        cluster: ClusterId,
    },
    /// An API token in a browser's cookie, revoked at sign-out.
    Session {
        role: Role,
        customer: Option<CustomerId>,
    },
    /// Traded once for a browser's session.
    SignIn {
        role: Role,
        customer: Option<CustomerId>,
    },
}

impl Grant {
    fn audience(&self) -> &'static str {
        match self {
            Self::Api { .. } | Self::Session { .. } => API_AUDIENCE,
            Self::Ingest { .. } => INGEST_AUDIENCE,
            Self::Remediation { .. } => REMEDIATION_AUDIENCE,
            Self::SignIn { .. } => SIGN_IN_AUDIENCE,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Token {
    pub id: String,
    /// Whose it is, for the audit log.
    pub name: String,
    #[serde(flatten)]
    pub grant: Grant,
    pub created_at: Time,
    pub expires_at: Option<Time>,
    pub revoked_at: Option<Time>,
    /// To the minute.
    #[serde(default)]
    pub last_used_at: Option<Time>,
    /// The id of the API token that was pasted to begin this session. Revoking that ends the session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct IssuedToken {
    /// Shown only this once.
    pub token: String,
    #[serde(flatten)]
    pub details: Token,
}

#[derive(Debug, thiserror::Error)]
pub enum AuthError {
    #[error(transparent)]
    BadToken(#[from] BadToken),
    #[error(transparent)]
    Db(#[from] Error),
}

impl Tenants {
    /// Without a `name`, the token goes by its id.
    pub async fn issue_token(
        &self,
        actor: &str,
        name: Option<&str>,
        grant: Grant,
        expires_at: Option<Time>,
    ) -> Result<IssuedToken> {
        self.issue(actor, name, grant, expires_at, None).await
    }

    async fn issue(
        &self,
        actor: &str,
        name: Option<&str>,
        grant: Grant,
        expires_at: Option<Time>,
        parent: Option<String>,
    ) -> Result<IssuedToken> {
        if name.is_some_and(|name| name.len() > MAX_NAME_BYTES || name.contains(char::is_control)) {
            return Err(Error::Invalid(format!(
                "a token's name is one line of up to {MAX_NAME_BYTES} bytes"
            )));
        }
        let cluster_key = match &grant {
            Grant::Ingest { cluster } | Grant::Remediation { cluster } => {
                Some(i64::from(self.cluster(cluster).await?.key))
            }
            Grant::Api { role, customer }
            | Grant::Session { role, customer }
            | Grant::SignIn { role, customer } => {
                self.check_customer_grant(*role, customer.as_ref()).await?;
                None
            }
        };
        let id = hex::encode(rand::random::<[u8; 8]>());
        let name = name
            .map(str::trim)
            .filter(|name| !name.is_empty())
            .map_or_else(|| format!("token {id}"), str::to_owned);
        let details = Token {
            id,
            name,
            grant,
            created_at: Time(now_ms()),
            expires_at,
            revoked_at: None,
            last_used_at: None,
            parent,
        };
        let mut tx = self.db().begin().await?;
        lock_fleet(&mut tx, &details.grant).await?;
        let leaving = crate::offboarding::unfinished(&mut tx).await?;
        if let Some(plan) = leaving.iter().find(|plan| plan.ends(&details.grant)) {
            return Err(plan.conflict());
        }
        sqlx::query("DELETE FROM tokens WHERE forget_ms < $1")
            .bind(details.created_at.0)
            .execute(&mut *tx)
            .await?;
        let passing = matches!(details.grant, Grant::Session { .. } | Grant::SignIn { .. });
        let sql = "INSERT INTO tokens (id, created_ms, forget_ms, cluster_key, document) \
                   VALUES ($1, $2, $3, $4, $5)";
        sqlx::query(sql)
            .bind(&details.id)
            .bind(details.created_at.0)
            .bind(expires_at.filter(|_| passing).map(|time| time.0))
            .bind(cluster_key)
            .bind(serde_json::to_string(&details)?)
            .execute(&mut *tx)
            .await?;
        tx.audit(actor, "token.create", &details.id, &details).await?;
        tx.commit().await?;
        // Another process may have rotated the key.
        self.fleet().await?;
        Ok(IssuedToken {
            token: self.signing_key().sign(&details.id, details.grant.audience(), expires_at)?,
            details,
        })
    }

    async fn check_customer_grant(&self, role: Role, customer: Option<&CustomerId>) -> Result<()> {
        let Some(customer) = customer else { return Ok(()) };
        if role == Role::Admin {
            return Err(Error::Invalid(format!(
                "a customer's token must have the role viewer or operator, not {role}"
            )));
        }
        let known = self.fleet().await?.customer(customer).is_some();
        if known { Ok(()) } else { Err(Error::NotFound(format!("customer {customer}"))) }
    }

    /// Newest first.
    pub async fn tokens(&self) -> Result<Vec<Token>> {
        let query = sqlx::query_as(
            "SELECT document, revoked_ms, used_ms FROM tokens ORDER BY created_ms DESC, id",
        );
        query.fetch_all(self.db().pool()).await?.into_iter().map(token_from_row).collect()
    }

    async fn token(&self, id: &str) -> Result<Token> {
        let query =
            sqlx::query_as("SELECT document, revoked_ms, used_ms FROM tokens WHERE id = $1")
                .bind(db::plain_text(id));
        token_from_row(
            query
                .fetch_optional(self.db().pool())
                .await?
                .ok_or_else(|| Error::NotFound(format!("token {id}")))?,
        )
    }

    /// False if it had been revoked already.
    pub async fn revoke_token(&self, actor: &str, id: &str) -> Result<bool> {
        let token = self.token(id).await?;
        let mut tx = self.db().begin().await?;
        lock_fleet(&mut tx, &token.grant).await?;
        let revoke =
            sqlx::query("UPDATE tokens SET revoked_ms = $1 WHERE id = $2 AND revoked_ms IS NULL");
        if revoke.bind(now_ms()).bind(id).execute(&mut *tx).await?.rows_affected() == 0 {
            return Ok(false);
        }
        tx.audit(actor, "token.revoke", id, &token).await?;
        tx.commit().await?;
        Ok(true)
    }

    /// Checks signature, audience and expiry without the database. `Fleet::by_ingest_token` then gives the cluster,
    /// unless the token has been revoked.
    pub fn ingest_token_id(&self, jwt: &str) -> std::result::Result<String, BadToken> {
        self.signing_key()
            .token_id(jwt, INGEST_AUDIENCE)
            .inspect(|id| self.token_use.record(self.db(), id))
    }

    /// The same for a controller's token.
    pub fn remediation_token_id(&self, jwt: &str) -> std::result::Result<String, BadToken> {
        self.signing_key()
            .token_id(jwt, REMEDIATION_AUDIENCE)
            .inspect(|id| self.token_use.record(self.db(), id))
    }

    async fn token_id(&self, jwt: &str, audience: &str) -> std::result::Result<String, AuthError> {
        match self.signing_key().token_id(jwt, audience) {
            // Another process may have rotated the key a moment ago.
            Err(BadToken::Foreign) => self.fleet().await?,
            outcome => return Ok(outcome?),
        };
        Ok(self.signing_key().token_id(jwt, audience)?)
    }

    pub async fn authenticate(&self, jwt: &str) -> std::result::Result<(Token, Caller), AuthError> {
        let token = match self.token(&self.token_id(jwt, API_AUDIENCE).await?).await {
            // Its customer has been purged.
            Err(Error::NotFound(_)) => return Err(BadToken::Revoked.into()),
            token => token?,
        };
        if token.expires_at.is_some_and(|end| end.0 <= now_ms()) {
            return Err(BadToken::Expired.into());
        }
        let mut revoked_at = token.revoked_at;
        if let Some(parent) = &token.parent {
            revoked_at = revoked_at.or(self.token(parent).await?.revoked_at);
        }
        match token.grant.clone() {
            Grant::Api { role, customer } | Grant::Session { role, customer }
                if revoked_at.is_none() =>
            {
                token
                    .parent
                    .iter()
                    .chain([&token.id])
                    .for_each(|id| self.token_use.record(self.db(), id));
                let (name, scope) =
                    (token.name.clone(), customer.map_or(Scope::Fleet, Scope::Customer));
                Ok((token, Caller { name, role, scope }))
            }
            _ => Err(BadToken::Revoked.into()),
        }
    }

    /// Trades an API token for a session with the same rights, which does not outlive it.
    pub async fn sign_in_with_token(
        &self,
        jwt: &str,
        expires_at: Time,
    ) -> std::result::Result<(String, Caller), AuthError> {
        let (token, caller) = self.authenticate(jwt).await?;
        let Grant::Api { role, customer } = token.grant else {
            return Ok((jwt.to_owned(), caller));
        };
        let expires_at = Some(token.expires_at.map_or(expires_at, |own| own.min(expires_at)));
        let session = self.issue(
            &token.name,
            Some(&token.name),
            Grant::Session { role, customer },
            expires_at,
            Some(token.id),
        );
        Ok((session.await?.token, caller))
    }

    /// Where a browser signs in as admin, once and within a day.
    pub async fn sign_in_path(&self, actor: &str) -> Result<String> {
        let (grant, expires_at) = (
            Grant::SignIn { role: Role::Admin, customer: None },
            Time(now_ms() + model::time::DAY_MS),
        );
        Ok(format!(
            "/signin?token={}",
            self.issue_token(actor, Some("sign-in link"), grant, Some(expires_at)).await?.token
        ))
    }

    /// Trades a sign-in token, once, for a session with the same rights.
    pub async fn sign_in(
        &self,
        jwt: &str,
        expires_at: Time,
    ) -> std::result::Result<IssuedToken, AuthError> {
        let token = self.token(&self.token_id(jwt, SIGN_IN_AUDIENCE).await?).await?;
        match token.grant {
            Grant::SignIn { role, customer }
                if self.revoke_token(&token.name, &token.id).await? =>
            {
                let grant = Grant::Session { role, customer };
                Ok(self
                    .issue_token(&token.name, Some(&token.name), grant, Some(expires_at))
                    .await?)
            }
            _ => Err(BadToken::Revoked.into()),
        }
    }

    /// Revokes a session. An API token that began it lives on.
    pub async fn sign_out(&self, jwt: &str) -> std::result::Result<(), AuthError> {
        let token = self.token(&self.token_id(jwt, API_AUDIENCE).await?).await?;
        if matches!(token.grant, Grant::Session { .. }) {
            self.revoke_token(&token.name, &token.id).await?;
        }
        Ok(())
    }
}

/// Makes a change of tokens and an offboarding take turns. Only clusters' tokens are part of the fleet that every process
/// loads again at each revision.
async fn lock_fleet(tx: &mut Tx, grant: &Grant) -> Result<()> {
    if matches!(grant, Grant::Ingest { .. } | Grant::Remediation { .. }) {
        return tx.next_id(FLEET_REVISION).await.map(drop);
    }
    let lock =
        sqlx::query("UPDATE counters SET value = value WHERE name = $1").bind(FLEET_REVISION);
    lock.execute(&mut **tx).await?;
    Ok(())
}

fn token_from_row(
    (document, revoked_ms, used_ms): (String, Option<i64>, Option<i64>),
) -> Result<Token> {
    Ok(Token {
        revoked_at: revoked_ms.map(Time),
        last_used_at: used_ms.map(Time),
        ..serde_json::from_str(&document)?
    })
}

#[cfg(test)]
mod tests {
    use db::testing::on_both_databases;

    use super::*;
    use crate::testing::add_cluster;

    async fn refusal(tenants: &Tenants, jwt: &str) -> BadToken {
        match tenants.authenticate(jwt).await {
            Err(AuthError::BadToken(reason)) => reason,
            other => panic!("{other:?}"),
        }
    }

    #[tokio::test]
    async fn a_token_works_only_for_its_audience_and_until_it_is_revoked_or_expires() {
        on_both_databases(async |db| {
            let tenants = Tenants::load(&db).await.unwrap();
            let cluster = add_cluster(&db, "east", "acme").await;
            let issue = async |grant, expiry| {
                tenants.issue_token("ada", None, grant, expiry).await.unwrap()
            };
            let viewer =
                Grant::Api { role: Role::Viewer, customer: Some(cluster.customer.id.clone()) };
            let api = issue(viewer.clone(), None).await;
            let ingest = issue(Grant::Ingest { cluster: cluster.id().clone() }, None).await;

            let (_, caller) = tenants.authenticate(&api.token).await.unwrap();
            assert_eq!(caller.scope, Scope::Customer(cluster.customer.id.clone()));
            assert_eq!(refusal(&tenants, &ingest.token).await, BadToken::WrongAudience);
            assert_eq!(tenants.ingest_token_id(&api.token), Err(BadToken::WrongAudience));
            assert_eq!(refusal(&tenants, &format!("{}AA", api.token)).await, BadToken::Foreign);
            assert_eq!(
                refusal(&tenants, &issue(viewer, Some(Time(1000))).await.token).await,
                BadToken::Expired
            );

            let id = tenants.ingest_token_id(&ingest.token).unwrap();
            assert_eq!(tenants.fleet().await.unwrap().by_ingest_token(&id), Some(&cluster));
            assert!(tenants.revoke_token("ada", &id).await.unwrap());
            assert_eq!(tenants.fleet().await.unwrap().by_ingest_token(&id), None);
            tenants.revoke_token("ada", &api.details.id).await.unwrap();
            assert_eq!(refusal(&tenants, &api.token).await, BadToken::Revoked);

            let admin =
                Grant::Api { role: Role::Admin, customer: Some(cluster.customer.id.clone()) };
            assert!(matches!(
                tenants.issue_token("ada", None, admin, None).await,
                Err(Error::Invalid(_))
            ));
        })
        .await;
    }
}
