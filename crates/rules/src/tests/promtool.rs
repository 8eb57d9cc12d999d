//! We evaluate first, and write down the alerts of every minute as promtool's expectations. So it passes only if
//! labels, annotations and firing times all agree.

use std::collections::BTreeSet;
use std::process::{Command, Output};

use model::Labels;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{CLUSTER, CUSTOMER, Rig, SITE, labels, shared_files};
use crate::{RuleKind, RuleOutline, without_place};

/// Of the few cases that go on for hours, only the start is compared.
const MAX_MINUTES: i64 = 65;

struct Case {
    rules: String,
    test: Value,
    fired: BTreeSet<String>,
}

/// promtool plays the cluster's own Prometheus, whose series have no `customer` or `cluster`.
fn case(rules: String, input: &[(String, String)], minutes: i64) -> Case {
    let mut rig = Rig::new(&rules, input);
    rig.evaluator.is_customers_file = true;
    let alerting = rig
        .file
        .groups
        .iter()
        .flat_map(|group| &group.rules)
        .filter(|rule| rule.outline.kind == RuleKind::Alerting);
    let names: BTreeSet<_> = alerting.map(|rule| rule.outline.name.clone()).collect();
    let (mut alert_tests, mut series_tests, mut fired) = (Vec::new(), Vec::new(), BTreeSet::new());
    for minute in 0..=minutes {
        let output = rig.round(minute);
        assert_eq!(rig.states().find_map(|state| state.error.as_ref()), None);
        for name in &names {
            let firing = rig.alerts().filter(|alert| {
                alert.fired_ms.is_some() && alert.labels.get("alertname") == Some(name)
            });
            let expected = firing.map(|alert| {
                fired.insert(name.clone());
                let annotations =
                    json!(alert.annotations).to_string().replace(CLUSTER, "").replace(CUSTOMER, "");
                let annotations: Value = serde_json::from_str(&annotations).unwrap();
                json!({"exp_labels": without_place(&alert.labels), "exp_annotations": annotations})
            });
            alert_tests.push(json!({"eval_time": format!("{minute}m"), "alertname": name, "exp_alerts": expected.collect::<Vec<_>>()}));
        }
        let open = output
            .series
            .iter()
            .filter(|series| series.labels.name() == "ALERTS" && series.samples[0].value == 1.0);
        let open: Vec<_> = open
            .map(|series| json!({"labels": selector(&without_place(&series.labels)), "value": 1}))
            .collect();
        series_tests.push(
            json!({"eval_time": format!("{minute}m"), "expr": "ALERTS", "exp_samples": open}),
        );
    }
    let input: Vec<_> =
        input.iter().map(|(series, values)| json!({"series": series, "values": values})).collect();
    let test = json!({"interval": "1m", "external_url": SITE, "input_series": input, "alert_rule_test": alert_tests, "promql_expr_test": series_tests});
    Case { rules, test, fired }
}

fn selector(labels: &Labels) -> String {
    let pairs: Vec<_> =
        labels.iter().map(|(name, value)| format!("{name}={}", json!(value))).collect();
    format!("{{{}}}", pairs.join(","))
}

fn promtool(cases: &[Case]) -> Output {
    let dir = tempfile::tempdir().unwrap();
    let mut command = Command::new(fixtures::tools::program("promtool"));
    command.current_dir(&dir).args(["test", "rules"]);
    for (index, case) in cases.iter().enumerate() {
        let (rules, test) = (format!("rules-{index}.yaml"), format!("test-{index}.yaml"));
        std::fs::write(dir.path().join(&rules), &case.rules).unwrap();
        let document =
            json!({"rule_files": [rules], "evaluation_interval": "1m", "tests": [case.test]});
        std::fs::write(dir.path().join(&test), document.to_string()).unwrap();
        command.arg(test);
    }
    command.output().unwrap()
}

