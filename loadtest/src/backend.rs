//! fleetwatch and its peers behind one interface: fill it, query it, and see what it used.

use std::net::Ipv4Addr;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use futures_util::future::try_join_all;
use harness::{ApiClient, Process, ProcessId, Reply, Server, ServerBuilder, free_port, tools};
use reqwest::Method;
use simulator::Shipper;
use tempfile::TempDir;
use tokio::time::sleep;

use crate::answer::Answer;
use crate::workload::{FleetArgs, Round, cluster_id};

const TIMEOUT: Duration = Duration::from_secs(900);
/// With less CPU than this in a second, a backend has nothing left to do.
const IDLE_CPU_SECONDS: f64 = 0.1;

pub struct Backend {
    pub name: &'static str,
    pub ingest_url: String,
    api: ApiClient,
    /// One for each cluster.
    pub shippers: Vec<Shipper>,
    program: Program,
}

enum Program {
    Fleetwatch(Box<Server>),
    VictoriaMetrics(Peer),
    Prometheus(Peer),
}

struct Peer {
    process: Process,
    _directory: TempDir,
}

/// A range query.
pub struct Panel<'a> {
    pub query: &'a str,
    pub start_ms: i64,
    pub end_ms: i64,
    pub step_ms: i64,
}

/// Each cluster sends from a loopback address of its own.
fn address_of(cluster: usize) -> Ipv4Addr {
    Ipv4Addr::new(127, 0, 1 + (cluster / 250) as u8, 1 + (cluster % 250) as u8)
}

impl Peer {
    async fn start(program: &str, address_flag: &str, flags: &[&str]) -> Result<(Self, ApiClient)> {
        let (directory, address) = (tempfile::tempdir()?, format!("127.0.0.1:{}", free_port()));
        std::fs::write(directory.path().join("empty.yml"), "")?;
        let mut command = Command::new(tools::program(program));
        command.current_dir(&directory).arg(format!("{address_flag}={address}")).args(flags);
        let mut process = Process::spawn(&mut command);
        process.ready_at(&format!("http://{address}/-/ready")).await;
        let api = ApiClient::new(format!("http://{address}"), "none".into());
        Ok((Self { process, _directory: directory }, api))
    }
}

impl Backend {
    /// With every role and the default settings. Each cluster is a customer.
    pub async fn fleetwatch(clusters: usize) -> Result<Self> {
        Self::fleetwatch_with(&[], clusters).await
    }

    pub async fn fleetwatch_with(flags: &[&str], clusters: usize) -> Result<Self> {
        Self::start(Server::builder().embedded().args(flags), clusters).await
    }

    /// In the mode that the fleet's flags name.
    pub async fn fleetwatch_for(fleet: &FleetArgs) -> Result<Self> {
        let builder = Server::builder();
        Self::start(
            if fleet.distributed { builder.smallest_distributed() } else { builder.embedded() },
            fleet.clusters,
        )
        .await
    }

    async fn start(builder: ServerBuilder, clusters: usize) -> Result<Self> {
        let server = builder.start().await;
        for cluster in 0..clusters {
            let id = cluster_id(cluster);
            server.register(&id, &id, &address_of(cluster).to_string()).await;
        }
        let (api, url) = (server.api.clone(), server.ingest_url.clone());
        // The gateway takes this long to learn of a cluster.
        sleep(Duration::from_secs(2)).await;
        Self::new("fleetwatch", url, api, Program::Fleetwatch(Box::new(server)), clusters)
    }

    /// With its cache of results off.
    pub async fn victoria_metrics(clusters: usize) -> Result<Self> {
        let flags = ["-storageDataPath=data", "-retentionPeriod=40d", "-search.disableCache"];
        let (peer, api) = Peer::start("victoria-metrics", "-httpListenAddr", &flags).await?;
        Self::new("VictoriaMetrics", api.url.clone(), api, Program::VictoriaMetrics(peer), clusters)
    }

    pub async fn prometheus(clusters: usize) -> Result<Self> {
        let flags = [
            "--config.file=empty.yml",
            "--storage.tsdb.path=data",
            "--web.enable-remote-write-receiver",
        ];
        let (peer, api) = Peer::start("prometheus", "--web.listen-address", &flags).await?;
        Self::new("Prometheus", api.url.clone(), api, Program::Prometheus(peer), clusters)
    }

    fn new(
        name: &'static str,
        ingest_url: String,
        api: ApiClient,
        program: Program,
        clusters: usize,
    ) -> Result<Self> {
        let shipper =
            |cluster| Shipper::new(&ingest_url, "")?.with_source(address_of(cluster).into());
        let shippers = (0..clusters).map(shipper).collect::<Result<_, _>>()?;
        Ok(Self { name, ingest_url, api, shippers, program })
    }

