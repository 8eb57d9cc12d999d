//! All that operators have said about paging.

use std::collections::BTreeMap;

use crate::{MaintenanceWindow, Receiver, Routing, Silence};

#[derive(Debug, Clone, Default)]
pub struct RoutingPolicy {
    pub receivers: BTreeMap<String, Receiver>,
    pub routing: Routing,
    pub silences: Vec<Silence>,
    pub windows: Vec<MaintenanceWindow>,
}
