//! The range functions that rollups can answer, as they would from the samples.

use model::{Rollup, Series};

use super::Evaluator;
use super::rate::reach;
use super::select::{Slider, Timed};
use super::track::{ABSENT, Track};
use crate::Error;
use crate::plan::OverTime;
use crate::steps::Frames;
use crate::sum::Sum;

impl Timed for Rollup {
    fn time_ms(&self) -> i64 {
        self.end_ms
    }

    fn is_stale(&self) -> bool {
        self.count == 0
    }
}

impl OverTime {
    pub(super) fn takes_rollups(self) -> bool {
        use OverTime::*;
        matches!(
            self,
            Rate | Increase | Delta | Avg | Sum | Min | Max | Count | First | Last | Present
        )
    }
}

impl Evaluator<'_> {
    pub(super) fn slide_over_rollups(
        &self,
        function: OverTime,
        series: &Series,
        rollups: &[Rollup],
        frames: Frames,
    ) -> Result<Track, Error> {
        let mut track = Track::blank(series.labels.clone(), frames.count, &self.budget)?;
        let mut slider = Slider::new(rollups);
        for (step, value) in track.floats.iter_mut().enumerate() {
            self.budget.check_cancelled()?;
            let window = (frames.end_ms(step), frames.width_ms);
            *value = apply(function, slider.frame(window.0, window.1), window).unwrap_or(ABSENT);
        }
        Ok(track)
    }
}

#[inline]
fn apply(function: OverTime, rollups: &[Rollup], window: (i64, i64)) -> Option<f64> {
    let (mut all, later) = rollups.split_first().map(|(first, later)| (*first, later))?;
    later.iter().for_each(|later| all.extend(later));
    let Rollup { count, first, last, min, max, resets, .. } =
        Some(all).filter(|all| all.count > 0)?;
    let sum = || Sum::of(rollups.iter().filter(|rollup| rollup.count > 0).map(|rollup| rollup.sum));
    Some(match function {
        OverTime::Rate | OverTime::Increase | OverTime::Delta if count > 1 => {
            let counter = function != OverTime::Delta;
            let change = last.value - first.value + if counter { resets } else { 0.0 };
            let per = if function == OverTime::Rate { window.1 as f64 / 1e3 } else { 1.0 };
            let growth = counter.then_some((first.value, change));
            change * (reach(window, first.time_ms, last.time_ms, count as usize, growth) / per)
        }
        // Rounding must not move the mean of a constant.
        OverTime::Avg if min == max && !all.sum.is_nan() => min,
        OverTime::Avg => sum().divided_by(count.into()),
        OverTime::Sum => sum().total(),
        OverTime::Min => min,
        OverTime::Max => max,
        OverTime::Count => count.into(),
        OverTime::First => first.value,
        OverTime::Last => last.value,
        OverTime::Present => 1.0,
        _ => return None,
    })
}
