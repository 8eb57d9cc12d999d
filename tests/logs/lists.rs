//! `/api/logs` and `/api/events`.

use model::wire::Event;
use reqwest::Method;
use simulator::{LogLine, Shipper};

use super::*;

async fn all_pages(api: &ApiClient, path: &str) -> Vec<Value> {
    let (mut items, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = api.get(&format!("{path}{cursor}")).await;
        items.extend_from_slice(array(&page["items"]));
        let Some(next) = page["next"].as_str() else { return items };
        cursor = format!("&cursor={next}");
    }
}

fn column<'a>(items: &'a [Value], name: &str) -> Vec<&'a str> {
    items.iter().map(|item| item[name].as_str().unwrap()).collect()
}

#[tokio::test]
async fn logs_and_events_are_listed_newest_first_in_pages_and_once_each() {
    let f = Fixture::start().await;
    let shipper = Shipper::new(&f.server.ingest_url, "a1").unwrap();
    let ms = |second| f.at(second) / NS_PER_MS;
    // Ten lines share each time, so pages end among equals. The first is over an hour old.
    let mut lines = vec![LogLine::pod("n1", "train", "old", ms(-3_600), "step old")];
    lines.extend((0..50).map(|n| {
        LogLine::pod(
            "n1",
            "train",
            &format!("p{}", n % 3),
            ms(n / 10 * 200),
            &format!("step {n:02}"),
        )
    }));
    let event = |version: i64| Event {
        uid: "e1".into(),
        resource_version: version.to_string(),
        time_ns: f.at(version),
        r#type: "Warning".into(),
        reason: if version < 5 { "BackOff" } else { "Evicted" }.into(),
        message: format!("container \"x\" failed {version} times"),
        count: version as u64,
        namespace: "train".into(),
        object_kind: "Pod".into(),
        object_name: "p0".into(),
        ..Event::default()
    };
    let events: Vec<_> = (1..=5).map(event).collect();
    for _ in 0..3 {
        shipper.logs(&lines).await.unwrap().accepted().unwrap();
        shipper.events(&events).await.unwrap().accepted().unwrap();
        f.server.catch_up().await;
    }

    let items = all_pages(&f.acme, "/api/logs?limit=7").await;
    assert!(items.is_sorted_by_key(|item| std::cmp::Reverse(
        model::time::parse(item["time"].as_str().unwrap()).unwrap()
    )));
    let mut bodies = column(&items, "body");
    bodies.sort();
    assert_eq!(bodies, (0..50).map(|n| format!("step {n:02}")).collect::<Vec<_>>());
    let found = f.server.api.items("/api/logs?cluster=a1&contains=ep%2007").await;
    assert_eq!(found.len(), 1);
    assert_eq!(
        [&found[0]["customer"], &found[0]["cluster"], &found[0]["labels"]["k8s_pod_name"]],
        ["acme", "a1", "p1"]
    );
    assert_eq!(found[0]["time"], model::time::format(ms(0)));
    for (word, lines) in [("07", 1), ("STEP", 50), ("ste", 0)] {
        let found = f.acme.items(&format!("/api/logs?word={word}")).await;
        assert_eq!(found.len(), lines, "{word}");
    }
    let older = f
        .acme
        .items(&format!(
            "/api/logs?start={}&end={}",
            ms(-7_200) / 1_000,
            model::time::format(ms(0))
        ))
        .await;
    assert_eq!(column(&older, "body"), ["step old"]);
    let filtered =
        all_pages(&f.acme, "/api/logs?limit=2&query={k8s_pod_name=`p0`}|pattern`step <n>`|n>=40")
            .await;
    assert_eq!(filtered.len(), 3);

    let items = all_pages(&f.acme, "/api/events?cluster=a1&limit=2").await;
    assert_eq!(column(&items, "resource_version"), ["5", "4", "3", "2", "1"]);
    assert_eq!(
        [&items[0]["type"], &items[0]["reason"], &items[0]["object_name"]],
        ["Warning", "Evicted", "p0"]
    );
    assert_eq!(
        (&items[0]["count"], &items[0]["time"]),
        (&json!(5), &json!(model::time::format(ms(5))))
    );
    for (filter, count) in
        [("reason=BackOff&namespace=train", 4), ("contains=failed 2", 1), ("type=Normal", 0)]
    {
        assert_eq!(f.acme.items(&format!("/api/events?{filter}")).await.len(), count, "{filter}");
    }

    let query = r#"{cluster="a1", service_name="kubernetes-events", k8s_namespace_name="train"} | k8s_event_reason="Evicted""#;
    assert_eq!(
        f.lines(query, &[]).await,
        ["Warning Evicted Pod/p0: container \"x\" failed 5 times"]
    );
    let counted = f
        .loki("query", &[("query", r#"sum(count_over_time({customer="acme"} |= "BackOff" [1h]))"#)])
        .await;
    assert_eq!(counted.json()["data"]["result"][0]["value"][1], "4");

    let beta = f.server.api_of("beta").await;
    assert_eq!(
        beta.items("/api/logs?contains=step").await.len() + beta.items("/api/events").await.len(),
        0
    );
    for (path, status) in [
        ("/api/logs?cluster=b1", 404),
        ("/api/events?cursor=x", 400),
        ("/api/logs?start=noon", 400),
        ("/api/logs?word=two%20words", 400),
    ] {
        assert_eq!(f.acme.call(Method::GET, path, None).await.status, status, "{path}");
    }
}
