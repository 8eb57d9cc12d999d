//! An idempotent producer. librdkafka's stops for good after a fatal error, so this one then makes another.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rdkafka::ClientConfig;
use rdkafka::producer::{FutureProducer, FutureRecord, Producer as _};

use super::{KafkaSettings, PUBLISH_TIMEOUT, REQUEST_TIMEOUT};
use crate::BusError;

pub(super) struct Producer {
    config: ClientConfig,
    current: Mutex<FutureProducer>,
}

impl Producer {
    pub fn new(settings: &KafkaSettings) -> Result<Self, BusError> {
        let config = settings.client(&[
            ("enable.idempotence", "true"),
            ("acks", "all"),
            ("compression.type", "lz4"),
            // Messages are batches already, and librdkafka spins through the last millisecond of a wait.
            ("linger.ms", "0"),
            // It passes over partitions without a leader.
            ("partitioner", "random"),
            ("sticky.partitioning.linger.ms", "0"),
            ("message.max.bytes", &settings.max_message_bytes.to_string()),
            ("queue.buffering.max.kbytes", "262144"),
            ("message.timeout.ms", &PUBLISH_TIMEOUT.as_millis().to_string()),
        ]);
        Ok(Self { current: Mutex::new(config.create()?), config })
    }

    fn current(&self) -> MutexGuard<'_, FutureProducer> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn cluster_id(&self) -> Result<String, BusError> {
        let producer = self.current().clone();
        let id = tokio::task::spawn_blocking(move || {
            producer.client().fetch_cluster_id(REQUEST_TIMEOUT)
        });
        Ok(id.await.map_err(|_| BusError::Closed)?.unwrap_or_default())
    }

    /// The record is queued before this returns, so records keep the order of the calls.
    pub fn send<'a>(
        &'a self,
        record: FutureRecord<[u8; 4], Vec<u8>>,
    ) -> impl Future<Output = Result<(), BusError>> + use<'a> {
        let queued = self.current().send_result(record).map_err(|(error, _)| error);
        async move {
            let delivery = async {
                Ok(queued?
                    .await
                    .map_err(|_| BusError::Closed)?
                    .map(drop)
                    .map_err(|(error, _)| error)?)
            };
            let outcome: Result<(), BusError> = delivery.await;
            if outcome.is_err() {
                self.replace_if_dead()?;
            }
            outcome
        }
    }

    fn replace_if_dead(&self) -> Result<(), BusError> {
        let mut current = self.current();
        if let Some((_, cause)) = current.client().fatal_error() {
            tracing::error!(cause, "Kafka's producer failed for good, and is replaced");
            metrics::counter!("fleetwatch_bus_producer_restarts_total").increment(1);
            let dead = std::mem::replace(&mut *current, self.config.create()?);
            // Closing it waits for its threads.
            tokio::task::spawn_blocking(move || drop(dead));
        }
        Ok(())
    }
}
