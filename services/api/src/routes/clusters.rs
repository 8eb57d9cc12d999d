use axum::http::StatusCode;
use model::{ClusterId, ClusterSpec, Page};
use serde_json::Value;
use utoipa_axum::routes;

use super::Routes;
use crate::State;
use crate::auth::{Admin, Viewer};
use crate::error::Result;
use crate::extract::{Json, Path, merge_patch};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_clusters, create_cluster))
        .routes(routes!(get_cluster, update_cluster))
}

/// The caller's clusters.
#[utoipa::path(get, path = "/api/clusters", responses((status = 200, body = Page<ClusterSpec>)))]
async fn list_clusters(api: State, Viewer(caller): Viewer) -> Result<Json<Page<ClusterSpec>>> {
    Ok(Json(
        api.clusters(&caller.scope, None)
            .await?
            .iter()
            .map(|cluster| cluster.spec.clone())
            .collect(),
    ))
}

/// Registers a cluster, and its customer if that is new.
#[utoipa::path(post, path = "/api/clusters", request_body = ClusterSpec, responses((status = 201, body = ClusterSpec)))]
async fn create_cluster(
    api: State,
    Admin(caller): Admin,
    Json(spec): Json<ClusterSpec>,
) -> Result<(StatusCode, Json<ClusterSpec>)> {
    Ok((
        StatusCode::CREATED,
        Json(api.tenants.create_cluster(&caller.name, spec).await?.spec.clone()),
    ))
}

/// One cluster's settings.
#[utoipa::path(get, path = "/api/clusters/{id}", params(("id" = ClusterId, Path)), responses((status = 200, body = ClusterSpec)))]
async fn get_cluster(
    api: State,
    Viewer(caller): Viewer,
    Path(id): Path<ClusterId>,
) -> Result<Json<ClusterSpec>> {
    Ok(Json(api.cluster(&caller.scope, &id).await?.spec.clone()))
}

/// Changes the settings that a JSON merge patch names.
#[utoipa::path(patch, path = "/api/clusters/{id}", params(("id" = ClusterId, Path)), request_body = Object, responses((status = 200, body = ClusterSpec)))]
async fn update_cluster(
    api: State,
    Admin(caller): Admin,
    Path(id): Path<ClusterId>,
    Json(patch): Json<Value>,
) -> Result<Json<ClusterSpec>> {
    let cluster =
        api.tenants.update_cluster(&caller.name, &id, |spec| merge_patch(spec, patch)).await?;
    Ok(Json(cluster.spec.clone()))
}
