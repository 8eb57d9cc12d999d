//! Reads what the validation's tools have printed.

use std::collections::BTreeSet;

use serde_json::Value;

/// The validation pod's exit statuses, beside 0.
pub const FAILED: i32 = 1;
pub const COULD_NOT_RUN: i32 = 2;

/// In order of weight.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Passed(String),
    CouldNotRun(String),
    Failed(String),
}

fn last_line(output: &str) -> String {
    let line = output
        .lines()
        .rev()
        .find(|line| !line.trim().is_empty())
        .unwrap_or("it printed nothing")
        .trim();
    line[..line.floor_char_boundary(200)].to_owned()
}

fn items<'a>(value: &'a Value, name: &str) -> impl Iterator<Item = &'a Value> {
    value[name].as_array().into_iter().flatten()
}

/// Of `dcgmi diag -j`. Its exit status says little, and a run can succeed with most tests skipped.
pub fn dcgm(output: &str, gpus: u32) -> Verdict {
    let json = &output[output.find('{').unwrap_or_default()..];
    let report =
        serde_json::Deserializer::from_str(json).into_iter::<Value>().next().and_then(Result::ok);
    let roots = ["DCGM Diagnostic", "DCGM GPU Diagnostic"];
    let Some(report) =
        report.as_ref().and_then(|report| roots.iter().find_map(|root| report.get(root)))
    else {
        return Verdict::CouldNotRun(format!("DCGM gave no report: {}", last_line(output)));
    };
    let mut passed = BTreeSet::new();
    for category in items(report, "test_categories") {
        for test in items(category, "tests") {
            for result in items(test, "results").chain(test.get("test_summary")) {
                let has_error =
                    ["warnings", "error", "error_id"].iter().any(|name| match &result[name] {
                        Value::Array(all) => !all.is_empty(),
                        other => !other.is_null(),
                    });
                let ids =
                    ["entity_id", "gpu_id", "gpu_ids"].iter().find_map(|name| result.get(name));
                let ids = ids.map(|ids| ids.to_string().replace('"', "")).unwrap_or_default();
                match result["status"].as_str().unwrap_or_default() {
                    // The deployment tests touch no GPU.
                    "Pass" if !has_error && category["category"] == "Deployment" => {}
                    "Pass" if !has_error => {
                        passed.extend(ids.split(',').filter_map(|id| id.trim().parse::<u32>().ok()))
                    }
                    "Pass" | "Fail" => {
                        let place = if ids.is_empty() { ids } else { format!(" on GPU {ids}") };
                        return Verdict::Failed(format!(
                            "DCGM's {} test failed{place}.",
                            test["name"].as_str().unwrap_or("unnamed")
                        ));
                    }
                    _ => {}
                }
            }
        }
    }
    match passed.len() >= gpus as usize {
        true => Verdict::Passed(format!("DCGM passed {} GPUs.", passed.len())),
        false => Verdict::CouldNotRun(format!("DCGM tested {} of {gpus} GPUs.", passed.len())),
    }
}

/// Of `all_reduce_perf`, with one size of message.
pub fn nccl(output: &str, exit_code: i32, least_gbs: f64) -> Verdict {
    let number = |label: &str| {
        let line = output.lines().find(|line| line.starts_with(label))?;
        line.split_once(':')?.1.split_whitespace().next()?.parse::<f64>().ok()
    };
    match (number("# Out of bounds values"), number("# Avg bus bandwidth")) {
        (Some(wrong), _) if wrong != 0.0 => {
            Verdict::Failed("NCCL's all-reduce gave wrong values.".into())
        }
        (Some(_), Some(gbs)) if gbs < least_gbs || gbs.is_nan() => {
            Verdict::Failed(format!("NCCL reached {gbs:.0} GB/s, under {least_gbs:.0}."))
        }
        (Some(_), Some(gbs)) if exit_code == 0 => {
            Verdict::Passed(format!("NCCL reached {gbs:.0} GB/s."))
        }
        _ => Verdict::CouldNotRun(format!(
            "NCCL's test ended with {exit_code}: {}",
            last_line(output)
        )),
    }
}

/// Of our own script, which prints `started` once it has the GPUs, and then a line for each.
pub fn burn(output: &str, exit_code: i32, gpus: u32) -> Verdict {
    let passed =
        output.lines().filter(|line| line.starts_with("GPU ") && line.ends_with(" ok")).count();
    match output.lines().any(|line| line == format!("started on {gpus} GPUs")) {
        false => Verdict::CouldNotRun(format!(
            "The burn did not start on {gpus} GPUs: {}",
            last_line(output)
        )),
        true if exit_code == 0 && passed == gpus as usize => {
            Verdict::Passed(format!("The burn passed {gpus} GPUs."))
        }
        true => Verdict::Failed(format!("The burn failed: {}", last_line(output))),
    }
}
