//! The report as one HTML page, with no script and nothing to fetch.

use askama::Template;
use model::time::Time;

use crate::figures::{Durations, Figures, Usage};
use crate::report::{Allocation, IncidentLine, Report};

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    report: &'a Report,
    headline: Vec<String>,
    sections: Vec<Section>,
}

struct Section {
    title: &'static str,
    note: &'static str,
    header: Vec<&'static str>,
    rows: Vec<Vec<String>>,
}

impl Report {
    /// Its availability, in sentences.
    pub fn headline(&self) -> Vec<String> {
        let (total, unknown_costs) =
            (&self.total, self.total.incidents_of_unknown_cost_by_blame.values().sum::<usize>());
        let mut sentences = vec![format!("Availability: {}.", percent(total.availability))];
        if total.unknown_share > Some(0.0) {
            let (hours, worst) = (total.gpu_hours.unknown, percent(total.availability_at_worst));
            sentences.push(format!("It leaves out {hours:.2} GPU-hours that are unknown. If they were all lost, it is {worst}."));
        }
        if unknown_costs > 0 {
            sentences.push(format!(
                "It leaves out the incidents on nodes whose GPUs nothing reports: {unknown_costs}."
            ));
        }
        if let Some(target) = &self.target {
            let spent = target
                .spent
                .map(|spent| format!(", of which {:.1}% is spent", spent * 100.0))
                .unwrap_or_default();
            let (share, allowed) =
                (workloads::rounded(target.availability * 100.0, 6), target.allowed_gpu_hours);
            sentences.push(format!(
                "The target of {share}% allows {allowed:.2} lost GPU-hours so far{spent}."
            ));
        }
        sentences
    }

    pub fn to_html(&self) -> String {
        let total = &self.total;
        let hours = |first| {
            [
                first,
                "Availability",
                "Available",
                "Unavailable",
                "Unknown",
                "Maintenance",
                "Allocated",
                "Allocated but idle",
            ]
        };
        let clusters = self.clusters.iter().map(|(name, figures)| (name.as_str(), figures));
        let blames = total
            .incidents_by_blame
            .keys()
            .chain(total.lost_gpu_hours_by_blame.keys())
            .chain(total.incidents_of_unknown_cost_by_blame.keys());
        let allocations = |first| [first, "Cluster", "Allocated", "Allocated but idle"];
        let sections = vec![
            section(
                "GPU-hours",
                "Availability leaves out announced maintenance, and unknown time, in which a GPU neither reported nor was blocked by an incident.",
                hours("Cluster"),
                clusters.chain([("All clusters", total)]).map(hours_row),
            ),
            section(
                "Incidents",
                "Lost GPU-hours are those for which an incident kept a GPU from work.",
                ["Blame", "Incidents", "Lost GPU-hours"],
                std::collections::BTreeSet::from_iter(blames)
                    .into_iter()
                    .map(|blame| blame_row(blame, total)),
            ),
            section(
                "Response",
                "From the start of the fault. A fault that came back was repaired more than once.",
                ["Time to", "Count", "Median", "Mean"],
                [
                    times_row("acknowledge", &total.time_to_acknowledge),
                    times_row("repair", &total.time_to_repair),
                ],
            ),
            section(
                "The incidents behind the lost hours",
                "A GPU that was seen working is not counted as lost.",
                ["Incident", "Cluster", "When", "Blame", "Correction", "Lost GPU-hours"],
                self.incidents.iter().map(incident_row),
            ),
            section(
                "Announced maintenance",
                "GPU time that was not available in it counts for neither side.",
                ["Reason", "Cluster", "Nodes", "Announced", "From", "To"],
                self.maintenance.iter().map(|one| {
                    let nodes =
                        if one.nodes.is_empty() { "all".to_owned() } else { one.nodes.join(", ") };
                    [
                        one.reason.clone(),
                        one.cluster.to_string(),
                        nodes,
                        minute(one.announced_at),
                        minute(one.starts_at),
                        minute(one.ends_at),
                    ]
                }),
            ),
            section(
                "Stalls and slowdowns",
                "A stall costs all of a job's GPUs, so these hours overlap those above.",
                ["Job", "Cluster", "Began", "State", "Verdict", "First node", "Lost GPU-hours"],
                self.stalls.iter().map(|stall| {
                    [
                        stall.job.clone(),
                        stall.cluster.to_string(),
                        minute(stall.began_at),
                        stall.state.to_string(),
                        stall.verdict.to_string().replace('_', " "),
                        stall.node.clone().unwrap_or_else(|| "-".to_owned()),
                        format!("{:.1}", stall.lost_gpu_hours),
                    ]
                }),
            ),
            section(
                "GPU-hours by namespace",
                "Idle is under 5% utilisation.",
                allocations("Namespace"),
                self.namespaces.iter().map(allocation_row),
            ),
            section(
                "The most idle jobs",
                "Up to 20.",
                allocations("Job"),
                self.jobs
                    .iter()
                    .filter(|job| job.idle_gpu_hours > 0.0)
                    .take(20)
                    .map(allocation_row),
            ),
            section(
                "Telemetry",
                "What was accepted, over all clusters.",
                ["Figure", "Amount"],
                total
                    .usage
                    .into_iter()
                    .flat_map(Usage::rows)
                    .map(|(name, count)| [name.replace('_', " "), count.to_string()]),
            ),
            section(
                "GPU-hours by day",
                "Over all clusters.",
                hours("Day"),
                self.days.iter().map(|(date, figures)| hours_row((date, figures))),
            ),
        ];
        Page { report: self, headline: self.headline(), sections }.to_string()
    }
}

