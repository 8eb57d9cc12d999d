use super::*;

fn totals(directory: &Path) -> [usize; 3] {
    let files = run_directory(directory).unwrap();
    for (file, cases) in &files {
        for case in cases {
            assert!(!matches!(case.status, Status::Failed(_)), "{file}: {case:?}");
        }
    }
    count(files.iter().flat_map(|(_, cases)| cases))
}

/// The counts are exact, so that a regression cannot hide among the skipped. docs/promql.md quotes them.
#[test]
fn prometheus_s_suite_passes() {
    let Some(directory) = fixtures::shared("data/promqltest") else { return };
    assert_eq!(totals(&directory), [1550, 0, 523]);
}

#[test]
fn our_own_cases_pass_and_none_is_skipped() {
    assert_eq!(totals(&Path::new(env!("CARGO_MANIFEST_DIR")).join("cases")), [29, 0, 0]);
}

#[test]
fn a_case_that_expects_the_wrong_thing_fails() {
    let load =
        "load 1m\r\n up{a=\"1\"} 1 2\r\n up{a=\"2\"} 3 4\r\n h {{count:1 buckets:[1]}}\r\n\r\n";
    for case in [
        "eval instant at 0 sum(up)\n {} 4.001",
        "eval instant at 0 sum(up)\n {a=\"1\"} 4",
        "eval instant at 0 sum(up)",
        "eval instant at 0 1 + 1\n 3",
        "eval instant at 0 h\n h {{count:1 offset:1 buckets:[1]}}",
        "eval range from 0 to 1m step 1m sum(up)\n {} 4 _",
        "eval_ordered instant at 0 sort_desc(up)\n up{a=\"1\"} 1\n up{a=\"2\"} 3",
        "eval_fail instant at 0 none",
        "eval_warn instant at 0 none",
        "eval instant at 0 quantile(2, none)\n expect no_warn",
        "eval instant at 0 topk(NaN, up)\n expect fail msg: another cause",
        "eval instant at 0 none\n expect magic",
        "unload",
    ] {
        assert_eq!(count(&run::run(&format!("{load}{case}"))), [0, 1, 0], "{case}");
    }
}
