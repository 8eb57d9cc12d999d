//! The kernel's own lines: PCIe errors, machine checks, lockups and OOM kills.

use super::{
    Message, Observation, Phrases, address, after, by_phrase, hex_numbers, leading_number,
    trailing_number,
};
use crate::catalog::Cause;
use crate::verdict::Pci;

const OUT_OF_MEMORY: &Phrases = &[(
    "oom.kill",
    &[
        "out of memory: kill",
        "out of memory and no killable",
        "(oom_kill_allocating_task): kill",
        "+ total-vm:",
        "+invoked oom-killer",
        "+oom-kill:constraint",
        "+oom_reaper: reaped",
    ],
)];

const LOCKUPS: &Phrases = &[
    ("lockup.hard", &["detected hard lockup", "hard lockup on cpu", "kernel panic - not syncing"]),
    (
        "lockup.soft",
        &[
            "bug: soft lockup",
            "bug: workqueue lockup",
            "detected stalls on",
            "detected stall on cpu",
            "detected expedited stalls",
            "+kthread starved for",
        ],
    ),
    ("lockup.hung_task", &["blocked for more than", "blocked in i/o wait for more than"]),
    // Each is longer than a process's name can be.
    (
        "lockup.oops",
        &[
            "bug: unable to handle ",
            "bug: kernel null pointer",
            "unable to handle kernel ",
            "general protection fault, ",
            "general protection fault: ",
            "invalid opcode: 0000 [#",
            "divide error: 0000 [#",
            "+internal error: oops",
        ],
    ),
];

const MACHINE_CHECKS: &Phrases = &[
    (
        "mce.uncorrected",
        &[
            "machine check exception",
            "fatal machine check",
            "machine check: processor context corrupt",
            "uncorrected hardware memory error",
            "[hardware error]: uncorrected",
            "[hardware error]: system fatal error",
            "+hardware memory corruption",
            "+recovery action for",
        ],
    ),
    // A firmware report without a number is of the boot before. `blocks` reads the numbered ones.
    (
        "mce.logged",
        &[
            "[hardware error]: event severity: fatal",
            "[hardware error]: event severity: recoverable",
        ],
    ),
    (
        "mce.corrected",
        &[
            "+machine check events logged",
            "+handling mce memory error",
            "+cmci storm detected",
            "+machine check event:",
            "+mce: [hardware error]",
            "+[hardware error]: corrected error",
            "+[hardware error]: deferred error",
            "+[hardware error]: cpu:",
        ],
    ),
];

/// These lines name no device, but their numbers can look like an address.
fn on_host(text: &str, table: &Phrases) -> Option<Message> {
    Some(Message::Observed(Observation { pci: None, ..by_phrase(text, table)? }))
}

pub fn out_of_memory(text: &str) -> Option<Message> {
    let likely = text.contains("oom") || text.contains("ill");
    likely.then(|| on_host(text, OUT_OF_MEMORY))?
}

pub fn lockup(text: &str) -> Option<Message> {
    on_host(text, LOCKUPS)
}

/// `text` is `line` in lower case.
pub fn machine_check(text: &str, line: &str) -> Option<Message> {
    edac(text, line).or_else(|| logged_bank(text)).or_else(|| on_host(text, MACHINE_CHECKS))
}

/// Reads `Machine Check: 0 Bank 5: bea0000000000108` and AMD's `MC5_STATUS[-|UE|...]: 0xbea0000000000108`, whose bit 61
/// says that the error was not corrected.
fn logged_bank(text: &str) -> Option<Message> {
    let plain = || after(after(after(text, "machine check: ")?, "bank ")?, ": ");
    let decoded =
        after(text, "[hardware error]: ").and_then(|rest| after(after(rest, "_status[")?, "]: 0x"));
    let status = u64::from_str_radix(decoded.or_else(plain)?.get(..16)?, 16).ok()?;
    let observation = Observation::new(Cause::new("mce.logged"), None);
    (status >> 61 & 1 == 1)
        .then(|| Message::Observed(Observation { detail: decoded.is_some(), ..observation }))
}

