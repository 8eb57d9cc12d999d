use alert_routing::{Receiver, ReceiverView};
use alerts::receivers::{self, Author, SavedReceiver, Versioned};
use axum::http::StatusCode;
use model::re2::{QUERY_BUDGET_BYTES, within_budget};
use model::{Caller, Page, Role};
use serde::Serialize;
use serde_json::Value;
use utoipa_axum::routes;

use super::Routes;
use crate::auth::{Editor, Viewer};
use crate::error::{ApiError, Result};
use crate::etag::{IfMatch, Tagged};
use crate::extract::{Json, Path, merge_patch};
use crate::{Api, State};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_receivers, create_receiver)).routes(routes!(
        get_receiver,
        replace_receiver,
        update_receiver,
        delete_receiver
    ))
}

/// Staff's receivers can reach private addresses and read every customer's alerts, so they are for admins.
pub(super) fn author<'a>(api: &'a Api, caller: &'a Caller) -> Result<Author<'a>> {
    if caller.scope.is_staff() && caller.role < Role::Admin {
        return Err(ApiError::forbidden(format!(
            "a receiver, or a file that defines one, needs the role admin, not {}",
            caller.role
        )));
    }
    Ok(Author { name: &caller.name, scope: &caller.scope, allowed: &api.customer_receivers })
}

fn tagged<T: Serialize>((body, revision): Versioned<T>) -> Result<Tagged<T>> {
    Tagged::by(&revision, body)
}

/// The receivers, without their secrets. A customer sees those that it manages.
#[utoipa::path(get, path = "/api/receivers", responses((status = 200, body = Page<ReceiverView>)))]
async fn list_receivers(api: State, Viewer(caller): Viewer) -> Result<Json<Page<ReceiverView>>> {
    Ok(Json(receivers::list(&api.db, &caller.scope).await?.into_iter().collect()))
}

/// Adds a receiver.
#[utoipa::path(post, path = "/api/receivers", request_body = Receiver, responses((status = 201, body = SavedReceiver)))]
async fn create_receiver(
    api: State,
    Editor(caller): Editor,
    Json(new): Json<Receiver>,
) -> Result<(StatusCode, Tagged<SavedReceiver>)> {
    Ok((
        StatusCode::CREATED,
        tagged(receivers::create(&api.db, &author(&api, &caller)?, new).await?)?,
    ))
}

/// One receiver, without its secrets.
#[utoipa::path(get, path = "/api/receivers/{name}", responses((status = 200, body = ReceiverView)))]
async fn get_receiver(
    api: State,
    Viewer(caller): Viewer,
    Path(name): Path<String>,
) -> Result<Tagged<ReceiverView>> {
    tagged(receivers::view(&api.db, &caller.scope, &name).await?)
}

/// Replaces a receiver. The URL and secrets that are left out stay as they are.
#[utoipa::path(put, path = "/api/receivers/{name}", request_body = Receiver, responses((status = 200, body = SavedReceiver), (status = 412)))]
async fn replace_receiver(
    api: State,
    Editor(caller): Editor,
    Path(name): Path<String>,
    IfMatch(precondition): IfMatch,
    Json(new): Json<Receiver>,
) -> Result<Tagged<SavedReceiver>> {
    let replace = |receiver: &mut Receiver| {
        *receiver = new;
        Ok(())
    };
    tagged(
        receivers::update(&api.db, &author(&api, &caller)?, &name, &precondition, replace).await?,
    )
}

/// Changes the settings that a JSON merge patch names.
#[utoipa::path(patch, path = "/api/receivers/{name}", request_body = Object, responses((status = 200, body = SavedReceiver), (status = 412)))]
async fn update_receiver(
    api: State,
    Editor(caller): Editor,
    Path(name): Path<String>,
    IfMatch(precondition): IfMatch,
    Json(patch): Json<Value>,
) -> Result<Tagged<SavedReceiver>> {
    // It runs while the policy is locked.
    let budget = if caller.scope.is_staff() {
        QUERY_BUDGET_BYTES
    } else {
        alerts::self_service::MAX_COMPILED_BYTES
    };
    let edit = |receiver: &mut Receiver| within_budget(budget, || merge_patch(receiver, patch));
    tagged(receivers::update(&api.db, &author(&api, &caller)?, &name, &precondition, edit).await?)
}

/// Deletes a receiver that no route uses. What was still queued for it fails.
#[utoipa::path(delete, path = "/api/receivers/{name}", responses((status = 204), (status = 412)))]
async fn delete_receiver(
    api: State,
    Editor(caller): Editor,
    Path(name): Path<String>,
    IfMatch(precondition): IfMatch,
) -> Result<StatusCode> {
    receivers::delete(&api.db, author(&api, &caller)?.name, &caller.scope, &name, &precondition)
        .await?;
    Ok(StatusCode::NO_CONTENT)
}
