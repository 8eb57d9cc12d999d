//! Accepts connections, within limits on their number and on how long they may say nothing.

use std::collections::HashMap;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;

use super::{Activity, Peer, proxy_protocol, router};
use crate::limits::{
    BODY_TIME, CONNECTIONS, CONNECTIONS_PER_ADDRESS, GREETING_TIME, HEAD_BYTES, IDLE_TIME,
    UNLISTED_CONNECTIONS,
};
use crate::{Gateway, lock};

struct Shared {
    gateway: Arc<Gateway>,
    router: Router,
    stop: CancellationToken,
    listed: Semaphore,
    unlisted: Semaphore,
    by_address: SlotsByAddress,
}

#[derive(Default)]
struct SlotsByAddress(Mutex<HashMap<IpAddr, Arc<Semaphore>>>);

impl SlotsByAddress {
    fn take(&self, address: IpAddr) -> Option<OwnedSemaphorePermit> {
        let mut all = lock(&self.0);
        if all.len() >= 2 * CONNECTIONS {
            all.retain(|_, slots| Arc::strong_count(slots) > 1);
        }
        let slots =
            all.entry(address).or_insert_with(|| Arc::new(Semaphore::new(CONNECTIONS_PER_ADDRESS)));
        slots.clone().try_acquire_owned().ok()
    }
}

/// Returns after `stop`, once every connection has finished its requests.
pub async fn serve(
    gateway: &Arc<Gateway>,
    [first, second]: [TcpListener; 2],
    stop: &CancellationToken,
) {
    let shared = Arc::new(Shared {
        gateway: gateway.clone(),
        router: router(gateway.clone()),
        stop: stop.clone(),
        listed: Semaphore::new(CONNECTIONS),
        unlisted: Semaphore::new(UNLISTED_CONNECTIONS),
        by_address: SlotsByAddress::default(),
    });
    let connections = TaskTracker::new();
    loop {
        let accepted = tokio::select! {
            accepted = first.accept() => accepted,
            accepted = second.accept() => accepted,
            () = stop.cancelled() => break,
        };
        match accepted {
            Ok((stream, peer)) => {
                drop(connections.spawn(shared.clone().attend(stream, peer.ip().to_canonical())))
            }
            Err(error) => {
                // Most likely out of file descriptors, which closing connections will free.
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop((first, second));
    connections.close();
    connections.wait().await;
}

impl Shared {
    async fn attend(self: Arc<Self>, mut stream: TcpStream, mut peer: IpAddr) {
        let settings = &self.gateway.settings;
        let is_listed = settings.proxies.trusts(peer)
            || self
                .gateway
                .allowlist
                .last()
                .is_none_or(|fleet| fleet.clusters().any(|cluster| cluster.allows(peer)));
        let Ok(_slot) = if is_listed { &self.listed } else { &self.unlisted }.try_acquire() else {
            return count_dropped("too_many");
        };
        let own_slot = self.by_address.take(peer);
        if own_slot.is_none() && !settings.proxies.trusts(peer) {
            return count_dropped("too_many");
        }
        let greet = async {
            stream.set_nodelay(true)?;
            if settings.proxies.proxy_protocol && settings.proxies.trusts(peer) {
                peer = proxy_protocol::read_source(&mut stream).await?.unwrap_or(peer);
            }
            Ok::<_, std::io::Error>(match &settings.tls {
                Some(tls) => Either::Left(tls.acceptor().accept(stream).await?),
                None => Either::Right(stream),
            })
        };
        match self.stop.run_until_cancelled(timeout(GREETING_TIME, greet)).await {
            Some(Ok(Ok(stream))) => self.converse(stream, peer).await,
            Some(Ok(Err(error))) => {
                tracing::debug!(%peer, %error, "a connection failed before its first request");
                count_dropped("bad_greeting");
            }
            Some(Err(_)) => count_dropped("silent"),
            None => {}
        }
    }

    async fn converse(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        peer: IpAddr,
    ) {
        let began = Arc::new(Notify::new());
        let (router, request_began) = (self.router.clone(), began.clone());
        let service = hyper::service::service_fn(move |mut request: hyper::Request<Incoming>| {
            request_began.notify_one();
            request.extensions_mut().insert(Peer(peer));
            request.extensions_mut().insert(Activity(request_began.clone()));
            router.clone().oneshot(request)
        });
        let mut builder = auto::Builder::new(TokioExecutor::new());
        builder.http1().max_buf_size(HEAD_BYTES);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
        let mut has_spoken = false;
        loop {
            tokio::select! {
                biased;
                _ = connection.as_mut() => return,
                () = began.notified() => has_spoken = true,
                () = sleep(if has_spoken { IDLE_TIME } else { GREETING_TIME }) => break,
                () = self.stop.cancelled() => break,
            }
        }
        if !has_spoken {
            return count_dropped("silent");
        }
        connection.as_mut().graceful_shutdown();
        drop(timeout(BODY_TIME, connection).await);
    }
}

fn count_dropped(reason: &'static str) {
    metrics::counter!("fleetwatch_ingest_dropped_connections_total", "reason" => reason)
        .increment(1);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_address_runs_out_of_connections_alone() {
        let (slots, greedy) = (SlotsByAddress::default(), IpAddr::from([10, 0, 0, 1]));
        let held: Vec<_> = std::iter::from_fn(|| slots.take(greedy)).collect();
        assert_eq!(held.len(), CONNECTIONS_PER_ADDRESS);
        assert!(slots.take([10, 0, 0, 2].into()).is_some());
        drop(held);
        assert!(slots.take(greedy).is_some());
    }
}
