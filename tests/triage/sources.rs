use model::wire::Event;

use super::*;

const FLAT: &[f64] = &[0.0; 8];
const SET: &[f64] = &[0.0, 0.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0];
const HISTORY: &[f64] = &[9000.0; 8];
const CLIMBS: &[f64] = &[0.0, 0.0, 60.0, 120.0, 180.0, 240.0, 300.0, 360.0];
const BLANKS: &[f64] = &[0.0, 2_147_483_634.0, 9.223_372_036_854_776e18, 0.0];

/// The series, values that raise the rule, and values that raise nothing.
#[rustfmt::skip]
const SERIES: &[(&str, &str, &[f64], &[f64])] = &[
    ("ECC_DBE_VOL_TOTAL", "ecc.uncorrectable", SET, BLANKS),
    ("ECC_DBE_VOL_TOTAL", "ecc.uncorrectable", &[7.0, 7.0, 1.0], &[7.0, 7.0, 0.0]),
    ("ECC_DBE_AGG_TOTAL", "ecc.uncorrectable", &[3.0, 4.0], HISTORY),
    ("ECC_SBE_AGG_TOTAL", "ecc.creep", CLIMBS, HISTORY),
    ("ECC_SBE_VOL_TOTAL", "ecc.creep", &[0.0, 60.0, 0.0, 30.0, 60.0], &[0.0, 1.0, 2.0, 3.0]),
    ("UNCORRECTABLE_REMAPPED_ROWS", "ecc.uncorrectable", SET, &[2.0; 8]),
    ("CORRECTABLE_REMAPPED_ROWS", "ecc.creep", &[0.0, 1.0, 2.0], SET),
    ("ROW_REMAP_PENDING", "ecc.remap_pending", SET, FLAT),
    ("ROW_REMAP_FAILURE", "ecc.remap_failed", SET, BLANKS),
    ("ROW_REMAP_FAILED", "ecc.remap_failed", SET, FLAT),
    ("RETIRED_DBE", "ecc.uncorrectable", SET, &[12.0; 8]),
    ("XID_ERRORS", "xid.firmware", &[0.0, 119.0], &[31.0; 8]),
    ("CLOCK_THROTTLE_REASONS", "thermal.hardware_slowdown", &[72.0; 8], &[4.0; 8]),
    ("CLOCKS_EVENT_REASONS", "thermal.slowdown", &[32.0; 8], &[0.0, 64.0, 0.0]),
    ("GPU_TEMP", "thermal.hot", &[94.0; 8], &[70.0, 94.0, 70.0]),
    ("PCIE_REPLAY_COUNTER", "pcie.replays", CLIMBS, SET),
    ("PCIE_LINK_WIDTH", "pcie.narrow", &[16.0, 8.0, 8.0, 8.0, 8.0, 8.0, 8.0], &[8.0; 8]),
    ("NVLINK_CRC_DATA_ERROR_COUNT_TOTAL", "nvlink.errors", CLIMBS, HISTORY),
    ("DCGM_EXP_XID_ERRORS_COUNT", "xid.uncontained", &[1.0, 1.0, 0.0], FLAT),
    ("amd_gpu_health", "amdgpu.unhealthy", &[1.0, 0.0], &[1.0; 8]),
    ("gpu_ecc_uncorrect_umc", "ecc.uncorrectable", SET, &[2.0; 8]),
    ("node_infiniband_state_id", "infiniband.down", &[4.0, 1.0, 1.0, 1.0], &[1.0; 8]),
    ("node_infiniband_link_downed_total", "infiniband.flapping", &[5.0, 6.0, 8.0], HISTORY),
    ("node_infiniband_symbol_error_total", "infiniband.errors", CLIMBS, SET),
    ("condition trainy.ai/GpuBus", "condition.may_cordon", SET, FLAT),
    ("condition trainy.ai/DnsResolution", "condition.report_only", SET, FLAT),
    ("condition amd-GpuBadPages", "condition.may_cordon", SET, FLAT),
    ("condition KernelDeadlock", "condition.may_cordon", SET, FLAT),
    ("condition Ready", "condition.not_ready", &[1.0, 0.0], &[1.0; 8]),
    ("condition SchedulerIsUp", "condition.report_only", SET, &[1.0; 8]),
];

