//! Checks and compiles a rule file. Any fault refuses it whole, with the line and the cause.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::Arc;

use model::METRIC_NAME;
use model::time::{DAY_MS, SECOND_MS};
use promql::{Kind, Query};
use serde_saphyr::Spanned;

use go_template::{Template, Templates};
use crate::view::is_place;
use crate::yaml::{self, RawGroup, RawRule, Text, TextMap};
use crate::{GroupOutline, Outline, RuleKind, RuleOutline};

const DEFAULT_INTERVAL_MS: i64 = 30 * SECOND_MS;
/// For all of a file's regular expressions.
const MAX_EXPRESSION_BYTES: usize = 256 << 20;
const MAX_RULES: usize = 5_000;
/// Each rule has a copy of its group's labels.
const MAX_INHERITED_BYTES: usize = 32 << 20;
const LABEL_OVERHEAD_BYTES: usize = 64;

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
    skipped: Vec<String>,
}

pub struct Group {
    /// Unique in its file.
    pub name: String,
    pub interval_ms: i64,
    pub query_offset_ms: i64,
    /// Of alerts or series from one rule in one cluster, if not 0.
    pub(crate) limit: usize,
    pub rules: Vec<Rule>,
}

pub struct Rule {
    pub outline: RuleOutline,
    pub(crate) query: Query,
    /// Empty for a recording rule, whose labels are plain text.
    pub(crate) labels: BTreeMap<String, Arc<Template>>,
    pub(crate) annotations: BTreeMap<String, Arc<Template>>,
}

impl RuleFile {
    pub fn parse(text: &str) -> Result<Self, InvalidRules> {
        model::re2::within_budget(MAX_EXPRESSION_BYTES, || Self::read(text))
    }

    fn read(text: &str) -> Result<Self, InvalidRules> {
        let found = yaml::read(text)?;
        let raw_groups = || found.resources.iter().flat_map(|(_, groups)| groups);
        let count: usize =
            raw_groups().map(|group| group.rules.as_ref().map_or(0, Vec::len).max(1)).sum();
        if count > MAX_RULES {
            return Err(InvalidRules(format!(
                "the file has {count} rules, and {MAX_RULES} is the limit: split it"
            )));
        }
        check_inherited(raw_groups())?;
        let (mut groups, mut taken) = (Vec::new(), GroupNames::default());
        let mut templates = Templates::default();
        for (index, (resource, raw_groups)) in found.resources.into_iter().enumerate() {
            let resource = resource.unwrap_or_else(|| (index + 1).to_string());
            let mut names = BTreeSet::new();
            for raw in raw_groups {
                if !names.insert(raw.name.value.clone()) {
                    return Err(InvalidRules::at(
                        &raw.name,
                        format!("group {:?} is repeated", raw.name.value),
                    ));
                }
                let mut group = Group::new(raw, &mut templates)?;
                group.name = taken.unique(&group.name, &resource);
                groups.push(group);
            }
        }
        Ok(Self { groups, skipped: found.skipped })
    }

    pub fn outline(&self) -> Outline {
        let groups = self.groups.iter().map(|group| GroupOutline {
            name: group.name.clone(),
            interval_ms: group.interval_ms,
            limit: group.limit,
            rules: group.rules.iter().map(|rule| rule.outline.clone()).collect(),
        });
        Outline { groups: groups.collect(), skipped: self.skipped.clone() }
    }
}

fn check_inherited<'a>(groups: impl Iterator<Item = &'a RawGroup>) -> Result<(), InvalidRules> {
    let mut bytes = 0;
    for group in groups {
        let each = group.labels.iter().flatten().map(|(name, text)| {
            LABEL_OVERHEAD_BYTES + name.len() + text.value.as_ref().map_or(0, String::len)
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
    fn new(raw: RawGroup, templates: &mut Templates) -> Result<Self, InvalidRules> {
        if raw.name.value.trim().is_empty() || raw.name.value.contains(char::is_control) {
            return Err(InvalidRules::at(&raw.name, "a group needs a name of one line"));
        }
        let interval_ms = match (duration_ms("interval", &raw.interval)?, &raw.interval) {
            (0, _) | (_, None) => DEFAULT_INTERVAL_MS,
            (ms @ SECOND_MS..=DAY_MS, _) => ms,
            (_, Some(text)) => {
                return Err(InvalidRules::at(
                    text,
                    format!("interval {} is not between 1s and 1d", text.value),
                ));
            }
        };
        let (mut rules, mut seen) = (Vec::new(), BTreeMap::new());
        for raw_rule in raw.rules.unwrap_or_default() {
            let mut rule = Rule::new(&raw_rule, raw.labels.as_ref(), templates)?;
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
            rules,
        })
    }
}

impl Rule {
    pub fn metric_names(&self) -> BTreeSet<&str> {
        self.query.metric_names()
    }

    /// False for the likes of `vector(1)`.
    pub fn reads_samples(&self) -> bool {
        self.query.selectors().next().is_some()
    }

    fn new(
        spanned: &Spanned<RawRule>,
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
        let query = Query::parse(&expr.value)
            .map_err(|cause| InvalidRules::at(expr, format!("{name}: {cause}")))?;
        if !matches!(query.kind(), Kind::Vector | Kind::Scalar) {
            return Err(InvalidRules::at(
                expr,
                format!("{name}: the expression must give an instant vector or a number"),
            ));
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
        let names_places = query.selectors().flatten().any(|matcher| is_place(matcher.name()));
        Ok(Self {
            labels: labels().filter(|_| alerts).map(&mut compile).collect::<Result<_, _>>()?,
            annotations: annotations().map(compile).collect::<Result<_, _>>()?,
            outline: RuleOutline {
                id: String::new(),
                kind,
                name,
                expr: expr.value.trim().to_owned(),
                for_ms,
                keep_firing_for_ms,
                labels: labels().map(plain).collect(),
                annotations: annotations().map(plain).collect(),
                names_places,
            },
            query,
        })
    }
}

fn duration_ms(field: &str, text: &Option<Text>) -> Result<i64, InvalidRules> {
    let Some(text) = text.as_ref().filter(|text| !text.value.is_empty()) else { return Ok(0) };
    promql::parse_duration(text.value.trim())
        .map_err(|cause| InvalidRules::at(text, format!("{field}: {cause}")))
}
