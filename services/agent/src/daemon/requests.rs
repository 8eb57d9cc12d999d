//! What the backend may ask in its replies. Both are harmless unless the node's own settings allow more.

use std::collections::VecDeque;
use std::time::Duration;

use model::agent::{Action, Request};
use model::time::MINUTE_MS;
use node_checks::readings::Reading;
use tokio::sync::mpsc;

use super::Daemon;
use crate::host::proc::Process;
use crate::nccl::ras;

const REQUESTS_REMEMBERED: usize = 64;
/// RAS is asked no more often than this, and its answer is shipped for as long.
const RAS_INTERVAL_MS: i64 = 10 * MINUTE_MS;
const RAS_TIMEOUT: Duration = Duration::from_secs(30);

impl Daemon<'_> {
    /// The backend repeats a request in each reply until it expires.
    pub(super) async fn answer_requests(
        &self,
        mut requests: mpsc::Receiver<Request>,
        tests: mpsc::Sender<i64>,
    ) {
        let (mut seen, (asked, mut queries)) = (VecDeque::new(), mpsc::channel(1));
        let receive = async {
            while let Some(Request { id, action }) = requests.recv().await {
                if seen.contains(&id) {
                    continue;
                }
                seen.push_front(id);
                seen.truncate(REQUESTS_REMEMBERED);
                match action {
                    Action::TestFault => drop(tests.try_send(id)),
                    Action::QueryRas { namespace, pod } if self.options.queries_ras => {
                        drop(asked.try_send((namespace, pod)))
                    }
                    Action::QueryRas { .. } => {}
                }
            }
        };
        let query = async {
            let mut allowed_ms = 0;
            while let Some((namespace, pod)) = queries.recv().await {
                if self.clock.uptime_ms() >= allowed_ms
                    && self.query_ras(&namespace, &pod).await.is_some()
                {
                    allowed_ms = self.clock.uptime_ms() + RAS_INTERVAL_MS;
                }
            }
        };
        tokio::join!(receive, query);
    }

    /// `None` if the pod has no GPU process here.
    async fn query_ras(&self, namespace: &str, name: &str) -> Option<()> {
        let (pod, pid) = {
            let (readings, owners) = (self.collector.readings.borrow(), self.owners.borrow());
            let mut processes = readings
                .nvidia
                .items()
                .iter()
                .chain(readings.amd.items())
                .flat_map(|gpu| &gpu.processes);
            processes.find_map(|process| {
                let pod = owners.pod_of(process).filter(|pod| {
                    pod.is_shared && pod.namespace == namespace && pod.name == name
                })?;
                Some((pod.clone(), process.pid))
            })?
        };
        let query = async || {
            let (process, uptime_ms) =
                (Process::of(&self.config.host, pid), self.clock.uptime_ms());
            self.collector
                .threads
                .run("ras", RAS_TIMEOUT, move || ras::query(&process, uptime_ms))
                .await
        };
        let first = query().await;
        let Reading::Read(first) = first else {
            tracing::warn!(namespace, pod = name, outcome = ?first, "cannot ask NCCL's RAS port");
            return Some(());
        };
        tokio::time::sleep(self.config.interval() / 2).await;
        let suspects = match query().await {
            Reading::Read(second) => second.suspects(&first),
            _ => first.suspects(&Default::default()),
        };
        tracing::info!(namespace, pod = name, suspects = suspects.len(), "asked NCCL's RAS port");
        *self.suspect_ranks.borrow_mut() =
            Some((pod, suspects, self.clock.uptime_ms() + RAS_INTERVAL_MS));
        Some(())
    }
}
