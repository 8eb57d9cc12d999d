//! LogQL's answers, whether ClickHouse or the pipeline does the work.

use reqwest::Method;

use super::*;

/// After this stage nothing can be left to ClickHouse.
const NO_PUSHDOWN: &str = "| line_format `{{__line__}}`";

struct Request {
    second: i64,
    pod: &'static str,
    user: String,
    status: i64,
    took_ms: i64,
}

impl Request {
    fn text(&self) -> String {
        format!("second={} status={} took={}ms", self.second, self.status, self.took_ms)
    }
}

/// Twenty minutes of requests, with a gap. Each is pushed twice, and the other customer has the same.
async fn requests() -> (Fixture, Vec<Request>) {
    let f = Fixture::start().await;
    let requests: Vec<_> = (0..400_i64)
        .filter(|n| !(100..180).contains(n))
        .map(|n| Request {
            second: n * 3,
            pod: ["p0", "p1"][n as usize % 2],
            user: format!("u{}", n % 3),
            status: if n % 7 == 0 { 500 } else { 200 },
            took_ms: n * 37 % 101,
        })
        .collect();
    let as_line = |request: &Request| Line {
        labels: json!({"app": "api", "pod": request.pod}),
        metadata: json!({"user": request.user}),
        ..line("", f.at(request.second), request.text())
    };
    let mut lines: Vec<_> = requests.iter().map(as_line).collect();
    lines.push(line("worker", f.at(1), r#"{"job": {"name": "llm"}, "loss": 0.25}"#));
    f.push_from("127.0.0.2", &lines).await;
    f.store(&lines).await;
    f.store(&lines).await;
    (f, requests)
}

/// By the values of the labels, and then by second.
type Matrix = BTreeMap<String, BTreeMap<i64, f64>>;

impl Fixture {
    async fn matrix(&self, query: &str, step: i64) -> Matrix {
        let [start, end, step] =
            [self.at(0), self.at(1_200), step].map(|number| number.to_string());
        let reply = self
            .loki(
                "query_range",
                &[("query", query), ("start", &start), ("end", &end), ("step", &step)],
            )
            .await;
        assert_eq!(reply.status, 200, "{query}: {}", reply.text);
        let point = |point: &Value| {
            let value: f64 = point[1].as_str().unwrap().parse().unwrap();
            (point[0].as_f64().unwrap() as i64 - self.start_ns / SECOND, rounded(value))
        };
        let series = |series: &Value| {
            let labels =
                series["metric"].as_object().unwrap().values().map(|value| value.as_str().unwrap());
            (
                labels.collect::<Vec<_>>().join(" "),
                array(&series["values"]).iter().map(point).collect(),
            )
        };
        array(&reply.json()["data"]["result"]).iter().map(series).collect()
    }
}

fn rounded(value: f64) -> f64 {
    (value * 1e9).round() / 1e9
}

/// Looks at each window of `range` seconds, that ends `offset` before a step.
fn expected_matrix(
    requests: &[Request],
    [range, step, offset]: [i64; 3],
    series_of: impl Fn(&Request) -> String,
    value_of: impl Fn(&[&Request]) -> Option<f64>,
) -> Matrix {
    let mut matrix = Matrix::new();
    for at in (0..=1_200).step_by(step as usize) {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for request in
            requests.iter().filter(|request| (0..range).contains(&(at - offset - request.second)))
        {
            groups.entry(series_of(request)).or_default().push(request);
        }
        for (series, value) in
            groups.into_iter().filter_map(|(series, group)| Some((series, value_of(&group)?)))
        {
            matrix.entry(series).or_default().insert(at, rounded(value));
        }
    }
    assert!(!matrix.is_empty());
    matrix
}

fn failures(group: &[&Request]) -> Option<f64> {
    Some(group.iter().filter(|request| request.status == 500).count() as f64)
        .filter(|count| *count > 0.0)
}

#[tokio::test]
async fn metric_queries_give_the_values_worked_out_from_the_lines() {
    let (f, requests) = requests().await;
    let whole = |_: &Request| String::new();
    let by_pod = |request: &Request| request.pod.to_owned();
    let count = |group: &[&Request]| Some(group.len() as f64);
    for stage in ["", NO_PUSHDOWN] {
        let api = format!(r#"{{app="api"}} {stage}"#);
        // Windows that touch, overlap and leave gaps. Lines lie on their edges.
        for shape @ [range, step, offset] in [[60, 60, 0], [100, 45, 0], [15, 120, 30]] {
            let query = format!(
                "sum by (pod) (count_over_time({api} |= `status=500` [{range}s] offset {offset}s))"
            );
            assert_eq!(
                f.matrix(&query, step).await,
                expected_matrix(&requests, shape, by_pod, failures),
                "{query}"
            );
        }
        let minute = [60, 60, 0];
        let every_label =
            |request: &Request| format!("api a1 acme {} api {}", request.pod, request.user);
        let of_u1 = |group: &[&Request]| {
            count(group).filter(|_| group[0].user == "u1").map(|count| count / 60.0)
        };
        let bytes = |group: &[&Request]| {
            Some(group.iter().map(|request| request.text().len() as f64).sum())
        };
        for (query, expected) in [
            (
                format!("rate({api} | user=`u1` [1m])"),
                expected_matrix(&requests, minute, every_label, of_u1),
            ),
            (
                format!("sum(bytes_over_time({api} | drop __error__ [1m])) by (user, level)"),
                expected_matrix(&requests, minute, |request| request.user.clone(), bytes),
            ),
            (
                format!("100 * sum(rate({api} |~ `status=5..` [1m])) / sum(rate({api} [1m]))"),
                expected_matrix(&requests, minute, whole, |group| {
                    Some(100.0 * failures(group)? / count(group)?)
                }),
            ),
        ] {
            assert_eq!(f.matrix(&query, 60).await, expected, "{query}");
        }
    }

    let shape = [90, 60, 0];
    let took = |group: &[&Request]| {
        group.iter().map(|request| request.took_ms as f64 / 1e3).collect::<Vec<_>>()
    };
    let slowest = |group: &[&Request]| took(group).into_iter().reduce(f64::max);
    let unwrapped = "{app=`api`} | logfmt | unwrap duration(took) [90s]";
    for (query, expected) in [
        (format!("avg_over_time({unwrapped}) by (pod)"), expected_matrix(&requests, shape, by_pod, |group| Some(took(group).iter().sum::<f64>() / count(group)?))),
        (format!("max(quantile_over_time(1, {unwrapped}) by (pod))"), expected_matrix(&requests, shape, whole, slowest)),
        (format!("max(max_over_time({unwrapped})) > 0.099"), expected_matrix(&requests, shape, whole, |group| slowest(group).filter(|took| *took > 0.099))),
        (
            "topk(1, sum by (status) (count_over_time({app=`api`} | logfmt | status < 300 or second > 0 [90s])))".to_owned(),
            expected_matrix(&requests, shape, |request| request.status.to_string(), |group| count(group).filter(|_| group[0].status == 200)),
        ),
    ] {
        assert_eq!(f.matrix(&query, 60).await, expected, "{query}");
    }
    let gap = BTreeMap::from([(360, 1.0), (420, 1.0), (480, 1.0)]);
    assert_eq!(
        f.matrix("absent_over_time({app=`api`}[1m])", 60).await,
        Matrix::from([("api".to_owned(), gap)])
    );
    assert_eq!(f.matrix("sum(rate({app=`none`}[1m])) or vector(0)", 60).await[""].len(), 21);

    let instant =
        async |query| f.loki("query", &[("query", query), ("time", &f.at(30).to_string())]).await;
    let time = (f.at(30) / SECOND) as f64;
    let sorted =
        instant("sort_desc(sum by (pod) (count_over_time({app=`api`}[33s])))").await.json();
    let expected = json!([{"metric": {"pod": "p0"}, "value": [time, "6"]}, {"metric": {"pod": "p1"}, "value": [time, "5"]}]);
    assert_eq!(sorted["data"]["result"], expected);
    let joined = "label_replace(sum by (on) (rate({app=`api`}[1m])), `by`, `x`, `on`, ``) * on () group_left sum(vector(60))";
    assert_eq!(
        instant(joined).await.json()["data"]["result"],
        json!([{"metric": {"by": "x"}, "value": [time, "11"]}])
    );
    assert_eq!(instant("2 ^ 3 - -1").await.json()["data"]["result"], json!([time, "9"]));
    let failed = instant("sum by (x) (rate({app=`api`} | json [1m]))").await;
    assert!(failed.status == 400 && failed.text.contains("JSONParserErr"), "{failed:?}");
}

#[tokio::test]
async fn log_queries_and_the_index_routes_describe_the_lines_that_were_sent() {
    let (f, requests) = requests().await;
    let texts_of = |keep: fn(&Request) -> bool| {
        requests.iter().filter(|request| keep(request)).map(Request::text).collect::<Vec<_>>()
    };
    let slow = texts_of(|request| request.took_ms > 90 && request.pod == "p1");
    let all = texts_of(|_| true);
    let query = "{app=`api`, pod!~`p0|x`} | logfmt | took > 90ms";
    assert_eq!(f.lines(query, &[]).await, slow);
    assert_eq!(f.lines(query, &[("limit", "4")]).await, slow[slow.len() - 4..]);
    assert_eq!(f.lines(query, &[("limit", "4"), ("direction", "FORWARD")]).await, slow[..4]);
    assert_eq!(f.lines("{pod=~`p.`}", &[("limit", "150")]).await, all[all.len() - 150..]);
    assert_eq!(
        f.lines("{pod=~`p.`}", &[("limit", "150"), ("direction", "forward")]).await,
        all[..150]
    );
    assert_eq!(
        f.lines("{app=`api`} | user=`u2`, pod=`p0`, cluster=`a1`", &[]).await,
        texts_of(|request| request.user == "u2" && request.pod == "p0")
    );
    let [start, end] = [3, 30].map(|second| f.at(second).to_string());
    assert_eq!(f.lines("{app=`api`}", &[("start", &start), ("end", &end)]).await, all[1..10]);
    let thinned = f
        .lines(
            "{app=`api`}",
            &[("start", &start), ("end", &end), ("interval", "10s"), ("direction", "forward")],
        )
        .await;
    assert_eq!(thinned, [1, 5, 9].map(|n| all[n].clone()));

    let form = [
        ("query", "{app=`api`} | logfmt status | line_format `{{.user}}:{{.status}}`"),
        ("end", &start),
    ];
    let request = || f.acme.request(Method::POST, "/loki/api/v1/query_range").form(&form);
    let time = f.at(0).to_string();
    let merged = json!({"app": "api", "cluster": "a1", "customer": "acme", "pod": "p0", "service_name": "api", "status": "500", "user": "u0"});
    assert_eq!(
        Reply::of(request()).await.json()["data"]["result"],
        json!([{"stream": merged, "values": [[time, "u0:500"]]}])
    );
    let categorized =
        Reply::of(request().header("X-Loki-Response-Encoding-Flags", "categorize-labels")).await;
    assert!(categorized.text.starts_with(r#"{"status":"success","data":{"resultType":"streams","encodingFlags":["categorize-labels"],"result""#));
    let stream = json!({"app": "api", "cluster": "a1", "customer": "acme", "pod": "p0", "service_name": "api"});
    let value = json!([time, "u0:500", {"structuredMetadata": {"user": "u0"}, "parsed": {"status": "500"}}]);
    assert_eq!(
        categorized.json()["data"]["result"],
        json!([{"stream": stream, "values": [value]}])
    );

    let get = async |route, query| f.loki(route, &[("query", query)]).await.json();
    assert_eq!(
        get("labels", "").await["data"],
        json!(["app", "cluster", "customer", "pod", "service_name"])
    );
    assert_eq!(
        get("labels", "{app=`worker`}").await["data"],
        json!(["app", "cluster", "customer", "service_name"])
    );
    assert_eq!(get("label/app/values", "").await["data"], json!(["api", "worker"]));
    assert_eq!(get("label/customer/values", "").await["data"], json!(["acme"]));
    assert_eq!(
        f.server.api.get("/loki/api/v1/label/customer/values").await["data"],
        json!(["acme", "beta"])
    );
    let series = f
        .loki(
            "series",
            &[("match[]", "{pod=`p0`}"), ("match[]", "{pod=~`.0`}"), ("match[]", "{cluster=`b1`}")],
        )
        .await;
    assert_eq!(series.json()["data"], json!([stream]));
    let bytes: usize = all.iter().map(String::len).sum();
    assert_eq!(
        get("index/stats", "{app=`api`}").await,
        json!({"streams": 2, "chunks": 2, "entries": all.len(), "bytes": bytes})
    );
    let volume = get("index/volume", "{app=~`.+`}").await;
    let sizes: Vec<_> = array(&volume["data"]["result"])
        .iter()
        .map(|found| json!([found["metric"], found["value"][1]]))
        .collect();
    assert_eq!(
        sizes,
        [json!([{"app": "api"}, bytes.to_string()]), json!([{"app": "worker"}, "38"])]
    );
    let params = [
        ("query", "{app=~`.+`}"),
        ("targetLabels", "pod"),
        ("aggregateBy", "labels"),
        ("step", "5m"),
    ];
    let stepped = f.loki("index/volume_range", &params).await.json()["data"]["result"].take();
    let total: usize = array(&stepped[0]["values"])
        .iter()
        .map(|point| point[1].as_str().unwrap().parse::<usize>().unwrap())
        .sum();
    assert_eq!(
        (array(&stepped).len(), &stepped[0]["metric"], total),
        (1, &json!({"pod": ""}), bytes)
    );
    assert_eq!(
        get("detected_labels", "{app=`api`}").await["detectedLabels"][3],
        json!({"label": "pod", "cardinality": 2})
    );
    let expected = json!([
        {"label": "job_name", "type": "string", "cardinality": 1, "parsers": ["json"], "jsonPath": ["job", "name"]},
        {"label": "loss", "type": "float", "cardinality": 1, "parsers": ["json"], "jsonPath": ["loss"]},
    ]);
    assert_eq!(get("detected_fields", "{app=`worker`}").await["fields"], expected);
    assert_eq!(
        get("detected_field/status/values", "{app=`api`}").await["values"],
        json!(["200", "500"])
    );
    assert_eq!(
        get("detected_field/user/values", "{app=`api`}").await["values"],
        json!(["u0", "u1", "u2"])
    );
}

#[tokio::test]
async fn a_line_filter_finds_the_same_lines_in_clickhouse_as_in_the_pipeline() {
    let f = Fixture::start().await;
    let texts = [
        "NCCL WARN Timeout(ms)=1800 on rank 7",
        "nccl warn\ntimeout",
        "prefixTimeoutsuffix 100% a_b",
        "abcd",
        "abcdé éTimeouté ٣",
        "lin\u{212a}ed di\u{17f}kette",
        r#"{"code":12} back\slash"#,
    ];
    f.store(&texts.iter().zip(0..).map(|(text, n)| line("x", f.at(n), text)).collect::<Vec<_>>())
        .await;
    for (filter, expected) in [
        ("|= `Timeout`", &[0, 2, 4][..]),
        ("|= `imeou`", &[0, 1, 2, 4]),
        ("|= `CL WARN Timeout(m`", &[0]),
        ("|= ` Timeout `", &[]),
        ("|= `é éTimeouté `", &[4]),
        ("|= `0% a_b` or `k\\s`", &[2, 6]),
        ("!= `Timeout` or `abcd`", &[1, 5, 6]),
        ("|= ``", &[0, 1, 2, 3, 4, 5, 6]),
        ("!= ``", &[]),
        ("|~ `(?i)nccl.*timeout`", &[0]),
        ("|~ `(?is)nccl.*timeout`", &[0, 1]),
        ("|~ `(?i)linked diskette|rank.7`", &[0, 5]),
        ("|~ `abcdé?`", &[3, 4]),
        ("|~ `suffixx*|`", &[0, 1, 2, 3, 4, 5, 6]),
        (r"!~ `\d`", &[1, 3, 4, 5]),
        (r"|~ `\bTimeout\b`", &[0, 4]),
        (r#"|~ `^{"code":\d{2}}`"#, &[6]),
        ("|~ `warn$`", &[]),
    ] {
        let expected: Vec<_> = expected.iter().map(|n: &usize| texts[*n]).collect();
        for stage in ["", NO_PUSHDOWN] {
            assert_eq!(
                f.lines(&format!("{{app=`x`}} {stage} {filter}"), &[]).await,
                expected,
                "{stage} {filter}"
            );
        }
    }
}
