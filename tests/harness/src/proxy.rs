use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use crate::Certificate;

/// After this a silent connection is closed, so that a long run does not use up its descriptors.
const SILENCE: Duration = Duration::from_secs(200);

#[derive(Default)]
struct State {
    egress: Option<IpAddr>,
    tls: Option<TlsAcceptor>,
    connections: JoinSet<()>,
    silence: watch::Sender<()>,
}

/// Passes connections to ports on loopback, in turn: a load balancer that keeps source addresses, or a NAT.
pub struct Proxy {
    pub port: u16,
    state: Arc<Mutex<State>>,
    // Its own, so that it forwards while a test's thread is blocked.
    runtime: Option<tokio::runtime::Runtime>,
}

impl Proxy {
    pub fn start(port: u16, upstreams: Vec<u16>) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)).unwrap();
        listener.set_nonblocking(true).unwrap();
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        runtime.spawn(async move {
            let (listener, mut upstreams) = (TcpListener::from_std(listener).unwrap(), upstreams);
            while let Ok((inside, peer)) = listener.accept().await {
                upstreams.rotate_left(1);
                let mut state = shared.lock().unwrap();
                let source = state.egress.unwrap_or(peer.ip());
                while state.connections.try_join_next().is_some() {}
                let (tls, upstreams) = (state.tls.clone(), upstreams.clone());
                let _ = inside.set_nodelay(true);
                let mut forwarding = Box::pin(async move {
                    let Some(tls) = tls else { return proxy(inside, source, upstreams).await };
                    if let Ok(inside) = tls.accept(inside).await {
                        proxy(inside, source, upstreams).await;
                    }
                });
                let mut silence = state.silence.subscribe();
                state.connections.spawn(async move {
                    tokio::select! {
                        () = &mut forwarding => {}
                        _ = silence.changed() => tokio::time::sleep(SILENCE).await,
                    }
                });
            }
        });
        Self { port, state, runtime: Some(runtime) }
    }

    /// Connections leave from `egress`, whoever makes them.
    pub fn nat(egress: &str, upstream: u16) -> Self {
        let proxy = Self::start(crate::free_port(), vec![upstream]);
        proxy.change_egress(egress);
        proxy
    }

    /// New connections must speak TLS to the proxy, for an upstream that cannot.
    pub fn require_tls(&self, certificate: &Certificate) {
        self.state.lock().unwrap().tls = Some(certificate.acceptor());
    }

    /// The open connections stay open and carry nothing more, as when a host vanishes. New ones work.
    pub fn silence_connections(&self) {
        self.state.lock().unwrap().silence.send_replace(());
    }

    pub fn cut_connections(&self) {
        self.state.lock().unwrap().connections.abort_all();
    }

    /// Cuts the open connections too, as a real change does.
    pub fn change_egress(&self, egress: &str) {
        *self.state.lock().unwrap() =
            State { egress: Some(egress.parse().unwrap()), ..State::default() };
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}

async fn proxy(
    mut inside: impl AsyncRead + AsyncWrite + Unpin,
    source: IpAddr,
    upstreams: Vec<u16>,
) {
    for port in upstreams {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(SocketAddr::new(source, 0)).unwrap();
        if let Ok(mut outside) = socket.connect((Ipv4Addr::LOCALHOST, port).into()).await {
            let _ = outside.set_nodelay(true);
            let _ = tokio::io::copy_bidirectional(&mut inside, &mut outside).await;
            // A reset reaches the upstream as an orderly close.
            drop(inside);
            let _ = outside.shutdown().await;
            let _ = tokio::io::copy(&mut outside, &mut tokio::io::sink()).await;
            return;
        }
    }
}
