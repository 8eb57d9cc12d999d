//! A seeded GPU fleet that ships telemetry as real clusters do. Time is an argument.

mod application;
mod batch;
mod cluster;
mod demo;
mod exporters;
mod hardware;
mod job;
mod kernel;
mod node;
mod plan;
mod rng;
mod scenario;
mod ship;
#[cfg(test)]
mod tests;

pub use batch::Batch;
pub use cluster::{Cluster, fleet};
pub use demo::DemoFleet;
pub use hardware::{Card, NodeKind, Share};
pub use plan::{Change, ClusterPlan, Exporters, Fault, GPUS_PER_NODE, JobKind, JobPlan};
pub use rng::Rng;
pub use scenario::{Scenario, ScenarioRun};
pub use ship::{LogLine, Reply, Request, ShipError, Shipper, Span, series};