    pub fn server(&self) -> Result<&Server> {
        match &self.program {
            Program::Fleetwatch(server) => Ok(server),
            _ => bail!("{} is not fleetwatch", self.name),
        }
    }

    /// Its own processes, and then that of ClickHouse.
    pub fn processes(&self) -> Vec<ProcessId> {
        let (own, shard) = match &self.program {
            Program::Fleetwatch(server) => {
                (&server.process, server.stores.as_ref().map(|it| it.shards[0].process.id()))
            }
            Program::VictoriaMetrics(peer) | Program::Prometheus(peer) => (&peer.process, None),
        };
        own.ids()
            .into_iter()
            .chain(shard)
            .map(ProcessId)
            .chain(ProcessId(own.id()).children())
            .collect()
    }

    pub fn peak_mib(&self) -> f64 {
        let each =
            Vec::from_iter(self.processes().into_iter().map(|one| one.peak_memory_bytes() >> 20));
        eprintln!("  {}: peak MiB by process {each:?}", self.name);
        each.iter().sum::<u64>() as f64
    }

    /// Starts to count the CPU of all its processes.
    pub fn meter(&self) -> Meter {
        Meter::start(self.processes())
    }

    /// The clusters send at once, each its requests in order.
    pub async fn send(&self, round: &Round) -> Result<()> {
        try_join_all(self.shippers.iter().zip(&round.requests).map(async |(shipper, requests)| {
            for request in requests {
                shipper.deliver(request, TIMEOUT).await?;
            }
            anyhow::Ok(())
        }))
        .await?;
        Ok(())
    }

    /// Returns the CPU-seconds that it took to store, merge and roll up them all.
    pub async fn fill(&self, rounds: &[Round]) -> Result<f64> {
        let stores = self.server().ok().and_then(|server| server.stores.as_ref());
        let broker =
            Meter::start(Vec::from_iter(stores.map(|stores| ProcessId(stores.kafka.process.id()))));
        let meter = self.meter();
        for round in rounds {
            self.send(round).await?;
        }
        self.settle().await?;
        let (sent, stored) = (crate::workload::samples_in(rounds), self.samples().await?);
        ensure!(stored >= sent as f64, "{} stored {stored} of {sent} samples", self.name);
        eprintln!("  {}: CPU-seconds by process {:.1?}", self.name, meter.by_process());
        if stores.is_some() {
            eprintln!("  the broker, which is not counted: {:.1}", broker.seconds());
        }
        Ok(meter.seconds())
    }

    /// How many it has stored.
    pub async fn samples(&self) -> Result<f64> {
        Ok(match self.program {
            Program::Fleetwatch(_) => self.number("SELECT sum(samples) FROM chunks").await?,
            Program::VictoriaMetrics(_) => self.own_metric("vm_rows_added_to_storage_total").await,
            Program::Prometheus(_) => {
                self.own_metric("prometheus_tsdb_head_samples_appended_total").await
            }
        })
    }

    /// How many it has seen, those of ended pods included.
    pub async fn series(&self) -> Result<f64> {
        Ok(match self.program {
            Program::Fleetwatch(_) => self.number("SELECT uniqExact(series) FROM series").await?,
            Program::VictoriaMetrics(_) => self.own_metric("vm_new_timeseries_created_total").await,
            Program::Prometheus(_) => {
                self.own_metric("prometheus_tsdb_head_series_created_total").await
            }
        })
    }

    /// Returns once nothing is queued or merging, and it has come to rest.
    pub async fn settle(&self) -> Result<()> {
        match &self.program {
            Program::Fleetwatch(server) => {
                server.catch_up().await;
                server.cli(&["flush"]);
            }
            Program::VictoriaMetrics(_) => _ = self.api.get("/internal/force_flush").await,
            Program::Prometheus(_) => {}
        }
        let (started, mut quiet_seconds) = (Instant::now(), 0);
        while quiet_seconds < 2 {
            ensure!(started.elapsed() < TIMEOUT, "{} does not come to rest", self.name);
            let meter = self.meter();
            sleep(Duration::from_secs(1)).await;
            let is_quiet = meter.seconds() < IDLE_CPU_SECONDS && self.work_left().await? == 0.0;
            quiet_seconds = if is_quiet { quiet_seconds + 1 } else { 0 };
        }
        Ok(())
    }

