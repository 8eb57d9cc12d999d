use harness::{Server, eventually, until};
use model::time::{self, MINUTE_MS, now_ms};
use serde_json::json;
use simulator::{Change, Cluster, ClusterPlan, Fault, JobKind, JobPlan, Scenario};

use super::ship;

#[tokio::test]
async fn each_story_of_a_32_node_job_gets_its_verdict_first_node_and_start() {
    let server = Server::builder().args(["--stall-check-seconds=0"]).start().await;
    let read = [
        &::workloads::NAMING_METRICS[..],
        &::workloads::OWNER_METRICS,
        &::workloads::placement_metrics(),
    ]
    .concat();
    let read: Vec<_> = ::workloads::signal_metrics().into_iter().chain(read).collect();
    // The four that have a culprit are told twice. `loadtest verdicts` tries many more seeds.
    let stories = Scenario::ALL.iter().chain(&Scenario::ALL[..4]).copied();
    // A story takes half a minute through the test broker, and the verdict's logic is the same in both modes.
    let most = if server.stores.is_some() { 2 } else { usize::MAX };
    for (seed, scenario) in (0..).zip(stories).take(most) {
        let (cluster, end_ms) = (format!("story-{seed}"), now_ms());
        let plan = ClusterPlan::new(&cluster, 32, seed, end_ms - 20 * MINUTE_MS);
        let mut story = scenario.play(plan.scraped_every(MINUTE_MS), end_ms);
        // The other metrics would only double the test's time.
        story.batch.series.retain(|series| read.contains(&series.labels.name()));
        server.register(&cluster, "acme", "127.0.0.1").await;
        ship(&server, &cluster, &story.batch).await;

        let (namespace, name) = (Scenario::NAMESPACE, Scenario::JOB);
        let path = format!(
            "/api/jobs/stall?cluster={cluster}&namespace={namespace}&name={name}&time={}",
            time::format(end_ms)
        );
        let stall = server.api.get(&path).await;
        assert_eq!(
            json!([stall["stalled"], stall["verdict"], stall["node"], stall["gpus"]]),
            json!([story.began_ms.is_some(), scenario.verdict(), story.culprit, 256]),
            "{scenario:?} with seed {seed}: {stall:#}"
        );
        if let Some(began_ms) = story.began_ms {
            let said_ms = time::parse(stall["began_at"].as_str().unwrap()).unwrap();
            assert!((said_ms - began_ms).abs() <= 3 * MINUTE_MS, "{scenario:?}: {stall:#}");
            assert!(stall["lost_gpu_hours"].as_f64().unwrap() > 5.0, "{scenario:?}: {stall:#}");
        }
    }
}

