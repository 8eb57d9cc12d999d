//! Injects failures at random under load, then checks what was stored and what paged.
//!
//! `FLEETWATCH_CHAOS_ROUNDS` and `FLEETWATCH_CHAOS_SEED` make a longer or another run, and
//! `FLEETWATCH_CHAOS_FAILURES=KillKafka,ReplaceKafka` one of those kinds alone.

use std::time::Duration;

use harness::{
    ProcessId, Proxy, Received, Server, Stores, Tmpfs, Topology, Webhook, eventually, free_port,
    until,
};
use model::time::{MINUTE_MS, now_ms};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde_json::Value;
use simulator::Shipper;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::sender::{Load, Sender, all_of, send_fault};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Failure {
    Kill(Option<&'static str>),
    Pause,
    KillClickHouse,
    PauseClickHouse,
    CutConnections,
    FillDisk,
    FailWebhook,
    ReplayBacklog,
    KillPostgres,
    KillKafka,
    PauseKafka,
    /// A worker leaves cleanly and joins again, so its leases move twice.
    Rebalance,
    /// A writer leaves or dies, while queries ask for what its head held.
    HandOverHead,
    /// By a backup and a restore of the telemetry.
    ReplaceClickHouse,
    /// Once its readers have finished with it.
    ReplaceKafka,
    SilencePostgres,
    KillPgBouncer,
    KillZooKeeper,
    EmptyReplica,
}

impl Failure {
    /// Whether it can come between a webhook request and its record, so that the request is made again. A receiver
    /// has one request in flight at a time.
    fn can_repeat_a_delivery(self) -> bool {
        use Failure::*;
        matches!(
            self,
            Kill(None | Some("alerting"))
                | Pause
                | FillDisk
                | KillPostgres
                | SilencePostgres
                | KillPgBouncer
        )
    }
}

struct Chaos {
    server: Server,
    on_call: Webhook,
    network: Proxy,
    disk: Option<Tmpfs>,
    backlogs: JoinSet<Sender>,
    random: StdRng,
}

impl Chaos {
    /// Every kind, so that even the shortest run has each.
    fn shuffled_failures(&mut self) -> Vec<Failure> {
        use Failure::*;
        let mut failures = vec![
            Pause,
            KillClickHouse,
            PauseClickHouse,
            CutConnections,
            FailWebhook,
            ReplayBacklog,
            HandOverHead,
            ReplaceClickHouse,
        ];
        failures.extend(self.disk.as_ref().map(|_| FillDisk));
        if self.server.stores.is_some() {
            failures.extend([KillPostgres, KillKafka, PauseKafka, ReplaceKafka, Rebalance]);
            failures.extend([SilencePostgres, KillPgBouncer, KillZooKeeper, EmptyReplica]);
            failures.extend(
                ["api", "gateway", "writer", "triage", "alerting"].map(|role| Kill(Some(role))),
            );
        } else {
            failures.extend([Kill(None); 3]);
        }
        if let Ok(kinds) = std::env::var("FLEETWATCH_CHAOS_FAILURES") {
            failures.retain(|failure| kinds.split(',').any(|kind| kind == format!("{failure:?}")));
        }
        failures.shuffle(&mut self.random);
        failures
    }

    fn any_replica(&mut self, fits: impl Fn(Option<&str>) -> bool) -> usize {
        let replicas = self.server.replicas.iter().enumerate();
        let fitting: Vec<_> =
            replicas.filter(|(_, replica)| fits(replica.role)).map(|(index, _)| index).collect();
        fitting[self.random.random_range(..fitting.len())]
    }

    async fn embedded_engine(&self) -> ProcessId {
        eventually("the engine", async || ProcessId(self.server.process.id()).children().pop())
            .await
    }

    async fn inject(&mut self, failure: Failure, round: usize) {
        let outage = sleep(Duration::from_millis(self.random.random_range(200..3000)));
        let shard = self.random.random_range(..2_usize);
        match (failure, &mut self.server.stores) {
            (Failure::Kill(role), _) => {
                let index = self.any_replica(|own| own == role);
                self.server.restart_replica(index).await;
            }
            (Failure::Pause, stores) => {
                // Half of a worker's pauses outlast its leases, so that it wakes to find its work taken over.
                let is_long = stores.is_some() && self.random.random_bool(0.5);
                let index = self.any_replica(|role| role != Some("api"));
                let pause = async {
                    if is_long { sleep(Duration::from_secs(18)).await } else { outage.await }
                };
                ProcessId(self.server.process.ids()[index]).pause_for(pause).await;
            }
            (Failure::KillClickHouse, None) => self.embedded_engine().await.kill(),
            (Failure::KillClickHouse, Some(stores)) => stores.shards[shard].restart().await,
            (Failure::PauseClickHouse, None) => {
                self.embedded_engine().await.pause_for(outage).await
            }
            (Failure::PauseClickHouse, Some(stores)) => {
                ProcessId(stores.shards[shard].process.id()).pause_for(outage).await
            }
            (Failure::CutConnections, stores) => {
                self.network.cut_connections();
                stores.iter().for_each(|stores| stores.kafka.proxy.cut_connections());
            }
            (Failure::FillDisk, stores) => {
                self.disk.as_ref().unwrap().fill_for(outage).await;
                // A shard is the embedded engine, which ends at a failed write, but has no supervisor.
                for shard in stores.iter_mut().flat_map(|stores| &mut stores.shards) {
                    if !shard.answers("SELECT 1").await {
                        shard.restart().await;
                    }
                }
            }
            (Failure::FailWebhook, _) => {
                self.on_call.answer_with(500, &[]);
                outage.await;
                self.on_call.answer_with(200, &[]);
            }
            (Failure::ReplayBacklog, _) => {
                let sender = Sender::new(
                    Shipper::new(&self.server.ingest_url, "east").unwrap(),
                    &format!("backlog-{round}"),
                );
                self.backlogs.spawn(async { sender.send_backlog().await.unwrap() });
            }
            (Failure::KillPostgres, Some(stores)) => {
                stores.postgres.crash();
                outage.await;
                stores.postgres.resume();
            }
            (Failure::KillKafka, Some(stores)) => stores.kafka.restart().await,
            (Failure::PauseKafka, Some(stores)) => {
                ProcessId(stores.kafka.process.id()).pause_for(outage).await
            }
            (Failure::Rebalance, _) => {
                let index =
                    self.any_replica(|role| matches!(role, Some("writer" | "triage" | "alerting")));
                self.server.process.stop_one(index).await;
                outage.await;
                self.server.restart_replica(index).await;
            }
            (Failure::HandOverHead, _) => self.hand_over_head().await,
            (Failure::ReplaceClickHouse, _) => self.replace_clickhouse().await,
            (Failure::ReplaceKafka, _) => self.replace_kafka().await,
            (Failure::SilencePostgres, Some(Stores { extras: Some(extras), .. })) => {
                extras.relay.silence_connections()
            }
            (Failure::KillPgBouncer, Some(Stores { extras: Some(extras), .. })) => {
                extras.pgbouncer.restart()
            }
            (Failure::KillZooKeeper, Some(Stores { extras: Some(extras), .. })) => {
                extras.read_only.restart_zookeeper().await
            }
            (Failure::EmptyReplica, Some(Stores { extras: Some(extras), .. })) => {
                extras.read_only.servers[0].empty().await
            }
            _ => unreachable!("{failure:?} is for distributed mode"),
        }
    }

    /// `None` if the answer is refused, or says that it may be short.
    async fn samples_read(&self) -> Option<u64> {
        let query = [("query", "sum(count_over_time(sequence[1d])) or vector(0)")];
        let reply = self.server.api.get_with("/prometheus/api/v1/query", &query).await;
        let answer = (reply.status == 200)
            .then(|| reply.json())
            .filter(|answer| answer["warnings"].is_null())?;
        answer["data"]["result"][0]["value"][1].as_str()?.parse().ok()
    }

    async fn hand_over_head(&mut self) {
        let before = eventually("an answer", async || self.samples_read().await).await;
        let index = self.any_replica(|role| matches!(role, None | Some("writer")));
        if self.random.random_bool(0.5) {
            self.server.process.stop_one(index).await;
        }
        self.server.restart_replica(index).await;
        let after = eventually("an answer", async || self.samples_read().await).await;
        assert!(
            after >= before,
            "{after} samples were given as all, where there had been {before}"
        );
    }

    /// An earlier failure may still be under way.
    async fn run_until_it_succeeds(&self, args: impl Fn() -> Vec<String>) {
        until("a command", async || {
            let output = self.server.command().args(args()).output().unwrap();
            eprint!("{}", String::from_utf8_lossy(&output.stderr));
            output.status.success()
        })
        .await;
    }

    async fn replace_clickhouse(&mut self) {
        let (writers, parent) = (self.server.running("writer"), tempfile::tempdir().unwrap());
        for index in &writers {
            self.server.process.stop_one(*index).await;
        }
        let backup = parent.path().join("backup");
        let args = |command| {
            [command, backup.to_str().unwrap(), "--only=telemetry"].map(str::to_owned).to_vec()
        };
        self.run_until_it_succeeds(|| {
            let _ = std::fs::remove_dir_all(&backup);
            args("backup")
        })
        .await;
        match &mut self.server.stores {
            Some(stores) => {
                for shard in &mut stores.shards {
                    shard.empty().await;
                }
            }
            None => std::fs::remove_dir_all(self.server.data_dir().join("clickhouse")).unwrap(),
        }
        self.run_until_it_succeeds(|| args("restore")).await;
        for index in writers {
            self.server.restart_replica(index).await;
        }
    }

    /// A broken stand-in for Kafka is started again, with new producers.
    async fn with_broker_supervised(&mut self, wait: impl AsyncFn(&Server)) {
        while let Some(stores) = &self.server.stores {
            tokio::select! {
                () = wait(&self.server) => return,
                () = stores.kafka.wait_until_broken() => eprintln!("the broker's storage has failed"),
            }
            let (ids, mut gateways) = (self.server.process.ids(), self.server.running("gateway"));
            gateways.retain(|index| ProcessId(ids[*index]).is_alive());
            gateways.iter().for_each(|index| self.server.process.kill_one(*index));
            self.server.stores.as_mut().unwrap().kafka.restart().await;
            for index in gateways {
                self.server.restart_replica(index).await;
            }
        }
        wait(&self.server).await
    }

    async fn replace_kafka(&mut self) {
        const TRIAGE: &str = "fleetwatch_triage_watermark_seconds";
        let gateways = self.server.running("gateway");
        gateways.iter().for_each(|index| self.server.process.kill_one(*index));
        self.run_until_it_succeeds(|| vec!["flush".to_owned()]).await;
        until("triage", async || {
            self.server.own_metric("fleetwatch_bus_lag_messages{topic=\"signals\"").await == 0.0
        })
        .await;
        self.server.wait_for_watermark(TRIAGE).await;
        self.server.stores.as_mut().unwrap().kafka.empty().await;
        self.with_broker_supervised(async |server| {
            server.catch_up().await;
            server.wait_for_watermark(TRIAGE).await;
        })
        .await;
        for index in gateways {
            self.server.restart_replica(index).await;
        }
    }
}

fn setting(name: &str) -> Option<usize> {
    std::env::var(name).ok().map(|value| value.parse().unwrap())
}

/// Each request that carried the node's fault, accepted or not, with the alert.
fn deliveries_of(on_call: &Webhook, node: &str) -> Vec<(Received, Value)> {
    let mut deliveries = Vec::new();
    for request in on_call.received() {
        for alert in request.firing_alerts() {
            if alert["labels"]["kind"] == "xid" && alert["labels"]["node"] == node {
                deliveries.push((request.clone(), alert));
            }
        }
    }
    deliveries
}

/// Waits for each fault's page, and returns how many were accepted again.
async fn repeated_pages(on_call: &Webhook, rounds: usize) -> usize {
    let nodes = || (0..rounds).map(|round| format!("node-{round}"));
    let accepted = |node: &str| {
        deliveries_of(on_call, node).iter().filter(|(sent, _)| sent.status.is_success()).count()
    };
    until("every fault to page", async || nodes().all(|node| accepted(&node) > 0)).await;
    for node in nodes() {
        // A receiver tells a retry from a new page by these.
        let keys: Vec<_> = deliveries_of(on_call, &node)
            .into_iter()
            .map(|(sent, alert)| (sent.headers["webhook-id"].clone(), alert["fingerprint"].clone()))
            .collect();
        assert!(keys.iter().all(|key| *key == keys[0]), "{node} paged as {keys:?}");
    }
    nodes().map(|node| accepted(&node) - 1).sum()
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_acknowledged_is_lost_or_doubled_and_every_fault_pages() {
    let disk = Tmpfs::mount();
    let builder =
        disk.as_ref().map_or_else(Server::builder, |disk| Server::builder().within(disk.path()));
    let mut server = builder.topology(Topology::Largest).start().await;
    server.register("east", "acme", "127.0.0.1").await;
    let network = Proxy::start(free_port(), vec![server.ingest_port]);
    server.ingest_url = format!("http://127.0.0.1:{}", network.port);
    let (on_call, load) =
        (server.on_call().await, Load::start(&server, "east", Duration::from_millis(250)));
    let random = StdRng::seed_from_u64(setting("FLEETWATCH_CHAOS_SEED").unwrap_or(1) as u64);
    let mut chaos = Chaos { server, on_call, network, disk, backlogs: JoinSet::new(), random };

    let mut failures = chaos.shuffled_failures();
    let rounds = setting("FLEETWATCH_CHAOS_ROUNDS").unwrap_or(failures.len());
    while failures.len() < rounds {
        failures.extend(chaos.shuffled_failures());
    }
    failures.truncate(rounds);
    let (mut faults, began_ms) = (JoinSet::new(), now_ms());
    for (round, failure) in failures.iter().enumerate() {
        let shipper = Shipper::new(&chaos.server.ingest_url, "east").unwrap();
        // Dated apart, or they would be grouped as one fault on many nodes.
        let time_ms = began_ms - (rounds - round) as i64 * 6 * MINUTE_MS;
        faults.spawn(async move { send_fault(&shipper, &format!("node-{round}"), time_ms).await });
        sleep(Duration::from_millis(chaos.random.random_range(0..600))).await;
        eprintln!("round {round}: {failure:?}");
        chaos.inject(*failure, round).await;
        chaos.with_broker_supervised(async |_| load.wait_for_batches(2).await).await;
    }

    let api = &chaos.server.api;
    faults.join_all().await;
    until("reads to work", async || {
        api.get_with("/api/logs", &[("limit", "1")]).await.status == 200
    })
    .await;
    let mut records = load.stop_and_check(api).await;
    for backlog in chaos.backlogs.join_all().await {
        backlog.check(api).await;
        records += 3 * 3600;
    }
    let repeats = repeated_pages(&chaos.on_call, rounds).await;
    let allowed = failures.iter().filter(|failure| failure.can_repeat_a_delivery()).count();
    assert!(
        repeats <= allowed,
        "{repeats} pages were repeated, and the failures explain {allowed}"
    );
    assert_eq!(
        all_of(api, "/api/incidents", &[("cluster", "east"), ("kind", "xid")]).await.len(),
        rounds
    );
    assert_eq!(chaos.server.cli(&["dead-letters", "list"]).lines().count(), 1);
    eprintln!(
        "{rounds} rounds: {records} records stored once, {rounds} faults paged, {repeats} deliveries repeated"
    );
}
