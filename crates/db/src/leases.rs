//! Work that one instance does at a time. Each acquisition raises a fence, and each transaction checks it, so an
//! instance that was paused and replaced can commit nothing.

use crate::{Db, Error, Result, Tx};

pub(crate) const LEASE_MS: i64 = 15_000;

#[derive(Debug, Clone)]
pub struct Lease {
    pub(crate) name: String,
    pub(crate) fence: i64,
}

impl Db {
    /// `None` while another instance holds it.
    pub async fn acquire_lease(&self, name: &str, now_ms: i64) -> Result<Option<Lease>> {
        let sql = "INSERT INTO leases VALUES ($1, $2, 1, $3) ON CONFLICT (name) DO UPDATE \
                   SET holder = excluded.holder, fence = leases.fence + 1, expires_ms = excluded.expires_ms \
                   WHERE leases.holder = excluded.holder OR leases.expires_ms <= $4 RETURNING fence";
        let mut tx = self.begin().await?;
        let query = sqlx::query_scalar(sql)
            .bind(name)
            .bind(&*self.instance)
            .bind(now_ms + LEASE_MS)
            .bind(now_ms);
        let fence = query.fetch_optional(&mut *tx).await?;
        tx.commit().await?;
        Ok(fence.map(|fence| Lease { name: name.to_owned(), fence }))
    }

    /// Begins a transaction that commits only while the lease is ours, and that renews it.
    pub async fn begin_under(&self, lease: &Lease, now_ms: i64) -> Result<Tx> {
        let mut tx = self.begin().await?;
        let renew = sqlx::query("UPDATE leases SET expires_ms = $1 WHERE name = $2 AND fence = $3");
        let renewed = renew
            .bind(now_ms + LEASE_MS)
            .bind(&lease.name)
            .bind(lease.fence)
            .execute(&mut *tx)
            .await?;
        if renewed.rows_affected() == 0 {
            return Err(Error::LeaseLost(lease.name.clone()));
        }
        Ok(tx)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::on_both_databases;

    #[tokio::test]
    async fn a_lease_passes_on_only_when_it_lapses_and_then_fences_its_last_holder() {
        on_both_databases(async |db| {
            let (first, second) = (db.clone().named("first"), db.named("second"));
            let lease = first.acquire_lease("triage", 0).await.unwrap().unwrap();
            first.begin_under(&lease, 10).await.unwrap().commit().await.unwrap();
            assert!(second.acquire_lease("triage", LEASE_MS).await.unwrap().is_none());
            assert!(second.acquire_lease("triage", LEASE_MS + 10).await.unwrap().is_some());
            assert!(matches!(
                first.begin_under(&lease, LEASE_MS + 11).await,
                Err(Error::LeaseLost(_))
            ));
            assert!(
                second.acquire_lease("triage", LEASE_MS + 12).await.unwrap().is_some(),
                "as after a restart"
            );
        })
        .await;
    }
}
