//! Distributed mode's stores, each in a process of its own: a Kafka broker, PostgreSQL and two ClickHouse shards.

use std::path::Path;

use crate::{Broker, PgBouncer, Postgres, Proxy, Replicas, Shard, free_port};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topology {
    /// The first ClickHouse server alone, and a broker in memory.
    Smallest,
    Usual,
    /// With the parts of [`Extras`].
    Largest,
}

pub struct Stores {
    pub kafka: Broker,
    pub postgres: Postgres,
    pub shards: [Shard; 2],
    pub extras: Option<Extras>,
    topology: Topology,
    /// Unlike a ClickHouse server, the engine aborts when a peer resets a connection to its native port.
    _between_shards: [Proxy; 2],
}

pub struct Extras {
    /// Clients reach PostgreSQL through this, and then PgBouncer.
    pub relay: Proxy,
    pub pgbouncer: PgBouncer,
    /// A third server in the URL, which is read-only and so must never be used.
    pub read_only: Replicas,
}

impl Stores {
    pub async fn start(binary: &Path, dir: &Path, topology: Topology) -> Self {
        let tcp_ports = [free_port(), free_port()];
        let proxies = tcp_ports.map(|port| Proxy::start(free_port(), vec![port]));
        let mut shards = tcp_ports.map(|own| {
            let [first, second] =
                [0, 1].map(|i| if tcp_ports[i] == own { own } else { proxies[i].port });
            Shard::spawn(binary, dir, own, &[&[first], &[second]], "")
        });
        let (kafka, postgres) =
            (Broker::start(topology == Topology::Smallest).await, Postgres::start());
        for shard in &mut shards {
            shard.ready().await;
        }
        let mut extras = None;
        match topology {
            Topology::Smallest => shards[1].process.kill(),
            Topology::Usual => {}
            Topology::Largest => {
                let pgbouncer = PgBouncer::start(postgres.port, "default_pool_size = 20");
                let relay = Proxy::start(free_port(), vec![pgbouncer.port]);
                extras = Some(Extras {
                    relay,
                    pgbouncer,
                    read_only: Replicas::start(&std::env::temp_dir(), 1).await,
                });
            }
        }
        Self { kafka, postgres, shards, extras, topology, _between_shards: proxies }
    }

    pub(crate) fn clickhouse_url(&self) -> String {
        let servers = self
            .shards
            .iter()
            .chain(self.extras.iter().flat_map(|extras| &extras.read_only.servers));
        match self.topology {
            Topology::Smallest => Shard::url("http", self.shards[0].http_port),
            _ => Shard::cluster_url(&Vec::from_iter(servers.map(|server| server.http_port))),
        }
    }

    /// What points a `fleetwatch` at them.
    pub fn env(&self) -> Vec<(String, String)> {
        let database = match &self.extras {
            // The first host is down.
            Some(extras) => Postgres::url_of(&[free_port(), extras.relay.port]),
            None => self.postgres.url(),
        };
        [
            ("FLEETWATCH_CLICKHOUSE_URL", self.clickhouse_url()),
            ("FLEETWATCH_DATABASE_URL", database),
            ("FLEETWATCH_KAFKA_BROKERS", format!("127.0.0.1:{}", self.kafka.proxy.port)),
            ("FLEETWATCH_KAFKA_PARTITIONS", crate::broker::PARTITIONS.to_string()),
            // This broker skips records when a reader resumes inside a batch.
            ("FLEETWATCH_KAFKA_PROPERTY", "batch.num.messages=1".to_owned()),
        ]
        .map(|(name, value)| (name.to_owned(), value))
        .into()
    }
}
