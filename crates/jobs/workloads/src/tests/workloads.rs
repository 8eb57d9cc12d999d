use model::time::{HOUR_MS, MINUTE_MS};
use simulator::{Change, Cluster, ClusterPlan, Exporters, JobKind, JobPlan, series};

use super::*;

/// One job of each kind, on two nodes each.
fn every_kind(
    exporters: Exporters,
    keep: impl Fn(&str) -> bool,
) -> Vec<(String, String, Source, usize)> {
    let start_ms = NOW_MS - MINUTE_MS;
    let mut cluster =
        Cluster::new(ClusterPlan { exporters, ..ClusterPlan::new("a", 18, 1, start_ms) });
    for (index, kind) in JobKind::ALL.into_iter().enumerate() {
        let plan = JobPlan::new(kind, "ml", &format!("{index}x"), 2 * index..2 * index + 2);
        cluster.schedule(start_ms, Change::StartJob(plan));
    }
    let mut series = cluster.advance(NOW_MS).series;
    series.retain(|one| keep(one.labels.name()));
    all_workloads(&series)
        .into_iter()
        .map(|one| (one.job.name, one.job.kind, one.source, one.gpus))
        .collect()
}

#[test]
fn pods_group_into_jobs_of_every_kind_with_or_without_their_labels() {
    let mut kinds = [
        "Job",
        "Deployment",
        "StatefulSet",
        "MPIJob",
        "PyTorchJob",
        "RayCluster",
        "VolcanoJob",
        "JobSet",
        "InferenceService",
    ];
    let expected = |kinds: [&str; 9]| {
        let job = |(index, kind): (usize, &str)| {
            (format!("{index}x"), kind.to_owned(), Source::KubeStateMetrics, 16)
        };
        kinds.into_iter().enumerate().map(job).collect::<Vec<_>>()
    };
    assert_eq!(every_kind(Exporters::ALL, |_| true), expected(kinds));
    // Volcano's own kind is also called Job.
    kinds[6] = "Job";
    assert_eq!(every_kind(Exporters::ALL, |name| name != "kube_pod_labels"), expected(kinds));
}

#[test]
fn without_kube_state_metrics_jobs_come_from_gpu_labels_and_say_so() {
    let jobs = every_kind(Exporters { kube_state: false, ..Exporters::ALL }, |_| true);
    assert_eq!(jobs.len(), 9);
    for (index, (name, kind, source, gpus)) in jobs.into_iter().enumerate() {
        assert!(name.starts_with(&format!("{index}x")), "{name}");
        assert_eq!((&*kind, source, gpus), ("Unknown", Source::GpuLabels, 16));
    }
}

#[test]
fn a_restarted_job_keeps_its_past_pods_and_counts_only_its_latest_run() {
    let start_ms = NOW_MS - HOUR_MS;
    let mut cluster = Cluster::new(ClusterPlan::new("a", 3, 1, start_ms).scraped_every(MINUTE_MS));
    let plan = |nodes| Change::StartJob(JobPlan::new(JobKind::PyTorchJob, "ml", "gpt", nodes));
    cluster.schedule(start_ms, plan(0..2));
    cluster.schedule(start_ms + 30 * MINUTE_MS, plan(1..3));
    let job = all_workloads(&cluster.advance(NOW_MS).series).remove(0);
    assert_eq!(
        (job.phase, job.gpus, job.started_at.0),
        (Phase::Running, 16, start_ms + 30 * MINUTE_MS)
    );
    assert_eq!(job.nodes, ["a-gpu-001", "a-gpu-002"]);
    let stays: Vec<_> = job
        .pods
        .iter()
        .map(|pod| (&pod.node[6..], (pod.to.0 - pod.from.0 + 500) / MINUTE_MS))
        .collect();
    assert_eq!(stays, [("000", 30), ("001", 30), ("001", 30), ("002", 30)]);
    assert_eq!(job.pods[0].gpu_uuids["3"], cluster.gpu_uuid(0, 3));
}

