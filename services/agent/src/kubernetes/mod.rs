//! The agent's Node, and the pods on it.

pub mod node;
pub mod pods;
