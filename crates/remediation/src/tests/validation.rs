//! The outputs here are made up, in the formats that the tools' documentation gives.

use serde_json::{Value, json};

use crate::validation::{Verdict, burn, dcgm, nccl};

fn kind(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Passed(_) => "passed",
        Verdict::Failed(_) => "failed",
        Verdict::CouldNotRun(_) => "could not run",
    }
}

#[test]
fn dcgm_must_pass_every_gpu() {
    let deployment = json!({"category": "Deployment", "tests": [{"name": "software", "results": [{"gpu_ids": "0,1", "status": "Pass"}]}]});
    for (root, id) in [("DCGM GPU Diagnostic", "gpu_id"), ("DCGM Diagnostic", "entity_id")] {
        let judge = |second: Value| {
            let memory = json!({"category": "Hardware", "tests": [{"name": "memory", "results": [{id: 0, "status": "Pass"}, second]}]});
            kind(dcgm(
                &format!(
                    "Started host engine\n{:#}\nbye",
                    json!({root: {"test_categories": [deployment, memory]}})
                ),
                2,
            ))
        };
        assert_eq!(judge(json!({id: "1", "status": "Pass", "warnings": []})), "passed");
        assert_eq!(judge(json!({id: 1, "status": "Skip"})), "could not run");
        assert_eq!(judge(json!({id: 1, "status": "Fail"})), "failed");
        assert_eq!(
            judge(json!({id: 1, "status": "Pass", "warnings": [{"error_id": 4}]})),
            "failed"
        );
    }
    assert_eq!(kind(dcgm("sh: dcgmi: not found", 2)), "could not run");
}

#[test]
fn nccl_must_be_right_and_fast_and_a_burn_must_end_on_every_gpu() {
    let output = |wrong: &str, gbs: &str| {
        format!("# Out of bounds values : {wrong}\n# Avg bus bandwidth    : {gbs} \n#\n")
    };
    assert_eq!(kind(nccl(&output("0 OK", "201.5"), 0, 150.0)), "passed");
    assert_eq!(kind(nccl(&output("0 OK", "149"), 0, 150.0)), "failed");
    assert_eq!(kind(nccl(&output("12 FAILED", "201"), 1, 150.0)), "failed");
    assert_eq!(kind(nccl(&output("0 OK", "201"), 139, 150.0)), "could not run");
    assert_eq!(kind(nccl("", 127, 150.0)), "could not run");

    assert_eq!(kind(burn("started on 2 GPUs\nGPU 0 ok\nGPU 1 ok\n", 0, 2)), "passed");
    assert_eq!(
        kind(burn("started on 2 GPUs\nGPU 0 ok\nRuntimeError: uncorrectable ECC error", 1, 2)),
        "failed"
    );
    assert_eq!(kind(burn("started on 1 GPUs\nGPU 0 ok\n", 0, 2)), "could not run");
}
