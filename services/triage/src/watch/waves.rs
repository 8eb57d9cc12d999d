//! Gives one fault in several clusters a parent, which only staff see.

use std::collections::BTreeSet;

use db::Result;
use faults::{IncidentRecord, IncidentState, watch};
use model::time::now_ms;
use model::{ClusterState, Fleet};

use super::{FleetWatcher, owner};

impl FleetWatcher {
    pub(super) async fn group_across_clusters(&mut self, fleet: &Fleet) -> Result<()> {
        let is_live = |record: &&IncidentRecord| {
            owner(fleet, &record.incident).is_some_and(|c| c.spec.state == ClusterState::Live)
        };
        let mut records: Vec<_> =
            self.open.iter().filter(is_live).filter(|record| !record.is_held).cloned().collect();
        let candidates: Vec<_> = records.iter().map(|record| record.incident.clone()).collect();
        let mut parents: BTreeSet<_> = self.open.iter().map(|record| record.incident.id).collect();
        for wave in watch::waves(&candidates) {
            let ids: BTreeSet<_> = wave.iter().map(|member| member.id).collect();
            let known: BTreeSet<_> = wave.iter().filter_map(|member| member.parent).collect();
            let known = self.open.iter().find(|record| known.contains(&record.incident.id));
            let case =
                known.map_or_else(|| format!("wave/{}", wave[0].id), |record| record.case.clone());
            let Some(mut assessment) = watch::fleet_incident(case, &wave) else { continue };
            let is_member = |record: &IncidentRecord| ids.contains(&record.incident.id);
            assessment.members =
                watch::members_of(records.iter().filter(|record| is_member(record)));
            let parent = self.assess(None, assessment).await?;
            let Some(parent) = parent.filter(|parent| parent.state != IncidentState::Resolved)
            else {
                continue;
            };
            parents.insert(parent.id);
            for record in records.iter_mut().filter(|record| is_member(record)) {
                if record.incident.parent.replace(parent.id) != Some(parent.id) {
                    let group = |record: &mut IncidentRecord| {
                        record.group_under(Some(parent.id), true, now_ms())
                    };
                    self.edit(fleet, &record.incident, group).await?;
                }
            }
        }
        for record in self.open.iter().filter(|record| record.case.starts_with("wave/")) {
            let id = Some(record.incident.id);
            let members =
                watch::members_of(records.iter().filter(|member| member.incident.parent == id));
            if members.is_empty() {
                self.resolve(fleet, &record.incident, "It is over in every cluster.").await?;
            } else if members != record.members {
                self.edit(fleet, &record.incident, |record| record.members = members).await?;
            }
        }
        // The queue lists no member, so none may stay under a parent that has resolved.
        let regrouped: BTreeSet<_> = (records.iter())
            .filter(|record| record.incident.parent.is_some_and(|id| parents.contains(&id)))
            .map(|record| record.incident.id)
            .collect();
        for record in self.open.iter().filter(|record| !regrouped.contains(&record.incident.id)) {
            if record.incident.parent.is_some_and(|id| !parents.contains(&id)) {
                self.edit(fleet, &record.incident, |record| record.leave_parent(now_ms())).await?;
            }
        }
        Ok(())
    }
}
