//! amdgpu's and KFD's files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use node_checks::processes::GpuProcess;
use node_checks::readings::{AMD, Gpu, KfdNode, Measurement as M, Reading, Values};

use super::{Host, entries, file_name, hex, number, pci_address, read, read_number, reading, text};

const MIB: f64 = (1 << 20) as f64;
const XGMI: u64 = 11;
const TOPOLOGY: &str = "sys/class/kfd/kfd/topology/nodes";

/// Each GPU's device folder. Partitions have cards too, without a PCI device.
pub fn cards(host: &Host) -> Vec<PathBuf> {
    let is_card = |dir: &&PathBuf| {
        file_name(dir).strip_prefix("card").is_some_and(|rest| rest.parse::<u32>().is_ok())
    };
    let all = entries(host.path("sys/class/drm"));
    let devices = all.items().iter().filter(is_card).map(|card| card.join("device"));
    devices.filter(|device| hex(device.join("vendor")) == Some(AMD)).collect()
}

/// Numbered in order of address, as amd-smi does.
pub fn gpus(host: &Host) -> Reading<Vec<Gpu>> {
    let by_address: BTreeMap<_, _> =
        cards(host).into_iter().filter_map(|dir| Some((pci_address(&dir)?, dir))).collect();
    if by_address.is_empty() {
        return Reading::Absent;
    }
    let driver = text(host.path("sys/module/amdgpu/version")).unwrap_or_default();
    let hostname = text(host.path("proc/sys/kernel/hostname")).unwrap_or_default();
    let mut processes = processes(host);
    let gpu = |(index, (address, dir)): (u32, (String, PathBuf))| {
        let attribute = |name| text(dir.join(name)).filter(|text| !text.is_empty());
        Gpu {
            index,
            uuid: attribute("unique_id")
                .map_or(format!("{hostname}/gpu{index}"), |id| format!("AMD-{id}")),
            model: attribute("product_name")
                .or_else(|| Some(format!("AMD {}", attribute("device")?)))
                .unwrap_or_default(),
            serial: attribute("serial_number").unwrap_or_default(),
            driver: driver.clone(),
            vbios: attribute("vbios_version").unwrap_or_default(),
            values: values(&dir),
            bad_pages: bad_pages(&dir),
            processes: processes.remove(&address).unwrap_or_default(),
            address,
            ..Gpu::default()
        }
    };
    Reading::Read((0..).zip(by_address).map(gpu).collect())
}

fn values(dir: &Path) -> Values {
    let mut values = Values::new();
    let mut put = |measurement, path: PathBuf, scale: f64| match read_number::<f64>(path) {
        Reading::Absent => {}
        found => {
            let value = values.entry(measurement).or_default();
            *value = value
                .or(found.get().filter(|number| number.is_finite()).map(|number| number * scale));
        }
    };
    put(M::GpuUtilization, dir.join("gpu_busy_percent"), 1.0);
    put(M::MemoryActivity, dir.join("mem_busy_percent"), 1.0);
    put(M::MemoryUsed, dir.join("mem_info_vram_used"), 1.0 / MIB);
    put(M::PcieReplays, dir.join("pcie_replay_count"), 1.0);
    put(M::PcieWidth, dir.join("current_link_width"), 1.0);
    for hwmon in entries(dir.join("hwmon")).items() {
        put(M::Power, hwmon.join("power1_average"), 1e-6);
        put(M::Power, hwmon.join("power1_input"), 1e-6);
        put(M::SmClock, hwmon.join("freq1_input"), 1e-6);
        // The junction, the edge of a card that has no such sensor, and the memory.
        put(M::GpuTemperature, hwmon.join("temp2_input"), 1e-3);
        put(M::GpuTemperature, hwmon.join("temp1_input"), 1e-3);
        put(M::MemoryTemperature, hwmon.join("temp3_input"), 1e-3);
    }
    if let (Some(total), Some(Some(used))) =
        (number::<u64>(dir.join("mem_info_vram_total")), values.get(&M::MemoryUsed))
    {
        values.insert(M::MemoryFree, Some(total as f64 / MIB - used));
    }
    for file in entries(dir.join("ras"))
        .items()
        .iter()
        .filter(|file| file_name(file).ends_with("_err_count"))
    {
        // During a reset it holds only "Query currently inaccessible".
        let counts = text(file).unwrap_or_default();
        let count = |key| {
            counts.lines().find_map(|line| line.strip_prefix(key)?.trim().parse::<u64>().ok())
        };
        let deferred = count("de:").or(count("ue:").map(|_| 0));
        for (measurement, count) in [
            (M::UncorrectableErrorsSinceReset, count("ue:")),
            (M::CorrectableErrors, count("ce:")),
            (M::DeferredErrors, deferred),
        ] {
            let sum = values.entry(measurement).or_insert(Some(0.0));
            *sum = sum.zip(count).map(|(sum, count)| sum + count as f64);
        }
    }
    values
}

