use harness::{Server, eventually};
use model::time::{self, DAY_MS, HOUR_MS, MINUTE_MS, now_ms};
use reports::Period;
use reqwest::Method;
use serde_json::{Value, json};
use simulator::{Batch, Change, Cluster, ClusterPlan, Exporters, Fault, JobKind, JobPlan};

use super::ship;

const SHIPPED_METRICS: [&str; 3] =
    ["DCGM_FI_DEV_GPU_UTIL", "kube_node_status_capacity", "node_boot_time_seconds"];

/// Two nodes of 8 GPUs, by day. A job works on both for ten days, a notebook idles on one for three, and a GPU of
/// the other falls off the bus for six hours.
fn simulate(start_ms: i64, days: i64) -> Vec<Batch> {
    let at = |day: i64, hour: i64| start_ms + day * DAY_MS + hour * HOUR_MS;
    let plan =
        ClusterPlan::new("acme-1", 2, 1, start_ms + MINUTE_MS / 2).scraped_every(2 * MINUTE_MS);
    let exporters = Exporters { dcgm_health: false, ..Exporters::ALL };
    let mut cluster = Cluster::new(ClusterPlan { exporters, ..plan });
    let never_ms = 99 * DAY_MS;
    let training = JobPlan::new(JobKind::PyTorchJob, "team", "train", 0..2);
    let notebook = JobPlan::new(JobKind::StatefulSet, "team", "notebook", 0..1);
    for (time_ms, change) in [
        (
            at(1, 0),
            Change::StartJob(JobPlan { startup_ms: 0, checkpoint_every_ms: never_ms, ..training }),
        ),
        (at(11, 0), Change::FinishJob("train".into())),
        (at(12, 0), Change::StartJob(JobPlan { startup_ms: never_ms, ..notebook })),
        (at(15, 0), Change::FinishJob("notebook".into())),
        (at(17, 21), Change::Fault(1, Fault::Xid { gpu: 2, code: 79 })),
        (at(18, 3), Change::Repair(1)),
    ] {
        cluster.schedule(time_ms, change);
    }
    let day = |day| {
        let mut batch = cluster.advance(at(day + 1, 0));
        batch.series.retain(|series| SHIPPED_METRICS.contains(&series.labels.name()));
        batch
    };
    (0..days).map(day).collect()
}

#[track_caller]
fn assert_hours(figure: &Value, expected: f64) {
    assert!((figure.as_f64().unwrap() - expected).abs() < 0.011, "{figure} is not {expected}");
}

