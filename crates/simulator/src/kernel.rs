//! The kernel's ring buffer, and the lines that drivers print to it.

use std::collections::VecDeque;

use node_checks::kmsg::Record;

use crate::node::Gpu;
use crate::rng::Rng;

const BUFFER_LINES: usize = 500;

const BOOT_LINES: [(i64, &str); 6] = [
    (0, "Linux version 6.8.0-52-generic (buildd@simulated) #53-Ubuntu SMP PREEMPT_DYNAMIC"),
    (692, "acpi PNP0A08:00: _OSC: OS now controls [PCIeHotplug PME AER PCIeCapability]"),
    (4_310, "nvme nvme0: 128/0/0 default/read/poll queues"),
    (9_120, "mlx5_core 0000:29:00.1 enp41s0f1np1: Link down"),
    (11_643, "mlx5_core 0000:19:00.0: firmware version: 28.39.3004"),
    (14_020, "NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64  580.105.08  Release Build"),
];

#[derive(Debug, Default)]
pub struct Dmesg {
    pub buffer: VecDeque<Record>,
    /// Lines that the shipper has read, and when.
    pub unsent: Vec<(i64, String)>,
    last_stamp_us: i64,
}

impl Dmesg {
    pub fn boot(&mut self, now_ms: i64) {
        self.buffer.clear();
        self.last_stamp_us = -1;
        for (uptime_ms, message) in BOOT_LINES {
            self.print(now_ms, uptime_ms, message);
        }
    }

    pub fn print(&mut self, now_ms: i64, uptime_ms: i64, message: &str) {
        let stamp = (uptime_ms * 1000).max(self.last_stamp_us + 1);
        self.last_stamp_us = stamp;
        let sequence = self.buffer.back().map_or(0, |last| last.sequence + 1);
        let record =
            Record { sequence, uptime_us: stamp, is_kernel: true, text: message.to_owned() };
        if self.buffer.len() == BUFFER_LINES {
            self.buffer.pop_front();
        }
        self.unsent.push((now_ms, record.line()));
        self.buffer.push_back(record);
    }

    pub fn replay(&mut self, now_ms: i64) {
        self.unsent.extend(self.buffer.iter().map(|record| (now_ms, record.line())));
    }
}

pub fn xid(gpu: &Gpu, code: u32, pid: usize) -> Vec<String> {
    let pci = format!("0000:{:02x}:00", gpu.bus);
    let process = format!("pid={pid}, name=python3");
    let detail = match code {
        13 => format!(
            "{process}, Graphics SM Warp Exception on (GPC 3, TPC 1, SM 0): Out Of Range Address"
        ),
        31 => format!(
            "{process}, Ch 00000008, intr 00000000. MMU Fault: ENGINE GRAPHICS GPCCLIENT_T1_2 faulted @ \
             0x7f21_4e000000. Fault is of type FAULT_PDE ACCESS_TYPE_VIRT_READ"
        ),
        48 => "An uncorrectable double bit error (DBE) has been detected on GPU in the framebuffer at \
               partition 2, subpartition 1."
            .to_owned(),
        63 => "Row Remapper: New row (0x00000004f21c8a40) marked for remapping, reset gpu to activate."
            .to_owned(),
        64 => "Row Remapper Error: (0x00000004f21c8a40) - All reserved rows for bank are remapped"
            .to_owned(),
        79 => "pid='<unknown>', name=<unknown>, GPU has fallen off the bus.".to_owned(),
        95 => format!("{process}, Uncontained: FBHUB. RST: Yes, D-RST: No"),
        119 => format!(
            "{process}, Timeout after 6s of waiting for RPC response from GPU0 GSP! Expected function 76 \
             (GSP_RM_CONTROL) (0x20801813 0x4c)."
        ),
        _ => format!("{process}, Ch 00000008"),
    };
    let mut lines = Vec::new();
    if gpu.last_xid == 0 {
        lines.push(format!("NVRM: GPU at PCI:{pci}: {}", gpu.uuid));
    }
    lines.push(format!("NVRM: Xid (PCI:{pci}): {code}, {detail}"));
    if code == 79 {
        lines.push(format!("NVRM: GPU {pci}.0: GPU has fallen off the bus."));
        lines.push(format!(
            "NVRM: Xid (PCI:{pci}): 154, GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)"
        ));
    }
    lines
}

pub fn link_down(port: usize) -> String {
    let bus = 0x19 + 0x10 * port;
    format!("mlx5_core 0000:{bus:02x}:00.0: Port module event: module 0, Cable unplugged")
}

/// What a working node prints now and then.
pub fn harmless(rng: &mut Rng) -> String {
    let pid = 20_000 + rng.below(900_000);
    match rng.below(12) {
        0 => format!(
            "Memory cgroup out of memory: Killed process {pid} (pt_data_worker) total-vm:91494680kB, \
             anon-rss:16499200kB, file-rss:52176kB, shmem-rss:92kB, UID:0 pgtables:41372kB oom_score_adj:986"
        ),
        1 => "pcieport 0000:15:01.0: PCIe Bus Error: severity=Correctable, type=Physical Layer, (Receiver ID)"
            .to_owned(),
        2 => "EDAC MC1: 1 CE memory scrubbing error on CPU_SrcID#1_MC#0_Chan#0_DIMM#0 (channel:0 slot:0 \
              page:0x3c41b0 offset:0x0 grain:32 syndrome:0x0)"
            .to_owned(),
        3 => format!("perf: interrupt took too long ({} > 2500), lowering sample rate", 2501 + pid % 900),
        4..8 => format!("cni0: port {}(veth{pid:08x}) entered forwarding state", 1 + pid % 9),
        _ => format!("IPv6: ADDRCONF(NETDEV_CHANGE): veth{pid:08x}: link becomes ready"),
    }
}
