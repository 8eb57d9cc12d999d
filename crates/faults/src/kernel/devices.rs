//! The lines of the mlx5 and amdgpu drivers.

use super::{Message, Observation, Phrases, address, by_phrase, trailing_number};
use crate::catalog::Cause;
use crate::verdict::Pci;

const MLX5: &Phrases = &[
    (
        "mlx5.fatal",
        &[
            "health compromised",
            "unrecoverable",
            "fatal error",
            "health recovery failed",
            "pci reads still not working",
            "pci slot is unavailable",
            "+handling bad device",
        ],
    ),
    (
        "mlx5.command",
        &[
            "timeout. will cause a leak",
            "no done completion",
            "failed to allocate command entry",
            "initializing state, aborting",
        ],
    ),
    ("mlx5.probe", &["+mlx5_init_one failed", "+mlx5_load_one failed"]),
    ("mlx5.transmit", &["tx timeout", "transmit queue", "error cqe on"]),
    ("mlx5.module", &["cable error", "high temperature", "module event[error]"]),
    ("mlx5.health", &["health issue observed", "firmware internal error", "+: synd 0x"]),
    ("mlx5.slot_power", &["insufficient power"]),
    ("mlx5.link_down", &["link down", "+cable unplugged"]),
    ("mlx5.link_up", &["link up", "link active"]),
];

const AMDGPU: &Phrases = &[
    ("amdgpu.bad_pages", &["reaches threshold", "exceed threshold", "exceeds threshold"]),
    (
        "amdgpu.uncorrectable",
        &["uncorrectable hardware error", "poison is consumed", "poison consumption"],
    ),
    ("amdgpu.corrected", &["correctable hardware error"]),
    ("amdgpu.error_dump", &["+[hardware error]", "deferred hardware error"]),
    (
        "amdgpu.lost",
        &[
            "asic reset failed",
            "gpu recovery failed",
            "fatal error during gpu init",
            "device lost from bus",
            "gpu over temperature",
        ],
    ),
    ("amdgpu.page_fault", &["page fault (", "gpu fault detected", "+protection_fault_status"]),
    (
        "amdgpu.hang",
        &[
            "gpu reset begin",
            "timeout, signaled seq",
            "timeout, but soft recovered",
            "wait loop timeout",
            "+unrecoverable state",
            "mes failed to respond",
            "failed to remove hardware queue",
            "hws hang",
            "queue preemption failed",
            "not done with your previous command",
            "+test failed (-110)",
            "+vram is lost",
        ],
    ),
];

pub fn parse(text: &str) -> Option<Message> {
    let observation = if text.contains("mlx5_") {
        mlx5(text)
    } else if text.contains("amdgpu") {
        amdgpu(text)
    } else {
        None
    };
    observation.map(Message::Observed)
}

fn mlx5(text: &str) -> Option<Observation> {
    // Monitoring tools cause these by reading registers that the firmware keeps to itself.
    if text.contains("access_reg") && !text.contains("timeout") {
        return None;
    }
    // Each port of an adapter is a PCI function.
    Some(by_phrase(text, MLX5)?.of_part(Pci::find(text).map(|(_, function)| function)))
}

fn amdgpu(text: &str) -> Option<Observation> {
    if text.contains("gpu reset(") && text.contains(") failed") {
        return Some(Observation::new(Cause::new("amdgpu.lost"), address(text)));
    }
    // The driver reports its totals when they are zero, too.
    if let Some((before, _)) = text.split_once(" hardware errors") {
        let (count, _) = before.rsplit_once(' ')?;
        if trailing_number(count.trim_end_matches(" new")) == Some(0) {
            return None;
        }
    }
    by_phrase(text, AMDGPU)
}
