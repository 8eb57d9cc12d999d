//! Runs a rule file over stored history, with the evaluator and the router that run it live.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use alert_routing::RoutingPolicy;
use model::time::{DAY_MS, HOUR_MS, Time, now_ms};
use model::{Cluster, ClusterSet, Signal};
use promql::{Query, Source, Steps, Value};
use rules::preview::{Preview, Replay};
use rules::report::{ALL_CLUSTERS, RuleProblem};
use rules::{EvalTime, Evaluator, LogExpression, RuleFile, Sources};
use tokio::runtime::Handle;

use super::global::GlobalSource;
use super::logs::LogHistory;
use super::reads::Reads;
use crate::{Error, Querier, compute};

const READ_AHEAD_MS: i64 = 4 * HOUR_MS;
/// Of one rule in one cluster at one time.
const MAX_EVALUATIONS: i64 = 2_000_000;
/// Of one cluster's recorded samples that later rules read.
const MAX_RECORDED: usize = 5_000_000;
/// Has a result if any line came in the last minute.
const ANY_LINES: &str = r#"sum(count_over_time({cluster!=""}[1m]))"#;

struct Run<'a> {
    file: &'a RuleFile,
    start_ms: i64,
    end_ms: i64,
    external_url: &'a str,
    is_customers_file: bool,
    limits: promql::EvalLimits<'a>,
    replay: Replay,
    troubles: Vec<RuleProblem>,
}

impl Querier {
    /// The range ends now and lasts a day unless it is given. Nothing is stored or sent.
    pub async fn preview_rules(
        &self,
        clusters: &ClusterSet,
        file: RuleFile,
        (start, end): (Option<Time>, Option<Time>),
        policy: RoutingPolicy,
        external_url: &str,
    ) -> Result<Preview, Error> {
        let end_ms = end.map_or(i64::MAX, |end| end.0).min(now_ms());
        let start_ms = start.map_or(end_ms - DAY_MS, |start| start.0);
        check_size(&file, clusters.iter().count(), start_ms, end_ms)?;
        let work = async {
            let mut places = Vec::new();
            for cluster in clusters.iter() {
                let own = clusters.filter(|other| other.key == cluster.key);
                let names = self.metric_names(&own, start_ms - promql::LOOKBACK_MS, end_ms).await?;
                places.push((Some(cluster.clone()), own, names));
            }
            if file.groups.iter().any(|group| group.global) {
                let names = places.iter().flat_map(|(_, _, names)| names).cloned().collect();
                places.push((None, clusters.clone(), names));
            }
            let is_customers_file = !clusters.scope().is_staff();
            let (_waiting, abandoned) = tokio::sync::watch::channel(());
            let (querier, runtime, external_url) =
                (self.clone(), Handle::current(), external_url.to_owned());
            compute(move |cancelled| {
                let limits = promql::EvalLimits {
                    max_bytes: querier.limits.memory_bytes / 2,
                    memory: None,
                    cancelled,
                };
                let (replay, troubles) = Default::default();
                let mut run = Run {
                    file: &file,
                    start_ms,
                    end_ms,
                    external_url: &external_url,
                    is_customers_file,
                    limits,
                    replay,
                    troubles,
                };
                for (cluster, own, names) in places {
                    let reads = Reads::new(
                        &querier,
                        own.clone(),
                        READ_AHEAD_MS,
                        runtime.clone(),
                        abandoned.clone(),
                    );
                    run.place(cluster, &own, &names, &reads)?;
                }
                let go_on = || match cancelled.load(Ordering::Relaxed) {
                    true => Err(promql::Error::Cancelled.to_string()),
                    false => Ok(()),
                };
                let preview = run.replay.route(&policy, end_ms, go_on).map_err(Error::Execution)?;
                Ok(Preview { troubles: run.troubles, ..preview })
            })
            .await
        };
        self.run(clusters.scope(), work).await
    }
}

fn check_size(file: &RuleFile, clusters: usize, start_ms: i64, end_ms: i64) -> Result<(), Error> {
    if !(0..=end_ms).contains(&start_ms) {
        return Err(Error::Invalid(
            "the start must be after 1970, and before the end and the present".into(),
        ));
    }
    let of_groups = file.groups.iter().map(|group| {
        ((end_ms - start_ms) / group.interval_ms + 1) * group.rules.len().max(1) as i64
    });
    let evaluations = of_groups.sum::<i64>().saturating_mul(clusters as i64);
    if evaluations > MAX_EVALUATIONS {
        return Err(Error::Execution(format!(
            "the preview needs {evaluations} evaluations, and {MAX_EVALUATIONS} is the limit: shorten the range, pick a cluster or send fewer rules"
        )));
    }
    Ok(())
}