    async fn work_left(&self) -> Result<f64> {
        Ok(match self.program {
            Program::Fleetwatch(_) => {
                let pending = "SELECT count() FROM (SELECT 1 FROM day_versions WHERE day < toDate(now() - 3600, 'UTC')
                               GROUP BY cluster, day HAVING sum(inserts) > max(rolled_up))";
                self.number(pending).await?
                    + self.own_metric("fleetwatch_store_recent_reloading").await
                    + self.number("SELECT count() FROM system.merges").await?
            }
            Program::VictoriaMetrics(_) => {
                self.own_metric("vm_active_merges").await
                    + self.own_metric("vm_active_force_merges").await
            }
            Program::Prometheus(_) => 0.0,
        })
    }

    /// Merges all parts, as time would.
    pub async fn merge_fully(&self) -> Result<()> {
        if let Program::Fleetwatch(_) = self.program {
            for table in ["chunks", "series", "rollups"] {
                self.sql(&format!("OPTIMIZE TABLE {table} FINAL"), "").await?;
            }
        } else {
            self.api.get("/internal/force_merge").await;
        }
        self.settle().await
    }

    /// The bytes of samples, and of the index.
    pub async fn disk(&self) -> Result<[f64; 2]> {
        let Program::Fleetwatch(_) = self.program else {
            return Ok([
                self.own_metric(r#"vm_data_size_bytes{type="storage/"#).await,
                self.own_metric(r#"vm_data_size_bytes{type="indexdb/"#).await,
            ]);
        };
        let parts = "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = currentDatabase()";
        Ok([
            self.number(&format!("{parts} AND table IN ('chunks', 'rollups')")).await?,
            self.number(&format!("{parts} AND table NOT IN ('chunks', 'rollups')")).await?,
        ])
    }

    /// The sum of the lines of `/metrics` that start with `prefix`.
    pub async fn own_metric(&self, prefix: &str) -> f64 {
        let text = match self.server() {
            Ok(server) => server.own_metrics().await,
            Err(_) => self.api.get_with("/metrics", &[]).await.text,
        };
        let lines = text.lines().filter(|line| line.starts_with(prefix));
        lines.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum()
    }

    /// The time until the answer's last byte, and the answer.
    pub async fn query(&self, panel: &Panel<'_>) -> Result<(Duration, Answer)> {
        let prefix =
            if matches!(self.program, Program::Fleetwatch(_)) { "/prometheus" } else { "" };
        let seconds = |time_ms: i64| (time_ms as f64 / 1e3).to_string();
        let request =
            self.api.request(Method::POST, &format!("{prefix}/api/v1/query_range")).form(&[
                ("query", panel.query.to_owned()),
                ("start", seconds(panel.start_ms)),
                ("end", seconds(panel.end_ms)),
                ("step", seconds(panel.step_ms)),
            ]);
        let started = Instant::now();
        let Reply { status, text } = Reply::of(request).await;
        let took = started.elapsed();
        ensure!(status == 200, "{} answered {status} to {}: {text}", self.name, panel.query);
        Ok((took, Answer::parse(&text)?))
    }

    /// Afterwards its peak memory counts from zero.
    pub async fn restart_fleetwatch(&mut self, flags: &[&str]) {
        if let Program::Fleetwatch(server) = &mut self.program {
            server.process.stop().await;
            server.restart_with(flags).await;
        }
    }

    /// Runs a statement on ClickHouse. `rows` are those of an insert.
    pub async fn sql(&self, statement: &str, rows: impl Into<Bytes>) -> Result<Bytes> {
        let rows = rows.into();
        let request =
            self.server()?.clickhouse(statement).await.header("Content-Length", rows.len());
        let response = request.body(rows).send().await?;
        let status = response.status();
        ensure!(status == 200, "ClickHouse answered {status}: {}", response.text().await?);
        Ok(response.bytes().await?)
    }

    pub async fn number(&self, statement: &str) -> Result<f64> {
        Ok(str::from_utf8(&self.sql(statement, "").await?)?.trim().parse()?)
    }
}

/// Processes, and the CPU-seconds that each had used at the start.
pub struct Meter(Vec<(ProcessId, f64)>);

impl Meter {
    pub fn start(processes: Vec<ProcessId>) -> Self {
        Self(processes.into_iter().map(|process| (process, process.cpu_seconds())).collect())
    }

    pub fn by_process(&self) -> Vec<f64> {
        self.0.iter().map(|(process, before)| process.cpu_seconds() - before).collect()
    }

    pub fn seconds(&self) -> f64 {
        self.by_process().iter().sum()
    }
}