fn assert_agrees(cases: &[Case]) {
    let output = promtool(cases);
    assert!(output.status.success(), "{:.6000}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn timing_and_templates_agree_with_promtool() {
    let input = [
        (
            r#"load{instance="gpu-1.example.org:9400",team="ml ops"}"#,
            "0 3 3 3 0 3 0 0 0 0 0 1234567.891 1234567.891 2.5 2.5 stale",
        ),
        (r#"load{instance="10.0.0.1:9400"}"#, "0 0 4000+100x5 _x9"),
        (
            r#"size{n="a"}"#,
            "0 0.000012345 0.5 1 59.99 61 3601 90061 1024 1048576 1e21 -1500 -0.25 Inf NaN 1700000000.5",
        ),
    ];
    let input = input.map(|(series, values)| (series.to_owned(), values.to_owned()));
    let mut own = case(include_str!("templates.yaml").to_owned(), &input, 18);
    assert_eq!(own.fired.len(), 6);
    assert_agrees(std::slice::from_ref(&own));

    // The comparison can fail.
    own.rules = own.rules.replace("for: 2m", "for: 1m");
    assert!(!promtool(&[own]).status.success());
}

#[derive(Deserialize)]
struct Upstream {
    tests: Vec<UpstreamCase>,
}

#[derive(Deserialize)]
struct UpstreamCase {
    #[serde(default)]
    input_series: Vec<Input>,
    #[serde(default)]
    alert_rule_test: Vec<Check>,
}

#[derive(Deserialize)]
struct Input {
    series: String,
    values: String,
}

#[derive(Deserialize)]
struct Check {
    eval_time: String,
    alertname: String,
}

fn as_json(rule: &RuleOutline) -> Value {
    match rule.kind {
        RuleKind::Recording => {
            json!({"record": rule.name, "expr": rule.expr, "labels": rule.labels})
        }
        RuleKind::Alerting => json!({
            "alert": rule.name, "expr": rule.expr, "labels": rule.labels, "annotations": rule.annotations,
            "for": promql::format_duration(rule.for_ms), "keep_firing_for": promql::format_duration(rule.keep_firing_for_ms),
        }),
    }
}

#[test]
fn other_projects_rules_agree_with_promtool_on_the_data_of_kubernetes_mixins_tests() {
    let Some(files) = shared_files() else { return };
    let mut all: Vec<_> =
        files.iter().flat_map(|file| &file.groups).flat_map(|group| &group.rules).collect();
    all.sort_by_key(|rule| rule.outline.kind == RuleKind::Alerting);
    // Each case runs the rules that it names or feeds.
    let run = |input: Vec<(String, String)>, named: &[&str], minutes| {
        let mut fed: BTreeSet<_> =
            input.iter().map(|(series, _)| labels(series).name().to_owned()).collect();
        fed.remove("up");
        let mut rules = Vec::new();
        for rule in &all {
            if named.contains(&rule.outline.name.as_str())
                || rule.metric_names().iter().any(|name| fed.contains(*name))
            {
                fed.insert(rule.outline.name.clone());
                rules.push(as_json(&rule.outline));
            }
        }
        case(json!({"groups": [{"name": "all", "rules": rules}]}).to_string(), &input, minutes)
    };

    let mut cases = Vec::new();
    for entry in fixtures::shared("data/rules/kubernetes-mixin-tests").unwrap().read_dir().unwrap()
    {
        let upstream: Upstream =
            serde_saphyr::from_str(&std::fs::read_to_string(entry.unwrap().path()).unwrap())
                .unwrap();
        for UpstreamCase { input_series, alert_rule_test: checks } in upstream.tests {
            // As ingest keeps a sender's own `cluster`.
            let renamed = |series: &str| {
                let own = labels(series);
                selector(
                    &own.with("exported_cluster", own.get("cluster").unwrap_or_default())
                        .with("cluster", ""),
                )
            };
            let input = input_series
                .into_iter()
                .map(|input| (renamed(&input.series), input.values))
                .collect();
            let last_ms =
                checks.iter().map(|check| promql::parse_duration(&check.eval_time).unwrap()).max();
            let named: Vec<_> = checks.iter().map(|check| check.alertname.as_str()).collect();
            cases.push(run(input, &named, (last_ms.unwrap_or(0) / 60_000 + 1).min(MAX_MINUTES)));
        }
    }
    let gpu = [
        (r#"autopilot_health_checks{health="pciebw",node="n1",deviceid="3"}"#, "16 3.5x3 16"),
        (r#"autopilot_health_checks{health="dcgm",node="n1"}"#, "0 1x3 0"),
        (r#"console_url{url="https://console.invalid"}"#, "_ _ _ 1x9"),
        ("gpu_operator_reconciliation_status", "-1x64"),
        ("gpu_operator_reconciliation_has_nfd_labels", "0x40 1x9"),
        (r#"gpu_operator_node_driver_validation{node="n1"}"#, "0x40 1x9"),
    ];
    cases.push(run(
        gpu.map(|(series, values)| (series.to_owned(), values.to_owned())).into(),
        &[],
        MAX_MINUTES,
    ));

    let fired: BTreeSet<_> = cases.iter().flat_map(|case| &case.fired).collect();
    println!("{} cases, in which {} alerts fire", cases.len(), fired.len());
    assert!(cases.len() > 100 && fired.len() > 25, "{fired:?}");
    assert_agrees(&cases);
}