fn any_lines() -> Result<LogExpression, Error> {
    match logql::parse(ANY_LINES)? {
        logql::Query::Metric(query) => Ok(LogExpression { text: ANY_LINES.to_owned(), query }),
        logql::Query::Logs(_) => Err(Error::Invalid(format!("{ANY_LINES} counts nothing"))),
    }
}

impl Run<'_> {
    /// Without a cluster, it runs the global groups.
    fn place(
        &mut self,
        cluster: Option<Arc<Cluster>>,
        clusters: &ClusterSet,
        names: &BTreeSet<String>,
        reads: &Reads,
    ) -> Result<(), Error> {
        let mut evaluator =
            Evaluator::new("preview", self.file, cluster.clone(), self.external_url);
        evaluator.is_customers_file = self.is_customers_file;
        let (own, global) = (reads.source(evaluator.key(), &[]), GlobalSource { reads, clusters });
        let (stored, place): (&dyn Source, _) = match &cluster {
            Some(cluster) => (&own, cluster.id().as_str()),
            None => (&global, ALL_CLUSTERS),
        };
        let (history, any_lines) = (LogHistory::new(reads, clusters), any_lines()?);
        let stopped = || reads.take_outage().unwrap_or(promql::Error::Cancelled.into());
        let scrapes = Query::parse("max(timestamp(up))")?;
        let groups =
            (0..self.file.groups.len()).filter(|at| evaluator.runs(&self.file.groups[*at]));
        let mut due: BTreeSet<_> = groups.map(|group| (self.start_ms, group)).collect();
        let (mut recorded, mut failed) = (0, BTreeSet::new());
        while let Some((clock_ms, index)) =
            due.pop_first().filter(|(time_ms, _)| *time_ms <= self.end_ms)
        {
            let group = &self.file.groups[index];
            due.insert((clock_ms + group.interval_ms, index));
            let sources = Sources {
                stored,
                logs: &|expression, time_ms| history.at(expression, time_ms, group.interval_ms),
                left_out: &[],
                metric_names: Some(names),
                limits: self.limits,
            };
            for rule in &group.rules {
                // History does not say when a cluster was silent, which holds live rules still. Its `up` series and
                // its other lines do.
                let newest_ms = match rule.outline.expr.contains("absent") {
                    true if rule.signal == Some(Signal::Logs) => {
                        (sources.logs)(&any_lines, clock_ms)
                            .map_err(|error| reads.take_outage().unwrap_or(error.into()))?
                            .first()
                            .map(|_| clock_ms)
                    }
                    true if names.contains("up") => self
                        .last_scrape_ms(&scrapes, clock_ms, stored)
                        .map_err(|error| reads.take_outage().unwrap_or(error.into()))?,
                    true if names.is_empty() => None,
                    _ => Some(clock_ms),
                };
                evaluator
                    .evaluate(group, rule, EvalTime { clock_ms, newest_ms }, &sources)
                    .map_err(|_| stopped())?;
                let state = evaluator
                    .states
                    .get(&group.name)
                    .and_then(|states| states.get(&rule.outline.id));
                let last = clock_ms + group.interval_ms > self.end_ms;
                if let Some(state) = state.filter(|state| last || state.error.is_some())
                    && failed.insert((index, &rule.outline.id))
                {
                    self.troubles.extend(RuleProblem::of(&rule.outline, place, state));
                }
            }
            let output = std::mem::take(&mut evaluator.output);
            recorded += output.series.iter().filter(|series| evaluator.reads_again(series)).count();
            if recorded > MAX_RECORDED {
                return Err(Error::Execution(format!(
                    "the rules record more than {MAX_RECORDED} samples: shorten the range"
                )));
            }
            for alert in output.alerts {
                self.replay.add(clock_ms, alert).map_err(Error::Execution)?;
            }
            if self.limits.cancelled.load(Ordering::Relaxed) {
                return Err(stopped());
            }
        }
        Ok(())
    }

    fn last_scrape_ms(
        &self,
        scrapes: &Query,
        time_ms: i64,
        stored: &dyn Source,
    ) -> Result<Option<i64>, promql::Error> {
        let Value::Vector(found) =
            scrapes.evaluate(Steps::instant(time_ms), stored, &self.limits)?.value
        else {
            return Ok(None);
        };
        Ok(found
            .first()
            .and_then(|series| series.samples.first())
            .map(|sample| (sample.value * 1e3).round() as i64))
    }
}
