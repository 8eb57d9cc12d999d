use axum::http::header;
use axum::response::IntoResponse;
use install_bundle::{Bundle, GpuVendor, Snippet};
use model::time::now_ms;
use model::{ClusterId, Page};
use serde::Deserialize;
use tenants::Grant;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::State;
use crate::auth::{Admin, Viewer};
use crate::error::{ApiError, Result};
use crate::extract::{Json, Path, Query};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(create_bundle)).routes(routes!(list_snippets))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Options {
    #[serde(default)]
    #[param(inline)]
    gpu_vendor: GpuVendor,
}

/// The directory with which a customer installs the cluster's shippers. Each one holds a new ingest token.
#[utoipa::path(post, path = "/api/clusters/{id}/bundle", params(("id" = ClusterId, Path), Options), responses((status = 200, content_type = "application/gzip")))]
async fn create_bundle(
    api: State,
    Admin(caller): Admin,
    Path(id): Path<ClusterId>,
    Query(Options { gpu_vendor }): Query<Options>,
) -> Result<impl IntoResponse> {
    api.ingest_url.check_fit_for_token().map_err(ApiError::bad_request)?;
    let grant = Grant::Ingest { cluster: id.clone() };
    let token = api.tenants.issue_token(&caller.name, Some("bundle"), grant, None).await?.token;
    let bundle = Bundle {
        cluster: &id,
        ingest_url: &api.ingest_url,
        token: &token,
        gpu_vendor,
        images: &api.images,
    };
    let archive =
        bundle.archive(now_ms()).map_err(|error| ApiError::unavailable("the bundle", error))?;
    let name = install_bundle::directory_name(&id);
    let headers = [
        (header::CONTENT_TYPE, "application/gzip".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.tar.gz\"")),
        (header::CACHE_CONTROL, "no-store".to_owned()),
    ];
    Ok((headers, archive))
}

/// The settings to add to shippers that the cluster already has.
#[utoipa::path(get, path = "/api/clusters/{id}/snippets", params(("id" = ClusterId, Path)), responses((status = 200, body = Page<Snippet>)))]
async fn list_snippets(
    api: State,
    Viewer(caller): Viewer,
    Path(id): Path<ClusterId>,
) -> Result<Json<Page<Snippet>>> {
    let cluster = api.cluster(&caller.scope, &id).await?;
    Ok(Json(install_bundle::snippets(cluster.id(), &api.ingest_url).into_iter().collect()))
}
