//! Where the server and the admin commands find the stores.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use db::Db;
use embedded_clickhouse::EmbeddedClickHouse;
use telemetry_store::Store;
use tenants::Tenants;

use crate::bus_args::BusArgs;
use crate::data_dir::{DataDir, ServerLock};
use crate::flush;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Stores")]
pub struct StoreArgs {
    /// The directory of the embedded bus and stores
    #[arg(
        long,
        global = true,
        env = "FLEETWATCH_DATA_DIR",
        default_value = "fleetwatch-data",
        value_name = "DIR"
    )]
    pub data_dir: PathBuf,

    /// A PostgreSQL URL for the control database [default: SQLite in the data directory]
    #[arg(
        long,
        global = true,
        env = "FLEETWATCH_DATABASE_URL",
        hide_env_values = true,
        value_name = "URL"
    )]
    pub database_url: Option<String>,
}

impl StoreArgs {
    /// Creates the control database if there is none.
    pub async fn db(&self) -> Result<Db> {
        let url = match &self.database_url {
            Some(url) => url.clone(),
            None => DataDir::create(&self.data_dir)?.control_url()?,
        };
        Db::open(&url).await.context("cannot open the control database")
    }

    /// For commands that only make sense on what exists, so that a mistyped directory does not read as an empty fleet.
    pub async fn existing_db(&self) -> Result<Db> {
        ensure!(
            self.exist().await?,
            "{} holds no installation: give the server's --data-dir or --database-url, or its URL as --server",
            self.describe()
        );
        self.db().await
    }

    pub async fn exist(&self) -> Result<bool> {
        match &self.database_url {
            Some(url) => Db::exists(url).await.context("cannot open the control database"),
            None => Ok(self.data_dir.join("control.db").is_file()),
        }
    }

    pub fn describe(&self) -> String {
        match self.database_url {
            Some(_) => "the database of --database-url".to_owned(),
            None => std::path::absolute(&self.data_dir)
                .unwrap_or(self.data_dir.clone())
                .display()
                .to_string(),
        }
    }

    /// Says so if it creates the installation.
    pub async fn tenants(&self) -> Result<Tenants> {
        let is_new = !self.exist().await?;
        let tenants = Tenants::load(&self.db().await?).await?;
        if is_new {
            crate::output::note(format!("created a new installation in {}", self.describe()));
        }
        Ok(tenants)
    }

    pub async fn existing_tenants(&self) -> Result<Tenants> {
        Ok(Tenants::load(&self.existing_db().await?).await?)
    }
}

/// For commands that read telemetry as well.
#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Stores")]
pub struct TelemetryArgs {
    #[command(flatten)]
    pub stores: StoreArgs,

    /// http://user:password@host:8123/database [default: the embedded ClickHouse in the data directory]
    #[arg(
        long,
        global = true,
        env = "FLEETWATCH_CLICKHOUSE_URL",
        hide_env_values = true,
        value_name = "URL"
    )]
    pub clickhouse_url: Option<String>,

    #[command(flatten)]
    pub bus: BusArgs,
}

impl TelemetryArgs {
    /// As [`Self::with_unflushed_store`], once the store has all that has been acknowledged.
    pub async fn with_store<T>(&self, work: impl AsyncFnOnce(Store) -> Result<T>) -> Result<T> {
        self.open(async |store, is_alone| {
            let flushed = flush::all(self, &store, is_alone).await;
            flushed
                .context("ClickHouse does not have all the telemetry that has been acknowledged")?;
            work(store).await
        })
        .await
    }

    /// Uses the server that the URL names, or else the engine that runs on the data directory. If none does, it
    /// starts one, and keeps servers off the directory until `work` is done.
    pub async fn with_unflushed_store<T>(
        &self,
        work: impl AsyncFnOnce(Store) -> Result<T>,
    ) -> Result<T> {
        self.open(async |store, _| work(store).await).await
    }

    /// `work` is told whether it holds the data directory's lock.
    async fn open<T>(&self, work: impl AsyncFnOnce(Store, bool) -> Result<T>) -> Result<T> {
        let data_dir = &self.stores.data_dir;
        if let Some(url) = &self.clickhouse_url {
            let store = Store::connect(url).context("cannot use --clickhouse-url")?;
            store.check().await.context("cannot use --clickhouse-url")?;
            return work(store, false).await;
        }
        if let Some(url) = embedded_clickhouse::running_url(data_dir).await {
            return work(Store::connect(&url)?, false).await;
        }
        ensure!(
            data_dir.is_dir(),
            "{} does not exist: give the server's --data-dir or --clickhouse-url",
            data_dir.display()
        );
        let data_dir = DataDir::create(data_dir)?;
        let lock = data_dir.lock_for_server().map_err(|_| {
            anyhow::anyhow!(
                "no embedded ClickHouse answers for the server on {}: wait for it to start, or give its --clickhouse-url",
                data_dir.path().display()
            )
        })?;
        self.with_own_engine(&lock, async |store| work(store, true).await).await
    }

    /// Runs the embedded ClickHouse for as long as `work` takes.
    pub async fn with_own_engine<T>(
        &self,
        _: &ServerLock,
        work: impl AsyncFnOnce(Store) -> Result<T>,
    ) -> Result<T> {
        let engine =
            EmbeddedClickHouse::start(DataDir::create(&self.stores.data_dir)?.path()).await?;
        let outcome = async {
            let store = Store::connect(engine.url())?;
            store.migrate().await?;
            work(store).await
        };
        let outcome = outcome.await;
        engine.stop().await;
        outcome
    }
}

/// Nothing may serve or copy the stores of a restore or a move that was cut short.
pub async fn ensure_whole(db: &Db) -> Result<()> {
    match db.unfinished_restore().await? {
        Some(source) => anyhow::bail!(
            "the stores hold only a part of {source}: run the same `fleetwatch restore` or `fleetwatch move` again"
        ),
        None => Ok(()),
    }
}
