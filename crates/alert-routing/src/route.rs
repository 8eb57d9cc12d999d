//! The tree of routes. It reads as Alertmanager's `route` and `inhibit_rules` do, with `escalate` added.

use std::collections::BTreeSet;

use model::re2::{QUERY_BUDGET_BYTES, within_budget};
use model::time::SECOND_MS;
use model::{CLUSTER_LABEL, CUSTOMER_LABEL, Labels, yaml};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{InhibitRule, Matchers, Period};

/// As a receiver, drops the alert.
pub(crate) const NOBODY: &str = "null";
pub(crate) const SEVERITY_LABEL: &str = "severity";
const MAX_ROUTES: usize = 2_000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Routing {
    pub route: Route,
    #[serde(default)]
    pub inhibit_rules: Vec<InhibitRule>,
}

/// What a route leaves out, it inherits.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Route {
    #[serde(skip_serializing_if = "Matchers::is_empty")]
    pub matchers: Matchers,
    /// At the root, the default receivers unless set. `"null"` is nobody.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receiver: Option<String>,
    /// `["..."]` sends every alert alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group_by: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group_wait: Option<Period>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group_interval: Option<Period>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeat_interval: Option<Period>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub escalate: Option<Vec<Escalation>>,
    /// Later siblings are tried too.
    #[serde(rename = "continue", skip_serializing_if = "std::ops::Not::not")]
    pub carry_on: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(no_recursion)]
    pub routes: Vec<Route>,
}

/// Pages `receiver` if nobody has acknowledged this long after the first page.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Escalation {
    pub after: Period,
    pub receiver: String,
}

/// A route with all that it inherits.
#[derive(Debug, Clone, Default)]
pub(crate) struct ResolvedRoute<'a> {
    pub path: String,
    pub receiver: Option<&'a str>,
    pub group_by: Option<&'a [String]>,
    pub group_wait: Option<Period>,
    pub group_interval: Option<Period>,
    pub repeat_interval: Option<Period>,
    pub escalate: &'a [Escalation],
    /// A matcher on the way here names the severity.
    pub asks_by_severity: bool,
}

impl Routing {
    /// Reads YAML or JSON. Errors quote no lines: an Alertmanager file that was sent whole holds secrets.
    pub fn parse(text: &str) -> Result<Self, String> {
        within_budget(QUERY_BUDGET_BYTES, || {
            serde_saphyr::from_str_with_options(text, yaml::options())
        })
        .map_err(|error| yaml::describe(&error))
    }

    /// `exists` tells whether a receiver of that name takes alerts.
    pub fn check(&self, exists: impl Fn(&str) -> bool) -> Result<(), String> {
        if !self.route.matchers.is_empty() {
            return Err(
                "the root route takes every alert: move its matchers to one of its routes".into()
            );
        }
        let routes = self.all_routes();
        if routes.len() + self.inhibit_rules.len() > MAX_ROUTES {
            return Err(format!("there are more than {MAX_ROUTES} routes and inhibit rules"));
        }
        if let Some(name) = self.receivers().find(|name| *name != NOBODY && !exists(name)) {
            return Err(format!("no receiver named {name:?} takes alerts: add it first"));
        }
        for route in routes {
            if let Some(short) = route.repeat_interval.filter(|period| period.0 < SECOND_MS) {
                return Err(format!(
                    "repeat_interval {short} of route {} is below 1s",
                    route.matchers
                ));
            }
        }
        Ok(())
    }

    /// Every name that a route or an escalation uses.
    pub fn receivers(&self) -> impl Iterator<Item = &str> {
        self.all_routes().into_iter().flat_map(Route::receivers)
    }

    pub(crate) fn matchers(&self) -> impl Iterator<Item = &Matchers> {
        self.all_routes().into_iter().map(|route| &route.matchers)
    }

    /// Those that are used outside the routes for some customers or clusters.
    pub(crate) fn fleet_wide_receivers(&self) -> BTreeSet<&str> {
        let (mut names, mut routes) = (BTreeSet::new(), vec![&self.route]);
        while let Some(route) = routes.pop() {
            if !route.matchers.mention(CUSTOMER_LABEL) && !route.matchers.mention(CLUSTER_LABEL) {
                names.extend(route.receivers());
                routes.extend(&route.routes);
            }
        }
        names
    }

    /// Drops the routes and inhibit rules that are only for alerts with this label, and the uses of receivers that
    /// are gone. A route that loses its receiver takes its parent's.
    pub fn forget(&mut self, label: &str, value: &str, gone: &[String]) {
        self.inhibit_rules.retain(|rule| {
            !rule.source_matchers.require(label, value)
                && !rule.target_matchers.require(label, value)
        });
        let mut routes = vec![&mut self.route];
        while let Some(route) = routes.pop() {
            route.receiver.take_if(|name| gone.contains(name));
            route
                .escalate
                .iter_mut()
                .for_each(|steps| steps.retain(|step| !gone.contains(&step.receiver)));
            route.routes.retain(|child| !child.matchers.require(label, value));
            routes.extend(&mut route.routes);
        }
    }

    fn all_routes(&self) -> Vec<&Route> {
        let mut routes = vec![&self.route];
        let mut next = 0;
        while let Some(&route) = routes.get(next) {
            routes.extend(&route.routes);
            next += 1;
        }
        routes
    }
}

impl Route {
    fn receivers(&self) -> impl Iterator<Item = &str> {
        let later = self.escalate.iter().flatten().map(|step| step.receiver.as_str());
        self.receiver.as_deref().into_iter().chain(later)
    }

    /// The deepest routes that match. A route takes the alert itself only if none of its children does.
    pub(crate) fn leaves<'a>(
        &'a self,
        parent: &ResolvedRoute<'a>,
        labels: &Labels,
    ) -> Vec<ResolvedRoute<'a>> {
        let separator = if parent.path.is_empty() { "" } else { "/" };
        let own = ResolvedRoute {
            path: format!("{}{separator}{}", parent.path, self.matchers),
            receiver: self.receiver.as_deref().or(parent.receiver),
            group_by: self.group_by.as_deref().or(parent.group_by),
            group_wait: self.group_wait.or(parent.group_wait),
            group_interval: self.group_interval.or(parent.group_interval),
            repeat_interval: self.repeat_interval.or(parent.repeat_interval),
            escalate: self.escalate.as_deref().unwrap_or(parent.escalate),
            asks_by_severity: parent.asks_by_severity || self.matchers.mention(SEVERITY_LABEL),
        };
        let mut leaves = Vec::new();
        for child in self.routes.iter().filter(|child| child.matchers.matches(labels)) {
            leaves.extend(child.leaves(&own, labels));
            if !child.carry_on {
                break;
            }
        }
        if leaves.is_empty() {
            leaves.push(own);
        }
        leaves
    }
}
