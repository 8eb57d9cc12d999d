//! Jobs written out series by series, with other levels and labels than the simulator's: DCGM behind a
//! ServiceMonitor with no stale markers, and node-exporter known only by its address.

use model::time::MINUTE_MS;
use simulator::{Rng, series};

use super::*;

const NODES: usize = 6;
const CULPRIT: usize = 4;
const GAP: f64 = f64::NAN;

const UTILISATION: &str = "DCGM_FI_DEV_GPU_UTIL";
const POWER: &str = "DCGM_FI_DEV_POWER_USAGE";
const TENSOR: &str = "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE";
const CLOCK: &str = "DCGM_FI_DEV_SM_CLOCK";
const XID: &str = "DCGM_FI_DEV_XID_ERRORS";
const SENT: &str = "node_infiniband_port_data_transmitted_bytes_total";
const DOWNED: &str = "node_infiniband_link_downed_total";
const NFS_SECONDS: &str = "node_mountstats_nfs_operations_response_time_seconds_total";
const WRITTEN: &str = "node_mountstats_nfs_total_write_bytes_total";
const FAILED: &str = "kube_pod_status_phase";

/// Levels at work. A counter's is its rate.
const USUAL: [(&str, f64); 12] = [
    (UTILISATION, 93.0),
    (POWER, 350.0),
    (TENSOR, 0.4),
    (CLOCK, 1410.0),
    (XID, GAP),
    (SENT, 2e9),
    (DOWNED, 0.0),
    ("node_infiniband_state_id", 1.0),
    ("node_mountstats_nfs_operations_requests_total", 200.0),
    (NFS_SECONDS, 0.8),
    (WRITTEN, 1e6),
    (FAILED, 0.0),
];

/// An hour of a job. `level` takes a metric, whether it is the culprit's, and the minutes ago.
fn job(level: impl Fn(&str, bool, f64) -> Option<f64>) -> Stall {
    ask(&series_of_job(level), "ml", "gpt-7")
}

fn series_of_job(level: impl Fn(&str, bool, f64) -> Option<f64>) -> Vec<Series> {
    let (mut all, mut noise) = (Vec::new(), Rng::new(1, 1));
    for index in 0..NODES {
        let (node, pod, address) =
            (format!("n{index}"), format!("gpt-7-worker-{index}"), format!("10.0.0.{index}"));
        let (exporter, instance) =
            (format!("nvidia-dcgm-exporter-{index}"), format!("{address}:9100"));
        let times =
            || (0..120).map(|step| NOW_MS - 3_600_000 + step * 30_000 + index as i64 * 4_000);
        let ones: Vec<_> = times().map(|time| (time, 1.0)).collect();
        for (namespace, pod, kind) in
            [("ml", &pod, "PyTorchJob"), ("gpu-operator", &exporter, "DaemonSet")]
        {
            let owner = [("created_by_kind", kind), ("created_by_name", "gpt-7")];
            let place =
                [("namespace", namespace), ("pod", pod), ("node", &node), ("host_ip", &address)];
            all.push(series("kube_pod_info", &[&owner[..], &place].concat(), &ones));
        }
        for (metric, usual) in USUAL {
            for gpu in if metric.starts_with("DCGM") { &["0", "1"][..] } else { &[""] } {
                let mut total = 5.0;
                let points = times().map(|time| {
                    let level = level(
                        metric,
                        index == CULPRIT && *gpu != "0",
                        (NOW_MS - time) as f64 / MINUTE_MS as f64,
                    );
                    let spread =
                        if [UTILISATION, POWER, TENSOR, SENT, NFS_SECONDS].contains(&metric) {
                            0.15
                        } else {
                            0.0
                        };
                    let value = level.unwrap_or(usual) * noise.wobble(spread);
                    total += value * 30.0;
                    (time, if metric.ends_with("_total") { total } else { value })
                });
                let points: Vec<_> = points.filter(|point| !point.1.is_nan()).collect();
                let labels = match &metric[..4] {
                    "DCGM" => vec![
                        ("gpu", *gpu),
                        ("hostname", &exporter),
                        ("pod", &exporter),
                        ("exported_pod", &pod),
                        ("exported_namespace", "ml"),
                    ],
                    "kube" => vec![("namespace", "ml"), ("pod", &pod), ("phase", "Failed")],
                    _ => vec![("instance", &*instance)],
                };
                all.push(series(metric, &labels, &points));
            }
        }
    }
    all
}

