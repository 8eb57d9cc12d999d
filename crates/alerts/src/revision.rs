//! Every change to receivers, routes, silences or windows raises one counter, which the router watches.

use db::{Db, Result, Tx};

pub(crate) const COUNTER: &str = "alerting_policy";

pub async fn get(db: &Db) -> Result<i64> {
    db.counter(COUNTER).await
}

pub(crate) async fn begin_change(db: &Db) -> Result<Tx> {
    let mut tx = db.begin().await?;
    tx.next_id(COUNTER).await?;
    Ok(tx)
}
