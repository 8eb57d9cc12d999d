//! Rules about how fast a counter grows.

use model::time::DAY_MS;

use crate::incidents::Trend;
use crate::metric::Metric;
use crate::state::track::{Point, Span, Track, Tracks};

/// Too much growth in any one window. It ends once the counter has stayed under all limits for `calm_ms`.
pub struct RateThreshold {
    /// Each a length and an amount.
    pub windows: &'static [(i64, f64)],
    /// It takes so many separate rises, so that one glitch is no trend.
    pub rises: usize,
    pub clear_after_ms: i64,
}

impl RateThreshold {
    /// A span's value is the growth that broke the limit.
    pub fn breaches(&self, track: &Track) -> Vec<Span> {
        let rises = track.rises();
        let mut sums = vec![0.0];
        for (_, amount) in &rises {
            sums.push(sums[sums.len() - 1] + amount);
        }
        let mut spans: Vec<Span> = Vec::new();
        for (at, &(time_ms, _)) in rises.iter().enumerate() {
            let grown = self.windows.iter().find_map(|&(window_ms, most)| {
                let from = rises[..at].partition_point(|rise| rise.0 <= time_ms - window_ms);
                let grown = sums[at + 1] - sums[from];
                (grown >= most && at + 1 - from >= self.rises).then_some(grown)
            });
            let Some(value) = grown else { continue };
            match spans.last_mut().filter(|span| time_ms - span.last_ms <= self.clear_after_ms) {
                Some(span) => span.last_ms = time_ms,
                None => spans.push(Span { value, ..Span::at(time_ms) }),
            }
        }
        for span in &mut spans {
            span.ended_ms =
                Some(span.last_ms + self.clear_after_ms).filter(|ms| *ms <= track.last().0);
        }
        spans
    }
}

/// Joins points that follow each other closely. A span's value is their sum.
pub fn bursts(points: &[Point]) -> impl Iterator<Item = Span> {
    points.chunk_by(|a, b| b.0 - a.0 <= super::BURST_MS).map(|burst| Span {
        last_ms: burst[burst.len() - 1].0,
        value: burst.iter().map(|point| point.1).sum(),
        ..Span::at(burst[0].0)
    })
}

/// The greatest of the series that count one thing, as of each one's last sample.
pub fn trend(tracks: &Tracks, metrics: &[Metric]) -> Option<Trend> {
    let each = tracks.iter().filter(|track| metrics.contains(&track.metric)).map(|track| {
        let ((last_ms, total), rises) = (track.last(), track.rises());
        let [day, week, month] = [1, 7, 30].map(|days| {
            let recent = rises.iter().filter(|rise| rise.0 > last_ms - days * DAY_MS);
            recent.map(|rise| rise.1).sum::<f64>() as u64
        });
        Trend { day, week, month, total: total as u64 }
    });
    each.reduce(|a, b| Trend {
        day: a.day.max(b.day),
        week: a.week.max(b.week),
        month: a.month.max(b.month),
        total: a.total.max(b.total),
    })
}
