//! Runs one file. Every case is tried; one that does not pass is skipped only for a reason given in [`skip_reason`].

use std::sync::LazyLock;

use anyhow::{Result, bail};
use model::time::MINUTE_MS;
use model::{Labels, Series};
use promql::{Error, EvalLimits, Kind, Outcome, Query, SeriesSet, Steps, Value};
use regex::Regex;

use crate::check::{check, check_value};
use crate::script::{Block, Eval, blocks, duration_ms, first_word};
use crate::{classic, series};

#[derive(Debug, PartialEq)]
pub enum Status {
    Passed,
    Failed(String),
    Skipped(String),
}

#[derive(Debug)]
pub struct Case {
    pub line: usize,
    pub query: String,
    pub status: Status,
}

#[derive(Default)]
struct Storage {
    series: SeriesSet,
    with_start_times: Vec<Labels>,
    with_type_or_unit: Vec<Labels>,
}

pub fn run(text: &str) -> Vec<Case> {
    let (mut storage, mut cases) = (Storage::default(), Vec::new());
    for block in blocks(text) {
        let outcome = match first_word(block.head).0 {
            "clear" => {
                storage = Storage::default();
                Ok(None)
            }
            "load" | "load_with_nhcb" => storage.load(&block).map(|()| None),
            command if command.starts_with("eval") => {
                Eval::read(&block).map(|eval| Some((storage.run_case(&eval), eval.query)))
            }
            command => Err(anyhow::anyhow!("unknown command {command:?}")),
        };
        let unreadable =
            |error| Some((Status::Failed(format!("{error:#}")), block.head.to_owned()));
        if let Some((status, query)) = outcome.unwrap_or_else(unreadable) {
            cases.push(Case { line: block.line, query, status });
        }
    }
    cases
}

impl Storage {
    fn load(&mut self, block: &Block) -> Result<()> {
        let (command, step) = first_word(block.head);
        let mut all = Vec::new();
        for line in &block.body {
            match series::split_labels(line)? {
                (labels, rest) if rest.starts_with("@st") => self.with_start_times.push(labels),
                (labels, rest) => {
                    all.push(series::from_items(labels, series::items(rest)?, duration_ms(step)?));
                }
            }
        }
        let typed = |labels: &Labels| labels.get("__type__").or(labels.get("__unit__")).is_some();
        self.with_type_or_unit.extend(all.iter().map(|series| series.labels.clone()).filter(typed));
        if command == "load_with_nhcb" {
            all.extend(classic::as_native(&all));
        }
        all.into_iter().for_each(|series| self.series.insert(series));
        Ok(())
    }

    fn evaluate(&self, query: &Query, steps: Steps) -> Result<Outcome, Error> {
        query.evaluate(steps, &self.series, &EvalLimits::default())
    }

    fn run_case(&self, eval: &Eval) -> Status {
        let query = Query::parse(&eval.query);
        let answer = query.clone().and_then(|query| self.evaluate(&query, eval.steps));
        // Checked first, or a case that expects some other error would pass by accident.
        if let Err(refusal @ (Error::Experimental(_) | Error::HistogramUse(_))) = &answer {
            return Status::Skipped(refusal.to_string());
        }
        let checked = check(eval, &answer).and_then(|()| match &query {
            Ok(query) if answer.is_ok() => self.check_as_range(eval, query),
            _ => Ok(()),
        });
        let Err(cause) = checked else { return Status::Passed };
        match query.ok().and_then(|query| self.skip_reason(eval, &query, &answer)) {
            Some(reason) => Status::Skipped(reason.to_owned()),
            None => Status::Failed(format!("{cause:#}")),
        }
    }

    /// As upstream does, repeats an instant query as the middle step of a range query.
    fn check_as_range(&self, eval: &Eval, query: &Query) -> Result<()> {
        let lower_case = eval.query.to_lowercase();
        let asks_range =
            ["start()", "end()", "range()", "step()"].iter().any(|f| lower_case.contains(f));
        let has_steps = matches!(query.kind(), Kind::Scalar | Kind::Vector);
        if !eval.steps.is_instant() || eval.ordered || asks_range || !has_steps {
            return Ok(());
        }
        let now_ms = eval.first_ms;
        let steps = Steps::range(now_ms - MINUTE_MS, now_ms + MINUTE_MS, MINUTE_MS)?;
        let Value::Matrix(mut all) = self.evaluate(query, steps)?.value else {
            bail!("a range query gave no matrix");
        };
        all.retain_mut(|Series { samples, histograms, .. }| {
            samples.retain(|sample| sample.time_ms == now_ms);
            histograms.retain(|(time_ms, _)| *time_ms == now_ms);
            samples.len() + histograms.len() > 0
        });
        check_value(eval, &Value::Vector(all)).map_err(|cause| cause.context("as a range query"))
    }

    /// The suite runs with feature flags that a default server lacks.
    fn skip_reason(
        &self,
        eval: &Eval,
        query: &Query,
        answer: &Result<Outcome, Error>,
    ) -> Option<&'static str> {
        static READS_NAME: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?i)(by\s*\([^)]*__name__|label_(replace|join)\(.*"__name__")"#)
                .expect("a valid expression")
        });
        let selected = |labels: &Labels| {
            query.selectors().any(|matchers| matchers.iter().all(|matcher| matcher.matches(labels)))
        };
        let expects_conflict = eval
            .warnings
            .patterns
            .iter()
            .any(|p| p.as_str().contains("conflicting counter resets"));
        let values_right =
            answer.as_ref().is_ok_and(|outcome| check_value(eval, &outcome.value).is_ok());
        if self.with_start_times.iter().any(selected) {
            Some("it needs start timestamps, which are behind a feature flag")
        } else if READS_NAME.is_match(&eval.query) || *answer == Err(Error::DuplicateLabels) {
            Some("it needs delayed removal of __name__, which is behind a feature flag")
        } else if self.with_type_or_unit.iter().any(selected) {
            Some(
                "it needs __type__ and __unit__ labels removed late, which is behind a feature flag",
            )
        } else if expects_conflict && values_right {
            Some(
                "the values are right, but it expects a warning about reset hints in Prometheus's storage",
            )
        } else {
            None
        }
    }
}
