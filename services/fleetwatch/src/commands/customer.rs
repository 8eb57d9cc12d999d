use anyhow::Result;
use model::{Customer, CustomerId, Signal};
use serde_json::{Map, Value};

use super::{actor, query_limits, retention};
use crate::output;
use crate::stores::StoreArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    stores: StoreArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Give a fault another severity for this customer
    SetSeverity {
        id: CustomerId,
        /// A kind (oom), a kind and code (xid:31) or a rule of `fleetwatch incident rules`
        fault: String,
        /// critical, warning or info [default: back to the rule's own]
        severity: Option<model::Severity>,
    },
    /// Set the availability that its reports are held against
    SetAvailabilityTarget {
        id: CustomerId,
        /// Such as 99.5 [default: none]
        #[arg(value_parser = |text: &str| text.trim_end_matches('%').parse::<f64>())]
        percent: Option<f64>,
    },
    /// List the customers, with their retention in days
    List,
    /// Set how long one signal is kept, also what is stored already
    SetRetention(Box<retention::Args>),
    /// List the limits that are in force; a rate that is not listed has none
    Limits,
    /// Set a limit, which holds over all replicas together
    SetLimit {
        id: CustomerId,
        /// samples_per_second, log_bytes_per_second, spans_per_second, queries_per_minute, active_series,
        /// kernel_lines_per_second or health_samples_per_second
        name: String,
        /// A whole number, or `default`
        #[arg(value_parser = limit_value)]
        value: Value,
    },
    /// List what each customer's queries may take
    QueryLimits,
    /// Give one customer's queries a limit other than the server's
    SetQueryLimit(query_limits::Args),
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let tenants = self.stores.existing_tenants().await?;
        match self.command {
            Command::List => show(tenants.fleet().await?.customers()),
            Command::Limits => show_limits(tenants.fleet().await?.customers()),
            Command::SetLimit { id, name, value } => {
                let edit =
                    |customer: &mut Customer| set_limit(customer, &name.replace('-', "_"), value);
                show_limits([&tenants.update_customer(&actor(), &id, edit).await?])
            }
            Command::SetSeverity { id, fault, severity } => {
                let edit = |customer: &mut Customer| {
                    customer.severities.remove(&fault);
                    customer.severities.extend(severity.map(|severity| (fault, severity)));
                    Ok(())
                };
                let severities = tenants.update_customer(&actor(), &id, edit).await?.severities;
                output::table(
                    ["FAULT", "SEVERITY"],
                    severities.into_iter().map(|(fault, to)| [fault, to.to_string()]),
                )
            }
            Command::SetAvailabilityTarget { id, percent } => {
                let edit = |customer: &mut Customer| {
                    customer.availability_target = percent;
                    Ok(())
                };
                tenants.update_customer(&actor(), &id, edit).await?;
                output::line(percent.map_or(format!("{id} has no target"), |percent| {
                    format!("{id} has a target of {percent}%")
                }))
            }
            Command::QueryLimits => query_limits::show(tenants.fleet().await?.customers()),
            Command::SetQueryLimit(args) => args.run(&tenants).await,
            Command::SetRetention(args) => show([&args.run(&tenants).await?]),
        }
    }
}

fn limit_value(text: &str) -> Result<Value, &'static str> {
    match text.parse::<u64>() {
        Ok(value @ 1..) => Ok(value.into()),
        _ if text == "default" => Ok(Value::Null),
        _ => Err("use a whole number above 0, or `default`"),
    }
}

fn limits_of(customer: &Customer) -> serde_json::Result<Map<String, Value>> {
    serde_json::from_value(serde_json::to_value(customer.limits)?)
}

fn set_limit(customer: &mut Customer, name: &str, value: Value) -> db::Result<()> {
    let read = |limits: Map<_, _>| {
        serde_json::from_value(limits.into()).map_err(|error| db::Error::Invalid(error.to_string()))
    };
    let mut limits = limits_of(customer)?;
    if value.is_null() {
        // Removing a misspelt name would succeed and change nothing.
        read(Map::from_iter([(name.into(), 1.into())]))?;
        limits.remove(name);
    } else {
        limits.insert(name.into(), value);
    }
    customer.limits = read(limits)?;
    Ok(())
}

fn show_limits<'a>(customers: impl IntoIterator<Item = &'a Customer>) -> Result<()> {
    let mut rows = Vec::new();
    for customer in customers {
        for (name, value) in limits_of(customer)? {
            rows.push([customer.id.to_string(), name, value.to_string()]);
        }
    }
    output::table(["CUSTOMER", "LIMIT", "VALUE"], rows)
}

fn show<'a>(customers: impl IntoIterator<Item = &'a Customer>) -> Result<()> {
    let rows = customers.into_iter().map(|customer| {
        let [metrics, logs, events, traces] =
            Signal::ALL.map(|signal| customer.retention.days(signal).to_string());
        [customer.id.to_string(), metrics, logs, events, traces]
    });
    output::table(["CUSTOMER", "METRICS", "LOGS", "EVENTS", "TRACES"], rows)
}
