use model::{Customer, CustomerId, Page};
use serde_json::Value;
use utoipa_axum::routes;

use super::Routes;
use crate::State;
use crate::auth::{Admin, Viewer};
use crate::error::Result;
use crate::extract::{Json, Path, merge_patch};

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

/// Changes the settings that a JSON merge patch names.
#[utoipa::path(patch, path = "/api/customers/{id}", params(("id" = CustomerId, Path)), request_body = Object, responses((status = 200, body = Customer)))]
async fn update_customer(
    api: State,
    Admin(caller): Admin,
    Path(id): Path<CustomerId>,
    Json(patch): Json<Value>,
) -> Result<Json<Customer>> {
    Ok(Json(
        api.tenants
            .update_customer(&caller.name, &id, |customer| merge_patch(customer, patch))
            .await?,
    ))
}
