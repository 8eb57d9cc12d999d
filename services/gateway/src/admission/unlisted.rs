//! What is remembered of addresses whose bodies are not read: what they last claimed, and whether they showed a token.
//! That tells a cluster behind a changed NAT, which must keep its data, from a stranger.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Mutex;

use model::time::{HOUR_MS, SECOND_MS};
use model::{ClusterId, ClusterState};

use super::{Denial, Sender, address_changed};
use crate::lock;
use crate::refusal::RefusalReason;

const ADDRESSES: usize = 4096;
const TOKEN_MEMORY_MS: i64 = HOUR_MS;
const PEEKS_OF_ONE: Rate = Rate { burst: 8, every_ms: 10 * SECOND_MS };
const PEEKS_OF_ALL: Rate = Rate { burst: 100, every_ms: 50 };

struct Rate {
    burst: i64,
    every_ms: i64,
}

impl Rate {
    /// `spent_until_ms` moves one interval on with each use, and may run a burst ahead of the clock.
    fn take(&self, spent_until_ms: &mut i64, now_ms: i64) -> bool {
        let next_ms = now_ms.max(*spent_until_ms) + self.every_ms;
        let allowed = next_ms <= now_ms + self.burst * self.every_ms;
        if allowed {
            *spent_until_ms = next_ms;
        }
        allowed
    }
}

#[derive(Default)]
pub struct UnlistedSenders(Mutex<Memory>);

#[derive(Default)]
struct Memory {
    addresses: HashMap<IpAddr, UnlistedSender>,
    peeks_until_ms: i64,
}

#[derive(Default)]
struct UnlistedSender {
    claim: String,
    token: Option<(ClusterId, i64)>,
    /// Its last request was not looked into, because too many addresses were asking.
    is_unread: bool,
    peeks_until_ms: i64,
    last_ms: i64,
}

impl Memory {
    fn of(&mut self, address: IpAddr, now_ms: i64) -> &mut UnlistedSender {
        if self.addresses.len() >= ADDRESSES {
            // Keeps the more recent half, where a shipper that is retrying will be.
            let mut unlisted: Vec<_> = self.addresses.drain().collect();
            unlisted.sort_by_key(|(_, sender_state)| sender_state.last_ms);
            self.addresses.extend(unlisted.split_off(ADDRESSES / 2));
        }
        let sender_state = self.addresses.entry(address).or_default();
        sender_state.last_ms = now_ms;
        sender_state
    }
}

impl UnlistedSenders {
    pub fn may_peek(&self, address: IpAddr, now_ms: i64) -> bool {
        let memory = &mut *lock(&self.0);
        let mut own_until_ms = memory.of(address, now_ms).peeks_until_ms;
        if !PEEKS_OF_ONE.take(&mut own_until_ms, now_ms) {
            return false;
        }
        let allowed = PEEKS_OF_ALL.take(&mut memory.peeks_until_ms, now_ms);
        let sender_state = memory.of(address, now_ms);
        sender_state.is_unread = !allowed;
        if allowed {
            sender_state.peeks_until_ms = own_until_ms;
        }
        allowed
    }

    pub fn showed_token(&self, address: IpAddr, cluster: &ClusterId, now_ms: i64) {
        lock(&self.0).of(address, now_ms).token = Some((cluster.clone(), now_ms));
    }

    /// Refuses a sender that has no chance. `claims` are those seen in this request, if any.
    pub fn deny(&self, sender: &Sender, claims: &[String], now_ms: i64) -> Denial {
        let (claim, token, is_unread) = {
            let mut memory = lock(&self.0);
            let sender_state = memory.of(sender.address, now_ms);
            let registered = claims.iter().find(|claim| sender.claimed(claim).is_some());
            if let Some(claim) = registered.or(claims.first()) {
                sender_state.claim = claim[..claim.floor_char_boundary(128)].into();
            }
            (sender_state.claim.clone(), sender_state.token.clone(), sender_state.is_unread)
        };
        // The claim may be an old one, so it must not turn a paused cluster's 503 into a 403.
        let backed = std::iter::once(&claim)
            .filter(|claim| sender.clusters.is_empty() || sender.find(claim.as_bytes()).is_some());
        let denial = sender.admit(backed).err().unwrap_or_else(|| sender.unbacked(&claim));
        if denial.refusal.reason != RefusalReason::UnlistedAddress {
            return denial;
        }
        let by_token = token.filter(|(_, shown_ms)| now_ms - shown_ms < TOKEN_MEMORY_MS);
        let by_token = by_token.and_then(|(id, _)| sender.claimed(id.as_str()));
        match sender
            .claimed(&claim)
            .or(by_token)
            .filter(|cluster| cluster.spec.state != ClusterState::Retired)
        {
            Some(cluster) => Denial::against(address_changed(sender.address), [cluster], &claim),
            None if is_unread && claim.is_empty() => address_changed(sender.address).into(),
            None => denial,
        }
    }
}
