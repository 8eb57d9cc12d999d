//! What a file may cost. One that a customer manages may cost far less, since the rules of all share a process.

use model::time::SECOND_MS;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub file_bytes: usize,
    pub(crate) rules: usize,
    /// Of its rules, with aliases written out and group labels copied to each.
    pub(crate) expanded_bytes: usize,
    /// For all of its regular expressions.
    pub(crate) expression_bytes: usize,
    pub(crate) least_interval_ms: i64,
    /// From one rule in one cluster.
    pub(crate) alerts: usize,
    pub(crate) recorded_series: usize,
    /// Of an alert's labels and annotations, or a recorded series' labels.
    pub(crate) item_bytes: usize,
}

impl Limits {
    pub const STAFF: Self = Self {
        file_bytes: usize::MAX,
        rules: 5_000,
        expanded_bytes: usize::MAX,
        expression_bytes: 256 << 20,
        least_interval_ms: SECOND_MS,
        alerts: 5_000,
        recorded_series: 200_000,
        item_bytes: usize::MAX,
    };

    pub const SELF_SERVICE: Self = Self {
        file_bytes: 256 << 10,
        rules: 250,
        expanded_bytes: 512 << 10,
        expression_bytes: 16 << 20,
        least_interval_ms: 10 * SECOND_MS,
        alerts: 50,
        recorded_series: 1_000,
        item_bytes: 4 << 10,
    };

    pub(crate) fn of(self_service: bool) -> Self {
        if self_service { Self::SELF_SERVICE } else { Self::STAFF }
    }

    pub(crate) fn check_item(&self, what: &str, bytes: usize) -> Result<(), String> {
        match self.item_bytes {
            limit if bytes > limit => {
                Err(format!("{what} take {bytes} bytes, and {limit} is the limit: shorten them"))
            }
            _ => Ok(()),
        }
    }
}
