//! Whole Alertmanager files, beside amtool.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use alert_routing::{Route, Routing};
use harness::{Server, output_of, tools};
use serde_json::json;

/// Routes and inhibits as the defaults of kube-prometheus-stack and kube-prometheus do.
const STOCK: &str = r#"
global: {resolve_timeout: 5m}
templates: ['/etc/alertmanager/config/*.tmpl']
inhibit_rules:
  - {source_matchers: ['severity = critical'], target_matchers: ['severity =~ warning|info'], equal: [namespace, alertname]}
  - {target_matchers: ['alertname = InfoInhibitor']}
route:
  group_by: [namespace]
  receiver: Default
  routes:
    - {receiver: 'null', matchers: ['alertname = "Watchdog"']}
    - {receiver: Critical, matchers: ['severity = critical']}
receivers: [{name: 'null'}, {name: Default}, {name: Critical}]
"#;

const AWKWARD: &str = r#"
route:
  receiver: fall back
  routes:
    - {match: {code: 79, version: 1.10, spot: no}, receiver: ns/a, continue: true}
    - match_re: {node: 'gpu-\d+|cpu'}
      match: {team: ''}
      continue: true
      routes:
        - {matchers: ['severity!~"info|none"', 'zone!=b'], receiver: ns/a}
        - {matchers: ['{zone="b", code=~"7."}'], receiver: both, continue: true}
        - {matchers: [zone=b]}
    - {matchers: [team = ml], receiver: both}
receivers:
  - {name: fall back, webhook_configs: [{url: 'http://127.0.0.1:9/'}]}
  - name: ns/a
  - name: both
    webhook_configs: [{url: 'http://127.0.0.1:9/1'}, {url: 'http://127.0.0.1:9/2'}]
    msteamsv2_configs: [{webhook_url: 'http://127.0.0.1:9/3'}]
"#;

/// For each label, values that some matcher takes, and one that none does.
fn values(route: &Route, all: &mut BTreeMap<String, BTreeSet<String>>) {
    for matcher in route.matchers.iter() {
        let spelt = matcher
            .value()
            .split(['|', '(', ')', '^', '$'])
            .map(|part| part.replace(r"\d+", "12").replace("7.", "79"));
        all.entry(matcher.name().to_owned()).or_default().extend(spelt.chain(["other".to_owned()]));
    }
    route.routes.iter().for_each(|child| values(child, all));
}

#[tokio::test]
async fn whole_files_apply_again_and_again_and_route_as_amtool_says() {
    let server = Server::start().await;
    let amtool = tools::program("amtool");
    let public = [
        "etc/prometheus/alertmanager.yml",
        "usr/share/doc/prometheus-alertmanager/examples/simple.yml",
    ];
    let public =
        public.map(|path| amtool.ancestors().nth(3).unwrap().join(path).display().to_string());
    let ours = [("stock.yml", STOCK), ("awkward.yml", AWKWARD)]
        .map(|(name, text)| server.write_file(name, text));
    let mut random = fastrand::Rng::with_seed(1);
    for file in public.iter().chain(&ours) {
        let before = server.api.get("/api/routes").await;
        let planned = server.cli(&["route", "apply", file, "--prune", "--dry-run"]);
        assert_eq!(server.api.get("/api/routes").await, before);
        assert_eq!(
            server.cli(&["route", "apply", file, "--prune"]),
            planned.replace("\ndry run: nothing was changed", "")
        );
        assert_eq!(server.cli(&["route", "apply", file]), "nothing to change");
        let shown = server.write_file("shown.json", server.cli(&["route", "show"]));
        assert!(server.cli(&["route", "apply", &shown]).ends_with("nothing to change"));

        let (mut choices, mut reached) = (BTreeMap::new(), BTreeSet::new());
        values(
            &serde_json::from_value::<Routing>(server.api.get("/api/routes").await).unwrap().route,
            &mut choices,
        );
        for _ in 0..20 {
            let chosen =
                choices.iter().map(|(name, values)| (name, random.choice(values).unwrap()));
            let labels = BTreeMap::from_iter(chosen.filter(|(_, value)| !value.is_empty()));
            let mut amtool = Command::new(tools::program("amtool"));
            amtool.args(["config", "routes", "test", "--config.file", file, "job=x"]);
            let theirs = output_of(
                amtool.args(labels.iter().map(|(name, value)| format!("{name}={value}"))),
            );
            let ours = server.api.post("/api/route-tests", json!({"labels": labels})).await;
            assert_eq!(
                ours["routes"],
                json!(Vec::from_iter(theirs.trim().split(','))),
                "{labels:?} in {file}"
            );
            reached.insert(theirs);
        }
        assert!(reached.len() >= 3, "{file}: {reached:?}");
    }
    assert_eq!(server.cli(&["route", "test", "team=ml"]), "both\nboth.msteamsv2\nboth.webhook-2");

    let edited = server.write_file(
        "edited.yml",
        AWKWARD.replace("9/2", "9/hush").replace("    msteamsv2_configs", "#"),
    );
    let said = server.cli(&["route", "apply", &edited]);
    assert!(
        said.contains("update receiver both.webhook-2\n  url: changed\n") && !said.contains("hush"),
        "{said}"
    );
    assert!(said.contains("not listed, and left alone: receiver both.msteamsv2"), "{said}");

    let renamed = server.write_file("renamed.yml", "route: {routes: [{match: {cluster: prod-1}}]}");
    assert!(server.cli(&["route", "apply", &renamed, "--json"]).contains("match exported_cluster"));

    let bad = "global: {smtp_tls_config: {ca_file: a}, slack_api_url: 'https://h/hush'}\n\
        route: {receiver: zz, reciever: a, group_wait: soon, routes: [{matchers: ['a=~('], mute_time_intervals: [never]}]}\n\
        receivers:\n- {name: a, opsgenie_configs: [{api_key: hush}], slack_configs: [{text: '{{ template \"gone\" . }}'}]}\n\
        - {name: b, email_configs: [{to: x@example.com}], webhook_configs: [{url_file: absent}, {url: 'http://h/{{ .Status }}'}]}";
    let error = server.cli_error(&["route", "apply", &server.write_file("bad.yml", bad)]);
    for cause in [
        "11 things",
        "zz",
        "cannot be a template",
        "smtp_tls_config",
        "reciever",
        "soon",
        "never",
        "opsgenie",
        "\"gone\"",
        "needs a url",
        "absent",
    ] {
        assert!(error.contains(cause) && !error.contains("hush"), "{cause}: {error}");
    }
}
