//! The report as one figure a row, which a spreadsheet can pivot.

use crate::report::Report;

impl Report {
    pub fn to_csv(&self) -> Result<Vec<u8>, csv::Error> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(["customer", "cluster", "period", "figure", "of", "value"])?;
        let (customer, month) = (as_text(self.customer.as_str()), self.period());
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
        let mut write = |cluster: &str, period: &str, figure: &str, of: &str, value: String| {
            writer.write_record([
                &customer,
                &as_text(cluster),
                period,
                figure,
                &as_text(of),
                &value,
            ])
        };
        if let Some(target) = &self.target {
            write("", &month, "target", "availability", target.availability.to_string())?;
            write("", &month, "target", "allowed_gpu_hours", target.allowed_gpu_hours.to_string())?;
            target
                .spent
                .map(|spent| write("", &month, "target", "spent", spent.to_string()))
                .transpose()?;
        }
        for line in &self.incidents {
            let lost = line.lost_gpu_hours.map_or("unknown".to_owned(), |hours| hours.to_string());
            let correction =
                line.correction.as_ref().map(|it| format!(" Corrected: {}", it.describe()));
            let of =
                format!("incident {}: {}{}", line.id, line.summary, correction.unwrap_or_default());
            write(
                line.cluster.as_str(),
                &month,
                &format!("incident_{}_gpu_hours", line.blame),
                &of,
                lost,
            )?;
        }
        for (kind, lines) in [("namespace", &self.namespaces), ("job", &self.jobs)] {
            for line in lines {
                for (figure, hours) in
                    [("allocated", line.allocated_gpu_hours), ("idle", line.idle_gpu_hours)]
                {
                    write(
                        line.cluster.as_str(),
                        &month,
                        &format!("{kind}_{figure}_gpu_hours"),
                        &line.name,
                        hours.to_string(),
                    )?;
                }
            }
        }
        for stall in &self.stalls {
            let (began, figure) =
                (stall.began_at.to_string(), format!("stall_{}_gpu_hours", stall.verdict));
            write(
                stall.cluster.as_str(),
                &began,
                &figure,
                &stall.job,
                stall.lost_gpu_hours.to_string(),
            )?;
        }
        Ok(writer.into_inner().map_err(|error| error.into_error())?)
    }
}

/// A spreadsheet runs `=…` as a formula, and reads `007` as a number and `1-2` as a date. An apostrophe stops it.
fn as_text(cell: &str) -> String {
    let is_safe = cell.chars().next().is_none_or(char::is_alphabetic);
    if is_safe { cell.to_owned() } else { format!("'{cell}") }
}
