use alert_routing::{
    EventKind, NotificationReason, Pipeline, Receiver, Routing, RoutingPolicy, fingerprint,
};
use db::testing::on_both_databases;
use db::{Db, Error, outbox};
use model::time::{DAY_MS, Time};
use model::{Alert, AlertState, Fleet, PageRequest, Scope};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tenants::testing::{add_cluster, clusters};

use super::deliveries::{Attempt, DeliveryFilter, DeliveryState};
use super::rule_files::{CheckedFile, Ownership};
use super::*;
use crate::delivery_queue::NewDelivery;
use crate::testing::{add_receiver, apply_config, replace_receiver};

fn from<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn hook(name: &str) -> Receiver {
    from(
        json!({"name": name, "kind": "webhook", "url": "http://receiver.invalid/hush", "default": true}),
    )
}

fn alert(key: &str, customer: &str, state: AlertState) -> Alert {
    let labels = json!({"customer": customer, "cluster": customer, "pod": "a\0b"});
    from(
        json!({"key": key, "state": state, "labels": labels, "annotations": {}, "starts_at": "1", "urgent": true,
        "page": 1, "path": "/"}),
    )
}

#[tokio::test]
async fn policy_alerts_and_deliveries_are_kept() {
    on_both_databases(async |db| {
        add_cluster(&db, "acme", "acme").await;
        receivers_keep_their_secrets_and_routes_their_receivers(&db).await;
        silences_and_windows_reach_the_policy(&db).await;
        alerts_stay_with_their_customer(&db).await;
        deliveries_of_one_group_keep_their_order(&db).await;

        let mut tx = db.begin().await.unwrap();
        crate::prune(&mut tx, 100 * DAY_MS).await.unwrap();
        tx.commit().await.unwrap();
        let all = PageRequest::default();
        assert!(
            crate::deliveries::list(&db, &DeliveryFilter::default(), &all)
                .await
                .unwrap()
                .items
                .is_empty()
        );
        assert!(crate::get(&db, &Scope::Fleet, &fingerprint("gone")).await.is_err());
        assert_eq!(crate::load_open(&db).await.unwrap().len(), 3);
        let audit = serde_json::to_string(&db.audit_log("", &all).await.unwrap()).unwrap();
        assert!(
            audit.contains("receiver.update")
                && !audit.contains("hush")
                && !audit.contains("whsec")
        );
    })
    .await;
}

async fn receivers_keep_their_secrets_and_routes_their_receivers(db: &Db) {
    let key = add_receiver(db, hook("hook")).await.unwrap().signing_key;
    assert!(matches!(add_receiver(db, hook("hook")).await, Err(Error::Conflict(_))));
    let stranger = Receiver { customer: Some("nobody".parse().unwrap()), ..hook("other") };
    assert!(matches!(add_receiver(db, stranger).await, Err(Error::Invalid(_))));
    let updated = replace_receiver(db, Receiver { url: None, ..hook("hook") }).await.unwrap();
    assert!(updated.signing_key.is_none() && key.is_some());
    assert_eq!(
        crate::receivers::get(db, "hook").await.unwrap(),
        Receiver { secret: key, ..hook("hook") }
    );

    let routing =
        Routing::parse("route: {receiver: hook, routes: [{matchers: [a=b], continue: true}]}")
            .unwrap();
    apply_config(db, &json!(routing).to_string()).await.unwrap();
    assert_eq!(crate::config::routing(db).await.unwrap(), routing);
    assert!(matches!(
        crate::receivers::delete(db, "ada", &Scope::Fleet, "hook", &Default::default()).await,
        Err(Error::Conflict(_))
    ));
    apply_config(db, "route: {}").await.unwrap();
}

async fn silences_and_windows_reach_the_policy(db: &Db) {
    let before = crate::revision::get(db).await.unwrap();
    assert!(
        crate::silences::save(
            db,
            "ada",
            &Scope::Fleet,
            None,
            from(json!({"matchers": ["a=b"]})),
            0
        )
        .await
        .is_err()
    );
    let silence = crate::silences::save(
        db,
        "ada",
        &Scope::Fleet,
        None,
        from(json!({"matchers": ["a=b"], "duration": "1s"})),
        0,
    )
    .await
    .unwrap();
    let window = from(
        json!({"name": "w", "matchers": ["a=b"], "start": "01:00", "duration": "1h", "weekdays": ["sun"]}),
    );
    let window =
        crate::maintenance_windows::put(db, "ada", window, &Default::default()).await.unwrap();
    assert_eq!((silence.owner.as_str(), window.owner.as_deref()), ("ada", Some("ada")));
    let policy = crate::load_policy(db, 0).await.unwrap();
    assert_eq!((policy.silences, policy.windows), (vec![silence.clone()], vec![window]));

    crate::silences::expire(db, "ada", &Scope::Fleet, silence.id, 5).await.unwrap();
    crate::maintenance_windows::delete(db, "ada", "w", &Default::default()).await.unwrap();
    let policy = crate::load_policy(db, 5).await.unwrap();
    assert!(policy.silences.is_empty() && policy.windows.is_empty());
    assert_eq!(
        crate::silences::list(db, &Scope::Fleet, i64::MIN, &PageRequest::default())
            .await
            .unwrap()
            .items[0]
            .ends_at,
        Time(5)
    );
    assert_eq!(crate::revision::get(db).await.unwrap(), before + 4);
}