/// Each line is `pfn : size : flag`.
fn bad_pages(dir: &Path) -> Reading<String> {
    reading(read(dir.join("ras/gpu_vram_bad_pages"))).and_then(|list| {
        let flags = list.lines().map(|line| {
            Some(line.rsplit_once(':')?.1.trim()).filter(|it| ["R", "P", "F"].contains(it))
        });
        flags
            .collect::<Option<String>>()
            .map_or(Reading::Unreadable("the list is malformed".into()), Reading::Read)
    })
}

fn properties(dir: &Path) -> Option<BTreeMap<String, u64>> {
    let property = |line: &str| {
        line.split_once(' ').and_then(|(name, value)| Some((name.to_owned(), value.parse().ok()?)))
    };
    Some(text(dir.join("properties"))?.lines().filter_map(property).collect())
}

/// Without the function, by which partitions differ.
fn location(properties: &BTreeMap<String, u64>) -> Option<u64> {
    Some(properties.get("domain").unwrap_or(&0) << 16 | properties.get("location_id")? & !7)
}

pub fn topology(host: &Host) -> Reading<Vec<KfdNode>> {
    entries(host.path(TOPOLOGY)).and_then(|dirs| {
        let mut nodes = Vec::new();
        for dir in dirs {
            let Ok(id) = file_name(&dir).parse() else { continue };
            let Some(own) = properties(&dir).filter(|own| own.contains_key("simd_count")) else {
                return Reading::Unreadable(format!("node {id} has no properties"));
            };
            if own["simd_count"] == 0 {
                continue;
            }
            let links = entries(dir.join("io_links"));
            let xgmi = links
                .items()
                .iter()
                .filter_map(|link| properties(link))
                .filter(|link| link.get("type") == Some(&XGMI));
            nodes.push(KfdNode {
                id,
                gpu: own
                    .get("unique_id")
                    .copied()
                    .filter(|id| *id != 0)
                    .or(location(&own))
                    .unwrap_or(id),
                hive: own.get("hive_id").copied().unwrap_or(0),
                xgmi_peers: xgmi.filter_map(|link| link.get("node_to").copied()).collect(),
            });
        }
        Reading::Read(nodes)
    })
}

/// By their GPU's address. A process that only opened a GPU has no memory on it.
fn processes(host: &Host) -> BTreeMap<String, Vec<GpuProcess>> {
    let (dirs, mut processes) =
        (entries(host.path("sys/class/kfd/kfd/proc")), BTreeMap::<_, Vec<_>>::new());
    for node in entries(host.path(TOPOLOGY)).items().iter().filter(|_| !dirs.items().is_empty()) {
        let (Some(id), Some(place)) =
            (text(node.join("gpu_id")), properties(node).and_then(|it| location(&it)))
        else {
            continue;
        };
        let address =
            format!("{:04x}:{:02x}:{:02x}.0", place >> 16, place >> 8 & 0xff, place >> 3 & 0x1f);
        for dir in dirs.items() {
            let memory_bytes = number(dir.join(format!("vram_{id}"))).filter(|bytes| *bytes > 0);
            if let (Ok(pid), Some(_)) = (file_name(dir).parse(), memory_bytes) {
                processes.entry(address.clone()).or_default().push(GpuProcess {
                    pid,
                    memory_bytes,
                    ..GpuProcess::default()
                });
            }
        }
    }
    processes
}
