//! Each partition of the telemetry topic has one head, in the writer that reads it. This crate finds the heads,
//! queries them in this process or another, and asks them to flush, as before series are deleted.

pub mod checkpoints;
mod client;
pub mod deletions;
pub mod directory;
mod local;
mod server;
#[cfg(test)]
mod tests;
mod wire;

pub use client::HeadClient;
pub use local::{LocalHeads, ServedHead};
pub use server::router;
