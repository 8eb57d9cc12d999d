//! Opens the bus. No role waits here for Kafka: those that need it start their work once it answers.

use std::time::Duration;

use anyhow::{Context, Result};
use bus::{Bus, Topic};
use db::Db;

use super::Settings;
use super::settings::ServerRole::{Alerting, Gateway, Triage, Writer};
use super::tasks::{Stage, Tasks};

const RETRY_DELAY: Duration = Duration::from_secs(5);

pub async fn open(settings: &Settings, db: &Db, tasks: &mut Tasks) -> Result<Bus> {
    let bus = settings.bus.open_lazily(&settings.stores.data_dir).await?;
    let [gateway, writer, triage, alerting] =
        [Gateway, Writer, Triage, Alerting].map(|role| settings.runs(role));
    if gateway || writer || triage || alerting {
        let (bus, db) = (bus.clone(), db.clone());
        tasks.spawn(Stage::Serve, "bus", |stop| async move {
            let monitor = async {
                loop {
                    let refusal = bus.monitor(gateway).await;
                    if gateway || writer || triage {
                        return Err::<(), _>(refusal).context("cannot use --kafka-brokers");
                    }
                    // Pages go on. Only what rules record is not stored.
                    tracing::error!(%refusal, "cannot use --kafka-brokers");
                    tokio::time::sleep(RETRY_DELAY).await;
                }
            };
            let record = async {
                while (gateway || writer)
                    && let Err(error) = record(&bus, &db).await
                {
                    tracing::warn!(%error, "cannot record which bus is in use");
                    tokio::time::sleep(RETRY_DELAY).await;
                }
                Ok(())
            };
            stop.run_until_cancelled(async { tokio::try_join!(monitor, record) })
                .await
                .transpose()
                .map(drop)
        });
    }
    Ok(bus)
}

async fn record(bus: &Bus, db: &Db) -> Result<()> {
    bus.partitions_other_than(Topic::Telemetry, 0).await;
    Ok(heads::directory::record_bus(db, &bus.name().await?).await?)
}
