//! The report as one figure a row, which a spreadsheet can pivot.

use crate::report::Report;

impl Report {
    pub fn to_csv(&self) -> Result<Vec<u8>, csv::Error> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(["customer", "cluster", "period", "figure", "of", "value"])?;
        let (customer, month) = (as_text(self.customer.as_str()), self.month.to_string());
        let groups = std::iter::once(("", &month, &self.total))
            .chain(self.clusters.iter().map(|(cluster, figures)| (&**cluster, &month, figures)))
            .chain(self.days.iter().map(|(date, figures)| ("", date, figures)));
        for (cluster, period, figures) in groups {
            for (figure, of, value) in figures.rows() {
                writer.write_record([
                    &customer,
                    &as_text(cluster),
                    period,
                    figure,
                    of,
                    &value.to_string(),
                ])?;
            }
        }
        for stall in &self.stalls {
            writer.write_record([
                &customer,
                &as_text(stall.cluster.as_str()),
                &stall.began_at.to_string(),
                &format!("stall_{}_gpu_hours", stall.verdict),
                &as_text(&stall.job),
                &stall.lost_gpu_hours.to_string(),
            ])?;
        }
        Ok(writer.into_inner().map_err(|error| error.into_error())?)
    }
}

/// A spreadsheet runs `=…` as a formula, and reads `007` as a number and `1-2` as a date. An apostrophe stops it.
fn as_text(cell: &str) -> String {
    let is_safe = cell.chars().next().is_none_or(char::is_alphabetic);
    if is_safe { cell.to_owned() } else { format!("'{cell}") }
}
