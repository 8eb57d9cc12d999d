//! The versions of a node's drivers, firmware and kernel.

use model::time::HOUR_MS;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const MAX_VERSIONS: usize = 64;

#[derive(
    Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
pub struct ComponentVersion {
    /// `driver`, `vbios`, `nic_firmware`, `kernel` or `agent`.
    pub component: String,
    /// The kind of card, for firmware. Otherwise empty.
    pub model: String,
    pub version: String,
}

/// Each with the time at which it was last reported.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Versions(Vec<(ComponentVersion, i64)>);

impl Versions {
    /// Returns whether it is new, or has come back.
    pub fn note(&mut self, component: &str, model: &str, version: &str, time_ms: i64) -> bool {
        let newest_ms = self.newest_ms(component);
        let is_it = |it: &ComponentVersion| {
            (&*it.component, &*it.model, &*it.version) == (component, model, version)
        };
        if let Some((_, last_ms)) = self.0.iter_mut().find(|(known, _)| is_it(known)) {
            let was_gone = Some(*last_ms) < newest_ms && Some(time_ms) > newest_ms;
            *last_ms = time_ms.max(*last_ms);
            return was_gone;
        }
        self.0.retain(|(known, last_ms)| {
            known.component != component || *last_ms > time_ms - HOUR_MS
        });
        if self.0.len() < MAX_VERSIONS && !version.is_empty() {
            self.0.push((
                ComponentVersion {
                    component: component.into(),
                    model: model.into(),
                    version: version.into(),
                },
                time_ms,
            ));
        }
        !version.is_empty()
    }

    fn newest_ms(&self, component: &str) -> Option<i64> {
        self.0
            .iter()
            .filter(|(known, _)| known.component == component)
            .map(|(_, last_ms)| *last_ms)
            .max()
    }

    /// Of each component, those of its last report.
    pub fn current(&self) -> impl Iterator<Item = &ComponentVersion> {
        self.0
            .iter()
            .filter(|(known, last_ms)| Some(*last_ms) == self.newest_ms(&known.component))
            .map(|(known, _)| known)
    }
}
