use model::time::now_ms;
use model::{CustomerId, Page, Scope};
use quotas::usage;
use quotas::usage::Usage;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::State;
use crate::auth::Viewer;
use crate::error::Result;
use crate::extract::{Json, Query};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_usage))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct UsageFilter {
    customer: Option<CustomerId>,
    /// The first day, as a date or a time. By default the period has 30 days.
    start: Option<String>,
    /// The last day. Today by default.
    end: Option<String>,
}

/// What each customer sent and asked on each day, in UTC.
#[utoipa::path(get, path = "/api/usage", params(UsageFilter), responses((status = 200, body = Page<Usage>)))]
async fn list_usage(
    api: State,
    Viewer(caller): Viewer,
    Query(filter): Query<UsageFilter>,
) -> Result<Json<Page<Usage>>> {
    let days = usage::days(filter.start.as_deref(), filter.end.as_deref(), now_ms())?;
    api.check_customer(&caller.scope, filter.customer.as_ref()).await?;
    let scope = filter.customer.map_or(caller.scope, Scope::Customer);
    Ok(Json(quotas::usage::list(&api.db, &scope, days).await?.into_iter().collect()))
}
