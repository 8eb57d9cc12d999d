//! Black-box tests: the real binary, real stores and real clients.

#![allow(clippy::unwrap_used)]

mod admin;
mod alerting;
mod commands;
mod demo;
mod deploy;
mod docs;
mod end_to_end;
mod guide;
mod ingest;
mod isolation;
mod jobs;
mod logs;
mod migrating;
mod migrations;
mod operations;
mod prometheus;
mod reference;
mod remote_cli;
mod sender;
mod sign_in;
mod storage;
mod traces;
mod triage;
mod tutorial;
