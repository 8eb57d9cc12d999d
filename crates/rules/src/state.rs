//! Pending and firing alerts. Their JSON is what survives a restart.

use std::collections::BTreeMap;

use model::time::{MINUTE_MS, Time};
use model::{Alert, AlertState, Labels};
use serde::{Deserialize, Serialize};

use crate::RuleOutline;

/// Annotations that quote the value change with every round, and each change costs the router a write.
const REFRESH_INTERVAL_MS: i64 = MINUTE_MS;

/// One group in one cluster, by rule id. A rule with nothing to remember has no entry.
pub type GroupState = BTreeMap<String, RuleState>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RuleState {
    /// By key.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub alerts: BTreeMap<String, ActiveAlert>,
    /// Why the last evaluation failed. Its alerts then stay as they were.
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
    /// None while it is pending.
    pub fired_ms: Option<i64>,
    /// When the expression stopped matching, under `keep_firing_for`.
    pub kept_since_ms: Option<i64>,
    #[serde(rename = "announced_ms")]
    sent_ms: i64,
    /// Its annotations have changed since.
    outdated: bool,
}

/// One element of an alerting rule's result, with its templates filled in.
pub(crate) struct Match {
    pub labels: Labels,
    pub annotations: BTreeMap<String, String>,
    pub value: f64,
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
        })
    }
}

impl RuleState {
    /// Takes one round's matches, by key, and adds to `news` what the router must learn.
    pub(crate) fn advance(
        &mut self,
        rule: &RuleOutline,
        matches: BTreeMap<String, Match>,
        now_ms: i64,
        news: &mut Vec<Alert>,
    ) {
        self.alerts.retain(|key, alert| {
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
        for (key, Match { labels, annotations, value }) in matches {
            let alert = self.alerts.entry(key.clone()).or_insert_with(|| ActiveAlert {
                labels,
                annotations: BTreeMap::new(),
                value: String::new(),
                active_ms: now_ms,
                fired_ms: None,
                kept_since_ms: None,
                sent_ms: 0,
                outdated: false,
            });
            alert.outdated |= alert.annotations != annotations;
            (alert.annotations, alert.value, alert.kept_since_ms) =
                (annotations, promql::format_float(value), None);
            let due = match alert.fired_ms {
                None => now_ms - alert.active_ms >= rule.for_ms,
                Some(_) => alert.outdated && now_ms - alert.sent_ms >= REFRESH_INTERVAL_MS,
            };
            if due {
                alert.fired_ms.get_or_insert(now_ms);
                (alert.sent_ms, alert.outdated) = (now_ms, false);
                news.extend(alert.to_alert(&key, None));
            }
        }
    }

    /// For a rule that is no longer evaluated here.
    pub fn resolve_all(&self, now_ms: i64) -> impl Iterator<Item = Alert> {
        self.alerts.iter().filter_map(move |(key, alert)| alert.to_alert(key, Some(Time(now_ms))))
    }
}
