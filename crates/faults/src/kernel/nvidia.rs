//! The lines of NVIDIA's GPU and NVSwitch drivers.
//!
//! A process name sits between an Xid's code and its details, and tenants choose it. So the code is read from the
//! left and the details from the right.

use super::blocks::Fragment;
use super::{
    Message, Observation, Phrases, address, after, by_phrase, hex_numbers, leading_number, nvlink,
};
use crate::catalog::Cause;
use crate::verdict::Pci;

const WITHOUT_XID: &Phrases = &[
    ("driver.init", &["+rminitadapter failed", "+rm_init_adapter failed"]),
    ("bus.fallen", &["+nv_err_gpu_is_lost"]),
    (
        "driver.mismatch",
        &[
            "api mismatch",
            "+kernel module has the version",
            "nvidia-modeset: version mismatch",
            "nvidia-modeset: error: version mismatch",
        ],
    ),
    ("driver.uvm", &["+uvm encountered global fatal error"]),
    ("driver.reset_required", &["+nv_err_reset_required", "+gpu marked for reset"]),
    ("driver.nvlink", &["+failed to update rx detect link mask", "+postrxdetlinkmask failed"]),
];

/// `text` is `line` in lower case.
pub fn parse(text: &str, line: &str) -> Option<Message> {
    let Some(message) = after(text, "nvrm:").map(str::trim_start) else {
        let other = || failed_probe(text).or_else(|| by_phrase(text, WITHOUT_XID));
        return switch(text).or_else(other).map(Message::Observed);
    };
    if let Some(rest) = message.strip_prefix("xid") {
        return xid(rest);
    }
    let pci = address(message);
    if message.contains("fallen off the bus") {
        return Some(match pci {
            Some(_) => Message::Observed(Observation::new(Cause::new("bus.fallen"), pci).detail()),
            None => Message::Fragment(Fragment::ProbeFailed),
        });
    }
    if message.starts_with("the nvidia gpu ") {
        return Some(Message::Fragment(Fragment::ProbeOf(pci?)));
    }
    if message.starts_with("gpu at ") {
        let uuid = word(after(message, ": gpu-")?)?;
        return Some(Message::GpuIdentity(pci?, format!("GPU-{uuid}")));
    }
    if let Some(rest) = after(message, "serial number").filter(|_| message.starts_with("gpu ")) {
        let rest = &line[line.len() - rest.len()..];
        let serial = word(rest.trim_start_matches(" is").trim_start_matches([':', ' ']))?;
        return (serial != "0").then(|| Message::GpuSerial(pci, serial.to_owned()));
    }
    by_phrase(message, WITHOUT_XID).map(Message::Observed)
}

/// The kernel's own line, in its newer wording and its older.
fn failed_probe(text: &str) -> Option<Observation> {
    let failed = text.contains("probe with driver nvidia failed")
        || after(text, "nvidia: probe of ").is_some_and(|rest| rest.contains(" failed"));
    failed.then(|| Observation::new(Cause::new("driver.probe"), address(text)).detail())
}

fn word(text: &str) -> Option<&str> {
    let word = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').next();
    word.filter(|word| (1..=64).contains(&word.len()))
}

/// Reads `(PCI:0000:3b:00 GPU-I:05): 79, details`.
fn address_and_code(text: &str) -> Option<(Pci, u32, &str)> {
    let (inside, rest) = text.trim_start().strip_prefix('(')?.split_once(')')?;
    let rest = rest.strip_prefix(':')?;
    Some((address(inside)?, leading_number(rest)?, after(rest, ",").unwrap_or_default()))
}

fn xid(text: &str) -> Option<Message> {
    let (pci, code, details) = address_and_code(text)?;
    let last = |marker| details.rsplit_once(marker).map(|(_, rest): (&str, &str)| rest);
    let (cause, link) = match code {
        74 => nvlink::registers(details),
        144..=150 => (nvlink::fifth_generation(code, details), None),
        154 => {
            let action = last(" to ").and_then(|rest| hex_numbers(rest).next());
            (action.map_or_else(|| Cause::xid(code), Cause::recovery), None)
        }
        94 if last("rst: yes").is_some_and(|rest| rest.len() <= ", d-rst: no".len()) => {
            (Cause::numbered("xid.contained_reset", code), None)
        }
        _ => (Cause::xid(code), None),
    };
    let observation = Observation { part: link, ..Observation::new(cause, Some(pci)) };
    Some(match last("caused by previous xid").and_then(leading_number) {
        Some(previous) if previous != code => Message::Aftermath(observation, previous),
        _ => Message::Observed(observation),
    })
}

/// The line's own Fatal or Non-fatal outranks any table.
fn switch(text: &str) -> Option<Observation> {
    let (pci, code, details) =
        address_and_code(after(text, " sxid").or(text.strip_prefix("sxid"))?)?;
    let details = details.trim_start();
    let detail = details.starts_with("severity ") || details.starts_with("data {");
    let whole_switch = matches!(code, 10003 | 12020 | 22003 | 22011 | 23001..=23017);
    // The driver's second line repeats the word as a number, which counts when the first line is lost.
    let says = |words: [&str; 2]| words.iter().any(|word| details.starts_with(word));
    let fatal = says(["fatal", "severity 1"]) || whole_switch && !says(["non-fatal", "severity 0"]);
    let rule = match code {
        10004 => "sxid.hot",
        10005 => "sxid.cooled",
        _ if fatal && whole_switch => "sxid.switch_down",
        _ if fatal => "sxid.fatal",
        12028 => "sxid.access",
        _ => "sxid.non_fatal",
    };
    Some(Observation { detail, ..Observation::new(Cause::numbered(rule, code), Some(pci)) })
}