async fn alerts_stay_with_their_customer(db: &Db) {
    let firing = |key, customer| alert(key, customer, AlertState::Firing);
    let news = vec![
        firing("a", "acme"),
        firing("b", "acme"),
        firing("z", "zeta"),
        alert("gone", "acme", AlertState::Resolved),
    ];
    let policy = RoutingPolicy {
        receivers: [("hook".into(), hook("hook"))].into(),
        ..RoutingPolicy::default()
    };
    let mut pipeline = Pipeline::default();
    pipeline.step(news, &policy, &Fleet::default(), 0);
    let mut tx = db.begin().await.unwrap();
    crate::save(&mut tx, pipeline.take_changes(), 0).await.unwrap();
    tx.commit().await.unwrap();

    let (acme, open) = (Scope::Customer("acme".parse().unwrap()), AlertFilter::default());
    let first =
        crate::list(db, &acme, &open, &PageRequest { limit: Some(1), cursor: None }).await.unwrap();
    let rest = crate::list(db, &acme, &open, &PageRequest { limit: None, cursor: first.next })
        .await
        .unwrap();
    assert_eq!((first.items.len(), rest.items.len()), (1, 1));
    assert_ne!(first.items[0].id, rest.items[0].id);
    let resolved = AlertFilter {
        state: Some(AlertState::Resolved),
        cluster: Some("acme".parse().unwrap()),
        undelivered: false,
    };
    assert_eq!(
        crate::list(db, &acme, &resolved, &PageRequest::default()).await.unwrap().items[0].id,
        fingerprint("gone")
    );
    assert!(matches!(crate::get(db, &acme, &fingerprint("z")).await, Err(Error::NotFound(_))));

    let events = async |scope| {
        let page = crate::history(db, scope, &HistoryFilter::default(), &PageRequest::default())
            .await
            .unwrap();
        page.items.iter().map(|entry| entry.event).collect::<Vec<_>>()
    };
    assert_eq!(events(&acme).await, [EventKind::Firing; 2]);
    assert_eq!(events(&Scope::Fleet).await.len(), 6);

    let all = clusters(db, &Scope::Fleet).await;
    crate::set_acknowledged(db, "ada", &all, &fingerprint("a"), true).await.unwrap();
    assert_eq!(
        outbox::waiting(db, 9).await.unwrap()[0].1.as_ref().unwrap().state,
        AlertState::Acknowledged
    );
    assert!(crate::set_acknowledged(db, "ada", &all, &fingerprint("gone"), true).await.is_err());
}

async fn deliveries_of_one_group_keep_their_order(db: &Db) {
    let mut tx = db.begin().await.unwrap();
    for (group_key, reason) in [
        ("x", NotificationReason::Firing),
        ("x", NotificationReason::Resolved),
        ("y", NotificationReason::Heartbeat),
        ("y", NotificationReason::Heartbeat),
    ] {
        let new = NewDelivery {
            receiver: "hook",
            group_key,
            reason,
            title: "a\0b",
            alerts: &[],
            body: &json!({}),
            routing_key: None,
        };
        crate::delivery_queue::enqueue(&mut tx, new, 0).await.unwrap();
    }
    tx.commit().await.unwrap();
    assert_eq!(crate::delivery_queue::queues(db).await.unwrap(), [("hook".to_owned(), 3, 0)]);

    for (now_ms, id, error, retry_at) in
        [(0, 1, Some("503"), Some(Time(9))), (1, 4, Some("404"), None), (9, 1, None, None)]
    {
        let next =
            crate::delivery_queue::next_due(db, "hook", now_ms).await.unwrap().unwrap().delivery;
        assert_eq!(next.id, id);
        let mut tx = db.begin().await.unwrap();
        let attempt = Attempt { at: Time(now_ms), status: None, error: error.map(str::to_owned) };
        crate::delivery_queue::record_attempt(&mut tx, next, attempt, retry_at).await.unwrap();
        tx.commit().await.unwrap();
    }
    assert_eq!(
        crate::deliveries::resend(db, "ada", 4, 10).await.unwrap().state,
        DeliveryState::Pending
    );
    crate::receivers::delete(db, "ada", &Scope::Fleet, "hook", &Default::default()).await.unwrap();
    let failed = DeliveryFilter {
        receiver: Some("hook".into()),
        state: Some(DeliveryState::Failed),
        ..Default::default()
    };
    let failed = crate::deliveries::list(db, &failed, &PageRequest::default()).await.unwrap().items;
    assert_eq!(failed.iter().map(|delivery| delivery.id).collect::<Vec<_>>(), [4, 2]);
}

