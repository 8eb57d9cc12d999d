//! Reads one kernel line. Rules search for the message inside the line and ignore case, so any prefix will do.

mod blocks;
mod devices;
mod host;
mod nvidia;
mod nvlink;
pub mod prefix;
mod storage;

pub use blocks::Blocks;
use blocks::Fragment;
use serde::{Deserialize, Serialize};

use crate::catalog::{Cause, Recovery};
use crate::verdict::{Code, Pci};

/// The kernel cuts its own lines near 1 KiB.
const MAX_LINE_BYTES: usize = 2048;
/// The agent and the install bundle put this into the kernel log's stream each minute, since a quiet kernel prints nothing.
pub const HEARTBEAT: &str = "fleetwatch: kernel log heartbeat";
const QUOTING: [&str; 5] = ["audit: ", "apparmor=", "]: segfault at ", "traps: ", " comm: "];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub cause: Cause,
    pub pci: Option<Pci>,
    /// A drive, port, link or memory module.
    pub part: Option<String>,
    /// The line adds to an event that another line names better.
    pub detail: bool,
}

impl Observation {
    pub fn new(cause: Cause, pci: Option<Pci>) -> Self {
        Self { cause, pci, part: None, detail: false }
    }

    fn detail(self) -> Self {
        Self { detail: true, ..self }
    }

    fn of_part(self, part: Option<&str>) -> Self {
        Self { part: part.map(str::to_owned), ..self }
    }
}

#[derive(Debug)]
pub enum Message {
    Observed(Observation),
    /// So many corrected errors on one memory module.
    Counted(Observation, u64),
    /// A clean-up that names the Xid which caused it.
    Aftermath(Observation, u32),
    /// Printed once a boot, ahead of a GPU's first Xid.
    GpuIdentity(Pci, String),
    /// Without an address, it is of the GPU that was named last.
    GpuSerial(Option<Pci>, String),
    Fragment(Fragment),
}

/// What one line says by itself, for the agent's checks.
#[derive(Debug, Clone)]
pub struct KernelFault {
    pub rule: &'static str,
    /// The number of an Xid or SXid.
    pub code: Option<u32>,
    pub is_xid: bool,
    pub pci: Option<Pci>,
    /// `None` if it is no fault.
    pub severity: Option<model::Severity>,
    /// A reset of the GPU mends it.
    pub needs_reset: bool,
}

impl KernelFault {
    pub fn of(line: &str) -> Option<Self> {
        let (Message::Observed(what) | Message::Counted(what, _) | Message::Aftermath(what, _)) =
            parse(clip(line))?
        else {
            return None;
        };
        let (rule, code) = (what.cause.rule, what.cause.code.as_ref());
        Some(Self {
            rule: &rule.id,
            code: if let Some(Code::Number(code)) = code { Some(*code) } else { None },
            is_xid: what.cause.xid_code().is_some(),
            pci: what.pci,
            severity: rule.severity,
            needs_reset: matches!(rule.recovery, Recovery::Reset | Recovery::Quiet),
        })
    }
}

pub fn clip(line: &str) -> &str {
    line[..line.floor_char_boundary(MAX_LINE_BYTES)].trim()
}

pub fn parse(line: &str) -> Option<Message> {
    let lower = line.to_ascii_lowercase();
    let text = lower.as_str();
    // Tenants choose their processes' names and paths. Whatever quotes one can neither fake a fault nor hide one.
    let before_xid = text.split_once("nvrm: xid").map_or(text, |(before, _)| before);
    if QUOTING.iter().any(|mark| before_xid.contains(mark)) {
        return None;
    }
    host::out_of_memory(before_xid)
        .or_else(|| host::lockup(before_xid))
        .or_else(|| nvidia::parse(text, line))
        .or_else(|| host::pcie(text))
        .or_else(|| storage::parse(text))
        .or_else(|| devices::parse(text))
        .or_else(|| host::inaccessible_device(text))
        .or_else(|| blocks::firmware_report(text).map(Message::Fragment))
        .or_else(|| host::machine_check(text, line))
}

/// A rule, and the phrases that call for it. One that starts with `+` marks a detail line.
type Phrases = [(&'static str, &'static [&'static str])];

/// The first rule with a phrase in the text.
fn by_phrase(text: &str, table: &Phrases) -> Option<Observation> {
    table.iter().find_map(|(rule, phrases)| {
        let phrase = phrases.iter().find(|phrase| text.contains(phrase.trim_start_matches('+')))?;
        let observation = Observation::new(Cause::new(rule), address(text));
        Some(Observation { detail: phrase.starts_with('+'), ..observation })
    })
}

fn address(text: &str) -> Option<Pci> {
    Some(Pci::find(text)?.0)
}

fn after<'a>(text: &'a str, marker: &str) -> Option<&'a str> {
    Some(text.split_once(marker)?.1)
}

fn leading_number(text: &str) -> Option<u32> {
    text.trim_start().split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// The number that the text ends with.
fn trailing_number(text: &str) -> Option<u64> {
    text.trim_end().rsplit(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Every `0x` number of the text.
fn hex_numbers(text: &str) -> impl Iterator<Item = u64> {
    text.split("0x").skip(1).filter_map(|rest| {
        u64::from_str_radix(rest.split(|c: char| !c.is_ascii_hexdigit()).next()?, 16).ok()
    })
}
