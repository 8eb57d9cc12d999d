//! What the gateway keeps of a series that triage reads.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use faults::select::HealthyRange;
use foldhash::HashSet;
use model::{Labels, METRIC_NAME};

const NOT_HEALTHY: i64 = i64::MAX;

pub struct Health {
    /// The name alone, and all other labels. A GPU's many series share the one, and a metric's the other.
    name: Labels,
    others: Labels,
    /// Where the name goes among the others, in bytes.
    name_at: u32,
    healthy: HealthyRange,
    /// The time of the last sample that was copied, if it was healthy.
    healthy_ms: AtomicI64,
}

impl Health {
    /// `None` if triage does not read the series. `shared` has the parts that other series already hold.
    pub fn of(labels: &Labels, shared: &mut HashSet<Labels>) -> Option<Self> {
        let healthy = HealthyRange::of(labels)?;
        let mut share = |keep: fn(&str) -> bool| {
            let part = labels.filter(keep);
            shared.get(&part).cloned().unwrap_or_else(|| {
                shared.insert(part.clone());
                part
            })
        };
        Some(Self {
            name: share(|name| name == METRIC_NAME),
            others: share(|name| name != METRIC_NAME),
            name_at: labels.filter(|name| name < METRIC_NAME).encoded().len() as u32,
            healthy,
            healthy_ms: NOT_HEALTHY.into(),
        })
    }

    pub fn encoded_labels(&self) -> String {
        let (before, after) = self.others.encoded().split_at(self.name_at as usize);
        [before, self.name.encoded(), after].concat()
    }

    /// Whether it is admitted past a customer's limit of series. Every scrape target has an `up`, so that is not.
    pub fn has_headroom(&self) -> bool {
        self.name.name() != "up"
    }

    /// As if it shared nothing.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.others.encoded().len()
    }

    /// Whether triage needs the sample. One that it needed once it needs again, so a retry loses nothing.
    #[inline]
    pub fn is_news(&self, time_ms: i64, value: f64) -> bool {
        let is_healthy = self.healthy.covers(value);
        let since_ms = time_ms.saturating_sub(self.healthy_ms.load(Relaxed));
        if is_healthy && (1..HealthyRange::REPEAT_MS).contains(&since_ms) {
            return false;
        }
        self.healthy_ms.store(if is_healthy { time_ms } else { NOT_HEALTHY }, Relaxed);
        true
    }
}

#[cfg(test)]
mod tests {
    use model::STALE_MARKER;

    use super::*;

    #[test]
    fn only_a_healthy_sample_soon_after_another_is_left_out() {
        let labels =
            Labels::new([("UUID", "a"), (METRIC_NAME, "DCGM_FI_DEV_GPU_TEMP"), ("gpu", "0")]);
        let health = Health::of(&labels, &mut HashSet::default()).unwrap();
        assert_eq!(health.encoded_labels(), labels.encoded());
        let timeline = [
            (0, 60.0, true),
            (0, 60.0, true),
            (1, 61.0, false),
            (24, 62.0, false),
            (25, 60.0, true),
            (26, 91.0, true),
            (27, 91.0, true),
            (28, 60.0, true),
            (29, 60.0, false),
            (20, 60.0, true),
            (30, STALE_MARKER, true),
            (31, 60.0, true),
        ];
        for (second, value, is_news) in timeline {
            assert_eq!(health.is_news(second * 1000, value), is_news, "at {second}");
        }
    }
}
