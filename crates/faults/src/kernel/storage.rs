//! The lines of NVMe drives and targets, RAID arrays and filesystems.

use super::{Message, Observation, Phrases, after, by_phrase, hex_numbers};
use crate::catalog::Cause;

const NVME: &Phrases = &[
    (
        "nvme.lost",
        &[
            "not ready; aborting",
            "after probe failure",
            "after reset failure",
            "disable controller",
            "unable to change power state",
        ],
    ),
    ("nvme.fabric_lost", &["removing controller...", "reconnecting failed, removing"]),
    (
        "nvme.fabric",
        &[
            ": timeout cid",
            ": timeout request",
            "+starting error recovery",
            "+reconnecting in ",
            "+failed reconnect attempt",
            "+failed nvme_keep_alive_end_io",
            "+keep-alive timer expired",
            "+transport association event",
            "+controller connectivity lost",
        ],
    ),
    (
        "nvme.reset",
        &[
            "reset controller",
            "controller is down",
            "resetting controller due to",
            "+identify controller failed",
        ],
    ),
    ("nvme.timeout", &["timeout, aborting", "timeout, completion polled", "+abort status"]),
    ("nvme.media", &["medium error", "unrecovered read error", "+i/o error"]),
];

const RAID: &Phrases = &[
    ("storage.raid_failed", &["cannot continue operation", "failing array", "array has failed"]),
    ("storage.raid_degraded", &["disk failure on"]),
];

const FILESYSTEMS: [&str; 7] =
    ["xfs (", "ext4-fs", "ext3-fs", "btrfs", "f2fs-fs", "aborting journal", "jbd2: "];
const FILESYSTEM: &Phrases = &[(
    "storage.filesystem",
    &[
        "shutting down filesystem",
        "filesystem has been shut down",
        "remounting filesystem read-only",
        "forced readonly",
        "+xfs_do_force_shutdown",
        "+aborting journal on device",
        "+detected aborted journal",
    ],
)];

pub fn parse(text: &str) -> Option<Message> {
    // A filesystem's line may name an NVMe drive, and say "I/O error".
    let observation = if FILESYSTEMS.iter().any(|name| text.contains(name)) {
        filesystem(text).or_else(|| nvme(text))
    } else if let Some(rest) = after(text, "md/raid").or_else(|| after(text, " md: ")) {
        by_phrase(text, RAID).map(|seen| seen.of_part(device(rest, "md")))
    } else {
        nvme(text)
    };
    observation.map(Message::Observed)
}

/// The first name such as `nvme3`.
fn device<'a>(text: &'a str, stem: &str) -> Option<&'a str> {
    text.match_indices(stem).find_map(|(at, _)| {
        let digits = text[at + stem.len()..].bytes().take_while(u8::is_ascii_digit).count();
        (1..=4).contains(&digits).then(|| &text[at..at + stem.len() + digits])
    })
}

fn filesystem(text: &str) -> Option<Observation> {
    let named = ["(device ", "on device ", "fs ("].iter().find_map(|mark| after(text, mark));
    let name = named.and_then(|rest| rest.split([')', ':', ' ', '.']).next());
    // A journal is named after its device and its inode.
    let name = name
        .map(|name| if text.contains("journal on") { name.trim_end_matches("-8") } else { name });
    // A user's own shutdown is no fault, and a loop device is an image or a container's scratch file.
    if text.contains("user initiated shutdown") || name.is_some_and(|name| name.starts_with("loop"))
    {
        return None;
    }
    Some(Observation { pci: None, ..by_phrase(text, FILESYSTEM)?.of_part(name) })
}

fn nvme(text: &str) -> Option<Observation> {
    if !text.contains("nvme") {
        return None;
    }
    let seen = match after(text, "(sct ") {
        Some(status) => failed_command(text, status)?,
        // The fabric drivers add nothing to the words of a timeout.
        None if text.ends_with(" timeout") && text.contains(" qid ") => {
            Observation::new(Cause::new("nvme.fabric"), None)
        }
        None => by_phrase(text, NVME)?,
    };
    Some(seen.of_part(device(text, "nvme")))
}

/// Reads `(sct 0x2 / sc 0x81)`. A kernel without verbose NVMe errors calls every status "I/O Error".
fn failed_command(text: &str, status: &str) -> Option<Observation> {
    let mut numbers = hex_numbers(status);
    let (kind, code) = (numbers.next()?, numbers.next()?);
    let is_io = text.contains(" @ lba ") || text.contains("i/o cmd");
    let rule = match (kind, code) {
        // Media and data integrity errors, and the drive's own internal error.
        (2, _) | (0, 0x6) => "nvme.media",
        // What else fails an admin command is a tool that asks for something that the drive lacks.
        _ if !is_io => return None,
        // Invalid opcode or field, as for a discard that the drive does not support.
        (0, 0x1 | 0x2) => return None,
        (3, _) => "nvme.timeout",
        _ => "nvme.media",
    };
    let names_the_error = text.contains("unrecovered read error") || text.contains("write fault");
    Some(Observation { detail: !names_the_error, ..Observation::new(Cause::new(rule), None) })
}
