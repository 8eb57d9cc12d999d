//! Whose a request is. The address decides which clusters it may be, and a token, a header or the records' `customer`
//! values choose among those. Nothing that a sender says can reach a cluster that does not list its address.

mod address;
mod allowlist;
mod peek;
mod unlisted;

use std::net::IpAddr;
use std::sync::Arc;

pub use address::Proxies;
pub use allowlist::Allowlist;
use model::{Cluster, ClusterKey, ClusterState, Fleet};
pub use peek::claims_in;
pub use unlisted::UnlistedSenders;

use crate::refusal::{Refusal, RefusalReason, quoted};

/// The refusal of a whole request.
#[derive(Debug)]
pub struct Denial {
    pub refusal: Refusal,
    /// Those that it is counted against.
    pub clusters: Vec<ClusterKey>,
    pub claim: String,
}

impl From<Refusal> for Denial {
    fn from(refusal: Refusal) -> Self {
        Self { refusal, clusters: Vec::new(), claim: String::new() }
    }
}

impl Denial {
    pub fn against<'a>(
        refusal: Refusal,
        clusters: impl IntoIterator<Item = &'a Arc<Cluster>>,
        claim: &str,
    ) -> Self {
        let mut clusters: Vec<_> = clusters.into_iter().map(|cluster| cluster.key).collect();
        clusters.sort();
        clusters.dedup();
        Self { refusal, clusters, claim: claim.into() }
    }
}

pub struct Sender {
    pub address: IpAddr,
    /// Those that it may be. None is retired.
    pub clusters: Vec<Arc<Cluster>>,
    /// A token or a header has named the one cluster, so the records' values claim nothing.
    named: bool,
    fleet: Arc<Fleet>,
}

impl Sender {
    pub fn at(fleet: &Arc<Fleet>, address: IpAddr) -> Self {
        let in_service = |cluster: &&Arc<Cluster>| cluster.spec.state != ClusterState::Retired;
        let clusters =
            fleet.clusters().filter(|cluster| cluster.allows(address)).filter(in_service);
        Self { address, clusters: clusters.cloned().collect(), named: false, fleet: fleet.clone() }
    }

    /// For the holder of a valid token of the cluster.
    pub fn with_token(self, cluster: &Arc<Cluster>) -> Result<Self, Denial> {
        let refusal = match check(cluster, true) {
            Ok(()) if cluster.allows(self.address) => {
                return Ok(Self { clusters: vec![cluster.clone()], named: true, ..self });
            }
            Ok(()) => address_changed(self.address),
            Err(refusal) => refusal,
        };
        Err(Denial::against(refusal, [cluster], cluster.id().as_str()))
    }

    /// For `X-Scope-OrgID`.
    pub fn named(self, claim: &str) -> Result<Self, Denial> {
        let index = self.find(claim.as_bytes()).ok_or_else(|| self.unbacked(claim))?;
        let cluster = self.clusters[index].clone();
        check(&cluster, false).map_err(|refusal| Denial::against(refusal, [&cluster], claim))?;
        Ok(Self { clusters: vec![cluster], named: true, ..self })
    }

    /// All that its customer has, at any address.
    pub fn clusters_of_customer(&self) -> Vec<ClusterKey> {
        let is_sibling = |other: &&Arc<Cluster>| {
            self.clusters.first().is_some_and(|own| own.customer.id == other.customer.id)
        };
        self.fleet.clusters().filter(is_sibling).map(|cluster| cluster.key).collect()
    }

    /// Whether some body could be admitted, and so is worth reading.
    pub fn has_a_chance(&self) -> bool {
        self.named || self.clusters.iter().any(|cluster| check(cluster, false).is_ok())
    }

    /// The clusters, by index, that a request with these `customer` values is for. An empty value claims nothing.
    pub fn admit<C: AsRef<[u8]>>(
        &self,
        claims: impl Iterator<Item = C>,
    ) -> Result<Vec<usize>, Denial> {
        if self.named {
            return Ok(vec![0]);
        }
        let (mut claimed, mut stray, mut has_records) = (Vec::new(), None, false);
        for claim in claims {
            has_records = true;
            match self.find(claim.as_ref()) {
                Some(index) if !claimed.contains(&index) => claimed.push(index),
                None if stray.is_none() && !claim.as_ref().is_empty() => stray = Some(claim),
                _ => {}
            }
            if claimed.len() == self.clusters.len() {
                break;
            }
        }
        let has_claim = !claimed.is_empty();
        if !has_claim {
            let stray = stray.as_ref().map(|claim| String::from_utf8_lossy(claim.as_ref()));
            if stray.is_some() || self.clusters.is_empty() {
                return Err(self.unbacked(&stray.unwrap_or_default()));
            }
            // Metadata comes in requests of its own, without labels. Refusing those would block vmagent's queue.
            if has_records && self.clusters.len() > 1 && self.has_a_chance() {
                return Err(Denial::against(self.ambiguous(), &self.clusters, ""));
            }
            claimed = (0..self.clusters.len()).collect();
        }
        let (mut admitted, mut denial) = (Vec::new(), None);
        for index in claimed {
            let cluster = &self.clusters[index];
            let claim = if has_claim { cluster.id().as_str() } else { "" };
            match check(cluster, false) {
                Ok(()) => admitted.push(index),
                // Its records must come again, and repeating the others changes nothing.
                Err(refusal) if refusal.reason == RefusalReason::Paused && has_claim => {
                    return Err(Denial::against(refusal, [cluster], claim));
                }
                Err(refusal) => denial = Some(Denial::against(refusal, [cluster], claim)),
            }
        }
        match denial {
            Some(denial) if admitted.is_empty() => Err(denial),
            _ => Ok(admitted),
        }
    }

