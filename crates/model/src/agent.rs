//! What the node agent and the backend agree on. Nothing listens in a cluster, so the backend's requests travel in its
//! replies to the agent's pushes.

use std::fmt;
use std::str::FromStr;

/// The `job` label of all that an agent ships.
pub const JOB: &str = "fleetwatch-agent";
/// Of a push: the node whose agent sends it.
pub const NODE_HEADER: &str = "x-fleetwatch-node";
/// Of a reply: one [`Request`] each.
pub const REQUEST_HEADER: &str = "x-fleetwatch-request";
const TEST_FAULT: &str = "fleetwatch: test fault ";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    pub id: i64,
    pub action: Action,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    /// Ship [`test_fault_line`] among the kernel's lines.
    TestFault,
    /// Ask NCCL which ranks of this pod's job are missing, if the agent's settings allow that.
    QueryRas { namespace: String, pod: String },
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.action {
            Action::TestFault => write!(f, "{} test-fault", self.id),
            Action::QueryRas { namespace, pod } => {
                write!(f, "{} query-ras {namespace} {pod}", self.id)
            }
        }
    }
}

/// Fails for an action that only a later release knows.
impl FromStr for Request {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (id, action) = match text.split(' ').collect::<Vec<_>>()[..] {
            [id, "test-fault"] => (id, Action::TestFault),
            [id, "query-ras", namespace, pod] => {
                (id, Action::QueryRas { namespace: namespace.into(), pod: pod.into() })
            }
            _ => return Err(()),
        };
        Ok(Self { id: id.parse().map_err(drop)?, action })
    }
}

pub fn test_fault_line(id: i64) -> String {
    format!("{TEST_FAULT}{id}")
}

/// The id in a [`test_fault_line`].
pub fn test_fault_id(line: &str) -> Option<i64> {
    line.strip_prefix(TEST_FAULT)?.parse().ok()
}
