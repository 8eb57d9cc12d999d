use job_analysis::stalls::StallRecord;
use job_analysis::{Job, JobFilter};
use model::time::Time;
use model::{ClusterId, Page, PageRequest};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;
use workloads::Stall;

use super::Routes;
use crate::State;
use crate::error::Result;
use crate::extract::{Json, Path, Query};
use crate::query_context::QueryContext;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_jobs))
        .routes(routes!(get_job))
        .routes(routes!(get_stall_verdict))
        .routes(routes!(list_stalls))
        .routes(routes!(list_incident_jobs))
}

#[derive(Deserialize, IntoParams)]
struct JobRef {
    cluster: ClusterId,
    namespace: String,
    /// The job's name, a pod's, or that of an owner between the two.
    name: String,
}

#[derive(Deserialize, IntoParams)]
struct TimeRange {
    /// A day before `end` by default, and at most 31.
    start: Option<Time>,
    /// Now by default.
    end: Option<Time>,
}

#[derive(Deserialize, IntoParams)]
struct At {
    /// Now by default.
    time: Option<Time>,
}

#[derive(Deserialize, IntoParams)]
struct StallFilter {
    cluster: Option<ClusterId>,
    ongoing: Option<bool>,
    /// Only those that went on at this time.
    time: Option<Time>,
}

/// Pods grouped into jobs, the running ones first.
#[utoipa::path(get, path = "/api/jobs", params(JobFilter, PageRequest), responses((status = 200, body = Page<Job>)))]
async fn list_jobs(
    ctx: QueryContext,
    Query(filter): Query<JobFilter>,
    Query(page): Query<PageRequest>,
) -> Result<Json<Page<Job>>> {
    let clusters = ctx.select(filter.cluster.as_ref())?;
    Ok(Json(ctx.analyzer().jobs(&clusters, &filter, &page).await?))
}

/// One job, with the nodes and GPUs that its pods held over time.
#[utoipa::path(get, path = "/api/jobs/detail", params(JobRef, TimeRange), responses((status = 200, body = Job)))]
async fn get_job(
    ctx: QueryContext,
    Query(job): Query<JobRef>,
    Query(TimeRange { start, end }): Query<TimeRange>,
) -> Result<Json<Job>> {
    let clusters = ctx.select(Some(&job.cluster))?;
    Ok(Json(ctx.analyzer().job(&clusters, &job.namespace, &job.name, start, end).await?))
}

/// Whether a job has stalled, and why.
#[utoipa::path(get, path = "/api/jobs/stall", params(JobRef, At), responses((status = 200, body = Stall)))]
async fn get_stall_verdict(
    ctx: QueryContext,
    Query(job): Query<JobRef>,
    Query(At { time }): Query<At>,
) -> Result<Json<Stall>> {
    let clusters = ctx.select(Some(&job.cluster))?;
    Ok(Json(ctx.analyzer().stall(&clusters, &job.namespace, &job.name, time).await?))
}

/// The stalls that were noticed in running jobs, newest first.
#[utoipa::path(get, path = "/api/jobs/stalls", params(StallFilter, PageRequest), responses((status = 200, body = Page<StallRecord>)))]
async fn list_stalls(
    api: State,
    ctx: QueryContext,
    Query(filter): Query<StallFilter>,
    Query(page): Query<PageRequest>,
) -> Result<Json<Page<StallRecord>>> {
    let clusters = ctx.select(filter.cluster.as_ref())?;
    Ok(Json(
        job_analysis::stalls::list(&api.db, &clusters, filter.ongoing, filter.time, &page).await?,
    ))
}

/// The jobs that an incident hit.
#[utoipa::path(get, path = "/api/incidents/{id}/jobs", responses((status = 200, body = Page<Job>)))]
async fn list_incident_jobs(ctx: QueryContext, Path(id): Path<i64>) -> Result<Json<Page<Job>>> {
    Ok(Json(ctx.analyzer().jobs_hit_by(&ctx.clusters, id).await?.into_iter().collect()))
}
