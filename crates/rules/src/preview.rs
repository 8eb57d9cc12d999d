//! What a file's alerts would have come to under the present routes, had nobody acknowledged them.

use std::collections::{BTreeMap, HashMap};

use alert_routing::{NotificationReason, Pipeline, ReceiverKind, RoutingPolicy, payload};
use model::time::Time;
use model::{Alert, AlertState, Fleet, Labels};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::report::RuleProblem;

/// Of alerts, and of pages.
const MAX_LISTED: usize = 10_000;

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Preview {
    pub pages: Vec<PreviewedPage>,
    /// Each time that an alert would have fired, whether or not it paged.
    pub alerts: Vec<PreviewedAlert>,
    pub troubles: Vec<RuleProblem>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct PreviewedPage {
    pub at: Time,
    pub receiver: String,
    pub reason: NotificationReason,
    pub title: String,
    pub alerts: usize,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct PreviewedAlert {
    pub labels: Labels,
    pub annotations: BTreeMap<String, String>,
    pub starts_at: Time,
    /// Null if it was still firing at the end.
    pub ends_at: Option<Time>,
}

/// Gathers the evaluators' alerts, cluster by cluster.
#[derive(Default)]
pub struct Replay {
    news: BTreeMap<i64, Vec<Alert>>,
    alerts: Vec<PreviewedAlert>,
    firing: HashMap<String, usize>,
}

fn too_many(what: &str) -> String {
    format!(
        "the rules would have made more than {MAX_LISTED} {what}: shorten the range or pick a cluster"
    )
}

impl Replay {
    pub fn add(&mut self, time_ms: i64, alert: Alert) -> Result<(), String> {
        if alert.state == AlertState::Resolved {
            let index = self.firing.remove(&alert.key);
            index.into_iter().for_each(|index| self.alerts[index].ends_at = alert.ends_at);
        } else if self.firing.contains_key(&alert.key) {
            // New annotations page nobody.
            return Ok(());
        } else if self.alerts.len() == MAX_LISTED {
            return Err(too_many("alerts"));
        } else {
            self.firing.insert(alert.key.clone(), self.alerts.len());
            let (labels, annotations) = (alert.labels.clone(), alert.annotations.clone());
            self.alerts.push(PreviewedAlert {
                labels,
                annotations,
                starts_at: alert.starts_at,
                ends_at: None,
            });
        }
        self.news.entry(time_ms).or_default().push(alert);
        Ok(())
    }

    /// `go_on` is asked between steps, and may end the work with its error.
    pub fn route(
        mut self,
        policy: &RoutingPolicy,
        end_ms: i64,
        go_on: impl Fn() -> Result<(), String>,
    ) -> Result<Preview, String> {
        // With no fleet, clusters that are only observed count as live: that is when a preview is wanted most.
        let (mut pipeline, fleet) = (Pipeline::default(), Fleet::default());
        let (mut pages, mut due_ms) = (Vec::new(), None);
        while let Some(now_ms) = self
            .news
            .keys()
            .next()
            .copied()
            .into_iter()
            .chain(due_ms)
            .min()
            .filter(|ms| *ms <= end_ms)
        {
            go_on()?;
            let step = pipeline.step(
                self.news.remove(&now_ms).unwrap_or_default(),
                policy,
                &fleet,
                now_ms,
            );
            pipeline.take_changes();
            due_ms = step.next_ms;
            for sent in step.notifications.into_iter().filter(|sent| sent.reason.pages()) {
                let forwards = policy
                    .receivers
                    .get(&sent.receiver)
                    .is_some_and(|r| r.kind == ReceiverKind::Alertmanager);
                if forwards && sent.reason == NotificationReason::Repeat {
                    continue;
                }
                let (title, alerts) = (payload::title(&sent), sent.alerts.len());
                pages.push(PreviewedPage {
                    at: Time(now_ms),
                    receiver: sent.receiver,
                    reason: sent.reason,
                    title,
                    alerts,
                });
            }
            if pages.len() > MAX_LISTED {
                return Err(too_many("pages"));
            }
        }
        self.alerts.sort_by_key(|alert| alert.starts_at);
        Ok(Preview { pages, alerts: self.alerts, troubles: Vec::new() })
    }
}
