//! `printf`, paid for before it runs: a short format can ask for gigabytes.

use gotmpl::{Result, Value};

use super::functions::text_at;
use super::{budget, text};

/// A call costs about as much as making this much text.
const CALL_BYTES: usize = 64;

pub(super) fn printf(args: &[Value]) -> Result<Value> {
    budget::spend(most_bytes(text_at(args, 0)?, &args[1..]).saturating_add(CALL_BYTES))?;
    // Only a template can call the built-in one.
    let names = || (0..args.len()).map(|index| format!("a{index}"));
    let call: String = names().map(|name| format!(" .{name}")).collect();
    let data = names().map(Into::into).zip(args.iter().cloned());
    gotmpl::execute(
        &format!("{{{{printf{call}}}}}"),
        &Value::Map(std::sync::Arc::new(data.collect())),
    )
    .map(text)
}

/// As if each verb took the longest argument, and each `*` the greatest.
fn most_bytes(format: &str, args: &[Value]) -> usize {
    let longest = args.iter().map(|arg| arg.to_string().len()).max().unwrap_or(0);
    let greatest = args.iter().filter_map(Value::as_float).map(|n| n.abs() as usize).max();
    let verbs = format.split('%').skip(1).flat_map(|rest| {
        let is_flag = |c: char| c.is_ascii_digit() || "+-# .*[]".contains(c);
        let flags = rest.split(|c| !is_flag(c)).next().unwrap_or_default();
        let numbers = flags.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty());
        let stars = flags.matches('*').filter_map(|_| greatest);
        numbers.map(|run| run.parse().unwrap_or(usize::MAX)).chain(stars).chain([longest])
    });
    verbs.fold(0, usize::saturating_add)
}
