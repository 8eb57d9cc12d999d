//! Which ClickHouse servers there are, and which of them gets our requests.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use clickhouse::{Client, Compression};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::rt::TokioExecutor;
use rustls::ClientConfig;
use rustls_platform_verifier::ConfigVerifierExt;
use url::Url;

use crate::Error;

const DEFAULT_DATABASE: &str = "fleetwatch";
const PROBE_INTERVAL: Duration = Duration::from_secs(2);

pub(crate) struct Servers {
    pub all: Vec<Client>,
    /// Their name in `remote_servers`, if they are a cluster.
    pub cluster: Option<String>,
    pub database: String,
    current: AtomicUsize,
}

impl Servers {
    /// One URL, or a cluster's separated by commas. The first gives the database and `?cluster=NAME`.
    pub fn parse(urls: &str) -> Result<Arc<Self>, Error> {
        let urls = urls.split(',').map(|url| Url::parse(url.trim())).collect::<Result<Vec<_>, _>>();
        let urls = urls.map_err(|cause| Error::Url(cause.to_string()))?;
        let database = match urls[0].path().trim_matches('/') {
            "" => DEFAULT_DATABASE.to_owned(),
            name => percent_decode(name),
        };
        let cluster = urls[0]
            .query_pairs()
            .find(|(name, _)| name == "cluster")
            .map(|(_, name)| name.into_owned());
        if urls.len() > 1 && cluster.is_none() {
            return Err(Error::Url("several servers need ?cluster=NAME on the first".into()));
        }
        let client = |url| {
            let client = client(url, &urls[0])?.with_database(&database);
            Ok(if cluster.is_some() { for_cluster(client) } else { client })
        };
        let all = urls.iter().map(client).collect::<Result<Vec<_>, Error>>()?;
        // Replicas of ours start on different servers.
        let current = AtomicUsize::new(model::time::now_ms() as usize % all.len());
        let servers = Arc::new(Self { all, cluster, database, current });
        if servers.all.len() > 1 {
            tokio::spawn(avoid_dead_servers(Arc::downgrade(&servers)));
        }
        Ok(servers)
    }

    /// Where a cluster's servers keep the tables that hold rows.
    pub fn local_database(&self) -> String {
        format!("{}_local", self.database)
    }

    /// Each server, for statements that a `Distributed` table does not pass on.
    pub fn on_own_tables(&self) -> impl Iterator<Item = Client> {
        let database =
            if self.cluster.is_some() { self.local_database() } else { self.database.clone() };
        self.all.iter().map(move |server| server.clone().with_database(&database))
    }

    pub fn current(&self) -> &Client {
        &self.all[self.current.load(Ordering::Relaxed) % self.all.len()]
    }
}

/// A URL without a user takes the first one's.
fn client(url: &Url, first: &Url) -> Result<Client, Error> {
    let client = match url.scheme() {
        "http" => Client::default(),
        "https" => over_tls().map_err(|cause| Error::Url(format!("cannot set up TLS: {cause}")))?,
        other => return Err(Error::Url(format!("its scheme is {other}"))),
    };
    let mut client =
        client.with_url(url.origin().ascii_serialization()).with_compression(Compression::None);
    let account = if url.username().is_empty() { first } else { url };
    if !account.username().is_empty() {
        client = client.with_user(percent_decode(account.username()));
    }
    if let Some(password) = account.password() {
        client = client.with_password(percent_decode(password));
    }
    Ok(client)
}

/// The crate's own TLS would load the system's authorities for every client, even one for the embedded engine.
fn over_tls() -> Result<Client, rustls::Error> {
    let tls = HttpsConnectorBuilder::new().with_tls_config(ClientConfig::with_platform_verifier()?);
    let mut http = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
    // Under ClickHouse's own 3 s.
    http.pool_idle_timeout(Duration::from_secs(2));
    Ok(Client::with_http_client(http.build(tls.https_only().enable_http1().build())))
}

fn for_cluster(client: Client) -> Client {
    client
        // A trace can span two GPU clusters, and so two shards.
        .with_setting("distributed_product_mode", "global")
        .with_setting("insert_quorum", "auto")
        // Reads drop repeats. A replica's own check would also drop rows that a restore brings back, or that count inserts.
        .with_setting("deduplicate_insert", "disable")
}

async fn avoid_dead_servers(servers: std::sync::Weak<Servers>) {
    while let Some(servers) = servers.upgrade() {
        let probe =
            tokio::time::timeout(PROBE_INTERVAL, servers.current().query_raw("SELECT 1").execute());
        if let Err(_) | Ok(Err(clickhouse::error::Error::Network(_))) = probe.await {
            servers.current.fetch_add(1, Ordering::Relaxed);
        }
        drop(servers);
        tokio::time::sleep(PROBE_INTERVAL).await;
    }
}

fn percent_decode(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}
