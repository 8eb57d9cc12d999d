//! Random stories of one training job, whose truth is known. They share no code with the simulator or the verdict.

use std::collections::BTreeMap;
use std::ops::Range;

use model::time::MINUTE_MS;
use model::{Labels, STALE_MARKER, Sample, Series};
use simulator::Rng;

use super::NOW_MS;

pub const JOB: &str = "4711";
const MINUTES: f64 = 90.0;
const NEVER: f64 = 1e9;
const GPUS: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    Xid,
    Down,
    Throttle,
    LinkDown,
    LinkFlap,
    SlowNfs,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Healthy,
    Checkpoint,
    /// With no fault.
    Hang,
    /// A worker is taken away, and its peers wait for it.
    Preempted,
    OneFault,
    TwoFaults,
}

/// All times are minutes from the story's start.
#[derive(Debug, Clone)]
struct Worker {
    rank: usize,
    node: usize,
    minutes: Range<f64>,
}

#[derive(Debug)]
pub struct Story {
    pub ending: Ending,
    pub is_slurm: bool,
    /// The faulty nodes that the job holds.
    pub culprits: Vec<String>,
    scrape_seconds: f64,
    has_kube_state: bool,
    has_host_metrics: bool,
    has_tensor: bool,
    /// The job has half of each node's GPUs, and a neighbour the rest.
    is_shared: bool,
    uploads_checkpoints: bool,
    spins_in_pauses: bool,
    nodes: usize,
    workers: Vec<Worker>,
    pauses: Vec<Range<f64>>,
    checkpoints: Vec<Range<f64>>,
    hangs_at: f64,
    /// The node, the GPU, and since when.
    faults: Vec<(Fault, usize, usize, f64)>,
    /// Of one node, or of all.
    gaps: Vec<(Option<usize>, Range<f64>)>,
    seed: u64,
}

impl Story {
    pub fn new(seed: u64) -> Self {
        use Ending::*;
        let rng = &mut Rng::new(seed, 0);
        let (size, is_slurm) = (3 + rng.below(5), rng.chance(0.2));
        let mut story = Self {
            ending: [
                Healthy, Healthy, Checkpoint, Hang, Preempted, OneFault, OneFault, OneFault,
                OneFault, TwoFaults,
            ][rng.below(10)],
            is_slurm,
            culprits: Vec::new(),
            scrape_seconds: [30.0, 60.0][rng.below(2)],
            has_kube_state: !is_slurm && rng.chance(0.7),
            has_host_metrics: rng.chance(0.9),
            has_tensor: rng.chance(0.7),
            is_shared: rng.chance(0.3),
            uploads_checkpoints: rng.chance(0.5),
            spins_in_pauses: rng.chance(0.5),
            nodes: size,
            workers: (0..size)
                .map(|node| Worker { rank: node, node, minutes: 0.0..NEVER })
                .collect(),
            pauses: vec![0.0..rng.between(1.0, 5.0); 1],
            checkpoints: Vec::new(),
            hangs_at: NEVER,
            faults: Vec::new(),
            gaps: Vec::new(),
            seed,
        };
        let end_at = MINUTES - rng.between(8.0, 25.0);
        let mut at = 5.0;
        loop {
            at += rng.between(6.0, 25.0);
            if at > end_at - 12.0 {
                break;
            }
            at += story.change(at, rng);
        }
        story.end(end_at, rng);
        if story.is_shared && rng.chance(0.5) {
            let node = story.any_worker(rng).node;
            story.faults.push((Fault::Throttle, node, GPUS - 1, rng.between(10.0, MINUTES)));
        }
        for _ in 0..rng.below(3) {
            let (from, is_whole) = (rng.between(5.0, MINUTES), rng.chance(0.3));
            let to = from + rng.between(1.0, if is_whole { 4.0 } else { 10.0 });
            story.gaps.push(((!is_whole).then(|| rng.below(story.nodes)), from..to));
        }
        story
    }

    fn any_worker(&mut self, rng: &mut Rng) -> &mut Worker {
        let mut live =
            Vec::from_iter(self.workers.iter_mut().filter(|worker| worker.minutes.end == NEVER));
        live.swap_remove(rng.below(live.len()))
    }

