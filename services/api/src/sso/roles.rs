//! Maps the provider's groups to roles.

use std::collections::BTreeSet;
use std::str::FromStr;

use model::{Caller, CustomerId, Role, Scope};
use serde_json::Value;

use crate::error::{ApiError, Result};

/// What members of one of the provider's groups may do: `GROUP=ROLE`, or `GROUP=viewer:CUSTOMER`.
#[derive(Debug, Clone)]
pub struct GroupRole {
    group: String,
    role: Role,
    customer: Option<CustomerId>,
}

impl FromStr for GroupRole {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let usage = || {
            "write GROUP=admin, GROUP=operator, GROUP=viewer or GROUP=viewer:CUSTOMER".to_owned()
        };
        let (group, grant) = text.rsplit_once('=').ok_or_else(usage)?;
        let (role, customer) = match grant.strip_prefix("viewer:") {
            Some(customer) => {
                (Role::Viewer, Some(customer.parse().map_err(|error| format!("{error}"))?))
            }
            None => (grant.parse().map_err(|_| usage())?, None),
        };
        Ok(Self { group: group.to_owned(), role, customer })
    }
}

/// The highest staff role wins over any customer's.
pub(super) fn caller(claims: &Value, groups_claim: &str, roles: &[GroupRole]) -> Result<Caller> {
    let name =
        ["email", "preferred_username", "sub"].iter().find_map(|claim| claims[claim].as_str());
    let name = name.unwrap_or_default().to_owned();
    let groups = &claims[groups_claim];
    let groups = groups.as_array().map_or(std::slice::from_ref(groups), Vec::as_slice);
    let held =
        || roles.iter().filter(|rule| groups.iter().any(|group| *group == rule.group.as_str()));
    if let Some(role) = held().filter(|rule| rule.customer.is_none()).map(|rule| rule.role).max() {
        return Ok(Caller { name, role, scope: Scope::Fleet });
    }
    let mut customers: BTreeSet<_> = held().filter_map(|rule| rule.customer.clone()).collect();
    match customers.pop_first() {
        Some(customer) if customers.is_empty() => {
            Ok(Caller { name, role: Role::Viewer, scope: Scope::Customer(customer) })
        }
        Some(_) => Err(ApiError::forbidden(format!(
            "{name} is in the groups of several customers, and may see only one"
        ))),
        None => Err(ApiError::forbidden(format!(
            "{name} is in no group that --oidc-role names: ask an admin for access"
        ))),
    }
}
