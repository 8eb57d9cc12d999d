//! Where the server and the admin commands find the bus.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::path::Path;

use anyhow::{Context, Result};
use bus::{Bus, KafkaSettings};

use crate::data_dir::DataDir;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Bus")]
pub struct BusArgs {
    /// The most telemetry that may wait on the bus; one customer gets 503 at half [default: 8 GiB, or with Kafka 256 GiB for each gateway]
    #[arg(long, global = true, env = "FLEETWATCH_BUS_MAX_BYTES", value_name = "BYTES")]
    bus_max_bytes: Option<u64>,

    /// HOST:PORT, separated by commas [default: an embedded bus in the data directory]
    #[arg(long, global = true, env = "FLEETWATCH_KAFKA_BROKERS", value_name = "BROKERS")]
    kafka_brokers: Option<String>,

    /// The prefix of topic and consumer group names
    #[arg(
        long,
        global = true,
        env = "FLEETWATCH_KAFKA_PREFIX",
        default_value = "fleetwatch",
        value_name = "NAME"
    )]
    kafka_prefix: String,

    /// Partitions of a topic that does not exist yet: the most writers, or triage replicas, that can share it
    #[arg(
        long,
        global = true,
        env = "FLEETWATCH_KAFKA_PARTITIONS",
        default_value_t = 4,
        value_name = "N"
    )]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1024))]
    kafka_partitions: u32,

    /// Replicas of a topic that does not exist yet [default: the brokers that are up, at most 3]
    #[arg(long, global = true, env = "FLEETWATCH_KAFKA_REPLICAS", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    kafka_replicas: Option<u16>,

    /// At most the topics' max.message.bytes; larger messages are split
    #[arg(
        long,
        global = true,
        env = "FLEETWATCH_KAFKA_MAX_MESSAGE_BYTES",
        default_value_t = 1_000_000,
        value_name = "BYTES"
    )]
    kafka_max_message_bytes: usize,

    /// Connect with TLS
    #[arg(long, global = true, env = "FLEETWATCH_KAFKA_TLS")]
    kafka_tls: bool,

    /// Trust this PEM file's authorities and not the system's; implies --kafka-tls
    #[arg(long, global = true, env = "FLEETWATCH_KAFKA_CA_FILE", value_name = "FILE")]
    kafka_ca_file: Option<String>,

    /// Sign in with SASL
    #[arg(
        long,
        global = true,
        env = "FLEETWATCH_KAFKA_USER",
        requires = "kafka_password",
        value_name = "USER"
    )]
    kafka_user: Option<String>,

    /// The SASL password; prefer the environment variable
    #[arg(
        long,
        global = true,
        env = "FLEETWATCH_KAFKA_PASSWORD",
        hide_env_values = true,
        value_name = "PASSWORD"
    )]
    kafka_password: Option<String>,

    /// The SASL mechanism
    #[arg(
        long,
        global = true,
        env = "FLEETWATCH_KAFKA_SASL_MECHANISM",
        default_value = "SCRAM-SHA-512",
        value_name = "NAME"
    )]
    #[arg(value_parser = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])]
    kafka_sasl_mechanism: String,

    /// Any other librdkafka property, such as ssl.certificate.location=FILE
    #[arg(
        long,
        global = true,
        env = "FLEETWATCH_KAFKA_PROPERTY",
        hide_env_values = true,
        value_name = "NAME=VALUE"
    )]
    #[arg(value_delimiter = ';', value_parser = property)]
    kafka_property: Vec<(String, String)>,
}

fn property(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("write NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl BusArgs {
    pub fn is_embedded(&self) -> bool {
        self.kafka_brokers.is_none()
    }

    /// The address that this host has on its route to the brokers.
    pub fn own_address(&self) -> Result<IpAddr> {
        let Some(brokers) = &self.kafka_brokers else { return Ok(Ipv4Addr::LOCALHOST.into()) };
        let with_port =
            |host: &str| host.to_socket_addrs().or_else(|_| (host, 9092).to_socket_addrs()).ok();
        let hosts = brokers.split(',').filter_map(|broker| broker.trim().rsplit("://").next());
        // Connecting a UDP socket sends nothing.
        let route = |broker: SocketAddr| {
            let socket =
                UdpSocket::bind(if broker.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" }).ok()?;
            socket.connect(broker).and_then(|()| socket.local_addr()).ok()
        };
        Ok(hosts
            .filter_map(with_port)
            .flatten()
            .find_map(route)
            .context("no route leads to a broker")?
            .ip())
    }

    /// The same limits, on the data directory's bus.
    pub fn embedded(&self) -> Self {
        Self { kafka_brokers: None, ..self.clone() }
    }

    pub async fn open(&self, data_dir: &Path) -> Result<Bus> {
        let Some(brokers) = &self.kafka_brokers else { return self.open_embedded(data_dir).await };
        Bus::connect(self.kafka(brokers))
            .await
            .with_context(|| format!("cannot use the Kafka brokers {brokers}"))
    }

    /// For a server, which starts while Kafka is down.
    pub async fn open_lazily(&self, data_dir: &Path) -> Result<Bus> {
        let Some(brokers) = &self.kafka_brokers else { return self.open_embedded(data_dir).await };
        Ok(Bus::connect_lazily(self.kafka(brokers))?)
    }

    fn kafka(&self, brokers: &str) -> KafkaSettings {
        KafkaSettings {
            brokers: brokers.to_owned(),
            prefix: self.kafka_prefix.clone(),
            partitions: self.kafka_partitions,
            replicas: self.kafka_replicas,
            max_message_bytes: self.kafka_max_message_bytes,
            max_backlog_bytes: self.bus_max_bytes.unwrap_or(256 << 30),
            properties: self.kafka_properties(),
        }
    }

    async fn open_embedded(&self, data_dir: &Path) -> Result<Bus> {
        Ok(Bus::open(
            &DataDir::create(data_dir)?.private_file("bus.db")?,
            self.bus_max_bytes.unwrap_or(8 << 30),
        )
        .await?)
    }

    fn kafka_properties(&self) -> Vec<(String, String)> {
        let protocol =
            match (self.kafka_user.is_some(), self.kafka_tls || self.kafka_ca_file.is_some()) {
                (false, false) => "plaintext",
                (false, true) => "ssl",
                (true, false) => "sasl_plaintext",
                (true, true) => "sasl_ssl",
            };
        let from_flags = [
            ("security.protocol", Some(protocol)),
            ("ssl.ca.location", self.kafka_ca_file.as_deref()),
            (
                "sasl.mechanism",
                self.kafka_user.as_ref().map(|_| self.kafka_sasl_mechanism.as_str()),
            ),
            ("sasl.username", self.kafka_user.as_deref()),
            ("sasl.password", self.kafka_password.as_deref()),
        ];
        let set = from_flags
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())));
        set.chain(self.kafka_property.iter().cloned()).collect()
    }
}
