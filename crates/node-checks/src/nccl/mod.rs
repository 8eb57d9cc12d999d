//! What NCCL says of a job's collectives.

pub mod inspector;
pub mod ras;
