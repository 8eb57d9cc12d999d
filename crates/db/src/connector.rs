//! Reads the database's URL, and opens connections: to a SQLite file, or to the primary among PostgreSQL's hosts.

use std::io;
use std::str::FromStr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgConnection, PgSslMode};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Executor, Row};
use url::Url;

use crate::Error;
use crate::connection::{Connection, TIMEOUT, within};

const SQLITE_SETTINGS: &str =
    "PRAGMA busy_timeout = 30000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) enum Connector {
    Sqlite(Box<SqliteConnectOptions>),
    Postgres(Hosts),
}

pub(crate) struct Hosts {
    hosts: Vec<Host>,
    /// The one that last took a connection.
    current: AtomicUsize,
    timeout: Duration,
    has_ssl_mode: bool,
}

struct Host {
    options: PgConnectOptions,
    is_pooler: AtomicBool,
}

impl FromStr for Connector {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self, Error> {
        if url.starts_with("sqlite:") {
            return Ok(Self::Sqlite(Box::new(
                SqliteConnectOptions::from_str(url)?.disable_statement_logging(),
            )));
        }
        let rest = url.strip_prefix("postgres://").or(url.strip_prefix("postgresql://"));
        Hosts::parse(rest.ok_or_else(|| invalid("it must start with postgres:// or sqlite://"))?)
            .map(Self::Postgres)
    }
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("the database URL is not valid: {cause}"))
}

impl Connector {
    pub async fn connect(&self) -> sqlx::Result<Connection> {
        match self {
            Self::Postgres(hosts) => hosts.connect().await,
            Self::Sqlite(options) => {
                let mut connection = Connection::new(options.connect().await?, None);
                connection.execute(SQLITE_SETTINGS).await?;
                Ok(connection)
            }
        }
    }
}

