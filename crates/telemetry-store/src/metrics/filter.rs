//! Narrows a search before the matchers themselves decide.
//!
//! ClickHouse's regular expressions are not quite ours, so none is sent there. The SQL may let through too much, never
//! too little.

use std::borrow::Cow;
use std::collections::BTreeSet;

use clickhouse::query::Query;
use model::re2::SPECIAL;
use model::time::day_of;
use model::{
    ALERTS_METRIC, CLUSTER_LABEL, CUSTOMER_LABEL, ClusterSet, METRIC_NAME, MatchOp, Matcher,
    STAFF_ONLY_LABEL,
};

use super::SeriesSearch;
use crate::insert::date;

/// Beyond these, a selector's remaining matchers are left out of the SQL.
const MAX_PUSHED_MATCHERS: usize = 16;
const MAX_PUSHED_SELECTORS: usize = 16;
const MAX_PUSHED_BYTES: usize = 16 << 10;

/// The keys of the clusters whose stamped labels pass.
pub fn clusters_for(clusters: &ClusterSet, matchers: &[Matcher]) -> Vec<u32> {
    let passing = clusters.iter().filter(|cluster| {
        matchers.iter().all(|matcher| match matcher.name() {
            CLUSTER_LABEL => matcher.matches_value(cluster.id().as_str()),
            CUSTOMER_LABEL => matcher.matches_value(cluster.customer.id.as_str()),
            _ => true,
        })
    });
    passing.map(|cluster| cluster.key.0).collect()
}

/// The matchers, narrowed for a customer so that they leave out the alerts of staff's rules.
pub fn within_scope<'a>(clusters: &ClusterSet, matchers: &'a [Matcher]) -> Cow<'a, [Matcher]> {
    let mut of_name = matchers.iter().filter(|matcher| matcher.name() == METRIC_NAME);
    if clusters.scope().is_staff() || !of_name.all(|matcher| matcher.matches_value(ALERTS_METRIC)) {
        return matchers.into();
    }
    [matchers, &[Matcher::equal(STAFF_ONLY_LABEL, "")]].concat().into()
}

/// What every value that passes starts with.
fn prefix(matcher: &Matcher) -> &str {
    let pattern = matcher.value();
    if matcher.op() != MatchOp::Regex || pattern.contains('|') {
        return "";
    }
    let (plain, rest) = pattern.split_at(pattern.find(SPECIAL).unwrap_or(pattern.len()));
    let mut plain = plain.chars();
    // Anything but these could make the last character optional.
    if !rest.starts_with(['.', '[', '\\']) {
        plain.next_back();
    }
    plain.as_str()
}

/// Builds expressions over the `series` table, and holds their parameters.
#[derive(Default)]
pub struct Filter {
    parameters: Vec<Vec<String>>,
}

impl Filter {
    pub fn condition(&mut self, search: &SeriesSearch<'_>) -> String {
        let [first, last] = [search.start_ms, search.end_ms].map(|time_ms| date(day_of(time_ms)));
        let mut sql = format!(
            "cluster IN {{clusters:Array(UInt32)}} AND day BETWEEN toDate({first}) AND toDate({last})"
        );
        if (1..=MAX_PUSHED_SELECTORS).contains(&search.selectors.len()) {
            let selectors: Vec<_> = search.selectors.iter().map(|s| self.selector(s)).collect();
            sql += &format!(" AND ({})", selectors.join(" OR "));
        }
        sql
    }

    fn selector(&mut self, matchers: &[Matcher]) -> String {
        let pushed =
            matchers.iter().filter(|m| m.name().len() + m.value().len() <= MAX_PUSHED_BYTES);
        let tests: Vec<_> = pushed.take(MAX_PUSHED_MATCHERS).filter_map(|m| self.test(m)).collect();
        if tests.is_empty() { "true".to_owned() } else { format!("({})", tests.join(" AND ")) }
    }

    fn test(&mut self, matcher: &Matcher) -> Option<String> {
        let name = matcher.name();
        if let Some(values) = matcher.literals() {
            Some(format!("{} IN {}", self.label(name), self.list(values.to_vec())))
        } else if matcher.op() == MatchOp::NotEqual {
            Some(format!("{} != {}", self.label(name), self.text(matcher.value())))
        } else if !prefix(matcher).is_empty() {
            Some(format!("startsWith({}, {})", self.label(name), self.text(prefix(matcher))))
        } else {
            (!matcher.matches_value("")).then(|| format!("{} != ''", self.label(name)))
        }
    }

    /// The label's value, which is empty where it is absent.
    pub fn label(&mut self, name: &str) -> String {
        if name == METRIC_NAME {
            "metric".to_owned()
        } else {
            format!("labels[{}]", self.text(name))
        }
    }

    fn text(&mut self, value: &str) -> String {
        format!("{}[1]", self.list(vec![value.to_owned()]))
    }

    fn list(&mut self, values: Vec<String>) -> String {
        self.parameters.push(values);
        format!("{{p{}:Array(String)}}", self.parameters.len())
    }

    pub fn bind(self, query: Query, clusters: &[u32]) -> Query {
        let parameters = self.parameters.into_iter().zip(1..);
        let query =
            parameters.fold(query, |query, (values, n)| query.param(&format!("p{n}"), values));
        query.param("clusters", clusters)
    }
}

impl SeriesSearch<'_> {
    pub(super) fn clusters(&self, clusters: &ClusterSet) -> Vec<u32> {
        if self.selectors.is_empty() {
            return clusters.keys();
        }
        let keys = self.selectors.iter().flat_map(|matchers| clusters_for(clusters, matchers));
        keys.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// As [`within_scope`], for each selector.
    pub(super) fn selectors_within(&self, clusters: &ClusterSet) -> Vec<Vec<Matcher>> {
        let all = self.selectors.is_empty().then_some(&[][..]);
        let selectors = self.selectors.iter().map(Vec::as_slice).chain(all);
        selectors.map(|matchers| within_scope(clusters, matchers).into_owned()).collect()
    }

    pub(super) fn passes(&self, matches: impl Fn(&Matcher) -> bool) -> bool {
        self.selectors.is_empty() || self.selectors.iter().any(|all| all.iter().all(&matches))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn grafanas_lists_and_plain_prefixes_are_recognised() {
        let regex = |pattern| Matcher::new("a", MatchOp::Regex, pattern).unwrap();
        assert_eq!(regex(r"(10\.0\.0\.1:9100|b)").literals().unwrap(), ["10.0.0.1:9100", "b"]);
        assert_eq!(regex("^node-1$").literals().unwrap(), ["node-1"]);
        assert_eq!(regex("(a)|(b)").literals(), None);
        assert_eq!(prefix(&regex("node_.*")), "node_");
        assert_eq!(prefix(&regex("nodes?")), "node");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..Default::default() })]

        #[test]
        fn narrowing_never_drops_a_value_that_matches(pattern in r"[ab]{0,2}[ab|.?*()^$\\]{0,4}") {
            let Ok(matcher) = Matcher::new("a", MatchOp::Regex, &pattern) else { return Ok(()) };
            let compiled = model::re2::compile_anchored(&pattern).unwrap();
            for value in ["", "a", "b", ".", "$", "aa", "ab", "ba", "a.", "a$", "a|", "aab", "abb"] {
                prop_assert_eq!(matcher.matches_value(value), compiled.is_match(value), "{}", value);
                if matcher.matches_value(value) {
                    prop_assert!(value.starts_with(prefix(&matcher)), "{value}");
                    prop_assert!(matcher.literals().is_none_or(|all| all.contains(&value.into())), "{value}");
                }
            }
        }
    }
}
