//! The same samples go to us and to a real Prometheus, and each query must get the same answer from both.

use harness::shared;
use model::time::{MINUTE_MS, now_ms};

use super::*;

const DASHBOARDS: [(&str, usize); 3] =
    [("12239-dcgm-exporter", 8), ("1860-node-exporter-full", 286), ("315-kubernetes-cluster", 33)];

/// Parts of the compliance queries that are meant to find nothing.
const EMPTY_BY_DESIGN: [&str; 6] = [
    "(nonexistent_metric",
    " nonexistent_metric",
    r#"instance=~"host""#,
    "1000000000000, 0)",
    "histogram_quantile(0.9, demo_memory_usage_bytes)",
    "absent(demo_memory_usage_bytes)",
];

struct Comparison {
    ours: Endpoint,
    theirs: Endpoint,
    end_ms: i64,
    differences: Vec<String>,
}

impl Comparison {
    /// Asks as a range and as an instant query. Says whether the range had an answer with something in it.
    async fn compare(&mut self, query: &str) -> Option<bool> {
        let (start, end) = (seconds(self.end_ms - 12 * MINUTE_MS), seconds(self.end_ms + 1500));
        self.ask("query", &[("query", query), ("time", &end)]).await;
        let range = [("query", query), ("start", &start), ("end", &end), ("step", "40.001")];
        let data = self.ask("query_range", &range).await?;
        Some(!data["result"].as_array().unwrap().is_empty())
    }

    async fn ask(&mut self, route: &str, params: &[(&str, &str)]) -> Option<Value> {
        let (ours, theirs) =
            tokio::join!(self.ours.get(route, params), self.theirs.get(route, params));
        let found = match (ours.status, theirs.status) {
            (200, 200) => difference(&comparable(&ours, params), &comparable(&theirs, params)),
            (400 | 422, 400 | 422) => None,
            _ => Some(format!(": ours {ours:.300?}, theirs {}", theirs.status)),
        };
        self.differences.extend(found.map(|found| format!("{route} {params:?}{found}")));
        (theirs.status == 200).then(|| theirs.json()["data"].take())
    }

    #[track_caller]
    fn assert_no_differences(&self) {
        let shown = &self.differences[..self.differences.len().min(20)];
        assert!(shown.is_empty(), "{} differences:\n{}", self.differences.len(), shown.join("\n"));
    }
}

/// The data, with series in order of labels unless the query sorts them, and whether PromQL warns of it.
fn comparable(reply: &Reply, params: &[(&str, &str)]) -> Value {
    let mut body = reply.json();
    let ordered =
        params.iter().any(|(_, text)| text.starts_with("sort") || text.starts_with("topk ("));
    let series = if body["data"].is_array() { "/data" } else { "/data/result" };
    if let Some(Value::Array(all)) = body.pointer_mut(series).filter(|_| !ordered) {
        all.sort_by_cached_key(|one| {
            one.get("metric").unwrap_or(one).as_object().map(|l| format!("{l:?}"))
        });
    }
    // Ours may also say that a writer is still starting.
    let warns = body["warnings"].to_string().contains("PromQL warning");
    serde_json::json!({"data": body["data"], "warns": warns})
}

async fn start(series: impl FnOnce(i64) -> Vec<Series>) -> (Server, Prometheus, Comparison) {
    let receiver = Prometheus::start("", &["--web.enable-remote-write-receiver"]);
    let ((server, ours), prometheus) = tokio::join!(start_with_cluster(), receiver);
    let end_ms = now_ms() / MINUTE_MS * MINUTE_MS;
    let (series, theirs) = (series(end_ms), prometheus.api.clone());
    tokio::join!(
        remote_write(&server.ingest_url, &series),
        remote_write(&theirs.client.url, &series)
    );
    server.catch_up().await;
    (server, prometheus, Comparison { ours, theirs, end_ms, differences: Vec::new() })
}

#[tokio::test]
async fn every_compliance_query_gets_prometheus_s_answer() {
    let Some(file) = shared("data/compliance/promql-test-queries.yml") else { return };
    let templates = queries::compliance(&file);
    assert_eq!(templates.iter().map(|template| template.queries.len()).sum::<usize>(), 539);
    let (mut server, _prometheus, mut comparison) = start(data::demo_service).await;
    let mut refused = Vec::new();
    for template in &templates {
        let mut answers = Vec::new();
        for query in &template.queries {
            answers.push(comparison.compare(query).await);
        }
        let text = &template.text;
        let by_design = EMPTY_BY_DESIGN.iter().any(|part| format!(" {text}").contains(part));
        if answers.contains(&None) {
            refused.push(text);
        } else {
            assert!(answers.contains(&Some(true)) || by_design, "the data leaves {text} empty");
        }
    }
    // The suite expects five refusals, but `~invalid` has been a valid label name since Prometheus 3.
    assert_eq!(refused.len(), 3, "{refused:?}");

    let free = r#"demo_memory_usage_bytes{type="free"}"#;
    for (route, params) in [
        ("labels", &[][..]),
        ("labels", &[("match[]", "demo_num_cpus"), ("match[]", free)]),
        ("label/__name__/values", &[]),
        ("label/type/values", &[("match[]", r#"{type=~"b.*|used",job!=""}"#), ("limit", "1")]),
        ("series", &[("match[]", free), ("match[]", r#"{__name__=~"demo_(num|memory).*"}"#)]),
        (
            "query",
            &[("query", "demo_intermittent_metric[3m]"), ("time", &seconds(comparison.end_ms))],
        ),
        (
            "query",
            &[
                ("query", "sort_desc(demo_memory_usage_bytes)"),
                ("time", &seconds(comparison.end_ms)),
            ],
        ),
        ("query", &[("query", "\"text\""), ("time", "1970-01-01T00:00:04.25Z")]),
    ] {
        assert!(comparison.ask(route, params).await.is_some(), "{route} {params:?}");
    }
    for query in queries::of_time(comparison.end_ms) {
        assert!(comparison.compare(&query).await.is_some(), "Prometheus refuses {query}");
    }
    comparison.assert_no_differences();

    // A restart empties the copy in memory, so these answers come from ClickHouse.
    server.restart().await;
    for query in templates.iter().flat_map(|template| &template.queries).step_by(13) {
        comparison.compare(query).await;
    }
    for query in queries::of_time(comparison.end_ms) {
        comparison.compare(&query).await;
    }
    comparison.assert_no_differences();
}

#[tokio::test]
async fn every_query_of_three_public_dashboards_gets_prometheus_s_answer() {
    let Some(directory) = shared("data/dashboards") else { return };
    let mut all = Vec::new();
    for (name, count) in DASHBOARDS {
        let queries = queries::dashboard(&directory.join(format!("{name}.json")));
        assert_eq!(queries.len(), count, "{name}");
        all.extend(queries);
    }
    let (_server, _prometheus, mut comparison) =
        start(|end_ms| data::for_dashboards(&all, end_ms)).await;
    for query in &all {
        assert_eq!(comparison.compare(query).await, Some(true), "the data leaves {query} empty");
    }
    comparison.assert_no_differences();
}
