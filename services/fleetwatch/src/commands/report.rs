use anyhow::Result;
use job_analysis::JobAnalyzer;
use model::{CustomerId, Scope};
use reports::Month;

use crate::output;
use crate::stores::TelemetryArgs;

#[derive(clap::Args)]
pub struct Args {
    customer: CustomerId,
    /// Such as 2026-01, in UTC [default: this month]
    #[arg(long)]
    month: Option<Month>,
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    telemetry: TelemetryArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// The month's totals
    Text,
    Json,
    Csv,
    /// A page to print
    Html,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let tenants = self.telemetry.stores.existing_tenants().await?;
        let gather = async |store| {
            let analyzer =
                JobAnalyzer::new(tenants, query::Querier::new(store, Default::default()));
            Ok(analyzer.report(&Scope::Fleet, &self.customer, self.month).await?)
        };
        let report = self.telemetry.with_store(gather).await?;
        match self.format {
            Format::Json => output::json(&report),
            Format::Csv => output::line(String::from_utf8(report.to_csv()?)?.trim_end()),
            Format::Html => output::line(report.to_html().trim_end()),
            Format::Text => {
                let mark = if report.simulated { ", with simulated clusters" } else { "" };
                output::line(format!(
                    "{}, {}, up to {}{mark}\n",
                    report.customer, report.month, report.until
                ))?;
                let rows = report.total.rows().into_iter();
                let rows = rows.map(|(figure, of, value)| {
                    [figure.to_owned(), of.to_owned(), value.to_string()]
                });
                output::table(["FIGURE", "OF", "VALUE"], rows)
            }
        }
    }
}
