//! `fleetwatch-agent check` on the captures in `shared/data/node`. Their SOURCES.md says what is true of each.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use harness::{GpuNode, output_of, shared};
use serde_json::Value;

struct Outcome {
    exit: i32,
    /// By name without the prefix: the status, and the reason and message.
    conditions: BTreeMap<String, (String, String)>,
}

impl Outcome {
    fn of(node: &GpuNode, settings: &[(&str, &str)]) -> Self {
        let output =
            node.agent("check").arg("--json").envs(settings.iter().copied()).output().unwrap();
        let report: Value =
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        let entry = |condition: &Value| {
            let [name, status, reason, message] = ["type", "status", "reason", "message"]
                .map(|field| condition[field].as_str().unwrap());
            let name = name.strip_prefix("trainy.ai/").unwrap().to_owned();
            (name, (status.to_owned(), format!("{reason}: {message}")))
        };
        let conditions = report["conditions"].as_array().unwrap().iter().map(entry).collect();
        Self { exit: output.status.code().unwrap(), conditions }
    }

    #[track_caller]
    fn assert_faults(&self, expected: &[&str]) -> &Self {
        let faults: BTreeMap<_, _> =
            self.conditions.iter().filter(|(_, it)| it.0 == "True").collect();
        assert_eq!(Vec::from_iter(faults.keys().map(|name| name.as_str())), expected, "{faults:?}");
        assert_eq!(self.exit == 1, !expected.is_empty());
        self
    }

    #[track_caller]
    fn assert_says(&self, condition: &str, part: &str) -> &Self {
        let text = &self.conditions[condition].1;
        assert!(text.contains(part), "{condition} says {text:?}");
        self
    }
}

fn capture(name: &str) -> Option<String> {
    Some(fs::read_to_string(shared(&format!("data/node/{name}"))?).unwrap())
}

pub fn unpack(name: &str, node: &GpuNode) -> Option<()> {
    let archive = shared(&format!("data/node/sysfs/{name}.tar.gz"))?;
    output_of(Command::new("tar").arg("-xf").arg(archive).arg("-C").arg(node.path("")));
    Some(())
}

#[test]
fn captured_trees_raise_their_own_faults_and_no_others() {
    let rails = ("RDMA_INTERFACES", "mlx5_0,mlx5_1,mlx5_2,mlx5_3,mlx5_6,mlx5_7,mlx5_8,mlx5_9");
    let cases: [(_, &[_], &[_], _); 12] = [
        ("ib-h100-ndr", &[], &[], ("RdmaLink", "Healthy")),
        ("ib-a100-good", &[], &[], ("RdmaLink", "Healthy")),
        ("ib-a100-good", &[rails], &[], ("RdmaNicCount", "Healthy")),
        ("ib-a100-half-rate", &[], &[], ("RdmaLink", "Healthy")),
        (
            "ib-a100-half-rate",
            &[("RDMA_EXPECTED_RATE_GBPS", "200")],
            &["RdmaLink"],
            ("RdmaLink", "100 of 200"),
        ),
        ("ib-a100-ipoib-down", &[], &[], ("RdmaLink", "Healthy")),
        ("ib-a100-renamed", &[], &[], ("RdmaLink", "Healthy")),
        (
            "ib-a100-renamed",
            &[rails],
            &["RdmaLink", "RdmaNicCount"],
            ("RdmaLink", "mlx5_2 is missing"),
        ),
        ("amd-mi210-two-hives", &[], &[], ("amd-Xgmi", "Healthy")),
        ("amd-mi308-partitioned", &[("EXPECTED_GPUS", "8")], &[], ("amd-GpuCount", "Healthy")),
        (
            "amd-mi308-partitioned",
            &[("EXPECTED_GPUS", "9")],
            &["amd-GpuCount"],
            ("amd-GpuCount", "8 of 9"),
        ),
        ("amd-vega-drm", &[], &[], ("amd-GpuEcc", "Skipped")),
    ];
    for (name, settings, faults, (condition, part)) in cases {
        let node = GpuNode::empty("a");
        let Some(()) = unpack(name, &node) else { return };
        eprintln!("{name} {settings:?}");
        let outcome = Outcome::of(&node, settings);
        assert_eq!(
            outcome.assert_faults(faults).assert_says(condition, part).exit,
            i32::from(!faults.is_empty())
        );
    }
}

