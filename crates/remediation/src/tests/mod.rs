mod random;
mod stories;
mod validation;

use model::time::{DAY_MS, MINUTE_MS, Time};

use crate::simulation::{SimulatedNode, Simulation};
use crate::sync::{Command, CommandKind};
use crate::*;

fn in_cluster() -> Policy {
    Policy { mode: Mode::InCluster, ..Policy::default() }
}

/// Its nodes are `0`, `1` and so on, each with a job.
fn cluster(policy: Policy, nodes: usize) -> Simulation {
    let mut cluster =
        Simulation::new(policy, (0..nodes).map(|node| node.to_string()), 20_000 * DAY_MS);
    cluster.nodes.values_mut().for_each(|node| node.add_pod(PodKind::Workload));
    cluster
}

fn node(cluster: &mut Simulation, number: usize) -> &mut SimulatedNode {
    cluster.nodes.get_mut(&number.to_string()).unwrap()
}

fn run(cluster: &mut Simulation, minutes: i64) {
    (0..minutes).for_each(|_| cluster.run_at(cluster.now_ms + MINUTE_MS));
}

fn send(cluster: &mut Simulation, node: usize, kind: CommandKind) {
    let (id, expires_at) = (
        (cluster.answers.len() + cluster.commands.len()) as i64 + 1,
        Time(cluster.now_ms + 10 * MINUTE_MS),
    );
    cluster.commands.push(Command {
        id,
        node: node.to_string(),
        by: "ada".into(),
        expires_at,
        kind,
    });
}

fn proposal(action: Action) -> CommandKind {
    CommandKind::Propose { action, incident: None, boot_id: None, gpu: None }
}
