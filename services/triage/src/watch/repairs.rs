//! Follows repairs: their steps, their pages, and the proposals for them.

use std::collections::BTreeSet;

use db::Result;
use faults::{IncidentRecord, Kind};
use model::{ClusterState, Fleet, Scope};
use repairs::{Attention, Repair};

use super::{FleetWatcher, owner};

impl FleetWatcher {
    pub(super) async fn follow_repairs(
        &mut self,
        fleet: &Fleet,
        has_news: bool,
        now_ms: i64,
    ) -> Result<()> {
        let (db, clusters) = (self.tenants.db().clone(), fleet.within(&Scope::Fleet));
        let clusters = clusters.filter(|cluster| cluster.spec.state != ClusterState::Retired);
        // At a start, it catches up with all that it has missed.
        repairs::timeline::log_steps(
            &db,
            &self.lease,
            &clusters,
            std::mem::replace(&mut self.repairs_ms, now_ms),
            now_ms,
        )
        .await?;
        if has_news {
            repairs::commands::propose_for(
                &db,
                &clusters,
                self.open.iter().map(|record| &record.incident),
                now_ms,
            )
            .await?;
        }

        let (mut cases, mut of_cluster) = (BTreeSet::new(), BTreeSet::new());
        for Repair { id, cluster, attention, report, .. } in
            repairs::list(&db, &clusters, false, now_ms).await?.into_iter().rev()
        {
            let (Some(attention), Some(cluster), node) =
                (attention, clusters.get(&cluster), &report.node)
            else {
                continue;
            };
            let (rule, what) = match attention {
                Attention::Escalated => ("repair.escalated", "needs a person"),
                Attention::NeedsApproval => ("repair.needs_approval", "still waits for approval"),
                Attention::NotStarted => ("repair.stuck", "has not started"),
                Attention::Overdue => ("repair.stuck", "is overdue"),
                Attention::ControllerSilent => {
                    ("repair.stuck", "is unfinished, and its controller has stopped calling")
                }
            };
            // These two have one cause for the whole cluster. Silence counts only while we have been listening.
            let is_shared =
                matches!(attention, Attention::NotStarted | Attention::ControllerSilent);
            let step = report.steps.last().map_or(0, |step| step.number);
            let case = format!(
                "repair/{id}/{attention:?}/{}",
                report
                    .steps
                    .iter()
                    .rev()
                    .take_while(|it| it.phase == report.phase)
                    .last()
                    .map_or(step, |it| it.number)
            );
            let known = self
                .open
                .iter()
                .find(|record| record.case == case)
                .map(|record| record.incident.verdict.first_seen_at.0);
            let is_unsure = attention == Attention::ControllerSilent
                && known.is_none()
                && now_ms - self.listening_ms < super::STALL_MS * 2;
            if is_unsure || is_shared && !of_cluster.insert((cluster.key, attention)) {
                continue;
            }
            if known.is_none() {
                let summary = format!("The repair of {node} {what}: {}", report.message);
                let since_ms = report.since.map_or(now_ms, |since| since.0);
                self.assess(
                    Some(cluster),
                    faults::watch::of_node(rule, case.clone(), node, summary, since_ms),
                )
                .await?;
            }
            cases.insert(case);
        }
        let is_over = |record: &&IncidentRecord| {
            record.incident.verdict.kind == Kind::Repair && !cases.contains(&record.case)
        };
        for record in Vec::from_iter(self.open.iter().filter(is_over).cloned()) {
            self.resolve(fleet, &record.incident, "The repair has moved on.").await?;
            self.written
                .remove(&(owner(fleet, &record.incident).map(|cluster| cluster.key), record.case));
        }
        Ok(())
    }
}
