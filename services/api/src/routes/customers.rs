use axum::http::StatusCode;
use model::{ClusterSet, Customer, CustomerId, Page, Scope};
use serde::Deserialize;
use serde_json::Value;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::auth::{Admin, Viewer};
use crate::error::{ApiError, Result};
use crate::etag::{IfMatch, Tagged};
use crate::extract::{Json, Path, Query, merge_patch};
use crate::{Api, State};

const FLUSH_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(30);

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_customers)).routes(routes!(get_customer, update_customer))
}

/// All customers for staff, and their own for a customer.
#[utoipa::path(get, path = "/api/customers", responses((status = 200, body = Page<Customer>)))]
async fn list_customers(api: State, Viewer(caller): Viewer) -> Result<Json<Page<Customer>>> {
    let fleet = api.tenants.fleet().await?;
    Ok(Json(
        fleet.customers().filter(|customer| caller.scope.includes(&customer.id)).cloned().collect(),
    ))
}

/// One customer's settings.
#[utoipa::path(get, path = "/api/customers/{id}", params(("id" = CustomerId, Path)), responses((status = 200, body = Customer)))]
async fn get_customer(
    api: State,
    Viewer(caller): Viewer,
    Path(id): Path<CustomerId>,
) -> Result<Tagged<Customer>> {
    Tagged::new(api.customer(&caller.scope, &id).await?)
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
    IfMatch(precondition): IfMatch,
    Json(patch): Json<Value>,
) -> Result<Tagged<Customer>> {
    let edit = |customer: &mut Customer| {
        precondition.check(&format!("customer {id}"), Some(customer))?;
        merge_patch(customer, patch.clone())
    };
    let (fleet, mut may_shorten) = (api.tenants.fleet().await?, confirm);
    if let Some(old) = fleet.customer(&id).filter(|_| !confirm) {
        let mut new = old.clone();
        edit(&mut new)?;
        may_shorten = !new.retention.shorter_than(&old.retention).is_empty();
        if may_shorten
            && let Some(loss) =
                loss(&api, &fleet.within(&Scope::Customer(id.clone())), old, &new).await?
        {
            return Err(ApiError::new(
                StatusCode::CONFLICT,
                format!("{loss}: confirm it to go on (confirm=true)"),
            ));
        }
    }
    Tagged::new(
        api.tenants.update_customer_and_retention(&caller.name, &id, may_shorten, edit).await?,
    )
}

/// What a shorter retention would delete is counted in ClickHouse.
async fn loss(
    api: &Api,
    clusters: &ClusterSet,
    old: &Customer,
    new: &Customer,
) -> Result<Option<String>> {
    if !api.flush(FLUSH_TIMEOUT).await? {
        return Ok(Some(
            "the writers are down or behind, so what this would delete cannot be counted".into(),
        ));
    }
    let loss = api.queries.store()?.retention_loss(clusters, &old.retention, &new.retention).await;
    Ok(loss.map_err(query::Error::from)?)
}
