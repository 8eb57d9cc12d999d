//! Finds our topics, creates those that are missing, checks their settings, and trims them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use model::time::{DAY_MS, HOUR_MS};
use rdkafka::admin::{
    AdminClient, AdminOptions, NewTopic, OwnedResourceSpecifier, ResourceSpecifier,
    TopicReplication,
};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::metadata::Metadata;
use rdkafka::{Offset, TopicPartitionList};

use super::{KafkaSettings, REQUEST_TIMEOUT};
use crate::{BusError, Topic};

/// Also Kafka's default for both `retention.ms` and `segment.ms`.
const RETENTION_MS: i64 = 7 * DAY_MS;
/// A message stays uncommitted for up to half an hour, and senders are held back at half of the retention.
const MIN_RETENTION_MS: i64 = 2 * HOUR_MS;
const ATTEMPTS: usize = 20;

type Configuration = BTreeMap<String, String>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct TopicInfo {
    pub partitions: u32,
    pub retention_ms: i64,
    /// Kafka deletes whole segments, so a message can outlive the retention by this.
    pub segment_ms: i64,
    /// Why Kafka could drop an acknowledged message, or refuse ours.
    pub loses_messages: Option<String>,
    pub warnings: Vec<String>,
}

pub(super) struct Admin<'a> {
    settings: &'a KafkaSettings,
    admin: AdminClient<DefaultClientContext>,
    client: Arc<BaseConsumer>,
}

pub(super) fn is_refusal(error: &BusError) -> bool {
    use RDKafkaErrorCode::*;
    matches!(
        error,
        BusError::Kafka(KafkaError::MetadataFetch(code) | KafkaError::AdminOp(code))
            if matches!(code, Authentication | SaslAuthenticationFailed | TopicAuthorizationFailed | ClusterAuthorizationFailed | PolicyViolation)
    )
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(REQUEST_TIMEOUT))
}

impl<'a> Admin<'a> {
    pub fn new(settings: &'a KafkaSettings) -> Result<Self, BusError> {
        let config = settings.client(&[]);
        Ok(Self { settings, admin: config.create()?, client: Arc::new(config.create()?) })
    }

