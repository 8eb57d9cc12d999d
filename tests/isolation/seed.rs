//! Gives a customer some of every kind of data. Its name is in every name and value that can hold it.

use std::net::IpAddr;

use harness::{Reply, Server, eventually, http_client};
use model::time::{MINUTE_MS, NS_PER_MS};
use serde_json::{Value, json};
use simulator::{ClusterPlan, Scenario, Shipper};

use super::table::IDS;
use crate::alerting::put_rules;

const HISTORY_MS: i64 = 20 * MINUTE_MS;

/// What the table's placeholders stand for, for one customer.
pub struct Placeholders(Vec<(&'static str, String)>);

impl Placeholders {
    fn new(customer: &str, address: &str, now_ms: i64) -> Self {
        let cluster = simulator::Cluster::new(plan(customer, now_ms));
        Self(vec![
            ("$customer", customer.to_owned()),
            ("$address", address.to_owned()),
            ("$cluster", cluster.plan().id.clone()),
            ("$node", cluster.node_name(0).to_owned()),
            ("$gpu", cluster.gpu_uuid(0, 0).to_owned()),
            ("$trace", own_trace(customer)),
            ("$namespace", Scenario::NAMESPACE.to_owned()),
            ("$job", Scenario::JOB.to_owned()),
            ("$start", ((now_ms - HISTORY_MS) / 1_000).to_string()),
            ("$end", (now_ms / 1_000 + 60).to_string()),
            ("$month", model::time::format(now_ms)[..7].to_owned()),
        ])
    }

    pub async fn of(server: &Server, customer: &str, address: &str, now_ms: i64) -> Self {
        let mut names = Self::new(customer, address, now_ms);
        for (name, list, _) in IDS {
            let list = names.fill(list);
            let first = eventually(&list, async || server.api.items(&list).await.pop()).await;
            names.0.push((name, first["id"].to_string().trim_matches('"').to_owned()));
        }
        let silences = server.api.items("/api/silences").await;
        let silence = silences.iter().find(|silence| silence["customer"] == customer).unwrap();
        names.0.push(("$silence", silence["id"].to_string()));
        names
    }

    /// Those of a customer that does not exist.
    pub fn of_nobody(now_ms: i64) -> Self {
        let mut names = Self::new("nobody", "127.0.0.3", now_ms);
        names.0.extend(IDS.iter().map(|(name, _, unused)| (*name, unused.to_string())));
        names.0.push(("$silence", "999999".into()));
        names
    }

    /// The values that belong to this customer alone, and are long enough not to appear by chance.
    pub fn identifiers(&self) -> impl Iterator<Item = &str> {
        let unique = ["$customer", "$address", "$node", "$gpu", "$trace", "$alert"];
        self.0.iter().filter(move |(name, _)| unique.contains(name)).map(|(_, value)| &**value)
    }

    pub fn fill(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (name, value)| text.replace(name, value))
    }

    /// Takes out of an error the names that the request itself gave.
    pub fn without_echo(&self, example: &str, error: &str) -> String {
        let given = self.0.iter().rev().filter(|(name, _)| example.contains(name));
        given.fold(error.to_owned(), |text, (name, value)| text.replace(value, name))
    }
}

fn plan(customer: &str, now_ms: i64) -> ClusterPlan {
    let plan = ClusterPlan::new(&format!("{customer}-1"), 2, 1, now_ms - HISTORY_MS);
    ClusterPlan { customer: customer.to_owned(), ..plan.scraped_every(MINUTE_MS) }
}

fn own_trace(customer: &str) -> String {
    format!("{:0>32}", customer.bytes().map(|byte| format!("{byte:02x}")).collect::<String>())
}

/// A training job that an Xid stalls, and then records under names that both customers use.
pub async fn seed(server: &Server, customer: &str, address: &str, now_ms: i64) {
    let plan = plan(customer, now_ms);
    server.register(&plan.id, customer, address).await;
    let address: IpAddr = address.parse().unwrap();
    let shipper = Shipper::new(&server.ingest_url, &plan.id).unwrap().with_source(address).unwrap();
    shipper.ship(&Scenario::Xid.play(plan, now_ms).batch).await.unwrap();

    let maintenance = json!({"cluster": format!("{customer}-1"), "ends_at": model::time::format(now_ms + 120 * MINUTE_MS), "reason": customer});
    server.api.post("/api/maintenance", maintenance).await;
    let own = format!(
        "groups: [{{name: {customer}, interval: 5s, rules: [{{alert: {customer}, expr: vector(1)}}]}}]"
    );
    put_rules(&server.api, &format!("{customer}-rules?customer={customer}"), &own).await.json();
    let shared = "groups: [{name: all, interval: 5s, labels: {audience: customer}, rules: [{alert: Missing, expr: missing}, {alert: Named, expr: 'up{cluster=\"rival-1\"} == 2'}]}]";
    put_rules(&server.api, "whole-fleet", shared).await.json();

    // It matches nothing, so that nothing is sent.
    let operator = server.operator_of(customer).await;
    let receiver = json!({"name": "hook", "kind": "webhook", "url": "http://localhost:9", "matchers": ["never=true"]});
    operator.post("/api/receivers", receiver).await;
    operator
        .post(
            "/api/silences",
            json!({"matchers": ["never=true"], "duration": "1h", "comment": customer}),
        )
        .await;
    put_rules(&operator, "own", "groups: []").await.json();

    let http = http_client().local_address(address).build().unwrap();
    let time = ((now_ms - MINUTE_MS) * NS_PER_MS).to_string();
    for (path, body) in [
        ("/v1/metrics", metrics(customer, &time)),
        ("/loki/api/v1/push", lines(customer, &time)),
        ("/v1/traces", spans(customer, &time)),
    ] {
        let reply = Reply::of(http.post(format!("{}{path}", server.ingest_url)).json(&body)).await;
        assert!(reply.status < 300 && !reply.text.contains("rejected"), "{path}: {reply:?}");
    }
}

fn attributes(name: &str, value: &str) -> Value {
    json!([{"key": name, "value": {"stringValue": value}}])
}

fn metrics(customer: &str, time: &str) -> Value {
    let own = attributes(&format!("{customer}_label"), customer);
    let exemplar = json!({"timeUnixNano": time, "asDouble": 1, "filteredAttributes": own});
    let point =
        json!({"timeUnixNano": time, "asDouble": 1, "attributes": own, "exemplars": [exemplar]});
    let gauge = |name: &str| json!({"name": name, "description": customer, "gauge": {"dataPoints": [point]}});
    let buckets = json!({
        "timeUnixNano": time, "attributes": own, "count": 1, "sum": 1, "positive": {"bucketCounts": [1]},
    });
    let histogram = json!({
        "name": "common_histogram",
        "exponentialHistogram": {"aggregationTemporality": 2, "dataPoints": [buckets]},
    });
    let all = [gauge("common"), gauge(&format!("{customer}_common")), histogram];
    json!({"resourceMetrics": [{"scopeMetrics": [{"metrics": all}]}]})
}

fn lines(customer: &str, time: &str) -> Value {
    json!({"streams": [{
        "stream": {"app": "common", format!("{customer}_label"): customer},
        "values": [[time, format!("owner={customer} {customer}_field=1"), {format!("{customer}_note"): customer}]],
    }]})
}

fn spans(customer: &str, time: &str) -> Value {
    let span = |trace: String| {
        json!({
            "traceId": trace, "spanId": own_trace(customer)[16..], "name": "common",
            "startTimeUnixNano": time, "endTimeUnixNano": time,
            "attributes": attributes(&format!("{customer}.label"), customer),
        })
    };
    json!({"resourceSpans": [{
        "resource": {"attributes": attributes("service.name", customer)},
        "scopeSpans": [{"spans": [span(own_trace(customer)), span(format!("{:0>32}", "c0"))]}],
    }]})
}
