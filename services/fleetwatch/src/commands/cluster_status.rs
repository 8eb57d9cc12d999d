use anyhow::Result;
use axum::http::StatusCode;
use ingest_status::{IngestStatus, Refusal};
use model::time::{SECOND_MS, Time};
use model::{ClusterId, ClusterSpec, Page};

use crate::client::{Client, api_path, has_status};
use crate::output::{self, or_dash};

/// Shows one cluster, or every cluster and then the senders that claim none.
pub async fn run(api: &Client, id: Option<ClusterId>) -> Result<()> {
    let status = |id: ClusterId| api.get(api_path!("/api/clusters/{}/status", id));
    if let Some(id) = id {
        return status(id).show(|status| show(&status)).await;
    }
    let mut clusters = Vec::<IngestStatus>::new();
    for spec in api.get("/api/clusters").read::<Page<ClusterSpec>>().await?.items {
        clusters.push(status(spec.id).read().await?);
    }
    let refusals = match api.get("/api/refusals").read::<Page<Refusal>>().await {
        // They are for staff.
        Err(error) if has_status(&error, StatusCode::FORBIDDEN) => None,
        page => Some(page?.items),
    };
    if api.json {
        return output::json(&serde_json::json!({"clusters": clusters, "refusals": refusals}));
    }
    for status in &clusters {
        show(status)?;
        output::line("")?;
    }
    let Some(refusals) = refusals else { return Ok(()) };
    output::line("senders that claim no registered cluster")?;
    show_refusals(&refusals)
}

fn show(status: &IngestStatus) -> Result<()> {
    output::line(format!(
        "cluster {} of customer {} is {}",
        status.cluster, status.customer, status.state
    ))?;
    let rows = status.accepted.iter().map(|(signal, last)| match last {
        Some(last) => [
            signal.to_string(),
            to_the_second(last.last_at),
            last.address.clone(),
            last.records.to_string(),
        ],
        None => [signal.to_string(), "never".into(), "-".into(), "0".into()],
    });
    output::table(["SIGNAL", "LAST ACCEPTED", "FROM", "RECORDS"], rows)?;
    show_refusals(&status.refusals)
}

fn show_refusals(refusals: &[Refusal]) -> Result<()> {
    if refusals.is_empty() {
        return output::line("nothing was refused in the last week");
    }
    for refusal in refusals {
        let Refusal { reason, signal, requests, records, remedy, .. } = refusal;
        let (address, last) = (or_dash(refusal.address.as_ref()), to_the_second(refusal.last_at));
        let claim =
            refusal.claim.as_ref().map(|claim| format!(", claiming {claim:?}")).unwrap_or_default();
        let records = if *records > 0 { format!(", records: {records}") } else { String::new() };
        output::line(format!(
            "\n{reason}: {signal} from {address}{claim} (requests: {requests}{records}, last: {last})"
        ))?;
        output::line(format!("  reply: {}", or_dash(refusal.message.as_ref()).replace('\n', " ")))?;
        output::line(format!("  fix:   {remedy}"))?;
    }
    Ok(())
}

fn to_the_second(time: Time) -> String {
    Time(time.0 - time.0 % SECOND_MS).to_string()
}
