mod as_code;
mod global;
mod logs;
mod self_service;

use harness::{ApiClient, Reply, Server, Webhook, eventually, until};
use model::time::{MINUTE_MS, format, now_ms, parse};
use reqwest::Method;
use serde_json::{Value, json};
use simulator::Shipper;

use super::{cluster, page_at_once, put_rules, quick, send};

const ECC_METRIC: &str = "DCGM_FI_DEV_ECC_DBE_VOL_TOTAL";
const ECC: &str = r#"
groups:
  - name: gpu
    rules:
      - alert: GpuEccError
        expr: DCGM_FI_DEV_ECC_DBE_VOL_TOTAL > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Uncorrectable ECC error on {{ $labels.instance }}"
"#;

#[tokio::test]
async fn rules_run_in_each_cluster_and_page() {
    // Without triage, only rules page.
    let server = Server::builder().args(["--roles=gateway,writer,alerting,api"]).start().await;
    let on_call = server.on_call().await;
    page_at_once(&server.api).await;
    let (acme, bolt) =
        (cluster(&server, "acme", "127.0.0.1").await, cluster(&server, "bolt", "127.0.0.2").await);
    send(&acme, "heat", "a", 95.0).await;
    send(&bolt, "heat", "b", 40.0).await;
    send(&bolt, "fans", "b", 1.0).await;

    a_bad_file_changes_nothing(&server).await;
    a_fleet_rule_fires_only_where_it_holds_and_grafana_lists_it(&server, &on_call).await;
    alerts_resolve_with_their_cause_or_their_file(&server, &on_call, &acme).await;
    a_cluster_that_is_behind_is_judged_at_its_own_time(&server).await;
    a_preview_lists_pages_and_sends_none(&server, &on_call, &acme).await;
    other_projects_files_run(&server).await;
}

#[tokio::test]
async fn rules_come_from_code_loki_and_customers_and_span_clusters() {
    let server = Server::builder().args(["--roles=gateway,writer,alerting,api"]).start().await;
    let on_call = server.on_call().await;
    page_at_once(&server.api).await;
    let (acme, bolt) =
        (cluster(&server, "acme", "127.0.0.1").await, cluster(&server, "bolt", "127.0.0.2").await);
    let logger = cluster(&server, "logger", "127.0.0.3").await;

    as_code::files_are_applied_together_and_pruned(&server).await;
    as_code::a_stale_change_is_refused(&server).await;
    self_service::customers_change_only_their_own_files_within_limits(&server).await;
    logs::rules_read_logs_at_the_time_of_the_newest_line(&server, &logger).await;
    global::a_global_group_sees_all_clusters_and_tells_only_staff(&server, [&acme, &bolt]).await;
    self_service::customers_rules_keep_to_their_rights(&server, &on_call, &acme).await;
}

/// The firing alerts of this name that the client sees.
async fn alerts_named(api: &ApiClient, name: &str) -> Vec<Value> {
    let mut all = api.items("/api/alerts").await;
    all.retain(|alert| alert["labels"]["alertname"] == name && alert["state"] == "firing");
    all
}

async fn first_alert(api: &ApiClient, name: &str) -> Value {
    eventually(name, async || alerts_named(api, name).await.pop()).await
}

async fn preview(api: &ApiClient, parameters: &str, text: &str) -> Reply {
    let path = format!("/api/rule-previews?{parameters}");
    Reply::of(api.request(Method::POST, &path).body(text.to_owned())).await
}

/// `body` has all but the files.
async fn apply(api: &ApiClient, options: &str, files: &[(&str, &str)], mut body: Value) -> Reply {
    body["files"] = files.iter().map(|(name, text)| json!({"name": name, "text": text})).collect();
    api.call(Method::POST, &format!("/api/rules?{options}"), Some(body)).await
}

#[track_caller]
fn assert_refused(reply: Reply, status: u16, cause: &str) {
    assert!(reply.status == status && reply.text.contains(cause), "{reply:?}");
}

async fn a_bad_file_changes_nothing(server: &Server) {
    let bad = ECC.replace("5m", "soon");
    let reply = put_rules(&server.api, "bad", &bad).await;
    assert!(reply.status == 400 && reply.text.contains("line 7"), "{reply:?}");
    let (good, bad) = (server.write_file("good.yaml", ECC), server.write_file("bad.yaml", bad));
    assert!(server.cli_error(&["rules", "apply", &good, &bad]).contains("bad.yaml: line 7"));
    let files = eventually("the default pack", async || {
        Some(server.api.items("/api/rules").await).filter(|files| !files.is_empty())
    })
    .await;
    assert_eq!(files.iter().map(|file| &file["name"]).collect::<Vec<_>>(), ["gpu-defaults"]);
}

