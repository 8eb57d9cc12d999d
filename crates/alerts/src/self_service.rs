//! What a customer's operators may set up by themselves.

use alert_routing::{AllowedAddresses, Matchers, Receiver, ReceiverKind};
use db::{Error, Result};
use model::{CustomerId, Scope};

/// Of the regular expressions in one list of matchers.
pub const MAX_COMPILED_BYTES: usize = 256 << 10;

/// All customers share one namespace, so a customer's own names begin with its id: `acme.pager`.
pub fn qualify(scope: &Scope, name: &str) -> String {
    match scope.customer() {
        Some(customer) if !name.starts_with(&format!("{customer}.")) => {
            format!("{customer}.{name}")
        }
        _ => name.to_owned(),
    }
}

/// `count` is how many there would be.
pub(crate) fn check_limit(
    customer: &CustomerId,
    what: &str,
    count: usize,
    limit: usize,
) -> Result<()> {
    if count <= limit {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "customer {customer} may have {limit} {what}, and this would make {count}"
    )))
}

/// The router compiles every customer's matchers whenever anything about routing changes.
pub(crate) fn check_matchers(matchers: &Matchers) -> std::result::Result<(), String> {
    const MAX_TEXT_BYTES: usize = 2 << 10;
    if matchers.to_string().len() > MAX_TEXT_BYTES {
        return Err(format!("a customer's matchers may be {MAX_TEXT_BYTES} bytes long"));
    }
    model::re2::within_budget(MAX_COMPILED_BYTES, || {
        Matchers::try_from(Vec::from(matchers.clone()))
    })
    .map(drop)
}

pub(crate) fn check_receiver(
    receiver: &Receiver,
    customer: &CustomerId,
    allowed: &AllowedAddresses,
) -> std::result::Result<(), String> {
    const MAX_BYTES: usize = 16 << 10;
    let addresses = receiver.email.iter().flat_map(|email| email.to.iter().chain([&email.from]));
    let has_templates =
        !receiver.templates.is_empty() || addresses.into_iter().any(|text| text.contains("{{"));
    for (what, is_used) in [
        ("be a default one", receiver.default),
        (
            "be another customer's",
            receiver.customer.as_ref().is_some_and(|other| other != customer),
        ),
        ("have a person", receiver.person.is_some()),
        ("have templates", has_templates),
        ("be a heartbeat", receiver.kind == ReceiverKind::Heartbeat),
        (
            "be larger than 16 KiB",
            serde_json::to_vec(receiver).is_ok_and(|json| json.len() > MAX_BYTES),
        ),
    ] {
        if is_used {
            return Err(format!("a customer's own receiver cannot {what}"));
        }
    }
    allowed.check_literal(&receiver.endpoint()?)?;
    check_matchers(&receiver.matchers)
}
