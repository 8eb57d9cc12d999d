//! A customer's monthly report: availability, incidents, lost GPU-hours and usage. No I/O: series and records come in.

mod day;
mod html;
mod month;
mod report;
mod spreadsheet;
#[cfg(test)]
mod tests;

pub use day::{DaySummary, Outage, RosterNode, SLOT_MS, day_metrics, names_pods};
pub use month::Month;
pub use report::*;
