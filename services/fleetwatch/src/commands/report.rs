use anyhow::Result;
use job_analysis::JobAnalyzer;
use model::{CustomerId, Scope};
use reports::{Day, Month, Period};

use crate::output;
use crate::stores::TelemetryArgs;

#[derive(clap::Args)]
pub struct Args {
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
    #[command(flatten)]
    telemetry: TelemetryArgs,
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
    pub async fn run(self) -> Result<()> {
        let period = Period::new(self.month, self.from, self.to, model::time::now_ms())
            .map_err(anyhow::Error::msg)?;
        let tenants = self.telemetry.stores.existing_tenants().await?;
        let gather = async |store| {
            let analyzer =
                JobAnalyzer::new(tenants, query::Querier::new(store, Default::default()));
            Ok(analyzer.report(&Scope::Fleet, &self.customer, period).await?)
        };
        let report = self.telemetry.with_store(gather).await?;
        match self.format {
            Format::Json => output::json(&report),
            Format::Csv => output::line(String::from_utf8(report.to_csv()?)?.trim_end()),
            Format::Html => output::line(report.to_html().trim_end()),
            Format::Text => {
                let mark = if report.simulated { ", with simulated clusters" } else { "" };
                output::line(format!(
                    "{}, {}{mark}. {}\n{}\n",
                    report.customer,
                    report.period(),
                    report.counted(),
                    report.headline().join(" ")
                ))?;
                let rows = report.total.rows().into_iter();
                let rows = rows.map(|(figure, of, value)| {
                    [figure.to_owned(), of.to_owned(), value.to_string()]
                });
                output::table(["FIGURE", "OF", "VALUE"], rows)?;
                let rows = report.incidents.iter().map(|line| {
                    let lost =
                        line.lost_gpu_hours.map_or("unknown".to_owned(), |hours| hours.to_string());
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
                output::table(
                    ["INCIDENT", "CLUSTER", "BLAME", "LOST GPU-HOURS", "SUMMARY", "CORRECTION"],
                    rows,
                )
            }
        }
    }
}
