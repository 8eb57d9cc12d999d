use db::audit::AuditEntry;
use model::{Page, PageRequest};
use utoipa_axum::routes;

use super::Routes;
use crate::State;
use crate::auth::Staff;
use crate::error::Result;
use crate::extract::{Json, Query};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_audit_entries))
}

/// Who changed what, newest first.
#[utoipa::path(get, path = "/api/audit", params(PageRequest), responses((status = 200, body = Page<AuditEntry>)))]
async fn list_audit_entries(
    api: State,
    _: Staff,
    Query(page): Query<PageRequest>,
) -> Result<Json<Page<AuditEntry>>> {
    Ok(Json(api.db.audit_log(&page).await?))
}