/// Rounded down, as the console does.
fn percent(share: Option<f64>) -> String {
    share.map_or_else(
        || "unknown".to_owned(),
        |share| format!("{:.3}%", ((share * 1e6).round() / 10.0).floor() / 1e3),
    )
}

fn minute(time: Time) -> String {
    time.to_string().chars().take(16).collect::<String>().replace('T', " ")
}

fn hours_row((name, figures): (&str, &Figures)) -> [String; 8] {
    let hours = &figures.gpu_hours;
    let hours = [
        hours.available,
        hours.unavailable,
        hours.unknown,
        hours.maintenance,
        hours.allocated,
        hours.allocated_idle,
    ];
    let [available, unavailable, unknown, maintenance, allocated, idle] =
        hours.map(|hours| format!("{hours:.2}"));
    [
        name.to_owned(),
        percent(figures.availability),
        available,
        unavailable,
        unknown,
        maintenance,
        allocated,
        idle,
    ]
}

fn blame_row(blame: &String, total: &Figures) -> [String; 3] {
    let lost = match (
        total.lost_gpu_hours_by_blame.get(blame),
        total.incidents_of_unknown_cost_by_blame.contains_key(blame),
    ) {
        (None, true) => "unknown".to_owned(),
        (Some(hours), true) => format!("at least {hours:.2}"),
        (hours, false) => format!("{:.2}", hours.unwrap_or(&0.0)),
    };
    [blame.clone(), total.incidents_by_blame.get(blame).unwrap_or(&0).to_string(), lost]
}

fn incident_row(line: &IncidentLine) -> [String; 6] {
    let episodes = line.episodes.iter().map(|one| {
        let (cordoned, end) = (
            if one.cordoned { "cordoned " } else { "" },
            one.ended_at.map_or("now".to_owned(), minute),
        );
        format!("{cordoned}{} to {end}", minute(one.began_at))
    });
    [
        format!("{}. {}", line.id, line.summary),
        line.cluster.to_string(),
        Vec::from_iter(episodes).join("; "),
        line.blame.clone(),
        line.correction.as_ref().map_or("-".to_owned(), faults::Correction::describe),
        line.lost_gpu_hours.map_or("unknown".to_owned(), |hours| format!("{hours:.2}")),
    ]
}

fn allocation_row(line: &Allocation) -> [String; 4] {
    [
        line.name.clone(),
        line.cluster.to_string(),
        format!("{:.2}", line.allocated_gpu_hours),
        format!("{:.2}", line.idle_gpu_hours),
    ]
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