#[test]
fn a_malformed_file_costs_only_its_own_check() {
    let node = GpuNode::running("a", 2, 4);
    node.write("dev/kmsg", b"\xff\x00 no record\n3,1,x,-;\n");
    node.write("sys/class/infiniband/mlx5_0/ports/1/counters/symbol_error", b"\xff\xfe");
    node.write(
        &format!("sys/bus/pci/devices/{}/current_link_width", GpuNode::gpu_address(0)),
        "wide",
    );
    node.set_gpu(0, "field144", "!999");
    let outcome = Outcome::of(&node, &[]);
    let unknown = outcome
        .conditions
        .iter()
        .filter(|(_, it)| it.0 == "Unknown")
        .map(|(name, _)| name.as_str());
    assert_eq!(
        Vec::from_iter(unknown),
        ["GpuPcie", "GpuRowRemap", "RdmaCounters", "RdmaLinkFlapping"]
    );
    assert_eq!(outcome.exit, 2, "it must not say that the node is healthy");

    node.write("sys/class/infiniband/mlx5_1/ports/1/state", "2: INIT\n");
    node.set_gpu(1, "field145", "1");
    Outcome::of(&node, &[])
        .assert_faults(&["GpuRowRemap", "RdmaLink"])
        .assert_says("GpuRowRemap", "GPU 1");
}

/// The value of each `name: value` line, with its name.
fn pairs(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines()
        .filter_map(|line| line.split_once(": "))
        .map(|(name, value)| (name.trim(), value.trim()))
}

#[test]
fn ports_without_a_cable_raise_nothing_unless_they_are_expected() {
    let expects_eight = [("IB_EXPECTED_ACTIVE_PORTS", "8")];
    for (name, faults) in [
        ("h100-unused-ports", &[][..]),
        ("a100-tool-fails", &[]),
        ("h100-roce-two-down", &["RdmaLink"]),
    ] {
        let (Some(text), node) = (capture(&format!("ibstat/{name}.txt")), GpuNode::empty("a"))
        else {
            return;
        };
        for (device, rest) in text.split("CA '").filter_map(|part| part.split_once("'\n")) {
            for (field, value) in pairs(rest) {
                let (file, value) = match (field, value) {
                    ("CA type", _) => ("hca_type", value),
                    ("State", "Active") => ("ports/1/state", "4: ACTIVE"),
                    ("State", _) => ("ports/1/state", "1: DOWN"),
                    ("Physical state", "LinkUp") => ("ports/1/phys_state", "5: LinkUp"),
                    ("Physical state", _) => ("ports/1/phys_state", "3: Disabled"),
                    ("Rate", _) => ("ports/1/rate", value),
                    ("Link layer", _) => ("ports/1/link_layer", value),
                    _ => continue,
                };
                node.write(&format!("sys/class/infiniband/{device}/{file}"), value);
            }
        }
        Outcome::of(&node, &[]).assert_faults(&[]).assert_says("RdmaLink", "Healthy");
        Outcome::of(&node, &expects_eight).assert_faults(faults);
    }
}

#[test]
fn what_nvidia_smi_showed_is_judged_as_its_owners_did() {
    let cases: [(_, &[_]); 4] = [
        ("h100-power-brake", &["GpuPowerBrake"]),
        ("a10-remap-pending", &["GpuRowRemap"]),
        ("rtx4090-power-cap", &[]),
        ("titan-v-idle", &[]),
    ];
    for (name, faults) in cases {
        let (Some(text), node) = (capture(&format!("nvidia-smi/{name}.txt")), GpuNode::empty("a"))
        else {
            return;
        };
        for (gpu, section) in text.split("\nGPU 0000").skip(1).enumerate() {
            node.add_gpu(gpu, section.lines().next().unwrap().trim().to_lowercase().as_str());
            let mut clock_events = 0;
            for (field, value) in pairs(section) {
                let number = value.split(' ').next().unwrap().replace("N/A", "!3");
                match (field, value) {
                    ("GPU Current Temp", _) => node.set_gpu(gpu, "celsius", &number),
                    ("GPU Max Operating Temp", _) => node.set_gpu(gpu, "max_celsius", &number),
                    ("Replays Since Reset", _) => node.set_gpu(gpu, "field94", &number),
                    ("Uncorrectable Error", _) => node.set_gpu(gpu, "field143", &number),
                    ("Pending", "Yes") => node.set_gpu(gpu, "field144", "1"),
                    ("Idle", "Active") => clock_events |= 0x1,
                    ("SW Power Cap", "Active") => clock_events |= 0x4,
                    ("HW Slowdown", "Active") => clock_events |= 0x8,
                    ("SW Thermal Slowdown", "Active") => clock_events |= 0x20,
                    ("HW Thermal Slowdown", "Active") => clock_events |= 0x40,
                    ("HW Power Brake Slowdown", "Active") => clock_events |= 0x80,
                    _ => {}
                }
            }
            node.set_gpu(gpu, "clock_events", &clock_events.to_string());
        }
        node.write("dev/kmsg", capture("kmsg/quiet.log").unwrap());
        let outcome = Outcome::of(&node, &[]);
        outcome
            .assert_faults(faults)
            .assert_says("GpuThermal", "Healthy")
            .assert_says("GpuXid", "Healthy");
    }
}

