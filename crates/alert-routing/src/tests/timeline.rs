//! A pipeline on an injected clock. The pipeline is rebuilt from its stored form after every step,
//! so each test also shows that a restart at any moment changes nothing.

use std::collections::BTreeMap;

use model::AlertState::Firing;
use model::time::Time;
use model::{Alert, Fleet};
use serde_json::{Value, json};

use super::receiver;
use crate::{
    DeliveryFailures, Period, Pipeline, QueuedDelivery, Routing, RoutingPolicy, Silence,
    TrackedAlert, fingerprint,
};

#[derive(Default)]
pub struct Timeline {
    pub policy: RoutingPolicy,
    pub fleet: Fleet,
    pub stored: BTreeMap<String, String>,
    /// What waits for a receiver that has refused it.
    pub queue: Vec<QueuedDelivery>,
    pub next_ms: Option<i64>,
    pub sent: Vec<String>,
    pub history: Vec<String>,
}

pub fn ms(time: &str) -> i64 {
    time.parse::<Period>().unwrap().0
}

impl Timeline {
    pub fn new(routes: &str) -> Self {
        let mut timeline = Self::default();
        timeline.add("first", json!({"default": true}));
        timeline.add("second", json!({}));
        timeline.add("third", json!({}));
        timeline.policy.routing = Routing::parse(routes).unwrap();
        timeline.policy.routing.check(|name| timeline.policy.receivers.contains_key(name)).unwrap();
        timeline
    }

    pub fn add(&mut self, name: &str, settings: Value) {
        self.policy.receivers.insert(name.into(), receiver(name, settings));
    }

    pub fn silence(&mut self, matcher: &str, from: &str, until: &str) {
        self.policy.silences.push(Silence {
            id: 7,
            matchers: vec![matcher.to_owned()].try_into().unwrap(),
            starts_at: Time(ms(from)),
            ends_at: Time(ms(until)),
            owner: "ada".into(),
            comment: String::new(),
            customer: None,
            updated_at: None,
        });
    }

    pub fn refuse(&mut self, receiver: &str, key: &str, time: &str) {
        self.queue.push(QueuedDelivery {
            receiver: receiver.into(),
            queued_ms: ms(time),
            failure: Some((ms(time), "answered 404".into())),
            pages: vec![fingerprint(key)],
        });
        self.at(time, &[]);
    }

    pub fn tracked(&self, key: &str) -> TrackedAlert {
        serde_json::from_str(&self.stored[key]).unwrap()
    }

    pub fn step(&mut self, now_ms: i64, news: Vec<Alert>) {
        let stored = self.stored.values().map(|json| serde_json::from_str(json).unwrap());
        let mut pipeline = Pipeline::new(stored.filter(TrackedAlert::is_open).collect());
        pipeline.set_failures(DeliveryFailures::of(&self.queue, now_ms));
        let step = pipeline.step(news, &self.policy, &self.fleet, now_ms);
        self.next_ms = step.next_ms;
        for sent in step.notifications {
            let alerts = sent.alerts.iter().map(|alert| match alert.state {
                Firing => alert.key.clone(),
                state => format!("{}({state})", alert.key),
            });
            let alerts = alerts.collect::<Vec<_>>().join(" ");
            self.sent.push(format!(
                "{} {} {}: {alerts}",
                Period(now_ms),
                sent.receiver,
                sent.reason
            ));
        }
        let changes = pipeline.take_changes();
        for tracked in changes.alerts {
            self.stored.insert(tracked.alert.key.clone(), serde_json::to_string(&tracked).unwrap());
        }
        let lines = changes
            .events
            .iter()
            .map(|event| format!("{} {} {}", Period(event.at.0), event.kind, event.detail));
        self.history.extend(lines.map(|line| line.trim_end().to_owned()));
    }

    /// The clock stops only where the pipeline asked to be woken, as it does in the service.
    pub fn at(&mut self, time: &str, news: &[&Alert]) {
        while let Some(due_ms) = self.next_ms.filter(|due_ms| *due_ms < ms(time)) {
            self.step(due_ms, Vec::new());
        }
        self.step(ms(time), news.iter().copied().cloned().collect());
    }

    #[track_caller]
    pub fn expect(&mut self, until: &str, sent: &[&str]) {
        self.at(until, &[]);
        assert_eq!(std::mem::take(&mut self.sent), sent);
    }
}
