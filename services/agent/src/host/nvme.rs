//! The SMART log of each NVMe drive, by the admin command Get Log Page.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use node_checks::readings::{Reading, SmartLog};
use rustix::ioctl::{Ioctl, IoctlOutput, Opcode, opcode};

use super::{Host, entries, file_name, text};

const GET_LOG_PAGE: u8 = 0x02;
const SMART_PAGE: u32 = 0x02;
const PAGE_BYTES: usize = 512;

/// An inner error is the drive's own failure of the command.
pub fn drives(host: &Host) -> Reading<BTreeMap<String, Reading<Result<SmartLog, String>>>> {
    let is_local =
        |dir: &&PathBuf| text(dir.join("transport")).is_none_or(|transport| transport == "pcie");
    let drive = |dir: &PathBuf| {
        let log = smart_log(&host.path("dev").join(file_name(dir)));
        (
            file_name(dir),
            log.map_or_else(|error| Reading::Unreadable(error.to_string()), Reading::Read),
        )
    };
    entries(host.path("sys/class/nvme")).and_then(|all| match all.is_empty() {
        true => Reading::Absent,
        false => Reading::Read(all.iter().filter(is_local).map(drive).collect()),
    })
}

/// The kernel's `nvme_passthru_cmd`.
#[repr(C)]
#[derive(Default)]
struct AdminCommand {
    opcode: u8,
    flags: u8,
    reserved: u16,
    namespace: u32,
    words_2_and_3: [u32; 2],
    metadata: u64,
    data: u64,
    metadata_bytes: u32,
    data_bytes: u32,
    words_10_to_15: [u32; 6],
    timeout_ms: u32,
    result: u32,
}

const _: () = assert!(size_of::<AdminCommand>() == 72);

// The opcode is NVME_IOCTL_ADMIN_CMD, which takes this structure and returns the drive's status.
#[allow(unsafe_code)]
unsafe impl Ioctl for AdminCommand {
    type Output = IoctlOutput;
    const IS_MUTATING: bool = true;

    fn opcode(&self) -> Opcode {
        opcode::read_write::<Self>(b'N', 0x41)
    }

    fn as_ptr(&mut self) -> *mut std::ffi::c_void {
        std::ptr::from_mut(self).cast()
    }

    unsafe fn output_from_ptr(
        status: IoctlOutput,
        _: *mut std::ffi::c_void,
    ) -> rustix::io::Result<IoctlOutput> {
        Ok(status)
    }
}

fn smart_log(device: &Path) -> io::Result<Result<SmartLog, String>> {
    let mut page = [0_u8; PAGE_BYTES];
    let command = AdminCommand {
        opcode: GET_LOG_PAGE,
        namespace: u32::MAX,
        data: page.as_mut_ptr().expose_provenance() as u64,
        data_bytes: PAGE_BYTES as u32,
        words_10_to_15: [SMART_PAGE | (PAGE_BYTES as u32 / 4 - 1) << 16, 0, 0, 0, 0, 0],
        ..AdminCommand::default()
    };
    // The kernel writes at most `data_bytes` to `page`, which outlives the call.
    #[allow(unsafe_code)]
    let status = unsafe { rustix::ioctl::ioctl(File::open(device)?, command) }?;
    Ok(match status {
        0 => Ok(SmartLog {
            critical_warning: page[0],
            available_spare: page[3],
            available_spare_threshold: page[4],
        }),
        status => Err(format!("status {status:#04x}")),
    })
}
