use axum::http::header;
use axum::response::IntoResponse;
use install_bundle::{Bundle, GpuVendor, IngestUrl, Snippet};
use model::time::{Time, now_ms};
use model::{ClusterId, ClusterSpec, Page};
use serde::Deserialize;
use tenants::Grant;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::auth::{Admin, Viewer};
use crate::error::{ApiError, Result};
use crate::extract::{Json, Path, Query};
use crate::{Api, State};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(create_bundle)).routes(routes!(list_snippets))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Options {
    #[serde(default)]
    #[param(inline)]
    gpu_vendor: GpuVendor,
    /// The server's unless set.
    image_repository: Option<String>,
    image_tag: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Destination {
    /// How the cluster reaches the ingest port. The server's unless set.
    ingest_url: Option<String>,
}

impl Destination {
    fn or_default(self, api: &Api) -> Result<IngestUrl> {
        let given =
            self.ingest_url.map(|text| text.parse().map_err(ApiError::bad_request)).transpose()?;
        given.or(api.ingest_url.clone()).ok_or_else(|| {
            ApiError::bad_request("give --ingest-url: how the cluster reaches the ingest port")
        })
    }
}

/// The directory with which a customer installs the cluster's shippers. Each one holds a new ingest token.
/// A cluster that has sent nothing yet requires a token from then on.
#[utoipa::path(post, path = "/api/clusters/{id}/bundle", params(("id" = ClusterId, Path), Options, Destination), responses((status = 200, content_type = "application/gzip")))]
async fn create_bundle(
    api: State,
    Admin(caller): Admin,
    Path(id): Path<ClusterId>,
    Query(Options { gpu_vendor, image_repository, image_tag }): Query<Options>,
    Query(destination): Query<Destination>,
) -> Result<impl IntoResponse> {
    let (ingest_url, images) =
        (destination.or_default(&api)?, api.images.replaced_by(image_repository, image_tag));
    let images = images.map_err(ApiError::bad_request)?;
    ingest_url.check_fit_for_token().map_err(ApiError::bad_request)?;
    let grant = Grant::Ingest { cluster: id.clone() };
    let name = format!("bundle for {id}, {}", Time(now_ms()));
    let token = api.tenants.issue_token(&caller.name, Some(&name), grant, None).await?.token;
    // One that has sent something may have shippers without a token, which would drop their data.
    let cluster = api.cluster(&caller.scope, &id).await?;
    let status = ingest_status::of_cluster(&api.db, &caller.scope, &cluster).await?;
    if status.accepted.values().all(Option::is_none) {
        let require_token = |spec: &mut ClusterSpec| {
            spec.require_token = true;
            Ok(())
        };
        api.tenants.update_cluster(&caller.name, &id, require_token).await?;
    }
    let bundle = Bundle {
        cluster: &id,
        ingest_url: &ingest_url,
        token: &token,
        gpu_vendor,
        images: &images,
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
#[utoipa::path(get, path = "/api/clusters/{id}/snippets", params(("id" = ClusterId, Path), Destination), responses((status = 200, body = Page<Snippet>)))]
async fn list_snippets(
    api: State,
    Viewer(caller): Viewer,
    Path(id): Path<ClusterId>,
    Query(destination): Query<Destination>,
) -> Result<Json<Page<Snippet>>> {
    let cluster = api.cluster(&caller.scope, &id).await?;
    Ok(Json(
        install_bundle::snippets(cluster.id(), &destination.or_default(&api)?)
            .into_iter()
            .collect(),
    ))
}
