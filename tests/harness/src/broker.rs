use std::process::Command;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use tempfile::TempDir;

use crate::{Certificate, Process, Proxy, free_port, tools};

pub(crate) const PARTITIONS: i32 = 2;

/// Tansu, which speaks Kafka's protocol.
pub struct Broker {
    pub process: Process,
    /// Clients come through this.
    pub proxy: Proxy,
    port: u16,
    command: Command,
    dir: TempDir,
    /// Of the output of earlier processes.
    seen_bytes: usize,
}

impl Broker {
    /// In memory it takes a ninth of the CPU, and forgets everything at a restart.
    pub async fn start(in_memory: bool) -> Self {
        let (port, dir) = (free_port(), tempfile::tempdir().unwrap());
        let proxy = Proxy::start(free_port(), vec![port]);
        let mut command = Command::new(tools::kafka_broker());
        command.current_dir(dir.path()).args([
            "broker",
            "--silent",
            if in_memory {
                "--storage-engine=memory://tansu/"
            } else {
                "--storage-engine=sqlite://tansu.db"
            },
        ]);
        command.arg(format!("--listener-url=tcp://127.0.0.1:{port}"));
        command.arg(format!("--advertised-listener-url=tcp://127.0.0.1:{}", proxy.port));
        let mut process = Process::spawn(&mut command);
        process.listening_on(port).await;
        Self { process, proxy, port, command, dir, seen_bytes: 0 }
    }

    /// From now on it takes only this user, by SCRAM-SHA-512 over TLS.
    pub async fn secure(&mut self, certificate: &Certificate, user: &str, password: &str) {
        let mut create = Command::new(tools::kafka_broker());
        create.args([
            "user",
            "create",
            &format!("--broker=tcp://127.0.0.1:{}", self.port),
            user,
            password,
        ]);
        crate::server::succeeded(create.output().unwrap());
        self.command.arg("--authentication");
        self.restart().await;
        self.proxy.require_tls(certificate);
    }

    /// After SIGKILL.
    pub async fn restart(&mut self) {
        self.process.put(0, &mut self.command);
        self.seen_bytes = self.process.output().len();
        self.process.listening_on(self.port).await;
    }

    /// Tansu's storage stops for good at its first error, and the process stays up. One cause is a producer that raises
    /// its own epoch after a timeout, which Kafka allows.
    pub async fn wait_until_broken(&self) {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            if self.process.output()[self.seen_bytes..].contains("UnableToSend") {
                return;
            }
        }
    }

    /// Starts again as on a new disk.
    pub async fn empty(&mut self) {
        self.process.kill();
        self.dir
            .path()
            .read_dir()
            .unwrap()
            .for_each(|entry| std::fs::remove_file(entry.unwrap().path()).unwrap());
        self.restart().await;
    }

    pub fn produce(&self, topic: &str, partition: i32, key: &[u8], payload: &[u8]) {
        let producer: BaseProducer = ClientConfig::new()
            .set("bootstrap.servers", format!("127.0.0.1:{}", self.proxy.port))
            .create()
            .unwrap();
        producer
            .send(BaseRecord::to(topic).partition(partition).key(key).payload(payload))
            .unwrap();
        producer.flush(crate::TIMEOUT).unwrap();
    }

    /// Sets the readers of these topics back to the beginning.
    pub fn rewind(&self, topics: &[&str]) {
        for topic in topics {
            let mut config = ClientConfig::new();
            config.set("bootstrap.servers", format!("127.0.0.1:{}", self.proxy.port));
            let consumer: BaseConsumer =
                config.set("group.id", format!("{topic}.reader")).create().unwrap();
            let mut beginning = TopicPartitionList::new();
            for partition in 0..PARTITIONS {
                beginning.add_partition_offset(topic, partition, Offset::Offset(0)).unwrap();
            }
            consumer.commit(&beginning, CommitMode::Sync).unwrap();
        }
    }
}
