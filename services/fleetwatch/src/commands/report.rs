use anyhow::Result;
use model::CustomerId;
use reports::{Day, Month, Report};
use serde_json::json;

use crate::client::{Client, api_path};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The customer's id
    customer: CustomerId,
    /// Such as 2026-01, in UTC [default: this month]
    #[arg(long)]
    month: Option<Month>,
    /// The first day of any other period, such as 2026-01-05
    #[arg(long, value_name = "DATE")]
    from: Option<Day>,
    /// Its last day [default: today]
    #[arg(long, value_name = "DATE")]
    to: Option<Day>,
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// The totals, and the incidents behind them
    Text,
    Json,
    Csv,
    /// A page to print
    Html,
}

impl Args {
    pub async fn run(self, api: &Client) -> Result<()> {
        let [from, to] = [self.from, self.to].map(|day| day.map(|day| day.to_string()));
        let period =
            json!({"month": self.month.map(|month| month.to_string()), "from": from, "to": to});
        let call = api.get(api_path!("/api/customers/{}/report", self.customer)).query(period);
        let format = match self.format {
            Format::Text => return call.show(show).await,
            Format::Json => return call.show_json().await,
            Format::Csv => "csv",
            Format::Html => "html",
        };
        output::line(
            String::from_utf8_lossy(&call.query(json!({"format": format})).send().await?.body)
                .trim_end(),
        )
    }
}

fn show(report: Report) -> Result<()> {
    let mark = if report.simulated { ", with simulated clusters" } else { "" };
    output::line(format!(
        "{}, {}{mark}. {}\n{}\n",
        report.customer,
        report.period(),
        report.counted(),
        report.headline().join(" ")
    ))?;
    let rows = report.total.rows().into_iter();
    let rows =
        rows.map(|(figure, of, value)| [figure.to_owned(), of.to_owned(), value.to_string()]);
    output::table(["FIGURE", "OF", "VALUE"], rows)?;
    let rows = report.incidents.iter().map(|line| {
        let lost = line.lost_gpu_hours.map_or("unknown".to_owned(), |hours| hours.to_string());
        let correction =
            output::or_dash(line.correction.as_ref().map(faults::Correction::describe));
        [
            line.id.to_string(),
            line.cluster.to_string(),
            line.blame.clone(),
            lost,
            line.summary.clone(),
            correction,
        ]
    });
    output::line("")?;
    output::table(["INCIDENT", "CLUSTER", "BLAME", "LOST GPU-HOURS", "SUMMARY", "CORRECTION"], rows)
}
