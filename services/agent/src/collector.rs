//! Keeps the latest reading of each source. The quick ones are read at each look, and the others at their own pace.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use node_checks::readings::{AMD, NVIDIA, Port, Reading, Readings};

use crate::config::Config;
use crate::host::{self, Host, amd, net, nvme, pci, proc, rdma};
use crate::isolation::{Children, Threads};
use crate::nvml;
use crate::probes::tools::Tools;
use crate::probes::{dns, https, paths, slurm};

const SYSFS_TIMEOUT: Duration = Duration::from_secs(15);
/// A port that refuses to give its counters is left alone for this long.
const REFUSAL_PAUSE: Duration = Duration::from_secs(3600);
const RELEASED: &str = "the driver is being reset or upgraded";

#[derive(Debug, Clone, Copy)]
pub enum Probe {
    Tasks,
    Mounts,
    Drives,
    Dcgm,
    Kfd,
    PhysicalLinks,
    FirmwareSettings,
    Rails,
    Nfs,
    NodeDns,
    PodDns,
    Https,
    Slurm,
}

/// Each probe, how many looks lie between its runs, and the conditions that need it, if only they do.
const PROBES: [(Probe, u32, &[&str]); 13] = [
    (Probe::Tasks, 2, &["HostLimits", "GpuDriverHang", "GpuFabricMgr", "amd-KfdDeadlock"]),
    (Probe::Mounts, 2, &["NvmeRaidMount", "MountHealth"]),
    (Probe::Drives, 20, &["NvmeWear"]),
    (Probe::Dcgm, 2, &["DcgmHealth"]),
    (Probe::Kfd, 2, &["amd-Kfd", "amd-KfdDeadlock"]),
    (Probe::PhysicalLinks, 10, &["RdmaEffectiveBer", "RdmaModuleTemp", "RdmaOpticFault"]),
    (Probe::FirmwareSettings, 120, &["NicFwConfig", "NicFwConfigPending"]),
    (Probe::Rails, 2, &["RdmaReachability", "RdmaMeshFault"]),
    (Probe::Nfs, 2, &["NfsHealth"]),
    (Probe::NodeDns, 2, &["DnsResolution"]),
    (Probe::PodDns, 2, &["PodNetworkDns"]),
    (Probe::Https, 2, &["EgressHttps"]),
    (Probe::Slurm, 2, &[]),
];

impl Probe {
    pub fn looks_apart(self) -> u32 {
        PROBES[self as usize].1
    }
}

pub struct Collector<'a> {
    config: &'a Config,
    children: Children,
    pub threads: Threads,
    pub readings: RefCell<Readings>,
    /// The UIDs of the pods from whose networks DNS may be tried.
    pub dns_pods: RefCell<Reading<Vec<String>>>,
    fabric: RefCell<Vec<Port>>,
    /// By port, when and why.
    refusals: RefCell<BTreeMap<String, (Instant, String)>>,
}

impl<'a> Collector<'a> {
    pub fn new(config: &'a Config, children: Children) -> Self {
        let readings = Readings {
            is_virtual_machine: config.host.is_virtual_machine(),
            kernel_release: host::text(config.host.path("proc/sys/kernel/osrelease")),
            kernel_log: Reading::Pending,
            tasks: Reading::Pending,
            mdstat: Reading::Pending,
            fstab: Reading::Pending,
            mounts: Reading::Pending,
            drives: Reading::Pending,
            dcgm_health: Reading::Pending,
            kfd_device: Reading::Pending,
            physical_links: Reading::Pending,
            firmware_settings: Reading::Pending,
            rails: Reading::Pending,
            nfs: Reading::Pending,
            node_dns: Reading::Pending,
            pod_dns: Reading::Pending,
            https: Reading::Pending,
            ..Readings::default()
        };
        let (threads, dns_pods, fabric, refusals) = Default::default();
        Self { config, children, threads, readings: readings.into(), dns_pods, fabric, refusals }
    }

