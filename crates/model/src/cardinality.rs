//! Where a customer's series come from.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::CustomerId;

/// Of the series that have samples on this UTC day. Each `previous_` count is of the day before.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Cardinality {
    pub customer: CustomerId,
    pub series: u64,
    pub previous_series: u64,
    /// An estimate of those seen in the last 15 to 30 minutes, which is what the limit is on.
    pub active_series: u64,
    pub active_series_limit: u64,
    /// Those with the most series first.
    pub metrics: Vec<MetricCardinality>,
    /// Those with the most values first.
    pub labels: Vec<LabelCardinality>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct MetricCardinality {
    pub name: String,
    pub series: u64,
    pub previous_series: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct LabelCardinality {
    pub name: String,
    pub values: u64,
    pub previous_values: u64,
    /// How many have the label.
    pub series: u64,
}
