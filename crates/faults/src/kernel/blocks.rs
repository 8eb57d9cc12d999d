//! Events that span several lines. The lines may come in separate requests and in any order, so each one that adds to
//! an event yields the event as far as it is known.

use serde::{Deserialize, Serialize};

use super::prefix::LineTime;
use super::{Observation, address, after, trailing_number};
use crate::catalog::Cause;
use crate::verdict::Pci;

const MAX_BLOCKS: usize = 16;
const BLOCK_SPAN_US: i64 = 60_000_000;

#[derive(Debug)]
pub enum Fragment {
    /// The first line of a complaint at driver probe, which has the address.
    ProbeOf(Pci),
    /// Its last line, if the GPU has fallen off the bus.
    ProbeFailed,
    /// A line of the firmware's error report with this number.
    Report(u64, Field),
}

#[derive(Debug)]
pub enum Field {
    Severity(BlockSeverity),
    Section(Section),
    Device(Pci),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum BlockSeverity {
    Corrected,
    Recoverable,
    Fatal,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Section {
    Pcie,
    Host,
    FallenGpu,
}

/// Reads `{12}[Hardware Error]:   section_type: PCIe error` and its siblings.
pub fn firmware_report(text: &str) -> Option<Fragment> {
    let (before, rest) = text.split_once("}[hardware error]:")?;
    let field = if let Some(severity) =
        after(rest, "severity: ").or_else(|| after(rest, ", type: "))
    {
        Field::Severity(match severity.trim() {
            "fatal" => BlockSeverity::Fatal,
            "recoverable" => BlockSeverity::Recoverable,
            _ => BlockSeverity::Corrected,
        })
    } else if let Some(section) = after(rest, "section_type:").or(after(rest, "section type:")) {
        Field::Section(if section.contains("pcie") { Section::Pcie } else { Section::Host })
    } else {
        Field::Device(address(rest.trim_start().strip_prefix("device_id:")?)?)
    };
    Some(Fragment::Report(trailing_number(before)?, field))
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Block {
    /// `None` for a complaint at probe.
    number: Option<u64>,
    #[serde(rename = "moment")]
    line_time: LineTime,
    gravity: BlockSeverity,
    section: Option<Section>,
    device: Option<Pci>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Blocks(Vec<Block>);

impl Blocks {
    pub fn add(
        &mut self,
        fragment: Fragment,
        line_time: LineTime,
    ) -> Option<(Observation, LineTime)> {
        let (number, next_gpu) = match fragment {
            Fragment::Report(number, _) => (Some(number), false),
            Fragment::ProbeOf(_) => (None, true),
            Fragment::ProbeFailed => (None, false),
        };
        let open = self.0.iter().rposition(|block| {
            block.number == number
                && (block.line_time.recorded_us - line_time.recorded_us).abs() <= BLOCK_SPAN_US
                && !(next_gpu && block.device.is_some())
        });
        let at = open.unwrap_or_else(|| {
            self.0.drain(..self.0.len().saturating_sub(MAX_BLOCKS));
            let gravity = BlockSeverity::Corrected;
            self.0.push(Block { number, line_time, gravity, section: None, device: None });
            self.0.len() - 1
        });
        let block = &mut self.0[at];
        match fragment {
            // Only the first line has a stamp.
            Fragment::ProbeOf(pci) => (block.device, block.line_time) = (Some(pci), line_time),
            Fragment::ProbeFailed => block.section = Some(Section::FallenGpu),
            Fragment::Report(_, field) => {
                block.line_time = line_time;
                match field {
                    Field::Severity(BlockSeverity::Corrected) => {}
                    Field::Severity(gravity) => block.gravity = gravity,
                    Field::Section(section) => block.section = Some(section),
                    Field::Device(pci) => block.device = Some(pci),
                }
            }
        }
        let rule = match (block.section?, block.gravity) {
            (Section::FallenGpu, _) => "bus.fallen",
            (Section::Pcie, BlockSeverity::Corrected) => "aer.corrected",
            (Section::Pcie, BlockSeverity::Recoverable) => "aer.non_fatal",
            (Section::Pcie, BlockSeverity::Fatal) => "aer.fatal",
            (Section::Host, BlockSeverity::Corrected) => "mce.corrected",
            (Section::Host, _) => "mce.uncorrected",
        };
        Some((Observation::new(Cause::new(rule), block.device), block.line_time))
    }
}
