//! A simulated fleet's metrics, as the remote-write requests of one shipper for each cluster.

use anyhow::Result;
use model::Series;
use model::time::{MINUTE_MS, SECOND_MS};
use simulator::{Change, Cluster, ClusterPlan, JobKind, JobPlan, Request};

/// The samples in a full request of vmagent and of Prometheus. Clusters use them in turn.
const BATCH_SIZES: [usize; 2] = [10_000, 2_000];
/// On average each node gets a new pod this often, and its GPUs' series new labels.
const POD_LIFE_MS: i64 = 30 * MINUTE_MS;

#[derive(clap::Args, Clone, Copy)]
#[command(next_help_heading = "The fleet")]
pub struct FleetArgs {
    #[arg(long, default_value_t = 8, value_parser = positive())]
    pub clusters: usize,
    /// In each cluster. A node has 8 GPUs and about 400 series
    #[arg(long, default_value_t = 16, value_parser = positive())]
    pub nodes: usize,
    /// Of simulated time, for `samples` and `paging`
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(i64).range(1..))]
    pub minutes: i64,
    /// Between scrapes of the GPUs. The other exporters are scraped every 15 s
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(i64).range(1..))]
    pub gpu_scrape_seconds: i64,
    /// The most by which a scrape is late
    #[arg(long, default_value_t = 8)]
    pub jitter_ms: usize,
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// For `samples`, `dashboards` and `long-panel`: a process for each role, with a broker and PostgreSQL
    #[arg(long)]
    pub distributed: bool,
    /// Leaves Prometheus out of `samples` and `dashboards`, where it takes longest
    #[arg(long)]
    pub without_prometheus: bool,
    /// For `samples`: ends the fleet's time this many days ago, so that its day is closed and rolled up
    #[arg(long, default_value_t = 0, value_parser = clap::value_parser!(i64).range(0..30))]
    pub days_ago: i64,
}

pub fn positive() -> clap::builder::RangedU64ValueParser<usize> {
    (1..).into()
}

/// What the fleet ships in one stretch of time.
#[derive(Default)]
pub struct Round {
    /// Each cluster's, in order.
    pub requests: Vec<Vec<Request>>,
    pub samples: usize,
}

impl Round {
    /// Adds the next cluster.
    pub fn add(&mut self, series: &[Series]) -> Result<()> {
        let cluster = self.requests.len();
        let (mut requests, mut first, mut samples) = (Vec::new(), 0, 0);
        for (index, one) in series.iter().enumerate() {
            samples += one.samples.len();
            if samples >= BATCH_SIZES[cluster % BATCH_SIZES.len()] || index + 1 == series.len() {
                requests.push(Request::metrics(&cluster_id(cluster), &series[first..=index])?);
                self.samples += samples;
                (first, samples) = (index + 1, 0);
            }
        }
        self.requests.push(requests);
        Ok(())
    }
}

pub fn cluster_id(index: usize) -> String {
    format!("sim-{}", index + 1)
}

pub fn samples_in(rounds: &[Round]) -> usize {
    rounds.iter().map(|round| round.samples).sum()
}

pub struct Fleet {
    clusters: Vec<Cluster>,
    pub time_ms: i64,
    next_pod_ms: i64,
    pods: usize,
}

impl FleetArgs {
    pub fn plan(&self, start_ms: i64) -> ClusterPlan {
        ClusterPlan {
            scrape_ms: 15 * SECOND_MS,
            dcgm_scrape_ms: self.gpu_scrape_seconds * SECOND_MS,
            jitter_ms: self.jitter_ms,
            ..ClusterPlan::new("", self.nodes, self.seed, start_ms)
        }
    }

    /// One sample of each series in a request, as scrapers send them. All is encoded ahead, so that every backend
    /// gets the same bytes and has the cores to itself.
    pub fn rounds(&self, end_ms: i64) -> Result<Vec<Round>> {
        let plan = self.plan(end_ms - self.minutes * MINUTE_MS);
        Fleet::new(self.clusters, &plan).rounds(plan.dcgm_scrape_ms, end_ms).collect()
    }
}

impl Fleet {
    pub fn new(clusters: usize, plan: &ClusterPlan) -> Self {
        let time_ms = plan.start_ms;
        Self { clusters: simulator::fleet(clusters, plan), time_ms, next_pod_ms: time_ms, pods: 0 }
    }

    pub fn rounds(&mut self, step_ms: i64, end_ms: i64) -> impl Iterator<Item = Result<Round>> {
        (0..(end_ms - self.time_ms) / step_ms).map(move |_| self.advance(step_ms))
    }

    pub fn advance(&mut self, step_ms: i64) -> Result<Round> {
        self.time_ms += step_ms;
        self.replace_pods();
        let mut round = Round::default();
        for cluster in &mut self.clusters {
            round.add(&cluster.advance(self.time_ms).series)?;
        }
        Ok(round)
    }

    fn replace_pods(&mut self) {
        let (clusters, nodes) = (self.clusters.len(), self.clusters[0].plan().nodes);
        while self.next_pod_ms < self.time_ms {
            let (name, node) = (format!("sweep-{}", self.pods), self.pods / clusters % nodes);
            let job = JobPlan::new(JobKind::Job, "research", &name, node..node + 1);
            self.clusters[self.pods % clusters].schedule(self.next_pod_ms, Change::StartJob(job));
            self.pods += 1;
            self.next_pod_ms += (POD_LIFE_MS / (clusters * nodes) as i64).max(1);
        }
    }
}
