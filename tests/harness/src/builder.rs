//! How a server's processes are started, in either mode.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::{ApiClient, Process, Proxy, Server, Stores, Topology, free_port};

/// Distributed mode's processes. The API comes first, so that it is the one that `Process::id` names.
const ROLES: [&str; 9] =
    ["api", "gateway", "gateway", "writer", "writer", "triage", "triage", "alerting", "alerting"];

/// The fewest with which a query must gather from several processes.
const FEWEST_ROLES: [&str; 6] = ["api", "gateway", "writer", "writer", "triage", "alerting"];

pub struct ServerBuilder {
    binary: PathBuf,
    subcommand: &'static str,
    pub(crate) args: Vec<OsString>,
    env: Vec<(String, String)>,
    distributed: bool,
    topology: Topology,
    pub(crate) dir: TempDir,
}

/// One process of a server.
pub struct Replica {
    /// `None` for one that runs them all.
    pub role: Option<&'static str>,
    ingest_port: u16,
    grpc_port: u16,
    api_port: u16,
}

impl Replica {
    fn new(role: Option<&'static str>) -> Self {
        Self { role, ingest_port: free_port(), grpc_port: free_port(), api_port: free_port() }
    }

    pub fn api_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.api_port)
    }
}

/// The one that was built with the running test or benchmark.
pub fn built_program(name: &str) -> PathBuf {
    let own = std::env::current_exe().unwrap();
    let mut beside = own.ancestors().skip(1).take(2).map(|dir| dir.join(name));
    beside
        .find(|path| path.is_file())
        .unwrap_or_else(|| panic!("build {name} with the same profile first"))
}

impl Server {
    /// Runs the `fleetwatch` that was built with the running test or benchmark, in the mode that
    /// `FLEETWATCH_TEST_MODE` names.
    pub fn builder() -> ServerBuilder {
        let distributed = match std::env::var("FLEETWATCH_TEST_MODE").as_deref() {
            Err(_) | Ok("embedded") => false,
            Ok("distributed") => true,
            Ok(other) => panic!("FLEETWATCH_TEST_MODE is {other}, not embedded or distributed"),
        };
        ServerBuilder {
            binary: built_program("fleetwatch"),
            subcommand: "serve",
            args: Vec::new(),
            env: Vec::new(),
            distributed,
            topology: Topology::Usual,
            dir: tempfile::tempdir().unwrap(),
        }
    }

    pub async fn start() -> Self {
        Self::builder().start().await
    }
}

impl ServerBuilder {
    pub fn args<A: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = A>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Admin commands get it too.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Runs this in place of `serve`, in one process.
    pub fn subcommand(self, subcommand: &'static str) -> Self {
        Self { subcommand, ..self.embedded() }
    }

    /// One process, whichever mode the suite runs in.
    pub fn embedded(self) -> Self {
        Self { distributed: false, ..self }
    }

    /// Two of each role but the API, over stores of their own, whichever mode the suite runs in.
    pub fn distributed(self) -> Self {
        Self { distributed: true, ..self }
    }

    /// Two writers and one of each other role, over the first ClickHouse server alone and a broker in memory.
    pub fn smallest_distributed(self) -> Self {
        self.distributed().topology(Topology::Smallest)
    }

    /// For distributed mode.
    pub fn topology(self, topology: Topology) -> Self {
        Self { topology, ..self }
    }

    /// Keeps the data directory, or the ClickHouse shards, under this one.
    pub fn within(self, parent: &std::path::Path) -> Self {
        Self { dir: tempfile::tempdir_in(parent).unwrap(), ..self }
    }

    /// Where an embedded server will look for its data.
    pub fn data_dir(&self) -> PathBuf {
        self.dir.path().join("data")
    }

    pub async fn start(self) -> Server {
        self.start_after(|_| ()).await
    }

    /// `prepare` can make `fleetwatch` commands that are aimed at the stores, before any server has used them.
    pub async fn start_after(mut self, prepare: impl FnOnce(&dyn Fn() -> Command)) -> Server {
        let (mut stores, mut replicas) = (None, vec![Replica::new(None)]);
        if self.distributed {
            let chosen = self
                .args
                .extract_if(.., |arg| arg.to_string_lossy().starts_with("--roles="))
                .last();
            let runs = |role: &&str| {
                chosen.as_ref().is_none_or(|chosen| chosen.to_string_lossy().contains(*role))
            };
            let roles =
                if self.topology == Topology::Smallest { &FEWEST_ROLES[..] } else { &ROLES };
            replicas =
                roles.iter().copied().filter(runs).map(|role| Replica::new(Some(role))).collect();
            let stores =
                stores.insert(Stores::start(&self.binary, self.dir.path(), self.topology).await);
            let mut shared = stores.env();
            shared.push(("FLEETWATCH_EXTERNAL_URL".to_owned(), replicas[0].api_url()));
            // The test's own settings come last, and so win.
            self.env.splice(0..0, shared);
        }
        prepare(&|| self.command());
        // The first to start migrates the control database.
        let mut process = Process::spawn(&mut self.serve(&replicas[0]));
        ready(&mut process, 0, &replicas[0]).await;
        self.start_replicas(&mut process, &replicas, 1..replicas.len()).await;

        let mut balancers = Vec::new();
        let ports: [fn(&Replica) -> u16; 2] =
            [|replica| replica.ingest_port, |replica| replica.grpc_port];
        let [ingest_port, grpc_port] = ports.map(|port| {
            if !self.distributed {
                return port(&replicas[0]);
            }
            let gateways = replicas.iter().filter(|replica| replica.role == Some("gateway"));
            balancers.push_mut(Proxy::start(free_port(), gateways.map(port).collect())).port
        });
        let token = self.command().args(["token", "create", "--role", "admin"]).output().unwrap();
        Server {
            process,
            api: ApiClient::new(replicas[0].api_url(), crate::server::succeeded(token)),
            ingest_url: format!("http://127.0.0.1:{ingest_port}"),
            ingest_port,
            grpc_port,
            replicas,
            balancers,
            stores,
            builder: self,
        }
    }

    pub(crate) async fn start_replicas(
        &self,
        process: &mut Process,
        replicas: &[Replica],
        which: std::ops::Range<usize>,
    ) {
        for index in which.clone() {
            process.put(index, &mut self.serve(&replicas[index]));
        }
        for index in which {
            ready(process, index, &replicas[index]).await;
        }
    }

    pub(crate) fn command(&self) -> Command {
        let mut command = Command::new(&self.binary);
        command.env("FLEETWATCH_DATA_DIR", self.data_dir()).envs(self.env.iter().cloned());
        command
    }

    pub(crate) fn serve(&self, replica: &Replica) -> Command {
        let mut command = self.command();
        command.arg(self.subcommand).args(&self.args).args([
            format!("--ingest-addr=127.0.0.1:{}", replica.ingest_port),
            format!("--grpc-addr=127.0.0.1:{}", replica.grpc_port),
            format!("--api-addr=127.0.0.1:{}", replica.api_port),
        ]);
        command.args(replica.role.map(|role| format!("--roles={role}")));
        command
    }
}

async fn ready(process: &mut Process, index: usize, replica: &Replica) {
    process.one_ready_at(index, &format!("{}/readyz", replica.api_url())).await;
}
