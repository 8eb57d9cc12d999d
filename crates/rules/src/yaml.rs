//! The shapes in which rules are saved: rule files, lokitool's, `PrometheusRule` resources, and lists of those.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_saphyr::Spanned;

use crate::InvalidRules;

pub(crate) type Text = Spanned<String>;
pub(crate) type TextMap = BTreeMap<String, Spanned<Option<String>>>;

/// Kubernetes adds many fields of its own, so unknown ones pass here. In a group or a rule they are typos.
#[derive(Deserialize)]
struct Document {
    kind: Option<String>,
    /// lokitool's and cortextool's.
    namespace: Option<String>,
    metadata: Option<Metadata>,
    spec: Option<Spec>,
    items: Option<Vec<Spanned<Document>>>,
    groups: Option<Vec<RawGroup>>,
    rules: Option<Spanned<IgnoredAny>>,
}

#[derive(Deserialize)]
struct Metadata {
    name: Option<String>,
    namespace: Option<String>,
}

#[derive(Deserialize)]
struct Spec {
    groups: Option<Vec<RawGroup>>,
    rules: Option<Spanned<IgnoredAny>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RawGroup {
    pub name: Text,
    pub interval: Option<Text>,
    #[serde(alias = "evaluation_delay")]
    pub query_offset: Option<Text>,
    pub limit: Option<usize>,
    pub labels: Option<TextMap>,
    pub rules: Option<Vec<Spanned<RawRule>>>,
    /// Mimir's, and lokitool's. They are read to be refused with the way round.
    pub source_tenants: Option<Spanned<IgnoredAny>>,
    pub remote_write: Option<Spanned<IgnoredAny>>,
    /// Only Thanos reads it.
    #[serde(rename = "partial_response_strategy")]
    _thanos: Option<IgnoredAny>,
    /// vmalert's.
    pub r#type: Option<Text>,
    /// These only tune vmalert itself.
    #[serde(rename = "concurrency")]
    _concurrency: Option<IgnoredAny>,
    #[serde(rename = "debug")]
    _debug: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RawRule {
    pub alert: Option<String>,
    pub record: Option<String>,
    pub expr: Option<Text>,
    #[serde(rename = "for")]
    pub hold: Option<Text>,
    pub keep_firing_for: Option<Text>,
    pub labels: Option<TextMap>,
    pub annotations: Option<TextMap>,
    /// These only tune vmalert itself.
    #[serde(rename = "debug")]
    _debug: Option<IgnoredAny>,
    #[serde(rename = "update_entries_limit")]
    _update_entries_limit: Option<IgnoredAny>,
}

#[derive(Default)]
pub(crate) struct ParsedGroups {
    /// The groups of each file or resource, with the resource's `namespace/name`.
    pub resources: Vec<(Option<String>, Vec<RawGroup>)>,
    /// The other Kubernetes objects.
    pub skipped: Vec<String>,
}

pub(crate) fn read(text: &str) -> Result<ParsedGroups, InvalidRules> {
    let documents: Vec<Spanned<Document>> =
        serde_saphyr::from_multiple_with_options(text, model::yaml::options()).map_err(
            |error| InvalidRules(format!("{}{}", model::yaml::describe(&error), hint(text))),
        )?;
    let mut found = ParsedGroups::default();
    documents.into_iter().try_for_each(|document| found.add(document))?;
    if found.resources.is_empty() {
        return Err(InvalidRules(format!("line 1: {NO_GROUPS}")));
    }
    Ok(found)
}

/// Text that was copied from a web page looks right, and YAML reports its fault somewhere else.
fn hint(text: &str) -> String {
    let line = text.lines().position(|line| line.contains('\u{a0}'));
    line.map_or(String::new(), |index| {
        format!("; line {} has a no-break space, which YAML does not take for a space", index + 1)
    })
}

const NO_GROUPS: &str =
    "found no rule groups: write `groups:` at the top, or under a PrometheusRule's `spec:`";

impl ParsedGroups {
    fn add(&mut self, spanned: Spanned<Document>) -> Result<(), InvalidRules> {
        let no_groups = InvalidRules::at(&spanned, NO_GROUPS);
        let Document { kind, namespace, metadata, spec, items, groups, rules } = spanned.value;
        let (name, namespace) = metadata.map_or((None, namespace), |it| (it.name, it.namespace));
        let (spec_groups, spec_rules) = spec.map_or((None, None), |spec| (spec.groups, spec.rules));
        let other_kind = kind.filter(|kind| !kind.eq_ignore_ascii_case("PrometheusRule"));
        match (
            groups.into_iter().chain(spec_groups).reduce(|a, b| a.into_iter().chain(b).collect()),
            items,
            other_kind,
        ) {
            (Some(groups), _, _) => match rules.or(spec_rules) {
                Some(stray) => {
                    return Err(InvalidRules::at(
                        &stray,
                        "these `rules` are in no group: indent them",
                    ));
                }
                None => {
                    let resource =
                        namespace.into_iter().chain(name).reduce(|a, b| format!("{a}/{b}"));
                    self.resources.push((resource, groups));
                }
            },
            (None, Some(items), _) => items.into_iter().try_for_each(|item| self.add(item))?,
            (None, None, Some(kind)) => {
                self.skipped.push(format!("{kind}/{}", name.unwrap_or_default()))
            }
            (None, None, None) => return Err(no_groups),
        }
        Ok(())
    }
}
