//! Prometheus's relabelling rules.

use std::collections::BTreeMap;
use std::sync::Arc;

use md5::{Digest, Md5};
use regex::Regex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use xxhash_rust::xxh3::xxh3_64;

use crate::{CLUSTER_LABEL, CUSTOMER_LABEL, Labels, METRIC_NAME, re2};

const MAX_RULES: usize = 100;
const MAX_SOURCE_LABELS: usize = 16;
const MAX_REGEX_BYTES: usize = 16 << 10;
const MAX_TEXT_BYTES: usize = 256;
const REGEX_BUDGET_BYTES: usize = 16 << 20;
/// Each rule can multiply a series' labels, so they stop at this.
const MAX_SERIES_BYTES: usize = 64 << 10;

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RelabelAction {
    #[default]
    Replace,
    Keep,
    Drop,
    KeepEqual,
    DropEqual,
    HashMod,
    LabelMap,
    LabelDrop,
    LabelKeep,
    Lowercase,
    Uppercase,
}

/// One of Prometheus's `metric_relabel_configs`, with the same defaults.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RelabelConfig {
    pub action: RelabelAction,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub source_labels: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub separator: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub regex: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub modulus: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replacement: Option<String>,
}

/// Rules that have been checked and compiled, which reading them does.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(into = "Vec<RelabelConfig>", try_from = "Vec<RelabelConfig>")]
pub struct RelabelRules {
    rules: Arc<[(RelabelConfig, Regex)]>,
    fingerprint: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("metric_relabel_configs make a series' labels longer than {MAX_SERIES_BYTES} bytes")]
pub struct LabelsTooLong;

impl RelabelConfig {
    fn compile(&self) -> Result<Regex, String> {
        use RelabelAction::*;
        let (action, target) = (self.action, self.target_label.as_deref().unwrap_or_default());
        let fields = [
            ("source_labels", !self.source_labels.is_empty()),
            ("separator", self.separator.is_some()),
            ("regex", self.regex.is_some()),
            ("modulus", self.modulus.is_some_and(|modulus| modulus > 0)),
            ("target_label", !target.is_empty()),
            ("replacement", self.replacement.is_some()),
        ];
        // Without its sources, a `drop` or `keep` would decide the same for every series.
        let (required, refused): (&[&str], &[&str]) = match action {
            Replace => (&["target_label"], &[]),
            Keep | Drop => (&["source_labels"], &[]),
            KeepEqual | DropEqual => (&["target_label"], &["regex", "modulus", "replacement"]),
            HashMod => (&["target_label", "modulus"], &[]),
            Lowercase | Uppercase => (&["target_label"], &["replacement"]),
            LabelMap => (&[], &[]),
            LabelDrop | LabelKeep => (&["regex"], &["source_labels", "target_label", "modulus"]),
        };
        for (field, is_set) in fields {
            if required.contains(&field) && !is_set {
                return Err(format!("{action} needs {field}"));
            }
            if refused.contains(&field) && is_set {
                return Err(format!("{action} takes no {field}"));
            }
        }
        let written = match action {
            Replace | HashMod | Lowercase | Uppercase => target,
            LabelMap => self.replacement(),
            _ => "",
        };
        if [CUSTOMER_LABEL, CLUSTER_LABEL].contains(&written) {
            return Err(format!("the label {written} says who sent a series, and cannot be set"));
        }
        let texts = [&self.separator, &self.target_label, &self.replacement].into_iter().flatten();
        let pattern = self.regex.as_deref().unwrap_or("(.*)");
        if texts.chain(&self.source_labels).any(|text| text.len() > MAX_TEXT_BYTES)
            || self.source_labels.len() > MAX_SOURCE_LABELS
            || pattern.len() > MAX_REGEX_BYTES
        {
            return Err(format!(
                "a rule may have {MAX_SOURCE_LABELS} source_labels, a regex of {MAX_REGEX_BYTES} bytes, \
                 and {MAX_TEXT_BYTES} bytes in any other text"
            ));
        }
        let regex = re2::compile_anchored(pattern)?;
        if matches!(action, LabelDrop | LabelKeep)
            && regex.is_match(METRIC_NAME) == (action == LabelDrop)
        {
            return Err(format!("{action} would take {METRIC_NAME} from every series"));
        }
        Ok(regex)
    }

    fn replacement(&self) -> &str {
        self.replacement.as_deref().unwrap_or("$1")
    }

    /// Returns whether the series is kept.
    fn apply(&self, regex: &Regex, labels: &mut BTreeMap<String, String>) -> bool {
        use RelabelAction::*;
        let get = |name: &str| labels.get(name).map_or("", String::as_str);
        let sources = Vec::from_iter(self.source_labels.iter().map(|name| get(name)));
        let source = sources.join(self.separator.as_deref().unwrap_or(";"));
        let target = self.target_label.as_deref().unwrap_or_default();
        let expand = |text: &str, template: &str| {
            let mut expanded = String::new();
            regex.captures(text)?.expand(template, &mut expanded);
            Some(expanded)
        };
        let changes: Vec<(String, String)> = match self.action {
            Keep => return regex.is_match(&source),
            Drop => return !regex.is_match(&source),
            KeepEqual => return get(target) == source,
            DropEqual => return get(target) != source,
            LabelDrop | LabelKeep => {
                labels.retain(|name, _| regex.is_match(name) == (self.action == LabelKeep));
                return true;
            }
            Replace => {
                Vec::from_iter(expand(&source, target).zip(expand(&source, self.replacement())))
            }
            Lowercase => vec![(target.into(), source.to_lowercase())],
            Uppercase => vec![(target.into(), source.to_uppercase())],
            HashMod => {
                let low = u128::from_be_bytes(Md5::digest(&source).into()) as u64;
                vec![(target.into(), (low % self.modulus.unwrap_or(1)).to_string())]
            }
            LabelMap => (labels.iter())
                .filter_map(|(name, value)| {
                    Some((expand(name, self.replacement())?, value.clone()))
                })
                .collect(),
        };
        for (name, value) in changes.into_iter().filter(|(name, _)| !name.is_empty()) {
            if value.is_empty() {
                labels.remove(&name);
            } else {
                labels.insert(name, value);
            }
        }
        true
    }
}

