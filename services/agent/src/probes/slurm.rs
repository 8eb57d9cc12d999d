//! Asks Slurm about this node. Thousands of agents share one controller, so each asks only for single nodes and jobs.

use node_checks::readings::Reading;
use node_checks::slurm::{JOB_FORMAT, SlurmJob, SlurmNode, listed_jobs};

use super::tools::Tools;
use crate::host;

/// More than this on one node are CPU jobs, and each would be a question to the controller.
const MAX_JOBS: usize = 64;

pub async fn node(tools: &Tools<'_>, earlier: SlurmNode) -> Reading<SlurmNode> {
    let scontrol = async |args: &[&str]| tools.run(&["scontrol"], args).await.map(|(_, text)| text);
    let mut name = earlier.name;
    if name.is_empty() {
        let hostname =
            host::text(tools.config.host.path("proc/sys/kernel/hostname")).unwrap_or_default();
        for host in [hostname.split('.').next().unwrap_or_default(), &hostname] {
            match tools.run(&["scontrol"], &["show", "aliases", host]).await {
                Reading::Read((Some(0), text)) if name.is_empty() => {
                    name = text.split_whitespace().next().unwrap_or_default().into()
                }
                Reading::Read(_) => {}
                failure => return failure.map(|_| SlurmNode::default()),
            }
        }
        if name.is_empty() {
            return Reading::Absent;
        }
    }
    let shown = scontrol(&["--details", "show", "node", &name]).await;
    let mut node = SlurmNode::new(&name, shown.get().map_or("", String::as_str));
    // This one asks the node's own daemons. A job has no process here between two of its steps.
    let listed =
        scontrol(&["listpids"]).await.get().map(|text| listed_jobs(text)).unwrap_or_default();
    for id in earlier
        .jobs
        .keys()
        .chain(listed.iter().filter(|id| !earlier.jobs.contains_key(*id)))
        .take(MAX_JOBS)
    {
        let known = earlier.jobs.get(id).filter(|job| !job.user.is_empty());
        let job = if node.is_drained.is_some() && !(known.is_some() && listed.contains(id)) {
            let args = [
                "SLURM_TIME_FORMAT=%s",
                "squeue",
                "--noheader",
                "--all",
                "--jobs",
                id,
                "--nodelist",
                &name,
                "--format",
                JOB_FORMAT,
            ];
            tools.run(&["env"], &args).await.get().and_then(|(_, text)| SlurmJob::running(id, text))
        } else {
            None
        };
        let job = job.or_else(|| listed.contains(id).then(|| known.cloned().unwrap_or_default()));
        node.jobs.extend(job.map(|job| (id.clone(), job)));
    }
    Reading::Read(node)
}
