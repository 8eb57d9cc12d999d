//! Runs one file's rules for one cluster, or its global groups for all.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use go_template::{Context, Template};
use model::{
    ALERTS_METRIC, Alert, CLUSTER_LABEL, CUSTOMER_LABEL, Cluster, ClusterKey, Labels, METRIC_NAME,
    STAFF_ONLY_LABEL, STALE_MARKER, Sample, Series,
};
use promql::{Query, SeriesSet, Source, Steps, Value};

use crate::expression::{Expression, Readings};
use crate::meta_alerts::RuleRef;
use crate::state::{Delays, Match, advance};
use crate::view::{View, is_place, stamp};
use crate::{
    GLOBAL_KEY, Group, GroupState, Limits, LogExpression, Rule, RuleFile, RuleKind, RuleOutline,
    RuleState,
};

/// A rule that fails this many rounds in a row raises an alert.
const FAILED_ROUNDS: i64 = 3;
/// A cluster's clock that is further ahead than this is wrong.
pub const CLOCK_SKEW_MS: i64 = model::time::MINUTE_MS;

/// When a rule is evaluated.
#[derive(Debug, Clone, Copy)]
pub struct EvalTime {
    /// What `for` and `keep_firing_for` go by.
    pub clock_ms: i64,
    /// The cluster's newest record of the rule's [`Rule::signal`]. The rule reads no later than this, so lag never
    /// looks like absence. Without it, the rule stands still.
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

type EvaluateLogs<'a> = dyn Fn(&LogExpression, i64) -> Result<Vec<Series>, promql::Error> + 'a;

pub struct Sources<'a> {
    /// The cluster's series, [`crate::without_place`]. It fails with `Cancelled` when the store cannot be read.
    pub stored: &'a dyn Source,
    /// Evaluates LogQL at a time. It fails as `stored` does.
    pub logs: &'a EvaluateLogs<'a>,
    /// For a global group, the clusters and customers that the sources lack. Alerts with those labels keep their state.
    pub left_out: &'a [Labels],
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

/// Counts a series that is about to be stored, or says why there is no room for it.
pub type Admit = Arc<dyn Fn(&Cluster, &Labels) -> Result<(), String> + Send + Sync>;

pub struct Evaluator {
    /// None for the one that runs the global groups.
    pub cluster: Option<Arc<Cluster>>,
    pub admit: Option<Admit>,
    /// By group name.
    pub states: BTreeMap<String, GroupState>,
    /// What has been made since it was last taken.
    pub output: Output,
    /// The file is the customer's own, so they see all its alerts.
    pub is_customers_file: bool,
    self_service: bool,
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
        cluster: Option<Arc<Cluster>>,
        external_url: &str,
    ) -> Self {
        let place = cluster.iter().flat_map(|cluster| {
            [(CUSTOMER_LABEL, cluster.customer.id.as_str()), (CLUSTER_LABEL, cluster.id().as_str())]
        });
        let selectors = file
            .groups
            .iter()
            .flat_map(|group| &group.rules)
            .filter_map(|rule| rule.expression.promql())
            .flat_map(Query::selectors);
        let names = selectors.map(|matchers| {
            let exact = |matcher: &&model::Matcher| {
                matcher.name() == METRIC_NAME && matcher.op() == model::MatchOp::Equal
            };
            matchers.iter().find(exact).map(|matcher| matcher.value().to_owned())
        });
        Self {
            states: BTreeMap::new(),
            output: Output::default(),
            admit: None,
            is_customers_file: file.self_service,
            self_service: file.self_service,
            file_name: file_name.to_owned(),
            external_url: external_url.to_owned(),
            place: Labels::new(place),
            read_again: names.collect(),
            recorded: Default::default(),
            written: BTreeMap::new(),
            cluster,
        }
    }

    /// What its states are stored under.
    pub fn key(&self) -> ClusterKey {
        self.cluster.as_ref().map_or(GLOBAL_KEY, |cluster| cluster.key)
    }

