//! The handle that services hold. It caches the fleet and the key that signs tokens.

use std::sync::Arc;

use db::{Db, Result};
use model::{Cluster, ClusterId, Fleet};
use tokio::sync::Mutex;

use crate::fleet::{self, FLEET_REVISION, no_cluster};
use crate::signing_key::SigningKey;

#[derive(Clone)]
pub struct Tenants {
    db: Db,
    pub(crate) signing_key: Arc<SigningKey>,
    /// The fleet as last read, with its revision.
    cache: Arc<Mutex<(i64, Arc<Fleet>)>>,
}

impl Tenants {
    pub async fn load(db: &Db) -> Result<Self> {
        let signing_key = Arc::new(SigningKey::load(db).await?);
        Ok(Self { db: db.clone(), signing_key, cache: Arc::default() })
    }

    pub fn db(&self) -> &Db {
        &self.db
    }

    /// The fleet as it is now. While nothing has changed, this costs one small query.
    pub async fn fleet(&self) -> Result<Arc<Fleet>> {
        let revision = self.db.counter(FLEET_REVISION).await?;
        let mut cached = self.cache.lock().await;
        if cached.0 != revision {
            *cached =
                (revision, Arc::new(fleet::load(&mut *self.db.pool().acquire().await?).await?));
        }
        Ok(cached.1.clone())
    }

    pub async fn cluster(&self, id: &ClusterId) -> Result<Arc<Cluster>> {
        self.fleet().await?.cluster(id.as_str()).cloned().ok_or_else(|| no_cluster(id))
    }
}
