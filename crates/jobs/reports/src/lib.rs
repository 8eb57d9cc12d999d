//! A customer's report: availability, incidents, lost and idle GPU-hours, and usage. No I/O: series and records come in.

mod day;
mod figures;
mod hours;
mod html;
mod maintenance;
mod outage;
mod period;
mod report;
mod spreadsheet;
#[cfg(test)]
mod tests;

pub use day::{DaySummary, Jobs, SLOT_MS, day_metrics, names_pods};
pub use figures::{Durations, Figures, GpuHours, Usage};
pub use maintenance::{Maintenance, NewMaintenance};
pub use outage::Outage;
pub use period::{Day, Month, Period};
pub use report::*;
