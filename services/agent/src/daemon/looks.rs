//! Looks at the node at each interval, and ships what it sees.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::future::join_all;
use model::Labels;
use node_checks::SeriesBuilder;
use node_checks::nccl::inspector::Summary;
use node_checks::readings::{Gpu, Reading, Readings};
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use super::Daemon;
use crate::nccl::inspector::Followers;
use crate::ship::Group;

/// The Node says whether the driver may be used, and which faults are known. The first look waits this long for it.
const NODE_TIMEOUT: Duration = Duration::from_secs(3);
/// In a storm, conditions are judged no more often than this.
const NEWS_PAUSE: Duration = Duration::from_millis(200);
const DISK_TIMEOUT: Duration = Duration::from_secs(2);

fn gpus_of(readings: &Readings) -> impl Iterator<Item = &Gpu> {
    readings.nvidia.items().iter().chain(readings.amd.items())
}

/// By pid, the GPU on which each process has the most memory.
fn main_gpus(readings: &Readings) -> BTreeMap<u32, (&Gpu, usize)> {
    let mut all: Vec<_> = gpus_of(readings)
        .flat_map(|gpu| (0..gpu.processes.len()).map(move |at| (gpu, at)))
        .collect();
    all.sort_by_key(|(gpu, at)| gpu.processes[*at].memory_bytes);
    all.into_iter().map(|(gpu, at)| (gpu.processes[at].pid, (gpu, at))).collect()
}

