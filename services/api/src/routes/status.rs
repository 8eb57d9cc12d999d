use faults::coverage::Coverage;
use ingest_status::{IngestStatus, Refusal};
use model::time::now_ms;
use model::{ClusterId, Page};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::State;
use crate::auth::{Staff, Viewer};
use crate::error::Result;
use crate::extract::{Json, Path};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(get_cluster_status)).routes(routes!(list_refusals))
}

#[derive(Serialize, ToSchema)]
struct ClusterStatus {
    #[serde(flatten)]
    ingest: IngestStatus,
    coverage: Coverage,
    /// Why a fault that is seen would page nobody just now.
    why_not_paged: Option<String>,
}

/// When each signal last arrived, what was refused, and which faults we cannot see.
#[utoipa::path(get, path = "/api/clusters/{id}/status", params(("id" = ClusterId, Path)), responses((status = 200, body = ClusterStatus)))]
async fn get_cluster_status(
    api: State,
    Viewer(caller): Viewer,
    Path(id): Path<ClusterId>,
) -> Result<Json<ClusterStatus>> {
    let cluster = api.cluster(&caller.scope, &id).await?;
    let ingest = ingest_status::of_cluster(&api.db, &caller.scope, &cluster).await?;
    let coverage = incidents::inventory::coverage(&api.db, &cluster, Vec::new(), now_ms()).await?;
    let why_not_paged = alerts::why_not_paged(
        &api.db,
        &*api.tenants.fleet().await?,
        &cluster,
        &coverage.gpu_nodes,
        now_ms(),
    )
    .await?;
    Ok(Json(ClusterStatus { ingest, coverage, why_not_paged }))
}

/// Refused senders that claim no registered cluster.
#[utoipa::path(get, path = "/api/refusals", responses((status = 200, body = Page<Refusal>)))]
async fn list_refusals(api: State, _: Staff) -> Result<Json<Page<Refusal>>> {
    Ok(Json(ingest_status::unattributed_refusals(&api.db).await?.into_iter().collect()))
}
