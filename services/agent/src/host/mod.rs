//! Reads the node's `sys`, `proc` and `dev`. A file that is missing or malformed costs only the field that it fills.

pub mod amd;
pub mod net;
pub mod nvme;
pub mod pci;
pub mod proc;
pub mod rdma;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use node_checks::readings::Reading;

/// The table of mounts is the longest.
const MAX_FILE_BYTES: u64 = 8 << 20;

#[derive(Debug, Clone)]
pub struct Host {
    root: PathBuf,
}

impl Host {
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// An absolute path is the node's too.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path.as_ref().strip_prefix("/").unwrap_or(path.as_ref()))
    }

    pub fn boot_id(&self) -> Option<String> {
        text(self.path("proc/sys/kernel/random/boot_id")).filter(|id| !id.is_empty())
    }

    pub fn uptime_ms(&self) -> Option<i64> {
        let seconds = number::<f64>(self.path("proc/uptime"))
            .filter(|seconds| (0.0..1e10).contains(seconds))?;
        Some((seconds * 1e3) as i64)
    }

    /// It changes with the machine, and with a virtual machine's size.
    pub fn machine(&self) -> String {
        let fields = ["product_uuid", "product_name"]
            .map(|name| text(self.path("sys/class/dmi/id").join(name)));
        fields.map(Option::unwrap_or_default).join(" ")
    }

    pub fn is_virtual_machine(&self) -> bool {
        // The first processor's flags come early, and the whole file is slow to make.
        let mut start = String::new();
        let _ = File::open(self.path("proc/cpuinfo"))
            .and_then(|file| file.take(4096).read_to_string(&mut start));
        start.split_whitespace().any(|flag| flag == "hypervisor")
            || self.path("sys/hypervisor/type").exists()
    }
}

pub fn reading<T>(result: io::Result<T>) -> Reading<T> {
    match result {
        Ok(value) => Reading::Read(value),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Unsupported) => {
            Reading::Absent
        }
        Err(error) => Reading::Unreadable(error.to_string()),
    }
}

pub fn read(path: impl AsRef<Path>) -> io::Result<String> {
    let mut bytes = Vec::with_capacity(1024);
    File::open(path)?.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}

pub fn text(path: impl AsRef<Path>) -> Option<String> {
    read(path).ok()
}

/// The number that a file such as `4: ACTIVE` or `400 Gb/sec` starts with.
pub fn read_number<T: FromStr>(path: impl AsRef<Path>) -> Reading<T> {
    reading(read(&path)).and_then(|text| {
        match text.split([' ', ':']).next().unwrap_or_default().parse() {
            Ok(number) => Reading::Read(number),
            Err(_) => Reading::Unreadable(format!("{} holds no number", file_name(path.as_ref()))),
        }
    })
}

pub fn number<T: FromStr + Copy>(path: impl AsRef<Path>) -> Option<T> {
    read_number(path).get().copied()
}

pub fn hex(path: impl AsRef<Path>) -> Option<u32> {
    u32::from_str_radix(text(path)?.trim_start_matches("0x"), 16).ok()
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// In order.
pub fn entries(dir: impl AsRef<Path>) -> Reading<Vec<PathBuf>> {
    reading(fs::read_dir(dir)).map(|all| {
        let mut paths: Vec<_> = all.flatten().map(|entry| entry.path()).collect();
        paths.sort();
        paths
    })
}

/// Of a device's folder in sysfs.
pub fn pci_address(device: &Path) -> Option<String> {
    let is_address = |name: &String| name.len() >= 12 && name.parse::<faults::Pci>().is_ok();
    let by_event = || {
        Some(
            text(device.join("uevent"))?
                .lines()
                .find_map(|it| it.strip_prefix("PCI_SLOT_NAME="))?
                .into(),
        )
    };
    fs::canonicalize(device).ok().map(|path| file_name(&path)).filter(is_address).or_else(by_event)
}

pub fn is_virtual_function(device: &Path) -> bool {
    device.join("physfn").symlink_metadata().is_ok()
}
