use alert_routing::{MaintenanceWindow, Matchers, Silence};
use alerts::SilencePreview;
use alerts::silences::NewSilence;
use axum::http::StatusCode;
use model::time::now_ms;
use model::{Page, PageRequest};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use crate::State;
use crate::auth::{Editor, Operator, Staff, Viewer};
use crate::error::Result;
use crate::etag::{IfMatch, Tagged};
use crate::extract::{Json, Path, Query};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_silences, create_silence))
        .routes(routes!(expire_silence))
        .routes(routes!(preview_silence))
        .routes(routes!(list_maintenance_windows, save_maintenance_window))
        .routes(routes!(get_maintenance_window, delete_maintenance_window))
}

#[derive(Deserialize, IntoParams)]
struct SilenceFilter {
    /// Lists those that have ended too.
    #[serde(default)]
    expired: bool,
}

/// The silences in force or still to come, newest first. A customer sees those that it has made.
#[utoipa::path(get, path = "/api/silences", params(SilenceFilter, PageRequest), responses((status = 200, body = Page<Silence>)))]
async fn list_silences(
    api: State,
    Viewer(caller): Viewer,
    Query(filter): Query<SilenceFilter>,
    Query(page): Query<PageRequest>,
) -> Result<Json<Page<Silence>>> {
    Ok(Json(
        alerts::silences::list(
            &api.db,
            &caller.scope,
            if filter.expired { i64::MIN } else { now_ms() },
            &page,
        )
        .await?,
    ))
}

/// Keeps the alerts that match from paging, for a time. A customer's mutes only its own rules and receivers.
#[utoipa::path(post, path = "/api/silences", request_body = NewSilence, responses((status = 201, body = Silence)))]
async fn create_silence(
    api: State,
    Editor(caller): Editor,
    Json(new): Json<NewSilence>,
) -> Result<(StatusCode, Json<Silence>)> {
    Ok((
        StatusCode::CREATED,
        Json(
            alerts::silences::save(&api.db, &caller.name, &caller.scope, None, new, now_ms())
                .await?,
        ),
    ))
}

#[derive(Deserialize, ToSchema)]
struct SilenceMatchers {
    matchers: Matchers,
}

/// The unresolved alerts that a silence or a maintenance window with these matchers would mute. Nothing is saved.
#[utoipa::path(post, path = "/api/silence-previews", request_body = SilenceMatchers, responses((status = 200, body = SilencePreview)))]
async fn preview_silence(
    api: State,
    Viewer(caller): Viewer,
    Json(SilenceMatchers { matchers }): Json<SilenceMatchers>,
) -> Result<Json<SilencePreview>> {
    Ok(Json(alerts::preview_silence(&api.db, &caller.scope, matchers).await?))
}

/// Ends a silence now.
#[utoipa::path(delete, path = "/api/silences/{id}", responses((status = 200, body = Silence)))]
async fn expire_silence(
    api: State,
    Editor(caller): Editor,
    Path(id): Path<i64>,
) -> Result<Json<Silence>> {
    Ok(Json(alerts::silences::expire(&api.db, &caller.name, &caller.scope, id, now_ms()).await?))
}

/// The weekly maintenance windows.
#[utoipa::path(get, path = "/api/maintenance-windows", responses((status = 200, body = Page<MaintenanceWindow>)))]
async fn list_maintenance_windows(api: State, _: Staff) -> Result<Json<Page<MaintenanceWindow>>> {
    Ok(Json(alerts::maintenance_windows::list(&api.db).await?.into_iter().collect()))
}

/// Adds a weekly maintenance window, or replaces the one of that name.
#[utoipa::path(post, path = "/api/maintenance-windows", request_body = MaintenanceWindow, responses((status = 200, body = MaintenanceWindow)))]
async fn save_maintenance_window(
    api: State,
    Operator(caller): Operator,
    IfMatch(precondition): IfMatch,
    Json(window): Json<MaintenanceWindow>,
) -> Result<Tagged<MaintenanceWindow>> {
    Tagged::new(
        alerts::maintenance_windows::put(&api.db, &caller.name, window, &precondition).await?,
    )
}

/// One maintenance window.
#[utoipa::path(get, path = "/api/maintenance-windows/{name}", responses((status = 200, body = MaintenanceWindow)))]
async fn get_maintenance_window(
    api: State,
    _: Staff,
    Path(name): Path<String>,
) -> Result<Tagged<MaintenanceWindow>> {
    Tagged::new(alerts::maintenance_windows::get(&api.db, &name).await?)
}

/// Deletes a maintenance window.
#[utoipa::path(delete, path = "/api/maintenance-windows/{name}", responses((status = 204)))]
async fn delete_maintenance_window(
    api: State,
    Operator(caller): Operator,
    Path(name): Path<String>,
    IfMatch(precondition): IfMatch,
) -> Result<StatusCode> {
    alerts::maintenance_windows::delete(&api.db, &caller.name, &name, &precondition).await?;
    Ok(StatusCode::NO_CONTENT)
}