    fn add_worker(&mut self, rank: usize, at: f64) {
        self.workers.push(Worker { rank, node: self.nodes, minutes: at..NEVER });
        self.nodes += 1;
    }

    /// Returns how long work stops for it.
    fn change(&mut self, at: f64, rng: &mut Rng) -> f64 {
        let (mut length, size) = (
            rng.between(1.0, 3.0),
            self.workers.iter().filter(|it| it.minutes.end == NEVER).count(),
        );
        match rng.below(6) {
            // A worker moves, or the job shrinks. Its node may be why, or may fail later.
            kind @ 0..3 if size > 2 => {
                let worker = self.any_worker(rng);
                worker.minutes.end = at;
                let Worker { rank, node, .. } = *worker;
                if kind < 2 && !self.is_slurm {
                    self.add_worker(rank, at + length / 2.0);
                }
                let fault =
                    [Fault::Xid, Fault::Down, Fault::Throttle, Fault::LinkFlap][rng.below(4)];
                let since =
                    if rng.chance(0.3) { at - 0.5 } else { rng.between(at + 1.0, MINUTES + 15.0) };
                self.faults.push((fault, node, 0, since));
            }
            3 if !self.is_slurm => self.add_worker(self.workers.len(), at),
            // It is preempted, and starts again on some of the same nodes.
            4 => {
                length = rng.between(4.0, 8.0);
                for index in 0..self.workers.len() {
                    let Worker { rank, node, ref mut minutes } = self.workers[index];
                    if minutes.end == NEVER {
                        minutes.end = at;
                        let back = at + length - 1.0;
                        if rng.chance(0.5) {
                            self.add_worker(rank, back)
                        } else {
                            self.workers.push(Worker { rank, node, minutes: back..NEVER })
                        }
                    }
                }
            }
            _ => self.checkpoints.push(at..at + length),
        }
        self.pauses.push(at..at + length);
        length
    }

    fn end(&mut self, at: f64, rng: &mut Rng) {
        match self.ending {
            Ending::Healthy => {}
            Ending::Checkpoint => {
                let minutes = MINUTES
                    - rng.between(0.5, if self.has_host_metrics { 12.0 } else { 3.0 })
                    ..NEVER;
                self.checkpoints.push(minutes.clone());
                self.pauses.push(minutes);
            }
            Ending::Hang => self.hangs_at = at,
            Ending::Preempted => (self.any_worker(rng).minutes.end, self.hangs_at) = (at, at),
            Ending::OneFault | Ending::TwoFaults => {
                for _ in 0..if self.ending == Ending::TwoFaults { 2 } else { 1 } {
                    let kinds = [
                        Fault::Xid,
                        Fault::Throttle,
                        Fault::Down,
                        Fault::LinkDown,
                        Fault::LinkFlap,
                        Fault::SlowNfs,
                    ];
                    // Only node-exporter can show the others.
                    let fault = kinds[rng.below(if self.has_host_metrics { 6 } else { 2 })];
                    let node = self.any_worker(rng).node;
                    self.faults.push((fault, node, rng.below(2), at + rng.between(-1.0, 1.0)));
                    self.culprits.push(format!("node-{node}"));
                }
            }
        }
    }

    /// The node, GPU and time of each Xid, as triage would have them from the kernel's log.
    pub fn xids(&self) -> impl Iterator<Item = (String, String, i64)> {
        let xids = self.faults.iter().filter(|it| it.0 == Fault::Xid && it.3 < MINUTES);
        xids.map(|(_, node, gpu, since)| (format!("node-{node}"), gpu.to_string(), ms(*since)))
    }

    fn since(&self, fault: Fault, node: usize, gpu: Option<usize>, at: f64) -> Option<f64> {
        let is_it = |it: &&(Fault, usize, usize, f64)| {
            (it.0, it.1) == (fault, node) && gpu.is_none_or(|gpu| gpu == it.2) && it.3 <= at
        };
        self.faults.iter().find(is_it).map(|it| it.3)
    }

    fn holds(&self, gpu: usize) -> bool {
        !self.is_shared || gpu < GPUS / 2
    }