fn hung(metric: &str) -> Option<f64> {
    [(UTILISATION, 100.0), (POWER, 140.0), (TENSOR, 0.0), (SENT, 0.0)]
        .iter()
        .find(|one| one.0 == metric)
        .map(|one| one.1)
}

fn slowed(metric: &str, share: f64) -> Option<f64> {
    [(POWER, 90.0 + 260.0 * share), (TENSOR, 0.4 * share), (SENT, 2e9 * share)]
        .iter()
        .find(|one| one.0 == metric)
        .map(|one| one.1)
}

fn idle(metric: &str) -> Option<f64> {
    if metric == UTILISATION { Some(1.0) } else { hung(metric) }
}

#[track_caller]
fn check(stall: Stall, state: JobState, verdict: StallVerdict, named: bool) {
    let expected = (state, verdict, named.then(|| format!("n{CULPRIT}")));
    assert_eq!((stall.state, stall.verdict, stall.node.clone()), expected, "{stall:#?}");
}

#[test]
fn a_hang_is_seen_from_any_one_measure_but_not_from_utilisation_alone() {
    for kept in [POWER, TENSOR, SENT, UTILISATION] {
        let stall = job(|metric, _, ago| match metric {
            POWER | TENSOR | SENT if metric != kept => Some(GAP),
            _ => hung(metric).filter(|_| ago < 10.0),
        });
        match kept {
            UTILISATION => check(stall, JobState::Unknown, StallVerdict::TooLittleData, false),
            _ => check(stall, JobState::Stalled, StallVerdict::NoEvidence, false),
        }
    }
}

#[test]
fn a_hang_older_than_the_data_is_still_a_stall() {
    check(job(|metric, _, _| hung(metric)), JobState::Stalled, StallVerdict::NoEvidence, false);
}

#[test]
fn an_xid_explains_the_stop_that_follows_it_and_not_one_long_after() {
    for (xid_ago, verdict) in [
        (10.5, StallVerdict::Hardware),
        (40.0, StallVerdict::NoEvidence),
        (99.0, StallVerdict::NoEvidence),
    ] {
        let stall = job(|metric, culprit, ago| match metric {
            XID if culprit && ago < xid_ago => Some(79.0),
            _ => hung(metric).filter(|_| ago < 10.0),
        });
        check(stall, JobState::Stalled, verdict, verdict == StallVerdict::Hardware);
    }
}

#[test]
fn a_job_that_an_xid_killed_has_failed_because_of_it() {
    let stall = job(|metric, culprit, ago| match metric {
        XID if culprit && ago < 31.0 => Some(48.0),
        FAILED if ago < 30.0 => Some(1.0),
        _ => idle(metric).filter(|_| ago < 30.5),
    });
    assert!(stall.stalled);
    check(stall, JobState::Failed, StallVerdict::Hardware, true);
}

#[test]
fn a_gpu_that_vanishes_is_named_and_one_that_idles_among_spinning_peers_is_only_evidence() {
    let vanished = job(|metric, culprit, ago| match ago < 10.0 {
        true if culprit && metric.starts_with("DCGM") => Some(GAP),
        stopped => hung(metric).filter(|_| stopped),
    });
    check(vanished, JobState::Stalled, StallVerdict::Hardware, true);
    let crashed = job(|metric, culprit, ago| {
        if culprit { idle(metric) } else { hung(metric) }.filter(|_| ago < 10.0)
    });
    assert_eq!(crashed.evidence[0].node, Some(format!("n{CULPRIT}")));
    check(crashed, JobState::Stalled, StallVerdict::NoEvidence, false);
}

