//! The report as one HTML page, with no script and nothing to fetch.

use askama::Template;

use crate::report::{Durations, Figures, Report, Usage};

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    report: &'a Report,
    sections: Vec<Section>,
}

struct Section {
    title: &'static str,
    note: &'static str,
    header: Vec<&'static str>,
    rows: Vec<Vec<String>>,
}

impl Report {
    pub fn to_html(&self) -> String {
        let total = &self.total;
        let mut sections = Vec::new();
        let hours = |first| {
            [
                first,
                "Availability",
                "Available",
                "Unavailable",
                "Unknown",
                "Allocated",
                "Allocated but idle",
            ]
        };
        let clusters = self.clusters.iter().map(|(name, figures)| (name.as_str(), figures));
        let clusters = clusters.chain([("All clusters", total)]);
        sections.push(section(
            "GPU-hours",
            "Availability leaves out unknown time, in which a GPU neither reported nor was blocked by an incident.",
            hours("Cluster"),
            clusters.map(hours_row),
        ));
        let blames = total.incidents_by_blame.keys().chain(total.lost_gpu_hours_by_blame.keys());
        sections.push(section(
            "Incidents",
            "Lost GPU-hours are those for which an incident kept a GPU from work.",
            ["Blame", "Incidents", "Lost GPU-hours"],
            blames.collect::<std::collections::BTreeSet<_>>().into_iter().map(|blame| {
                let lost = total.lost_gpu_hours_by_blame.get(blame).unwrap_or(&0.0);
                [
                    blame.clone(),
                    total.incidents_by_blame.get(blame).unwrap_or(&0).to_string(),
                    format!("{lost:.1}"),
                ]
            }),
        ));
        sections.push(section(
            "Response",
            "From the start of the fault.",
            ["Time to", "Incidents", "Median", "Mean"],
            [
                times_row("acknowledge", &total.time_to_acknowledge),
                times_row("repair", &total.time_to_repair),
            ],
        ));
        sections.push(section(
            "Stalled jobs",
            "A stall costs all of a job's GPUs, so these hours overlap those above.",
            ["Job", "Cluster", "Began", "Verdict", "First node", "Lost GPU-hours"],
            self.stalls.iter().map(|stall| {
                [
                    stall.job.clone(),
                    stall.cluster.to_string(),
                    stall
                        .began_at
                        .to_string()
                        .chars()
                        .take(16)
                        .collect::<String>()
                        .replace('T', " "),
                    stall.verdict.to_string().replace('_', " "),
                    stall.node.clone().unwrap_or_else(|| "-".to_owned()),
                    format!("{:.1}", stall.lost_gpu_hours),
                ]
            }),
        ));
        sections.push(section(
            "Telemetry",
            "What was accepted, over all clusters.",
            ["Figure", "Amount"],
            total
                .usage
                .into_iter()
                .flat_map(Usage::rows)
                .map(|(name, count)| [name.replace('_', " "), count.to_string()]),
        ));
        let days = self.days.iter().map(|(date, figures)| hours_row((date, figures)));
        sections.push(section("GPU-hours by day", "Over all clusters.", hours("Day"), days));
        Page { report: self, sections }.to_string()
    }
}

fn hours_row((name, figures): (&str, &Figures)) -> [String; 7] {
    let hours = &figures.gpu_hours;
    let hours =
        [hours.available, hours.unavailable, hours.unknown, hours.allocated, hours.allocated_idle];
    let [available, unavailable, unknown, allocated, idle] =
        hours.map(|hours| format!("{hours:.1}"));
    let share = figures
        .availability
        .map_or_else(|| "unknown".to_owned(), |share| format!("{:.3}%", share * 100.0));
    [name.to_owned(), share, available, unavailable, unknown, allocated, idle]
}

fn times_row(name: &str, times: &Durations) -> [String; 4] {
    let show = |seconds: Option<f64>| match seconds {
        None => "-".to_owned(),
        Some(seconds) if seconds < 7200.0 => format!("{:.1} min", seconds / 60.0),
        Some(seconds) => format!("{:.1} h", seconds / 3600.0),
    };
    [
        name.to_owned(),
        times.incidents.to_string(),
        show(times.median_seconds),
        show(times.mean_seconds),
    ]
}

fn section<const N: usize>(
    title: &'static str,
    note: &'static str,
    header: [&'static str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Section {
    Section { title, note, header: header.into(), rows: rows.into_iter().map(Vec::from).collect() }
}
