//! The router and the delivery worker on an injected clock, with a real database and a real HTTP server.

use alerts::deliveries::{Delivery, DeliveryFilter, DeliveryState};
use db::{Db, outbox};
use harness::Webhook;
use model::PageRequest;
use model::time::{DAY_MS, MINUTE_MS};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::delivery_worker::DeliveryWorker;
use crate::router::Router;

struct Rig {
    db: Db,
    hook: Webhook,
    _dir: TempDir,
}

impl Rig {
    async fn new(mut receiver: Value) -> Self {
        let (dir, hook) = (tempfile::tempdir().unwrap(), Webhook::start().await);
        let db = Db::open(&format!("sqlite://{}/control.db?mode=rwc", dir.path().display()))
            .await
            .unwrap();
        (receiver["name"], receiver["url"]) = (json!("r"), json!(hook.url));
        alerts::receivers::create(&db, "test", serde_json::from_value(receiver).unwrap())
            .await
            .unwrap();
        Self { db, hook, _dir: dir }
    }

    async fn with_a_page_queued() -> Self {
        let rig = Self::new(json!({"kind": "webhook", "default": true})).await;
        rig.fire().await;
        rig.router().await.run_once(0).await.unwrap();
        rig
    }

    async fn fire(&self) {
        let alert = json!({"key": "incident/1", "state": "firing", "labels": {"severity": "critical"}, "annotations": {},
            "starts_at": "0", "urgent": true, "page": 1, "incident": 1, "path": "/"});
        let mut tx = self.db.begin().await.unwrap();
        outbox::push(&mut tx, &serde_json::from_value(alert).unwrap()).await.unwrap();
        tx.commit().await.unwrap();
    }

    /// As after a restart.
    async fn router(&self) -> Router {
        let lease = self.db.acquire_lease("routing", 0).await.unwrap().unwrap();
        Router::load(
            tenants::Tenants::load(&self.db).await.unwrap(),
            lease,
            "http://watch.invalid".into(),
        )
        .await
        .unwrap()
    }

    /// Attempts the delivery that is due, and gives the rest that the receiver then gets.
    async fn deliver(&self, now_ms: i64) -> Option<i64> {
        // Installs the TLS provider.
        drop(harness::http_client());
        let lease = self.db.acquire_lease("delivery", now_ms).await.unwrap().unwrap();
        let delivery_worker =
            DeliveryWorker { db: self.db.clone(), lease, http: crate::request::client().unwrap() };
        let next = alerts::deliveries::next_due(&self.db, "r", now_ms).await.unwrap()?;
        let receiver = alerts::receivers::get(&self.db, "r").await.unwrap();
        Some(delivery_worker.attempt(Some(&receiver), next, || now_ms).await.unwrap())
    }

    async fn only_delivery(&self) -> Delivery {
        let mut page =
            alerts::deliveries::list(&self.db, &DeliveryFilter::default(), &PageRequest::default())
                .await
                .unwrap();
        assert_eq!(page.items.len(), 1);
        page.items.remove(0)
    }
}

#[tokio::test]
async fn a_crash_before_or_after_routing_neither_loses_the_page_nor_doubles_it() {
    let rig = Rig::new(json!({"kind": "webhook", "default": true})).await;
    rig.fire().await;
    let (mut replaced, mut router) = (rig.router().await, rig.router().await);
    assert!(matches!(replaced.run_once(0).await, Err(db::Error::LeaseLost(_))));
    router.run_once(1).await.unwrap();
    rig.router().await.run_once(2).await.unwrap();
    assert!(rig.deliver(3).await.is_some());
    rig.router().await.run_once(DAY_MS).await.unwrap();
    assert_eq!(rig.deliver(DAY_MS).await, None);
    assert_eq!(rig.hook.pages().len(), 1);
}

