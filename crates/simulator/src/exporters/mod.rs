//! Scrape targets. A series that a scrape no longer holds ends with a stale marker, as a scraper would end it.

pub mod agent;
mod amd;
mod dcgm;
pub mod gpus;
pub mod kube_state;
pub mod node;
pub mod reading;

use model::{Labels, METRIC_NAME, STALE_MARKER, Sample, Series};

type Pairs<'a> = &'a [(&'static str, &'a str)];

/// The labels that the scraper adds, and the mark of made-up data.
fn target_labels(job: &str, instance: &str, more: Pairs) -> Labels {
    let labels = [("job", job), ("instance", instance), ("simulated", "true")];
    Labels::new(labels.iter().chain(more).copied())
}

fn extended(labels: &Labels, more: Pairs) -> Labels {
    Labels::new(labels.iter().chain(more.iter().copied()))
}

fn rounded(value: f64, decimals: i32) -> f64 {
    let scale = 10f64.powi(decimals);
    (value * scale).round() / scale
}

#[derive(Debug)]
struct Track {
    name: &'static str,
    shared: Labels,
    labels: Labels,
    samples: Vec<Sample>,
}

/// Scrapes put their series in a steady order, so finding one is nearly always a single comparison.
#[derive(Debug, Default)]
pub struct Target {
    tracks: Vec<Track>,
    ended: Vec<Track>,
    cursor: usize,
    time_ms: i64,
}

impl Target {
    /// Records one scrape.
    fn scrape(&mut self, time_ms: i64, fill: impl FnOnce(&mut Self)) {
        (self.cursor, self.time_ms) = (0, time_ms);
        fill(self);
        for mut track in self.tracks.drain(self.cursor..) {
            track.samples.push(Sample { time_ms, value: STALE_MARKER });
            self.ended.push(track);
        }
    }

    /// An empty `name` is for labels that have one.
    fn put(&mut self, name: &'static str, shared: &Labels, value: f64) {
        let is_it = |track: &Track| track.name == name && track.shared == *shared;
        if !self.tracks.get(self.cursor).is_some_and(is_it) {
            let track = match self.tracks[self.cursor..].iter().position(is_it) {
                Some(ahead) => self.tracks.remove(self.cursor + ahead),
                None => match self.ended.iter().position(is_it) {
                    Some(index) => self.ended.swap_remove(index),
                    None => Track {
                        name,
                        shared: shared.clone(),
                        labels: if name.is_empty() {
                            shared.clone()
                        } else {
                            shared.with(METRIC_NAME, name)
                        },
                        samples: Vec::new(),
                    },
                },
            };
            self.tracks.insert(self.cursor, track);
        }
        self.tracks[self.cursor].samples.push(Sample { time_ms: self.time_ms, value });
        self.cursor += 1;
    }

    fn flag(&mut self, name: &'static str, shared: &Labels, value: bool) {
        self.put(name, shared, f64::from(value));
    }

    pub fn drain(&mut self, into: &mut Vec<Series>) {
        for track in self.tracks.iter_mut().chain(&mut self.ended) {
            if !track.samples.is_empty() {
                let (labels, samples) = (track.labels.clone(), std::mem::take(&mut track.samples));
                into.push(Series { labels, samples, histograms: Vec::new() });
            }
        }
        self.ended.clear();
    }
}
