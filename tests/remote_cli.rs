//! The command line against a server, and what running that server shows.

use std::process::{Command, Output};

use harness::{Reply, Server, until};
use reqwest::Method;
use serde_json::{Value, json};
use simulator::{LogLine, Shipper};

use crate::alerting::fault;

/// As on a laptop: in an empty folder, and with no stores.
fn run(server: &Server, token: &str, args: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(server.command().get_program());
    command
        .current_dir(&folder)
        .env("FLEETWATCH_URL", &server.api.url)
        .env("FLEETWATCH_TOKEN", token);
    let output = command.args(args.split(' ')).output().unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 0, "{args} left something behind");
    output
}

fn said(output: Output) -> String {
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap().trim().to_owned()
}

#[tokio::test]
async fn commands_obey_their_token_and_say_the_same_as_on_the_stores() {
    let server = Server::builder().args(["--slow-query-ms=0"]).start().await;
    server.register("acme", "acme", "127.0.0.1").await;
    let issue = async |role: &str| {
        let issued = server
            .api
            .post(
                "/api/tokens",
                json!({"kind": "api", "role": role, "name": format!("the {role}")}),
            )
            .await;
        issued["token"].as_str().unwrap().to_owned()
    };
    let (admin, operator, viewer) =
        (issue("admin").await, issue("operator").await, issue("viewer").await);
    assert!(
        said(run(&server, &viewer, "silence add cluster=acme --duration 1h"))
            .contains("needs the role operator")
    );
    assert!(
        said(run(&server, &operator, "cluster allow acme 192.0.2.1"))
            .contains("needs the role admin")
    );
    assert!(said(run(&server, "stale", "cluster list")).contains("not issued by this service"));
    let note = format!("incident note {} Smoke", fault(&server, "acme").await);
    assert!(run(&server, &operator, &note).status.success());
    let audited = said(run(&server, &viewer, "audit OPERATOR"));
    assert!(
        audited.lines().any(|line| line.contains("the operator") && line.contains("incident.")),
        "{audited}"
    );
    assert!(said(run(&server, &admin, "token link")).starts_with(&server.api.url));
    assert!(server.cli(&["token", "link"]).starts_with(&server.api.url));

    let lists = "cluster list,customer list,customer limits,customer query-limits,incident list,inventory nodes,inventory versions,\
        repair list,repair controllers,receiver list,silence list,maintenance-window list,maintenance list,delivery list,\
        offboard list,job list,job stalls,dead-letters list,audit";
    for list in lists.split(',') {
        assert_eq!(
            said(run(&server, &admin, list)),
            server.cli(&Vec::from_iter(list.split(' '))),
            "{list}"
        );
        let json: Value =
            serde_json::from_slice(&run(&server, &admin, &format!("{list} --json")).stdout)
                .unwrap();
        assert!(json["items"].is_array(), "{list}");
    }
    assert!(said(run(&server, "", "completions bash")).contains("rotate-key"));

    let wrong = server.api.call(Method::GET, "/api/incidents?custmer=x", None).await;
    assert!(
        wrong.status == 400 && wrong.text.contains("custmer") && wrong.text.contains("customer"),
        "{wrong:?}"
    );
    for path in ["/api/incident", "/alertmanager/api/v1/alerts"] {
        assert_eq!(server.api.call(Method::GET, path, None).await.status, 404);
    }
    let words = server
        .api
        .call(
            Method::PATCH,
            "/api/customers/acme",
            Some(json!({"query_limits": {"concurrency": 0}})),
        )
        .await
        .text;
    assert!(
        words.contains("query_limits.concurrency") && words.contains("from 1 to 65535"),
        "{words}"
    );

    let lines = ["a\"1", "b"].map(|node| LogLine::kernel(node, model::time::now_ms(), "hello"));
    Shipper::new(&server.ingest_url, "acme")
        .unwrap()
        .logs(&lines)
        .await
        .unwrap()
        .accepted()
        .unwrap();
    until("the lines", async || server.api.items("/api/logs").await.len() == 3).await;
    assert_eq!(
        server.api.get_with("/api/logs", &[("node", "a\"1")]).await.json()["items"]
            .as_array()
            .unwrap()
            .len(),
        1
    );

    let customer = server.api_of("acme").await;
    Reply::of(
        customer.request(Method::POST, "/prometheus/api/v1/query").form(&[("query", "sum(")]),
    )
    .await;
    customer.get("/prometheus/api/v1/query?query=41").await;
    for (kind, query) in [("failed query", "query=sum("), ("slow query", "query=41")] {
        let is_it = |line: &str| {
            [kind, query, r#""customer":"acme""#, "token_id"].iter().all(|part| line.contains(part))
        };
        until(kind, async || server.process.output().lines().any(is_it)).await;
    }

    let unused = issue("viewer").await;
    let used = async || {
        Vec::from_iter(
            server
                .api
                .items("/api/tokens")
                .await
                .into_iter()
                .filter(|token| token["name"] == "the viewer")
                .map(|token| token["last_used_at"].is_string()),
        )
    };
    until("the last use", async || used().await == [false, true]).await;
    assert!(
        said(run(&server, &admin, "token rotate-key --overlap 1h")).contains("tokens now expire")
    );
    let newer = issue("admin").await;
    assert!(
        run(&server, &unused, "cluster list").status.success()
            && run(&server, &newer, "cluster list").status.success()
    );
    server.cli(&["token", "rotate-key", "--overlap", "0s"]);
    assert!(
        !run(&server, &unused, "cluster list").status.success()
            && !run(&server, &newer, "cluster list").status.success()
    );
    assert!(
        run(&server, server.cli(&["token", "create", "--role", "viewer"]).trim(), "cluster list")
            .status
            .success()
    );
}

#[test]
fn only_a_real_apply_creates_an_installation_and_a_retired_cluster_stays_so() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("one.yaml"), "clusters: [{id: a}]").unwrap();
    std::fs::write(folder.path().join("other.yaml"), "clusters: [{id: b}]").unwrap();
    std::fs::write(folder.path().join("bad.yaml"), "clusters: [{id: a}, {id: a}]").unwrap();
    let run = |args: &str| {
        said(
            Command::new(env!("CARGO_BIN_EXE_fleetwatch"))
                .current_dir(&folder)
                .args(args.split(' '))
                .output()
                .unwrap(),
        )
    };
    assert!(run("cluster apply one.yaml --token a").contains("no server"));
    assert!(run("cluster apply one.yaml --dry-run").contains("holds no installation"));
    assert!(
        run("cluster apply bad.yaml").contains("twice")
            && run("cluster list --data-dir .").contains("holds no installation")
    );
    assert_eq!(folder.path().read_dir().unwrap().count(), 3);
    assert!(run("cluster apply one.yaml").contains("created a new installation in"));
    let second = run("cluster apply other.yaml");
    assert!(
        second.contains("not listed, and left alone: cluster a")
            && !second.contains("installation"),
        "{second}"
    );
    let with_token = |required| {
        let file = format!("clusters: [{{id: a, allow: [10.0.0.1], require_token: {required}}}]");
        std::fs::write(folder.path().join("token.yaml"), file).unwrap();
        run("cluster apply token.yaml");
    };
    with_token(true);
    assert!(run("cluster apply one.yaml").contains("cluster a still requires a token"));
    assert!(run("cluster list").contains("required"));
    assert!(run("incident list").contains("no server runs triage on"));
    with_token(false);
    assert!(!run("cluster list").contains("required"));
    run("cluster set-state a retired");
    assert!(
        run("cluster apply one.yaml").contains("cluster a is retired and stays so")
            && run("cluster list").contains("retired")
    );
}

