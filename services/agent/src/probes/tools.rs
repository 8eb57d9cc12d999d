//! The node's own `dcgmi`, `mlxlink`, `mlxconfig` and `ping`. They are run in its root, with their libraries.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::net::IpAddr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::time::Duration;

use node_checks::readings::{FirmwareSetting, PhysicalLink, Port, Reading};
use serde_json::Value;

use crate::config::Config;
use crate::host::net;
use crate::isolation::Children;

const TIMEOUT: Duration = Duration::from_secs(30);
const HOST_PATH: [&str; 6] =
    ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];
const PEERS_OF_A_RAIL: usize = 3;

pub fn exec_in(root: &Path, command: &[String]) -> anyhow::Result<()> {
    if root != Path::new("/") {
        std::os::unix::fs::chroot(root)?;
        std::env::set_current_dir("/")?;
    }
    Err(std::process::Command::new(&command[0])
        .args(&command[1..])
        .stderr(std::io::stdout())
        .exec()
        .into())
}

pub struct Tools<'a> {
    pub config: &'a Config,
    pub children: &'a Children,
}

impl Tools<'_> {
    /// Runs the first of `names` that the agent's own path or the node has. Gives its exit code and its output.
    pub async fn run(&self, names: &[&str], args: &[&str]) -> Reading<(Option<i32>, String)> {
        let (host, path) = (&self.config.host, std::env::var_os("PATH").unwrap_or_default());
        let own = std::env::split_paths(&path).map(|dir| (Path::new("/"), dir));
        let dirs = own.chain(HOST_PATH.map(|dir| (host.root(), dir.into())));
        let mut programs =
            dirs.flat_map(|(root, dir)| names.iter().map(move |name| (root, dir.join(name))));
        let Some((root, program)) = programs.find(|(root, program)| {
            root.join(program.strip_prefix("/").unwrap_or(program)).symlink_metadata().is_ok()
        }) else {
            return Reading::Absent;
        };
        let start: [&OsStr; 3] = ["chroot".as_ref(), root.as_ref(), program.as_ref()];
        let args: Vec<_> = start.into_iter().chain(args.iter().map(AsRef::as_ref)).collect();
        match self.children.run(names[0], TIMEOUT, &args).await {
            Ok(output) => output
                .status
                .map_or(Reading::TimedOut, |status| Reading::Read((status.code(), output.text))),
            Err(error) => Reading::Unreadable(error.to_string()),
        }
    }

    /// Skipped unless a host engine answers, or `DCGM_HOST` says that one should.
    pub async fn dcgm_health(&self) -> Reading<Result<(), String>> {
        let host = self.config.dcgm_host.as_deref();
        let dcgmi = async |args: &[&str]| {
            let args = [&["health", "--host", host.unwrap_or("localhost")], args].concat();
            self.run(&["dcgmi"], &args).await.map(|(_, text)| text)
        };
        let mut report = dcgmi(&["--check"]).await;
        if report.get().is_some_and(|text| text.contains("not enabled")) {
            // Memory, InfoROM, and heat and power. The NVLink watch fails on healthy cards that have no bridge.
            dcgmi(&["--set", "mit"]).await;
            report = dcgmi(&["--check"]).await;
        }
        report.and_then(|text| match text.lines().find(|line| line.contains("Overall Health")) {
            Some(line) if line.contains("Fail") => {
                Reading::Read(Err("DCGM's health check fails: see dcgmi health --check".into()))
            }
            Some(_) => Reading::Read(Ok(())),
            None if host.is_none() && text.to_ascii_lowercase().contains("connect") => {
                Reading::Absent
            }
            None => Reading::Unreadable(first_line(&text)),
        })
    }

    async fn for_each_adapter<T>(
        &self,
        fabric: &[Port],
        names: &[&str],
        args: &[&str],
        parse: fn(&str) -> Option<T>,
    ) -> Reading<BTreeMap<String, Reading<T>>> {
        let mut all = BTreeMap::new();
        for port in fabric.iter().filter(|port| port.device.starts_with("mlx") && port.is_active())
        {
            let args = [&["-d", port.address.as_ref().unwrap_or(&port.device)], args].concat();
            let text = match self.run(names, &args).await {
                Reading::Absent => return Reading::Unreadable("it is not installed".into()),
                Reading::TimedOut => return Reading::TimedOut,
                output => output.map(|(_, text)| text),
            };
            let parsed = |text: String| {
                parse(&text).map_or_else(|| Reading::Unreadable(first_line(&text)), Reading::Read)
            };
            all.insert(port.device.clone(), text.and_then(parsed));
        }
        if all.is_empty() { Reading::Absent } else { Reading::Read(all) }
    }

    pub async fn physical_links(
        &self,
        fabric: &[Port],
    ) -> Reading<BTreeMap<String, Reading<PhysicalLink>>> {
        self.for_each_adapter(fabric, &["mlxlink", "mstlink"], &["-m", "-c", "--json"], parse_link)
            .await
    }

    pub async fn firmware_settings(
        &self,
        fabric: &[Port],
    ) -> Reading<BTreeMap<String, Reading<Vec<FirmwareSetting>>>> {
        self.for_each_adapter(fabric, &["mlxconfig", "mstconfig"], &["-e", "query"], parse_settings)
            .await
    }

    /// Pings the peers of `RDMA_PEERS`, or else each fabric interface's neighbours.
    pub async fn rails(&self, fabric: &[Port]) -> Reading<BTreeMap<String, bool>> {
        let mut peers = self.config.rdma_peers.clone();
        if peers.is_empty() {
            peers = net::neighbours(&self.config.host);
            peers.retain(|(interface, _)| {
                fabric.iter().any(|port| port.interface.as_ref() == Some(interface))
            });
        }
        let mut by_rail = BTreeMap::<String, Vec<IpAddr>>::new();
        peers
            .into_iter()
            .for_each(|(interface, address)| by_rail.entry(interface).or_default().push(address));
        let mut rails = BTreeMap::new();
        for (interface, addresses) in by_rail {
            let mut has_answered = false;
            for address in addresses.iter().take(PEERS_OF_A_RAIL).map(ToString::to_string) {
                match self.run(&["ping"], &["-c", "1", "-W", "1", "-I", &interface, &address]).await
                {
                    Reading::Read((Some(0), _)) => has_answered = true,
                    Reading::Read((Some(1), _)) => continue,
                    Reading::Read((_, text)) => return Reading::Unreadable(first_line(&text)),
                    Reading::Absent => return Reading::Unreadable("ping is not installed".into()),
                    failure => return failure.map(|_| BTreeMap::new()),
                }
                break;
            }
            rails.insert(interface, has_answered);
        }
        if rails.is_empty() { Reading::Absent } else { Reading::Read(rails) }
    }
}

