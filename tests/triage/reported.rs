//! The reported cases in the shared data, each run as its README says.

use std::process::Command;

use model::{Labels, Sample};
use reqwest::Method;

use super::*;

/// `5x3` is four fives, and `_x3` three missed scrapes. The last scrape is now.
fn read_series(text: &str, end_ms: i64) -> Vec<Series> {
    let parse = |line: &str| {
        let (name, rest) = line.split_once('{').unwrap();
        let (labels, values) = rest.rsplit_once("} ").unwrap();
        let labels = labels.split("\",").map(|pair| pair.split_once("=\"").unwrap());
        let labels = labels.map(|(name, value)| (name, value.trim_end_matches('"')));
        let values = values.split(' ').flat_map(|run| {
            let (value, repeats) = run.split_once('x').unwrap();
            let value = value.parse::<f64>().ok();
            std::iter::repeat_n(
                value,
                repeats.parse::<usize>().unwrap() + usize::from(value.is_some()),
            )
        });
        let newest_first = (0..).zip(values.rev());
        let mut samples: Vec<_> = newest_first
            .filter_map(|(step, value)| {
                Some(Sample { time_ms: end_ms - step * STEP_MS, value: value? })
            })
            .collect();
        samples.reverse();
        Series {
            labels: Labels::new(labels.chain([("__name__", name)])),
            samples,
            histograms: Vec::new(),
        }
    };
    text.lines().filter(|line| !line.starts_with('#')).map(parse).collect()
}

/// Whether the warnings and worse are just those that the case lists.
fn are_as_listed(incidents: &[Value], case: &Value) -> bool {
    let raised: Vec<_> =
        incidents.iter().filter(|incident| incident["severity"] != "info").collect();
    let fits = |listed: &Value, incident: &Value| {
        listed.as_object().unwrap().iter().all(|(field, value)| {
            value.as_array().map_or(*value == incident[field], |any| any.contains(&incident[field]))
        })
    };
    let listed = case["raises"].as_array().unwrap();
    raised.len() == listed.len()
        && listed.iter().all(|one| raised.iter().any(|incident| fits(one, incident)))
}

#[tokio::test]
async fn every_reported_case_gives_its_right_result() {
    let Some(dir) = harness::shared("data/reported") else { return };
    let server = Server::start().await;
    let fixture = Fixture { on_call: server.on_call().await, server };
    let cases = std::fs::read_to_string(dir.join("cases.jsonl")).unwrap();
    let mut sent = Vec::new();
    for (case, host) in
        cases.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).zip(1..)
    {
        let path = dir.join(case["file"].as_str().unwrap());
        let (text, name) = (std::fs::read_to_string(&path).unwrap(), path.to_str().unwrap());
        let id = path.file_stem().unwrap().to_str().unwrap().to_owned();
        match path.extension().unwrap().to_str().unwrap() {
            "log" => {
                let found = Command::new(fixture.server.command().get_program())
                    .args(["explain", "--json", name])
                    .output();
                let found: Value = serde_json::from_slice(&found.unwrap().stdout).unwrap();
                assert!(
                    are_as_listed(found["incidents"].as_array().unwrap(), &case),
                    "{id}: {found:#}"
                );
            }
            "series" => {
                let (shipper, mut series) =
                    (fixture.cluster(&id, "acme", host).await, read_series(&text, now_ms()));
                // What OpenTelemetry makes of a counter's name, which the gateway's own tests pin.
                for one in &mut series {
                    let name = one.labels.name().to_owned();
                    if case["via"] == "otlp" && text.contains(&format!("# TYPE {name} counter")) {
                        one.labels = one.labels.with("__name__", &format!("{name}_total"));
                    }
                }
                metrics(&shipper, &series).await;
                sent.push((id, case));
            }
            "yaml" => {
                assert!(fixture.server.cli(&["route", "apply", name]).contains("Placeholder"))
            }
            _ => {
                for url in text.lines() {
                    let has_up = async || {
                        let reply = fixture.server.api.call(Method::GET, url, None).await;
                        reply.json()["data"].to_string().contains("\"up\"")
                    };
                    harness::until(url, has_up).await;
                }
            }
        }
    }
    // One takes a minute, by which time any that must raise nothing would have.
    assert_eq!(sent.len(), 5);
    sent.sort_by_key(|(_, case)| case["slow"] != true);
    for (id, case) in sent {
        let query = format!("cluster={id}");
        harness::until(&id, async || are_as_listed(&fixture.incidents(&query).await, &case)).await;
    }
}
