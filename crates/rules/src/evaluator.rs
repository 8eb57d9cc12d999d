//! Runs one file's rules for one cluster.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use model::{
    ALERTS_METRIC, Alert, CLUSTER_LABEL, CUSTOMER_LABEL, Cluster, Labels, METRIC_NAME,
    STAFF_ONLY_LABEL, STALE_MARKER, Sample, Series,
};
use promql::{Query, SeriesSet, Source, Steps, Value};

use crate::meta_alerts::RuleRef;
use crate::state::{Delays, Match, advance};
use go_template::{Context, Template};
use crate::view::{View, is_place, stamp};
use crate::{Group, GroupState, Rule, RuleFile, RuleKind, RuleOutline, RuleState};

/// From one rule in one cluster.
const MAX_ALERTS: usize = 5_000;
const MAX_RECORDED_SERIES: usize = 200_000;
/// A rule that fails this many rounds in a row raises an alert.
const FAILED_ROUNDS: i64 = 3;
/// A cluster's clock that is further ahead than this is wrong.
pub const CLOCK_SKEW_MS: i64 = model::time::MINUTE_MS;

/// When a rule is evaluated.
#[derive(Debug, Clone, Copy)]
pub struct EvalTime {
    /// What `for` and `keep_firing_for` go by.
    pub clock_ms: i64,
    /// The cluster's newest sample. Rules read no later than this, so lag never looks like absence. Without it, the
    /// rules that read samples stand still.
    pub newest_ms: Option<i64>,
}

impl EvalTime {
    /// When the group reads samples. A cluster whose clock is ahead is read by that clock.
    pub fn read_ms(self, group: &Group) -> Option<i64> {
        Some(match self.newest_ms? {
            newest_ms if newest_ms > self.clock_ms + CLOCK_SKEW_MS => {
                newest_ms - group.query_offset_ms
            }
            newest_ms => newest_ms.min(self.clock_ms - group.query_offset_ms),
        })
    }
}

pub struct Sources<'a> {
    /// The cluster's series, [`crate::without_place`]. It fails with `Cancelled` when the store cannot be read.
    pub stored: &'a dyn Source,
    /// The metrics that the cluster has lately sent, if that is known.
    pub metric_names: Option<&'a BTreeSet<String>>,
    pub limits: promql::EvalLimits<'a>,
}

#[derive(Debug, Default)]
pub struct Output {
    pub alerts: Vec<Alert>,
    /// Recorded series and `ALERTS`, each with one point.
    pub series: Vec<Series>,
}

/// The rule was not evaluated, and nothing has changed.
#[derive(Debug, PartialEq, Eq)]
pub struct Cancelled;

pub struct Evaluator {
    pub cluster: Arc<Cluster>,
    /// By group name.
    pub states: BTreeMap<String, GroupState>,
    /// What has been made since it was last taken.
    pub output: Output,
    /// The file is the customer's own, so they see all its alerts.
    pub is_customers_file: bool,
    file_name: String,
    external_url: String,
    place: Labels,
    /// The metrics that the file's rules read, or None if a selector could match any.
    read_again: Option<BTreeSet<String>>,
    /// What rules have made, in two generations, the older first.
    recorded: [SeriesSet; 2],
    /// By group and rule, the series of the last round, which get a stale marker when they end.
    written: BTreeMap<(String, String), BTreeSet<Labels>>,
}

impl Evaluator {
    pub fn new(
        file_name: &str,
        file: &RuleFile,
        cluster: Arc<Cluster>,
        external_url: &str,
    ) -> Self {
        let place = [
            (CUSTOMER_LABEL, cluster.customer.id.as_str()),
            (CLUSTER_LABEL, cluster.id().as_str()),
        ];
        let selectors = file
            .groups
            .iter()
            .flat_map(|group| &group.rules)
            .flat_map(|rule| rule.query.selectors());
        let names = selectors.map(|matchers| {
            let exact = |matcher: &&model::Matcher| {
                matcher.name() == METRIC_NAME && matcher.op() == model::MatchOp::Equal
            };
            matchers.iter().find(exact).map(|matcher| matcher.value().to_owned())
        });
        Self {
            states: BTreeMap::new(),
            output: Output::default(),
            is_customers_file: false,
            file_name: file_name.to_owned(),
            external_url: external_url.to_owned(),
            place: Labels::new(place),
            read_again: names.collect(),
            recorded: Default::default(),
            written: BTreeMap::new(),
            cluster,
        }
    }

