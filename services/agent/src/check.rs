//! One look at the node.

use std::io::{Write, stdout};
use std::process::ExitCode;

use anyhow::Result;
use futures_util::future::join_all;
use node_checks::{Checker, Condition, Status};
use serde_json::json;

use crate::collector::Collector;
use crate::config::Config;
use crate::isolation::Children;
use crate::state_dir::StateDir;
use crate::{COULD_NOT_RUN, kmsg};

pub async fn run(config: Config, json: bool) -> Result<ExitCode> {
    // A captured tree has no boot id, and is not the node whose state is here.
    let own = StateDir::existing(&config).ok().zip(config.host.boot_id());
    let saved =
        own.as_ref().map(|(dir, boot_id)| dir.load().resume(&config.host.machine(), boot_id));
    let mut checker = Checker::for_single_look(config.settings.clone(), saved.unwrap_or_default());
    let collector = Collector::new(&config, Children::sharing_locks_in(&config.state_dir));
    collector.readings.borrow_mut().is_driver_released = own.is_some_and(|(dir, boot_id)| {
        dir.is_paused(&boot_id, config.host.uptime_ms().unwrap_or_default())
    });
    collector.look(|ports| checker.fabric_ports(ports).into_iter().cloned().collect()).await;
    join_all(collector.probes().map(|probe| collector.probe(probe))).await;
    let (uptime_ms, mut records) = (config.host.uptime_ms(), Vec::new());
    let kernel_log = kmsg::read_all(&config.host, &mut records);
    let now_ms =
        uptime_ms.or(records.last().map(|record| record.uptime_us / 1000)).unwrap_or_default();
    for record in &records {
        checker.observe_kernel(record, now_ms);
    }
    collector.readings.borrow_mut().kernel_log = kernel_log;
    let conditions = checker.evaluate(&collector.readings.borrow(), now_ms);

    let text = if json {
        format!("{:#}\n", json!({ "conditions": conditions }))
    } else {
        table(&conditions)
    };
    // The exit status still tells, if the reader has gone.
    let _ = stdout().write_all(text.as_bytes());
    // A captured tree lacks most files. On a running node, a check that may cordon must have run.
    let is_blind = |condition: &Condition| {
        condition.status == Status::Unknown
            && config.host.boot_id().is_some()
            && faults::condition(&condition.name).is_some_and(|known| known.may_cordon)
    };
    Ok(ExitCode::from(if conditions.iter().any(|condition| condition.status == Status::True) {
        1
    } else if conditions.iter().any(is_blind) {
        COULD_NOT_RUN
    } else {
        0
    }))
}

fn table(conditions: &[Condition]) -> String {
    let width = conditions.iter().map(|condition| condition.name.len()).max().unwrap_or_default();
    let row = |Condition { name, status, reason, message }: &Condition| {
        let outcome = match status {
            Status::True => format!("FAULT    {message}"),
            Status::Unknown => format!("unknown  {message}"),
            Status::False if reason == "Skipped" => "skipped".into(),
            Status::False => "ok".into(),
        };
        format!("{name:width$}  {outcome}\n")
    };
    conditions.iter().map(row).collect()
}
