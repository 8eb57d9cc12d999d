//! Turns a node's readings into conditions and series. No I/O: time is an argument, and it is always the node's
//! uptime, which no NTP step moves.

mod checker;
mod checks;
mod context;
mod fabric;
pub mod kmsg;
pub mod nccl;
pub mod processes;
pub mod readings;
mod series;
mod settings;
pub mod slurm;
mod state;
#[cfg(test)]
mod tests;

pub use checker::{Checker, Condition, Status};
pub use checks::condition_names;
pub use series::SeriesBuilder;
pub use settings::{InvalidSetting, Settings, Variables, Vendor};
pub use state::State;
