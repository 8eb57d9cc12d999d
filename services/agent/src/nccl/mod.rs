//! Reads what NCCL says of the jobs on this node.

pub mod inspector;
pub mod ras;
