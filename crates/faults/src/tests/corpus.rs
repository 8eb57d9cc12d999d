//! Real lines, NVIDIA's tables and real exporters' output.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::*;
use crate::{Action, Blame, Severity};

/// `None`, after saying that the test is skipped, without the outside data.
fn read(file: &str) -> Option<String> {
    let text = std::fs::read_to_string(fixtures::shared(&format!("data/faults/{file}"))?).unwrap();
    assert!(text.lines().count() > 1, "{file} has no cases");
    Some(text)
}

fn cases(file: &str) -> Option<Vec<(Value, String)>> {
    let text = read(file)?;
    let case = |line| {
        let case: Value = serde_json::from_str(line).unwrap();
        let log = case["lines"]
            .as_array()
            .unwrap()
            .iter()
            .map(|line| line.as_str().unwrap())
            .collect::<Vec<_>>()
            .join("\n");
        (case, log)
    };
    Some(text.lines().map(case).collect())
}

fn table(file: &str) -> Option<Vec<HashMap<String, String>>> {
    let text = read(file)?;
    Some(csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect())
}

#[test]
fn each_real_event_is_one_observation_and_a_harmless_line_is_none() {
    let Some(cases) = cases("kernel-cases.jsonl") else { return };
    let mut wrong = Vec::new();
    for (case, log) in cases {
        let (id, answer) = (case["id"].as_str().unwrap(), explain(&log));
        let seen: Vec<_> = answer
            .observations
            .iter()
            .map(|seen| json!([seen.kind, seen.code, seen.pci]))
            .collect();
        let expected = Vec::from_iter(
            (case["kind"] != "none").then(|| json!([case["kind"], case["code"], case["pci"]])),
        );
        let blame = answer.observations.first().map_or(json!("none"), |seen| json!(seen.blame));
        let raises = expected.is_empty() && !answer.incidents.is_empty();
        if seen != expected || raises || blame != case["blame"] {
            wrong.push(format!(
                "{id}: {} {blame}, not {} {}",
                json!(seen),
                json!(expected),
                case["blame"]
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn each_real_sequence_has_its_root_and_its_count() {
    let Some(cases) = cases("incident-cases.jsonl") else { return };
    for (case, log) in cases {
        let incidents = explain(&log).incidents;
        assert_eq!(json!(incidents.len()), case["incidents"], "{}: {incidents:#?}", case["id"]);
        let Some(root) = incidents.first() else { continue };
        let expected = json!([case["root_kind"], case["root_code"], case["blame"]]);
        assert_eq!(json!([root.kind, root.code, root.blame]), expected, "{}", case["id"]);
    }
}

#[test]
fn real_sequences_give_the_same_when_shipped_a_line_at_a_time() {
    let Some(cases) = cases("incident-cases.jsonl") else { return };
    for (case, log) in cases {
        let mut rig = Rig::default();
        for (at, text) in (0..).zip(log.lines()) {
            let mut signals = line("n1", 0, text);
            signals.kernel_lines[0].time_ns += at * 1_000_000;
            rig.send([signals]);
        }
        let roots = |verdicts: Vec<&crate::Verdict>| {
            verdicts
                .iter()
                .map(|verdict| (verdict.kind, verdict.code.clone()))
                .collect::<std::collections::BTreeSet<_>>()
        };
        let shipped: Vec<_> =
            rig.0.incidents().into_iter().map(|incident| &incident.verdict).collect();
        assert_eq!(
            json!(shipped.len()),
            case["incidents"],
            "{}: {:?}",
            case["id"],
            rig.incidents()
        );
        assert_eq!(
            roots(shipped),
            roots(explain(&log).incidents.iter().collect()),
            "{}",
            case["id"]
        );
        assert!(rig.pages() <= 1, "{}", case["id"]);
    }
}

#[test]
fn every_xid_has_a_rule_that_agrees_with_nvidias_action() {
    let Some(rows) = table("xid-facts.csv") else { return };
    let mut wrong = Vec::new();
    for row in rows {
        let code = row["xid"].parse().unwrap();
        let answer = explain(&xid(0, code));
        let (seen, pages) = (
            &answer.observations[0],
            answer.incidents.iter().any(|v| v.severity == Severity::Critical),
        );
        let is_listed = crate::rules().iter().any(|rule| rule.xids.contains(&code));
        let agrees = match (row["class"].as_str(), row["immediate_action"].as_str()) {
            ("unused", _) => !pages,
            ("application", _) => !pages && seen.blame == Blame::Application,
            (_, "RESET_GPU" | "RESTART_BM" | "RESTART_VM") => seen.action >= Action::ResetGpu,
            (_, "IGNORE") => !pages,
            _ => true,
        };
        if !is_listed || !agrees {
            wrong.push(format!(
                "{code} {} {}: {}",
                row["class"], row["immediate_action"], seen.rule
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn nvlink5_rows_that_ask_for_a_reset_get_one_and_those_to_ignore_page_nobody() {
    let Some(rows) = table("nvlink5-facts.csv") else { return };
    let mut wrong = Vec::new();
    for row in rows {
        let flag = if row["severity"].starts_with("non") { "Nonfatal" } else { "Fatal" };
        let (code, unit, info) =
            (&row["xid"], row["unit"].split('/').next().unwrap(), &row["v2_value"]);
        let status = row["error_status"].split('/').next().unwrap();
        let text = format!(
            "NVRM: Xid (PCI:0008:01:00): {code}, {unit} {flag} XC0 i0 Link 01 ({info} {status} 0x0)"
        );
        let pages =
            explain(&text).incidents.iter().any(|verdict| verdict.severity == Severity::Critical);
        let action = row["immediate_action"].as_str();
        if action == "RESET_GPU" && !pages || action == "IGNORE" && flag == "Nonfatal" && pages {
            wrong.push(format!("{action}: {text}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn real_exporters_of_healthy_machines_page_nobody_and_count_their_gpus_once() {
    let Some(folder) = fixtures::shared("data/exposition") else { return };
    let label = regex::Regex::new(r#"(\w+)="([^"]*)""#).unwrap();
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let (text, mut rig) = (std::fs::read_to_string(&path).unwrap(), Rig::default());
        let mut series = Vec::new();
        for (row, job) in text
            .lines()
            .filter(|row| !row.starts_with('#'))
            .flat_map(|row| [(row, "a"), (row, "b")])
        {
            let Some(Ok(value)) = row.rsplit(' ').next().map(str::parse) else { continue };
            let pairs = label.captures_iter(row).map(|found| found.extract::<2>().1.into());
            let labels = Labels::new(
                pairs.chain([("__name__", row.split(['{', ' ']).next().unwrap()), ("job", job)]),
            );
            series.push(HealthSeries {
                labels: labels.encoded().into(),
                times_ms: (0..20).map(ms).collect(),
                values: vec![value; 20],
            });
        }
        rig.send([FaultSignals { series, received_ms: ms(20), ..Default::default() }]);
        assert_eq!(rig.pages(), 0, "{}: {:?}", path.display(), rig.incidents());
        let gpus: u32 = rig.0.triage.state.nodes.values().map(|node| node.gpu_count()).sum();
        assert!(gpus == 8 || !path.to_string_lossy().contains("8xh100"), "{gpus}");
    }
}
