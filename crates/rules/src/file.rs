//! Checks and compiles a rule file. Any fault refuses it whole, with the line and the cause of each rule that is wrong.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::Arc;

use go_template::{Template, Templates};
use model::time::{DAY_MS, SECOND_MS};
use model::{METRIC_NAME, Signal};
use promql::Query;
use serde_saphyr::Spanned;

use crate::expression::{Expression, Readings};
use crate::outline::PAIR_OVERHEAD_BYTES;
use crate::view::is_place;
use crate::yaml::{self, RawGroup, RawRule, Text, TextMap};
use crate::{GroupOutline, Language, Limits, Outline, PlaceMatcher, RuleKind, RuleOutline};

const DEFAULT_INTERVAL_MS: i64 = 30 * SECOND_MS;
const MAX_PROBLEMS_LISTED: usize = 50;
/// Each rule has a copy of its group's labels.
const MAX_INHERITED_BYTES: usize = 32 << 20;
/// A group's setting. It is written as a label, since promtool refuses fields that it does not know.
const SCOPE_LABEL: &str = "evaluation_scope";

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidRules(pub(crate) String);

impl InvalidRules {
    pub(crate) fn at<T>(place: &Spanned<T>, cause: impl Display) -> Self {
        Self(format!("line {}: {cause}", place.referenced.line()))
    }
}

#[derive(Default)]
pub struct RuleFile {
    pub groups: Vec<Group>,
    /// A customer manages it.
    pub self_service: bool,
    skipped: Vec<String>,
}

pub struct Group {
    /// Unique in its file.
    pub name: String,
    pub interval_ms: i64,
    pub query_offset_ms: i64,
    /// Of alerts or series from one rule in one cluster, if not 0.
    pub(crate) limit: usize,
    /// It is evaluated once, over all clusters.
    pub global: bool,
    pub rules: Vec<Rule>,
}

pub struct Rule {
    pub outline: RuleOutline,
    pub(crate) expression: Expression,
    /// What must be stored up to the time at which it reads. None for the likes of `vector(1)`.
    pub signal: Option<Signal>,
    /// Empty for a recording rule, whose labels are plain text.
    pub(crate) labels: BTreeMap<String, Arc<Template>>,
    pub(crate) annotations: BTreeMap<String, Arc<Template>>,
}

/// What the groups of one file share while it is compiled.
struct Compiler {
    self_service: bool,
    limits: Limits,
    templates: Templates,
    language: Option<Language>,
    expanded_bytes: usize,
    /// Of single rules, which are all listed.
    problems: Vec<String>,
}

impl RuleFile {
    pub fn parse(text: &str) -> Result<Self, InvalidRules> {
        Self::read(text, false, None)
    }

    /// Within the limits of a file that a customer manages.
    pub fn parse_self_service(text: &str) -> Result<Self, InvalidRules> {
        Self::read(text, true, None)
    }

    /// Releases that knew only PromQL may have stored a file whose language is in doubt.
    pub fn parse_stored(text: &str, self_service: bool) -> Result<Self, InvalidRules> {
        Self::read(text, self_service, Some(Language::PromQL))
    }

    fn read(
        text: &str,
        self_service: bool,
        in_doubt: Option<Language>,
    ) -> Result<Self, InvalidRules> {
        let limits = Limits::of(self_service);
        let too_many = |count, what, limit| {
            InvalidRules(format!("the file has {count} {what}, and {limit} is the limit: split it"))
        };
        if text.len() > limits.file_bytes {
            return Err(too_many(text.len(), "bytes", limits.file_bytes));
        }
        let found = yaml::read(text)?;
        let raw_groups = || found.resources.iter().flat_map(|(_, groups)| groups);
        let count: usize =
            raw_groups().map(|group| group.rules.as_ref().map_or(0, Vec::len).max(1)).sum();
        if count > limits.rules {
            return Err(too_many(count, "rules", limits.rules));
        }
        check_inherited(raw_groups())?;
        let readings: Vec<Vec<_>> = model::re2::within_budget(limits.expression_bytes, || {
            let of_rule = |rule: &Spanned<RawRule>| {
                Readings::of(rule.value.expr.as_ref().map_or("", |expr| &expr.value))
            };
            raw_groups().map(|group| group.rules.iter().flatten().map(of_rule).collect()).collect()
        });
        let language = Readings::common_language(readings.iter().flatten()).or(in_doubt);
        let templates = Templates::default();
        let mut compiler = Compiler {
            self_service,
            limits,
            templates,
            language,
            expanded_bytes: 0,
            problems: Vec::new(),
        };

        let (mut groups, mut taken) = (Vec::new(), GroupNames::default());
        let mut readings = readings.into_iter();
        for (index, (resource, raw_groups)) in found.resources.into_iter().enumerate() {
            let resource = resource.unwrap_or_else(|| (index + 1).to_string());
            let mut names = BTreeSet::new();
            for (raw, readings) in raw_groups.into_iter().zip(&mut readings) {
                if !names.insert(raw.name.value.clone()) {
                    return Err(InvalidRules::at(
                        &raw.name,
                        format!("group {:?} is repeated", raw.name.value),
                    ));
                }
                let mut group = Group::new(raw, readings, &mut compiler)?;
                group.name = taken.unique(&group.name, &resource);
                groups.push(group);
            }
        }
        if !compiler.problems.is_empty() {
            let more = compiler.problems.len().checked_sub(MAX_PROBLEMS_LISTED + 1);
            compiler.problems.truncate(MAX_PROBLEMS_LISTED);
            compiler.problems.extend(more.map(|more| format!("and {} more", more + 1)));
            return Err(InvalidRules(compiler.problems.join("\n")));
        }
        follow_recorded_logs(&mut groups);
        Ok(Self { groups, self_service, skipped: found.skipped })
    }

