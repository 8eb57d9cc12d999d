//! The tree of routes. It reads as Alertmanager's `route` and `inhibit_rules` do, with `escalate` added.

use std::collections::{BTreeMap, BTreeSet};

use model::time::SECOND_MS;
use model::{CLUSTER_LABEL, CUSTOMER_LABEL, Labels};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{InhibitRule, Matchers, NamedTimeInterval, Period};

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
    /// The names in routes that stand for several receivers, or for none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub receivers: Vec<ReceiverGroup>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub time_intervals: Vec<NamedTimeInterval>,
    /// The definitions that receivers' templates call, by file.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub template_files: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Global::is_default")]
    pub global: Global,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = RoutingGlobal)]
pub struct Global {
    /// An alert that is posted without an end resolves this long after it was last posted. 5m unless set.
    pub resolve_timeout: Option<Period>,
}

impl Global {
    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

/// What Alertmanager calls a receiver. Each of its integrations is a receiver here.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ReceiverGroup {
    pub name: String,
    pub members: Vec<String>,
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
    /// It sends nothing within these. They are not inherited.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mute_time_intervals: Vec<String>,
    /// It sends nothing outside these. They are not inherited.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub active_time_intervals: Vec<String>,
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
    pub mute_time_intervals: &'a [String],
    pub active_time_intervals: &'a [String],
    /// A matcher on the way here names the severity.
    pub asks_by_severity: bool,
}

impl Routing {
    /// What is wrong with it, whichever receivers exist.
    pub(crate) fn problems(&self) -> Vec<String> {
        let (root, routes, mut problems) = (&self.route, self.all_routes(), Vec::new());
        if !root.matchers.is_empty() || root.time_intervals().next().is_some() {
            problems.push("the root route takes every alert: move its matchers and time intervals to one of its routes".into());
        }
        if routes.len() + self.inhibit_rules.len() + self.time_intervals.len() > MAX_ROUTES {
            return vec![format!(
                "there are more than {MAX_ROUTES} routes, inhibit rules and time intervals"
            )];
        }
        problems
            .extend(self.time_intervals.iter().filter_map(|interval| interval.contains(0).err()));
        for route in routes {
            if let Some(short) = route.repeat_interval.filter(|period| period.0 < SECOND_MS) {
                problems.push(format!(
                    "repeat_interval {short} of route {} is below 1s",
                    route.matchers
                ));
            }
            let unknown = route
                .time_intervals()
                .filter(|name| self.time_intervals.iter().all(|known| known.name != **name));
            problems.extend(unknown.map(|name| {
                format!("route {}: no time interval is named {name:?}", route.matchers)
            }));
        }
        problems
    }

    /// `exists` tells whether a receiver of that name takes alerts.
    pub fn check(&self, exists: impl Fn(&str) -> bool) -> Result<(), String> {
        let missing = BTreeSet::from_iter(self.receivers().filter(|name| !exists(name)));
        let lines = Vec::from_iter(
            missing
                .iter()
                .map(|name| format!("no receiver named {name:?} takes alerts: add it first")),
        );
        if lines.is_empty() { Ok(()) } else { Err(lines.join("\n")) }
    }

    /// The receivers that a name in a route stands for.
    pub fn members<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let group = self.receivers.iter().find(|group| group.name == name);
        let members = group.into_iter().flat_map(|group| &group.members).map(String::as_str);
        members.chain((group.is_none() && name != NOBODY).then_some(name))
    }

    pub fn name_in_routes<'a>(&'a self, receiver: &'a str) -> &'a str {
        let group = self
            .receivers
            .iter()
            .find(|group| group.members.iter().any(|member| member == receiver));
        group.map_or(receiver, |group| &group.name)
    }

    /// Those of the root route, which gets every customer's alerts.
    pub fn root_receivers(&self) -> impl Iterator<Item = &str> {
        self.route.receiver.iter().flat_map(|name| self.members(name))
    }

    /// Every receiver that a route or an escalation uses.
    pub fn receivers(&self) -> impl Iterator<Item = &str> {
        self.all_routes().into_iter().flat_map(Route::receivers).flat_map(|name| self.members(name))
    }

    /// The names that the routes give an alert with these labels, as `amtool config routes test` prints them.
    pub fn test(&self, labels: &Labels) -> Vec<&str> {
        self.route
            .leaves(&ResolvedRoute::default(), labels)
            .into_iter()
            .filter_map(|leaf| leaf.receiver)
            .collect()
    }

    pub fn matchers(&self) -> impl Iterator<Item = &Matchers> {
        self.all_routes().into_iter().map(|route| &route.matchers)
    }

    /// Those that are used outside the routes for some customers or clusters.
    pub(crate) fn fleet_wide_receivers(&self) -> BTreeSet<&str> {
        let (mut names, mut routes) = (BTreeSet::new(), vec![&self.route]);
        while let Some(route) = routes.pop() {
            if !route.matchers.mention(CUSTOMER_LABEL) && !route.matchers.mention(CLUSTER_LABEL) {
                names.extend(route.receivers().flat_map(|name| self.members(name)));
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
        let mut gone = gone.to_vec();
        for group in &mut self.receivers {
            let had_members = !group.members.is_empty();
            group.members.retain(|member| !gone.contains(member));
            gone.extend((had_members && group.members.is_empty()).then(|| group.name.clone()));
        }
        self.receivers.retain(|group| !group.members.is_empty() || !gone.contains(&group.name));
        gone.retain(|name| self.receivers.iter().all(|group| group.name != *name));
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

impl ResolvedRoute<'_> {
    /// Why it sends nothing while just these time intervals hold.
    pub fn muted_by(&self, holding: &BTreeSet<&str>) -> Option<String> {
        let holds = |name: &&String| holding.contains(name.as_str());
        let active = self.active_time_intervals;
        let inside =
            self.mute_time_intervals.iter().find(holds).map(|name| format!("time interval {name}"));
        let is_outside = !active.is_empty() && active.iter().find(holds).is_none();
        inside.or_else(|| {
            is_outside.then(|| format!("being outside time interval {}", active.join(", ")))
        })
    }
}

impl Route {
    fn time_intervals(&self) -> impl Iterator<Item = &String> {
        self.mute_time_intervals.iter().chain(&self.active_time_intervals)
    }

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
            mute_time_intervals: &self.mute_time_intervals,
            active_time_intervals: &self.active_time_intervals,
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
