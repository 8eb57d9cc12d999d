use axum::http::StatusCode;
use model::{Customer, CustomerId, Page, Scope};
use serde::Deserialize;
use serde_json::Value;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::State;
use crate::auth::{Admin, Viewer};
use crate::error::{ApiError, Result};
use crate::extract::{Json, Path, Query, merge_patch};

const FLUSH_POLL: std::time::Duration = std::time::Duration::from_millis(100);
const FLUSH_POLLS: u32 = 300;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_customers)).routes(routes!(update_customer))
}

/// All customers for staff, and their own for a customer.
#[utoipa::path(get, path = "/api/customers", responses((status = 200, body = Page<Customer>)))]
async fn list_customers(api: State, Viewer(caller): Viewer) -> Result<Json<Page<Customer>>> {
    let fleet = api.tenants.fleet().await?;
    Ok(Json(
        fleet.customers().filter(|customer| caller.scope.includes(&customer.id)).cloned().collect(),
    ))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Confirmation {
    /// Agrees to what a shorter retention deletes.
    #[serde(default)]
    confirm: bool,
}

/// Changes the settings that a JSON merge patch names. A shorter retention that would delete records gets 409, which
/// says how many, unless it is confirmed.
#[utoipa::path(patch, path = "/api/customers/{id}", params(("id" = CustomerId, Path), Confirmation), request_body = Object, responses((status = 200, body = Customer), (status = 409)))]
async fn update_customer(
    api: State,
    Admin(caller): Admin,
    Path(id): Path<CustomerId>,
    Query(Confirmation { confirm }): Query<Confirmation>,
    Json(patch): Json<Value>,
) -> Result<Json<Customer>> {
    let (fleet, mut may_shorten) = (api.tenants.fleet().await?, confirm);
    if let Some(old) = fleet.customer(&id).filter(|_| !confirm) {
        let (mut new, clusters) = (old.clone(), fleet.within(&Scope::Customer(id.clone())));
        merge_patch(&mut new, patch.clone())?;
        may_shorten = !new.retention.shorter_than(&old.retention).is_empty();
        if may_shorten {
            flush(&api.db).await?;
        }
        let loss = api.queries.store().retention_loss(&clusters, &old.retention, &new.retention);
        if let Some(loss) = loss.await.map_err(query::Error::from)? {
            return Err(ApiError::new(
                StatusCode::CONFLICT,
                format!("{loss}: confirm it to go on (confirm=true)"),
            ));
        }
    }
    let edit = |customer: &mut Customer| merge_patch(customer, patch);
    Ok(Json(api.tenants.update_customer_and_retention(&caller.name, &id, may_shorten, edit).await?))
}

/// What a shorter retention would delete is counted in ClickHouse.
async fn flush(db: &db::Db) -> Result<()> {
    let request = heads::directory::request_flush(db).await?;
    for _ in 0..FLUSH_POLLS {
        if heads::directory::is_flushed(db, request).await? {
            return Ok(());
        }
        tokio::time::sleep(FLUSH_POLL).await;
    }
    let message = "the writers are down or behind, so what this would delete cannot be counted: confirm it to go on (confirm=true)";
    Err(ApiError::new(StatusCode::CONFLICT, message))
}
