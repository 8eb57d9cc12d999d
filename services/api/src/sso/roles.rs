//! Maps the provider's groups to roles.

use std::collections::BTreeSet;
use std::str::FromStr;

use model::{Caller, CustomerId, Role, Scope};
use serde_json::Value;

use crate::error::{ApiError, Result};

/// What members of one of the provider's groups may do: `GROUP=ROLE`, or `GROUP=ROLE:CUSTOMER`.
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
            "write GROUP=admin, GROUP=operator, GROUP=viewer, GROUP=operator:CUSTOMER or GROUP=viewer:CUSTOMER".to_owned()
        };
        let (group, grant) = text.rsplit_once('=').ok_or_else(usage)?;
        let (role, customer) =
            grant.split_once(':').map_or((grant, None), |(role, customer)| (role, Some(customer)));
        let role = role
            .parse()
            .ok()
            .filter(|role| customer.is_none() || *role < Role::Admin)
            .ok_or_else(usage)?;
        let customer = customer
            .map(str::parse::<CustomerId>)
            .transpose()
            .map_err(|error| error.to_string())?;
        Ok(Self { group: group.to_owned(), role, customer })
    }
}

/// By its whole name, as Auth0's URLs are, or else by a path such as Keycloak's `realm_access.roles`.
pub(super) fn claim<'a>(claims: &'a Value, name: &str) -> &'a Value {
    claims.get(name).unwrap_or_else(|| name.split('.').fold(claims, |within, part| &within[part]))
}

/// Entra ID sends a link in place of more than 200 groups.
pub(super) fn has_overage(claims: &Value, name: &str) -> bool {
    claims["_claim_names"].get(name).is_some()
}

/// The highest staff role wins over any customer's.
pub(super) fn caller(claims: &Value, groups_claim: &str, roles: &[GroupRole]) -> Result<Caller> {
    let name =
        ["email", "preferred_username", "sub"].iter().find_map(|claim| claims[claim].as_str());
    let name = name.unwrap_or_default().to_owned();
    if groups_claim == "email" && claims["email_verified"] != true {
        return Err(ApiError::forbidden(format!(
            "the provider has not verified the address {name}"
        )));
    }
    let groups = claim(claims, groups_claim);
    if groups.is_null() {
        return Err(ApiError::forbidden(if has_overage(claims, groups_claim) {
            format!(
                "{name} is in too many groups for the provider to list: ask an admin to send only the application's groups, or its roles"
            )
        } else {
            format!(
                "the provider sent no claim {groups_claim:?} for {name}: ask an admin to check --oidc-groups-claim and --oidc-scopes"
            )
        }));
    }
    let groups = groups.as_array().map_or(std::slice::from_ref(groups), Vec::as_slice);
    let held =
        || roles.iter().filter(|rule| groups.iter().any(|group| *group == rule.group.as_str()));
    if let Some(role) = held().filter(|rule| rule.customer.is_none()).map(|rule| rule.role).max() {
        return Ok(Caller { name, role, scope: Scope::Fleet });
    }
    let mut customers: BTreeSet<_> = held().filter_map(|rule| rule.customer.clone()).collect();
    match customers.pop_first() {
        Some(customer) if customers.is_empty() => Ok(Caller {
            name,
            role: held().map(|rule| rule.role).max().unwrap_or(Role::Viewer),
            scope: Scope::Customer(customer),
        }),
        Some(_) => Err(ApiError::forbidden(format!(
            "{name} is in the groups of several customers, and may see only one"
        ))),
        None => Err(ApiError::forbidden(format!(
            "{name} is in no group that --oidc-role names, and has {}: ask an admin for access",
            if groups.is_empty() {
                "none".to_owned()
            } else {
                Vec::from_iter(groups.iter().map(Value::to_string)).join(", ")
            }
        ))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_providers_claims_give_a_role_or_say_what_is_missing() {
        let roles = ["/sre=operator", "ada@example.com=operator"].map(|rule| rule.parse().unwrap());
        for (name, claims, expected) in [
            ("realm_access.roles", json!({"realm_access": {"roles": ["/sre"]}}), "operator"),
            (
                "https://example.com/groups",
                json!({"https://example.com/groups": ["/sre"]}),
                "operator",
            ),
            ("email", json!({"email": "ada@example.com", "email_verified": true}), "operator"),
            ("email", json!({"email": "ada@example.com"}), "has not verified"),
            ("groups", json!({"_claim_names": {"groups": "src1"}}), "too many groups"),
            ("groups", json!({"hd": "example.com"}), "sent no claim"),
            ("groups", json!({"groups": ["sre", "ml"]}), r#"has "sre", "ml""#),
        ] {
            let outcome = caller(&claims, name, &roles)
                .map_or_else(|error| error.message, |caller| caller.role.to_string());
            assert!(outcome.contains(expected), "{outcome}");
        }
    }
}
