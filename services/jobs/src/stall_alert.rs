//! The alert that a stall raises.

use job_analysis::stalls::StallRecord;
use model::{Alert, AlertState, CLUSTER_LABEL, CUSTOMER_LABEL, Labels};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use workloads::{JobName, JobState};

const PATH_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub fn alert(StallRecord { id, customer, cluster, ended_at, stall }: &StallRecord) -> Alert {
    let JobName { namespace, name, .. } = &stall.job;
    let labels = Labels::new([
        ("alertname", "JobStalled"),
        ("severity", "warning"),
        (CUSTOMER_LABEL, customer.as_str()),
        (CLUSTER_LABEL, cluster.as_str()),
        ("namespace", namespace),
        ("job_name", name),
        ("verdict", &stall.verdict.to_string()),
        ("node", stall.node.as_deref().unwrap_or_default()),
    ]);
    let next_step = match &stall.node {
        Some(node) => format!("Restart the job away from {node}."),
        None => "Look at the job's own logs.".to_owned(),
    };
    let what = if stall.state == JobState::Slowed { "is running slowly" } else { "has stalled" };
    let annotations = [
        ("summary", format!("{} {what} on {} GPUs", stall.job, stall.gpus)),
        ("description", stall.summary.clone()),
        ("next_step", next_step),
    ];
    let [namespace, name] = [namespace, name].map(|part| utf8_percent_encode(part, PATH_SEGMENT));
    Alert {
        key: format!("stall/{id}"),
        state: if ended_at.is_some() { AlertState::Resolved } else { AlertState::Firing },
        labels,
        annotations: annotations.into_iter().map(|(name, text)| (name.to_owned(), text)).collect(),
        starts_at: stall.began_at.unwrap_or(stall.time),
        ends_at: *ended_at,
        urgent: false,
        page: 1,
        incident: None,
        path: format!("/jobs/{cluster}/{namespace}/{name}"),
        staff_only: false,
        self_service: false,
        members: Vec::new(),
    }
}
