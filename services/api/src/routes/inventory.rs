use axum::http::StatusCode;
use faults::inventory::Health;
use faults::versions::PoolVersions;
use incidents::history::{GpuHistory, TopOffenders};
use incidents::inventory::{NodeDetail, NodeHealth};
use model::time::now_ms;
use model::{ClusterId, ClusterSet, CustomerId, Page, Scope};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use crate::auth::{Operator, Viewer};
use crate::error::Result;
use crate::extract::{Json, Path, Query};
use crate::{Api, State};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_nodes))
        .routes(routes!(health_map))
        .routes(routes!(get_node, remove_node))
        .routes(routes!(remove_gpu))
        .routes(routes!(get_gpu))
        .routes(routes!(list_worst))
        .routes(routes!(list_versions))
}

#[derive(Deserialize, IntoParams)]
pub(super) struct LocationFilter {
    cluster: Option<ClusterId>,
    customer: Option<CustomerId>,
}

impl LocationFilter {
    pub(super) async fn clusters(&self, api: &Api, scope: &Scope) -> Result<ClusterSet> {
        api.check_customer(scope, self.customer.as_ref()).await?;
        let clusters = api.clusters(scope, self.cluster.as_ref()).await?;
        Ok(clusters
            .filter(|cluster| self.customer.as_ref().is_none_or(|id| *id == cluster.customer.id)))
    }
}

#[derive(Deserialize, IntoParams)]
struct HealthFilter {
    health: Option<Health>,
}

#[derive(Deserialize, IntoParams)]
struct Ranking {
    /// 30 by default.
    days: Option<u32>,
    /// 20 by default.
    limit: Option<usize>,
}

/// Every node with its health and its GPUs', on one page.
#[utoipa::path(get, path = "/api/nodes", params(LocationFilter, HealthFilter), responses((status = 200, body = Page<NodeHealth>)))]
async fn list_nodes(
    api: State,
    Viewer(caller): Viewer,
    Query(place): Query<LocationFilter>,
    Query(HealthFilter { health }): Query<HealthFilter>,
) -> Result<Json<Page<NodeHealth>>> {
    let nodes =
        incidents::inventory::nodes(&api.db, &place.clusters(&api, &caller.scope).await?, now_ms())
            .await?;
    Ok(Json(
        nodes
            .into_iter()
            .filter(|node| health.is_none_or(|health| health == node.node.health))
            .collect(),
    ))
}

#[derive(Serialize, ToSchema)]
struct MapNode {
    cluster: ClusterId,
    name: String,
    health: Health,
    /// Unresolved warnings and worse.
    incidents: Vec<i64>,
    /// The index and health of each.
    gpus: Vec<(Option<String>, Health)>,
}

/// What the health map draws: `/api/nodes` in a quarter of the bytes.
#[utoipa::path(get, path = "/api/health-map", params(LocationFilter), responses((status = 200, body = Page<MapNode>)))]
async fn health_map(
    api: State,
    Viewer(caller): Viewer,
    Query(place): Query<LocationFilter>,
) -> Result<Json<Page<MapNode>>> {
    let nodes =
        incidents::inventory::nodes(&api.db, &place.clusters(&api, &caller.scope).await?, now_ms())
            .await?;
    let brief = |NodeHealth { node, gpus }| MapNode {
        cluster: node.cluster,
        name: node.name,
        health: node.health,
        incidents: node.incidents,
        gpus: gpus.into_iter().map(|gpu| (gpu.index, gpu.health)).collect(),
    };
    Ok(Json(nodes.into_iter().map(brief).collect()))
}

/// One node's GPUs, pods and conditions.
#[utoipa::path(get, path = "/api/clusters/{id}/nodes/{node}", responses((status = 200, body = NodeDetail)))]
async fn get_node(
    api: State,
    Viewer(caller): Viewer,
    Path((id, node)): Path<(ClusterId, String)>,
) -> Result<Json<NodeDetail>> {
    let clusters = api.clusters(&caller.scope, Some(&id)).await?;
    Ok(Json(incidents::inventory::node(&api.db, &clusters, &id, &node, now_ms()).await?))
}

/// Marks a node as gone for good. In a moment its incidents resolve and it leaves the inventory, until it reports again.
#[utoipa::path(delete, path = "/api/clusters/{id}/nodes/{node}", responses((status = 204)))]
async fn remove_node(
    api: State,
    Operator(caller): Operator,
    Path((id, node)): Path<(ClusterId, String)>,
) -> Result<StatusCode> {
    let clusters = api.clusters(&caller.scope, Some(&id)).await?;
    incidents::overrides::remove(&api.db, &caller.name, &clusters, (&id, &node), None, now_ms())
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

/// The same for one of a node's GPUs, by its UUID or index.
#[utoipa::path(delete, path = "/api/clusters/{id}/nodes/{node}/gpus/{gpu}", responses((status = 204)))]
async fn remove_gpu(
    api: State,
    Operator(caller): Operator,
    Path((id, node, gpu)): Path<(ClusterId, String, String)>,
) -> Result<StatusCode> {
    let clusters = api.clusters(&caller.scope, Some(&id)).await?;
    incidents::overrides::remove(
        &api.db,
        &caller.name,
        &clusters,
        (&id, &node),
        Some(&gpu),
        now_ms(),
    )
    .await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Where a GPU has been, and its faults. Customers see only its time with them.
#[utoipa::path(get, path = "/api/gpus/{uuid}", responses((status = 200, body = GpuHistory)))]
async fn get_gpu(
    api: State,
    Viewer(caller): Viewer,
    Path(uuid): Path<String>,
) -> Result<Json<GpuHistory>> {
    Ok(Json(
        incidents::history::of_gpu(&api.db, &api.clusters(&caller.scope, None).await?, &uuid)
            .await?,
    ))
}

/// The nodes and GPUs with the most incidents.
#[utoipa::path(get, path = "/api/worst", params(LocationFilter, Ranking), responses((status = 200, body = TopOffenders)))]
async fn list_worst(
    api: State,
    Viewer(caller): Viewer,
    Query(place): Query<LocationFilter>,
    Query(Ranking { days, limit }): Query<Ranking>,
) -> Result<Json<TopOffenders>> {
    let clusters = place.clusters(&api, &caller.scope).await?;
    Ok(Json(
        incidents::history::top_offenders(
            &api.db,
            &clusters,
            days.unwrap_or(30),
            limit.unwrap_or(20),
            now_ms(),
        )
        .await?,
    ))
}

/// The versions of each pool's drivers, firmware and kernel, with the nodes that differ.
#[utoipa::path(get, path = "/api/versions", params(LocationFilter), responses((status = 200, body = Page<PoolVersions>)))]
async fn list_versions(
    api: State,
    Viewer(caller): Viewer,
    Query(place): Query<LocationFilter>,
) -> Result<Json<Page<PoolVersions>>> {
    let clusters = place.clusters(&api, &caller.scope).await?;
    Ok(Json(incidents::inventory::versions(&api.db, &clusters).await?.into_iter().collect()))
}
