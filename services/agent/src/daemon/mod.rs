//! `fleetwatch-agent run`. Its loops share one thread, and none of them waits for another.

mod conditions;
mod kernel_log;
mod looks;
mod requests;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use model::Labels;
use node_checks::nccl::ras::SuspectRank;
use node_checks::processes::{Owners, Pod, Pods};
use node_checks::readings::Reading;
use node_checks::{Checker, Condition, Status, Variables};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, mpsc, watch};

use crate::clock::Clock;
use crate::collector::Collector;
use crate::config::{Config, HostArgs};
use crate::isolation::Children;
use crate::kubernetes::node::{NodeClient, NodeView};
use crate::ship::{Backend, Shipper};
use crate::state_dir::StateDir;
use crate::{host, kmsg, kubernetes, metrics_port};

#[derive(clap::Args)]
pub struct Args {
    /// The backend's ingest port, such as https://ingest.example.com [env: INGEST_URL]
    #[arg(long, value_name = "URL")]
    ingest_url: Option<String>,
    /// The node's name [env: NODE_NAME] [default: its hostname]
    #[arg(long, value_name = "NAME")]
    node_name: Option<String>,
    /// Set the Node's conditions with these credentials [default: a pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Also serve the series at /metrics on this address, such as 0.0.0.0:20257 [env: METRICS_ADDR]
    #[arg(long, value_name = "ADDRESS")]
    metrics_addr: Option<SocketAddr>,
    #[command(flatten)]
    host: HostArgs,
}

/// The settings that only the daemon has.
struct Options {
    node: String,
    /// The node's rack, pool and the like, where Kubernetes does not give them.
    place: Labels,
    namespaces: Vec<String>,
    gpu_node_selector: BTreeMap<String, String>,
    sets_conditions: bool,
    ships_kernel_log: bool,
    queries_ras: bool,
    queue_bytes: u64,
}

impl Options {
    fn new(node: Option<String>, config: &Config, variables: &Variables) -> Result<Self> {
        // The kubelet too names a node by its hostname in lower case.
        let hostname = || {
            host::text(config.host.path("proc/sys/kernel/hostname")).map(|name| name.to_lowercase())
        };
        let node = node.or(variables.text("NODE_NAME").map(str::to_owned)).or_else(hostname);
        let node = node.context("cannot read the hostname: give --node-name")?;
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
        ensure!(
            (1..=253).contains(&node.len()) && node.bytes().all(is_plain),
            "{node:?} is not a node's name"
        );
        let place = Labels::new(variables.pairs("NODE_LABELS")?);
        ensure!(
            faults::topology_labels(&place) == place,
            variables.invalid("NODE_LABELS", "its names are pool, rack, switch and zone")
        );
        Ok(Self {
            node,
            place,
            namespaces: variables.list("NAMESPACES"),
            gpu_node_selector: variables.gpu_node_selector()?,
            sets_conditions: variables.flag("INSTALL_NODE_HEALTH")?.unwrap_or(true),
            ships_kernel_log: variables.flag("INSTALL_DMESG")?.unwrap_or(true),
            queries_ras: variables.flag("NCCL_RAS_QUERIES")?.unwrap_or(false),
            queue_bytes: variables.number("QUEUE_MIB", 1..=4096_u64)?.unwrap_or(128) << 20,
        })
    }
}

struct Daemon<'a> {
    config: &'a Config,
    options: Options,
    dir: StateDir,
    clock: &'a Clock,
    collector: Collector<'a>,
    shipper: Option<Shipper<'a>>,
    checker: RefCell<Checker>,
    /// Empty until the first look.
    conditions: watch::Sender<Vec<Condition>>,
    /// The readings have changed between two looks.
    has_news: Notify,
    node: RefCell<Option<NodeView>>,
    /// Outside Kubernetes, and once the Node has been asked for.
    has_tried_node: watch::Sender<bool>,
    pods: RefCell<Pods>,
    owners: RefCell<Owners>,
    /// What RAS last said of a pod's job, and until what uptime that is shipped.
    suspect_ranks: RefCell<Option<(Pod, Vec<SuspectRank>, i64)>>,
    lost_kernel_records: Cell<u64>,
    series: watch::Sender<Vec<(Labels, f64)>>,
}