#[tokio::test]
async fn a_stall_raises_one_warning_until_the_job_ends_and_is_traced_back_past_the_usual_range() {
    let mut server = Server::builder().env("FLEETWATCH_STALL_CHECK_SECONDS", "0").start().await;
    server.register("acme-1", "acme", "127.0.0.1").await;
    let now_ms = now_ms();
    let ago = |minutes: i64| now_ms - minutes * MINUTE_MS;
    let mut cluster =
        Cluster::new(ClusterPlan::new("acme-1", 3, 1, ago(180)).scraped_every(MINUTE_MS));
    for (name, nodes) in [("stuck", 0..2), ("fine", 2..3)] {
        cluster.schedule(
            ago(180),
            Change::StartJob(JobPlan::new(JobKind::PyTorchJob, "team", name, nodes)),
        );
    }
    cluster.schedule(ago(150), Change::Fault(1, Fault::LinkDown { port: 2 }));
    cluster.schedule(ago(2), Change::FinishJob("stuck".into()));
    ship(&server, "acme-1", &cluster.advance(ago(3))).await;
    // Checks start only now, or they could judge a history that is half stored.
    server.process.stop().await;
    server.restart_with(&["--stall-check-seconds=1"]).await;

    let warnings = async |state: &str| {
        let alerts = server.api.items(&format!("/api/alerts?state={state}")).await;
        alerts
            .into_iter()
            .filter(|alert| alert["labels"]["alertname"] == "JobStalled")
            .collect::<Vec<_>>()
    };
    let labels =
        &eventually("the warning", async || warnings("firing").await.pop()).await["labels"];
    let node = cluster.node_name(1).to_owned();
    assert_eq!(
        json!(["severity", "customer", "job_name", "verdict", "node"].map(|name| &labels[name])),
        json!(["warning", "acme", "stuck", "fabric", node])
    );
    let stall = &server.api.items("/api/jobs/stalls?ongoing=true").await[0];
    let began_ms = time::parse(stall["began_at"].as_str().unwrap()).unwrap();
    assert!((began_ms - ago(150)).abs() <= 3 * MINUTE_MS, "{stall:#}");
    let lost = stall["lost_gpu_hours"].as_f64().unwrap();
    assert!((lost - 16.0 * 147.0 / 60.0).abs() < 1.5, "{stall:#}");

    let text = server.cli(&["job", "stall", "acme-1", "team/stuck-worker-0"]);
    assert!(
        text.contains(&format!("fabric on {node}")) && text.contains("operator: NotIn"),
        "{text}"
    );
    let same_time = format!(
        "/api/jobs/stall?cluster=acme-1&namespace=team&name=stuck&time={}",
        stall["time"].as_str().unwrap()
    );
    assert_eq!(server.api.get(&same_time).await["lost_gpu_hours"], stall["lost_gpu_hours"]);
    let earlier =
        server.cli(&["job", "stall", "acme-1", "team/stuck", "--time", &time::format(ago(160))]);
    assert!(earlier.starts_with("The job is working"), "{earlier}");

    ship(&server, "acme-1", &cluster.advance(ago(0))).await;
    until("the warning to end", async || warnings("resolved").await.len() == 1).await;
    assert!(warnings("firing").await.is_empty());
    let stalls = server.api.items("/api/jobs/stalls").await;
    assert!(stalls.len() == 1 && stalls[0]["ended_at"].is_string(), "{stalls:#?}");
    assert!(server.cli(&["job", "stalls"]).contains("team/stuck"));
    let month = &time::format(began_ms)[..7];
    let report = server.api.get(&format!("/api/customers/acme/report?month={month}")).await;
    assert_eq!(
        report["total"]["stalled_gpu_hours_by_verdict"],
        json!({"fabric": stalls[0]["lost_gpu_hours"]})
    );
}

#[tokio::test]
async fn the_watcher_raises_nothing_on_a_backlog_that_has_half_arrived() {
    let server = Server::builder().args(["--stall-check-seconds=4"]).start().await;
    server.register("acme-1", "acme", "127.0.0.1").await;
    let plan = ClusterPlan::new("acme-1", 4, 1, now_ms() - 20 * MINUTE_MS).scraped_every(MINUTE_MS);
    let story = Scenario::ThermalStraggler.play(plan, now_ms());
    // Without the clocks, a verdict names no straggler.
    let mut early = story.batch.clone();
    let late =
        early.series.extract_if(.., |series| series.labels.name().contains("CLOCK")).collect();
    ship(&server, "acme-1", &early).await;
    until("a first verdict", async || {
        server.own_metric("fleetwatch_stall_verdicts_total").await > 0.0
    })
    .await;
    ship(&server, "acme-1", &simulator::Batch { series: late, ..Default::default() }).await;

    let stall =
        eventually("the stall", async || server.api.items("/api/jobs/stalls").await.pop()).await;
    assert_eq!(
        (&stall["node"], &stall["stragglers"][0]["node"], &stall["missing"]),
        (&json!(story.culprit), &json!(story.culprit), &json!([]))
    );
    let alert = eventually("the warning", async || {
        server
            .api
            .items("/api/alerts")
            .await
            .into_iter()
            .find(|it| it["labels"]["alertname"] == "JobStalled")
    });
    assert_eq!(
        alert.await["annotations"]["summary"],
        "research/llm-pretrain is running slowly on 32 GPUs"
    );
}
