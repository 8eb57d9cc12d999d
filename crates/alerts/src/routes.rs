//! The tree of routes.

use alert_routing::Routing;
use db::{Db, Error, Result};

use crate::routing_table::{load, load_receivers};

pub async fn get(db: &Db) -> Result<Routing> {
    load(db.pool()).await
}

pub async fn set(db: &Db, actor: &str, new: &Routing) -> Result<()> {
    let mut tx = crate::revision::begin_change(db).await?;
    let known = load_receivers(&mut *tx).await?;
    let takes_alerts = |name: &str| known.iter().any(|r| r.name == name && r.heartbeat().is_none());
    new.check(takes_alerts).map_err(Error::Invalid)?;
    if let Some(narrow) =
        known.iter().find(|r| r.customer.is_some() && Some(&r.name) == new.route.receiver.as_ref())
    {
        return Err(Error::Invalid(format!(
            "receiver {} takes one customer's alerts, so the root route would drop all others: give it a route of its own",
            narrow.name
        )));
    }
    let sql = "INSERT INTO routing VALUES (1, $1) ON CONFLICT (id) DO UPDATE SET document = excluded.document";
    sqlx::query(sql).bind(serde_json::to_string(new)?).execute(&mut *tx).await?;
    tx.audit(actor, "routes.update", "routes", new).await?;
    tx.commit().await
}
