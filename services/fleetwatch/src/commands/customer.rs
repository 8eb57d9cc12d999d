use anyhow::{Result, ensure};
use model::{Customer, CustomerId, CustomerLimits, CustomerQueryLimits, Signal};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::retention;
use crate::client::{Client, Needs, Target, api_path};
use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    #[command(flatten)]
    Settings(Settings),
    /// Set how long one signal is kept, also what is stored already
    SetRetention(retention::Args),
}

#[derive(clap::Subcommand)]
pub enum Settings {
    /// Give a fault another severity for this customer
    SetSeverity {
        /// The customer's id
        id: CustomerId,
        /// A kind (oom), a kind and code (xid:31) or a rule of `fleetwatch incident rules`
        fault: String,
        /// critical, warning or info [default: back to the rule's own]
        severity: Option<model::Severity>,
    },
    /// Set the availability that its reports are held against
    SetAvailabilityTarget {
        /// The customer's id
        id: CustomerId,
        /// Such as 99.5 [default: none]
        #[arg(value_parser = |text: &str| text.trim_end_matches('%').parse::<f64>())]
        percent: Option<f64>,
    },
    /// List the customers, with their retention in days
    List,
    /// List the limits that are in force; a rate that is not listed has none
    Limits,
    /// Set a limit, which holds over all replicas together
    SetLimit {
        /// The customer's id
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
    SetQueryLimit {
        /// The customer's id
        id: CustomerId,
        /// timeout_seconds, max_samples, max_series, max_bytes or concurrency
        name: String,
        /// A whole number, or `default` for the server's
        #[arg(value_parser = limit_value)]
        value: Value,
    },
}

impl Command {
    pub async fn run(self, target: &Target) -> Result<()> {
        match self {
            Self::SetRetention(args) => args.run(target).await,
            Self::Settings(command) => {
                target.with(Needs::Nothing, async |api| command.call(api).await).await
            }
        }
    }
}

impl Settings {
    async fn call(self, api: &Client) -> Result<()> {
        let patch =
            |id: &CustomerId, patch| api.patch(api_path!("/api/customers/{}", id)).json(patch);
        match self {
            Self::List => api.get("/api/customers").show_all(show).await,
            Self::Limits => api.get("/api/customers").show_all(show_limits).await,
            Self::QueryLimits => api.get("/api/customers").show_all(show_query_limits).await,
            Self::SetLimit { id, name, value } => {
                let change = json!({"limits": {field_of::<CustomerLimits>(&name)?: value}});
                patch(&id, change).show(|customer| show_limits(vec![customer])).await
            }
            Self::SetQueryLimit { id, name, value } => {
                let change =
                    json!({"query_limits": {field_of::<CustomerQueryLimits>(&name)?: value}});
                patch(&id, change).show(|customer| show_query_limits(vec![customer])).await
            }
            Self::SetSeverity { id, fault, severity } => {
                let show = |Customer { severities, .. }| {
                    output::table(
                        ["FAULT", "SEVERITY"],
                        severities.into_iter().map(|(fault, to)| [fault, to.to_string()]),
                    )
                };
                patch(&id, json!({"severities": {fault: severity}})).show(show).await
            }
            Self::SetAvailabilityTarget { id, percent } => {
                // JSON would turn these into null, which removes the target.
                ensure!(
                    percent.is_none_or(f64::is_finite),
                    "an availability target is a percentage, such as 99.5"
                );
                let said = percent.map_or(format!("{id} has no target"), |percent| {
                    format!("{id} has a target of {percent}%")
                });
                patch(&id, json!({"availability_target": percent}))
                    .show(|_: Customer| output::line(said))
                    .await
            }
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

/// Removing a misspelt limit would succeed and change nothing.
fn field_of<Limits: DeserializeOwned>(name: &str) -> Result<String> {
    let name = name.replace('-', "_");
    serde_json::from_value::<Limits>(json!({&name: 1}))?;
    Ok(name)
}

fn show_query_limits(customers: Vec<Customer>) -> Result<()> {
    fn cell(limit: Option<impl ToString>) -> String {
        limit.map_or("default".to_owned(), |limit| limit.to_string())
    }
    let rows = customers.into_iter().map(|Customer { id, query_limits: it, .. }| {
        [
            id.to_string(),
            cell(it.timeout_seconds),
            cell(it.max_samples),
            cell(it.max_series),
            cell(it.max_bytes),
            cell(it.concurrency),
        ]
    });
    output::table(
        ["CUSTOMER", "TIMEOUT_SECONDS", "MAX_SAMPLES", "MAX_SERIES", "MAX_BYTES", "CONCURRENCY"],
        rows,
    )
}

fn show_limits(customers: Vec<Customer>) -> Result<()> {
    let mut rows = Vec::new();
    for customer in customers {
        for (name, value) in serde_json::from_value::<Map<String, Value>>(json!(customer.limits))? {
            rows.push([customer.id.to_string(), name, value.to_string()]);
        }
    }
    output::table(["CUSTOMER", "LIMIT", "VALUE"], rows)
}

pub fn show(customers: Vec<Customer>) -> Result<()> {
    let rows = customers.into_iter().map(|customer| {
        let [metrics, logs, events, traces] =
            Signal::ALL.map(|signal| customer.retention.days(signal).to_string());
        [customer.id.to_string(), metrics, logs, events, traces]
    });
    output::table(["CUSTOMER", "METRICS", "LOGS", "EVENTS", "TRACES"], rows)
}
