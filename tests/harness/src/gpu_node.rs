//! A GPU node's `sys`, `proc` and `dev` in a folder, with a stub of NVML, for the real agent to run on.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::builder::built_program;
use crate::output_of;

const LIBRARY: &str = "usr/lib/x86_64-linux-gnu/libnvidia-ml.so.1";
/// Past every grace period.
const UPTIME_SECONDS: u64 = 7200;
/// Those of a ConnectX adapter that the agent or node-exporter reads.
const COUNTERS: &str = "link_downed symbol_error port_rcv_errors link_error_recovery local_link_integrity_errors \
    excessive_buffer_overrun_errors port_xmit_discards port_xmit_wait port_xmit_data port_rcv_data";

pub struct GpuNode {
    pub name: String,
    dir: TempDir,
    uptime_seconds: Cell<u64>,
    boots: Cell<u32>,
    sequence: Cell<u64>,
}

impl GpuNode {
    /// With nothing but an empty `sys`, as a place for a capture.
    pub fn empty(name: &str) -> Self {
        let (uptime_seconds, boots, sequence) = Default::default();
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join("sys")).unwrap();
        Self { name: name.to_owned(), dir, uptime_seconds, boots, sequence }
    }

    /// A healthy node that has been up for two hours.
    pub fn running(name: &str, gpus: usize, ports: usize) -> Self {
        let node = Self::empty(name);
        node.boot();
        node.write("proc/modules", "nvidia 1 0 - Live 0x0\n");
        node.write("proc/loadavg", "0.1 0.1 0.1 1/500 1\n");
        (0..gpus).for_each(|gpu| node.add_gpu(gpu, &Self::gpu_address(gpu)));
        (0..ports).for_each(|port| node.add_port(port));
        node
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.dir.path().join(path)
    }

    /// A reader never sees half of it.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let (path, temporary) = (self.path(path), self.path("temporary"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&temporary, content).unwrap();
        fs::rename(temporary, path).unwrap();
    }

    pub fn link(&self, path: &str, target: impl AsRef<Path>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        symlink(self.dir.path().join(target), self.path(path)).unwrap();
    }

    /// While no agent runs.
    pub fn boot(&self) {
        self.boots.set(self.boots.get() + 1);
        self.write(
            "proc/sys/kernel/random/boot_id",
            format!("{}-{}\n", self.name, self.boots.get()),
        );
        self.write("proc/sys/kernel/osrelease", "6.8.0-45-generic\n");
        self.write("dev/kmsg", "");
        self.sequence.set(0);
        self.uptime_seconds.set(0);
        self.pass_seconds(UPTIME_SECONDS);
    }

    /// The agent's checks go by uptime alone.
    pub fn pass_seconds(&self, seconds: u64) {
        self.uptime_seconds.set(self.uptime_seconds.get() + seconds);
        self.write("proc/uptime", format!("{}.00 1.00\n", self.uptime_seconds.get()));
    }

    /// Like the real one, a pipe makes its reader wait. Unlike it, it forgets what was read. Keep the result open.
    pub fn pipe_kernel_log(&self) -> File {
        fs::remove_file(self.path("dev/kmsg")).unwrap();
        output_of(Command::new("mkfifo").arg(self.path("dev/kmsg")));
        File::options().read(true).write(true).open(self.path("dev/kmsg")).unwrap()
    }

    /// Returns the line as `dmesg` prints it.
    pub fn log(&self, text: &str) -> String {
        let (sequence, seconds) =
            (self.sequence.replace(self.sequence.get() + 1), self.uptime_seconds.get());
        let record = format!("3,{sequence},{},-;{text}\n", seconds * 1_000_000 + sequence);
        let mut log = File::options().append(true).open(self.path("dev/kmsg")).unwrap();
        log.write_all(record.as_bytes()).unwrap();
        format!("[{seconds:5}.{sequence:06}] {text}")
    }

    pub fn log_xid(&self, gpu: usize, code: u32) -> String {
        let address = Self::gpu_address(gpu);
        self.log(&format!(
            "NVRM: Xid (PCI:{}): {code}, pid=1, name=python",
            address.trim_end_matches(".0")
        ))
    }

    pub fn gpu_address(gpu: usize) -> String {
        format!("0000:{:02x}:00.0", 0x18 + 0x10 * gpu)
    }

    /// `path` has its bridges and then its own address. Returns its folder.
    pub fn add_pci_device(&self, path: &str, vendor: u32, class: u32) -> String {
        let dir = format!("sys/devices/pci0000:00/{path}");
        self.write(&format!("{dir}/vendor"), format!("{vendor:#06x}\n"));
        self.write(&format!("{dir}/class"), format!("{:#08x}\n", class << 8));
        self.link(&format!("sys/bus/pci/devices/{}", path.rsplit('/').next().unwrap()), &dir);
        dir
    }

    /// An H100, on the bus and in NVML.
    pub fn add_gpu(&self, gpu: usize, address: &str) {
        if !self.path(&format!("sys/bus/pci/devices/{address}")).exists() {
            let dir = self.add_pci_device(address, 0x10de, 0x0302);
            for name in ["max_link_width", "current_link_width"] {
                self.write(&format!("{dir}/{name}"), "16\n");
            }
        }
        if !self.path(LIBRARY).exists() {
            self.write("nvml/stub.c", include_str!("nvml_stub.c"));
            self.write(LIBRARY, "");
            let mut compile = Command::new("cc");
            compile.args(["-shared", "-fPIC", "-Wall", "-Werror", "-o"]).arg(self.path(LIBRARY));
            output_of(compile.arg(self.path("nvml/stub.c")));
            self.write("nvml/driver", "550.90.07");
        }
        let values = "vbios=96.00.74.00.0D celsius=41 max_celsius=87 milliwatts=120500 sm_megahertz=1980 clock_events=0 \
            pcie_width=16 utilization=0 memory_used=0 nvlinks=111111111111111111 fabric_state=3 field3=0 field4=0 field6=0 \
            field82=45 field94=0 field142=0 field143=0 field144=0 field145=0 field164=26562 field230=0";
        for (name, value) in values.split_whitespace().filter_map(|pair| pair.split_once('=')) {
            self.set_gpu(gpu, name, value);
        }
        self.set_gpu(gpu, "uuid", &format!("GPU-{}-{gpu}", self.name));
        self.set_gpu(gpu, "name", "NVIDIA H100 80GB HBM3");
        self.set_gpu(gpu, "address", address);
        self.write("nvml/count", (gpu + 1).to_string());
    }

    /// `nvml_stub.c` has the names.
    pub fn set_gpu(&self, gpu: usize, name: &str, value: &str) {
        self.write(&format!("nvml/{gpu}/{name}"), value);
    }

    /// How often NVML has been initialised.
    pub fn nvml_inits(&self) -> usize {
        fs::read_to_string(self.path("nvml/inits")).unwrap_or_default().lines().count()
    }

    fn add_port(&self, number: usize) {
        let device = format!("sys/class/infiniband/mlx5_{number}");
        let on_bus = self.add_pci_device(&format!("0001:{:02x}:00.0", number + 1), 0x15b3, 0x0207);
        self.link(&format!("{device}/device"), on_bus);
        let attributes = [
            ("hca_type", "MT4129"),
            ("board_id", "MT_0000000838"),
            ("fw_ver", "28.39.1002"),
            ("ports/1/link_layer", "InfiniBand"),
            ("ports/1/state", "4: ACTIVE"),
            ("ports/1/phys_state", "5: LinkUp"),
            ("ports/1/rate", "400 Gb/sec (4X NDR)"),
        ];
        for (name, value) in attributes {
            self.write(&format!("{device}/{name}"), format!("{value}\n"));
        }
        for name in COUNTERS.split_whitespace() {
            self.write(&format!("{device}/ports/1/counters/{name}"), "0\n");
        }
        self.write(
            &format!("sys/class/infiniband_verbs/uverbs{number}/ibdev"),
            format!("mlx5_{number}\n"),
        );
    }

    /// It started with the node.
    pub fn add_process(&self, pid: u32, name: &str, cgroup: &str) {
        self.write(&format!("proc/{pid}/stat"), format!("{pid} ({name}) S{}\n", " 0".repeat(49)));
        self.write(&format!("proc/{pid}/comm"), format!("{name}\n"));
        self.write(&format!("proc/{pid}/status"), format!("NSpid:\t{pid}\t7\n"));
        self.write(&format!("proc/{pid}/cgroup"), format!("0::{cgroup}\n"));
    }

    /// The agent with this node as its host, and none of our own environment.
    pub fn agent(&self, subcommand: &str) -> Command {
        let mut command = Command::new(built_program("fleetwatch-agent"));
        command.arg(subcommand).env_clear().env("NODE_NAME", &self.name);
        command.env("HOST_ROOT", self.dir.path()).env("STATE_DIR", self.path("state"));
        command.env("NVML_STUB_DIR", self.path("nvml"));
        command
    }
}
