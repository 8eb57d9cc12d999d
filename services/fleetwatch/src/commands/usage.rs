use anyhow::{Result, ensure};
use model::time::now_ms;
use model::{CustomerId, Page, Scope};
use quotas::usage;

use crate::output;
use crate::stores::StoreArgs;

#[derive(clap::Args)]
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
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    stores: StoreArgs,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let days = usage::days(self.start.as_deref(), self.end.as_deref(), now_ms())?;
        let tenants = self.stores.existing_tenants().await?;
        if let Some(id) = &self.customer {
            ensure!(tenants.fleet().await?.customer(id).is_some(), "customer {id} does not exist");
        }
        let used = quotas::usage::list(
            tenants.db(),
            &self.customer.map_or(Scope::Fleet, Scope::Customer),
            days,
        )
        .await?;
        if self.json {
            return output::json(&used.into_iter().collect::<Page<_>>());
        }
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
        let rows = used.iter().map(|row| {
            std::array::from_fn(|column| match column {
                0 => row.customer.to_string(),
                1 => usage::date(row.day),
                _ => row.counts.values()[column - 2].to_string(),
            })
        });
        output::table(header, rows)
    }
}