#[test]
fn a_gpu_that_was_slow_from_the_start_is_a_straggler() {
    let stall = job(|metric, culprit, _| (metric == CLOCK && culprit).then_some(705.0));
    assert_eq!((stall.stragglers[0].speed, stall.progress), (Some(0.5), Some(0.5)));
    check(stall, JobState::Slowed, StallVerdict::Hardware, true);
}

#[test]
fn a_link_that_flaps_is_blamed_between_flaps_too_but_not_if_the_job_keeps_its_pace() {
    let is_down = |ago: f64| ago < 20.0 && ago % 3.0 > 1.5;
    let flap = |metric: &str, culprit, ago| {
        (metric == DOWNED && culprit && is_down(ago)).then_some(1.0 / 30.0)
    };
    let stall = job(|metric, culprit, ago| {
        flap(metric, culprit, ago).or(slowed(metric, 0.1).filter(|_| is_down(ago)))
    });
    check(stall, JobState::Slowed, StallVerdict::Fabric, true);
    check(job(flap), JobState::Running, StallVerdict::NoEvidence, false);
}

#[test]
fn slow_nfs_names_the_node_that_felt_it_first_and_none_if_all_did_at_once() {
    for lead in [3.0, 0.0] {
        let stall = job(|metric, culprit, ago| match metric {
            NFS_SECONDS if ago < 12.0 + f64::from(culprit) * lead => Some(60.0),
            UTILISATION if ago < 12.0 => Some(30.0),
            _ => slowed(metric, 0.3).filter(|_| ago < 12.0),
        });
        check(stall, JobState::Slowed, StallVerdict::Storage, lead > 0.0);
    }
}

#[test]
fn a_checkpoint_that_strains_the_file_server_is_no_stall_but_a_hang_after_it_is() {
    let checkpoint = |written_until: f64| {
        job(move |metric, _, ago| match metric {
            WRITTEN | NFS_SECONDS if ago < written_until => None,
            WRITTEN if ago < 15.0 => Some(8e8),
            NFS_SECONDS if ago < 15.0 => Some(20.0),
            _ => idle(metric).filter(|_| ago < 15.0),
        })
    };
    check(checkpoint(0.0), JobState::Checkpointing, StallVerdict::NoEvidence, false);
    check(checkpoint(11.0), JobState::Stalled, StallVerdict::NoEvidence, false);
}

#[test]
fn a_short_pause_or_one_like_earlier_ones_is_no_stall() {
    check(
        job(|metric, _, ago| idle(metric).filter(|_| ago < 3.0)),
        JobState::Paused,
        StallVerdict::NoEvidence,
        false,
    );
    let habit = job(|metric, _, ago| idle(metric).filter(|_| ago % 25.0 < 8.0));
    check(habit, JobState::Paused, StallVerdict::NoEvidence, false);
}

#[test]
fn a_job_whose_telemetry_stopped_is_unknown() {
    check(
        job(|_, _, ago| (ago < 15.0).then_some(GAP)),
        JobState::Unknown,
        StallVerdict::TooLittleData,
        false,
    );
}

/// What each node's agent says of the rank on its GPU 1. `value` takes the node and the minutes ago.
fn from_agents(
    metric: &str,
    more: &[(&str, &str)],
    value: impl Fn(usize, f64) -> f64,
) -> Vec<Series> {
    let of_node = |index: usize| {
        let (node, pod, rank) =
            (format!("n{index}"), format!("gpt-7-worker-{index}"), (2 * index + 1).to_string());
        let mut labels = vec![
            ("node", &*node),
            ("namespace", "ml"),
            ("pod", &pod),
            ("gpu", "1"),
            ("rank", &rank),
        ];
        labels.retain(|label| more.iter().all(|other| other.0 != label.0));
        let points = (0..120).map(|step| (NOW_MS - step * 30_000, value(index, step as f64 / 2.0)));
        let points: Vec<_> = points.rev().filter(|point| !point.1.is_nan()).collect();
        (!points.is_empty()).then(|| series(metric, &[&labels, more].concat(), &points))
    };
    (0..NODES).filter_map(of_node).collect()
}