    /// Rules see what earlier ones made without the store. This forgets what was made before the previous call, so
    /// call it once the store has that.
    pub fn forget_recorded(&mut self) {
        self.recorded = [std::mem::take(&mut self.recorded[1]), SeriesSet::default()];
    }

    /// Whether a rule of the file can read this series.
    pub fn reads_again(&self, series: &Series) -> bool {
        self.read_again.as_ref().is_none_or(|names| names.contains(series.labels.name()))
    }

    /// A rule that fails keeps its alerts, and its state says why.
    pub fn evaluate(
        &mut self,
        group: &Group,
        rule: &Rule,
        time: EvalTime,
        sources: &Sources,
    ) -> Result<(), Cancelled> {
        let stamp_ms = time.clock_ms - group.query_offset_ms;
        let data_ms = time.read_ms(group).unwrap_or(stamp_ms);
        let reads_samples = rule.reads_samples();
        if reads_samples && time.newest_ms.is_none() {
            return Ok(());
        }
        let read_ms = if reads_samples { data_ms } else { stamp_ms };

        let copies_place = self.place.iter().any(|(name, _)| rule.query.copies_label(name));
        let shown_place = copies_place.then_some(&self.place);
        let view = View {
            stored: sources.stored,
            recorded: &self.recorded,
            shown_place,
            seen: Default::default(),
        };
        let cancelled = Cell::new(false);
        let run = |query: &Query| {
            instant(query, read_ms, &view, &sources.limits).map_err(|error| {
                cancelled.set(cancelled.get() || error == promql::Error::Cancelled);
                error.to_string()
            })
        };
        let go_on = || {
            cancelled.set(cancelled.get() || sources.limits.cancelled.load(Ordering::Relaxed));
            !cancelled.get()
        };
        let applies = self.applies(rule);
        let found = if applies { run(&rule.query) } else { Ok(Vec::new()) };
        let (limit, mut omitted) = (limit_of(group, MAX_ALERTS), 0);
        let made = found.and_then(|mut found| match rule.outline.kind {
            RuleKind::Recording => self.record(group, rule, found).map(RuleOutput::Series),
            RuleKind::Alerting => {
                // The same ones each round, or alerts would come and go.
                omitted = found.len().saturating_sub(limit);
                if omitted > 0 {
                    found.sort_unstable_by(|a, b| a.labels.cmp(&b.labels));
                    found.truncate(limit);
                }
                self.fill_in(group, rule, found, read_ms, &run, &go_on).map(RuleOutput::Matches)
            }
        });
        if cancelled.get() {
            return Err(Cancelled);
        }
        let seen = view.seen.into_inner();

        let mut state = self.take_state(group, rule);
        if let Some(names) = sources.metric_names.filter(|_| applies) {
            let exists =
                |name: &str| name == ALERTS_METRIC || seen.contains(name) || names.contains(name);
            state.missing_metrics =
                rule.query.missing_metrics(&exists).into_iter().map(str::to_owned).collect();
        }
        self.set_error(&mut state, group, rule, made.as_ref().err().cloned(), time.clock_ms);
        let series = match made {
            Ok(RuleOutput::Series(series)) => Some((series, read_ms)),
            Ok(RuleOutput::Matches(matches)) => {
                // After a restart, the stored state tells which series are open.
                self.written.entry((group.name.clone(), rule.outline.id.clone())).or_insert_with(
                    || {
                        alerts_series(&state, stamp_ms)
                            .into_iter()
                            .map(|series| series.labels)
                            .collect()
                    },
                );
                let RuleOutline { for_ms, keep_firing_for_ms, ref labels, .. } = rule.outline;
                let delays = Delays { for_ms, keep_firing_for_ms };
                state.error = (omitted > 0).then(|| {
                    format!("exceeded limit of {limit} alerts, so {omitted} more do not fire: aggregate or narrow the expression")
                });
                let severity = labels.get("severity").filter(|text| !text.contains("{{"));
                let overflow = state.error.as_ref().map(|cause| {
                    self.rule_ref(group, rule).overflow(
                        omitted,
                        severity.map(String::as_str),
                        cause,
                    )
                });
                let (now_ms, news) = (time.clock_ms, &mut self.output.alerts);
                advance(&mut state.alerts, delays, matches, now_ms, news);
                advance(&mut state.overflow, delays, overflow.unwrap_or_default(), now_ms, news);
                Some((alerts_series(&state, stamp_ms), stamp_ms))
            }
            Err(_) => None,
        };
        self.put_state(group, rule, state);
        if let Some((series, time_ms)) = series {
            self.write((group.name.clone(), rule.outline.id.clone()), series, time_ms, data_ms);
        }
        Ok(())
    }

