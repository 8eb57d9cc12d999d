use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use model::memory::QueryMemory;
use model::{Matcher, Series};

use crate::plan::{Read, Root};
use crate::{Error, Selection, Source, Steps, eval, needs, parse, source};

/// A parsed and checked expression. Cheap to clone.
#[derive(Debug, Clone)]
pub struct Query {
    root: Arc<Root>,
    reads: Arc<[Read]>,
}

/// The type of an expression.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Scalar,
    Text,
    Vector,
    Matrix,
}

#[derive(Debug, Clone, Copy)]
pub struct EvalLimits<'a> {
    /// For the intermediate and final results that are held at once. The source's own memory is apart.
    pub max_bytes: usize,
    /// Those results count against this too.
    pub memory: Option<&'a QueryMemory>,
    /// Whoever keeps the clock sets this at the deadline, or when nobody waits for the answer.
    pub cancelled: &'a AtomicBool,
}

impl Default for EvalLimits<'_> {
    fn default() -> Self {
        static NEVER: AtomicBool = AtomicBool::new(false);
        Self { max_bytes: 512 << 20, memory: None, cancelled: &NEVER }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Scalar(f64),
    Text(String),
    /// Each series has one point, at the query's time.
    Vector(Vec<Series>),
    /// In order of labels. Every range query gives this.
    Matrix(Vec<Series>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Outcome {
    pub value: Value,
    pub warnings: Vec<String>,
    pub infos: Vec<String>,
}

impl Query {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let (root, reads) = parse::plan(text)?;
        Ok(Self { root: Arc::new(root), reads: reads.into() })
    }

    pub fn kind(&self) -> Kind {
        match *self.root {
            Root::Text(_) => Kind::Text,
            Root::Scalar(_) => Kind::Scalar,
            Root::Vector(_) => Kind::Vector,
            Root::Range(_) => Kind::Matrix,
        }
    }

    /// The matchers of each selector, the metric name among them.
    pub fn selectors(&self) -> impl Iterator<Item = &[Matcher]> {
        self.reads.iter().map(|read| read.selector.matchers.as_slice())
    }

    /// The metrics that are named outright, and not by a pattern.
    pub fn metric_names(&self) -> BTreeSet<&str> {
        self.selectors().filter_map(source::metric_name).collect()
    }

    /// The metrics for lack of which the result is always empty. None are named if the query can do without them.
    pub fn missing_metrics(&self, exists: &dyn Fn(&str) -> bool) -> BTreeSet<&str> {
        let Root::Vector(vector) = &*self.root else { return BTreeSet::new() };
        needs::missing(vector, exists)
    }

    /// Whether `label_replace` or `label_join` reads this label.
    pub fn copies_label(&self, label: &str) -> bool {
        matches!(&*self.root, Root::Vector(vector) if needs::copies_label(vector, label))
    }

    /// Exactly what [`Query::evaluate`] will ask its source for, without repeats.
    pub fn selections(&self, steps: Steps) -> Result<Vec<Selection>, Error> {
        let mut selections = Vec::new();
        'reads: for Read { selector, within } in self.reads.iter() {
            let mut steps = steps;
            for subquery in within {
                steps = subquery.inner_steps(steps)?;
                if steps.count() == 0 {
                    continue 'reads;
                }
            }
            let frames = selector.timing.frames(steps)?;
            let selection =
                Selection::new(&selector.matchers, frames, selector.timing.range.is_none());
            if !selections.contains(&selection) {
                selections.push(selection);
            }
        }
        Ok(selections)
    }

    pub fn evaluate(
        &self,
        steps: Steps,
        source: &dyn Source,
        limits: &EvalLimits,
    ) -> Result<Outcome, Error> {
        eval::evaluate(&self.root, steps, source, limits)
    }
}
