//! `customer set-query-limit`.

use anyhow::{Context, Result};
use model::{Customer, CustomerId, CustomerQueryLimits};
use tenants::Tenants;

use super::actor;
use crate::output;

type Setter = Box<dyn Fn(&mut CustomerQueryLimits) + Send>;

#[derive(clap::Args)]
pub struct Args {
    id: CustomerId,
    name: Name,
    /// A number above zero, or `default` for the server's
    value: String,
}

#[derive(Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
enum Name {
    TimeoutSeconds,
    MaxSamples,
    MaxSeries,
    MaxBytes,
    Concurrency,
}

impl Args {
    pub async fn run(self, tenants: &Tenants) -> Result<()> {
        // Read before the change begins, so that a bad value is an error of its own.
        let change: Box<dyn Fn(&mut CustomerQueryLimits) + Send> = match self.name {
            Name::TimeoutSeconds => self.setter(|limits| &mut limits.timeout_seconds)?,
            Name::MaxSamples => self.setter(|limits| &mut limits.max_samples)?,
            Name::MaxSeries => self.setter(|limits| &mut limits.max_series)?,
            Name::MaxBytes => self.setter(|limits| &mut limits.max_bytes)?,
            Name::Concurrency => self.setter(|limits| &mut limits.concurrency)?,
        };
        let edit = move |customer: &mut Customer| {
            change(&mut customer.query_limits);
            Ok(())
        };
        show([&tenants.update_customer(&actor(), &self.id, edit).await?])
    }

    fn setter<T>(&self, field: fn(&mut CustomerQueryLimits) -> &mut Option<T>) -> Result<Setter>
    where
        T: std::str::FromStr<Err = std::num::ParseIntError> + Copy + Send + 'static,
    {
        let text = &self.value;
        let value = (text != "default").then(|| text.parse()).transpose();
        let value = value.with_context(|| format!("{text:?} is not a limit or `default`"))?;
        Ok(Box::new(move |limits| *field(limits) = value))
    }
}

pub fn show<'a>(customers: impl IntoIterator<Item = &'a Customer>) -> Result<()> {
    fn cell(limit: Option<impl ToString>) -> String {
        limit.map_or("default".to_owned(), |limit| limit.to_string())
    }
    let rows = customers.into_iter().map(|Customer { id, query_limits: limits, .. }| {
        [
            id.to_string(),
            cell(limits.timeout_seconds),
            cell(limits.max_samples),
            cell(limits.max_series),
            cell(limits.max_bytes),
            cell(limits.concurrency),
        ]
    });
    let head =
        ["CUSTOMER", "TIMEOUT_SECONDS", "MAX_SAMPLES", "MAX_SERIES", "MAX_BYTES", "CONCURRENCY"];
    output::table(head, rows)
}
