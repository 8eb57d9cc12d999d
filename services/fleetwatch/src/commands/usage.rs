use anyhow::Result;
use model::CustomerId;
use quotas::usage::Counts;
use serde::{Deserialize, Serialize};

use crate::client::Client;

#[derive(Deserialize)]
struct Day {
    customer: String,
    day: String,
    #[serde(flatten)]
    counts: Counts,
}

#[derive(clap::Args, Serialize)]
pub struct Args {
    /// Only this customer
    #[arg(long)]
    customer: Option<CustomerId>,
    /// The first day, in UTC [default: 29 days before the last]
    #[arg(long, value_name = "DATE")]
    start: Option<String>,
    /// The last day [default: today]
    #[arg(long, value_name = "DATE")]
    end: Option<String>,
}

impl Args {
    pub async fn run(self, api: &Client) -> Result<()> {
        let header = [
            "CUSTOMER",
            "DAY",
            "SAMPLES",
            "LOG_RECORDS",
            "LOG_BYTES",
            "EVENTS",
            "SPANS",
            "KERNEL_LINES",
            "QUERIES",
            "THROTTLED",
            "PEAK_SERIES",
        ];
        let row = |used: Day| {
            std::array::from_fn(|column| match column {
                0 => used.customer.clone(),
                1 => used.day.clone(),
                _ => used.counts.values()[column - 2].to_string(),
            })
        };
        api.get("/api/usage").query(self).table(header, row).await
    }
}
