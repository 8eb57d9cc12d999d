use axum::http::header::{CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{Html, IntoResponse, Response};
use model::CustomerId;
use reports::{Day, Month, Period, Report};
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
    /// The first day of any other period, such as 2026-01-05.
    #[param(value_type = Option<String>)]
    from: Option<Day>,
    /// Its last day. Today by default.
    #[param(value_type = Option<String>)]
    to: Option<Day>,
    #[serde(default)]
    #[param(inline)]
    format: Format,
}

/// A customer's month, or other days: availability, incidents, lost and idle GPU-hours, and usage.
#[utoipa::path(get, path = "/api/customers/{id}/report", params(("id" = CustomerId, Path), ReportParams), responses(
    (status = 200, content((Report = "application/json"), (String = "text/csv"), (String = "text/html")))
))]
async fn get_report(
    ctx: QueryContext,
    Path(id): Path<CustomerId>,
    Query(which): Query<ReportParams>,
) -> Result<Response> {
    let period = Period::new(which.month, which.from, which.to, model::time::now_ms());
    let report =
        ctx.analyzer().report(ctx.scope(), &id, period.map_err(ApiError::bad_request)?).await?;
    Ok(match which.format {
        Format::Json => Json(report).into_response(),
        Format::Html => {
            ([(CONTENT_SECURITY_POLICY, PAGE_POLICY)], Html(report.to_html())).into_response()
        }
        Format::Csv => {
            let file = format!("attachment; filename=\"{id}-{}.csv\"", report.period());
            let text =
                report.to_csv().map_err(|cause| ApiError::unavailable("the report", cause))?;
            ([(CONTENT_TYPE, "text/csv; charset=utf-8"), (CONTENT_DISPOSITION, &file)], text)
                .into_response()
        }
    })
}
