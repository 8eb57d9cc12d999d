//! Where people reach the API, for commands that print links and have only the database.

use crate::{Db, Result};

impl Db {
    pub async fn record_external_url(&self, url: &str) -> Result<()> {
        let mut tx = self.begin().await?;
        let sql = "INSERT INTO external_url VALUES (1, $1) ON CONFLICT (id) DO UPDATE SET url = excluded.url";
        sqlx::query(sql).bind(url).execute(&mut *tx).await?;
        tx.commit().await
    }

    pub async fn external_url(&self) -> Result<Option<String>> {
        Ok(sqlx::query_scalar("SELECT url FROM external_url").fetch_optional(self.pool()).await?)
    }
}