/// Writes the bus that `lspci -vvv` printed. Returns the folders of its GPUs.
fn write_bus(node: &GpuNode, text: &str) -> Vec<String> {
    let (mut bridges, mut gpus) = (BTreeMap::<String, String>::new(), Vec::new());
    let is_start = |line: &str| line.starts_with(|c: char| c.is_ascii_hexdigit());
    let lines: Vec<_> = text.lines().collect();
    for device in lines.chunk_by(|_, next| !is_start(next)).filter(|device| is_start(device[0])) {
        let (address, kind) = device[0].split_once(' ').unwrap();
        let (vendor, class) = match kind {
            _ if kind.starts_with("3D controller: NVIDIA") => (0x10de, 0x0302),
            _ if kind.starts_with("Bridge: NVIDIA") => (0x10de, 0x0680),
            _ if kind.starts_with("PCI bridge") => (0x1000, 0x0604),
            _ if kind.starts_with("Non-Volatile") => (0x8086, 0x0108),
            _ if kind.starts_with("Ethernet") => (0x15b3, 0x0200),
            _ => continue,
        };
        let path =
            format!("{}0000:{address}", bridges.get(&address[..2]).map_or("", String::as_str));
        let dir = node.add_pci_device(&path, vendor, class);
        let line = |label: &str| device.iter().find(|line| line.trim_start().starts_with(label));
        let word =
            |label, before: &str| line(label)?.split_once(before)?.1.split([',', ' ']).next();
        for (file, label) in [("max_link_width", "LnkCap:"), ("current_link_width", "LnkSta:")] {
            word(label, "Width x").inspect(|width| node.write(&format!("{dir}/{file}"), width));
        }
        bridges.extend(word("Bus:", "secondary=").map(|bus| (bus.to_owned(), format!("{path}/"))));
        let redirects = line("ACSCtl:").is_some_and(|flags| flags.contains("ReqRedir+"));
        node.write(&format!("{dir}/config"), config_space(redirects));
        gpus.extend((class == 0x0302).then_some(dir));
    }
    gpus
}

/// With two extended capabilities, of which ACS is the second.
fn config_space(redirects: bool) -> [u8; 4096] {
    let mut config = [0; 4096];
    config[0x100..0x104].copy_from_slice(&0x1481_0001_u32.to_le_bytes());
    config[0x148] = 0x0d;
    config[0x14e] = if redirects { 0x1d } else { 0 };
    config
}

#[test]
fn a_real_bus_has_no_fault_until_a_gpus_link_narrows_or_its_bridge_redirects() {
    let Some(path) = shared("data/node/lspci/h100-vvv.txt.gz") else { return };
    let node = GpuNode::empty("a");
    let gpus = write_bus(&node, &output_of(Command::new("gzip").arg("-dc").arg(path)));
    for (gpu, dir) in gpus.iter().enumerate() {
        node.add_gpu(gpu, dir.rsplit('/').next().unwrap());
    }
    let outcome = Outcome::of(&node, &[("EXPECTED_GPUS", "8")]);
    for condition in ["GpuCount", "GpuPcie", "PcieLink", "PcieAcs"] {
        outcome.assert_faults(&[]).assert_says(condition, "Healthy");
    }
    node.write(&format!("{}/current_link_width", gpus[3]), "8");
    node.write(&format!("{}/../config", gpus[5]), config_space(true));
    Outcome::of(&node, &[])
        .assert_faults(&["GpuPcie", "PcieAcs"])
        .assert_says("GpuPcie", "x8 of x16");
}

#[test]
fn a_bad_setting_is_named_at_the_start() {
    let node = GpuNode::running("a", 0, 0);
    for (name, value) in [
        ("EXPECTED_GPUS", "eight"),
        ("GPU_VENDOR", "intel"),
        ("DISABLED_CHECKS", "GpuXyz"),
        ("CONDITION_PREFIX", "Not a domain"),
        ("RDMA_PEERS", "eth0"),
        ("QUEUE_MIB", "0"),
    ] {
        let output = node.agent("run").env(name, value).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.code() == Some(2) && error.contains(name) && error.contains(value),
            "{error}"
        );
    }
}
