//! Asks a job's RAS port which of its ranks are missing or behind. Such a query has crashed jobs, so it is made only
//! with `NCCL_RAS_QUERIES` on, and only for a job that the backend has found stalled.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::time::Duration;

use model::time::MINUTE_MS;
use node_checks::nccl::ras::Report;
use node_checks::readings::Reading;

use crate::host::proc::Process;

const DEFAULT_PORT: u16 = 28028;
const TIMEOUT: Duration = Duration::from_secs(12);
const MAX_REPORT_BYTES: u64 = 8 << 20;
/// The crashes came while communicators were starting.
const LEAST_AGE_MS: i64 = 5 * MINUTE_MS;

/// It moves the calling thread into the process's network.
pub fn query(process: &Process, uptime_ms: i64) -> Reading<Report> {
    if process.started_ms().is_none_or(|started_ms| uptime_ms - started_ms < LEAST_AGE_MS) {
        return Reading::Unreadable("the process has only just started".into());
    }
    // Only the port is the job's to choose, so that it cannot aim the agent at another host.
    let port = process
        .variable("NCCL_RAS_ADDR")
        .and_then(|address| address.rsplit(':').next()?.parse().ok());
    let report = || {
        process.enter_network()?;
        let text = status(port.unwrap_or(DEFAULT_PORT))?;
        // Jobs on the host's network share the port, and the first to start has it.
        let own = format!("\"pid\": {},", process.inner_pid().unwrap_or_default());
        if text.trim_start().starts_with('{') && !text.contains(&own) {
            return Err(io::Error::other("another job answered"));
        }
        Ok(Report::parse(&text)?)
    };
    report().map_or_else(|error: io::Error| Reading::Unreadable(error.to_string()), Reading::Read)
}

fn status(port: u16) -> io::Result<String> {
    let connect = |host: IpAddr| TcpStream::connect_timeout(&SocketAddr::new(host, port), TIMEOUT);
    let stream =
        connect(Ipv4Addr::LOCALHOST.into()).or_else(|_| connect(Ipv6Addr::LOCALHOST.into()))?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    let (mut replies, mut reply) =
        (BufReader::new((&stream).take(MAX_REPORT_BYTES)), String::new());
    // A version without JSON answers the third with an error, and then reports in text.
    for (command, expected) in [
        ("CLIENT PROTOCOL 2\n", "SERVER PROTOCOL"),
        ("TIMEOUT 5\n", "OK"),
        ("SET FORMAT json\n", ""),
    ] {
        (&stream).write_all(command.as_bytes())?;
        replies.read_line(&mut reply)?;
        if !std::mem::take(&mut reply).starts_with(expected) {
            return Err(io::Error::other("the port is not NCCL's"));
        }
    }
    (&stream).write_all(b"VERBOSE STATUS\n")?;
    replies.read_to_string(&mut reply)?;
    Ok(reply)
}
