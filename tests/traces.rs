//! Spans from a real OpenTelemetry SDK, read through Tempo's routes.

use std::process::Command;

use harness::{ApiClient, Server, tools};
use reqwest::Method;
use serde_json::{Value, json};

/// An attribute's name, and another's value.
const SPECIAL_CHARACTERS: &str = r"it's \ ') OR ('{p0:String} ? 100% é";

/// Sends two traces twice. The script checks that each reads back as it was sent, in every encoding.
fn send_and_read_back(server: &Server, api: &ApiClient) -> Value {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/clients/read_back_spans.py");
    let mut python = Command::new(tools::python());
    let output = python
        .env("no_proxy", "*")
        .args([script, &server.ingest_url, &api.url, &api.token, SPECIAL_CHARACTERS])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[tokio::test]
async fn an_sdks_spans_read_back_whole_and_are_found_as_grafana_searches() {
    let server = Server::start().await;
    server.register("a1", "acme", "127.0.0.1").await;
    server.register("b1", "beta", "127.0.0.2").await;
    let (acme, beta) = (server.api_of("acme").await, server.api_of("beta").await);
    assert_eq!(acme.get_with("/tempo/api/echo", &[]).await.text, "echo");
    let ids = send_and_read_back(&server, &acme);
    let (slow, quick) = (ids["slow"].as_str().unwrap(), ids["quick"].as_str().unwrap());

    let search = async |params: &[(&str, &str)]| {
        let reply = acme.get_with("/tempo/api/search", params).await;
        assert_eq!(reply.status, 200, "{params:?}: {}", reply.text);
        reply.json()["traces"].as_array().unwrap().clone()
    };
    let special = json!(SPECIAL_CHARACTERS);
    for (query, expected) in [
        ("{}", &[quick, slow][..]),
        (r#"{resource.service.name="db"}"#, &[slow]),
        (
            r#"{(resource.service.name="x" || resource.service.name="api") && name="GET /jobs"}"#,
            &[quick],
        ),
        (r#"{name=~"GET|POST.*"}"#, &[slow]),
        (r#"{span:name!~"POST.*|SEL.*|auth.*"}"#, &[quick]),
        (r#"{status=error && kind=client && statusMessage="deadlock"}"#, &[slow]),
        (r#"{status=error && resource.service.name="api"}"#, &[]),
        (r#"{status=error} && {resource.service.name="api"}"#, &[slow]),
        (r#"{status=error} && {name="GET /jobs"}"#, &[]),
        ("{duration>=30ms && duration<0.1s}", &[quick]),
        (r#"{traceDuration>1150ms && name="authorize"}"#, &[slow]),
        (r#"{rootName="POST /train" && rootServiceName="api" && kind=client}"#, &[slow]),
        ("{span.http.status_code>=500 && span.ratio<.5 && .cached=false}", &[slow]),
        ("{span.http.status_code!=500}", &[quick]),
        (r#"{.zone="own"}"#, &[quick]),
        (r#"{.zone="z-api" && resource.customer="acme"}"#, &[slow]),
        ("{nestedSetParent<0 && span.ratio=nil}", &[quick]),
        (&format!(r#"{{trace:id="{}"}}"#, quick.to_uppercase()), &[quick]),
        (&format!(r#"{{span.note={special} && span.{special}="key"}}"#), &[slow]),
        (&format!("{{name={special} || resource.{special}!=nil}}"), &[]),
    ] {
        let found = search(&[("q", query)]).await;
        assert_eq!(
            found.iter().map(|trace| &trace["traceID"]).collect::<Vec<_>>(),
            expected,
            "{query}"
        );
    }
    let five_minutes_ago = (model::time::now_ms() / 1_000 - 300).to_string();
    for (params, expected) in [
        (&[("limit", "1")][..], quick),
        (&[("end", &five_minutes_ago)], slow),
        (&[("tags", "service.name=DB status=error")], slow),
        (&[("minDuration", "20ms"), ("maxDuration", "1s")], quick),
    ] {
        assert_eq!(
            search(params).await.iter().map(|trace| &trace["traceID"]).collect::<Vec<_>>(),
            [expected],
            "{params:?}"
        );
    }

    let trace = &search(&[
        ("q", r#"{.zone="z-api"} | select(span.http.status_code, kind)"#),
        ("spss", "1"),
    ])
    .await[0];
    assert_eq!(
        [&trace["rootServiceName"], &trace["rootTraceName"], &trace["durationMs"]],
        [&json!("api"), &json!("POST /train"), &json!(1_200)]
    );
    assert_eq!(
        trace["serviceStats"],
        json!({"api": {"spanCount": 2, "errorCount": 0}, "db": {"spanCount": 1, "errorCount": 1}})
    );
    let (set, span) = (&trace["spanSets"][0], &trace["spanSets"][0]["spans"][0]);
    assert_eq!(
        (&set["matched"], set["spans"].as_array().unwrap().len(), &span["durationNanos"]),
        (&json!(2), 1, &json!("900000000"))
    );
    let attributes = json!([
        {"key": "zone", "value": {"stringValue": "z-api"}},
        {"key": "http.status_code", "value": {"intValue": "500"}},
        {"key": "kind", "value": {"stringValue": "server"}},
    ]);
    assert_eq!(span["attributes"], attributes);

    let typed = |kind: &str, values: &[&str]| json!({"tagValues": values.iter().map(|value| json!({"type": kind, "value": value})).collect::<Vec<_>>()});
    for (path, expected) in [
        (
            "search/tags?scope=resource",
            json!({"tagNames": ["cluster", "customer", "service.name", "zone"]}),
        ),
        (
            "v2/search/tags?scope=span&q={name=`GET /jobs`}",
            json!({"scopes": [{"name": "span", "tags": ["http.status_code", "zone"]}]}),
        ),
        ("search/tag/service.name/values", json!({"tagValues": ["api", "db"]})),
        ("v2/search/tag/resource.service.name/values?q={name=}", typed("string", &["api", "db"])),
        ("v2/search/tag/name/values?q={resource.service.name=`db`}", typed("string", &["SELECT"])),
        ("v2/search/tag/span.http.status_code/values", typed("int", &["200", "500"])),
        ("v2/search/tag/.note/values", typed("string", &[SPECIAL_CHARACTERS])),
        ("v2/search/tag/status/values", typed("keyword", &["error", "unset"])),
        ("v2/search/tag/rootName/values", typed("string", &["GET /jobs", "POST /train"])),
    ] {
        let path = format!("/tempo/api/{path}");
        assert_eq!(acme.get(&path).await, expected, "{path}");
        let others = beta.get(&path).await;
        assert_eq!(
            others.as_object().unwrap().values().collect::<Vec<_>>(),
            [&json!([])],
            "{path}"
        );
    }
    assert_eq!(beta.get("/tempo/api/search").await["traces"], json!([]));
    let unescaped =
        acme.request(reqwest::Method::GET, "/tempo/api/v2/search/tag/.a/b/values?limit=1");
    assert_eq!(
        unescaped.send().await.unwrap().headers()["location"],
        "../../.a%2Fb/values?limit=1"
    );

    for (api, path, status, cause) in [
        (&beta, format!("v2/traces/{slow}"), 404, "trace not found"),
        (&acme, "traces/abc".to_owned(), 404, "trace not found"),
        (&acme, "traces/it's".to_owned(), 400, "is not a trace id"),
        (&acme, "search?q={}>>{}".to_owned(), 400, "the structural operator >> is not supported"),
        (
            &acme,
            "search?q={}|avg(duration)>1s".to_owned(),
            400,
            "the TraceQL function avg is not supported",
        ),
        (
            &acme,
            "metrics/query_range?q={}|rate()".to_owned(),
            400,
            "a TraceQL metrics query is not supported",
        ),
    ] {
        let reply = api.call(Method::GET, &format!("/tempo/api/{path}"), None).await;
        assert!(reply.status == status && reply.text.contains(cause), "{path}: {reply:?}");
    }
}

#[tokio::test]
async fn an_attribute_has_one_type_in_a_search_though_some_of_its_texts_look_like_numbers() {
    let server = Server::start().await;
    server.register("a1", "acme", "127.0.0.1").await;
    let time = (model::time::now_ms() * 1_000_000).to_string();
    let span = |(number, commit): (u8, &str)| {
        json!({"traceId": format!("{number:032x}"), "spanId": format!("{number:016x}"), "name": "build",
            "startTimeUnixNano": time, "endTimeUnixNano": time, "attributes": [{"key": "commit", "value": {"stringValue": commit}}]})
    };
    let spans = [(1, "1234567"), (2, "9fc01ab")].map(span);
    let post =
        harness::http_client().build().unwrap().post(format!("{}/v1/traces", server.ingest_url));
    harness::Reply::of(post.json(&json!({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})))
        .await
        .json();
    server.catch_up().await;
    let found =
        server.api.get_with("/tempo/api/search", &[("q", "{} | select(span.commit)")]).await.text;
    for commit in ["1234567", "9fc01ab"] {
        assert!(found.contains(&json!({"stringValue": commit}).to_string()), "{found}");
    }
}
