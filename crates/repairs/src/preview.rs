//! What the controller would have done with a cluster's stored incidents.

use db::{Db, Error, Result};
use incidents::IncidentFilter;
use model::time::{DAY_MS, Time};
use model::{Cluster, ClusterSet, PageRequest, Severity};
use remediation::Policy;
use remediation::preview::Preview;
use serde::Deserialize;
use utoipa::IntoParams;

const MAX_INCIDENTS: usize = 5000;

/// The controller's own settings, with its defaults.
#[derive(Debug, Clone, Default, Deserialize, IntoParams)]
pub struct PreviewSettings {
    /// How far back, up to 365. 30 by default.
    pub days: Option<u16>,
    /// `Provider` or `InCluster`.
    pub mode: Option<String>,
    /// `auto`, `askApproval` or `never`.
    pub drain_policy: Option<String>,
    /// A number of nodes, or a share such as `10%`.
    pub max_unavailable: Option<String>,
}

fn parsed<T: std::str::FromStr>(text: &Option<String>, default: T, remedy: &str) -> Result<T> {
    text.as_ref().map_or(Ok(default), |text| {
        text.parse().map_err(|_| Error::Invalid(format!("{text:?} is not {remedy}")))
    })
}

pub async fn preview(
    db: &Db,
    clusters: &ClusterSet,
    cluster: &Cluster,
    settings: &PreviewSettings,
    now_ms: i64,
) -> Result<Preview> {
    let default = Policy::default();
    let policy = Policy {
        mode: parsed(&settings.mode, default.mode, "Provider or InCluster")?,
        drain: parsed(&settings.drain_policy, default.drain, "auto, askApproval or never")?,
        max_unavailable: parsed(
            &settings.max_unavailable,
            default.max_unavailable,
            "a number of nodes, or a share such as 10%",
        )?,
        ..default
    };
    let days = Some(settings.days.unwrap_or(30)).filter(|days| (1..=365).contains(days));
    let start = Time(
        now_ms
            - i64::from(days.ok_or_else(|| Error::Invalid("give from 1 to 365 days".into()))?)
                * DAY_MS,
    );
    let (start, severity) = (Some(start), Some(Severity::Critical));
    let filter = IncidentFilter {
        cluster: Some(cluster.id().clone()),
        start,
        severity,
        ..IncidentFilter::default()
    };
    let page = incidents::list(
        db,
        clusters,
        &filter,
        &PageRequest { limit: Some(MAX_INCIDENTS), cursor: None },
    )
    .await?;
    if page.next.is_some() {
        return Err(Error::Invalid(format!(
            "those days have over {MAX_INCIDENTS} critical incidents: ask for fewer"
        )));
    }
    let facts = incidents::inventory::node_facts(db, cluster).await?.into_iter();
    let nodes = facts
        .filter(|(_, facts)| facts.gpu_count > 0 && !facts.has_left)
        .map(|(name, _)| name)
        .collect();
    Ok(tasks::off_thread(move || remediation::preview::preview(policy, nodes, &page.items, now_ms))
        .await)
}
