//! NCCL's reports in `shared/data/node/nccl`.

use crate::nccl::inspector::Summary;
use crate::nccl::ras::Report;

fn capture(name: &str) -> Option<String> {
    Some(std::fs::read_to_string(fixtures::shared(&format!("data/node/nccl/{name}"))?).unwrap())
}

#[test]
fn ras_names_a_missing_rank_at_once_and_one_that_is_behind_only_if_nothing_moves() {
    let cases: [(_, &[_], &[_]); 4] = [
        ("ras-healthy.json", &[], &[]),
        ("ras-missing-rank-2.28.9.txt", &["Missing 1"], &["Missing 1"]),
        ("ras-one-behind.json", &[], &["Behind 1"]),
        ("ras-text-incomplete.txt", &["Missing 21"], &["Missing 21"]),
    ];
    let suspects = |report: &Report, earlier: &Report| {
        Vec::from_iter(
            report
                .suspects(earlier)
                .iter()
                .map(|it| format!("{:?} {}", it.state, it.rank.unwrap())),
        )
    };
    for (name, at_once, when_still) in cases {
        let Some(text) = capture(name) else { return };
        let report = Report::parse(&text).unwrap();
        assert_eq!(suspects(&report, &Report::default()), at_once, "{name}");
        assert_eq!(suspects(&report, &report), when_still, "{name}");
    }
    let running = capture("ras-text-mismatch.txt").unwrap();
    let [earlier, later] = [&running, &running.replace("operation ", "operation 1")]
        .map(|it| Report::parse(it).unwrap());
    assert_eq!((later.suspects(&earlier).len(), later.suspects(&later).len()), (0, 6));
}

#[test]
fn each_of_the_inspectors_formats_gives_time_and_bandwidth() {
    let brief = |summary: &Summary, collective: &str| {
        let (_, totals) = summary.collectives.iter().find(|(key, _)| key.1 == collective).unwrap();
        format!(
            "{:.1} ms {:.0} GB/s",
            totals.mean_seconds() * 1e3,
            totals.bus_bytes_per_second() / 1e9
        )
    };
    let (Some(log), mut summary) = (capture("inspector-readme.jsonl"), Summary::default()) else {
        return;
    };
    summary.add_log(&format!("{{\"header\n\n{log}{log}"));
    assert_eq!((summary.rank, &*brief(&summary, "AllReduce")), (Some((2, 8)), "62.0 ms 485 GB/s"));
    assert_eq!(brief(&summary, "ReduceScatter"), "41.1 ms 366 GB/s");

    let mut summary = Summary::default();
    summary.add_metrics(&capture("inspector-readme.prom").unwrap());
    assert_eq!(
        [brief(&summary, "AllReduce"), brief(&summary, "Send")],
        ["9.5 ms 678 GB/s", "1.2 ms 465 GB/s"]
    );

    let mut summary = Summary::default();
    summary.add_log(&capture("inspector-pod.jsonl").unwrap());
    assert_eq!(summary.collectives.len(), 1);
}