    /// The position, among the admitted clusters, of the one that a record belongs to.
    pub fn place<'a>(
        &self,
        claim: &[u8],
        mut admitted: impl ExactSizeIterator<Item = &'a Cluster>,
    ) -> Result<usize, Refusal> {
        let Some(index) = self.find(claim) else {
            return if admitted.len() == 1 { Ok(0) } else { Err(self.ambiguous()) };
        };
        let cluster = &self.clusters[index];
        check(cluster, false)?;
        admitted.position(|other| other.key == cluster.key).ok_or_else(|| self.ambiguous())
    }

    /// An id beats an accepted value, and a value that two of the clusters accept names neither.
    fn find(&self, claim: &[u8]) -> Option<usize> {
        let accepts = |cluster: &Cluster| {
            cluster.spec.accepted_claims.iter().any(|value| value.as_bytes() == claim)
        };
        self.clusters.iter().position(|cluster| cluster.id().as_str().as_bytes() == claim).or_else(
            || {
                let mut accepting =
                    self.clusters.iter().enumerate().filter(|(_, cluster)| accepts(cluster));
                accepting
                    .next()
                    .filter(|_| !claim.is_empty() && accepting.next().is_none())
                    .map(|(index, _)| index)
            },
        )
    }

    /// The registered cluster that a claim means, whatever its addresses.
    pub fn claimed(&self, claim: &str) -> Option<&Arc<Cluster>> {
        self.fleet.cluster(claim).or_else(|| {
            let mut accepting = self
                .fleet
                .clusters()
                .filter(|cluster| cluster.spec.accepted_claims.iter().any(|value| value == claim));
            accepting.next().filter(|_| accepting.next().is_none())
        })
    }

    /// The message is the same whether or not the claimed cluster exists.
    fn unbacked(&self, claim: &str) -> Denial {
        let (address, claimed) = (self.address, self.claimed(claim));
        let at_home = claimed.filter(|cluster| cluster.allows(address));
        if let Some(refusal) = at_home.and_then(|cluster| check(cluster, true).err()) {
            return Denial::against(refusal, claimed, claim);
        }
        if self.clusters.is_empty() {
            let message = format!(
                "the address {address} is on no cluster's allowlist: ask the operators to allow it for your cluster"
            );
            return Denial::against(
                Refusal::new(RefusalReason::UnlistedAddress, message),
                claimed,
                claim,
            );
        }
        let message = format!(
            "the address {address} is not allowed to send as {}: set `customer` to your cluster's id, \
             or ask the operators to allow this address or accept this value",
            quoted(claim)
        );
        Denial::against(
            Refusal::new(RefusalReason::FalseClaim, message),
            self.clusters.iter().chain(claimed),
            claim,
        )
    }

    fn ambiguous(&self) -> Refusal {
        let message = format!(
            "the address {} is allowed for several clusters: name yours in `customer` or X-Scope-OrgID",
            self.address
        );
        Refusal::new(RefusalReason::AmbiguousCluster, message)
    }
}

fn check(cluster: &Cluster, has_token: bool) -> Result<(), Refusal> {
    let (reason, message) = match cluster.spec.state {
        ClusterState::Retired => {
            (RefusalReason::Retired, "the cluster is retired: remove its shippers")
        }
        _ if cluster.spec.require_token && !has_token => (
            RefusalReason::TokenRequired,
            "the cluster requires a token: send it as `Authorization: Bearer …`",
        ),
        ClusterState::Paused => {
            (RefusalReason::Paused, "the cluster is paused: keep the data and retry")
        }
        ClusterState::Live | ClusterState::Observing => return Ok(()),
    };
    Err(Refusal::new(reason, message))
}

fn address_changed(address: IpAddr) -> Refusal {
    let message = format!(
        "the address {address} is not on the cluster's allowlist yet: keep the data, and ask the operators to allow it"
    );
    Refusal::new(RefusalReason::AddressChanged, message)
}
