//! Who reads what a receiver gets, and so what it may be sent.

use model::{Alert, CUSTOMER_LABEL, MatchOp, Matcher};

use crate::{Receiver, Routing};

#[derive(Debug, Clone)]
pub enum Audience {
    Staff,
    /// The customers whose id matches all of these.
    Customers(Vec<Matcher>),
}

impl Audience {
    /// A receiver is a customer's if it is limited to one, or if all that it gets is copies of some customers' alerts.
    pub fn of(receiver: &Receiver, routing: &Routing) -> Self {
        if let Some(customer) = &receiver.customer {
            return Self::Customers(vec![Matcher::equal(CUSTOMER_LABEL, customer.as_str())]);
        }
        let picks_customers = |matcher: &&Matcher| {
            matcher.name() == CUSTOMER_LABEL
                && matches!(matcher.op(), MatchOp::Equal | MatchOp::Regex)
        };
        let matchers: Vec<_> = receiver.matchers.iter().filter(picks_customers).cloned().collect();
        let is_routed =
            || receiver.default || routing.receivers().any(|name| name == receiver.name);
        if matchers.is_empty() || is_routed() { Self::Staff } else { Self::Customers(matchers) }
    }

    pub fn is_staff(&self) -> bool {
        matches!(self, Self::Staff)
    }

    /// `customer` is empty for an alert about the whole fleet.
    pub fn may_see(&self, customer: &str, staff_only: bool) -> bool {
        match self {
            Self::Staff => true,
            Self::Customers(matchers) => {
                !staff_only
                    && !customer.is_empty()
                    && matchers.iter().all(|matcher| matcher.matches_value(customer))
            }
        }
    }

    pub(crate) fn may_see_alert(&self, alert: &Alert) -> bool {
        self.is_staff()
            || self.may_see(alert.labels.get(CUSTOMER_LABEL).unwrap_or_default(), alert.staff_only)
    }
}