pub async fn run(args: Args, variables: &Variables) -> Result<()> {
    let mut config = Config::new(args.host, variables)?;
    let options = Options::new(args.node_name, &config, variables)?;
    let url = args.ingest_url.as_deref().or(variables.text("INGEST_URL"));
    let backend = url.map(|url| Backend::new(url, &options.node, variables)).transpose()?;
    let client = in_cluster::kube_client(args.kubeconfig.as_deref(), variables).await?;
    let address = variables.text("METRICS_ADDR").map(str::parse).transpose();
    let address =
        args.metrics_addr.or(address
            .map_err(|_| variables.invalid("METRICS_ADDR", "give one such as 0.0.0.0:20257"))?);
    if backend.is_none() && client.is_none() && address.is_none() {
        bail!("there is nobody to report to: give --ingest-url or --kubeconfig");
    }
    // Behind a proxy, the node need not be able to look the backend up.
    if ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"]
        .iter()
        .all(|name| variables.text(name).is_none())
    {
        config.dns_name =
            config.dns_name.or(backend.as_ref().and_then(Backend::host_name).map(str::to_owned));
    }
    let (clock, (dir, _lock)) = (Clock::new(&config.host)?, StateDir::take(&config)?);
    let listener = match address {
        Some(address) => Some(
            TcpListener::bind(address)
                .await
                .with_context(|| format!("cannot listen on {address}"))?,
        ),
        None => None,
    };
    let collector = Collector::new(&config, Children::sharing_locks_in(&config.state_dir));
    if client.is_some() {
        *collector.dns_pods.borrow_mut() = Reading::Pending;
        collector.readings.borrow_mut().allocatable_amd_gpus = Reading::Pending;
    }
    let shipper = backend.map(|backend| {
        Shipper::new(backend, &clock, &dir, &collector.threads, options.queue_bytes)
    });
    let state = dir.load().resume(&config.host.machine(), &clock.boot_id);
    tracing::info!(
        node = options.node,
        in_kubernetes = client.is_some(),
        ships = shipper.is_some(),
        "started"
    );
    let mut checker = Checker::new(config.settings.clone(), state);
    checker.is_selected = client.is_none();
    let daemon = Daemon {
        config: &config,
        options,
        dir,
        clock: &clock,
        collector,
        shipper: shipper.transpose()?,
        checker: checker.into(),
        conditions: Default::default(),
        has_news: Notify::new(),
        node: Default::default(),
        has_tried_node: watch::Sender::new(client.is_none()),
        pods: Default::default(),
        owners: Default::default(),
        suspect_ranks: Default::default(),
        lost_kernel_records: Default::default(),
        series: Default::default(),
    };
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // Nothing needs finishing: all that it has not saved or sent, it reads again at the next start.
    tokio::select! {
        outcome = daemon.run(client, listener) => outcome,
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    }
}

impl Daemon<'_> {
    async fn run(&self, client: Option<kube::Client>, listener: Option<TcpListener>) -> Result<()> {
        let (batches, (asked, requests), (tested, tests)) =
            (kmsg::follow(self.config.host.clone())?, mpsc::channel(8), mpsc::channel(8));
        let in_kubernetes = async {
            let Some(client) = client else { return };
            let Options { node, namespaces, .. } = &self.options;
            let watch_pods = kubernetes::pods::watch(client.clone(), node, namespaces, |pods| {
                let for_dns =
                    pods.iter().filter(|(_, pod)| pod.can_test_dns).map(|(uid, _)| uid.clone());
                *self.collector.dns_pods.borrow_mut() = Reading::Read(for_dns.collect());
                self.pods.borrow_mut().clone_from(pods);
            });
            tokio::join!(
                watch_pods,
                self.keep_node_current(NodeClient::new(client, node, &self.config.settings.prefix))
            );
        };
        let send = async {
            if let Some(shipper) = &self.shipper {
                shipper.send(asked).await;
            }
        };
        let serve = async {
            if let Some(listener) = listener
                && let Err(error) = metrics_port::serve(listener, self.series.subscribe()).await
            {
                tracing::error!(%error, "the metrics port has failed");
            }
        };
        tokio::join!(
            self.keep_looking(),
            self.keep_probing(),
            self.pass_on_news(),
            self.keep_state_saved(),
            self.follow_kernel_log(batches, tests),
            self.answer_requests(requests, tested),
            in_kubernetes,
            send,
            serve,
        );
        Ok(())
    }

    /// Judges the latest readings. Returns whether a condition has changed.
    fn evaluate(&self) -> bool {
        if let Some(reset_ms) = self.node.borrow().as_ref().and_then(|node| node.gpus_reset_ms) {
            self.checker.borrow_mut().note_reset(reset_ms - self.clock.boot_ms());
        }
        let conditions = self
            .checker
            .borrow_mut()
            .evaluate(&self.collector.readings.borrow(), self.clock.uptime_ms());
        self.conditions.send_if_modified(|old| {
            for Condition { name, status, reason, message } in conditions.iter().filter(|new| !old.contains(new)) {
                let was = old.iter().find(|old| old.name == *name).filter(|old| old.reason != "Starting");
                if reason != "Starting" && (*status != Status::False || was.is_some_and(|old| old.status != Status::False)) {
                    tracing::info!(condition = name, %status, detail = message, "a condition has changed");
                }
            }
            std::mem::replace(old, conditions) != *old
        })
    }

    async fn first_look(&self) {
        let _ = self.conditions.subscribe().wait_for(|conditions| !conditions.is_empty()).await;
    }
}
