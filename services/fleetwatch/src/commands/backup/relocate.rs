//! From embedded to distributed mode. The data directory loses nothing, and a move that failed starts over
//! when it is run again.

use anyhow::{Context, Result, ensure};
use telemetry_store::Store;

use super::archive::Archive;
use super::{restore, save};
use crate::data_dir::DataDir;
use crate::output;
use crate::stores::{StoreArgs, TelemetryArgs};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    to: TelemetryArgs,
}

impl Args {
    pub(super) async fn run(self) -> Result<()> {
        let (to, data_dir) = (&self.to.stores, &self.to.stores.data_dir);
        let clickhouse_url = self
            .to
            .clickhouse_url
            .as_ref()
            .filter(|_| to.database_url.is_some() && !self.to.bus.is_embedded());
        let clickhouse_url = clickhouse_url
            .context("give --kafka-brokers, --database-url and --clickhouse-url to move to")?;
        let from = TelemetryArgs {
            stores: StoreArgs { database_url: None, ..to.clone() },
            clickhouse_url: None,
            bus: self.to.bus.embedded(),
        };
        ensure!(
            data_dir.join("control.db").is_file(),
            "{} holds no embedded server's data",
            data_dir.display()
        );
        // Refused while a server runs: what it took after the copy would be left behind.
        let lock = DataDir::create(data_dir)?.lock_for_server()?;
        let source = format!("the data directory of server {}", lock.instance);

        let (kafka, store) = (self.to.bus.open(data_dir).await?, Store::connect(clickhouse_url)?);
        store.migrate().await?;
        let copy = tempfile::Builder::new().prefix("move-").tempdir_in(data_dir)?;
        restore::begin(&source, to, &store).await.context(
            "cannot move to these stores; if an earlier move finished, start the replicas",
        )?;
        let move_all = async |embedded: Store| {
            crate::flush::all(&from, &embedded, true).await?;
            save::save(
                &Archive::create(copy.path())?,
                &from.stores.tenants().await?,
                true,
                Some(&embedded),
            )
            .await?;
            let (archive, manifest) = Archive::open(copy.path())?;
            // The embedded server may have run since an earlier attempt, and purged or shortened what that one copied.
            let copied = Vec::from_iter(
                to.tenants().await?.fleet().await?.clusters().map(|cluster| cluster.key),
            );
            store.purge(&copied).await?;
            restore::control_db(&archive, &source, to).await?;
            restore::telemetry(&archive, &manifest, &*to.tenants().await?.fleet().await?, &store)
                .await?;
            let messages = from.bus.open(data_dir).await?.copy_to(&kafka).await?;
            to.db().await?.finish_restore().await?;
            output::line(format!(
                "moved {messages} unread messages to Kafka; the replicas can start"
            ))
        };
        from.with_own_engine(&lock, move_all).await
    }
}
