//! What a customer's operators may set up by themselves.

use db::{Error, Result};
use model::{CustomerId, Scope};

/// All customers share one namespace, so a customer's own names begin with its id: `acme.pager`.
pub fn qualify(scope: &Scope, name: &str) -> String {
    match scope.customer() {
        Some(customer) if !name.starts_with(&format!("{customer}.")) => format!("{customer}.{name}"),
        _ => name.to_owned(),
    }
}

/// `count` is how many there would be.
pub(crate) fn check_limit(customer: &CustomerId, what: &str, count: usize, limit: usize) -> Result<()> {
    if count <= limit {
        return Ok(());
    }
    Err(Error::Invalid(format!("customer {customer} may have {limit} {what}, and this would make {count}")))
}
