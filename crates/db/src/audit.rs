//! Who changed what. An entry commits with the change that it records.

use model::time::{Time, now_ms};
use model::{Page, PageRequest};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Db, Result, Tx, plain_text};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct AuditEntry {
    pub id: i64,
    pub at: Time,
    pub actor: String,
    /// Such as `cluster.update`.
    pub action: String,
    pub subject: String,
    pub detail: serde_json::Value,
}

impl Tx {
    /// `detail` must hold no secret.
    pub async fn audit(
        &mut self,
        actor: &str,
        action: &str,
        subject: &str,
        detail: &impl Serialize,
    ) -> Result<()> {
        let id = self.next_id("audit").await?;
        sqlx::query("INSERT INTO audit_log VALUES ($1, $2, $3, $4, $5, $6)")
            .bind(id)
            .bind(now_ms())
            .bind(plain_text(actor))
            .bind(action)
            .bind(plain_text(subject))
            .bind(serde_json::to_string(detail)?)
            .execute(&mut **self)
            .await?;
        Ok(())
    }
}

impl Db {
    /// Newest first. It spans customers, so it is for staff. `contains` is looked for in every field, in any case.
    pub async fn audit_log(
        &self,
        contains: &str,
        request: &PageRequest,
    ) -> Result<Page<AuditEntry>> {
        let sql = "SELECT id, at_ms, actor, action, subject, detail FROM audit_log WHERE id < $1 \
                   AND lower(actor || ' ' || action || ' ' || subject || ' ' || detail) LIKE lower($3) ESCAPE '!' ORDER BY id DESC LIMIT $2";
        let rows: Vec<(i64, i64, String, String, String, String)> = sqlx::query_as(sql)
            .bind(request.before_id()?)
            .bind(request.rows_to_fetch())
            .bind(format!(
                "%{}%",
                plain_text(contains).replace('!', "!!").replace('%', "!%").replace('_', "!_")
            ))
            .fetch_all(self.pool())
            .await?;
        let mut entries = Vec::new();
        for (id, at_ms, actor, action, subject, detail) in rows {
            entries.push(AuditEntry {
                id,
                at: Time(at_ms),
                actor,
                action,
                subject,
                detail: serde_json::from_str(&detail)?,
            });
        }
        Ok(request.page(entries, |entry| entry.id))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::on_both_databases;

    #[tokio::test]
    async fn the_log_pages_newest_first_and_omits_what_was_rolled_back() {
        on_both_databases(async |db| {
            for subject in ["a", "b\0", "undone", "c"] {
                let mut tx = db.begin().await.unwrap();
                tx.audit("ada", "thing.update", subject, &()).await.unwrap();
                if subject != "undone" {
                    tx.commit().await.unwrap();
                }
            }
            let first =
                db.audit_log("", &PageRequest { limit: Some(2), cursor: None }).await.unwrap();
            let last = db
                .audit_log("", &PageRequest { limit: Some(2), cursor: first.next })
                .await
                .unwrap();
            let subjects: Vec<_> =
                first.items.iter().chain(&last.items).map(|entry| entry.subject.as_str()).collect();
            assert_eq!(subjects, ["c", "b\u{fffd}", "a"]);
            assert_eq!(last.next, None);
            for (text, count) in [("ADA thing", 3), ("update c", 1), ("a_a", 0), ("%", 0)] {
                assert_eq!(
                    db.audit_log(text, &PageRequest::default()).await.unwrap().items.len(),
                    count,
                    "{text}"
                );
            }
        })
        .await;
    }
}
