//! Loki's own clients: logcli, and the calls that Grafana makes.

use std::fs::File;
use std::path::Path;
use std::process::Command;

use futures_util::StreamExt;
use harness::{Process, tools, until};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async};

use super::*;

fn command(logcli: &Path, api: &ApiClient, args: &[&str]) -> Command {
    let mut command = Command::new(logcli);
    command
        .env_clear()
        .args(["--quiet", "--addr", &api.url, "--bearer-token", &api.token])
        .args(args);
    command
}

fn printed(command: &mut Command) -> Vec<String> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(str::to_owned).collect()
}

#[tokio::test]
async fn logcli_queries_lists_counts_and_tails() {
    let Some(logcli) = tools::logcli() else { return };
    let f = Fixture::start().await;
    // Pairs of lines share a time, which logcli's batches must cope with.
    let lines: Vec<_> = (0..25)
        .map(|n| line(["api", "db"][n as usize % 2], f.at(n / 2), format!("n={n:02}")))
        .collect();
    f.store(&lines).await;
    let run = |args: &[&str]| printed(&mut command(&logcli, &f.acme, args));

    let mut found = run(&["query", "--output=raw", "--limit=100", "--batch=10", "{cluster=`a1`}"]);
    found.sort();
    assert_eq!(found, lines.iter().map(|line| line.text.clone()).collect::<Vec<_>>());
    assert_eq!(
        run(&["query", "--output=raw", "--forward", "--limit=2", "{app=`db`} | logfmt | n > 10"]),
        ["n=11", "n=13"]
    );
    let json = |args: &[&str]| run(args).concat().parse::<Value>().unwrap();
    let instant = json(&["instant-query", "sum by (app) (count_over_time({app=`db`}[1h]))"]);
    assert_eq!(
        (&instant[0]["metric"], &instant[0]["value"][1]),
        (&json!({"app": "db"}), &json!("12"))
    );
    let range = json(&["query", "--since=5m", "--step=1m", "sum(bytes_over_time({app=`db`}[1h]))"]);
    assert_eq!((array(&range[0]["values"]).len(), &range[0]["values"][0][1]), (6, &json!("48")));
    assert_eq!(run(&["labels"]), ["app", "cluster", "customer", "service_name"]);
    assert_eq!(run(&["labels", "app"]), ["api", "db"]);
    assert_eq!(
        run(&["series", "{app=`db`}"]),
        [r#"{app="db", cluster="a1", customer="acme", service_name="db"}"#]
    );
    assert_eq!(run(&["series", "{}"]).len(), 2);
    let stats = run(&["stats", "{app=`db`}"]).concat();
    assert!(stats.contains("entries: 12") && stats.contains("streams: 1"), "{stats}");
    assert_eq!(json(&["volume", "{app=`db`}"])[0]["value"][1], "48");
    let fields = run(&["detected-fields", "{app=`db`}"]).concat();
    assert!(fields.contains("type: int") && fields.contains("cardinality: 12"), "{fields}");

    let tail = Process::spawn(&mut command(
        &logcli,
        &f.acme,
        &["query", "--tail", "--output=raw", "{app=`db`}"],
    ));
    until("the tail's first lines", async || tail.output().contains("n=23")).await;
    f.store(&[line("db", f.at(100), "news")]).await;
    until("a new line", async || tail.output().contains("news")).await;
}

/// With `--stdin`, logcli runs Loki's own engine on a file.
#[tokio::test]
async fn pipelines_give_the_lines_that_lokis_engine_gives() {
    let Some(logcli) = tools::logcli() else { return };
    let f = Fixture::start().await;
    let texts = [
        r#"level=warn took=1.5s size=2KiB status=503 peer=192.0.2.7 msg="disk \"a\" full" a-b=1"#,
        "level=info took=20ms size=3MB status=200 bare peer=10.0.0.1 url=/a",
        r#"{"level":"error","req":{"took":"3s","n":1.50,"ids":[4,{"k":"v"}]},"ok":true,"no":null,"a.b":"é\t"}"#,
        r#"192.0.2.9 - - [10/Jun/2026] "GET /x?y=1 HTTP/1.1" 404 17"#,
        "\x1b[31mstatus=oops\x1b[0m",
    ];
    f.store(&texts.iter().zip(0..).map(|(text, n)| line("x", f.at(n), text)).collect::<Vec<_>>())
        .await;
    let file = f.server.write_file("lines", texts.join("\n"));
    for pipeline in [
        "| logfmt | line_format `{{.level}},{{.msg}},{{.a_b}},{{.bare}},{{.url}}`",
        "| logfmt | status > 500 or level=`info` and took > 1s",
        "| logfmt | size >= 2048B, took < 1m | peer = ip(`192.0.2.0/24`)",
        "| decolorize | logfmt | status > 600 | line_format `{{.__error__}} {{__line__}}`",
        "| json | line_format `{{.__error__}},{{.req_took}},{{.req_n}},{{.req_ids}},{{.ok}},{{.no}},{{.a_b}}.`",
        "| json k=`req.ids[1].k`, ids=`req.ids` | __error__=`` | line_format `{{.k}} {{.ids}}`",
        r#"| pattern `<ip> - - <_> "<method> <path> <_>" <code> <n>` | code >= 400 | line_format `{{.ip}} {{.path}} {{mul .n 2}}`"#,
        r"| regexp `took\W+(?P<took>[\d.]+m?s)` | label_format t=took | line_format `{{.t | upper | alignRight 6}},{{.took | default 0}}`",
        "|> `<_> status=<_>` !> `<_>info<_>` |= ip(`192.0.2.1-192.0.2.8`)",
        "| logfmt | keep level, url | drop level=`warn` | line_format `[{{.level}}{{.url}}{{.took}}]`",
    ] {
        let mut loki = Command::new(&logcli);
        let mut expected = printed(
            loki.args(["--quiet", "--stdin", "query", "--output=raw", pipeline])
                .stdin(File::open(&file).unwrap()),
        );
        let mut found = f.lines(&format!("{{app=`x`}} {pipeline}"), &[]).await;
        expected.sort();
        found.sort();
        assert!(!expected.is_empty(), "{pipeline}");
        assert_eq!(found, expected, "{pipeline}");
    }
}

pub type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

pub async fn tail(api: &ApiClient, params: &[(&str, &str)]) -> tungstenite::Result<Socket> {
    let url = reqwest::Url::parse_with_params(
        &format!("{}/loki/api/v1/tail", api.url.replace("http", "ws")),
        params,
    )
    .unwrap();
    let mut request = url.as_str().into_client_request().unwrap();
    request.headers_mut().insert("Authorization", format!("Bearer {}", api.token).parse().unwrap());
    Ok(connect_async(request).await?.0)
}

async fn next(socket: &mut Socket) -> Result<Vec<String>, String> {
    Ok(texts(&next_text(socket).await?.parse::<Value>().unwrap()["streams"]))
}

/// The next message, or why the tail was closed.
pub async fn next_text(socket: &mut Socket) -> Result<String, String> {
    loop {
        let message =
            tokio::time::timeout(std::time::Duration::from_secs(120), socket.next()).await;
        match message.unwrap().unwrap().unwrap() {
            Message::Text(text) => return Ok(text.to_string()),
            Message::Close(frame) => return Err(frame.unwrap().reason.to_string()),
            _ => {}
        }
    }
}

#[tokio::test]
async fn grafanas_health_check_passes_and_its_tail_gets_each_line_once_however_late() {
    let f = Fixture::start().await;
    let health = f
        .loki(
            "query",
            &[("query", "vector(1)+vector(1)"), ("time", "4000000000"), ("direction", "backward")],
        )
        .await;
    let data = &health.json()["data"];
    assert_eq!(
        (&data["resultType"], array(&data["result"]).len(), &data["result"][0]["value"][1]),
        (&json!("vector"), 1, &json!("2"))
    );

    let issued = f
        .server
        .api
        .post("/api/tokens", json!({"kind": "api", "role": "viewer", "customer": "acme"}))
        .await;
    let viewer = f.acme.with_token(issued["token"].as_str().unwrap());
    let mut socket = tail(&viewer, &[("query", "{app=`x`} != `noise`")]).await.unwrap();
    let first =
        [line("x", f.at(10), "first"), line("x", f.at(11), "noise"), line("y", f.at(12), "other")];
    f.push_from("127.0.0.2", &[line("x", f.at(9), "another customer's")]).await;
    f.store(&first).await;
    assert_eq!(next(&mut socket).await.unwrap(), ["first"]);
    f.store(&first).await;
    f.store(&[line("x", f.at(5), "late")]).await;
    assert_eq!(next(&mut socket).await.unwrap(), ["late"]);

    let mut newest = tail(&f.acme, &[("query", "{app=`x`}"), ("limit", "1")]).await.unwrap();
    assert_eq!(next(&mut newest).await.unwrap(), ["noise"]);

    f.server
        .api
        .call(
            reqwest::Method::DELETE,
            &format!("/api/tokens/{}", issued["id"].as_str().unwrap()),
            None,
        )
        .await
        .json();
    let reason = next(&mut socket).await.unwrap_err();
    assert!(reason.contains("revoked"), "{reason}");
}
