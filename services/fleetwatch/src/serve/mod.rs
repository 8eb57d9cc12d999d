//! Opens the stores, starts the roles, and stops them again.

mod bus;
mod database;
mod ingest;
mod query_limits;
mod settings;
mod sso;
mod storage;
mod tasks;

use std::convert::Infallible;
use std::io::{ErrorKind, IsTerminal};
use std::net::SocketAddr;
use std::time::Duration;

use ::bus::Topic;
use anyhow::{Context, Result};
use futures_util::FutureExt;
use heads::{HeadClient, LocalHeads};
use job_analysis::JobAnalyzer;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use model::memory::MemoryPool;
use query::Querier;
use settings::ServerRole;
pub use settings::Settings;
use tasks::{Stage, Tasks};
use tenants::Tenants;
use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::filter::LevelFilter;

use crate::data_dir::ServerLock;
use crate::{logging, output};

pub async fn run(settings: Settings) -> Result<()> {
    logging::start(LevelFilter::INFO);
    let server = Server::start(&settings).await?;
    // A failure here must not stop a server that has started.
    if server.tenants.db().is_first_start().await.unwrap_or(false) {
        tracing::info!(
            stores = settings.stores.describe(),
            "this is the first start of this installation"
        );
        // Anywhere else the output is a log, which more people read than should be admins.
        let is_local = settings.bus.is_embedded()
            && server.api_addr.ip().is_loopback()
            && settings.external_url.is_none();
        if std::env::var_os("KUBERNETES_SERVICE_HOST").is_none()
            && (is_local || std::io::stdout().is_terminal())
        {
            let link = sign_in_link(&server.tenants, "first start", &server.external_url).await?;
            output::line(format!("Sign in (once, within a day): {link}"))?;
        } else {
            output::line("To sign in, run `fleetwatch token link`")?;
        }
    }
    server.run_until_signal().await
}

pub async fn sign_in_link(tenants: &Tenants, actor: &str, external_url: &str) -> Result<String> {
    Ok(format!("{external_url}{}", tenants.sign_in_path(actor).await?))
}

pub struct Server {
    pub tenants: Tenants,
    pub external_url: String,
    pub ingest_addr: Option<SocketAddr>,
    api_addr: SocketAddr,
    tasks: Tasks,
    _lock: Option<ServerLock>,
    stop_signals: [Signal; 2],
}

impl Server {
    pub async fn start(settings: &Settings) -> Result<Self> {
        let lock = settings.lock_data_dir()?;
        let api_listener = listen("--api-addr", &settings.api_addr).await?;
        let api_addr = api_listener.local_addr()?;
        let external_url = settings.external_url(api_addr);

        let mut tasks = Tasks::default();
        let own_metrics = record_own_metrics(&mut tasks)?;
        let (tenants, api_listener) =
            database::open(settings, lock.as_ref(), api_listener, &own_metrics).await?;
        let db = tenants.db().clone();
        let bus = bus::open(settings, &db, &mut tasks).await?;
        let needs_store = settings.runs(ServerRole::Writer) || settings.runs(ServerRole::Api);
        let store =
            settings.storage.open(&settings.stores.data_dir, needs_store, &mut tasks).await?;
        let heads = LocalHeads::new(settings.advertise_url(api_addr)?);
        let own_bus = bus.clone();
        let partitions = move || {
            (!own_bus.is_known_empty(Topic::Telemetry))
                .then(|| own_bus.partitions(Topic::Telemetry).max(1))
        };
        let store = store.with_heads(HeadClient::new(heads.clone(), db.clone(), partitions));
        let pool = MemoryPool::new(settings.query.query_pool_bytes);
        let querier = || Querier::new(store.clone(), settings.query.limits()).in_pool(&pool);
        let stop_signals = [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];

        if settings.runs(ServerRole::Writer) {
            let writer = writer::Writer::new(
                &bus,
                store.clone(),
                db.clone(),
                heads.clone(),
                settings.storage.recent_max_bytes,
            );
            tasks.spawn(Stage::Consume, "writer", |stop| writer.run(stop));
            let maintenance =
                writer::Maintenance { bus: bus.clone(), store: store.clone(), db: db.clone() };
            tasks.spawn(Stage::Ingest, "maintenance", |stop| maintenance.run(stop));
        }
        if settings.runs(ServerRole::Triage) {
            tasks.spawn(Stage::Consume, "triage", |stop| {
                triage::run(bus.clone(), tenants.clone(), stop)
            });
        }
        if settings.runs(ServerRole::Alerting) {
            start_job_workers(settings, &tenants, querier(), &mut tasks);
            tasks.spawn(Stage::Serve, "pager", |stop| {
                alerting::page(
                    tenants.clone(),
                    external_url.clone(),
                    settings.customer_receivers(),
                    stop,
                )
            });
            let ruler = alerting::Ruler::new(&tenants, &bus, querier(), &external_url);
            tasks.spawn(Stage::Ingest, "rule evaluator", |stop| ruler.run(stop));
        }
        let mut ingest_addr = None;
        if settings.runs(ServerRole::Gateway) {
            ingest_addr = Some(ingest::start(settings, &tenants, &bus, &mut tasks).await?);
        }

        if settings.runs(ServerRole::Api) {
            db.record_external_url(&external_url).await?;
        }
        let api = api::Api {
            db,
            tenants: tenants.clone(),
            queries: api::QueryGate::new(Some(querier())),
            bus: Some(bus),
            own_metrics: Some(own_metrics),
            started: std::time::Instant::now(),
            slow_query: Duration::from_millis(settings.query.slow_query_ms),
            customer_receivers: settings.customer_receivers(),
            local_caller: None,
            external_url: external_url.clone(),
            ingest_url: Some(settings.ingest_url(&external_url)?),
            images: settings.images.clone(),
            sso: settings.sso.provider()?,
            stopping: tasks.stopping(),
            console: ops_console::router(),
            internal: if settings.runs(ServerRole::Writer) {
                heads::router(heads, pool)
            } else {
                Default::default()
            },
            health_only: !settings.runs(ServerRole::Api),
        };
        tracing::info!(api = %api_addr, "started");
        tasks.spawn(Stage::Serve, "API", |stop| api.serve(api_listener, stop));
        Ok(Self { tenants, external_url, ingest_addr, api_addr, tasks, _lock: lock, stop_signals })
    }

