//! Whether the node reaches what it needs.

use model::time::MINUTE_MS;

use crate::context::{BOOT_GRACE_MS, Context};
use crate::readings::{Attempts, Reading};

pub fn carrier(context: &mut Context) {
    for interface in context.list(&context.readings.interfaces, "the network interfaces") {
        let name = &interface.name;
        if !interface.is_up {
            continue;
        }
        context.applies();
        // Many ports are set up and have no cable.
        let known = &mut context.baseline.interfaces_with_carrier;
        let is_in_use = known.contains(name) || interface.is_bonded || interface.times_up > Some(0);
        match interface.has_carrier {
            Some(true) => drop(known.insert(name.clone())),
            Some(false) if is_in_use => context.fault_after_boot(
                BOOT_GRACE_MS,
                2 * MINUTE_MS,
                name,
                format!("{name} has no carrier"),
            ),
            Some(false) => {}
            None => context.unknown(format!("cannot read the carrier of {name}")),
        }
    }
}

/// One peer's crash says nothing of this node, so a rail counts only when no peer answers on it.
fn dark_rails<'a>(context: &mut Context<'a>) -> (Vec<&'a String>, usize) {
    let rails = context.read(&context.readings.rails, "the peers' answers").into_iter().flatten();
    let (answered, dark): (Vec<_>, Vec<_>) = rails.partition(|(_, has_answered)| **has_answered);
    (dark.into_iter().map(|(name, _)| name).collect(), answered.len())
}

pub fn reachability(context: &mut Context) {
    let settings = context.settings;
    for rail in dark_rails(context).0 {
        let hold_ms = (settings.reachability_rounds - 1) * MINUTE_MS;
        context.fault_after_boot(
            settings.rdma_boot_grace_ms,
            hold_ms,
            rail,
            format!("no peer answers on {rail}"),
        );
    }
}

/// If all rails are dark, the peers may be.
pub fn mesh(context: &mut Context) {
    let (dark, answered) = dark_rails(context);
    for rail in dark.iter().filter(|_| answered > dark.len()) {
        let message = format!("no peer answers on {rail}, while they do on the other rails");
        context.fault_after_boot(context.settings.rdma_boot_grace_ms, 5 * MINUTE_MS, rail, message);
    }
}

/// What each said, if every attempt failed.
fn failures(context: &mut Context, reading: &Reading<Attempts>, what: &str) -> Option<String> {
    if *reading == Reading::TimedOut {
        return Some(format!("{what} timed out"));
    }
    let attempts = context.read(reading, what).filter(|attempts| !attempts.is_empty())?;
    let each = attempts
        .iter()
        .map(|(target, outcome)| Some(format!("{target}: {}", outcome.as_ref().err()?)));
    Some(each.collect::<Option<Vec<_>>>()?.join("; "))
}

pub fn node_dns(context: &mut Context) {
    if let Some(message) = failures(context, &context.readings.node_dns, "the lookup") {
        context.fault_after(3 * MINUTE_MS, "", message);
    }
}

pub fn pod_dns(context: &mut Context) {
    if let Some(message) =
        failures(context, &context.readings.pod_dns, "the lookup from a pod's network")
    {
        context.fault_after_boot(BOOT_GRACE_MS, 3 * MINUTE_MS, "", message);
    }
}

/// Failing in 6 of the last 10 minutes.
pub fn https(context: &mut Context) {
    let message = failures(context, &context.readings.https, "the request");
    let so_far = context.boot.counters.get(context.name).and_then(|own| own.get(""));
    let looks = so_far.map_or(0, |counter| counter.last) + u64::from(message.is_some());
    if context.rises("", looks, 10 * MINUTE_MS, 0).len() >= 6 {
        context.fault("no target has answered in most of the last 10 minutes".into());
    } else if let Some(message) = message {
        context.fault_after(10 * MINUTE_MS, "", message);
    }
}
