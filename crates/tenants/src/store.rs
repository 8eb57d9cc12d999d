//! The handle that services hold. It caches the fleet and the key that signs tokens.

use std::sync::{Arc, PoisonError, RwLock};

use db::{Db, Result};
use model::{Cluster, ClusterId, Fleet};
use tokio::sync::Mutex;

use crate::fleet::{self, FLEET_REVISION, no_cluster};
use crate::signing_key::SigningKey;
use crate::token_use::TokenUse;

#[derive(Clone)]
pub struct Tenants {
    db: Db,
    /// It is read again with the fleet.
    signing_key: Arc<RwLock<Arc<SigningKey>>>,
    pub(crate) token_use: Arc<TokenUse>,
    /// The fleet as last read, with its revision.
    cache: Arc<Mutex<(i64, Arc<Fleet>)>>,
}

impl Tenants {
    pub async fn load(db: &Db) -> Result<Self> {
        SigningKey::create_if_missing(db).await?;
        let signing_key = Arc::new(RwLock::new(Arc::new(SigningKey::load(db).await?)));
        Ok(Self { db: db.clone(), signing_key, token_use: Arc::default(), cache: Arc::default() })
    }

    pub(crate) fn signing_key(&self) -> Arc<SigningKey> {
        self.signing_key.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn db(&self) -> &Db {
        &self.db
    }

    /// The fleet as it is now. While nothing has changed, this costs one small query.
    pub async fn fleet(&self) -> Result<Arc<Fleet>> {
        let revision = self.db.counter(FLEET_REVISION).await?;
        let mut cached = self.cache.lock().await;
        if cached.0 != revision {
            let key = Arc::new(SigningKey::load(&self.db).await?);
            *self.signing_key.write().unwrap_or_else(PoisonError::into_inner) = key;
            *cached =
                (revision, Arc::new(fleet::load(&mut *self.db.pool().acquire().await?).await?));
        }
        Ok(cached.1.clone())
    }

    pub async fn cluster(&self, id: &ClusterId) -> Result<Arc<Cluster>> {
        self.fleet().await?.cluster(id.as_str()).cloned().ok_or_else(|| no_cluster(id))
    }
}
