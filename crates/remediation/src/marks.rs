//! What the controller puts on a Node. It follows from the status alone, and changes in one patch.

use model::time::Time;

use crate::{Action, Attempt, Phase, Status};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Marks {
    pub is_cordoned: bool,
    /// The node was schedulable when we cordoned it. No other cordon is ever lifted.
    pub owns_cordon: bool,
    /// Its value.
    pub taint: Option<String>,
    /// For a reset, the GPU Operator's pods and the agent are asked to let go of the driver.
    pub releases_driver: bool,
    pub gpus_reset_at: Option<Time>,
    /// It is kept here so that it outlives a remediation.
    pub history: Vec<Attempt>,
    /// A person keeps the controller away.
    pub is_held: bool,
    /// A person or the provider says so.
    pub is_repaired: bool,
}

impl Marks {
    pub(crate) fn wanted(&self, status: &Status, takes_hold: bool) -> Self {
        use Phase::*;
        let mut marks = Self {
            taint: None,
            releases_driver: (status.phase, status.action) == (Repairing, Some(Action::ResetGpu)),
            gpus_reset_at: status.gpus_reset_at.or(self.gpus_reset_at),
            history: status.history.clone(),
            is_repaired: self.is_repaired && matches!(status.phase, WithProvider | Escalated),
            ..self.clone()
        };
        match status.phase {
            // Or the fault would start another remediation at once.
            Released => (marks.owns_cordon, marks.is_held) = (false, self.is_held || takes_hold),
            Restored => {
                (marks.is_cordoned, marks.owns_cordon) =
                    (self.is_cordoned && !self.owns_cordon, false)
            }
            _ if status.cordoned_at.is_none() => {}
            phase => {
                (marks.is_cordoned, marks.owns_cordon) =
                    (true, self.owns_cordon || !self.is_cordoned);
                // Triage's default marks match these values.
                let value = match phase {
                    WithProvider => "provider",
                    Holding | Validating => "validating",
                    _ => "quarantined",
                };
                marks.taint = Some(value.to_owned());
            }
        }
        marks
    }
}
