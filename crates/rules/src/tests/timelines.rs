use model::AlertState::{self, Firing, Resolved};

use super::{CLUSTER, CUSTOMER, Rig};
use crate::{DEFAULT_PACK, Output};

const ECC: &str = r#"
groups:
  - name: gpu
    rules:
      - alert: Ecc
        expr: DCGM_FI_DEV_ECC_DBE_VOL_TOTAL > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Uncorrectable ECC error on {{ $labels.instance }}"}
"#;

fn group(rules: &str) -> String {
    format!("groups: [{{name: g, rules: [{rules}]}}]")
}

fn news(output: Output) -> Vec<AlertState> {
    output.alerts.iter().map(|alert| alert.state).collect()
}

#[test]
fn an_alert_fires_once_after_its_wait_and_resolves_once_however_often_we_restart() {
    let mut rig =
        Rig::new(ECC, &[(r#"DCGM_FI_DEV_ECC_DBE_VOL_TOTAL{instance="gpu-7"}"#, "0 1x8 0x3")]);
    let mut told = Vec::new();
    for minute in 0..13 {
        told.extend(rig.round(minute).alerts.into_iter().map(|alert| (minute, alert)));
        rig.restart();
    }
    let [(6, firing), (10, resolved)] = &told[..] else { panic!("{told:#?}") };
    assert_eq!((firing.state, resolved.state, &firing.key), (Firing, Resolved, &resolved.key));
    assert_eq!(firing.annotations["summary"], "Uncorrectable ECC error on gpu-7");
    let labels = ["severity", "customer", "cluster"].map(|name| firing.labels.get(name).unwrap());
    assert_eq!(labels, ["critical", CUSTOMER, CLUSTER]);
}

#[test]
fn an_outage_counts_for_at_most_a_minute_of_an_alerts_wait() {
    let mut rig = Rig::new(&group("{alert: Hot, expr: heat > 0, for: 5m}"), &[("heat", "1x40")]);
    let mut fired_at = Vec::new();
    for minute in [0, 1].into_iter().chain(30..40) {
        fired_at.extend(rig.round(minute).alerts.iter().map(|_| minute));
        rig.restart();
    }
    assert_eq!(fired_at, [33]);
}

#[test]
fn lag_silence_and_an_outage_neither_fire_absent_nor_resolve() {
    let rules = group("{alert: Hot, expr: heat > 0}, {alert: Gone, expr: absent(heat)}");
    let mut rig = Rig::new(&rules, &[("heat", "1 1")]);
    assert_eq!(news(rig.round(1)), [Firing]);
    assert_eq!(news(rig.round_behind(30, Some(1))), []);
    assert_eq!(news(rig.round_behind(31, None)), []);
    rig.stored.down = true;
    assert_eq!(news(rig.round(32)), []);
    // The cluster sends newer samples, and this metric is not among them.
    rig.stored.down = false;
    assert_eq!(news(rig.round(33)), [Resolved, Firing]);
}

#[test]
fn a_rule_is_flagged_only_if_it_cannot_do_without_a_missing_metric() {
    for (expr, missing) in [
        ("rate(lost[5m]) > 0 and up", vec!["lost"]),
        ("lost or gone", vec!["gone", "lost"]),
        ("lost or up", vec![]),
        ("up unless lost", vec![]),
        ("absent(lost)", vec![]),
        ("'up{job=\"other\"}'", vec![]),
    ] {
        let quoted = if expr.starts_with('\'') { expr.to_owned() } else { format!("'{expr}'") };
        let mut rig = Rig::new(&group(&format!("{{alert: A, expr: {quoted}}}")), &[("up", "1")]);
        rig.round(0);
        assert_eq!(
            rig.states().flat_map(|state| &state.missing_metrics).collect::<Vec<_>>(),
            missing,
            "{expr}"
        );
    }
}

#[test]
fn a_rule_about_another_cluster_says_nothing_here_and_no_label_moves_an_alert_there() {
    let rules = group(
        r#"{alert: Theirs, expr: 'absent(up{cluster="other"})'}, {alert: Ours, expr: up, labels: {customer: other}}"#,
    );
    let alerts = Rig::new(&rules, &[("up", "1")]).round(0).alerts;
    let [alert] = &alerts[..] else { panic!("{alerts:#?}") };
    assert_eq!(
        [alert.labels.get("customer"), alert.labels.get("exported_customer")],
        [Some(CUSTOMER), Some("other")]
    );
}

#[test]
fn a_rule_past_its_limit_fires_up_to_it_and_says_how_many_more_there_are() {
    let input: Vec<_> = (0..5_003)
        .map(|n| (format!(r#"x{{n="{n}"}}"#), if n < 2 { "1 1 1" } else { "1 1 0" }))
        .collect();
    let mut rig = Rig::new(&group("{alert: A, expr: x > 0, labels: {severity: critical}}"), &input);
    let (own, about): (Vec<_>, Vec<_>) = rig
        .round(0)
        .alerts
        .into_iter()
        .partition(|alert| alert.labels.get("alertname") == Some("A"));
    assert_eq!(
        (own.len(), about.len(), about[0].labels.get("severity")),
        (5_000, 1, Some("critical"))
    );
    assert!(about[0].annotations["summary"].contains("3 more series"), "{about:?}");
    rig.restart();
    assert_eq!(news(rig.round(1)), []);
    assert_eq!(news(rig.round(2)), [Resolved; 4_999]);
    assert!(rig.states().all(|state| state.error.is_none()));
}

#[test]
fn a_rule_that_keeps_failing_raises_an_alert_for_staff() {
    let input = [(r#"x{n="1"}"#, "1 1 1 1 1"), (r#"x{n="2"}"#, "0 1 1 1 0"), ("y", "1 1 1 1 1")];
    let mut rig = Rig::new(
        &group("{alert: A, expr: 'y + on() (x > 0) < 0', labels: {audience: customer}}"),
        &input,
    );
    assert!((0..2).all(|minute| rig.round(minute).alerts.is_empty()));
    let [alert] = &rig.round(2).alerts[..] else { panic!("no alert") };
    assert_eq!((alert.labels.get("alertname"), alert.staff_only), (Some("RuleFailing"), true));
    assert_eq!(news(rig.round(4)), [Resolved]);
}

#[test]
fn only_a_rules_own_label_shows_its_alerts_to_customers() {
    let rules =
        group("{alert: Theirs, expr: x, labels: {audience: customer}}, {alert: Ours, expr: x}");
    let mut rig = Rig::new(&rules, &[(r#"x{audience="customer"}"#, "1 1")]);
    let for_staff =
        |output: Output| output.alerts.iter().map(|alert| alert.staff_only).collect::<Vec<_>>();
    assert_eq!(for_staff(rig.round(0)), [false, true]);
    rig.evaluator.is_customers_file = true;
    assert_eq!(for_staff(rig.round(1)), [false]);
}

#[test]
fn a_cluster_whose_clock_is_ahead_is_read_by_it() {
    let mut rig = Rig::new(&group("{alert: A, expr: x > 0}"), &[("x", "0x29 1")]);
    assert_eq!(news(rig.round_behind(0, Some(30))), [Firing]);
}

#[test]
fn a_template_that_runs_away_becomes_an_error_and_the_alert_still_fires() {
    for template in [
        "{{ range 1000000000 }}{{ end }}",
        r#"{{ $t := "aa" }}{{ range 99 }}{{ $t = print $t $t }}{{ end }}"#,
        r#"{{ range $n := 99 }}{{ query (print "vector(" $n ")") }}{{ end }}"#,
    ] {
        let rules = group(&format!("{{alert: A, expr: up, annotations: {{text: '{template}'}}}}"));
        let alerts = Rig::new(&rules, &[("up", "1")]).round(0).alerts;
        assert!(
            alerts[0].annotations["text"].starts_with("<error expanding template"),
            "{alerts:?}"
        );
    }
}

#[test]
fn each_rule_of_the_default_pack_fires_on_its_trouble_and_not_before() {
    // Ten healthy minutes come first.
    let input = [
        (r#"up{job="dcgm-exporter",n="1"}"#, "1x9 0x70"),
        (r#"up{job="dcgm-exporter",n="2"}"#, "1x9 0x70"),
        (r#"up{job="dcgm-exporter",n="3"}"#, "1x80"),
        (
            r#"kube_daemonset_status_number_unavailable{namespace="gpu",daemonset="nvidia-device-plugin"}"#,
            "1x9 2x70",
        ),
        (r#"kube_node_status_condition{node="n",condition="Ready",status="true"}"#, "0x80"),
        (r#"node_filesystem_avail_bytes{instance="n",device="d",fstype="xfs"}"#, "50x9 1x70"),
        (r#"node_filesystem_size_bytes{instance="n",device="d",fstype="xfs"}"#, "100x80"),
        (r#"node_filesystem_files_free{instance="n",device="d",fstype="xfs"}"#, "50x9 1x70"),
        (r#"node_filesystem_files{instance="n",device="d",fstype="xfs"}"#, "100x80"),
        (r#"node_filesystem_readonly{instance="n",device="d",fstype="xfs"}"#, "0x80"),
        (r#"node_timex_offset_seconds{instance="n"}"#, "0.01x9 -3x70"),
        (
            r#"node_mountstats_nfs_operations_request_time_seconds_total{export="e",operation="READ"}"#,
            "0+1x9 10+500x70",
        ),
        (
            r#"node_mountstats_nfs_operations_requests_total{export="e",operation="READ"}"#,
            "0+100x80",
        ),
        ("node_nfs_rpc_retransmissions_total", "0x9 0+50x70"),
        ("node_nfs_rpcs_total", "0+100x80"),
    ];
    let mut rig = Rig::new(DEFAULT_PACK, &input);
    for minute in 0..80 {
        rig.round(minute);
        assert!(minute >= 10 || rig.alerts().next().is_none());
    }
    let fired: Vec<_> = rig.alerts().filter(|alert| alert.fired_ms.is_some()).collect();
    assert_eq!(fired.len(), rig.file.groups.iter().map(|group| group.rules.len()).sum::<usize>());
    for alert in fired {
        assert!(
            ["summary", "blocks", "next_step"]
                .iter()
                .all(|name| !alert.annotations[*name].contains("<error")),
            "{alert:?}"
        );
    }
}