#[test]
fn a_job_is_found_by_an_owner_a_pod_or_the_prefix_of_pods_with_no_owner() {
    let point = [(NOW_MS, 1.0)];
    let owned = |metric, object, kind, name| {
        series(
            metric,
            &[("namespace", "ml"), object, ("owner_kind", kind), ("owner_name", name)],
            &point,
        )
    };
    let on_gpu = |pod, node| {
        series(
            "DCGM_FI_DEV_GPU_UTIL",
            &[("namespace", "ml"), ("pod", pod), ("Hostname", node), ("gpu", "0")],
            &point,
        )
    };
    let all = all_workloads(&[
        on_gpu("set-a-0-0-x2k9p", "n0"),
        owned("kube_pod_owner", ("pod", "set-a-0-0-x2k9p"), "Job", "set-a-0"),
        owned("kube_job_owner", ("job_name", "set-a-0"), "JobSet", "set"),
        on_gpu("run-7-alpha", "n1"),
        on_gpu("run-7-bravo", "n2"),
        on_gpu("dcgm-exporter-abcde", "n3"),
    ]);
    let find =
        |namespace, name| Workload::find(&all, namespace, name).map(|job| (job.job.name, job.gpus));
    for name in ["set", "set-a-0", "set-a-0-0-x2k9p"] {
        assert_eq!(find("ml", name), Some(("set".into(), 1)));
    }
    assert_eq!(find("ml", "run-7"), Some(("run-7".into(), 2)));
    assert_eq!(
        [find("other", "set"), find("ml", "ru"), find("ml", "dcgm-exporter")],
        [None, None, None]
    );
}

#[test]
fn a_limit_counts_as_its_share_of_a_card() {
    let point = |value: f64| [(NOW_MS, value)];
    // The resource, the cards that report, the capacity, what is allocatable, the limit and its share.
    for (resource, cards, capacity, allocatable, limit, expected) in [
        ("nvidia_com_gpu", 8, 8.0, 8.0, 2.0, 2.0),
        ("nvidia_com_gpu", 0, 8.0, 8.0, 2.0, 2.0),
        ("nvidia_com_gpu", 4, 8.0, 4.0, 2.0, 2.0),
        ("nvidia_com_gpu", 2, 8.0, 8.0, 1.0, 0.25),
        ("nvidia_com_gpu_shared", 1, 4.0, 4.0, 2.0, 0.5),
        ("aliyun_com_gpu_mem", 1, 31.0, 31.0, 10.0, 0.3226),
        ("aliyun_com_gpu_mem", 0, 31.0, 31.0, 10.0, 0.0),
        ("nvidia_com_mig_1g_20gb", 1, 4.0, 4.0, 1.0, 0.25),
        ("nvidia_com_mig_3g_40gb", 0, 2.0, 2.0, 1.0, 0.5),
    ] {
        let pod = [("namespace", "ml"), ("pod", "p"), ("node", "n"), ("resource", resource)];
        let pods = [
            series("kube_pod_info", &pod[..3], &point(1.0)),
            series("kube_pod_container_resource_limits", &pod, &point(limit)),
        ];
        let capacities = [
            series(CAPACITY_METRICS[0], &pod[2..], &point(capacity)),
            series(CAPACITY_METRICS[1], &pod[2..], &point(allocatable)),
        ];
        let card = |gpu: u32| {
            let gpu = gpu.to_string();
            let labels = [("node", "n"), ("gpu", gpu.as_str()), ("modelName", "A100-SXM4-80GB")];
            series("DCGM_FI_DEV_POWER_USAGE", &labels, &point(1.0)).labels
        };
        let labels: Vec<_> = (0..cards).map(card).collect();
        let shares = GpuShares::learn(&capacities, &labels, &NodeNames::learn(&pods));
        assert_eq!(shares.allocated(&all_workloads(&pods)[0]), expected, "{resource} of {cards}");
    }
}
