//! How a file's rules are doing in the clusters that a caller may see.

use std::collections::BTreeMap;

use model::time::Time;
use model::{ClusterId, ClusterKey, ClusterSet};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    ActiveAlert, GLOBAL_KEY, GroupOutline, GroupState, Language, Outline, RuleKind, RuleOutline,
    RuleState,
};

/// Where a global group has its troubles.
pub const ALL_CLUSTERS: &str = "all clusters";

/// A group's last round.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Round {
    pub at: Time,
    pub seconds: f64,
    /// The clusters whose rules stood still, for lack of new samples or lines.
    pub waiting: Vec<ClusterKey>,
}

/// What the control database holds of one file, by group name.
pub struct Progress {
    pub outline: Outline,
    pub rounds: BTreeMap<String, Round>,
    pub states: BTreeMap<String, BTreeMap<ClusterKey, GroupState>>,
    pub clusters: ClusterSet,
}

/// Why a rule cannot do its work in a cluster.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RuleProblem {
    pub rule: String,
    /// A cluster's id, `all clusters` for a global group, or a name that the rule uses and nothing has.
    pub cluster: String,
    pub error: Option<String>,
    /// The cluster sends none of these, so the rule can never match there.
    pub missing_metrics: Vec<String>,
}

impl RuleProblem {
    pub fn of(rule: &RuleOutline, cluster: &str, state: &RuleState) -> Option<Self> {
        (state.error.is_some() || !state.missing_metrics.is_empty()).then(|| Self {
            rule: rule.name.clone(),
            cluster: cluster.to_owned(),
            error: state.error.clone(),
            missing_metrics: state.missing_metrics.clone(),
        })
    }

    /// The clusters and customers that the rule names and that are not among `clusters`, each with the fix.
    pub fn unknown_places(rule: &RuleOutline, clusters: &ClusterSet) -> Vec<Self> {
        let unknown = rule.places.iter().filter_map(|place| place.unknown(clusters));
        let problem = |(cluster, fix)| Self {
            rule: rule.name.clone(),
            cluster,
            error: Some(fix),
            missing_metrics: Vec::new(),
        };
        unknown.map(problem).collect()
    }

    pub fn cause(&self) -> String {
        let missing = || {
            format!("it can never match: the cluster sends no {}", self.missing_metrics.join(", "))
        };
        self.error.clone().unwrap_or_else(missing)
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct GroupReport {
    pub name: String,
    pub interval: String,
    /// It is evaluated once, over all clusters.
    pub global: bool,
    pub last_evaluation: Option<Time>,
    pub evaluation_seconds: Option<f64>,
    /// The clusters whose rules are paused until new samples or lines arrive. A global group leaves them out.
    pub waiting_for: Vec<ClusterId>,
    pub rules: Vec<RuleReport>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RuleReport {
    pub name: String,
    pub kind: RuleKind,
    pub expr: String,
    pub language: Language,
    pub pending: usize,
    pub firing: usize,
    pub troubles: Vec<RuleProblem>,
}

impl Progress {
    fn rule_states(&self, group: &GroupOutline, rule: &RuleOutline) -> Vec<(&str, &RuleState)> {
        let state = |key| self.states.get(&group.name)?.get(&key)?.get(&rule.id);
        if group.global {
            return Vec::from_iter(state(GLOBAL_KEY).map(|state| (ALL_CLUSTERS, state)));
        }
        self.clusters
            .iter()
            .filter_map(|cluster| Some((cluster.id().as_str(), state(cluster.key)?)))
            .collect()
    }

    pub fn alerts(&self, group: &GroupOutline, rule: &RuleOutline) -> Vec<&ActiveAlert> {
        self.rule_states(group, rule)
            .into_iter()
            .flat_map(|(_, state)| state.alerts.values())
            .collect()
    }

    /// Those that its last evaluation met.
    pub fn troubles(&self, group: &GroupOutline, rule: &RuleOutline) -> Vec<RuleProblem> {
        let states = self.rule_states(group, rule).into_iter();
        states.filter_map(|(cluster, state)| RuleProblem::of(rule, cluster, state)).collect()
    }

    pub fn report(&self) -> Vec<GroupReport> {
        self.outline.groups.iter().map(|group| self.group_report(group)).collect()
    }

    fn group_report(&self, group: &GroupOutline) -> GroupReport {
        let round = self.rounds.get(&group.name);
        let waiting = round
            .iter()
            .flat_map(|round| &round.waiting)
            .filter_map(|key| self.clusters.by_key(*key));
        let rules = group.rules.iter().map(|rule| {
            let alerts = self.alerts(group, rule);
            let firing = alerts.iter().filter(|alert| alert.fired_ms.is_some()).count();
            RuleReport {
                name: rule.name.clone(),
                kind: rule.kind,
                expr: rule.expr.clone(),
                language: rule.language,
                pending: alerts.len() - firing,
                firing,
                troubles: [
                    RuleProblem::unknown_places(rule, &self.clusters),
                    self.troubles(group, rule),
                ]
                .concat(),
            }
        });
        GroupReport {
            name: group.name.clone(),
            interval: promql::format_duration(group.interval_ms),
            global: group.global,
            last_evaluation: round.map(|round| round.at),
            evaluation_seconds: round.map(|round| round.seconds),
            waiting_for: waiting.map(|cluster| cluster.id().clone()).collect(),
            rules: rules.collect(),
        }
    }
}
