use axum::http::StatusCode;
use db::apply::Applied;
use model::{ClusterId, ClusterSpec, Page};
use serde_json::Value;
use tenants::FleetFile;
use utoipa_axum::routes;

use super::Routes;
use crate::State;
use crate::auth::{Admin, Viewer};
use crate::error::Result;
use crate::etag::{IfMatch, Tagged};
use crate::extract::{Json, Path, Query, Text, merge_patch};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_clusters, create_cluster))
        .routes(routes!(get_cluster, update_cluster))
        .routes(routes!(apply_fleet))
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
) -> Result<Tagged<ClusterSpec>> {
    Tagged::new(api.cluster(&caller.scope, &id).await?.spec.clone())
}

/// Changes the settings that a JSON merge patch names.
#[utoipa::path(patch, path = "/api/clusters/{id}", params(("id" = ClusterId, Path)), request_body = Object, responses((status = 200, body = ClusterSpec)))]
async fn update_cluster(
    api: State,
    Admin(caller): Admin,
    Path(id): Path<ClusterId>,
    IfMatch(precondition): IfMatch,
    Json(patch): Json<Value>,
) -> Result<Tagged<ClusterSpec>> {
    let edit = |spec: &mut ClusterSpec| {
        precondition.check(&format!("cluster {id}"), Some(spec))?;
        merge_patch(spec, patch)
    };
    Tagged::new(api.tenants.update_cluster(&caller.name, &id, edit).await?.spec.clone())
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
struct DryRun {
    /// Report the changes and make none.
    #[serde(default)]
    dry_run: bool,
}

/// Creates or replaces the customers and clusters of a fleet file, all or none.
#[utoipa::path(post, path = "/api/fleet", params(DryRun), request_body(content = String, content_type = "application/yaml"), responses((status = 200, body = Applied)))]
async fn apply_fleet(
    api: State,
    Admin(caller): Admin,
    Query(DryRun { dry_run }): Query<DryRun>,
    Text(text): Text,
) -> Result<Json<Applied>> {
    let file = query::compute(move |_| Ok(FleetFile::parse(&text))).await??;
    Ok(Json(api.tenants.apply_fleet(&caller.name, file, dry_run).await?))
}