    pub fn outline(&self) -> Outline {
        let groups = self.groups.iter().map(|group| GroupOutline {
            name: group.name.clone(),
            interval_ms: group.interval_ms,
            limit: group.limit,
            global: group.global,
            rules: group.rules.iter().map(|rule| rule.outline.clone()).collect(),
        });
        Outline { groups: groups.collect(), skipped: self.skipped.clone() }
    }
}

/// A rule that reads only what earlier rules have recorded from logs needs no metrics from the cluster.
fn follow_recorded_logs(groups: &mut [Group]) {
    let mut from_logs = BTreeSet::new();
    for rule in groups.iter_mut().flat_map(|group| &mut group.rules) {
        let is_from_logs = |selector: &[model::Matcher]| {
            let mut names = selector.iter().filter(|matcher| matcher.name() == METRIC_NAME);
            names.any(|name| name.op() == model::MatchOp::Equal && from_logs.contains(name.value()))
        };
        if rule.signal.is_some() && rule.expression.selectors().into_iter().all(is_from_logs) {
            rule.signal = Some(Signal::Logs);
        }
        if rule.signal == Some(Signal::Logs) && rule.outline.kind == RuleKind::Recording {
            from_logs.insert(rule.outline.name.clone());
        }
    }
}

fn check_inherited<'a>(groups: impl Iterator<Item = &'a RawGroup>) -> Result<(), InvalidRules> {
    let mut bytes = 0;
    for group in groups {
        let each = group.labels.iter().flatten().map(|(name, text)| {
            PAIR_OVERHEAD_BYTES + name.len() + text.value.as_ref().map_or(0, String::len)
        });
        bytes += each.sum::<usize>() * group.rules.as_ref().map_or(0, Vec::len);
        if bytes > MAX_INHERITED_BYTES {
            let limit = MAX_INHERITED_BYTES >> 20;
            let cause = format!("copied to each rule, group labels pass the limit of {limit} MiB");
            return Err(InvalidRules::at(&group.name, cause));
        }
    }
    Ok(())
}

/// Two resources may well use one name for a group. Each name is kept with the last number put after it.
#[derive(Default)]
struct GroupNames(BTreeMap<String, usize>);

impl GroupNames {
    fn unique(&mut self, group: &str, resource: &str) -> String {
        let mut name = group.to_owned();
        if self.0.contains_key(&name) {
            // Cut to what Kubernetes allows, since each of the resource's groups may repeat it.
            name = format!("{group} ({resource:.317})");
        }
        let stem = name.clone();
        while self.0.contains_key(&name) {
            let number = self.0.entry(stem.clone()).or_default();
            *number += 1;
            name = format!("{stem} {number}");
        }
        self.0.insert(name.clone(), 1);
        name
    }
}

impl Group {
    /// What its rules read: metrics, unless some read logs and none reads metrics.
    pub fn signals(&self) -> BTreeSet<Signal> {
        let read: BTreeSet<_> = self.rules.iter().filter_map(|rule| rule.signal).collect();
        if read.is_empty() { [Signal::Metrics].into() } else { read }
    }

