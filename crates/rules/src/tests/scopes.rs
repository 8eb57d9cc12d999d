//! Global groups, and files that customers manage.

use std::sync::Arc;

use model::{AlertState, Fleet, Labels, Sample, Scope, Series};
use promql::SeriesSet;

use super::{CLUSTER, CUSTOMER, Rig, evaluator, labels};
use crate::{EvalTime, Evaluator, RuleFile, Sources};

fn group(settings: &str, rules: &str) -> String {
    format!("groups: [{{name: g, {settings} rules: [{rules}]}}]")
}

const GLOBAL: &str = "labels: {evaluation_scope: global},";

#[test]
fn what_cannot_work_is_refused_by_name() {
    let [staff, customer] = [RuleFile::parse, RuleFile::parse_self_service];
    let up = "{alert: A, expr: up},";
    let aliased = format!("{{alert: &a {}, expr: up}},", "a".repeat(9_000));
    for (parse, text, cause) in [
        (staff, group(GLOBAL, "{record: r, expr: up}"), "r: a global group cannot record"),
        (
            staff,
            group(GLOBAL, "{alert: A, expr: up, labels: {audience: customer}}"),
            "no `audience",
        ),
        (staff, group("labels: {evaluation_scope: all},", up), "`cluster` or `global`"),
        (staff, group("", &format!("{{{GLOBAL} alert: A, expr: up}}")), "labels of the group"),
        (staff, group("source_tenants: [a],", up), "evaluation_scope: global"),
        (staff, group("remote_write: [{url: u}],", up), "`remote_write` is not supported"),
        (customer, group(GLOBAL, up), "is for staff"),
        (customer, group("interval: 9s,", up), "between 10s and 1d"),
        (customer, group("", &up.repeat(251)), "250 is the limit"),
        (customer, group("", up) + &" ".repeat(256 << 10), "262144 is the limit"),
        (customer, group("", &(aliased + &"{alert: *a, expr: up},".repeat(60))), "512 KiB"),
    ] {
        let error = parse(&text).err().unwrap_or_else(|| panic!("no {cause}")).to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_global_alert_is_for_staff_and_stands_still_while_its_cluster_is_left_out() {
    let rules = "{alert: Share, expr: 'x / scalar(sum(x)) > 0'}, {alert: Total, expr: sum(x) > 2}";
    let file = RuleFile::parse(&group(GLOBAL, rules)).unwrap();
    let mut evaluator = Evaluator::new("file", &file, None, "");
    evaluator.is_customers_file = true;
    let mut round = |clusters: &[&str], left_out: &[Labels]| {
        let stored = SeriesSet::from_iter(clusters.iter().map(|id| Series {
            labels: labels(&format!("x{{cluster='{id}'}}")),
            samples: vec![Sample { time_ms: 0, value: 2.0 }],
            histograms: Vec::new(),
        }));
        let sources = Sources {
            stored: &stored,
            logs: &|_, _| Ok(Vec::new()),
            left_out,
            metric_names: None,
            limits: Default::default(),
        };
        for rule in &file.groups[0].rules {
            let time = EvalTime { clock_ms: 0, newest_ms: Some(0) };
            evaluator.evaluate(&file.groups[0], rule, time, &sources).unwrap();
        }
        let output = std::mem::take(&mut evaluator.output);
        assert!(output.series.is_empty() && output.alerts.iter().all(|alert| alert.staff_only));
        let mut news = Vec::from_iter(output.alerts.iter().map(|alert| {
            format!(
                "{} {}",
                alert.state,
                Vec::from_iter(alert.labels.iter().map(|pair| pair.1)).join(" ")
            )
        }));
        news.sort();
        news
    };
    assert_eq!(round(&["a", "b"], &[]), ["firing Share a", "firing Share b", "firing Total"]);
    assert_eq!(round(&["a"], &[labels("{cluster='b'}")]), ["resolved Total"]);
    assert_eq!(round(&["a"], &[]), ["resolved Share b"]);
}

#[test]
fn all_that_a_customers_file_raises_is_the_customers_own() {
    let long = "{{ printf \"%5000d\" 1 }}";
    let rules = format!(
        "{{alert: Many, expr: x, labels: {{customer: rival, cluster: ''}}}}, {{record: r, expr: x}}, \
         {{alert: Long, expr: sum(x), annotations: {{a: '{long}'}}}}"
    );
    let text = group("", &rules);
    let input = Vec::from_iter((0..51).map(|n| (format!("x{{n='{n}'}}"), "1x5")));
    let file = RuleFile::parse_self_service(&text).unwrap();
    let mut rig = Rig { evaluator: evaluator(&file), file, ..Rig::new(&text, &input) };
    rig.evaluator.admit = Some(Arc::new(|_, _| Err("no room".into())));
    let mut alerts = Vec::new();
    for minute in 0..2 {
        let output = rig.round(minute);
        assert!(output.series.is_empty());
        alerts.extend(output.alerts);
    }
    let count =
        |name| alerts.iter().filter(|one| one.labels.get("alertname") == Some(name)).count();
    assert_eq!(["Many", "RuleLimitExceeded", "RuleFailing"].map(count), [50, 1, 2]);

    rig.restart();
    alerts.extend(rig.states().flat_map(|state| state.resolve_all(0)));
    assert_eq!(alerts.iter().filter(|alert| alert.state == AlertState::Resolved).count(), 53);
    for alert in alerts {
        let place = ["customer", "cluster"].map(|name| alert.labels.get(name));
        assert!(alert.self_service && !alert.staff_only, "{alert:?}");
        assert_eq!(place, [Some(CUSTOMER), Some(CLUSTER)]);
    }
}

#[test]
fn a_customer_may_bring_any_of_kube_prometheuss_files() {
    let Some(folder) = fixtures::shared("data/rules/kube-prometheus") else { return };
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let text = std::fs::read_to_string(&path).unwrap();
        assert_eq!(RuleFile::parse_self_service(&text).err(), None, "{path:?}");
    }
}

#[test]
fn a_cluster_that_does_not_exist_is_flagged_with_the_fix() {
    let cluster = evaluator(&RuleFile::default()).cluster.unwrap();
    let fleet = Fleet::new(Vec::new(), vec![Arc::unwrap_or_clone(cluster)], Default::default());
    for (matcher, unknown) in [
        (
            "cluster=`prod-1`",
            Some("exported_cluster=\"prod-1\"; otherwise use one of this-cluster"),
        ),
        ("cluster!=`dev`", Some("exported_cluster!=\"dev\"")),
        ("cluster=~`this-cluster|old`", Some("no cluster \"old\"")),
        ("cluster=~`prod-.*`", Some("exported_cluster=~\"prod-.*\"")),
        ("customer=`x`", Some("exported_customer")),
        ("cluster=`this-cluster`,cluster!=``,cluster=~`this.*`,exported_cluster=`a`", None),
    ] {
        for expr in [format!("up{{{matcher}}}"), format!("rate({{{matcher}}} |= `a` [1m])")] {
            let file = RuleFile::parse(&group("", &format!("{{alert: A, expr: '{expr}'}}")));
            match (&file.unwrap().outline().warnings(&fleet.within(&Scope::Fleet))[..], unknown) {
                ([], None) => {}
                ([warning], Some(fix)) if warning.contains(fix) => {}
                (warnings, _) => panic!("{expr}: {warnings:?}"),
            }
        }
    }
}
