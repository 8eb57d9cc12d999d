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
        alerts::testing::add_receiver(&db, serde_json::from_value(receiver).unwrap())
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
        self.announce("firing").await;
    }

    async fn announce(&self, state: &str) {
        let alert = json!({"key": "incident/1", "state": state, "labels": {"severity": "critical", "customer": "acme"}, "annotations": {},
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
        let delivery_worker = DeliveryWorker {
            db: self.db.clone(),
            lease,
            http: crate::request::Clients::new(Default::default()).unwrap(),
        };
        let next = alerts::delivery_queue::next_due(&self.db, "r", now_ms).await.unwrap()?;
        let receiver = alerts::receivers::get(&self.db, "r").await.unwrap();
        Some(delivery_worker.attempt(Some(&receiver), next, || now_ms).await.unwrap())
    }

    async fn edit(&self, mut receiver: Value) -> db::Result<()> {
        receiver["name"] = json!("r");
        alerts::testing::replace_receiver(&self.db, serde_json::from_value(receiver).unwrap())
            .await
            .map(drop)
    }

    async fn undelivered(&self) -> Vec<String> {
        let filter = alerts::AlertFilter { undelivered: true, ..Default::default() };
        let page =
            alerts::list(&self.db, &model::Scope::Fleet, &filter, &PageRequest::default()).await;
        page.unwrap()
            .items
            .iter()
            .flat_map(|alert| &alert.undelivered)
            .map(ToString::to_string)
            .collect()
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
    rig.router().await.run_once(MINUTE_MS).await.unwrap();
    assert_eq!(rig.deliver(MINUTE_MS).await, None);
    assert_eq!(rig.hook.pages().len(), 1);
}

#[tokio::test]
async fn a_worker_that_was_replaced_sends_nothing() {
    let rig = Rig::with_a_page_queued().await;
    drop(harness::http_client());
    let lease = rig.db.acquire_lease("delivery", 0).await.unwrap().unwrap();
    let replaced = DeliveryWorker {
        db: rig.db.clone(),
        lease,
        http: crate::request::Clients::new(Default::default()).unwrap(),
    };
    let next = alerts::delivery_queue::next_due(&rig.db, "r", 0).await.unwrap().unwrap();
    rig.deliver(1).await.unwrap();
    let receiver = alerts::receivers::get(&rig.db, "r").await.unwrap();
    assert!(matches!(
        replaced.attempt(Some(&receiver), next, || 2).await,
        Err(db::Error::LeaseLost(_))
    ));
    assert_eq!(rig.hook.pages().len(), 1);
}

#[tokio::test]
async fn a_refused_page_is_tried_under_one_key_for_as_long_as_it_fires_and_shown_as_not_delivered()
{
    let rig = Rig::with_a_page_queued().await;
    let mut now_ms = 0;
    for (wait_s, status) in
        [(1, 404), (2, 401), (4, 403), (8, 400), (16, 503), (30, 410), (30, 404)]
    {
        rig.hook.answer_with(status, &[]);
        rig.deliver(now_ms).await.unwrap();
        let due_ms = rig.only_delivery().await.next_attempt_at.unwrap().0;
        assert!((wait_s * 1_000..=wait_s * 2_000).contains(&(due_ms - now_ms)), "{due_ms}");
        now_ms = due_ms;
        assert_eq!(rig.deliver(now_ms - 1).await, None);
    }
    rig.deliver(3 * DAY_MS).await.unwrap();
    rig.router().await.run_once(3 * DAY_MS).await.unwrap();
    assert_eq!(rig.undelivered().await, ["r: answered 404 Not Found"]);
    assert!(
        alerts::receivers::view(&rig.db, &model::Scope::Fleet, "r")
            .await
            .unwrap()
            .0
            .failure
            .is_some()
    );

    rig.hook.answer_with(204, &[]);
    rig.deliver(4 * DAY_MS).await.unwrap();
    let delivered = rig.only_delivery().await;
    rig.router().await.run_once(4 * DAY_MS).await.unwrap();
    assert_eq!((delivered.state, rig.undelivered().await), (DeliveryState::Delivered, vec![]));
    let requests = rig.hook.received();
    assert!(requests.iter().all(|request| request.headers["webhook-id"] == delivered.key
        && request.body == requests[0].body));
}

#[tokio::test]
async fn a_page_is_given_up_a_day_after_its_alert_and_is_not_sent_again_once_untrue() {
    let rig = Rig::with_a_page_queued().await;
    rig.announce("resolved").await;
    rig.router().await.run_once(1).await.unwrap();
    rig.hook.answer_with(404, &[]);
    while rig.deliver(2 * DAY_MS).await.is_some() {}
    let resend = async |id| alerts::deliveries::resend(&rig.db, "ada", id, 2 * DAY_MS).await;
    assert!(resend(1).await.unwrap_err().to_string().contains("out of date"));
    assert_eq!(resend(2).await.unwrap().state, DeliveryState::Pending);
}

#[tokio::test]
async fn a_receiver_that_becomes_a_customers_gets_nothing_that_was_meant_for_others() {
    let rig = Rig::with_a_page_queued().await;
    tenants::testing::add_cluster(&rig.db, "zeta", "zeta").await;
    let limited = json!({"kind": "webhook", "customer": "zeta"});
    let set_routes = async |text| alerts::testing::apply_config(&rig.db, text).await;
    set_routes("route: {receiver: r}").await.unwrap();
    assert!(rig.edit(limited.clone()).await.unwrap_err().to_string().contains("root route"));

    set_routes("route: {}").await.unwrap();
    rig.edit(limited).await.unwrap();
    rig.deliver(1).await.unwrap();
    let refused = alerts::deliveries::resend(&rig.db, "ada", 1, 2).await.unwrap_err();
    assert!(
        refused.to_string().contains("not for that customer") && rig.hook.received().is_empty()
    );
    rig.router().await.run_once(3).await.unwrap();
    assert!(rig.undelivered().await[0].contains("no receiver takes it"));
}

#[tokio::test]
async fn a_new_routing_key_closes_what_is_open_under_the_old_one_and_pages_it_again() {
    let rig = Rig::new(json!({"kind": "pagerduty", "routing_key": "old", "default": true})).await;
    rig.fire().await;
    let now_ms = model::time::now_ms();
    rig.router().await.run_once(now_ms).await.unwrap();
    rig.hook.answer_with(429, &[]);
    assert_eq!(rig.deliver(now_ms).await, Some(MINUTE_MS));
    rig.hook.answer_with(202, &[]);
    rig.deliver(now_ms + MINUTE_MS).await.unwrap();

    rig.edit(json!({"kind": "pagerduty", "routing_key": "new", "default": true})).await.unwrap();
    rig.router().await.run_once(now_ms + 2 * MINUTE_MS).await.unwrap();
    while rig.deliver(now_ms + 2 * MINUTE_MS).await.is_some() {}
    let event =
        |body: Value| format!("{} {}", body["event_action"], body["routing_key"]).replace('"', "");
    let events: Vec<_> = rig.hook.received().iter().map(|request| event(request.json())).collect();
    assert_eq!(events[1..], ["trigger old", "resolve old", "resolve new", "trigger new"]);
}

#[tokio::test]
async fn what_waited_for_an_alertmanager_does_not_arrive_expired() {
    let rig = Rig::new(json!({"kind": "alertmanager", "default": true})).await;
    rig.fire().await;
    rig.router().await.run_once(0).await.unwrap();
    rig.deliver(DAY_MS).await.unwrap();
    assert_eq!(rig.hook.received()[0].json()[0]["endsAt"], "1970-01-02T00:20:00Z");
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
    assert_eq!(delivery.state, DeliveryState::Pending);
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