impl Hosts {
    /// Takes libpq's `user:password@host:port,host:port/database?parameters`.
    fn parse(text: &str) -> Result<Self, Error> {
        let (authority, rest) = text.split_at(text.find(['/', '?']).unwrap_or(text.len()));
        let (user, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        let has_ssl_mode = std::env::var_os("PGSSLMODE").is_some();
        let mut all =
            Self { hosts: Vec::new(), current: 0.into(), timeout: CONNECT_TIMEOUT, has_ssl_mode };
        for host in hosts.split(',') {
            let mut url = Url::parse(&format!("postgres://{user}{host}{rest}")).map_err(invalid)?;
            let parameters: Vec<_> = url.query_pairs().into_owned().collect();
            url.set_query(None);
            for (name, value) in parameters {
                all.has_ssl_mode |= matches!(&*name, "sslmode" | "ssl-mode");
                match (&*name, &*value) {
                    ("target_session_attrs", "any" | "primary" | "read-write") => {}
                    ("target_session_attrs", _) => {
                        return Err(invalid(
                            "fleetwatch writes, so target_session_attrs must be read-write",
                        ));
                    }
                    ("connect_timeout", _) => {
                        let seconds: u64 = value
                            .parse()
                            .map_err(|_| invalid("connect_timeout must be whole seconds"))?;
                        all.timeout = if seconds == 0 {
                            CONNECT_TIMEOUT
                        } else {
                            Duration::from_secs(seconds.min(60))
                        };
                    }
                    _ => _ = url.query_pairs_mut().append_pair(&name, &value),
                }
            }
            let options = PgConnectOptions::from_url(&url)?.disable_statement_logging();
            all.hosts.push(Host { options, is_pooler: false.into() });
        }
        Ok(all)
    }

    async fn connect(&self) -> sqlx::Result<Connection> {
        let (first, mut failure) = (self.current.load(Ordering::Relaxed), sqlx::Error::PoolClosed);
        for index in (first..self.hosts.len()).chain(0..first) {
            match within(Some(self.timeout), self.hosts[index].connect(self.has_ssl_mode)).await {
                Ok(connection) => {
                    self.current.store(index, Ordering::Relaxed);
                    return Ok(connection);
                }
                // A refusal, as of a password, says more than another host's silence.
                Err(_) if matches!(failure, sqlx::Error::Database(_)) => {}
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }
}

impl Host {
    async fn connect(&self, has_ssl_mode: bool) -> sqlx::Result<Connection> {
        let mut options = self.options.clone();
        if !has_ssl_mode && self.is_public().await? {
            options = options.ssl_mode(PgSslMode::VerifyFull);
        }
        // A pooler either refuses this parameter or does not pass it on.
        if !self.is_pooler.load(Ordering::Relaxed) {
            match to_primary(options.clone().extra_float_digits(2)).await {
                Ok((connection, digits)) if digits == "2" => {
                    return Ok(Connection::new(connection, Some(TIMEOUT)));
                }
                Err(error) if !error.to_string().contains("extra_float_digits") => {
                    return Err(error);
                }
                _ => self.is_pooler.store(true, Ordering::Relaxed),
            }
        }
        let (connection, _) =
            to_primary(options.extra_float_digits(None).statement_cache_capacity(0)).await?;
        let mut connection = Connection::new(connection, Some(TIMEOUT));
        connection.is_behind_pooler = true;
        Ok(connection)
    }

    async fn is_public(&self) -> io::Result<bool> {
        let host = self.options.get_host().trim_matches(['[', ']']);
        if self.options.get_socket().is_some() || host.starts_with('/') {
            return Ok(false);
        }
        let mut addresses = tokio::net::lookup_host((host, self.options.get_port())).await?;
        Ok(addresses.any(|address| !model::network::is_private(address.ip())))
    }
}

/// Also returns the session's `extra_float_digits`.
async fn to_primary(options: PgConnectOptions) -> sqlx::Result<(PgConnection, String)> {
    let mut connection = options.connect().await?;
    let settings =
        "SELECT current_setting('transaction_read_only'), current_setting('extra_float_digits')";
    let rows = connection.fetch_all(settings).await?;
    let row = rows.first().ok_or(sqlx::Error::RowNotFound)?;
    if row.try_get::<&str, _>(0)? == "on" {
        return Err(io::Error::other(format!("{} is read-only", options.get_host())).into());
    }
    Ok((connection, row.try_get(1)?))
}

#[cfg(test)]
mod tests {
    use fixtures::{PgBouncer, Postgres, free_port};

    use crate::Db;

    async fn count_concurrently(url: &str) {
        let db = Db::open(url).await.unwrap();
        let count = async |name: String| {
            for expected in 1..=20 {
                let mut tx = db.begin().await.unwrap();
                tx.next_id(&name).await.unwrap();
                tx.commit().await.unwrap();
                assert_eq!(db.counter(&name).await.unwrap(), expected);
                assert!(!db.has_replicas(&name).await.unwrap());
            }
        };
        futures_util::future::join_all((0..8).map(|task| count(format!("{url}{task}")))).await;
    }

    #[tokio::test]
    async fn pgbouncer_works_in_transaction_mode_whether_it_refuses_or_ignores_parameters() {
        let postgres = Postgres::start();
        for setting in ["", "ignore_startup_parameters = extra_float_digits"] {
            let pooler = PgBouncer::start(postgres.port, setting);
            count_concurrently(&Postgres::url_of(&[pooler.port])).await;
        }
    }

    #[tokio::test]
    async fn of_several_hosts_the_one_that_takes_writes_is_used() {
        let (standby, primary) = (Postgres::start(), Postgres::start());
        standby.crash();
        standby.resume_as_standby();
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let ports = [free_port(), silent.local_addr().unwrap().port(), standby.port, primary.port];
        count_concurrently(&format!(
            "{}?connect_timeout=1&target_session_attrs=read-write",
            Postgres::url_of(&ports)
        ))
        .await;
        let error = Db::open(&standby.url()).await.err().unwrap();
        assert!(error.is_outage() && error.to_string().contains("read-only"), "{error}");
        assert!(
            !Db::open(&primary.url().replace("fleetwatch@", "nobody@"))
                .await
                .err()
                .unwrap()
                .is_outage()
        );
    }
}
