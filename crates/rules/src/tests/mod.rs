mod files;
mod languages;
mod promtool;
mod scopes;
mod templates;
mod timelines;

use std::collections::BTreeSet;
use std::sync::Arc;

use model::time::MINUTE_MS;
use model::{Cluster, ClusterKey, Customer, Labels, STALE_MARKER, Sample, Series};
use promql::{Selection, SeriesSet, Source};

use crate::{ActiveAlert, EvalTime, Evaluator, Output, RuleFile, Sources, view, without_place};

const CLUSTER: &str = "this-cluster";
const CUSTOMER: &str = "this-customer";
const SITE: &str = "http://watch.invalid/fleet";

/// One cluster's store. What rules record goes into it.
#[derive(Default)]
struct Stored {
    series: SeriesSet,
    down: bool,
}

impl Source for Stored {
    fn scan(
        &self,
        selection: &Selection,
        visit: &mut dyn FnMut(&Series) -> Result<(), promql::Error>,
    ) -> Result<(), promql::Error> {
        if self.down {
            return Err(promql::Error::Cancelled);
        }
        self.series.scan(selection, &mut |series| {
            visit(&Series { labels: without_place(&series.labels), ..series.clone() })
        })
    }
}

struct Rig {
    file: RuleFile,
    evaluator: Evaluator,
    stored: Stored,
    names: BTreeSet<String>,
}

impl Rig {
    fn new(rules: &str, input: &[(impl AsRef<str>, impl AsRef<str>)]) -> Self {
        let file = RuleFile::parse(rules).unwrap();
        let place = Labels::new([("cluster", CLUSTER), ("customer", CUSTOMER)]);
        let (mut stored, mut names) = (Stored::default(), BTreeSet::new());
        for (selector, values) in input {
            let labels = view::stamp(&labels(selector.as_ref()), &place);
            names.insert(labels.name().to_owned());
            stored.series.insert(Series {
                labels,
                samples: samples(values.as_ref()),
                histograms: Vec::new(),
            });
        }
        Self { evaluator: evaluator(&file), file, stored, names }
    }

    /// Evaluates every group at a minute, up to which the cluster's samples have arrived.
    fn round(&mut self, minute: i64) -> Output {
        self.round_behind(minute, Some(minute))
    }

    fn round_behind(&mut self, minute: i64, newest: Option<i64>) -> Output {
        let time = EvalTime {
            clock_ms: minute * MINUTE_MS,
            newest_ms: newest.map(|minute| minute * MINUTE_MS),
        };
        let sources = Sources {
            stored: &self.stored,
            logs: &|_, _| Ok(Vec::new()),
            left_out: &[],
            metric_names: Some(&self.names),
            limits: Default::default(),
        };
        for group in &self.file.groups {
            for rule in &group.rules {
                assert_eq!(
                    self.evaluator.evaluate(group, rule, time, &sources).is_err(),
                    self.stored.down
                );
            }
        }
        let output = std::mem::take(&mut self.evaluator.output);
        output.series.iter().for_each(|series| self.stored.series.insert(series.clone()));
        self.evaluator.forget_recorded();
        output
    }

    /// Keeps only what the control database would.
    fn restart(&mut self) {
        let saved = serde_json::to_string(&self.evaluator.states).unwrap();
        self.evaluator = evaluator(&self.file);
        self.evaluator.states = serde_json::from_str(&saved).unwrap();
    }

    fn states(&self) -> impl Iterator<Item = &crate::RuleState> {
        self.evaluator.states.values().flat_map(|group| group.values())
    }

    fn alerts(&self) -> impl Iterator<Item = &ActiveAlert> {
        self.states().flat_map(|state| state.alerts.values())
    }
}

fn evaluator(file: &RuleFile) -> Evaluator {
    let spec = serde_json::from_value(serde_json::json!({"id": CLUSTER})).unwrap();
    let cluster =
        Cluster { key: ClusterKey(1), customer: Customer::new(CUSTOMER.parse().unwrap()), spec };
    Evaluator::new("file", file, Some(Arc::new(cluster)), SITE)
}

fn labels(selector: &str) -> Labels {
    let matchers = promql::parse_selector(selector).unwrap();
    Labels::new(matchers.iter().map(|matcher| (matcher.name(), matcher.value())))
}

/// promtool's notation, one value a minute: `1 _ stale 0+10x5`.
fn samples(text: &str) -> Vec<Sample> {
    let mut values = Vec::new();
    for term in text.split_whitespace() {
        let (first, count) = term
            .split_once('x')
            .map_or((term, None), |(first, count)| (first, count.parse::<usize>().ok()));
        match first {
            "_" => values.extend(vec![None; count.unwrap_or(1)]),
            "stale" => values.push(Some(STALE_MARKER)),
            _ => {
                let sum = |(at, _)| {
                    Some((first[..at].parse::<f64>().ok()?, first[at..].parse::<f64>().ok()?))
                };
                let (start, step) = first
                    .match_indices(['+', '-'])
                    .find_map(sum)
                    .unwrap_or_else(|| (first.parse().unwrap(), 0.0));
                values.extend(
                    std::iter::successors(Some(start), |value| Some(value + step))
                        .take(count.unwrap_or(0) + 1)
                        .map(Some),
                );
            }
        }
    }
    (0..)
        .zip(values)
        .filter_map(|(minute, value)| Some(Sample { time_ms: minute * MINUTE_MS, value: value? }))
        .collect()
}

/// The rule files of other projects.
fn shared_files() -> Option<Vec<RuleFile>> {
    let folder = fixtures::shared("data/rules")?;
    let entries = ["gpu", "kube-prometheus"]
        .into_iter()
        .flat_map(|name| folder.join(name).read_dir().unwrap());
    let paths: BTreeSet<_> = entries.map(|entry| entry.unwrap().path()).collect();
    let parse = |path| {
        RuleFile::parse(&std::fs::read_to_string(path).unwrap())
            .unwrap_or_else(|why| panic!("{path:?}: {why}"))
    };
    Some(paths.iter().map(parse).collect())
}
