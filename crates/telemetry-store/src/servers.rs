//! Which ClickHouse servers there are, and which of them gets our requests.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use clickhouse::{Client, Compression};
use futures_util::future::join_all;
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::rt::TokioExecutor;
use rustls::ClientConfig;
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::time::timeout;
use url::Url;

use crate::Error;

const DEFAULT_DATABASE: &str = "fleetwatch";
const PROBE_INTERVAL: Duration = Duration::from_secs(2);

pub(crate) struct Server {
    pub client: Client,
    /// Its host and port.
    pub name: String,
    /// It has had our tables, so if they are gone it has lost its data.
    pub was_migrated: AtomicBool,
}

pub(crate) struct Servers {
    pub all: Vec<Server>,
    /// Their name in `remote_servers`, if they are a cluster.
    pub cluster: Option<String>,
    pub database: String,
    /// The place in `all` of the server in use, and its client with the settings that fit the cluster's state.
    current: RwLock<(usize, Client)>,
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
        let server = |url: &Url| {
            let client = client(url, &urls[0])?.with_database(&database);
            let client = if cluster.is_some() { for_cluster(client) } else { client };
            let name = url[url::Position::BeforeHost..url::Position::AfterPort].to_owned();
            Ok(Server { client, name, was_migrated: false.into() })
        };
        let all = urls.iter().map(server).collect::<Result<Vec<_>, Error>>()?;
        // Replicas of ours start on different servers.
        let first = model::time::now_ms() as usize % all.len();
        let current = RwLock::new((first, all[first].client.clone()));
        let servers = Arc::new(Self { all, cluster, database, current });
        if servers.all.len() > 1 {
            tokio::spawn(follow_health(Arc::downgrade(&servers)));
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
        self.all.iter().map(move |server| server.client.clone().with_database(&database))
    }

    pub fn current(&self) -> Client {
        self.current.read().unwrap_or_else(PoisonError::into_inner).1.clone()
    }

    /// Keeps the server in use while it is healthy, and otherwise takes the next that is.
    pub async fn choose(&self) {
        let Some(cluster) = self.cluster.as_deref().filter(|_| self.all.len() > 1) else { return };
        let probes = Vec::from_iter(
            self.on_own_tables().map(|server| timeout(PROBE_INTERVAL, probe(server, cluster))),
        );
        let replicas =
            Vec::from_iter(join_all(probes).await.into_iter().map(|answer| answer.ok().flatten()));
        for (server, replicas) in self.all.iter().zip(&replicas) {
            metrics::gauge!("fleetwatch_store_server_up", "server" => server.name.clone())
                .set(u8::from(replicas.is_some()));
        }
        let mut current = self.current.write().unwrap_or_else(PoisonError::into_inner);
        let mut in_turn = (current.0..self.all.len()).chain(0..current.0);
        let Some((index, count)) = in_turn.find_map(|index| Some((index, replicas[index]?))) else {
            return;
        };
        let mut client = self.all[index].client.clone();
        if count > 1 {
            client = for_replicas(client);
        }
        if count == 2 && replicas.contains(&None) {
            // A majority of two is both. One copy is better than no writes, and an alert says so.
            client = client.with_setting("insert_quorum", "0");
        }
        *current = (index, client);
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
    let mut tcp = hyper_util::client::legacy::connect::HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_keepalive(Some(Duration::from_secs(60)));
    Ok(Client::with_http_client(http.build(tls.https_only().enable_http1().wrap_connector(tcp))))
}

fn for_cluster(client: Client) -> Client {
    client
        // A trace can span two GPU clusters, and so two shards.
        .with_setting("distributed_product_mode", "global")
        .with_setting("insert_quorum", "auto")
        // Within our own timeout, or we would insert again while the server still waits.
        .with_setting("insert_quorum_timeout", "30000")
        // A query for one GPU cluster needs only that cluster's shard.
        .with_setting("optimize_skip_unused_shards", "1")
        // Reads drop repeats. A replica's own check would also drop rows that a restore brings back, or that count inserts.
        .with_setting("deduplicate_insert", "disable")
}

/// Inserts and reads go to a shard's first healthy replica, so that a read finds what the watermark promises.
fn for_replicas(client: Client) -> Client {
    client
        .with_setting("load_balancing", "in_order")
        .with_setting("prefer_localhost_replica", "0")
        .with_setting("distributed_insert_skip_read_only_replicas", "1")
        .with_setting("max_replica_delay_for_distributed_queries", "5")
        .with_setting("fallback_to_stale_replicas_for_distributed_queries", "0")
}

/// The most replicas that a shard has. `None` unless this server has our tables and can write to them.
async fn probe(server: Client, cluster: &str) -> Option<u32> {
    let sql = "SELECT max(version), assumeNotNull((SELECT max(replica_num) FROM system.clusters WHERE cluster = {name:String})) FROM migrations";
    let (version, replicas): (u32, u32) =
        server.query_raw(sql).param("name", cluster).fetch_one().await.ok()?;
    let read_only =
        "SELECT count() FROM system.replicas WHERE database = currentDatabase() AND is_readonly";
    let is_writable =
        replicas == 1 || server.query_raw(read_only).fetch_one::<u64>().await.ok()? == 0;
    (version >= crate::SCHEMA_VERSION && is_writable).then_some(replicas)
}

async fn follow_health(servers: std::sync::Weak<Servers>) {
    while let Some(servers) = servers.upgrade() {
        servers.choose().await;
        drop(servers);
        tokio::time::sleep(PROBE_INTERVAL).await;
    }
}

fn percent_decode(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}
