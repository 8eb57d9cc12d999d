//! Removes what alerting holds of a cluster or a customer that leaves. Retire the clusters first, so that nothing new
//! is made.

use alert_routing::{MaintenanceWindow, Matchers, Silence};
use db::{Result, Tx, parse_all};
use model::{Alert, CLUSTER_LABEL, CUSTOMER_LABEL, ClusterId, ClusterKey, CustomerId};

use crate::{revision, routing_table, rule_files, state};

/// How many rows each table has lost, for the receipt.
type Deleted = Vec<(&'static str, u64)>;

/// The statements for one of the two columns.
struct Statements {
    label: &'static str,
    /// The receiver and the id of each other alert whose page still waits in one request with theirs.
    other_alerts: &'static str,
    deletions: [(&'static str, &'static str); 3],
}

macro_rules! statements {
    ($label:expr, $column:literal) => {
        Statements {
            label: $label,
            other_alerts: concat!(
                "SELECT DISTINCT d.receiver, a.id FROM deliveries d JOIN delivery_alerts m ON m.delivery = d.id ",
                "JOIN alerts a ON a.id = m.alert WHERE d.state = 'pending' AND d.id IN ",
                "(SELECT delivery FROM delivery_alerts WHERE ", $column, " = $1) AND a.", $column, " <> $1"
            ),
            deletions: [
                ("deliveries", concat!("DELETE FROM deliveries WHERE id IN (SELECT delivery FROM delivery_alerts WHERE ", $column, " = $1)")),
                ("alerts", concat!("DELETE FROM alerts WHERE ", $column, " = $1")),
                ("alert_history", concat!("DELETE FROM alert_history WHERE ", $column, " = $1")),
            ],
        }
    };
}

pub async fn cluster(tx: &mut Tx, id: &ClusterId, key: ClusterKey) -> Result<Deleted> {
    let mut deleted =
        delete_labelled(tx, statements!(CLUSTER_LABEL, "cluster"), id.as_str()).await?;
    let states = sqlx::query("DELETE FROM rule_states WHERE cluster_key = $1").bind(i64::from(key));
    deleted.push(("rule_states", states.execute(&mut **tx).await?.rows_affected()));
    Ok(deleted)
}

/// With the customer's rule files and receivers. Call it after forgetting the customer's clusters.
pub async fn customer(tx: &mut Tx, customer: &CustomerId) -> Result<Deleted> {
    let mut deleted =
        delete_labelled(tx, statements!(CUSTOMER_LABEL, "customer"), customer.as_str()).await?;
    tx.next_id(rule_files::REVISION).await?;
    for (table, sql) in [
        (
            "rule_rounds",
            "DELETE FROM rule_rounds WHERE file IN (SELECT name FROM rule_files WHERE customer = $1)",
        ),
        ("rule_files", "DELETE FROM rule_files WHERE customer = $1"),
    ] {
        deleted.push((
            table,
            sqlx::query(sql).bind(customer.as_str()).execute(&mut **tx).await?.rows_affected(),
        ));
    }
    Ok(deleted)
}

async fn delete_labelled(tx: &mut Tx, statements: Statements, value: &str) -> Result<Deleted> {
    state::fence_router(tx).await?;
    // The evaluators hold alerts in memory too.
    let fence = "UPDATE leases SET fence = fence + 1 WHERE name LIKE 'rules/%'";
    sqlx::query(fence).execute(&mut **tx).await?;
    delete_from_policy(tx, statements.label, value).await?;

    let waiting: Vec<(i64, String)> =
        sqlx::query_as("SELECT id, document FROM outbox").fetch_all(&mut **tx).await?;
    for (id, document) in waiting {
        let alert = serde_json::from_str::<Alert>(&document);
        if alert.is_ok_and(|alert| alert.labels.get(statements.label) == Some(value)) {
            sqlx::query("DELETE FROM outbox WHERE id = $1").bind(id).execute(&mut **tx).await?;
        }
    }
    let other_alerts: Vec<(String, String)> =
        sqlx::query_as(statements.other_alerts).bind(value).fetch_all(&mut **tx).await?;
    for (receiver, id) in other_alerts {
        let stored = sqlx::query_scalar("SELECT document FROM alerts WHERE id = $1").bind(&id);
        let document: String = stored.fetch_one(&mut **tx).await?;
        state::page_again(tx, serde_json::from_str(&document)?, &receiver).await?;
    }
    let mut deleted = Vec::new();
    for (table, sql) in statements.deletions {
        deleted
            .push((table, sqlx::query(sql).bind(value).execute(&mut **tx).await?.rows_affected()));
    }
    Ok(deleted)
}

async fn delete_from_policy(tx: &mut Tx, label: &str, value: &str) -> Result<()> {
    tx.next_id(revision::COUNTER).await?;
    let silences = sqlx::query_scalar("SELECT document FROM silences").fetch_all(&mut **tx).await?;
    for silence in parse_all::<Silence>(silences)? {
        if silence.matchers.require(label, value) {
            sqlx::query("DELETE FROM silences WHERE id = $1")
                .bind(silence.id)
                .execute(&mut **tx)
                .await?;
        }
    }
    let windows =
        sqlx::query_scalar("SELECT document FROM maintenance_windows").fetch_all(&mut **tx).await?;
    for window in parse_all::<MaintenanceWindow>(windows)? {
        if window.matchers.require(label, value) {
            let delete = sqlx::query("DELETE FROM maintenance_windows WHERE name = $1");
            delete.bind(&window.name).execute(&mut **tx).await?;
        }
    }

    let mut gone = Vec::new();
    for mut receiver in routing_table::load_receivers(&mut **tx).await? {
        if label == CUSTOMER_LABEL
            && receiver.customer.as_ref().is_some_and(|own| own.as_str() == value)
        {
            for sql in [
                "DELETE FROM receivers WHERE name = $1",
                "DELETE FROM deliveries WHERE receiver = $1",
            ] {
                sqlx::query(sql).bind(&receiver.name).execute(&mut **tx).await?;
            }
            gone.push(receiver.name);
        } else if receiver.matchers.require(label, value) && !receiver.self_service {
            // With none, it gets no copies. A negative revision is one that nobody has read.
            receiver.matchers = Matchers::default();
            let update = sqlx::query(
                "UPDATE receivers SET document = $1, revision = -1 - revision WHERE name = $2",
            );
            update
                .bind(serde_json::to_string(&receiver)?)
                .bind(&receiver.name)
                .execute(&mut **tx)
                .await?;
        }
    }
    let mut routing = routing_table::load(&mut **tx).await?;
    routing.forget(label, value, &gone);
    let update = sqlx::query("UPDATE routing SET document = $1");
    update.bind(serde_json::to_string(&routing)?).execute(&mut **tx).await?;
    Ok(())
}
