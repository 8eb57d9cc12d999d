//! Asks the agents of a job that has stalled for no known reason which ranks NCCL misses. An agent does so only if its
//! own settings allow it.

use db::{Db, Result};
use ingest_status::agent_requests;
use model::ClusterKey;
use model::agent::Action;
use model::time::{MINUTE_MS, now_ms};
use workloads::{JobState, Phase, Stall, StallVerdict, Workload};

const REQUEST_LASTS_MS: i64 = 2 * MINUTE_MS;

pub async fn ask_if_unexplained(
    db: &Db,
    cluster: ClusterKey,
    stall: &Stall,
    workload: &Workload,
) -> Result<()> {
    let is_unexplained =
        matches!(stall.verdict, StallVerdict::NoEvidence | StallVerdict::TooLittleData);
    if stall.state != JobState::Stalled
        || !is_unexplained
        || stall.rank.is_some()
        || workload.job.is_of_slurm()
    {
        return Ok(());
    }
    // One process answers for the whole job, but it may be the one that has hung.
    let mut pods = workload.latest_run().into_iter().filter(|pod| pod.phase == Phase::Running);
    let mut tx = db.begin().await?;
    for pod in [pods.next(), pods.next_back()].into_iter().flatten() {
        let action =
            Action::QueryRas { namespace: workload.job.namespace.clone(), pod: pod.pod.clone() };
        agent_requests::add(&mut tx, cluster, &pod.node, action, now_ms(), REQUEST_LASTS_MS)
            .await?;
    }
    tx.commit().await
}
