//! When each token was last used, to the minute. No request waits for the write.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use db::{Db, Result};
use model::time::{MINUTE_MS, now_ms};

/// When each token was last recorded, for those recorded within a minute.
#[derive(Default)]
pub(crate) struct TokenUse(Mutex<HashMap<String, i64>>);

impl TokenUse {
    pub fn record(&self, db: &Db, id: &str) {
        let (now_ms, mut recorded) =
            (now_ms(), self.0.lock().unwrap_or_else(PoisonError::into_inner));
        let is_recent = |at_ms: &i64| (0..MINUTE_MS).contains(&(now_ms - at_ms));
        if recorded.get(id).is_some_and(is_recent) {
            return;
        }
        recorded.retain(|_, at_ms| is_recent(at_ms));
        recorded.insert(id.to_owned(), now_ms);
        let (db, id) = (db.clone(), id.to_owned());
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            // After a failure, the next minute's use is recorded.
            runtime.spawn(async move { drop(save(&db, &id, now_ms).await) });
        }
    }
}

async fn save(db: &Db, id: &str, now_ms: i64) -> Result<()> {
    let mut tx = db.begin().await?;
    let update = sqlx::query("UPDATE tokens SET used_ms = $1 WHERE id = $2 AND revoked_ms IS NULL");
    update.bind(now_ms).bind(id).execute(&mut *tx).await?;
    tx.commit().await
}