    fn new(
        mut raw: RawGroup,
        readings: Vec<Readings>,
        compiler: &mut Compiler,
    ) -> Result<Self, InvalidRules> {
        if raw.name.value.trim().is_empty() || raw.name.value.contains(char::is_control) {
            return Err(InvalidRules::at(&raw.name, "a group needs a name of one line"));
        }
        refuse_foreign_fields(&raw)?;
        let global = take_scope(&mut raw, compiler.self_service)?;
        let least_ms = compiler.limits.least_interval_ms;
        let interval_ms = match (duration_ms("interval", &raw.interval)?, &raw.interval) {
            (0, _) | (_, None) => DEFAULT_INTERVAL_MS,
            (ms, _) if (least_ms..=DAY_MS).contains(&ms) => ms,
            (_, Some(text)) => {
                let least = promql::format_duration(least_ms);
                return Err(InvalidRules::at(
                    text,
                    format!("interval {} is not between {least} and 1d", text.value),
                ));
            }
        };
        let (mut rules, mut seen) = (Vec::new(), BTreeMap::new());
        let language = Readings::common_language(readings.iter()).or(compiler.language);
        compiler.expanded_bytes += raw.name.value.len();
        for (raw_rule, readings) in raw.rules.unwrap_or_default().into_iter().zip(readings) {
            let (expression, templates) = (readings.choose(language), &mut compiler.templates);
            let mut rule = match Rule::new(&raw_rule, expression, raw.labels.as_ref(), templates) {
                Ok(rule) => rule,
                Err(InvalidRules(problem)) => {
                    compiler.problems.push(problem);
                    continue;
                }
            };
            if global {
                rule.check_global().map_err(|cause| InvalidRules::at(&raw_rule, cause))?;
            }
            compiler.expanded_bytes += rule.outline.bytes();
            if compiler.expanded_bytes > compiler.limits.expanded_bytes {
                let limit = compiler.limits.expanded_bytes >> 10;
                let cause = format!("written out in full, the rules pass the limit of {limit} KiB");
                return Err(InvalidRules::at(&raw_rule, cause));
            }
            let RuleOutline { kind, name, labels, .. } = &rule.outline;
            let identity = format!("{kind} {name} {}", model::Labels::new(labels));
            let ordinal = seen.entry(identity.clone()).and_modify(|count| *count += 1).or_insert(0);
            rule.outline.id = alert_routing::fingerprint(&format!("{identity} {ordinal}"));
            rules.push(rule);
        }
        let query_offset_ms = duration_ms("query_offset", &raw.query_offset)?;
        Ok(Self {
            name: raw.name.value,
            interval_ms,
            query_offset_ms,
            limit: raw.limit.unwrap_or(0),
            global,
            rules,
        })
    }
}

fn refuse_foreign_fields(raw: &RawGroup) -> Result<(), InvalidRules> {
    if let Some(language) = raw.r#type.as_ref().filter(|language| language.value != "prometheus") {
        let cause = "only `type: prometheus` is supported: keep this group in vmalert, and have it post its alerts here";
        return Err(InvalidRules::at(language, cause));
    }
    if let Some(field) = &raw.source_tenants {
        let cause = format!(
            "`source_tenants` is not supported: give the group the label `{SCOPE_LABEL}: global`, and select by `customer`"
        );
        return Err(InvalidRules::at(field, cause));
    }
    let cause =
        "`remote_write` is not supported: leave it out, since recorded series are stored here";
    raw.remote_write.as_ref().map_or(Ok(()), |field| Err(InvalidRules::at(field, cause)))
}

/// Says whether the group is global.
fn take_scope(raw: &mut RawGroup, self_service: bool) -> Result<bool, InvalidRules> {
    let Some(scope) = raw.labels.as_mut().and_then(|labels| labels.remove(SCOPE_LABEL)) else {
        return Ok(false);
    };
    let cause = match scope.value.as_deref() {
        Some("cluster") => return Ok(false),
        Some("global") if !self_service => return Ok(true),
        Some("global") => format!("`{SCOPE_LABEL}: global` is for staff"),
        _ => format!("`{SCOPE_LABEL}` is `cluster` or `global`"),
    };
    Err(InvalidRules::at(&scope, cause))
}

impl Rule {
    pub fn metric_names(&self) -> BTreeSet<&str> {
        self.expression.promql().map(Query::metric_names).unwrap_or_default()
    }