impl RelabelRules {
    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// Differs between any two lists of rules.
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    /// `None` if the series is dropped.
    pub fn apply(&self, labels: &Labels) -> Result<Option<Labels>, LabelsTooLong> {
        let mut labels: BTreeMap<String, String> =
            labels.iter().map(|(name, value)| (name.into(), value.into())).collect();
        let bytes = |labels: &BTreeMap<String, String>| -> usize {
            labels.iter().map(|(name, value)| name.len() + value.len()).sum()
        };
        let most = bytes(&labels).max(MAX_SERIES_BYTES);
        for (config, regex) in self.rules.iter() {
            if !config.apply(regex, &mut labels) {
                return Ok(None);
            }
            if bytes(&labels) > most {
                return Err(LabelsTooLong);
            }
        }
        Ok(Some(Labels::new(labels)))
    }
}

impl PartialEq for RelabelRules {
    fn eq(&self, other: &Self) -> bool {
        self.rules.iter().map(|rule| &rule.0).eq(other.rules.iter().map(|rule| &rule.0))
    }
}

impl TryFrom<Vec<RelabelConfig>> for RelabelRules {
    type Error = String;

    fn try_from(configs: Vec<RelabelConfig>) -> Result<Self, String> {
        if configs.len() > MAX_RULES {
            return Err(format!("metric_relabel_configs may have {MAX_RULES} rules"));
        }
        let fingerprint = xxh3_64(format!("{configs:?}").as_bytes());
        let compile = |(config, number): (RelabelConfig, usize)| match config.compile() {
            Ok(regex) => Ok((config, regex)),
            Err(cause) => Err(format!("rule {number} of metric_relabel_configs: {cause}")),
        };
        let rules = re2::within_budget(REGEX_BUDGET_BYTES, || {
            configs.into_iter().zip(1..).map(compile).collect::<Result<_, _>>()
        })?;
        Ok(Self { rules, fingerprint })
    }
}

impl From<RelabelRules> for Vec<RelabelConfig> {
    fn from(rules: RelabelRules) -> Self {
        rules.rules.iter().map(|(config, _)| config.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(yaml: &str) -> Result<RelabelRules, String> {
        serde_saphyr::from_str(&format!("[{yaml}]")).map_err(|error| error.to_string())
    }

    #[test]
    fn each_action_does_what_it_does_in_prometheus() {
        let labels = Labels::new([("__name__", "m"), ("a", "foo"), ("c", "baz")]);
        for (yaml, expected) in [
            ("{action: drop, source_labels: [a, c], regex: 'fo+;b.*'}", None),
            ("{action: drop, source_labels: [a], regex: o}", Some("a=foo c=baz")),
            ("{action: keep, source_labels: [missing], regex: '.+'}", None),
            ("{action: keepequal, source_labels: [a], target_label: c}", None),
            ("{action: dropequal, source_labels: [a], target_label: c}", Some("a=foo c=baz")),
            ("{action: labeldrop, regex: a}", Some("c=baz")),
            ("{action: labelkeep, regex: '__name__|a'}", Some("a=foo")),
            ("{action: labelmap, regex: (a), replacement: 'x_$1'}", Some("a=foo c=baz x_a=foo")),
            ("{action: uppercase, source_labels: [a], target_label: c}", Some("a=foo c=FOO")),
            (
                "{action: hashmod, source_labels: [c], target_label: a, modulus: 1000}",
                Some("a=976 c=baz"),
            ),
            ("{source_labels: [missing], target_label: a}", Some("c=baz")),
            (
                "{source_labels: [a], regex: 'f(.*)', target_label: '$1', replacement: '${1}h'}",
                Some("a=foo c=baz oo=ooh"),
            ),
        ] {
            let result = rules(yaml).unwrap().apply(&labels).unwrap().map(|labels| {
                let pairs = labels.iter().skip(1).map(|(name, value)| format!("{name}={value}"));
                Vec::from_iter(pairs).join(" ")
            });
            assert_eq!(result.as_deref(), expected, "{yaml}");
        }
    }

    #[test]
    fn mistakes_are_named_and_growth_is_bounded() {
        for (yaml, cause) in [
            ("{action: drop, regex: 'go_.*'}", "drop needs source_labels"),
            ("{action: drop, source_labels: [a], regex: '('}", "invalid regular expression"),
            ("{target_label: cluster, replacement: other}", "cannot be set"),
            ("{action: labelkeep, regex: job}", "would take __name__"),
            ("{action: hashmod, target_label: a, modulus: 0}", "needs modulus"),
        ] {
            let error = rules(yaml).unwrap_err();
            assert!(error.contains("rule 1 of") && error.contains(cause), "{error}");
        }
        let doubling = ["{source_labels: [a, a], target_label: a}"; 40].join(",");
        assert_eq!(rules(&doubling).unwrap().apply(&Labels::new([("a", "x")])), Err(LabelsTooLong));
    }
}
