use std::num::{NonZeroU16, NonZeroUsize};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// What one customer's queries may take. Where a limit is absent, the server's holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CustomerQueryLimits {
    #[schema(value_type = Option<u16>, minimum = 1)]
    pub timeout_seconds: Option<NonZeroU16>,
    #[schema(value_type = Option<u64>, minimum = 1)]
    pub max_samples: Option<NonZeroUsize>,
    #[schema(value_type = Option<u64>, minimum = 1)]
    pub max_series: Option<NonZeroUsize>,
    #[schema(value_type = Option<u64>, minimum = 1)]
    pub max_bytes: Option<NonZeroUsize>,
    /// The queries that run at once in each API process.
    #[schema(value_type = Option<u16>, minimum = 1)]
    pub concurrency: Option<NonZeroU16>,
}
