//! Special characters, and the limits.

use harness::until;

use super::clients::tail;
use super::*;

const SPECIAL_CHARACTERS: [&str; 9] = [
    "it's",
    "') OR true OR ('",
    r"back\ \' \N \",
    "{p0:String} ? ?fields",
    "100% _ -- /* ;",
    "`tick` \"quote\"",
    "tab\t return\r break\n nul\0 end",
    "<script>é💥</script>",
    "a&b=c+d#e",
];

#[tokio::test]
async fn special_characters_in_any_parameter_find_exactly_themselves() {
    let f = Fixture::start().await;
    let as_line = |(text, n): (&&str, i64)| Line {
        metadata: json!({"note": text}),
        ..line(text, f.at(n), text)
    };
    let lines: Vec<_> = SPECIAL_CHARACTERS.iter().zip(0..).map(as_line).collect();
    f.push_from("127.0.0.2", &lines).await;
    f.store(&lines).await;
    for text in SPECIAL_CHARACTERS {
        let (quoted, regex) = (json!(text), json!(format!(r"\Q{text}\E")));
        for query in [
            format!("{{app={quoted}}} |= {quoted}"),
            format!("{{app=~{regex}}} |~ {regex}"),
            format!("{{}} | note={quoted}"),
            format!("{{}} |= {quoted}"),
        ] {
            assert_eq!(f.lines(&query, &[]).await, [text], "{query}");
        }
        let query = format!(
            "label_replace(sum by (note) (count_over_time({{}} |= {quoted} [1h])), `copy`, {quoted}, ``, ``)"
        );
        let counted = f.loki("query", &[("query", &query)]).await.json()["data"]["result"].take();
        assert_eq!(
            (&counted[0]["metric"], &counted[0]["value"][1]),
            (&json!({"note": text, "copy": text}), &json!("1"))
        );
        assert_eq!(
            f.loki("label/app/values", &[("query", &format!("{{app={quoted}}}"))]).await.json()["data"],
            json!([text])
        );
        let listed = f.acme.get_with("/api/logs", &[("contains", text)]).await.json();
        assert_eq!((array(&listed["items"]).len(), &listed["items"][0]["body"]), (1, &quoted));

        let filters =
            ["contains", "namespace", "node", "type", "reason", "object_kind", "object_name"]
                .map(|name| (name, text));
        assert_eq!(f.acme.get_with("/api/events", &filters).await.json()["items"], json!([]));
        let name: String = text.bytes().map(|byte| format!("%{byte:02X}")).collect();
        assert_eq!(f.loki(&format!("label/{name}/values"), &[]).await.json()["data"], json!([]));
        assert_eq!(
            f.loki(&format!("detected_field/{name}/values"), &[("query", "{}")]).await.json()["values"],
            json!([])
        );
        assert_eq!(
            f.loki("index/volume", &[("query", "{}"), ("targetLabels", text)]).await.json()["data"]
                ["result"],
            json!([])
        );
        for name in ["query", "start", "end", "since", "limit", "direction", "interval"] {
            assert_eq!(
                f.loki("query_range", &[(name, text), ("query", "{}")]).await.status,
                400,
                "{name}={text}"
            );
        }
    }
}

#[tokio::test]
async fn a_query_past_a_limit_is_refused_with_the_cause() {
    let limits =
        ["--query-max-series=5", "--query-max-samples=300", "--query-concurrency-per-customer=1"];
    let f = Fixture::on(Server::builder().args(limits).start().await).await;
    let mut lines: Vec<_> = (0..400).map(|n| line("busy", f.at(n), format!("n={n}"))).collect();
    lines.extend((0..6).map(|n| line(&format!("app{n}"), f.at(n), "x")));
    f.store(&lines).await;
    let long = format!("{{}} |= `{}`", "é".repeat(26_000));
    let nested = format!("{}1{}", "(".repeat(9_000), ")".repeat(9_000));
    for (route, query, more, status, cause) in [
        ("query", "count_over_time({}[1h])", ("", ""), 422, "more than 5 series"),
        ("query", "sum(rate({} | logfmt | n > 0 [1h]))", ("", ""), 422, "more than 300 samples"),
        ("series", "", ("match[]", "{}"), 422, "more than 5 series"),
        ("query_range", "{}", ("limit", "100001"), 400, "up to 100000"),
        ("query_range", "rate({}[1m])", ("step", "1ms"), 400, "the limit is 11000"),
        ("query_range", "{} |~ `a{2000}`", ("", ""), 400, "more than 1000 times"),
        (
            "query_range",
            "{} | sample 3",
            ("", ""),
            400,
            "the pipeline stage sample is not supported",
        ),
        ("query_range", "{}", ("start", "9999999999"), 400, "is after the end"),
        ("query_range", &long, ("", ""), 400, "shorten them"),
        ("query", &nested, ("", ""), 400, "levels of nesting"),
        ("query", "{}", ("", ""), 400, "use query_range"),
    ] {
        let request = f.acme.request(reqwest::Method::POST, &format!("/loki/api/v1/{route}"));
        let reply = Reply::of(request.form(&[("query", query), more])).await;
        assert!(reply.status == status && reply.text.contains(cause), "{query:.60}: {reply:?}");
    }
    // ClickHouse counts these lines, so they are no burden here.
    let counted = f.loki("query", &[("query", "sum(count_over_time({} |= `n=` [1h]))")]).await;
    assert_eq!(counted.json()["data"]["result"][0]["value"][1], "400");

    // A customer's own limit replaces the server's, for that customer alone.
    let all_streams = async |api: &ApiClient| api.get_with("/loki/api/v1/series", &[]).await;
    let set = |name, value| f.server.cli(&["customer", "set-query-limit", "acme", name, value]);
    assert!(set("max_series", "7").lines().last().unwrap().contains(" 7 "));
    until("the higher limit", async || all_streams(&f.acme).await.status == 200).await;
    let staff = all_streams(&f.server.api).await;
    assert!(staff.text.contains("more than 5 series"), "{staff:?}");
    let patch = |limits| Some(json!({"query_limits": limits}));
    let change = async |limits| {
        f.server.api.call(reqwest::Method::PATCH, "/api/customers/acme", patch(limits)).await.status
    };
    assert_eq!(change(json!({"max_series": 0})).await, 400);
    assert_eq!(change(json!({"max_series": 2, "concurrency": 2})).await, 200);
    until("the lower limit", async || {
        all_streams(&f.acme).await.text.contains("more than 2 series")
    })
    .await;
    let error = f.server.cli_error(&["customer", "set-query-limit", "acme", "max_bytes", "1GB"]);
    assert!(error.contains("use a whole number"), "{error}");

    let params = [("query", "{app=`none`}")];
    let mut open = Vec::new();
    for _ in 0..8 {
        open.push(tail(&f.acme, &params).await.unwrap());
    }
    assert!(tail(&f.acme, &params).await.unwrap_err().to_string().contains("429"));
    tail(&f.server.api_of("beta").await, &params).await.unwrap();
    open.pop();
    until("a closed tail to free its slot", async || tail(&f.acme, &params).await.is_ok()).await;
}
