//! Pending and firing alerts. Their JSON is what survives a restart.

use std::collections::BTreeMap;

use model::time::{MINUTE_MS, Time};
use model::{Alert, AlertState, Labels};
use serde::{Deserialize, Serialize};

/// Annotations that quote the value change with every round, and each change costs the router a write.
const REFRESH_INTERVAL_MS: i64 = MINUTE_MS;

/// One group in one cluster, by rule id. A rule with nothing to remember has no entry.
pub type GroupState = BTreeMap<String, RuleState>;

/// By key.
pub type Alerts = BTreeMap<String, ActiveAlert>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RuleState {
    #[serde(skip_serializing_if = "Alerts::is_empty")]
    pub alerts: Alerts,
    /// The alert that says that the rule keeps failing.
    #[serde(skip_serializing_if = "Alerts::is_empty")]
    pub(crate) failing: Alerts,
    /// The alert that says how many series are over the rule's limit.
    #[serde(skip_serializing_if = "Alerts::is_empty")]
    pub(crate) overflow: Alerts,
    /// Why the last evaluation failed, which leaves its alerts as they were, or fired for only some series.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The cluster sends none of these, so the rule can never match.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missing_metrics: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ActiveAlert {
    pub labels: Labels,
    pub annotations: BTreeMap<String, String>,
    /// As text, since JSON has no NaN.
    pub value: String,
    pub active_ms: i64,
    /// When it last matched, while it is pending.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    matched_ms: Option<i64>,
    /// None while it is pending.
    pub fired_ms: Option<i64>,
    /// When the expression stopped matching, under `keep_firing_for`.
    pub kept_since_ms: Option<i64>,
    #[serde(rename = "announced_ms")]
    sent_ms: i64,
    /// Its annotations have changed since.
    outdated: bool,
    #[serde(default)]
    pub(crate) for_customers: bool,
    /// Kept here for the resolve that follows its file's deletion.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    self_service: bool,
}

/// One element of an alerting rule's result, with its templates filled in.
pub(crate) struct Match {
    pub labels: Labels,
    pub annotations: BTreeMap<String, String>,
    pub value: f64,
    pub for_customers: bool,
    pub self_service: bool,
}

/// A rule's `for` and `keep_firing_for`, and its group's `interval`.
#[derive(Clone, Copy)]
pub(crate) struct Delays {
    pub interval_ms: i64,
    pub for_ms: i64,
    pub keep_firing_for_ms: i64,
}

impl ActiveAlert {
    pub fn state(&self) -> &'static str {
        if self.fired_ms.is_some() { "firing" } else { "pending" }
    }

    /// None while it is pending.
    fn to_alert(&self, key: &str, ends_at: Option<Time>) -> Option<Alert> {
        Some(Alert {
            key: key.to_owned(),
            state: if ends_at.is_some() { AlertState::Resolved } else { AlertState::Firing },
            labels: self.labels.clone(),
            annotations: self.annotations.clone(),
            starts_at: Time(self.fired_ms?),
            ends_at,
            urgent: false,
            page: 1,
            incident: None,
            path: format!("/alerts/{}", alert_routing::fingerprint(key)),
            staff_only: !self.for_customers,
            self_service: self.self_service,
            members: Vec::new(),
        })
    }
}

impl RuleState {
    /// For a rule that is no longer evaluated here.
    pub fn resolve_all(&self, now_ms: i64) -> impl Iterator<Item = Alert> {
        let all = self.alerts.iter().chain(&self.failing).chain(&self.overflow);
        all.filter_map(move |(key, alert)| alert.to_alert(key, Some(Time(now_ms))))
    }

    /// Takes out the alerts whose labels `pick` picks.
    pub fn split_off(&mut self, pick: impl Fn(&Labels) -> bool) -> Self {
        let alerts = self.alerts.extract_if(.., |_, alert| pick(&alert.labels)).collect();
        Self { alerts, ..Self::default() }
    }
}

/// Takes one round's matches, by key, and adds to `news` what the router must learn.
pub(crate) fn advance(
    alerts: &mut Alerts,
    rule: Delays,
    matches: BTreeMap<String, Match>,
    now_ms: i64,
    news: &mut Vec<Alert>,
) {
    alerts.retain(|key, alert| {
        if matches.contains_key(key) {
            return true;
        }
        let gone_ms = now_ms - *alert.kept_since_ms.get_or_insert(now_ms);
        let kept = alert.fired_ms.is_some() && gone_ms < rule.keep_firing_for_ms;
        if !kept {
            news.extend(alert.to_alert(key, Some(Time(now_ms))));
        }
        kept
    });
    for (key, Match { labels, annotations, value, for_customers, self_service }) in matches {
        let alert = alerts.entry(key.clone()).or_insert_with(|| ActiveAlert {
            labels,
            annotations: BTreeMap::new(),
            value: String::new(),
            active_ms: now_ms,
            matched_ms: None,
            fired_ms: None,
            kept_since_ms: None,
            sent_ms: 0,
            outdated: false,
            for_customers,
            self_service,
        });
        alert.outdated |= alert.annotations != annotations;
        (alert.annotations, alert.value, alert.kept_since_ms) =
            (annotations, promql::format_float(value), None);
        // Two matches either side of an outage say nothing of the time between. A restart or a missed round is no outage.
        let gap_ms = alert.matched_ms.map_or(0, |matched_ms| now_ms - matched_ms);
        alert.active_ms += (gap_ms - MINUTE_MS.max(2 * rule.interval_ms)).max(0);
        let due = match alert.fired_ms {
            None => now_ms - alert.active_ms >= rule.for_ms,
            Some(_) if alert.for_customers != for_customers => true,
            Some(_) => alert.outdated && now_ms - alert.sent_ms >= REFRESH_INTERVAL_MS,
        };
        alert.for_customers = for_customers;
        if due {
            alert.fired_ms.get_or_insert(now_ms);
            (alert.sent_ms, alert.outdated) = (now_ms, false);
            news.extend(alert.to_alert(&key, None));
        }
        alert.matched_ms = alert.fired_ms.is_none().then_some(now_ms);
    }
}
