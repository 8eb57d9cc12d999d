use std::io::{BufRead, BufReader, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use faults::explain::{Explainer, Explanation};

use crate::output::{self, or_dash};

/// The rest of a longer line is read as further lines.
const MAX_LINE_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// From dmesg, journalctl or syslog [default: standard input]
    file: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let explanation = match self.file.filter(|path| path != Path::new("-")) {
            Some(path) => (std::fs::File::open(&path).map_err(Into::into))
                .and_then(|file| read(BufReader::new(file)))
                .with_context(|| format!("cannot read {}", path.display()))?,
            None => {
                if std::io::stdin().is_terminal() {
                    eprintln!("Paste kernel lines, then press Ctrl-D.");
                }
                read(std::io::stdin().lock()).context("cannot read standard input")?
            }
        };
        if self.json { output::json(&explanation) } else { show(&explanation) }
    }
}

fn read(mut input: impl BufRead) -> Result<Explanation> {
    let start = input.fill_buf()?;
    if start.is_empty() {
        eprintln!(
            "warning: the log is empty, so this says nothing of the node; dmesg may need sudo"
        );
    }
    let is_packed = [&b"\x1f\x8b"[..], b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"PK\x03\x04"]
        .iter()
        .any(|magic| start.starts_with(magic));
    ensure!(
        !is_packed,
        "it is compressed: unpack it first, as with `zcat FILE | fleetwatch explain`"
    );
    ensure!(
        !start.starts_with(b"LPKSHHRH"),
        "it is a binary journal: pipe in `journalctl -k --file FILE`"
    );
    // PowerShell saves UTF-16.
    let unit_of = match start {
        [0xff, 0xfe, ..] => Some(u16::from_le_bytes as fn([u8; 2]) -> u16),
        [0xfe, 0xff, ..] => Some(u16::from_be_bytes as fn([u8; 2]) -> u16),
        _ => None,
    };
    let mut bytes = Vec::new();
    if let Some(unit_of) = unit_of {
        input.read_to_end(&mut bytes)?;
        let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit_of).collect();
        return Ok(faults::explain::explain(&String::from_utf16_lossy(&units))?);
    }
    let mut explainer = Explainer::default();
    while input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? > 0 {
        // Where a carriage return alone ends lines, the read stops in the middle of one.
        let end =
            bytes.iter().rposition(|byte| b"\r\n".contains(byte)).map_or(bytes.len(), |at| at + 1);
        explainer.read(&String::from_utf8_lossy(&bytes[..end]))?;
        bytes.drain(..end);
    }
    explainer.read(&String::from_utf8_lossy(&bytes))?;
    Ok(explainer.finish())
}

fn show(Explanation { observations, incidents }: &Explanation) -> Result<()> {
    if observations.is_empty() {
        return output::line("No faults in this log.");
    }
    for verdict in incidents {
        super::show_verdict(verdict)?;
        output::line("")?;
    }
    if incidents.is_empty() {
        output::line("Nothing here needs action.\n")?;
    }
    let rows = observations.iter().map(|seen| {
        let (code, pci) = (or_dash(seen.code.as_ref()), or_dash(seen.pci));
        [
            seen.kind.to_string(),
            code,
            pci,
            seen.count.to_string(),
            seen.blame.to_string(),
            seen.explanation.to_owned(),
        ]
    });
    output::table(["KIND", "CODE", "PCI", "COUNT", "BLAME", "MEANING"], rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_across_two_reads_is_kept_whole() {
        let fault = "NVRM: Xid (PCI:0000:10:00): 79, pid=7, name=python, details";
        for (end, last) in [("\r", "\r"), ("\r", ""), ("\n", "")] {
            let log = format!("{}{end}{fault}{last}", "x".repeat(MAX_LINE_BYTES as usize - 10));
            assert_eq!(read(log.as_bytes()).unwrap().incidents.len(), 1);
        }
    }
}
