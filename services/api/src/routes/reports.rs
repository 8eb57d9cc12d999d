use axum::http::header::{CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{Html, IntoResponse, Response};
use model::CustomerId;
use reports::{Month, Report};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use crate::error::{ApiError, Result};
use crate::extract::{Json, Path, Query};
use crate::query_context::QueryContext;

const PAGE_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(get_report))
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    #[default]
    Json,
    Csv,
    Html,
}

#[derive(Deserialize, IntoParams)]
struct ReportParams {
    /// Such as 2026-01, in UTC. This month by default.
    #[param(value_type = Option<String>)]
    month: Option<Month>,
    #[serde(default)]
    #[param(inline)]
    format: Format,
}

/// A customer's month: availability, incidents, lost and idle GPU-hours, and usage.
#[utoipa::path(get, path = "/api/customers/{id}/report", params(("id" = CustomerId, Path), ReportParams), responses(
    (status = 200, content((Report = "application/json"), (String = "text/csv"), (String = "text/html")))
))]
async fn get_report(
    ctx: QueryContext,
    Path(id): Path<CustomerId>,
    Query(which): Query<ReportParams>,
) -> Result<Response> {
    let report = ctx.analyzer().report(ctx.scope(), &id, which.month).await?;
    Ok(match which.format {
        Format::Json => Json(report).into_response(),
        Format::Html => {
            ([(CONTENT_SECURITY_POLICY, PAGE_POLICY)], Html(report.to_html())).into_response()
        }
        Format::Csv => {
            let file = format!("attachment; filename=\"{id}-{}.csv\"", report.month);
            let text =
                report.to_csv().map_err(|cause| ApiError::unavailable("the report", cause))?;
            ([(CONTENT_TYPE, "text/csv; charset=utf-8"), (CONTENT_DISPOSITION, &file)], text)
                .into_response()
        }
    })
}
