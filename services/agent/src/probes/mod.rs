//! Sources that take a request or another program to read.

pub mod dns;
pub mod https;
pub mod paths;
pub mod slurm;
pub mod tools;
