use anyhow::Result;
use ingest_status::{IngestStatus, Refusal};
use model::time::{SECOND_MS, Time};
use model::{ClusterId, Scope};
use tenants::Tenants;

use crate::output::{self, or_dash};

/// Shows one cluster, or every cluster and then the senders that claim none.
pub async fn run(tenants: &Tenants, id: Option<ClusterId>, json: bool) -> Result<()> {
    if let Some(id) = id {
        let status =
            ingest_status::of_cluster(tenants.db(), &Scope::Fleet, &*tenants.cluster(&id).await?)
                .await?;
        return if json { output::json(&status) } else { show(&status) };
    }
    let mut clusters = Vec::new();
    for cluster in tenants.fleet().await?.clusters() {
        clusters.push(ingest_status::of_cluster(tenants.db(), &Scope::Fleet, cluster).await?);
    }
    let refusals = ingest_status::unattributed_refusals(tenants.db()).await?;
    if json {
        return output::json(&serde_json::json!({"clusters": clusters, "refusals": refusals}));
    }
    for status in &clusters {
        show(status)?;
        output::line("")?;
    }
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
        output::line(format!("  told: {}", or_dash(refusal.message.as_ref()).replace('\n', " ")))?;
        output::line(format!("  fix:  {remedy}"))?;
    }
    Ok(())
}

fn to_the_second(time: Time) -> String {
    Time(time.0 - time.0 % SECOND_MS).to_string()
}