    /// Any part of a global result may hold another customer's figures, so none may reach a customer.
    fn check_global(&self) -> Result<(), String> {
        let name = &self.outline.name;
        if self.outline.kind == RuleKind::Recording {
            return Err(format!(
                "{name}: a global group cannot record, since every series is stored in a cluster, where its customer reads it: record in an ordinary group, and aggregate that here"
            ));
        }
        if self.outline.is_for_customers() {
            return Err(format!(
                "{name}: a global group's alerts may hold any customer's figures, so it takes no `audience: customer`"
            ));
        }
        Ok(())
    }

    fn new(
        spanned: &Spanned<RawRule>,
        expression: Result<Expression, String>,
        group_labels: Option<&TextMap>,
        templates: &mut Templates,
    ) -> Result<Self, InvalidRules> {
        let raw = &spanned.value;
        let named = |name: &Option<String>| name.clone().filter(|name| !name.trim().is_empty());
        let (kind, name) = match (named(&raw.alert), named(&raw.record)) {
            (Some(name), None) => (RuleKind::Alerting, name),
            (None, Some(name)) => (RuleKind::Recording, name),
            _ => {
                return Err(InvalidRules::at(
                    spanned,
                    "a rule needs either `alert` or `record`, with a name",
                ));
            }
        };
        let expr = raw
            .expr
            .as_ref()
            .ok_or_else(|| InvalidRules::at(spanned, format!("{name} has no `expr`")))?;
        let expression = expression
            .and_then(|expression| expression.check_gives_vector().map(|()| expression))
            .map_err(|cause| InvalidRules::at(expr, format!("{name}: {cause}")))?;
        if let Some(scope) = raw.labels.as_ref().and_then(|labels| labels.get(SCOPE_LABEL)) {
            let cause = format!("{name}: `{SCOPE_LABEL}` belongs in the labels of the group");
            return Err(InvalidRules::at(scope, cause));
        }
        let for_ms = duration_ms("for", &raw.hold)?;
        let keep_firing_for_ms = duration_ms("keep_firing_for", &raw.keep_firing_for)?;
        let labels = || group_labels.into_iter().chain(&raw.labels).flatten();
        let annotations = || raw.annotations.iter().flatten();
        if let Some((label, place)) =
            labels().find(|(label, _)| label.is_empty() || *label == METRIC_NAME)
        {
            return Err(InvalidRules::at(place, format!("{name}: {label:?} cannot name a label")));
        }
        let alerts = kind == RuleKind::Alerting;
        if !alerts && (for_ms > 0 || keep_firing_for_ms > 0 || annotations().next().is_some()) {
            let cause =
                format!("{name} records, so it takes no `for`, `keep_firing_for` or `annotations`");
            return Err(InvalidRules::at(spanned, cause));
        }
        if !alerts && name.contains(['{', '}']) {
            return Err(InvalidRules::at(
                spanned,
                format!("{name} is not a metric name: put selectors in `expr`"),
            ));
        }
        let plain = |(key, text): (&String, &Spanned<Option<String>>)| {
            (key.clone(), text.value.clone().unwrap_or_default())
        };
        let mut compile = |(key, text): (&String, &Spanned<Option<String>>)| {
            let template = templates.parse(text.value.as_deref().unwrap_or_default());
            Ok((
                key.clone(),
                template
                    .map_err(|cause| InvalidRules::at(text, format!("{name}: {key}: {cause}")))?,
            ))
        };
        let (selectors, language) = (expression.selectors(), expression.language());
        let matchers = || selectors.iter().copied().flatten();
        Ok(Self {
            signal: selectors.first().map(|_| match language {
                Language::PromQL => Signal::Metrics,
                Language::LogQL => Signal::Logs,
            }),
            labels: labels().filter(|_| alerts).map(&mut compile).collect::<Result<_, _>>()?,
            annotations: annotations().map(compile).collect::<Result<_, _>>()?,
            outline: RuleOutline {
                id: String::new(),
                kind,
                name,
                expr: expr.value.trim().to_owned(),
                language,
                for_ms,
                keep_firing_for_ms,
                labels: labels().map(plain).collect(),
                annotations: annotations().map(plain).collect(),
                names_places: matchers().any(|matcher| is_place(matcher.name())),
                places: PlaceMatcher::among(matchers()),
            },
            expression,
        })
    }
}

fn duration_ms(field: &str, text: &Option<Text>) -> Result<i64, InvalidRules> {
    let Some(text) = text.as_ref().filter(|text| !text.value.is_empty()) else { return Ok(0) };
    promql::parse_duration(text.value.trim())
        .map_err(|cause| InvalidRules::at(text, format!("{field}: {cause}")))
}
