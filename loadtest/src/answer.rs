//! The answer to a range query, for comparing with a peer's.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use model::{CLUSTER_LABEL, Labels, METRIC_NAME};
use serde::Deserialize;

#[derive(Deserialize)]
struct Reply<'a> {
    #[serde(borrow)]
    data: Data<'a>,
}

#[derive(Deserialize)]
struct Data<'a> {
    #[serde(borrow)]
    result: Vec<Row<'a>>,
}

#[derive(Deserialize)]
struct Row<'a> {
    metric: Labels,
    #[serde(borrow)]
    values: Vec<(f64, &'a str)>,
}

/// Each series' values, by millisecond.
pub struct Answer(BTreeMap<Labels, BTreeMap<i64, f64>>);

impl Answer {
    pub fn parse(text: &str) -> Result<Self> {
        let mut all = BTreeMap::new();
        for Row { metric, values } in serde_json::from_str::<Reply>(text)?.data.result {
            // The gateway adds `cluster`, and VictoriaMetrics keeps names where Prometheus drops them.
            let labels = metric.filter(|name| ![CLUSTER_LABEL, METRIC_NAME].contains(&name));
            let point = |(seconds, value): (f64, &str)| {
                Ok(((seconds * 1e3).round() as i64, value.parse()?))
            };
            all.insert(labels, values.into_iter().map(point).collect::<Result<_>>()?);
        }
        Ok(Self(all))
    }

    pub fn series(&self) -> usize {
        self.0.len()
    }

    /// It has the same points, with values that differ only by rounding.
    pub fn check_equal(&self, peers: &Self) -> Result<()> {
        self.check(peers, |own, other| {
            ensure!(
                own.keys().eq(other.keys()),
                "{} points, and the peer has {}",
                own.len(),
                other.len()
            );
            match own.iter().zip(other.values()).find(|((_, a), b)| !is_near(**a, **b, 1e-9)) {
                Some(((time_ms, a), b)) => bail!("{a} at {time_ms}, and the peer has {b}"),
                None => Ok(()),
            }
        })
    }

    /// For VictoriaMetrics, whose rates and staleness differ from PromQL's on purpose: each series' mean over the
    /// steps that both have is within 5%.
    pub fn check_similar(&self, peers: &Self) -> Result<()> {
        self.check(peers, |own, other| {
            let shared = own.iter().filter_map(|(time_ms, a)| Some((a, other.get(time_ms)?)));
            let (a, b) = shared.fold((0.0, 0.0), |sums, (a, b)| (sums.0 + a, sums.1 + b));
            ensure!(is_near(a, b, 0.05), "a sum of {a}, and the peer has {b}");
            Ok(())
        })
    }

    fn check(
        &self,
        peers: &Self,
        check: impl Fn(&BTreeMap<i64, f64>, &BTreeMap<i64, f64>) -> Result<()>,
    ) -> Result<()> {
        ensure!(
            self.0.keys().eq(peers.0.keys()),
            "{} series, and the peer has {} or other labels",
            self.series(),
            peers.series()
        );
        let mut pairs = self.0.iter().zip(peers.0.values());
        pairs.try_for_each(|((labels, own), other)| {
            check(own, other).map_err(|error| error.context(labels.to_string()))
        })
    }
}

fn is_near(a: f64, b: f64, tolerance: f64) -> bool {
    a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= tolerance * a.abs().max(b.abs())
}