    pub async fn read<T: Send + 'static>(
        &self,
        kind: &'static str,
        read: impl FnOnce(&Host) -> Reading<T> + Send + 'static,
    ) -> Reading<T> {
        let host = self.config.host.clone();
        self.threads
            .run(kind, SYSFS_TIMEOUT.min(self.config.driver_timeout), move || read(&host))
            .await
    }

    /// `fabric_of` picks the ports whose counters are read. The readings change together, at the end.
    pub async fn look(&self, fabric_of: impl FnOnce(&[Port]) -> Vec<Port>) {
        let settings = self.config.settings.clone();
        let gpus = async {
            let (pci, modules) = tokio::join!(
                self.read("pci", move |host| pci::devices(host, &settings)),
                self.read("modules", proc::modules)
            );
            let has = |vendor| pci.items().iter().any(|device| device.is_gpu_of(vendor));
            let is_released = self.readings.borrow().is_driver_released;
            // NVML would load the module, in the middle of an upgrade.
            let is_unloaded =
                has(NVIDIA) && modules.get().is_some_and(|all| !all.contains("nvidia"));
            let nvidia = async {
                match is_released || is_unloaded {
                    true => Reading::Absent,
                    false => nvml::read(self.config, &self.children).await,
                }
            };
            let amd = async {
                if is_released { Reading::Absent } else { self.read("amdgpu", amd::gpus).await }
            };
            let (nvidia, amd, topology) =
                tokio::join!(nvidia, amd, self.read("kfd topology", amd::topology));
            let had = |gpus: fn(&Readings) -> bool| is_released && gpus(&self.readings.borrow());
            let explained = |reading, has_gpus, cause: &str| match reading {
                Reading::Absent if has_gpus => {
                    Reading::Unreadable(if is_released { RELEASED } else { cause }.into())
                }
                reading => reading,
            };
            let no_nvml = if is_unloaded {
                "the driver is not loaded"
            } else {
                "there is no libnvidia-ml.so.1, or no driver"
            };
            let mut gpus = [
                explained(
                    nvidia,
                    has(NVIDIA) || had(|earlier| earlier.nvidia != Reading::Absent),
                    no_nvml,
                ),
                explained(amd, has(AMD) && !has(NVIDIA), "the driver is not loaded"),
            ];
            for reading in &mut gpus {
                let Reading::Read(gpus) = reading else { continue };
                let processes = gpus.iter_mut().flat_map(|gpu| &mut gpu.processes);
                processes.for_each(|process| proc::describe(&self.config.host, process));
            }
            (pci, modules, gpus, topology)
        };
        let device_nodes = |host: &Host| {
            Reading::Read(
                ["infiniband_verbs", "infiniband_mad"].map(|it| rdma::devices_of_class(host, it)),
            )
        };
        let ((pci, modules, [nvidia, amd], kfd_topology), ports, interfaces, nodes, numa) = tokio::join!(
            gpus,
            self.ports(fabric_of),
            self.read("interfaces", net::interfaces),
            self.read("device nodes", device_nodes),
            self.read("numa", proc::numa),
        );
        let [verbs_devices, mad_devices] =
            [0, 1].map(|at| nodes.clone().and_then(|both| both[at].clone()));
        self.readings.replace_with(|rest| Readings {
            pci,
            modules,
            nvidia,
            amd,
            kfd_topology,
            ports,
            interfaces,
            verbs_devices,
            mad_devices,
            numa,
            ..std::mem::take(rest)
        });
    }

    async fn ports(&self, fabric_of: impl FnOnce(&[Port]) -> Vec<Port>) -> Reading<Vec<Port>> {
        let with_gids = self.config.settings.is_enabled("RdmaGidLayout");
        let mut ports = self.read("ports", move |host| rdma::ports(host, with_gids)).await;
        let Reading::Read(all) = &mut ports else { return ports };
        let fabric = fabric_of(all);
        self.refusals.borrow_mut().retain(|_, (since, _)| since.elapsed() < REFUSAL_PAUSE);
        let mut due = fabric.clone();
        due.retain(|port| !self.refusals.borrow().contains_key(&port.name()));
        let read = move |host: &Host| {
            Reading::Read(BTreeMap::from_iter(
                due.iter().map(|it| (it.name(), rdma::counters(host, it))),
            ))
        };
        let counters = self.read("port counters", read).await;
        let mut refusals = self.refusals.borrow_mut();
        for port in
            all.iter_mut().filter(|port| fabric.iter().any(|other| other.name() == port.name()))
        {
            port.counters = match counters.get().map(|all| all.get(&port.name()).cloned()) {
                None => Reading::TimedOut,
                Some(Some(Ok(counters))) => counters,
                Some(refusal) => {
                    let cause = refusal.and_then(Result::err).unwrap_or_default();
                    Reading::Unreadable(
                        refusals.entry(port.name()).or_insert((Instant::now(), cause)).1.clone(),
                    )
                }
            };
        }
        *self.fabric.borrow_mut() = fabric;
        ports
    }

    /// Those that some enabled check needs.
    pub fn probes(&self) -> impl Iterator<Item = Probe> {
        let is_needed = |conditions: &[&str]| {
            conditions.is_empty()
                || conditions.iter().any(|name| self.config.settings.is_enabled(name))
        };
        PROBES
            .into_iter()
            .filter(move |(.., conditions)| is_needed(conditions))
            .map(|(probe, ..)| probe)
    }

    /// It goes by the last look.
    pub async fn probe(&self, probe: Probe) {
        let (config, children, fabric) =
            (self.config, &self.children, self.fabric.borrow().clone());
        let tools = Tools { config, children };
        let (is_released, has_nvidia, has_amd) = {
            let readings = self.readings.borrow();
            let has_amd = readings.amd != Reading::Absent && readings.nvidia == Reading::Absent
                || readings.kfd_topology.get().is_some_and(|it| !it.is_empty());
            (readings.is_driver_released, readings.nvidia != Reading::Absent, has_amd)
        };
        // The right side is evaluated first, so no borrow is held while it waits.
        let readings = || self.readings.borrow_mut();
        match probe {
            Probe::Dcgm if !has_nvidia => readings().dcgm_health = Reading::Absent,
            Probe::Kfd if !has_amd => readings().kfd_device = Reading::Absent,
            // Until the pause ends, they stay as they were.
            Probe::Dcgm | Probe::Kfd if is_released => {}
            Probe::Dcgm => readings().dcgm_health = tools.dcgm_health().await,
            Probe::Kfd => readings().kfd_device = paths::kfd(config, children).await,
            Probe::Tasks => readings().tasks = self.read("tasks", proc::tasks).await,
            Probe::Drives => readings().drives = self.read("drives", nvme::drives).await,
            Probe::Mounts => {
                readings().mounts = self.read("mounts", proc::mounts).await;
                readings().mdstat = self
                    .read("mdstat", |host| host::reading(host::read(host.path("proc/mdstat"))))
                    .await;
                readings().fstab = self
                    .read("fstab", |host| host::reading(host::read(host.path("etc/fstab"))))
                    .await;
            }
            Probe::PhysicalLinks => readings().physical_links = tools.physical_links(&fabric).await,
            Probe::FirmwareSettings => {
                readings().firmware_settings = tools.firmware_settings(&fabric).await
            }
            Probe::Rails => readings().rails = tools.rails(&fabric).await,
            Probe::Nfs => {
                readings().nfs = match self.read("nfs mounts", proc::mounts).await {
                    Reading::Read(mounts) => paths::nfs(config, children, mounts).await,
                    other => other.map(|_| BTreeMap::new()),
                }
            }
            Probe::NodeDns => {
                let name = config.dns_name.clone();
                readings().node_dns =
                    self.read("node dns", |_| name.map_or(Reading::Absent, dns::from_node)).await;
            }
            Probe::PodDns => {
                let uids = self.dns_pods.borrow().clone();
                readings().pod_dns = self
                    .read("pod dns", |host| uids.and_then(|uids| dns::from_pods(host, uids)))
                    .await;
            }
            Probe::Slurm if !config.asks_slurm => {}
            Probe::Slurm => {
                let earlier = self.readings.borrow().slurm.get().cloned().unwrap_or_default();
                readings().slurm = slurm::node(&tools, earlier).await;
            }
            Probe::Https => readings().https = https::reach(&config.https_targets).await,
        }
    }
}
