//! A query must not depend on more than its selections name, nor on how its steps are sliced.

use model::STALE_MARKER;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{Selection, Source};

/// Hands out only announced selections, and of those only the samples that they say are needed.
struct Frugal<'a>(&'a SeriesSet, Vec<Selection>);

impl Source for Frugal<'_> {
    fn scan(
        &self,
        selection: &Selection,
        visit: &mut dyn FnMut(&Series) -> Result<(), Error>,
    ) -> Result<(), Error> {
        assert!(self.1.contains(selection), "{selection:?} was not announced");
        self.0.scan(selection, &mut |series| {
            let mut series = series.clone();
            let samples = &mut series.samples;
            samples
                .retain(|sample| (selection.start_ms..=selection.end_ms).contains(&sample.time_ms));
            if let Some(windows) = selection.windows {
                let age_ms = |sample: &Sample| selection.end_ms - sample.time_ms;
                samples.retain(|sample| age_ms(sample) % windows.step_ms < windows.width_ms);
                if windows.latest_only {
                    samples.reverse();
                    samples.dedup_by_key(|sample| age_ms(sample) / windows.step_ms);
                    samples.reverse();
                }
            }
            visit(&series)
        })
    }
}

const QUERIES: [&str; 9] = [
    "x",
    "timestamp(x offset 70s)",
    "sum(rate(x[100s] offset -40s))",
    "x - x @ start() + x @ end()",
    "topk(1, count_over_time(x[range() + step()]))",
    "max_over_time(x[10m:7m])",
    "avg_over_time(last_over_time(x[50s])[5m:45s] offset 1m)",
    "sum_over_time(min_over_time(x[3m:1m] @ 900)[2m:])",
    "x > scalar(min(x offset 1m)) or vector(time())",
];

fn points(source: &dyn Source, query: &Query, steps: Steps) -> Vec<(Labels, i64, u64)> {
    let Value::Matrix(all) = query.evaluate(steps, source, &EvalLimits::default()).unwrap().value
    else {
        panic!("not a matrix");
    };
    let flatten = |Series { labels, samples, .. }| {
        samples.into_iter().map(move |s: Sample| (labels.clone(), s.time_ms, s.value.to_bits()))
    };
    all.into_iter().flat_map(flatten).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 40, ..Default::default() })]

    #[test]
    fn slices_over_just_their_selections_give_the_whole_answer(
        stored in prop::collection::vec(prop::collection::btree_map(0..300i64, 0..10u8, 0..80), 2),
        step_s in prop::sample::select(&[10, 130, 300, 420][..]),
        slice in 1..9usize,
    ) {
        let value = |value: u8| if value == 0 { STALE_MARKER } else { value.into() };
        let data: SeriesSet = stored.iter().enumerate().map(|(index, samples)| {
            series(&format!("x{{i=\"{index}\"}}"), samples.iter().map(|(t, v)| (t * 10_000, value(*v))))
        }).collect();
        let steps = Steps::range(600_000, 600_500 + 7 * step_s * 1000, step_s * 1000).unwrap();
        for text in QUERIES {
            let query = Query::parse(text).unwrap();
            let (mut rest, mut joined) = (steps, Vec::new());
            while rest.count() > 0 {
                let part;
                (part, rest) = rest.split_at(slice);
                joined.extend(points(&Frugal(&data, query.selections(part).unwrap()), &query, part));
            }
            joined.sort();
            prop_assert_eq!(joined, points(&data, &query, steps), "{}", text);
        }
    }
}

#[test]
fn a_query_lists_its_metrics_and_asks_for_a_repeated_selector_once() {
    let query = Query::parse(r#"a / a + rate({"b.c"}[5m]) + {__name__=~"d.*"}"#).unwrap();
    assert_eq!(Vec::from_iter(query.metric_names()), ["a", "b.c"]);
    let selections = query.selections(Steps::instant(1_000_000)).unwrap();
    assert_eq!(selections.len(), 3);
    assert_eq!((selections[1].start_ms, selections[1].end_ms), (700_001, 1_000_000));
}

#[test]
fn a_set_merges_the_samples_of_one_series_and_the_later_insert_wins() {
    let parts = [series("x", [(1, 1.0), (3, 1.0)]), series("x", [(2, 2.0), (3, 2.0), (4, 2.0)])];
    let query = Query::parse("x[1s]").unwrap();
    let outcome =
        query.evaluate(Steps::instant(5), &SeriesSet::from_iter(parts), &EvalLimits::default());
    let merged = series("x", [(1, 1.0), (2, 2.0), (3, 2.0), (4, 2.0)]);
    assert_eq!(outcome.unwrap().value, Value::Matrix(vec![merged]));
}
