//! The verdict as people read it.

use model::time::Time;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{JobName, Source};

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum StallVerdict {
    Hardware,
    Fabric,
    Storage,
    /// Nothing points at the infrastructure. A job that is not stalled has this too.
    NoEvidence,
    TooLittleData,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum JobState {
    Starting,
    Running,
    Checkpointing,
    /// It has stopped, but not yet for long enough to tell why.
    Paused,
    /// Its GPUs have no work, as a server's or a notebook's often do.
    Idle,
    /// It still makes some progress.
    Slowed,
    Stalled,
    Finished,
    Failed,
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Stall {
    #[serde(flatten)]
    pub job: JobName,
    pub time: Time,
    /// It is losing time: its `state` is `slowed` or `stalled`, or a stall ended it.
    pub stalled: bool,
    pub state: JobState,
    pub verdict: StallVerdict,
    pub summary: String,
    pub began_at: Option<Time>,
    /// The first node that deviated from its peers. None if no node stands out.
    pub node: Option<String>,
    pub gpu: Option<String>,
    /// The late or missing rank there, where NCCL tells.
    #[serde(default)]
    pub rank: Option<u32>,
    /// Its pace as a share of its usual one: since the stall began, or else over the last minutes.
    pub progress: Option<f64>,
    pub nodes: usize,
    pub gpus: usize,
    pub lost_gpu_hours: f64,
    /// The cause first.
    pub evidence: Vec<StallEvidence>,
    /// The slowest first.
    pub stragglers: Vec<Straggler>,
    /// What keeps the job off `node`: YAML for its pod template, or an option for `sbatch`.
    pub exclude_snippet: Option<String>,
    /// What could not be checked, and how to turn it on.
    pub missing: Vec<String>,
    pub source: Option<Source>,
    /// What matters began before the data that was read.
    #[serde(skip)]
    pub needs_older_data: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StallEvidence {
    pub time: Time,
    /// None if it is about the whole job.
    pub node: Option<String>,
    pub text: String,
    pub incident: Option<i64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Straggler {
    pub node: String,
    pub gpu: Option<String>,
    pub since: Time,
    /// Its clock as a share of its peers', where clocks are reported.
    pub speed: Option<f64>,
}

impl Stall {
    /// The answer when nothing is known of the job.
    pub fn unknown(job: JobName, time_ms: i64, summary: &str) -> Self {
        Self {
            job,
            time: Time(time_ms),
            stalled: false,
            state: JobState::Unknown,
            verdict: StallVerdict::TooLittleData,
            summary: summary.to_owned(),
            began_at: None,
            node: None,
            gpu: None,
            rank: None,
            progress: None,
            nodes: 0,
            gpus: 0,
            lost_gpu_hours: 0.0,
            evidence: Vec::new(),
            stragglers: Vec::new(),
            exclude_snippet: None,
            missing: Vec::new(),
            source: None,
            needs_older_data: false,
        }
    }
}

/// It matches a node's name, which its hostname label need not equal. JSON is valid YAML.
pub fn exclude_snippet<'a>(nodes: impl IntoIterator<Item = &'a str>) -> String {
    let start = "affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchFields:
";
    // Kubernetes allows only one value in each.
    let requirement = |node| {
        format!(
            "            - key: metadata.name
              operator: NotIn
              values: [{}]
",
            serde_json::Value::from(node)
        )
    };
    start.to_owned() + &String::from_iter(nodes.into_iter().map(requirement))
}