    /// For a rule that was cancelled through its own fault. It keeps its alerts.
    pub fn fail(&mut self, group: &Group, rule: &Rule, cause: String, clock_ms: i64) {
        let mut state = self.take_state(group, rule);
        self.set_error(&mut state, group, rule, Some(cause), clock_ms);
        self.put_state(group, rule, state);
    }

    fn take_state(&mut self, group: &Group, rule: &Rule) -> RuleState {
        let states = self.states.entry(group.name.clone()).or_default();
        states.remove(&rule.outline.id).unwrap_or_default()
    }

    fn put_state(&mut self, group: &Group, rule: &Rule, state: RuleState) {
        if state != RuleState::default() {
            self.states
                .entry(group.name.clone())
                .or_default()
                .insert(rule.outline.id.clone(), state);
        }
    }

    fn set_error(
        &mut self,
        state: &mut RuleState,
        group: &Group,
        rule: &Rule,
        error: Option<String>,
        clock_ms: i64,
    ) {
        let failing = error.as_ref().map(|cause| self.rule_ref(group, rule).failing(cause));
        let delays =
            Delays { for_ms: (FAILED_ROUNDS - 1) * group.interval_ms, keep_firing_for_ms: 0 };
        let news = &mut self.output.alerts;
        advance(&mut state.failing, delays, failing.unwrap_or_default(), clock_ms, news);
        state.error = error;
    }