    /// The job's share of its full speed, and its GPUs' utilisation.
    fn pace(&self, at: f64) -> (f64, f64) {
        let is_held = |node| {
            self.workers.iter().any(|worker| worker.node == node && worker.minutes.contains(&at))
        };
        let felt = self
            .faults
            .iter()
            .filter(|(_, node, gpu, since)| *since <= at && is_held(*node) && self.holds(*gpu));
        let paces = felt.map(|(fault, ..)| match fault {
            Fault::Xid | Fault::Down | Fault::LinkDown => (0.0, 100.0),
            Fault::SlowNfs => (0.15, 17.0),
            Fault::LinkFlap => (0.3, 100.0),
            Fault::Throttle => (0.59, 100.0),
        });
        let paused = self
            .pauses
            .iter()
            .any(|pause| pause.contains(&at))
            .then_some((0.0, if self.spins_in_pauses { 100.0 } else { 0.0 }));
        let hung = (at >= self.hangs_at).then_some((0.0, 100.0));
        paces.chain(paused).chain(hung).fold((1.0, 99.0), |a, b| if b.0 < a.0 { b } else { a })
    }

    fn pod_name(&self, worker: &Worker) -> String {
        format!("{JOB}-worker-{}", worker.rank)
    }

    pub fn series(&self) -> Vec<Series> {
        let (mut all, rng) = (Vec::new(), &mut Rng::new(self.seed, 1));
        for node in 0..self.nodes {
            let (name, mut scraper) = (format!("node-{node}"), Scraper::default());
            let (step, mut counters) = (self.scrape_seconds / 60.0, BTreeMap::<&str, f64>::new());
            let mut at = rng.between(0.0, step);
            while at < MINUTES {
                let is_gap = |of: Option<usize>| {
                    self.gaps.iter().any(|(node, minutes)| *node == of && minutes.contains(&at))
                };
                let worker = self
                    .workers
                    .iter()
                    .find(|worker| worker.node == node && worker.minutes.contains(&at));
                let (down_since, (speed, percent)) =
                    (self.since(Fault::Down, node, None, at), self.pace(at));
                let is_seen = down_since.is_none() && !is_gap(Some(node));
                // Whoever else uses the node comes and goes.
                let others =
                    (Rng::new(self.seed ^ node as u64, at as u64 / 20).below(3) as f64 / 2.0, 0.0);
                let others = (others.0, others.0 * 95.0);
                let pod = worker.map(|worker| self.pod_name(worker)).unwrap_or_default();
                for gpu in (0..GPUS).filter(|_| is_seen) {
                    let is_ours = worker.is_some() && self.holds(gpu);
                    let (work, percent) = if is_ours { (speed, percent) } else { others };
                    let holder = match (self.is_slurm, is_ours) {
                        (true, true) => [("hpc_job", JOB), ("", "")],
                        (true, false) => [("hpc_job", if work > 0.0 { "9" } else { "" }), ("", "")],
                        (false, true) => [("pod", &*pod), ("namespace", "team")],
                        (false, false) => [
                            ("pod", if work > 0.0 { "stranger" } else { "" }),
                            ("namespace", "others"),
                        ],
                    };
                    let index = gpu.to_string();
                    let labels = [
                        ("Hostname", &*name),
                        ("gpu", &index),
                        ("modelName", "NVIDIA H100 80GB HBM3"),
                        holder[0],
                        holder[1],
                    ];
                    let (work, is_hot) = (
                        work * rng.wobble(0.12),
                        self.since(Fault::Throttle, node, Some(gpu), at).is_some(),
                    );
                    let has_xid = self.since(Fault::Xid, node, Some(gpu), at).is_some();
                    scraper.put(
                        "DCGM_FI_DEV_GPU_UTIL",
                        &labels,
                        if has_xid { 0.0 } else { percent },
                    );
                    scraper.put(
                        "DCGM_FI_DEV_POWER_USAGE",
                        &labels,
                        70.0 + percent / 2.0 + 520.0 * work,
                    );
                    scraper.put(
                        "DCGM_FI_DEV_SM_CLOCK",
                        &labels,
                        if percent < 10.0 {
                            345.0
                        } else if is_hot {
                            1170.0
                        } else {
                            1980.0
                        },
                    );
                    scraper.put(
                        "DCGM_FI_DEV_XID_ERRORS",
                        &labels,
                        if has_xid { 95.0 } else { 0.0 },
                    );
                    if self.has_tensor {
                        scraper.put("DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", &labels, 0.55 * work);
                    }
                }
                let own = if worker.is_some() { speed } else { 0.0 };
                let traffic =
                    own + if self.is_shared || worker.is_none() { others.0 / 2.0 } else { 0.0 };
                let written =
                    if worker.is_some() && self.checkpoints.iter().any(|it| it.contains(&at)) {
                        4e8
                    } else {
                        0.0
                    };
                let (uploaded, on_disk) =
                    if self.uploads_checkpoints { (written, 0.0) } else { (0.0, written) };
                let is_cut = self.since(Fault::LinkDown, node, None, at);
                let downs = is_cut.map_or(0.0, |_| 1.0)
                    + self
                        .since(Fault::LinkFlap, node, None, at)
                        .map_or(0.0, |since| (at - since).ceil());
                let latency =
                    if self.since(Fault::SlowNfs, node, None, at).is_some() { 0.2 } else { 0.002 };
                for (metric, part, rate) in [
                    (
                        "node_infiniband_port_data_transmitted_bytes_total",
                        ("device", "mlx5_0"),
                        9e9 * traffic,
                    ),
                    ("node_network_transmit_bytes_total", ("device", "eth0"), 1e6 + uploaded),
                    ("node_disk_written_bytes_total", ("device", "nvme0n1"), 2e5 + on_disk),
                    ("node_mountstats_nfs_operations_requests_total", ("operation", "READ"), 50.0),
                    (
                        "node_mountstats_nfs_operations_request_time_seconds_total",
                        ("operation", "READ"),
                        50.0 * latency,
                    ),
                ] {
                    let counter = counters.entry(metric).or_default();
                    *counter += rate * self.scrape_seconds * rng.wobble(0.1);
                    if is_seen && self.has_host_metrics {
                        scraper.put(metric, &[("node", &name), part], *counter);
                    }
                }
                if is_seen && self.has_host_metrics {
                    let port = [("node", &*name), ("device", "mlx5_0")];
                    scraper.put("node_infiniband_link_downed_total", &port, downs);
                    scraper.put("node_infiniband_state_id", &port, is_cut.map_or(4.0, |_| 1.0));
                }
                if self.has_kube_state {
                    let is_ready = down_since.is_none_or(|since| at < since + 0.7);
                    scraper.put(
                        "kube_node_status_condition",
                        &[("node", &name), ("condition", "Ready"), ("status", "true")],
                        f64::from(is_ready),
                    );
                    if let Some(worker) = worker {
                        let uid = format!("{node}-{}", worker.minutes.start);
                        let labels =
                            [("node", &*name), ("namespace", "team"), ("pod", &pod), ("uid", &uid)];
                        scraper.put(
                            "kube_pod_info",
                            &[
                                &labels[..],
                                &[("created_by_kind", "PyTorchJob"), ("created_by_name", JOB)],
                            ]
                            .concat(),
                            1.0,
                        );
                    }
                }
                scraper.finish(ms(at), !is_gap(None));
                at += step;
            }
            all.extend(scraper.series.into_iter().map(|(labels, samples)| Series {
                labels,
                samples,
                ..Default::default()
            }));
        }
        all
    }
}

fn ms(minute: f64) -> i64 {
    NOW_MS - ((MINUTES - minute) * MINUTE_MS as f64) as i64
}

/// It ends a series that a scrape lacks, as Prometheus does.
#[derive(Default)]
struct Scraper {
    scraped: BTreeMap<Labels, f64>,
    series: BTreeMap<Labels, Vec<Sample>>,
}

impl Scraper {
    fn put(&mut self, name: &str, labels: &[(&str, &str)], value: f64) {
        self.scraped.insert(Labels::new(labels.iter().copied().chain([("__name__", name)])), value);
    }

    fn finish(&mut self, time_ms: i64, arrives: bool) {
        let scraped = std::mem::take(&mut self.scraped);
        if !arrives {
            return;
        }
        for (labels, samples) in &mut self.series {
            if !scraped.contains_key(labels)
                && samples.last().is_some_and(|last| !last.value.is_nan())
            {
                samples.push(Sample { time_ms, value: STALE_MARKER });
            }
        }
        scraped.into_iter().for_each(|(labels, value)| {
            self.series.entry(labels).or_default().push(Sample { time_ms, value })
        });
    }
}
