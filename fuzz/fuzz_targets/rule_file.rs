//! Evaluates the rules too, since that is when their templates run.

#![no_main]

use std::sync::Arc;

use model::{Cluster, ClusterKey, Customer};
use promql::{EvalLimits, SeriesSet};
use rules::{Evaluator, EvalTime, RuleFile, Sources};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let file = match RuleFile::parse(input) {
        Ok(file) => file,
        Err(error) => return assert!(!error.to_string().is_empty()),
    };
    let spec = serde_json::from_str(r#"{"id": "a"}"#).unwrap();
    let cluster =
        Cluster { key: ClusterKey(1), customer: Customer::new("a".parse().unwrap()), spec };
    let mut evaluator = Evaluator::new("file", &file, Some(Arc::new(cluster)), "");
    let limits = EvalLimits { max_bytes: 1 << 20, ..EvalLimits::default() };
    let sources = Sources {
        stored: &SeriesSet::default(),
        logs: &|_, _| Ok(Vec::new()),
        left_out: &[],
        metric_names: None,
        limits,
    };
    for clock_ms in [3_600_000, 3_660_000] {
        for group in &file.groups {
            for rule in &group.rules {
                let moment = EvalTime { clock_ms, newest_ms: Some(clock_ms) };
                evaluator.evaluate(group, rule, moment, &sources).unwrap();
            }
        }
    }
});