#[tokio::test]
async fn of_two_edits_from_one_version_the_second_is_refused() {
    let server = Server::start().await;
    server.register("acme", "acme", "127.0.0.1").await;
    let api = &server.api;
    api.post("/api/receivers", json!({"name": "r", "kind": "slack", "url": "http://127.0.0.1:9/"}))
        .await;
    let window =
        |start| json!({"name": "w", "matchers": ["a=b"], "start": start, "duration": "1h"});
    api.post("/api/maintenance-windows", window("00:00")).await;
    let id = fault(&server, "acme").await;
    let incident = format!("/api/incidents/{id}");
    let (assign, correct) =
        (format!("POST {incident}/assign"), format!("PUT {incident}/correction"));
    for (read, write, first, second) in [
        (
            "/api/clusters/acme",
            "PATCH /api/clusters/acme",
            json!({"state": "paused"}),
            json!({"allow": []}),
        ),
        (
            "/api/customers/acme",
            "PATCH /api/customers/acme",
            json!({"retention": {"logs": 400}}),
            json!({"availability_target": 99}),
        ),
        (
            "/api/receivers/r",
            "PATCH /api/receivers/r",
            json!({"url": "http://127.0.0.1:9/secret"}),
            json!({"default": true}),
        ),
        (
            "/api/routes",
            "PUT /api/routes",
            json!({"route": {"receiver": "r"}}),
            json!({"route": {"group_wait": "1s"}}),
        ),
        (
            "/api/maintenance-windows/w",
            "POST /api/maintenance-windows",
            window("01:00"),
            window("02:00"),
        ),
        (&incident, &assign, json!({"assignee": "ada"}), json!({"assignee": "bob"})),
        (
            &incident,
            &correct,
            json!({"blame": "hardware", "reason": "a"}),
            json!({"void": true, "reason": "b"}),
        ),
    ] {
        let tag =
            async || api.request(Method::GET, read).send().await.unwrap().headers()["etag"].clone();
        let ((method, path), old) = (write.split_once(' ').unwrap(), tag().await);
        let send = async |tag, body: &Value| {
            Reply::of(api.request(method.parse().unwrap(), path).header("if-match", tag).json(body))
                .await
        };
        send(old.clone(), &first).await.json();
        let kept = api.get(read).await;
        assert_eq!((send(old, &second).await.status, api.get(read).await), (412, kept), "{write}");
        send(tag().await, &second).await.json();
    }
}
