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

#[derive(serde::Deserialize, utoipa::IntoParams)]
struct AuditSearch {
    /// Text in who, the action, the subject or what changed, in any letter case.
    #[serde(default)]
    contains: String,
}

/// Who changed what, newest first.
#[utoipa::path(get, path = "/api/audit", params(AuditSearch, PageRequest), responses((status = 200, body = Page<AuditEntry>)))]
async fn list_audit_entries(
    api: State,
    _: Staff,
    Query(search): Query<AuditSearch>,
    Query(page): Query<PageRequest>,
) -> Result<Json<Page<AuditEntry>>> {
    Ok(Json(api.db.audit_log(&search.contains, &page).await?))
}
