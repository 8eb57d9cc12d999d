//! The settings that say what to read. Those that say what is a fault are `node_checks::Settings`.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use node_checks::{Settings, Variables};
use url::Url;

use crate::host::Host;

#[derive(clap::Args)]
pub struct HostArgs {
    /// The directory that holds the node's sys, proc and dev [env: HOST_ROOT] [default: /]
    #[arg(long, value_name = "DIR")]
    host_root: Option<PathBuf>,
    /// Where the agent keeps its state and its queue [env: STATE_DIR] [default: /var/lib/fleetwatch-agent]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
}

pub struct Config {
    pub settings: Settings,
    pub host: Host,
    pub state_dir: PathBuf,
    pub nvml_library: Option<PathBuf>,
    pub driver_timeout: Duration,
    pub dcgm_host: Option<String>,
    pub dns_name: Option<String>,
    pub asks_slurm: bool,
    pub https_targets: Vec<Url>,
    /// Network interfaces, and addresses that should answer on them.
    pub rdma_peers: Vec<(String, IpAddr)>,
}

impl Config {
    pub fn new(args: HostArgs, variables: &Variables) -> Result<Self> {
        let path = |flag: Option<PathBuf>, name, default| {
            flag.unwrap_or(variables.text(name).unwrap_or(default).into())
        };
        let root = path(args.host_root, "HOST_ROOT", "/");
        ensure!(
            ["sys", "proc", "dev"].iter().any(|dir| root.join(dir).is_dir()),
            "the host root {} holds no sys, proc or dev",
            root.display()
        );
        let nvml_library = variables.text("NVML_LIBRARY").map(PathBuf::from);
        ensure!(
            nvml_library.as_ref().is_none_or(|library| library.is_absolute()),
            variables.invalid("NVML_LIBRARY", "give the whole path of libnvidia-ml.so.1")
        );
        let target = |text: &String| {
            let url = Url::parse(&if text.contains("://") {
                text.clone()
            } else {
                format!("https://{text}")
            });
            let url = url.ok().filter(|url| {
                matches!(url.scheme(), "http" | "https") && url.username().is_empty()
            });
            url.ok_or_else(|| {
                variables.invalid("EGRESS_HTTPS_TARGETS", "give a list of URLs, without users")
            })
        };
        let peer = |(interface, address): (String, String)| match address.parse() {
            Ok(address) => Ok((interface, address)),
            Err(_) => Err(variables.invalid("RDMA_PEERS", "give a list of INTERFACE=ADDRESS")),
        };
        Ok(Self {
            settings: Settings::new(variables)?,
            host: Host::new(std::path::absolute(root)?),
            state_dir: path(args.state_dir, "STATE_DIR", "/var/lib/fleetwatch-agent"),
            nvml_library,
            driver_timeout: Duration::from_secs(
                variables.number("DRIVER_TIMEOUT_SECONDS", 1..=60)?.unwrap_or(20),
            ),
            dcgm_host: variables.text("DCGM_HOST").map(str::to_owned),
            asks_slurm: variables.flag("SLURM_QUERIES")?.unwrap_or(true),
            dns_name: variables.text("DNS_CHECK_NAME").map(str::to_owned),
            https_targets: variables
                .list("EGRESS_HTTPS_TARGETS")
                .iter()
                .map(target)
                .collect::<Result<_, _>>()?,
            rdma_peers: variables
                .pairs("RDMA_PEERS")?
                .into_iter()
                .map(peer)
                .collect::<Result<_, _>>()?,
        })
    }

    pub fn interval(&self) -> Duration {
        Duration::from_millis(self.settings.interval_ms.unsigned_abs())
    }
}