/// One turn of a router that has just started. Gives the keys of the alerts that it paged.
async fn route(db: &Db, news: Vec<Alert>, now_ms: i64) -> Vec<String> {
    let mut pipeline = Pipeline::new(crate::load_open(db).await.unwrap());
    let step = pipeline.step(
        news,
        &crate::load_policy(db, now_ms).await.unwrap(),
        &Fleet::default(),
        now_ms,
    );
    let mut tx = db.begin().await.unwrap();
    crate::save(&mut tx, pipeline.take_changes(), now_ms).await.unwrap();
    for sent in &step.notifications {
        let (receiver, group_key, reason) = (&sent.receiver, &sent.group.key, sent.reason);
        let new = NewDelivery {
            receiver,
            group_key,
            reason,
            title: "",
            alerts: &sent.alerts,
            body: &json!(sent.alerts),
            routing_key: None,
        };
        crate::delivery_queue::enqueue(&mut tx, new, now_ms).await.unwrap();
    }
    tx.commit().await.unwrap();
    step.notifications.into_iter().flat_map(|sent| sent.alerts).map(|alert| alert.key).collect()
}

#[tokio::test]
async fn a_customer_that_leaves_is_forgotten_and_costs_no_other_a_page() {
    on_both_databases(async |db| {
        let leaver = add_cluster(&db, "leaver", "leaver").await;
        add_cluster(&db, "acme", "acme").await;
        add_receiver(&db, hook("hook")).await.unwrap();
        let own = Receiver { customer: Some(leaver.customer.id.clone()), ..hook("own") };
        add_receiver(&db, own).await.unwrap();
        let routes = "route: {group_by: [], routes: [{matchers: [customer=leaver], receiver: own, continue: true}, {receiver: hook}]}";
        apply_config(&db, routes).await.unwrap();
        let silence = json!({"matchers": ["cluster=leaver", "node=n"], "duration": "1h", "comment": ""});
        crate::silences::save(&db, "ada", &Scope::Fleet, None, from(silence), 0).await.unwrap();
        let ownership = Ownership { customer: Some(leaver.customer.id.clone()), owner: None };
        let ada = model::Caller { name: "ada".into(), role: model::Role::Operator, scope: model::Scope::Fleet };
        let file = CheckedFile { name: "theirs".into(), text: "groups: []".into(), outline: () };
        crate::rule_files::replace(&db, &ada, &file, ownership, &db::Precondition::None).await.unwrap();
        let news = vec![alert("a", "acme", AlertState::Firing), alert("l", "leaver", AlertState::Firing)];
        assert_eq!(route(&db, news, 0).await, ["a", "l", "l"]);
        let all = PageRequest::default();
        let of_acme = DeliveryFilter { alert: Some(fingerprint("a")), ..Default::default() };
        assert_eq!(crate::deliveries::list(&db, &of_acme, &all).await.unwrap().items.len(), 1);
        let router = db.acquire_lease("routing/0", 0).await.unwrap().unwrap();

        let mut tx = db.begin().await.unwrap();
        outbox::push(&mut tx, &alert("l2", "leaver", AlertState::Firing)).await.unwrap();
        crate::rule_files::save_state(&mut tx, "fleet", "group", leaver.key, Some(&"leaver")).await.unwrap();
        crate::purge::cluster(&mut tx, leaver.id(), leaver.key).await.unwrap();
        crate::purge::customer(&mut tx, &leaver.customer.id).await.unwrap();
        tx.commit().await.unwrap();

        let left = "SELECT document FROM alerts UNION ALL SELECT document FROM alert_history \
            UNION ALL SELECT body FROM deliveries UNION ALL SELECT customer FROM delivery_alerts \
            UNION ALL SELECT document FROM outbox UNION ALL SELECT document FROM silences \
            UNION ALL SELECT document FROM routing UNION ALL SELECT document FROM receivers \
            UNION ALL SELECT document FROM rule_files UNION ALL SELECT document FROM rule_states";
        let left: Vec<String> = sqlx::query_scalar(left).fetch_all(db.pool()).await.unwrap();
        assert!(!left.concat().contains("leaver"), "{left:#?}");
        assert!(matches!(db.begin_under(&router, 1).await, Err(Error::LeaseLost(_))));
        assert_eq!(route(&db, Vec::new(), 1).await, ["a"]);
    })
    .await;
}
