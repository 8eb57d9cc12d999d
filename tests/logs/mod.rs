//! Reading logs and events. Expected answers are worked out here, from the records that were sent.

pub mod clients;
mod lists;
mod logql;
mod safety;

use std::collections::BTreeMap;
use std::net::IpAddr;

use harness::{ApiClient, Reply, Server, http_client};
use model::time::{MINUTE_MS, NS_PER_MS, now_ms};
use serde_json::{Value, json};

const SECOND: i64 = 1_000_000_000;

/// A server on which the cluster `a1` of `acme` pushes from 127.0.0.1, and `b1` of `beta` from 127.0.0.2.
struct Fixture {
    server: Server,
    acme: ApiClient,
    /// On a whole minute, half an hour ago.
    start_ns: i64,
}

#[derive(Clone)]
struct Line {
    labels: Value,
    time_ns: i64,
    text: String,
    metadata: Value,
}

fn line(app: &str, time_ns: i64, text: impl ToString) -> Line {
    Line { labels: json!({"app": app}), time_ns, text: text.to_string(), metadata: json!({}) }
}

impl Fixture {
    async fn on(server: Server) -> Self {
        server.register("a1", "acme", "127.0.0.1").await;
        server.register("b1", "beta", "127.0.0.2").await;
        let start_ns = (now_ms() / MINUTE_MS - 30) * MINUTE_MS * NS_PER_MS;
        Self { acme: server.api_of("acme").await, server, start_ns }
    }

    async fn start() -> Self {
        Self::on(Server::start().await).await
    }

    async fn push_from(&self, address: &str, lines: &[Line]) {
        let mut streams = BTreeMap::<String, Vec<Value>>::new();
        for line in lines {
            let value = json!([line.time_ns.to_string(), line.text, line.metadata]);
            streams.entry(line.labels.to_string()).or_default().push(value);
        }
        let streams = streams.into_iter().map(|(labels, values)| {
            json!({"stream": labels.parse::<Value>().unwrap(), "values": values})
        });
        let http = http_client().local_address(address.parse::<IpAddr>().unwrap()).build().unwrap();
        let request = http.post(format!("{}/loki/api/v1/push", self.server.ingest_url));
        Reply::of(request.json(&json!({"streams": streams.collect::<Vec<_>>()}))).await.json();
    }

    /// Pushes as `a1`, and waits until everything that was pushed so far can be read.
    async fn store(&self, lines: &[Line]) {
        self.push_from("127.0.0.1", lines).await;
        self.server.catch_up().await;
    }

    fn at(&self, second: i64) -> i64 {
        self.start_ns + second * SECOND
    }

    /// Calls a Loki route as `acme`, for the last hour unless `params` say otherwise.
    async fn loki(&self, route: &str, params: &[(&str, &str)]) -> Reply {
        self.acme.get_with(&format!("/loki/api/v1/{route}"), params).await
    }

    /// The text of the lines that a query gives, oldest first.
    async fn lines(&self, query: &str, params: &[(&str, &str)]) -> Vec<String> {
        let params = [params, &[("query", query), ("limit", "5000")]].concat();
        let reply = self.loki("query_range", &params).await;
        assert_eq!(reply.status, 200, "{query}: {}", reply.text);
        texts(&reply.json()["data"]["result"])
    }
}

fn array(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not an array"))
}

/// The lines of some streams, oldest first.
fn texts(streams: &Value) -> Vec<String> {
    let values = array(streams).iter().flat_map(|stream| array(&stream["values"]));
    let mut lines: Vec<_> =
        values.map(|value| [0, 1].map(|part| value[part].as_str().unwrap().to_owned())).collect();
    lines.sort();
    lines.into_iter().map(|[_, text]| text).collect()
}