async fn rules_of(server: &Server, file: &str) -> Vec<Value> {
    let groups = server.api.get(&format!("/api/rules/{file}")).await["groups"].take();
    groups
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|group| group["rules"].as_array().unwrap().clone())
        .collect()
}

async fn a_fleet_rule_fires_only_where_it_holds_and_grafana_lists_it(
    server: &Server,
    on_call: &Webhook,
) {
    let rules = quick(
        "{record: 'heat:max', expr: max(heat)}, \
         {alert: Hot, expr: 'heat:max > 90', for: 2s, labels: {audience: customer}, \
          annotations: {summary: 'Heat {{ $value }} in {{ $labels.cluster }}'}}, \
         {alert: FanStopped, expr: fans == 0}",
    );
    assert!(
        server
            .cli(&["rules", "apply", &server.write_file("heat.yaml", rules), "--owner=ada"])
            .contains("rule file heat")
    );
    let page = on_call.wait_for_pages(1).await.remove(0);
    assert_eq!(
        page["labels"],
        json!({"alertname": "Hot", "audience": "customer", "customer": "acme", "cluster": "acme"})
    );
    assert_eq!(page["annotations"]["summary"], "Heat 95 in acme");

    let never = json!([{"rule": "FanStopped", "cluster": "acme", "error": null, "missing_metrics": ["fans"]}]);
    until("the flag", async || rules_of(server, "heat").await[2]["troubles"] == never).await;
    assert!(
        server.cli(&["rules", "status", "heat"]).contains("FanStopped in acme: it can never match")
    );
    for (query, count) in [("heat:max", 2), (r#"ALERTS{alertstate="firing",cluster="acme"}"#, 1)] {
        until(query, async || {
            let answer =
                server.api.get_with("/prometheus/api/v1/query", &[("query", query)]).await.json();
            answer["data"]["result"].as_array().unwrap().len() == count
        })
        .await;
    }

    let path = "/prometheus/api/v1/rules?type=alert&file[]=heat";
    let listed = &server.api.get(path).await["data"]["groups"][0]["rules"][0];
    assert_eq!([&listed["name"], &listed["state"], &listed["health"]], ["Hot", "firing", "ok"]);
    assert_eq!((&listed["duration"], &listed["alerts"][0]["labels"]), (&json!(2), &page["labels"]));
    assert_eq!(
        server.api.get("/prometheus/api/v1/alerts").await["data"]["alerts"],
        listed["alerts"]
    );
    assert_eq!(
        server.api_of("bolt").await.get(path).await["data"]["groups"][0]["rules"][0]["state"],
        "inactive"
    );
    let deliveries = format!("/api/deliveries?alert={}", page["fingerprint"].as_str().unwrap());
    assert_eq!(server.api.items(&deliveries).await.len(), 1);
}

async fn alerts_resolve_with_their_cause_or_their_file(
    server: &Server,
    on_call: &Webhook,
    acme: &Shipper,
) {
    let resolutions = || {
        on_call.received().iter().filter(|request| request.json()["status"] == "resolved").count()
    };
    send(acme, "heat", "a", 50.0).await;
    until("the resolution", async || resolutions() == 1).await;

    put_rules(&server.api, "own?customer=bolt", &quick("{alert: Warm, expr: heat > 1}"))
        .await
        .json();
    assert_eq!(on_call.wait_for_pages(2).await[1]["labels"]["cluster"], "bolt");
    for file in ["own", "heat"] {
        server.cli(&["rules", "delete", file]);
    }
    until("the resolution", async || resolutions() == 2).await;
    assert_eq!(on_call.pages().len(), 2);
    let audit = server.api.items("/api/audit").await;
    assert_eq!(
        audit
            .iter()
            .filter(|entry| entry["action"].as_str().unwrap().starts_with("rules."))
            .count(),
        4
    );
}

async fn a_cluster_that_is_behind_is_judged_at_its_own_time(server: &Server) {
    let late = cluster(server, "late", "127.0.0.3").await;
    server.api.patch("/api/clusters/late", json!({"state": "observing"})).await;
    let rules = quick("{alert: Gone, expr: absent(heat)}, {alert: Hot, expr: heat > 90}");
    put_rules(&server.api, "late?customer=late", &rules).await.json();
    until("a round", async || {
        server.api.get("/api/rules/late").await["groups"][0]["waiting_for"] == json!(["late"])
    })
    .await;

    let backlog = simulator::series("heat", &[], &[(now_ms() - 60 * MINUTE_MS, 95.0)]);
    late.metrics(&[backlog]).await.unwrap().accepted().unwrap();
    until("the alert", async || !server.api.items("/api/alerts?cluster=late").await.is_empty())
        .await;
    let history = server.api.items("/api/alert-history?cluster=late").await;
    assert!(history.iter().all(|entry| entry["labels"]["alertname"] == "Hot"), "{history:?}");
    server.cli(&["rules", "delete", "late"]);
}

async fn a_preview_lists_pages_and_sends_none(server: &Server, on_call: &Webhook, acme: &Shipper) {
    let start_ms = now_ms() - 60 * MINUTE_MS;
    let points: Vec<_> = (0..40)
        .map(|minute| (start_ms + minute * MINUTE_MS, f64::from((10..30).contains(&minute))))
        .collect();
    let series = simulator::series(ECC_METRIC, &[("instance", "gpu-7:9400")], &points);
    acme.metrics(&[series]).await.unwrap().accepted().unwrap();

    let path = format!("/api/rule-previews?start={}", format(start_ms));
    let preview = eventually("history", async || {
        let preview = Reply::of(server.api.request(Method::POST, &path).body(ECC)).await.json();
        preview["pages"][0].is_object().then_some(preview)
    })
    .await;
    let minute = |time: &Value| (parse(time.as_str().unwrap()).unwrap() - start_ms) / MINUTE_MS;
    let [page] = &preview["pages"].as_array().unwrap()[..] else { panic!("{preview}") };
    assert_eq!((minute(&page["at"]), minute(&preview["alerts"][0]["ends_at"])), (15, 30));
    assert_eq!(page["title"], "[acme/acme] Uncorrectable ECC error on gpu-7:9400");
    assert_eq!(preview["troubles"][0]["missing_metrics"], json!([ECC_METRIC]));
    let file = server.write_file("ecc.yaml", ECC);
    until("the command's preview", async || {
        server.cli(&["rules", "preview", &file, "--cluster=acme"]).contains("on gpu-7:9400")
    })
    .await;
    assert_eq!(on_call.pages().len(), 2);

    let too_long =
        Reply::of(server.api.request(Method::POST, "/api/rule-previews?start=0").body(ECC)).await;
    assert!(too_long.status == 422 && too_long.text.contains("is the limit"), "{too_long:?}");
}

async fn other_projects_files_run(server: &Server) {
    let Some(folder) = harness::shared("data/rules") else { return };
    let entries = ["gpu", "kube-prometheus"]
        .into_iter()
        .flat_map(|name| folder.join(name).read_dir().unwrap());
    let paths: Vec<_> =
        entries.map(|entry| entry.unwrap().path().to_str().unwrap().to_owned()).collect();
    server.cli(
        &["rules", "apply"].into_iter().chain(paths.iter().map(String::as_str)).collect::<Vec<_>>(),
    );
    // Against ClickHouse servers each selector is a statement, so the deadline is for each file.
    for file in server.api.items("/api/rules").await {
        let name = file["name"].as_str().unwrap();
        until(name, async || {
            let path = format!("/prometheus/api/v1/rules?file[]={name}");
            let groups = server.api.get(&path).await["data"]["groups"].take();
            groups.as_array().unwrap().iter().all(|group| group["rules"][0]["health"] != "unknown")
        })
        .await;
    }
    let groups = server.api.get("/prometheus/api/v1/rules").await["data"]["groups"].take();
    let groups = groups.as_array().unwrap();
    let rules: Vec<_> =
        groups.iter().flat_map(|group| group["rules"].as_array().unwrap()).collect();
    assert!(rules.len() > 234);
    assert_eq!(rules.iter().find(|rule| rule["health"] != "ok"), None);
    assert!(rules.iter().any(|rule| rule["name"] == "KubeAPIDown" && rule["state"] == "pending"));
}