    fn rule_ref<'a>(&'a self, group: &'a Group, rule: &'a Rule) -> RuleRef<'a> {
        let RuleOutline { name, id, .. } = &rule.outline;
        RuleRef { file: &self.file_name, group: &group.name, name, id, place: &self.place }
    }

    /// `absent(up{cluster="a"})` says nothing about other clusters.
    fn applies(&self, rule: &Rule) -> bool {
        let admits_us = |matchers: &[model::Matcher]| {
            matchers
                .iter()
                .filter(|matcher| is_place(matcher.name()))
                .all(|matcher| matcher.matches(&self.place))
        };
        !rule.outline.names_places || rule.query.selectors().any(admits_us)
    }

    fn record(
        &self,
        group: &Group,
        rule: &Rule,
        mut found: Vec<Series>,
    ) -> Result<Vec<Series>, String> {
        let (count, limit) = (found.len(), limit_of(group, MAX_RECORDED_SERIES));
        if count > limit {
            return Err(format!(
                "exceeded limit of {limit} with {count} series: aggregate or narrow the expression"
            ));
        }
        let own = rule.outline.labels.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let own: Vec<_> = own.chain([(METRIC_NAME, rule.outline.name.as_str())]).collect();
        let mut distinct = BTreeSet::new();
        for series in &mut found {
            series.labels =
                stamp(&Labels::new(series.labels.iter().chain(own.iter().copied())), &self.place);
            if !distinct.insert(series.labels.clone()) {
                return Err(
                    "vector contains metrics with the same labelset after applying rule labels"
                        .into(),
                );
            }
        }
        Ok(found)
    }

    fn fill_in(
        &self,
        group: &Group,
        rule: &Rule,
        found: Vec<Series>,
        time_ms: i64,
        run: &dyn Fn(&Query) -> Result<Vec<Series>, String>,
        go_on: &dyn Fn() -> bool,
    ) -> Result<BTreeMap<String, Match>, String> {
        let for_customers = self.is_customers_file || rule.outline.is_for_customers();
        let query = |text: &str| {
            let found = run(&Query::parse(text).map_err(|error| error.to_string())?)?;
            Ok(found
                .iter()
                .map(|series| (stamp(&series.labels, &self.place), value_of(series)))
                .collect())
        };
        let mut matches = BTreeMap::new();
        for series in &found {
            let (source, value) = (stamp(&series.labels, &self.place), value_of(series));
            let context =
                Context::new(&source, value, &self.place, &self.external_url, time_ms, &query);
            let expand = |text: &Template| {
                go_on().then(|| text.expand(&context)).ok_or("the rule was cancelled")
            };
            let own = rule.labels.iter().map(|(name, text)| Ok((name.as_str(), expand(text)?)));
            let own: Vec<_> = own.collect::<Result<_, String>>()?;
            let own = own.iter().map(|(name, value)| (*name, value.as_str()));
            let named = [(METRIC_NAME, ""), ("alertname", rule.outline.name.as_str())];
            let labels = stamp(&Labels::new(source.iter().chain(own).chain(named)), &self.place);
            let annotations =
                rule.annotations.iter().map(|(name, text)| Ok((name.clone(), expand(text)?)));
            let mut annotations: BTreeMap<_, _> = annotations.collect::<Result<_, String>>()?;
            annotations.retain(|_, text| !text.is_empty());
            let key = self.rule_ref(group, rule).key(&labels);
            if matches.insert(key, Match { labels, annotations, value, for_customers }).is_some() {
                return Err(
                    "vector contains metrics with the same labelset after applying alert labels"
                        .into(),
                );
            }
        }
        Ok(matches)
    }

    fn write(
        &mut self,
        rule: (String, String),
        mut series: Vec<Series>,
        time_ms: i64,
        data_ms: i64,
    ) {
        let current: BTreeSet<_> = series.iter().map(|series| series.labels.clone()).collect();
        let before = self.written.remove(&rule).unwrap_or_default();
        series.extend(
            before.difference(&current).map(|ended| point(ended.clone(), time_ms, STALE_MARKER)),
        );
        self.written.insert(rule, current);
        for series in &series {
            if self.reads_again(series) {
                // The later rules of a lagging cluster read at its time, not at the clock's.
                let mut copy = series.clone();
                copy.samples.iter_mut().for_each(|sample| sample.time_ms = data_ms);
                self.recorded[1].insert(copy);
            }
        }
        self.output.series.append(&mut series);
    }
}

enum RuleOutput {
    Series(Vec<Series>),
    Matches(BTreeMap<String, Match>),
}

fn instant(
    query: &Query,
    time_ms: i64,
    source: &dyn Source,
    limits: &promql::EvalLimits,
) -> Result<Vec<Series>, promql::Error> {
    match query.evaluate(Steps::instant(time_ms), source, limits)?.value {
        Value::Vector(series) => Ok(series),
        Value::Scalar(value) => Ok(vec![point(Labels::default(), time_ms, value)]),
        _ => {
            Err(promql::Error::Invalid("the query must give an instant vector or a number".into()))
        }
    }
}

fn limit_of(group: &Group, most: usize) -> usize {
    if group.limit == 0 { most } else { group.limit.min(most) }
}

fn alerts_series(state: &RuleState, time_ms: i64) -> Vec<Series> {
    let labels = state.alerts.values().map(|alert| {
        let staff_only = if alert.for_customers { "" } else { "true" };
        let own = [
            (METRIC_NAME, ALERTS_METRIC),
            ("alertstate", alert.state()),
            (STAFF_ONLY_LABEL, staff_only),
        ];
        Labels::new(alert.labels.iter().chain(own))
    });
    labels.map(|labels| point(labels, time_ms, 1.0)).collect()
}

fn point(labels: Labels, time_ms: i64, value: f64) -> Series {
    Series { labels, samples: vec![Sample { time_ms, value }], histograms: Vec::new() }
}

/// A native histogram stands for its count.
fn value_of(series: &Series) -> f64 {
    let count = || series.histograms.first().map_or(f64::NAN, |(_, histogram)| histogram.count);
    series.samples.first().map_or_else(count, |sample| sample.value)
}