fn series(name: &str, node: &str, end_ms: i64, values: &[f64]) -> Series {
    let labels: &[_] = match name {
        _ if name.starts_with("node_") => &[("node", node), ("device", "mlx5_0"), ("port", "1")],
        _ if name.contains("gpu_") => {
            &[("hostname", node), ("gpu_id", "0"), ("serial_number", node)]
        }
        _ if name.starts_with("DCGM_") => &[("hostname", node), ("UUID", node), ("xid", "95")],
        _ => match name.strip_prefix("condition ") {
            Some(name) => return condition(node, name, end_ms, values),
            None => return dcgm(name, node, 0, end_ms, values),
        },
    };
    scrapes(name, labels, end_ms, values)
}

#[tokio::test]
async fn every_source_has_a_case_that_fires_and_one_that_does_not() {
    let fixture = Fixture::start().await;
    let acme = fixture.cluster("acme-1", "acme", 1).await;
    let mut expected = Vec::new();
    for (at, (name, rule, firing, harmless)) in SERIES.iter().enumerate() {
        // Apart, or like faults would be one.
        let (node, end_ms) = (format!("bad-{at}"), now_ms() - at as i64 * 20 * STEP_MS);
        metrics(
            &acme,
            &[
                series(name, &node, end_ms, firing),
                series(name, &format!("good-{at}"), end_ms, harmless),
            ],
        )
        .await;
        expected.push(format!("{node} {rule}"));
    }

    let utilization = |node, gpu, scrapes: usize| {
        dcgm("GPU_UTIL", node, gpu, now_ms() - (10 - scrapes as i64) * STEP_MS, &vec![1.0; scrapes])
    };
    metrics(
        &acme,
        &[
            utilization("vanishes", 0, 10),
            utilization("vanishes", 1, 2),
            utilization("off", 0, 2),
            utilization("off", 1, 2),
        ],
    )
    .await;
    let event = |node: &str, kind: &str, reason: &str| Event {
        uid: node.into(),
        time_ns: now_ms() * 1_000_000,
        r#type: kind.into(),
        reason: reason.into(),
        object_kind: "Node".into(),
        object_name: node.into(),
        ..Event::default()
    };
    let events =
        [event("oops", "Warning", "KernelOops"), event("joined", "Normal", "RegisteredNode")];
    acme.events(&events).await.unwrap().accepted().unwrap();
    kernel(&acme, "split", now_ms(), &["[   22.5] NVRM: The NVIDIA GPU 0000:b1:00.0"]).await;
    kernel(
        &acme,
        "split",
        now_ms(),
        &["NVRM: fallen off the bus and is not responding to commands."],
    )
    .await;
    expected.extend(
        ["vanishes gpu.missing", "oops event.problem", "split bus.fallen"].map(String::from),
    );

    fixture.incident("node=vanishes").await;
    fixture.pages(&acme).await;
    let incidents = fixture.incidents("cluster=acme-1").await;
    let found = incidents.iter().map(|incident| fields(incident, "node rule"));
    let mut found: Vec<_> = found.filter(|found| !found.starts_with("marker")).collect();
    found.sort();
    expected.sort();
    assert_eq!(found, expected);
    assert_eq!(fixture.incident("node=bad-3").await["trend"]["day"], 360);

    let coverage = &fixture.server.api.get("/api/clusters/acme-1/status").await["coverage"];
    let check = |id: &str| {
        coverage["checks"].as_array().unwrap().iter().find(|check| check["id"] == id).unwrap()
    };
    assert_eq!(
        [fields(check("ecc"), "state"), fields(check("boots"), "state")],
        ["partial", "missing"]
    );
    let counters = fixture.server.cli(&["cluster", "coverage", "acme-1", "--dcgm-counters"]);
    assert_eq!(coverage["dcgm_counters"].as_str().unwrap().trim_end(), counters);
    assert!(
        fixture.server.cli(&["cluster", "coverage", "acme-1"]).contains("node_boot_time_seconds")
    );
}