    pub fn runs(&self, group: &Group) -> bool {
        group.global == self.cluster.is_none()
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
        let reads_samples = rule.signal.is_some();
        if reads_samples && time.newest_ms.is_none() {
            return Ok(());
        }
        let read_ms = if reads_samples { data_ms } else { stamp_ms };

        let promql = rule.expression.promql();
        let copies_place =
            promql.is_some_and(|query| self.place.iter().any(|(name, _)| query.copies_label(name)));
        let shown_place = copies_place.then_some(&self.place);
        let view = View {
            stored: sources.stored,
            recorded: &self.recorded,
            shown_place,
            seen: Default::default(),
        };
        let cancelled = Cell::new(false);
        let run = |expression: &Expression| {
            let found = match expression {
                Expression::Metrics(query) => instant(query, read_ms, &view, &sources.limits),
                Expression::Logs(logs) => (sources.logs)(logs, read_ms),
            };
            found.map_err(|error| {
                cancelled.set(cancelled.get() || error == promql::Error::Cancelled);
                error.to_string()
            })
        };
        let go_on = || {
            cancelled.set(cancelled.get() || sources.limits.cancelled.load(Ordering::Relaxed));
            !cancelled.get()
        };
        let applies = self.applies(rule);
        let found = if applies { run(&rule.expression) } else { Ok(Vec::new()) };
        let (limit, mut omitted) = (limit_of(group, Limits::of(self.self_service).alerts), 0);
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
        let reads_sent_metrics = applies && rule.signal == Some(model::Signal::Metrics);
        if let Some((names, query)) =
            sources.metric_names.zip(promql).filter(|_| reads_sent_metrics)
        {
            let exists =
                |name: &str| name == ALERTS_METRIC || seen.contains(name) || names.contains(name);
            state.missing_metrics =
                query.missing_metrics(&exists).into_iter().map(str::to_owned).collect();
        }
        self.set_error(&mut state, group, rule, made.as_ref().err().cloned(), time.clock_ms);
        let series = match made {
            Ok(RuleOutput::Series(series)) => Some((series, read_ms)),
            Ok(RuleOutput::Matches(mut matches)) => {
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
                let delays = Delays { interval_ms: group.interval_ms, for_ms, keep_firing_for_ms };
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
                let is_held = |labels: &Labels| {
                    let has = |(name, value)| labels.get(name) == Some(value);
                    sources.left_out.iter().any(|place| place.iter().all(has))
                };
                let mut held = state.split_off(is_held);
                matches.retain(|_, found| !is_held(&found.labels));
                advance(&mut state.alerts, delays, matches, now_ms, news);
                state.alerts.append(&mut held.alerts);
                advance(&mut state.overflow, delays, overflow.unwrap_or_default(), now_ms, news);
                let mut series = alerts_series(&state, stamp_ms);
                series.retain(|series| self.admits(&series.labels).is_ok());
                Some((series, stamp_ms))
            }
            Err(_) => None,
        };
        self.put_state(group, rule, state);
        if let Some((series, time_ms)) = series.filter(|_| self.cluster.is_some()) {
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
        let interval_ms = group.interval_ms;
        let delays = Delays {
            interval_ms,
            for_ms: (FAILED_ROUNDS - 1) * interval_ms,
            keep_firing_for_ms: 0,
        };
        let news = &mut self.output.alerts;
        advance(&mut state.failing, delays, failing.unwrap_or_default(), clock_ms, news);
        state.error = error;
    }

    fn rule_ref<'a>(&'a self, group: &'a Group, rule: &'a Rule) -> RuleRef<'a> {
        let RuleOutline { name, id, .. } = &rule.outline;
        let Self { file_name: file, place, self_service, .. } = self;
        RuleRef { file, group: &group.name, name, id, place, self_service: *self_service }
    }

    fn admits(&self, labels: &Labels) -> Result<(), String> {
        let check = self.admit.as_ref().zip(self.cluster.as_ref());
        check.map_or(Ok(()), |(admit, cluster)| admit(cluster, labels))
    }

    /// `absent(up{cluster="a"})` says nothing about other clusters.
    fn applies(&self, rule: &Rule) -> bool {
        let admits_us = |matchers: &[model::Matcher]| {
            matchers
                .iter()
                .filter(|matcher| is_place(matcher.name()))
                .all(|matcher| matcher.matches(&self.place))
        };
        self.cluster.is_none()
            || !rule.outline.names_places
            || rule.expression.selectors().into_iter().any(admits_us)
    }

    fn record(
        &self,
        group: &Group,
        rule: &Rule,
        mut found: Vec<Series>,
    ) -> Result<Vec<Series>, String> {
        let limits = Limits::of(self.self_service);
        let (count, limit) = (found.len(), limit_of(group, limits.recorded_series));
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
            limits.check_item("a series' labels", series.labels.encoded().len())?;
            if !distinct.insert(series.labels.clone()) {
                return Err(
                    "vector contains metrics with the same labelset after applying rule labels"
                        .into(),
                );
            }
        }
        found.iter().try_for_each(|series| self.admits(&series.labels))?;
        Ok(found)
    }

    fn fill_in(
        &self,
        group: &Group,
        rule: &Rule,
        found: Vec<Series>,
        time_ms: i64,
        run: &dyn Fn(&Expression) -> Result<Vec<Series>, String>,
        go_on: &dyn Fn() -> bool,
    ) -> Result<BTreeMap<String, Match>, String> {
        let for_customers =
            !group.global && (self.is_customers_file || rule.outline.is_for_customers());
        let self_service = self.self_service;
        let query = |text: &str| {
            let found = run(&Readings::of(text).choose(Some(rule.outline.language))?)?;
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
            let texts = annotations.iter().map(|(name, text)| name.len() + text.len());
            let bytes = labels.encoded().len() + texts.sum::<usize>();
            Limits::of(self_service).check_item("an alert's labels and annotations", bytes)?;
            let key = self.rule_ref(group, rule).key(&labels);
            if matches
                .insert(key, Match { labels, annotations, value, for_customers, self_service })
                .is_some()
            {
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