#[track_caller]
fn check_rank(all: &[Vec<Series>], state: JobState, is_named: bool) {
    let stall = ask(&all.concat(), "ml", "gpt-7");
    let place = (stall.node.as_deref(), stall.gpu.as_deref(), stall.rank);
    let expected = if is_named { (Some("n4"), Some("1"), Some(9)) } else { (None, None, None) };
    assert_eq!((stall.state, place), (state, expected), "{stall:#?}");
}

#[test]
fn the_rank_that_its_peers_wait_for_is_named_and_one_that_always_differed_is_not() {
    let times = |value: fn(usize, f64) -> f64| {
        let collective = [("communicator", "a"), ("collective", "AllReduce")];
        from_agents("fleetwatch_nccl_collective_seconds", &collective, value)
    };
    let slow = series_of_job(|metric, _, ago| slowed(metric, 0.5).filter(|_| ago < 10.0));
    let waiting = times(|node, ago| if node != CULPRIT && ago < 10.0 { 0.5 } else { 0.02 });
    check_rank(&[slow.clone(), waiting], JobState::Slowed, true);
    check_rank(
        &[slow, times(|node, _| if node != CULPRIT { 0.5 } else { 0.02 })],
        JobState::Running,
        false,
    );
}

#[test]
fn a_rank_that_has_gone_or_that_ras_misses_is_named() {
    let stopped = series_of_job(|metric, _, ago| hung(metric).filter(|_| ago < 10.0));
    let ranks = |value: fn(usize, f64) -> f64| from_agents("fleetwatch_nccl_rank_info", &[], value);
    check_rank(&[stopped.clone(), ranks(|_, _| 1.0)], JobState::Stalled, false);
    let gone = ranks(|node, ago| if node == CULPRIT && ago < 10.0 { GAP } else { 1.0 });
    check_rank(&[stopped.clone(), gone], JobState::Stalled, true);
    let labels =
        [("rank", "9"), ("rank_address", "10.0.0.4"), ("rank_gpu", "1"), ("state", "missing")];
    let asked = |node, ago| if node == 0 && ago < 2.0 { 1.0 } else { GAP };
    check_rank(
        &[stopped, from_agents("fleetwatch_nccl_suspect_rank_info", &labels, asked)],
        JobState::Stalled,
        true,
    );
}

#[test]
fn an_xid_long_after_a_hang_is_not_its_cause() {
    let stall = job(|metric, culprit, ago| match metric {
        XID if culprit && ago < 5.0 => Some(79.0),
        _ => hung(metric).filter(|_| ago < 30.0),
    });
    assert!(stall.evidence[0].text.starts_with("later, "), "{stall:#?}");
    check(stall, JobState::Stalled, StallVerdict::NoEvidence, false);
}

#[test]
fn a_job_whose_only_node_dies_has_not_finished() {
    let at = |ago: i64| NOW_MS - ago * MINUTE_MS;
    let down = KnownFault {
        incident: 1,
        node: "n0".into(),
        gpu: None,
        whole_node: true,
        verdict: StallVerdict::Hardware,
        is_down: true,
        fatal: true,
        first_ms: at(29),
        summary: "It is not ready".into(),
    };
    for (is_ended, state) in [(true, JobState::Failed), (false, JobState::Stalled)] {
        let gpu = |(metric, value)| {
            let end = is_ended.then_some((at(29), model::STALE_MARKER));
            let points = Vec::from_iter((30..90).rev().map(|ago| (at(ago), value)).chain(end));
            series(metric, &[("Hostname", "n0"), ("gpu", "0"), ("hpc_job", "7")], &points)
        };
        let all = [(UTILISATION, 95.0), (TENSOR, 0.4)].map(gpu);
        assert!(!ask(&all, "slurm", "7").stalled);
        let stall = ask_with(&all, "slurm", "7", std::slice::from_ref(&down));
        assert_eq!(
            (stall.state, stall.node.as_deref(), stall.lost_gpu_hours),
            (state, Some("n0"), if is_ended { 0.0 } else { 0.5 })
        );
    }
}