#[tokio::test]
async fn a_months_report_matches_the_script_takes_in_late_data_and_outlives_the_telemetry() {
    let empty_url = embedded_clickhouse::testing::database_url();
    let server = Server::builder().args(["--stall-check-seconds=0"]).start().await;
    server.register("acme-1", "acme", "127.0.0.1").await;
    server
        .api
        .patch(
            "/api/customers/acme",
            json!({"retention": {"metrics": 90, "logs": 90, "events": 90}}),
        )
        .await;
    let month_of = |time_ms| Period::new(None, None, None, time_ms).unwrap();
    let period = month_of(month_of(now_ms()).times_ms().start - 1);
    let (start_ms, length) = (period.times_ms().start, period.days().len());
    let month = time::format(start_ms)[..7].to_owned();
    let mut days = simulate(start_ms, length as i64);
    let late = days.remove(22);
    for day in &days {
        ship(&server, "acme-1", day).await;
    }
    server.catch_up().await;

    let list = "/api/incidents?node=acme-1-gpu-001&severity=critical&state=resolved&kind=xid";
    let incident = eventually("the repair", async || server.api.items(list).await.pop()).await;
    let (midnight_ms, hour) = (start_ms + 18 * DAY_MS, HOUR_MS as f64);
    let [fault_ms, back_ms] = ["began_at", "ended_at"]
        .map(|name| time::parse(incident["episodes"][0][name].as_str().unwrap()).unwrap());
    // Triage knows the script's times only to a scrape, and the reboot takes three minutes.
    assert!((fault_ms - (midnight_ms - 3 * HOUR_MS)).abs() <= 2 * MINUTE_MS, "{incident}");
    assert!((0..10 * MINUTE_MS).contains(&(back_ms - (midnight_ms + 3 * HOUR_MS))), "{incident}");
    let down_ms = back_ms - fault_ms;

    let path = format!("/api/customers/acme/report?month={month}");
    let (all, lost) = (16.0 * 24.0 * length as f64, 8.0 * down_ms as f64 / hour);
    let check = |report: &Value, unknown: f64| {
        let total = &report["total"];
        for (figure, expected) in [
            ("total", all),
            ("unknown", unknown),
            ("unavailable", lost),
            ("available", all - unknown - lost),
            ("allocated", 16.0 * 240.0 + 8.0 * 72.0),
            ("allocated_idle", 8.0 * 72.0),
        ] {
            assert_hours(&total["gpu_hours"][figure], expected);
        }
        assert_hours(&total["lost_gpu_hours_by_blame"]["hardware"], lost);
        assert!(
            (total["availability"].as_f64().unwrap() - (1.0 - lost / (all - unknown))).abs() < 1e-6
        );
        assert_eq!(total["incidents_by_blame"]["hardware"], 1);
        assert_eq!(total["time_to_repair"]["median_seconds"], (down_ms as f64 / 1e3).round());
        assert_hours(
            &report["days"][format!("{month}-18")]["gpu_hours"]["unavailable"],
            8.0 * (midnight_ms - fault_ms) as f64 / hour,
        );
    };
    check(&server.api.get(&path).await, 16.0 * 24.0);

    ship(&server, "acme-1", &late).await;
    let customer = server.api_of("acme").await;
    let counted = |report: &Value| report["total"]["gpu_hours"]["unknown"] == 0.0;
    let report =
        eventually("the late day", async || Some(customer.get(&path).await).filter(counted)).await;
    check(&report, 0.0);
    assert_eq!(report["clusters"], server.api.get(&path).await["clusters"]);

    let usage = eventually("usage", async || {
        let report = server.api.get("/api/customers/acme/report").await;
        let sent: usize = days.iter().chain([&late]).map(Batch::samples).sum();
        Some(report["total"]["usage"].clone()).filter(|usage| usage["samples"] == sent)
    });
    assert_eq!(usage.await["log_records"], days.iter().map(|day| day.logs.len()).sum::<usize>());

    let csv = customer.get_with(&path, &[("format", "csv")]).await.text;
    assert!(csv.contains(&format!("acme,,{month},gpu_hours,allocated_idle,576\n")), "{csv}");
    let page = customer.get_with(&path, &[("format", "html")]).await.text;
    assert!(page.contains("<td>All clusters</td>") && page.contains("<td>576.00</td>"), "{page}");

    let range =
        customer.get(&format!("/api/customers/acme/report?from={month}-13&to={month}-14")).await;
    assert_eq!(
        range["jobs"],
        json!([{"cluster": "acme-1", "name": "team/notebook", "allocated_gpu_hours": 384.0, "idle_gpu_hours": 384.0}])
    );

    let (id, ended_at) = (incident["id"].to_string(), time::format(fault_ms + HOUR_MS));
    server.cli(&[
        "incident",
        "correct",
        &id,
        "--ended",
        &ended_at,
        "--reason",
        "It was drained early",
    ]);
    let corrected = customer.get(&path).await;
    assert_hours(&corrected["total"]["gpu_hours"]["unavailable"], 8.0);
    assert_eq!(corrected["incidents"][0]["correction"]["reason"], "It was drained early");
    assert!(server.cli(&["audit"]).contains("incident.correct"));
    let correction = format!("/api/incidents/{id}/correction");
    assert_eq!(customer.call(Method::DELETE, &correction, None).await.status, 403);
    assert_eq!(server.api.call(Method::DELETE, &correction, None).await.status, 200);
    check(&customer.get(&path).await, 0.0);

    // An empty telemetry store is what expiry leaves.
    telemetry_store::Store::connect(&empty_url).unwrap().migrate().await.unwrap();
    let output = server
        .command()
        .env("FLEETWATCH_CLICKHOUSE_URL", empty_url)
        .args(["report", "acme", "--format=json", "--month", &month])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    check(&serde_json::from_slice(&output.stdout).unwrap(), 0.0);
}