    /// Runs a task beside the roles, which stops when the gateway does.
    pub fn spawn<F, E>(&mut self, name: &'static str, task: impl FnOnce(CancellationToken) -> F)
    where
        F: Future<Output = Result<(), E>> + Send + 'static,
        E: Into<anyhow::Error>,
    {
        self.tasks.spawn(Stage::Ingest, name, task);
    }

    pub async fn run_until_signal(mut self) -> Result<()> {
        let [terminate, interrupt] = &mut self.stop_signals;
        let outcome = tokio::select! {
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
            error = self.tasks.failure() => Err(error),
        };
        tracing::info!("draining");
        self.tasks.stop().await;
        tracing::info!("stopped");
        outcome
    }
}

fn start_job_workers(settings: &Settings, tenants: &Tenants, querier: Querier, tasks: &mut Tasks) {
    let (db, analyzer) = (tenants.db(), JobAnalyzer::new(tenants.clone(), querier));
    if settings.stall_check_seconds > 0 {
        let interval = Duration::from_secs(settings.stall_check_seconds.into());
        tasks.spawn(Stage::Consume, "stall detector", |stop| {
            jobs::detect_stalls(db.clone(), analyzer.clone(), interval, stop)
                .map(Ok::<_, Infallible>)
        });
    }
    tasks.spawn(Stage::Consume, "day summarizer", |stop| {
        jobs::summarize_days(db.clone(), analyzer, stop).map(Ok::<_, Infallible>)
    });
}

async fn listen(flag: &str, address: &str) -> Result<TcpListener> {
    let listener = match address.strip_prefix(':').filter(|port| !port.contains(':')) {
        None => TcpListener::bind(address).await,
        // The IPv6 wildcard takes IPv4 as well, on a host that has IPv6 at all.
        Some(port) => match TcpListener::bind(format!("[::]:{port}")).await {
            Err(error) if error.kind() != ErrorKind::AddrInUse => {
                TcpListener::bind(format!("0.0.0.0:{port}")).await
            }
            outcome => outcome,
        },
    };
    listener.with_context(|| format!("cannot listen on {address} ({flag})"))
}

fn record_own_metrics(tasks: &mut Tasks) -> Result<PrometheusHandle> {
    let seconds = [0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0];
    let handle = PrometheusBuilder::new().set_buckets(&seconds)?.install_recorder()?;
    metrics::gauge!("fleetwatch_build_info", "version" => env!("CARGO_PKG_VERSION")).set(1);
    let recorder = handle.clone();
    // Histograms hold their observations until this runs, whether or not anything scrapes.
    tasks.spawn(Stage::Serve, "metrics upkeep", |stop| async move {
        while stop.run_until_cancelled(tokio::time::sleep(Duration::from_secs(5))).await.is_some() {
            recorder.run_upkeep();
        }
        Ok::<_, Infallible>(())
    });
    Ok(handle)
}
