//! One push from its head to its outcome: admit, read, decode, publish, count.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::http::{HeaderMap, header};
use base64::prelude::{BASE64_STANDARD, Engine};
use bus::BusError;
use ingest_status::ha_tracker;
use model::time::now_ms;
use model::{ClusterKey, CustomerId};

use crate::admission::{Denial, Sender, claims_in};
use crate::batch::{Accepted, Context};
use crate::compression::Codec;
use crate::decode::DecompressedBody;
use crate::limits::KIB;
use crate::memory::Reservation;
use crate::refusal::{Refusal, RefusalReason};
use crate::replicas::Replica;
use crate::server::Push;
use crate::stats::Arrival;
use crate::{Gateway, lock};

const PEEKED_PLAIN_BYTES: usize = 256 * KIB;
const ELECTION_TIME: Duration = Duration::from_secs(3);

impl Gateway {
    pub(crate) async fn ingest(&self, peer: IpAddr, push: &mut Push) -> Result<Accepted, Refusal> {
        let address = self.settings.proxies.sender(peer, &push.head.headers);
        let arrival = Arrival {
            address: *address.as_ref().unwrap_or(&peer),
            signal: push.protocol.signal(),
            now_ms: now_ms(),
        };
        let outcome = async {
            address?;
            let sender = self.identify(arrival, push).await?;
            push.admitted = true;
            let clusters = sender.clusters.clone();
            let outcome = match push.protocol.is_import() {
                true => self.import(sender, arrival, push).await,
                false => self.take(sender, arrival, push).await,
            };
            outcome.map_err(|denial| match denial.clusters[..] {
                [] => Denial::against(denial.refusal, &clusters, &denial.claim),
                _ => denial,
            })
        };
        let outcome = outcome.await;
        match &outcome {
            Ok(accepted) => self.stats.accepted(arrival, accepted),
            Err(denial) => self.stats.denied(arrival, denial),
        }
        outcome.map_err(|denial| denial.refusal)
    }

    /// Refuses, before the body is read, every sender that no body could get admitted.
    pub(crate) async fn identify(
        &self,
        arrival: Arrival,
        push: &mut Push,
    ) -> Result<Sender, Denial> {
        let Arrival { address, now_ms, .. } = arrival;
        let not_loaded =
            || Refusal::new(RefusalReason::Unavailable, "the allowlist is not loaded yet: retry");
        let fleet = self.allowlist.current().await.ok_or_else(not_loaded)?;
        let sender = Sender::at(&fleet, address);
        let is_listed = !sender.clusters.is_empty();
        let password = || token_as_password(push).filter(|_| push.protocol.is_import());
        if let Some(jwt) = bearer_token(&push.head.headers).or_else(password) {
            let cluster = self.tenants.ingest_token_id(&jwt);
            match cluster
                .and_then(|id| fleet.by_ingest_token(&id).ok_or(tenants::BadToken::Revoked))
            {
                Ok(cluster) => {
                    if !is_listed {
                        self.unlisted.showed_token(address, cluster.id(), now_ms);
                    }
                    return sender.with_token(cluster);
                }
                Err(error) if is_listed => {
                    let refusal = Refusal::new(RefusalReason::InvalidToken, error.to_string());
                    return Err(Denial::against(refusal, &sender.clusters, ""));
                }
                // An unlisted address learns nothing about a token that is not valid.
                Err(_) => {}
            }
        }
        let named = push.header("x-scope-orgid");
        if is_listed && !named.is_empty() {
            return sender.named(&named);
        }
        if sender.has_a_chance() {
            return Ok(sender);
        }
        let claims = if named.is_empty() { self.peek(arrival, push).await } else { vec![named] };
        Err(self.unlisted.deny(&sender, &claims, now_ms))
    }

    async fn peek(&self, arrival: Arrival, push: &mut Push) -> Vec<String> {
        if let Some(claim) = crate::batch::extra_claim(&push.extra_labels().unwrap_or_default()) {
            return vec![claim.into()];
        }
        let Ok(format) = push.format() else { return Vec::new() };
        if !self.unlisted.may_peek(arrival.address, arrival.now_ms) {
            return Vec::new();
        }
        let (mut start, declared) = push.read_start().await;
        for codec in format.codecs(declared, &start) {
            start = codec.decompress_start(&start, PEEKED_PLAIN_BYTES);
        }
        claims_in(&start)
    }

    async fn take(
        &self,
        sender: Sender,
        arrival: Arrival,
        push: &mut Push,
    ) -> Result<Accepted, Denial> {
        push.format().and(push.extra_labels())?;
        // Without a token, only one customer's clusters can be admitted from an address.
        let mut memory = self.memory.reserve(sender.clusters[0].customer.id.clone());
        let body = push.read(&mut memory).await?;
        self.publish(sender, arrival, push, body, memory).await
    }

