//! Follows docs/migrating.md, with the real programs on the other side.

use std::process::Command;

use harness::{ApiClient, Process, Server, Webhook, eventually, free_port, tools, until};
use model::time::{DAY_MS, MINUTE_MS, format, now_ms};
use serde_json::{Value, json};
use simulator::{LogLine, Shipper};

use crate::guide::Guide;
use crate::prometheus::peers::{VictoriaMetrics, write_snapshot};
use crate::prometheus::{Endpoint, Prometheus};

const ALERTMANAGER_YML: &str = r#"
global:
  slack_api_url_file: slack-url
templates: ['templates/*.tmpl']
route:
  receiver: chat
  group_by: [alertname]
  group_wait: 0s
  group_interval: 1s
  routes:
    - match_re: {severity: critical|page}
      receiver: on-call
    - match: {team: holidays}
      receiver: on-call
      active_time_intervals: [long ago]
receivers:
  - name: on-call
    webhook_configs: [{url: "HOOK/on-call"}]
  - name: chat
    slack_configs:
      - channel: '#gpu'
        title: '{{ template "our.title" . }}'
        text: |-
          {{ range .Alerts.Firing }}{{ .Annotations.summary }} since {{ (.StartsAt | tz "Asia/Tokyo").Format "Jan 2 15:04 MST" }}
          {{ range (.Labels.Remove (stringSlice "severity")).SortedPairs }}{{ .Name }}={{ .Value }};{{ end }}{{ end }}
time_intervals:
  - name: long ago
    time_intervals: [{years: ['2001:2002']}]
"#;
const TEMPLATES: &str = r#"
{{ define "our.count" }}{{ .Alerts.Firing | len }}{{ end }}
{{ define "our.title" }}[{{ .Status | toUpper }}:{{ template "our.count" . }}] {{ .CommonLabels.Values | join " " }} for {{ .Receiver }}{{ end }}
"#;

fn rule(name: &str, expr: &str, severity: &str) -> String {
    json!({"groups": [{"name": name, "interval": "1s", "rules": [{"alert": name, "expr": expr, "labels": {"severity": severity}}]}]}).to_string()
}

