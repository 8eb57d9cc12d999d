//! Keeps the Node's conditions the same as the checks'.

use std::time::Duration;

use anyhow::Result;
use node_checks::readings::Reading;
use tokio::time::{Instant, sleep, timeout};

use super::Daemon;
use crate::kubernetes::node::{NodeClient, NodeView};

const HEARTBEAT: Duration = Duration::from_secs(4 * 60);
/// Changes that follow each other go out together.
const BATCH: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(10);

/// So that a cluster's agents do not keep in step.
fn jittered(period: Duration) -> Duration {
    period.mul_f64(rand::random_range(1.0..1.25))
}

impl Daemon<'_> {
    pub(super) async fn keep_node_current(&self, client: NodeClient) {
        let (mut changes, mut retry, mut last_error) =
            (self.conditions.subscribe(), BATCH, String::new());
        let (mut read_at, mut heartbeat_at) = (Instant::now(), Instant::now());
        loop {
            changes.mark_unchanged();
            let outcome = self.update_node(&client, &mut read_at, &mut heartbeat_at).await;
            self.has_tried_node.send_replace(true);
            match outcome {
                Ok(has_written) => {
                    (retry, last_error) = (BATCH, String::new());
                    if has_written {
                        sleep(BATCH).await;
                    }
                    let _ = timeout(
                        read_at.saturating_duration_since(Instant::now()),
                        changes.changed(),
                    )
                    .await;
                }
                Err(error) => {
                    let error = format!("{error:#}");
                    if error != last_error {
                        tracing::warn!(error, "Kubernetes has failed; trying again");
                    }
                    sleep(jittered(retry)).await;
                    (read_at, retry, last_error) =
                        (Instant::now(), (retry * 2).min(LONGEST_RETRY), error);
                }
            }
        }
    }

    async fn update_node(
        &self,
        client: &NodeClient,
        read_at: &mut Instant,
        heartbeat_at: &mut Instant,
    ) -> Result<bool> {
        if Instant::now() >= *read_at {
            self.note_node(client.get().await?);
            *read_at = Instant::now() + jittered(self.config.interval());
        }
        let is_heartbeat = Instant::now() >= *heartbeat_at;
        let (prefix, now_ms) = (&self.config.settings.prefix, self.clock.now_ms());
        let entries = match (&*self.node.borrow(), &*self.conditions.borrow()) {
            (Some(node), conditions) if self.options.sets_conditions && !conditions.is_empty() => {
                node.changes(conditions, prefix, is_heartbeat, now_ms)
            }
            _ => Vec::new(),
        };
        if entries.is_empty() {
            return Ok(false);
        }
        self.note_node(client.patch(entries).await?);
        if is_heartbeat {
            *heartbeat_at = Instant::now() + jittered(HEARTBEAT);
        }
        Ok(true)
    }

    /// The faults that the Node has at the start are kept until a check disproves them.
    fn note_node(&self, node: NodeView) {
        self.collector.readings.borrow_mut().allocatable_amd_gpus =
            Reading::Read(node.allocatable_amd_gpus);
        self.checker.borrow_mut().is_selected = (self.options.gpu_node_selector.iter())
            .all(|(name, value)| node.labels.get(name) == Some(value));
        if self.node.borrow().is_none() && self.options.sets_conditions {
            let (boot_ms, uptime_ms) = (self.clock.boot_ms(), self.clock.uptime_ms());
            for (fault, since_ms) in node.faults() {
                self.checker
                    .borrow_mut()
                    .inherit(fault, since_ms.map_or(uptime_ms, |ms| (ms - boot_ms).min(uptime_ms)));
            }
            if !self.conditions.borrow().is_empty() {
                self.evaluate();
            }
        }
        *self.node.borrow_mut() = Some(node);
    }
}