    pub async fn prepare(&self) -> Result<Vec<TopicInfo>, BusError> {
        // A new topic takes a moment to reach every broker's metadata.
        for _ in 0..ATTEMPTS {
            let (metadata, mut found) = (self.metadata().await?, Vec::new());
            let (brokers, configurations) = (metadata.brokers().len(), self.configurations().await);
            for topic in Topic::ALL {
                let name = self.settings.topic_name(topic);
                let partitions =
                    metadata.topics().iter().find(|it| it.name() == name).map(|it| it.partitions());
                match partitions.unwrap_or_default() {
                    [] => self.create(topic, brokers).await?,
                    partitions => {
                        let replicas =
                            partitions.iter().map(|it| it.replicas().len()).min().unwrap_or(1);
                        let layout =
                            Layout { partitions: partitions.len() as u32, replicas, brokers };
                        found.push(layout.check(self.settings, topic, configurations.get(&name)));
                    }
                }
            }
            if found.len() == Topic::ALL.len() {
                return Ok(found);
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        Err(KafkaError::MetadataFetch(RDKafkaErrorCode::UnknownTopicOrPartition).into())
    }

    async fn metadata(&self) -> Result<Metadata, BusError> {
        let client = self.client.clone();
        let fetch = move || {
            let fetched = client.fetch_metadata(None, REQUEST_TIMEOUT);
            // The request only times out. The connections' own errors name the cause, such as a wrong password.
            let errors = std::iter::from_fn(|| {
                client.poll(Duration::from_millis(10))?.err()?.rdkafka_error_code()
            });
            let cause =
                errors.take(1000).filter(|code| *code != RDKafkaErrorCode::AllBrokersDown).last();
            fetched.map_err(|error| cause.map_or(error, KafkaError::MetadataFetch))
        };
        Ok(tokio::task::spawn_blocking(fetch).await.map_err(|_| BusError::Closed)??)
    }

    /// By topic, for those that the brokers tell of.
    async fn configurations(&self) -> BTreeMap<String, Configuration> {
        let names = Topic::ALL.map(|topic| self.settings.topic_name(topic));
        let (topics, options) = (
            names.each_ref().map(|name| ResourceSpecifier::Topic(name)),
            AdminOptions::new().request_timeout(Some(REQUEST_TIMEOUT / 4)),
        );
        let described = self.admin.describe_configs(&topics, &options).await.unwrap_or_default();
        let of_topic = |resource: rdkafka::admin::ConfigResource| {
            let OwnedResourceSpecifier::Topic(name) = resource.specifier else { return None };
            let entries =
                resource.entries.into_iter().filter_map(|entry| Some((entry.name, entry.value?)));
            Some((name, Configuration::from_iter(entries))).filter(|(_, all)| !all.is_empty())
        };
        described.into_iter().flatten().filter_map(of_topic).collect()
    }

    async fn create(&self, topic: Topic, brokers: usize) -> Result<(), BusError> {
        let name = self.settings.topic_name(topic);
        let replicas = self.settings.replicas.map_or(brokers.clamp(1, 3) as i32, i32::from);
        // A dead letter waits for a person, however long that takes.
        let (partitions, retention_ms) = if topic == Topic::DeadLetters {
            (1, -1)
        } else {
            (self.settings.partitions, RETENTION_MS)
        };
        let [retention_ms, segment_ms] = [retention_ms, DAY_MS].map(|ms| ms.to_string());
        let max_bytes = self.settings.max_message_bytes.to_string();
        let new = NewTopic::new(&name, partitions as i32, TopicReplication::Fixed(replicas))
            // One broker may always restart.
            .set("min.insync.replicas", if replicas >= 3 { "2" } else { "1" })
            .set("cleanup.policy", "delete")
            .set("compression.type", "producer")
            .set("retention.bytes", "-1")
            .set("retention.ms", &retention_ms)
            .set("segment.ms", &segment_ms)
            .set("max.message.bytes", &max_bytes);
        match self.admin.create_topics([&new], &options()).await?.pop() {
            Some(Err((_, RDKafkaErrorCode::TopicAlreadyExists))) => {}
            Some(Err((_, code))) => return Err(KafkaError::AdminOp(code).into()),
            _ => tracing::info!(topic = name, partitions, replicas, "created a topic"),
        }
        Ok(())
    }
}

struct Layout {
    partitions: u32,
    replicas: usize,
    brokers: usize,
}

impl Layout {
    fn check(
        &self,
        settings: &KafkaSettings,
        topic: Topic,
        configuration: Option<&Configuration>,
    ) -> TopicInfo {
        let (name, replicas) = (settings.topic_name(topic), self.replicas);
        let text = |key: &str| configuration?.get(key);
        // Kafka's -1 is no limit.
        let limit = |key: &str| {
            text(key)?.parse::<i64>().ok().map(|value| if value < 0 { i64::MAX } else { value })
        };
        let (min_retention_ms, retention_ms) = if topic == Topic::DeadLetters {
            (i64::MAX, -1)
        } else {
            (MIN_RETENTION_MS, RETENTION_MS)
        };
        let is_below = |key, least| limit(key).is_some_and(|value| value < least);
        let required = [
            (
                "cleanup.policy",
                text("cleanup.policy").is_some_and(|policy| policy.contains("compact")),
                "delete".to_owned(),
            ),
            ("retention.bytes", is_below("retention.bytes", i64::MAX), "-1".to_owned()),
            ("retention.ms", is_below("retention.ms", min_retention_ms), retention_ms.to_string()),
            (
                "max.message.bytes",
                is_below("max.message.bytes", settings.max_message_bytes as i64),
                settings.max_message_bytes.to_string(),
            ),
        ];
        let changes = Vec::from_iter(
            required.iter().filter(|it| it.1).map(|(key, _, value)| format!("{key}={value}")),
        );

        let (wanted, in_sync) = (
            settings.replicas.map_or(self.brokers.min(3), usize::from),
            limit("min.insync.replicas"),
        );
        let warnings = [
            configuration
                .is_none()
                .then(|| format!("the settings of {name} cannot be read: allow DescribeConfigs")),
            (replicas < wanted)
                .then(|| format!("{name} has {replicas} replicas, and should have {wanted}")),
            (replicas > 1 && in_sync >= Some(replicas as i64)).then(|| {
                format!(
                    "{name} takes no messages while a broker restarts: lower min.insync.replicas"
                )
            }),
            (replicas > 2 && in_sync == Some(1)).then(|| {
                format!(
                    "{name} can acknowledge what only one broker has: set min.insync.replicas=2"
                )
            }),
        ];
        TopicInfo {
            partitions: self.partitions,
            retention_ms: limit("retention.ms").unwrap_or(RETENTION_MS),
            segment_ms: limit("segment.ms").unwrap_or(RETENTION_MS),
            loses_messages: (!changes.is_empty()).then(|| {
                format!("the topic {name} could lose messages: set {}", changes.join(","))
            }),
            warnings: warnings.into_iter().flatten().collect(),
        }
    }
}

/// Deletes what has been read from a topic of one partition, which Kafka would otherwise keep.
pub(super) async fn delete_read(settings: &KafkaSettings, topic: Topic) -> Result<(), BusError> {
    let consumer: BaseConsumer =
        settings.client(&[("group.id", &settings.group_name(topic))]).create()?;
    let mut partition = TopicPartitionList::new();
    partition.add_partition(&settings.topic_name(topic), 0);
    let ask = move || consumer.committed_offsets(partition, REQUEST_TIMEOUT);
    let read = tokio::task::spawn_blocking(ask).await.map_err(|_| BusError::Closed)??;
    let check = |list: &TopicPartitionList| -> KafkaResult<()> {
        list.elements().iter().try_for_each(|one| one.error())
    };
    check(&read)?;
    if read.elements().iter().any(|one| matches!(one.offset(), Offset::Offset(1..))) {
        let admin: AdminClient<_> = settings.client(&[]).create()?;
        check(&admin.delete_records(&read, &options()).await?)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_setting_that_risks_messages_is_named_with_its_remedy() {
        let check = |topic, replicas, settings: &str| {
            let pairs = settings.split(' ').filter_map(|pair| pair.split_once('='));
            let configuration =
                pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
            let info = Layout { partitions: 1, replicas, brokers: 3 }.check(
                &crate::tests::settings(""),
                topic,
                Some(&configuration),
            );
            (info.loses_messages.unwrap_or_default(), info.warnings.concat())
        };
        let good =
            "cleanup.policy=delete retention.bytes=-1 retention.ms=86400000 min.insync.replicas=2";
        assert_eq!(check(Topic::Signals, 3, good), Default::default());
        assert!(check(Topic::DeadLetters, 3, good).0.ends_with("set retention.ms=-1"));
        let bad = "cleanup.policy=compact,delete retention.bytes=5000 retention.ms=60000 max.message.bytes=10";
        assert!(check(Topic::Telemetry, 3, bad).0.ends_with("set cleanup.policy=delete,retention.bytes=-1,retention.ms=604800000,max.message.bytes=20000"));
        assert!(check(Topic::Signals, 1, "").1.contains("has 1 replicas"));
        assert!(check(Topic::Signals, 2, good).1.contains("while a broker restarts"));
        assert!(check(Topic::Signals, 3, "min.insync.replicas=1").1.contains("only one broker"));
    }
}