fn paged(hook: &Webhook, name: &str) -> bool {
    hook.pages().iter().any(|alert| alert["labels"]["alertname"] == name)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_team_moves_by_the_guide_and_switches_the_old_programs_off() {
    let (server, hook, victoria) =
        (Server::start().await, Webhook::start().await, VictoriaMetrics::start().await);
    let (old_ms, alertmanager) = (now_ms() - 10 * DAY_MS, format!("127.0.0.1:{}", free_port()));
    let variables = vec![
        ("FLEETWATCH_URL", server.api.url.clone()),
        ("FLEETWATCH_SCHEME", "http".into()),
        ("FLEETWATCH_HOST", server.api.url.replace("http://", "")),
        ("FLEETWATCH_TOKEN", server.api.token.clone()),
        ("INGEST_URL", server.ingest_url.clone()),
        ("EGRESS", "127.0.0.1".into()),
        ("VICTORIAMETRICS_URL", victoria.url.clone()),
        ("ALERTMANAGER_URL", format!("http://{alertmanager}")),
        ("SINCE", format((old_ms - DAY_MS) / 1000 * 1000)),
    ];
    let mut guide = Guide::open("docs/migrating.md", variables);

    // What the team has.
    let history = json!({"metric": {"__name__": "from_victoria"}, "values": [0.1, 7], "timestamps": [old_ms, old_ms + 1]});
    victoria.import(&history.to_string(), 1).await;
    write_snapshot(
        &guide.folder.path().join("snapshot"),
        &format!("from_prometheus 3 {}\n", old_ms / 1000),
    );
    guide.write("slack-url", &format!("{}/slack\n", hook.url));
    guide.write("templates/ours.tmpl", TEMPLATES);
    guide.write("rules/metrics.yaml", &rule("FromMetrics", r#"up{job="self"} == 1"#, "critical"));
    guide.write(
        "rules/loki.yaml",
        &rule(
            "FromLogs",
            r#"count_over_time({k8s_namespace_name="train"} |= "NCCL WARN" [5m]) > 0"#,
            "critical",
        ),
    );
    guide.write("rules/quiet.yaml", &rule("Silenced", "vector(1)", "critical"));
    let config = guide.write("alertmanager.yml", &ALERTMANAGER_YML.replace("HOOK", &hook.url));
    let mut old = Command::new(tools::program("prometheus-alertmanager"));
    old.current_dir(&guide.folder)
        .args([format!("--config.file={config}"), format!("--web.listen-address={alertmanager}")]);
    let mut old = Process::spawn(old.args(["--storage.path=data", "--cluster.listen-address="]));
    old.ready_at(&format!("http://{alertmanager}/-/ready")).await;
    guide.shell("amtool --alertmanager.url $ALERTMANAGER_URL silence add alertname=Silenced 'node!~\"a.+\"' -a ada -c 'known noise'");

    assert!(guide.follow("Register").contains("create cluster acme-1"));
    guide.follow("live data");
    let remote_write = guide
        .yaml()
        .replace("    headers", "    queue_config: {batch_send_deadline: 1s}\n    headers");
    assert!(guide.follow("history").contains("METRIC"));
    assert!(guide.follow("alertmanager.yml").trim_end().ends_with("on-call\non-call"));
    assert!(guide.follow("silences").contains("known noise"));
    let applied = guide.follow("rules");
    let alerting = guide.yaml();
    assert!(applied.contains("create rule file loki"), "{applied}");

    let kept = guide.write("kept.yaml", &rule("FromPrometheus", "vector(1)", "page"));
    let scrape = "global: {scrape_interval: 1s}\nscrape_configs: [{job_name: self, static_configs: [{targets: [SELF]}], metric_relabel_configs: [{action: drop}]}]";
    let prometheus = Prometheus::start(
        &format!("{scrape}\nrule_files: [{kept}]\n{remote_write}{alerting}"),
        &[],
    )
    .await;
    let mut vmalert = Command::new(tools::program("vmalert"));
    vmalert.args([
        format!("-rule={}", guide.write("vmalert.yaml", &rule("FromVmalert", "vector(1)", "page"))),
        format!("-datasource.url={}", victoria.url),
        format!("-notifier.url={}/alertmanager", server.api.url),
        format!("-notifier.bearerToken={}", server.api.token),
        format!("-httpListenAddr=127.0.0.1:{}", free_port()),
    ]);
    let vmalert = Process::spawn(&mut vmalert);
    let line = LogLine::pod("node-1", "train", "rank-0", now_ms() - 1_000, "NCCL WARN timeout");
    Shipper::new(&server.ingest_url, "acme-1")
        .unwrap()
        .logs(&[line])
        .await
        .unwrap()
        .accepted()
        .unwrap();
    let muted = async |name: &str| {
        let alerts = server.api.items("/api/alerts").await;
        alerts
            .iter()
            .find(|alert| alert["labels"]["alertname"] == name)
            .map(|alert| alert["muted_by"].clone())
    };
    for name in ["FromMetrics", "FromLogs", "Silenced"] {
        assert_eq!(eventually(name, async || muted(name).await).await, "the cluster is observing");
    }

    guide.follow("Go live");
    for name in ["Incident", "FromMetrics", "FromLogs", "FromPrometheus", "FromVmalert"] {
        until(name, async || paged(&hook, name)).await;
    }
    assert!(!paged(&hook, "Silenced"));

    // The same alert through both gives the same message.
    let start = format((now_ms() - 5 * MINUTE_MS) / 1000 * 1000);
    let add = format!(
        "alert add alertname=Same severity=warning node=n1 --annotation=summary=warm --start={start}"
    );
    let ours = "amtool --alertmanager.url http://x:$FLEETWATCH_TOKEN@$FLEETWATCH_HOST/alertmanager";
    guide.shell(&format!("amtool --alertmanager.url $ALERTMANAGER_URL {add}; {ours} {add}; {ours} alert add alertname=Off team=holidays"));
    let [theirs, own] = eventually("two Slack messages", async || {
        let messages = hook
            .received()
            .into_iter()
            .filter(|request| request.path == "/slack")
            .map(|request| request.json());
        let same = messages
            .filter(|body| body["attachments"][0]["title"].as_str().unwrap().contains("Same"));
        <[Value; 2]>::try_from(Vec::from_iter(same)).ok()
    })
    .await;
    assert_eq!(own["attachments"][0]["title"], "[FIRING:1] Same n1 warning for chat");
    for field in ["/channel", "/attachments/0/title", "/attachments/0/text", "/attachments/0/color"]
    {
        assert_eq!(own.pointer(field), theirs.pointer(field), "{field}");
    }
    assert_eq!(
        eventually("Off", async || muted("Off").await).await,
        "being outside time interval long ago"
    );

    let listed =
        guide.shell(&format!("{ours} alert query; {ours} config routes test severity=page"));
    assert!(
        listed.contains("FromVmalert")
            && !listed.contains("Silenced")
            && listed.trim_end().ends_with("on-call"),
        "{listed}"
    );
    assert!(guide.shell(&format!("{ours} alert query --silenced")).contains("Silenced"));
    let silence = format!("$({ours} silence query --quiet alertname=Silenced)");
    guide.shell(&format!("{ours} silence update {silence} --comment shorter --duration 30m"));
    assert_eq!(server.api.items("/api/silences").await[0]["comment"], "shorter");
    guide.shell(&format!("{ours} silence expire {silence}"));
    until("the end of the silence to page", async || paged(&hook, "Silenced")).await;

    drop((old, prometheus, vmalert, victoria));
    server.catch_up().await;
    let count = Endpoint::ours(&server.api).number(r#"sum(count_over_time(from_victoria[20d])) + sum(count_over_time(from_prometheus[20d]))"#).await;
    assert_eq!(count, Some(3.0));
    guide.follow("way back");
    assert!(guide.is_finished());
    assert!(guide.shell("cat logs.jsonl").contains("NCCL WARN timeout"));
    let again = VictoriaMetrics::start().await;
    again.import(&guide.shell("cat samples.jsonl"), 3).await;
    let back = ApiClient::new(again.url.clone(), "none".into())
        .get_with("/api/v1/export", &[("match[]", "from_victoria")])
        .await
        .json();
    assert_eq!(
        (&back["values"], &back["timestamps"]),
        (&history["values"], &history["timestamps"])
    );
}