    /// `memory` holds the body, which comes with the compression that it declares.
    pub(crate) async fn publish(
        &self,
        sender: Sender,
        arrival: Arrival,
        push: &mut Push,
        (body, declared): (Vec<u8>, Option<Codec>),
        mut memory: Reservation,
    ) -> Result<Accepted, Denial> {
        let (format, extra_labels) = (push.format()?, push.extra_labels()?);
        let customer = &sender.clusters[0].customer.clone();
        let caches = {
            let mut caches = lock(&self.caches);
            sender
                .clusters
                .iter()
                .map(|cluster| caches.entry(cluster.key).or_default().clone())
                .collect()
        };
        let clusters = sender.clusters_of_customer();
        let context = Context {
            sender,
            caches,
            active_series: self.tenant_quotas.series.of(&customer.id),
            record_bytes: self.bus.max_record_bytes(),
            extra_labels,
            now_ms: arrival.now_ms,
        };
        let decode = move || {
            Decoding::run(
                DecompressedBody::unpack(format, declared, body, &mut memory)?,
                context,
                memory,
            )
        };
        let mut decoding = self.off_runtime(&customer.id, decode).await?;
        while !decoding.accepted.undecided.is_empty() {
            self.elect(std::mem::take(&mut decoding.accepted).undecided, arrival.now_ms).await?;
            decoding = self
                .off_runtime(&customer.id, || {
                    Decoding::run(decoding.plain, decoding.context, decoding.memory)
                })
                .await?;
        }
        let Decoding { mut accepted, plain, mut memory, .. } = decoding;
        memory.shrink(plain.len());
        drop(plain);
        let allowed = self.tenant_quotas.throttle(customer, &mut accepted, now_ms());
        self.bus.publish_for(&clusters, std::mem::take(&mut accepted.messages)).await.map_err(
            |error| match error {
                BusError::Full { .. } => {
                    Refusal::new(RefusalReason::Unavailable, error.to_string())
                }
                BusError::ShareFull | BusError::NearRetention => {
                    Refusal::new(RefusalReason::QueueFull, error.to_string())
                }
                BusError::TooLarge { .. } => {
                    Refusal::new(RefusalReason::RecordTooLarge, error.to_string())
                }
                error => unavailable("the queue", error),
            },
        )?;
        allowed?;
        self.tenant_quotas.meter.count(&customer.id, &accepted.used, arrival.now_ms);
        accepted.remember();
        Ok(accepted)
    }

    async fn elect(
        &self,
        undecided: Vec<(ClusterKey, Arc<Replica>)>,
        now_ms: i64,
    ) -> Result<(), Refusal> {
        for (cluster, replica) in &undecided {
            let election = ha_tracker::elect(
                self.tenants.db(),
                *cluster,
                &replica.group,
                &replica.name,
                now_ms,
            );
            let verdict = match tokio::time::timeout(ELECTION_TIME, election).await {
                Ok(verdict) => verdict.map_err(|error| error.to_string()),
                Err(elapsed) => Err(elapsed.to_string()),
            };
            replica
                .conclude(verdict, now_ms)
                .map_err(|cause| unavailable("the election of a replica", cause))?;
        }
        // Only now, since the elected replica may be in the same request.
        if undecided.iter().any(|(_, replica)| replica.is_elected(now_ms).is_none()) {
            let message = "the elected replica of this Prometheus pair has gone quiet: keep the data and retry";
            return Err(Refusal::new(RefusalReason::Failover, message));
        }
        Ok(())
    }

    async fn off_runtime<T: Send + 'static>(
        &self,
        customer: &CustomerId,
        work: impl FnOnce() -> Result<T, Denial> + Send + 'static,
    ) -> Result<T, Denial> {
        let turn = self.tenant_quotas.turn_to_decode(customer).await;
        let task = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work()
        });
        task.await.map_err(|error| unavailable("the decoder", error))?
    }
}

/// A decoded request, with what it takes to decode it again.
struct Decoding {
    accepted: Accepted,
    plain: DecompressedBody,
    context: Context,
    memory: Reservation,
}

impl Decoding {
    fn run(
        plain: DecompressedBody,
        context: Context,
        mut memory: Reservation,
    ) -> Result<Self, Denial> {
        memory.shrink(memory.bytes() - plain.len());
        Ok(Self { accepted: plain.decode(&context, &mut memory)?, plain, context, memory })
    }
}

pub(crate) fn bearer_token(headers: &HeaderMap) -> Option<String> {
    let authorization = String::from_utf8_lossy(headers.get(header::AUTHORIZATION)?.as_bytes());
    let (scheme, token) = authorization.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().to_owned())
}

/// Most of vmctl's modes can send only basic authentication. A password that is no JWT was meant for another backend.
fn token_as_password(push: &Push) -> Option<String> {
    let pair = BASE64_STANDARD.decode(push.header("authorization").strip_prefix("Basic ")?).ok()?;
    let (_, password) = str::from_utf8(&pair).ok()?.split_once(':')?;
    password.starts_with("eyJ").then(|| password.to_owned())
}

/// The cause goes to the log only: it may name hosts and files.
fn unavailable(what: &str, cause: impl std::fmt::Display) -> Refusal {
    tracing::error!(%cause, what, "cannot take a request");
    Refusal::new(RefusalReason::Unavailable, format!("{what} failed: retry"))
}