#[tokio::test]
async fn a_worker_that_was_replaced_sends_nothing() {
    let rig = Rig::with_a_page_queued().await;
    drop(harness::http_client());
    let lease = rig.db.acquire_lease("delivery", 0).await.unwrap().unwrap();
    let replaced =
        DeliveryWorker { db: rig.db.clone(), lease, http: crate::request::client().unwrap() };
    let next = alerts::deliveries::next_due(&rig.db, "r", 0).await.unwrap().unwrap();
    rig.deliver(1).await.unwrap();
    let receiver = alerts::receivers::get(&rig.db, "r").await.unwrap();
    assert!(matches!(
        replaced.attempt(Some(&receiver), next, || 2).await,
        Err(db::Error::LeaseLost(_))
    ));
    assert_eq!(rig.hook.pages().len(), 1);
}

#[tokio::test]
async fn retries_back_off_under_one_key_and_what_fails_for_a_day_can_be_sent_again() {
    let rig = Rig::with_a_page_queued().await;
    rig.hook.answer_with(503, &[]);
    let mut now_ms = 0;
    for wait_s in [1, 2, 4, 8, 16, 30, 30, 30] {
        rig.deliver(now_ms).await.unwrap();
        let due_ms = rig.only_delivery().await.next_attempt_at.unwrap().0;
        assert!((wait_s * 1_000..=wait_s * 2_000).contains(&(due_ms - now_ms)), "{due_ms}");
        now_ms = due_ms;
        assert_eq!(rig.deliver(now_ms - 1).await, None);
    }
    rig.deliver(DAY_MS).await.unwrap();
    let failed = rig.only_delivery().await;
    assert_eq!(
        (failed.state, failed.attempts.len(), failed.attempts[0].status),
        (DeliveryState::Failed, 9, Some(503))
    );

    rig.hook.answer_with(204, &[]);
    alerts::deliveries::resend(&rig.db, "ada", failed.id, 2 * DAY_MS).await.unwrap();
    rig.deliver(2 * DAY_MS).await.unwrap();
    assert_eq!(rig.only_delivery().await.state, DeliveryState::Delivered);
    let requests = rig.hook.received();
    assert!(
        requests.iter().all(|request| request.headers["webhook-id"] == failed.key
            && request.body == requests[0].body)
    );
}

#[tokio::test]
async fn retry_after_holds_the_whole_receiver_and_a_redirect_is_not_followed() {
    let rig = Rig::with_a_page_queued().await;
    rig.hook.answer_with(429, &[("retry-after", "120")]);
    assert_eq!(rig.deliver(0).await, Some(2 * MINUTE_MS));
    assert_eq!(rig.deliver(2 * MINUTE_MS - 1).await, None);

    let elsewhere = Webhook::start().await;
    rig.hook.answer_with(307, &[("location", &elsewhere.url)]);
    rig.deliver(2 * MINUTE_MS).await.unwrap();
    let delivery = rig.only_delivery().await;
    assert_eq!(delivery.state, DeliveryState::Failed);
    assert!(delivery.attempts[1].error.as_ref().unwrap().contains("redirects are not followed"));
    assert!(elsewhere.received().is_empty());
}

#[tokio::test]
async fn a_heartbeat_keeps_its_interval_and_is_never_sent_late() {
    let rig = Rig::new(json!({"kind": "heartbeat", "interval": "1m"})).await;
    rig.fire().await;
    let mut router = rig.router().await;
    for (now_ms, beats) in [(0, true), (MINUTE_MS - 1, false), (MINUTE_MS, true)] {
        router.run_once(now_ms).await.unwrap();
        assert_eq!(rig.deliver(now_ms).await.is_some(), beats);
    }
    router.run_once(2 * MINUTE_MS).await.unwrap();
    router.run_once(3 * MINUTE_MS).await.unwrap();
    while rig.deliver(3 * MINUTE_MS).await.is_some() {}
    let times: Vec<_> =
        rig.hook.received().iter().map(|request| request.json()["time"].clone()).collect();
    assert_eq!(times, ["1970-01-01T00:00:00Z", "1970-01-01T00:01:00Z", "1970-01-01T00:03:00Z"]);
}
