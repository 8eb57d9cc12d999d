//! Routes and inhibit rules as a file has them, with the older `match` and `match_re`.

use std::collections::BTreeMap;

use model::MatchOp;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::section::{Reader, Section};
use crate::route::Escalation;
use crate::{InhibitRule, Matchers, Route};

type ByLabel = Option<BTreeMap<String, Option<String>>>;

#[derive(Deserialize)]
pub(super) struct RouteSection {
    matchers: Option<Vec<String>>,
    r#match: ByLabel,
    match_re: ByLabel,
    receiver: Option<String>,
    group_by: Option<Vec<String>>,
    group_wait: Option<String>,
    group_interval: Option<String>,
    repeat_interval: Option<String>,
    mute_time_intervals: Option<Vec<String>>,
    active_time_intervals: Option<Vec<String>>,
    escalate: Option<Vec<Escalation>>,
    r#continue: Option<bool>,
    routes: Option<Vec<RouteSection>>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Deserialize)]
pub(super) struct InhibitRuleSection {
    source_matchers: Option<Vec<String>>,
    source_match: ByLabel,
    source_match_re: ByLabel,
    target_matchers: Option<Vec<String>>,
    target_match: ByLabel,
    target_match_re: ByLabel,
    equal: Option<Vec<String>>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

fn matchers(
    reader: &mut Reader,
    path: &str,
    texts: Option<Vec<String>>,
    equal: ByLabel,
    regex: ByLabel,
) -> Matchers {
    let written = [(MatchOp::Equal, equal), (MatchOp::Regex, regex)].into_iter().flat_map(
        |(op, by_label)| {
            by_label
                .into_iter()
                .flatten()
                .map(move |(name, value)| Matchers::write(&name, op, &value.unwrap_or_default()))
        },
    );
    reader
        .ok(path, Vec::from_iter(written.chain(texts.into_iter().flatten())).try_into())
        .unwrap_or_default()
}

impl RouteSection {
    pub fn read(self, reader: &mut Reader, path: &str) -> Route {
        let mut rest = Section::new(path, self.rest);
        rest.ignore(reader, &["labels"], "templates have no routeLabels");
        rest.finish(reader);
        let mut period = |name: &str, text| reader.period(&format!("{path}.{name}"), text);
        Route {
            group_wait: period("group_wait", self.group_wait),
            group_interval: period("group_interval", self.group_interval),
            repeat_interval: period("repeat_interval", self.repeat_interval),
            matchers: matchers(reader, path, self.matchers, self.r#match, self.match_re),
            receiver: self.receiver.filter(|name| !name.is_empty()),
            group_by: self.group_by,
            mute_time_intervals: self.mute_time_intervals.unwrap_or_default(),
            active_time_intervals: self.active_time_intervals.unwrap_or_default(),
            escalate: self.escalate,
            carry_on: self.r#continue.unwrap_or_default(),
            routes: (self.routes.into_iter().flatten().enumerate())
                .map(|(at, child)| child.read(reader, &format!("{path}.routes[{at}]")))
                .collect(),
        }
    }
}

impl InhibitRuleSection {
    pub fn read(self, reader: &mut Reader, at: usize) -> InhibitRule {
        let path = format!("inhibit_rules[{at}]");
        let mut rest = Section::new(&path, self.rest);
        rest.take("name");
        rest.finish(reader);
        InhibitRule {
            source_matchers: matchers(
                reader,
                &path,
                self.source_matchers,
                self.source_match,
                self.source_match_re,
            ),
            target_matchers: matchers(
                reader,
                &path,
                self.target_matchers,
                self.target_match,
                self.target_match_re,
            ),
            equal: self.equal.unwrap_or_default(),
        }
    }
}
