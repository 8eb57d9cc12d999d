//! The budget for requests in flight. A request is charged as its bytes arrive, expand and are encoded, so a client
//! holds only as much as it has really sent, and one customer never holds more than half.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use model::CustomerId;

use crate::limits::MIB;
use crate::lock;
use crate::refusal::{Refusal, RefusalReason};

pub struct Budget {
    limit_bytes: usize,
    held: Mutex<InFlight>,
}

#[derive(Default)]
struct InFlight {
    total: usize,
    by_customer: HashMap<CustomerId, usize>,
}

impl Budget {
    pub fn new(limit_bytes: usize) -> Arc<Self> {
        Arc::new(Self { limit_bytes, held: Mutex::default() })
    }

    pub fn reserve(self: &Arc<Self>, customer: CustomerId) -> Reservation {
        Reservation { budget: self.clone(), customer, bytes: 0 }
    }

    pub fn held_bytes(&self) -> usize {
        lock(&self.held).total
    }
}

/// One request's part of the budget, returned on drop.
pub struct Reservation {
    budget: Arc<Budget>,
    customer: CustomerId,
    bytes: usize,
}

impl Reservation {
    pub fn grow(&mut self, bytes: usize) -> Result<(), Refusal> {
        let limit = self.budget.limit_bytes;
        // Waiting would not help this one.
        if self.bytes + bytes > limit / 2 {
            return Err(Refusal::too_large("the memory that the request needs", limit / 2));
        }
        let mut held = lock(&self.budget.held);
        let own = held.by_customer.get(&self.customer).copied().unwrap_or_default();
        if held.total + bytes > limit || own + bytes > limit / 2 {
            let message = format!(
                "requests in flight fill the {} MiB of --ingest-memory-mib, or this customer's half of it: retry",
                limit / MIB
            );
            return Err(Refusal::new(RefusalReason::Overloaded, message));
        }
        held.total += bytes;
        held.by_customer.insert(self.customer.clone(), own + bytes);
        self.bytes += bytes;
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn shrink(&mut self, bytes: usize) {
        let bytes = bytes.min(self.bytes);
        self.bytes -= bytes;
        let mut held = lock(&self.budget.held);
        held.total -= bytes;
        match held.by_customer.get_mut(&self.customer) {
            Some(own) if *own > bytes => *own -= bytes,
            _ => drop(held.by_customer.remove(&self.customer)),
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink(self.bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_customer_gets_half_and_what_is_dropped_is_free_again() {
        let budget = Budget::new(100);
        let reserve = |number: u8| budget.reserve(number.to_string().parse().unwrap());
        let (mut first, mut second) = (reserve(1), reserve(2));
        assert_eq!(first.grow(51).unwrap_err().reason, RefusalReason::TooLarge);
        first.grow(50).unwrap();
        assert_eq!(reserve(1).grow(1).unwrap_err().reason, RefusalReason::Overloaded);
        second.grow(50).unwrap();
        assert_eq!(reserve(3).grow(1).unwrap_err().reason, RefusalReason::Overloaded);
        drop(first);
        reserve(1).grow(50).unwrap();
        drop(second);
        assert_eq!(budget.held_bytes(), 0);
        assert!(lock(&budget.held).by_customer.is_empty());
    }
}