/// Reads `EDAC MC1: 262 CE memory read error on DIMM_NAME (...)`.
fn edac(text: &str, line: &str) -> Option<Message> {
    let message = after(text, "edac ")?;
    let (rule, (before, rest)) = match message.split_once(" ue ") {
        Some(parts) => ("mce.uncorrected", parts),
        None => ("mce.corrected", message.split_once(" ce ")?),
    };
    let names_a_place =
        ["on ", "row ", "page ", "no information"].iter().any(|word| rest.contains(word));
    after(before, "mc").and_then(leading_number).filter(|_| names_a_place)?;
    let module = after(rest, "on ").map(|name| &line[line.len() - name.len()..]);
    let module = module.and_then(|name| name.split(" (").next());
    let observation = Observation::new(Cause::new(rule), None).of_part(module);
    Some(Message::Counted(observation, trailing_number(before).unwrap_or(1)))
}

/// "Uncorrected" contains "corrected", and "Non-Fatal" contains "Fatal".
fn pcie_rule(severity: &str) -> &'static str {
    if severity.contains("non-fatal") {
        "aer.non_fatal"
    } else if severity.contains("fatal") || severity.contains("uncorrect") {
        "aer.fatal"
    } else {
        "aer.corrected"
    }
}

pub fn pcie(text: &str) -> Option<Message> {
    let observe = |rule, pci| Observation::new(Cause::new(rule), pci);
    if let Some(severity) = after(text, "pcie bus error:") {
        return Some(Message::Observed(observe(pcie_rule(severity), address(text))));
    }
    if text.contains("] error status/mask=") {
        return Some(Message::Observed(observe("aer.corrected", address(text)).detail()));
    }
    let message = after(text, " aer: ").or_else(|| after(text, " dpc: "))?;
    let port = address(text);
    let observation = if let Some(status) = after(message, "containment event") {
        // Bits 2 and 1 are the trigger, and 2 is ERR_FATAL. For a port's own error, the next lines give the severity.
        let is_fatal = hex_numbers(status).next().is_some_and(|status| status >> 1 & 3 == 2);
        let source = after(status, "received from").and_then(address).or(port);
        observe(if is_fatal { "aer.fatal" } else { "aer.non_fatal" }, source)
    } else if let Some((severity, source)) = message.split_once(" received") {
        // The port that reports an error is often not the device that had it.
        let source = address(source).or_else(|| by_requester_id(port?, source)).or(port);
        severity.contains("error").then(|| observe(pcie_rule(severity), source))?
    } else if message.contains("can't recover") || message.contains("recovery failed") {
        // A driver without a recovery hook prints these after a non-fatal error too.
        observe("aer.non_fatal", port)
    } else if message.contains("err_fatal detected") {
        observe("aer.fatal", port)
    } else if message.contains("error detected") || message.contains("err_nonfatal detected") {
        observe("aer.non_fatal", port)
    } else if message.contains("aer_status:") {
        observe("aer.corrected", port)
    } else {
        return None;
    };
    Some(Message::Observed(observation.detail()))
}

/// Old kernels print `id=00e5`: eight bits of bus, five of device and three of function.
fn by_requester_id(port: Pci, text: &str) -> Option<Pci> {
    let [bus, rest] = u16::from_str_radix(after(text, "id=")?.get(..4)?, 16).ok()?.to_be_bytes();
    Some(Pci { bus, device: rest >> 3, ..port })
}

/// The PCI core's words, whichever driver holds the device. NVMe's own rule has come before.
pub fn inaccessible_device(text: &str) -> Option<Message> {
    let says = |phrase| text.contains(phrase);
    let is_gone = says("device inaccessible")
        || says("config space inaccessible")
        || says("not ready ") && says("ms after ") && says("giving up");
    let pci = is_gone.then(|| address(text))??;
    Some(Message::Observed(Observation::new(Cause::new("pcie.inaccessible"), Some(pci)).detail()))
}