impl Daemon<'_> {
    pub(super) async fn keep_looking(&self) {
        let _ =
            timeout(NODE_TIMEOUT, self.has_tried_node.subscribe().wait_for(|has_tried| *has_tried))
                .await;
        let (mut ticks, followers) =
            (interval(self.config.interval()), Arc::<Mutex<Followers>>::default());
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            self.look().await;
            let processes: BTreeMap<_, _> = main_gpus(&self.collector.readings.borrow())
                .into_iter()
                .map(|(pid, (gpu, _))| (pid, gpu.uuid.clone()))
                .collect();
            let (followers, host) = (followers.clone(), self.config.host.clone());
            let read = move || {
                Reading::Read(
                    followers
                        .lock()
                        .unwrap_or_else(PoisonError::into_inner)
                        .read(&host, &processes),
                )
            };
            // The files are often on NFS.
            let collectives = self.collector.threads.run("inspector", DISK_TIMEOUT, read).await;
            let (conditions, readings) =
                (self.condition_series(), self.reading_series(collectives.get()));
            if let Some(shipper) = &self.shipper {
                shipper
                    .ship_series(&[(Group::Conditions, &conditions), (Group::Readings, &readings)])
                    .await;
            }
            self.series.send_replace([conditions, readings].concat());
        }
    }

    async fn look(&self) {
        let (dir, boot_id, uptime_ms) =
            (self.dir.clone(), self.clock.boot_id.clone(), self.clock.uptime_ms());
        let read_commands =
            move || Reading::Read((dir.is_paused(&boot_id, uptime_ms), dir.take_reset()));
        let commands = self.collector.threads.run("commands", DISK_TIMEOUT, read_commands).await;
        let (is_paused, wants_reset) = commands.get().copied().unwrap_or_default();
        if wants_reset {
            tracing::info!("taking the hardware as it is now for the baseline");
            self.checker.borrow_mut().state.reset_baseline();
        }
        let is_released =
            is_paused || self.node.borrow().as_ref().is_some_and(|node| node.wants_driver_released);
        self.collector.readings.borrow_mut().is_driver_released = is_released;
        self.collector
            .look(|ports| {
                self.checker.borrow_mut().fabric_ports(ports).into_iter().cloned().collect()
            })
            .await;
        {
            let (readings, mut checker) =
                (&mut *self.collector.readings.borrow_mut(), self.checker.borrow_mut());
            readings.clock_offset_ms = self.clock.offset_ms();
            checker.keep_indexes(&mut readings.nvidia);
            checker.keep_indexes(&mut readings.amd);
            let (gpus, mut owners) =
                (Vec::from_iter(gpus_of(readings).cloned()), self.owners.borrow_mut());
            owners.update(&gpus, self.pods.borrow().clone());
            owners.update_slurm(&gpus, readings.slurm.get());
        }
        self.evaluate();
    }

    pub(super) async fn keep_probing(&self) {
        self.first_look().await;
        let repeat = async |probe| {
            self.collector.probe(probe).await;
            self.has_news.notify_one();
            loop {
                sleep(self.config.interval() * probe.looks_apart()).await;
                self.collector.probe(probe).await;
            }
        };
        join_all(self.collector.probes().map(repeat)).await;
    }

    /// A kernel line changes a condition at once, and not at the next look.
    pub(super) async fn pass_on_news(&self) {
        self.first_look().await;
        loop {
            self.has_news.notified().await;
            if self.evaluate()
                && let Some(shipper) = &self.shipper
            {
                shipper.ship_series(&[(Group::Conditions, &self.condition_series())]).await;
            }
            sleep(NEWS_PAUSE).await;
        }
    }

    pub(super) async fn keep_state_saved(&self) {
        let (mut saved, mut changes, mut is_failing) = (None, self.conditions.subscribe(), false);
        loop {
            let _ = timeout(self.config.interval(), changes.changed()).await;
            let state = self.checker.borrow().state.clone();
            if saved.as_ref() == Some(&state) {
                continue;
            }
            let dir = self.dir.clone();
            let save = move || crate::host::reading(dir.save(&state).map(|()| state));
            match self.collector.threads.run("state", DISK_TIMEOUT, save).await {
                Reading::Read(state) => (saved, is_failing) = (Some(state), false),
                outcome if !std::mem::replace(&mut is_failing, true) => {
                    tracing::warn!(?outcome, "cannot save the state")
                }
                _ => {}
            }
        }
    }

    fn condition_series(&self) -> Vec<(Labels, f64)> {
        let mut series = SeriesBuilder::new(&self.options.node);
        series.conditions(&self.conditions.borrow());
        series.values
    }

    fn reading_series(&self, collectives: Option<&BTreeMap<u32, Summary>>) -> Vec<(Labels, f64)> {
        let (readings, owners, uptime_ms) =
            (self.collector.readings.borrow(), self.owners.borrow(), self.clock.uptime_ms());
        let mut series = SeriesBuilder::new(&self.options.node);
        let of_node =
            self.node.borrow().as_ref().map(|node| node.place.clone()).unwrap_or_default();
        series.host(
            &self.clock.boot_id,
            uptime_ms,
            &Labels::new(of_node.iter().chain(self.options.place.iter())),
        );
        series.version("agent", "", env!("CARGO_PKG_VERSION"));
        if let Some(node) = &*self.node.borrow() {
            series.version(faults::versions::KUBELET, "", &node.kubelet_version);
        }
        series.hardware(
            &readings,
            &self.checker.borrow_mut().fabric_ports(readings.ports.items()),
            &owners,
        );
        for (pid, (gpu, at)) in main_gpus(&readings) {
            if let Some(summary) = collectives.and_then(|all| all.get(&pid)) {
                series.collectives(gpu, &gpu.processes[at], summary, &owners);
            }
        }
        if let Some((pod, suspects, _)) =
            self.suspect_ranks.borrow().as_ref().filter(|(.., until_ms)| uptime_ms < *until_ms)
        {
            series.suspect_ranks(pod, suspects);
        }
        let none = Labels::default();
        series.put_named(
            "fleetwatch_agent_lost_kernel_records_total",
            &none,
            self.lost_kernel_records.get() as f64,
        );
        if let Some(offset_ms) = readings.clock_offset_ms.get() {
            series.put_named(
                "fleetwatch_node_clock_offset_seconds",
                &none,
                (offset_ms / 1000) as f64,
            );
        }
        for (signal, dropped) in self.shipper.iter().flat_map(|shipper| shipper.dropped()) {
            series.put_named(
                "fleetwatch_agent_dropped_requests_total",
                &none.with("signal", signal),
                dropped as f64,
            );
        }
        series.values
    }
}