fn first_line(text: &str) -> String {
    text.trim().lines().next().unwrap_or("it printed nothing").chars().take(120).collect()
}

fn parse_link(text: &str) -> Option<PhysicalLink> {
    let json: Value =
        serde_json::Deserializer::from_str(&text[text.find('{')?..]).into_iter().next()?.ok()?;
    let output = json["result"]["output"].as_object()?;
    let field = |section, name: &str| output.get(section)?[name].as_str();
    // Such as "54 [-5..80]". A copper cable has none.
    let celsius = || {
        let (now, limits) = field("Module Info", "Temperature [C]")?.split_once(" [")?;
        Some((now.parse().ok()?, limits.trim_end_matches(']').rsplit("..").next()?.parse().ok()?))
    };
    let has_problem =
        field("Troubleshooting Info", "Status Opcode").is_some_and(|code| code != "0");
    Some(PhysicalLink {
        effective_ber: field("Physical Counters and BER Info", "Effective Physical BER")
            .and_then(|it| it.parse().ok()),
        celsius: celsius().filter(|(_, alarm)| *alarm > 0.0),
        problem: field("Troubleshooting Info", "Recommendation")
            .filter(|_| has_problem)
            .map(first_line),
    })
}

/// The rows under `Configurations:  Default  Current  Next Boot`. Some start with `*` or `RO`.
fn parse_settings(text: &str) -> Option<Vec<FirmwareSetting>> {
    let row = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [.., name, _, current, next_boot] if !name.contains(char::is_lowercase) => {
            Some(FirmwareSetting {
                name: name.into(),
                current: current.into(),
                next_boot: next_boot.into(),
            })
        }
        _ => None,
    };
    Some(text.split_once("Next Boot")?.1.lines().filter_map(row).collect())
}
