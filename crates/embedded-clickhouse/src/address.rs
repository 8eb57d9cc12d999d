//! How to reach a running engine, and the file from which admin commands learn it.

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::time::Duration;

use url::Url;

use crate::{Error, directory_in};

pub const USER: &str = "fleetwatch";
pub const URL_FILE: &str = "url";

#[derive(Clone)]
pub struct Address {
    pub port: u16,
    pub password: String,
}

impl Address {
    /// A port that is free now, and a new password.
    pub fn fresh() -> Result<Self, Error> {
        let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .and_then(|listener| listener.local_addr())
            .map_err(|cause| Error::Start(format!("no free port on loopback: {cause}")))?;
        Ok(Self { port: free.port(), password: hex::encode(rand::random::<[u8; 24]>()) })
    }

    pub fn url(&self, database: &str) -> String {
        format!("http://{USER}:{}@127.0.0.1:{}/{database}", self.password, self.port)
    }

    /// Only our engine knows the password, so another program on the port does not pass.
    pub async fn answers(&self) -> bool {
        let client = clickhouse::Client::default()
            .with_url(format!("http://127.0.0.1:{}", self.port))
            .with_user(USER)
            .with_password(&self.password);
        let answer = client.query("SELECT 1").fetch_one::<u8>();
        matches!(tokio::time::timeout(Duration::from_secs(5), answer).await, Ok(Ok(1)))
    }
}

/// The URL, with credentials, of the engine that a server on this data directory is running now.
pub async fn running_url(data_dir: &Path) -> Option<String> {
    let text = tokio::fs::read_to_string(directory_in(data_dir).join(URL_FILE)).await.ok()?;
    let url = Url::parse(&text).ok()?;
    let address = Address { port: url.port()?, password: url.password()?.to_owned() };
    address.answers().await.then_some(text)
}
