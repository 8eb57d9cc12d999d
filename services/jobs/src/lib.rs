//! The background work on jobs, which runs with the `alerting` role: it detects stalls, and sums up each day for reports
//! before its telemetry expires.

mod day_summarizer;
mod ras;
mod stall_alert;
mod stall_detector;
mod stall_log;

pub use day_summarizer::summarize_days;
pub use stall_detector::detect_stalls;
