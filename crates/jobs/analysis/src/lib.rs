//! Jobs, stall verdicts and reports. This reads the stores, and the `workloads` and `reports` crates decide.

mod day_summaries;
mod incident_impact;
mod listing;
pub mod maintenance;
mod read;
mod report;
pub mod stalls;
mod summaries;
mod verdict;

pub use listing::{Job, JobFilter};
use model::{ClusterId, ClusterSet, Scope};
use query::Querier;
pub use read::{ClusterJobs, ClusterReader};
use tenants::Tenants;
pub use verdict::StallEvaluator;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Db(#[from] db::Error),
    #[error(transparent)]
    Query(#[from] query::Error),
}

impl From<telemetry_store::Error> for Error {
    fn from(error: telemetry_store::Error) -> Self {
        Self::Query(error.into())
    }
}

#[derive(Clone)]
pub struct JobAnalyzer {
    tenants: Tenants,
    querier: Querier,
}

impl JobAnalyzer {
    pub fn new(tenants: Tenants, querier: Querier) -> Self {
        Self { tenants, querier }
    }

    /// The clusters within `scope`, or only the one named. Another customer's reads as one that does not exist.
    pub async fn clusters(&self, scope: &Scope, only: Option<&ClusterId>) -> Result<ClusterSet> {
        let clusters = self.tenants.fleet().await?.within(scope);
        let Some(id) = only else { return Ok(clusters) };
        clusters.get(id).ok_or_else(|| db::Error::NotFound(format!("cluster {id}")))?;
        Ok(clusters.filter(|cluster| cluster.id() == id))
    }

    /// Runs `work` as one query of whoever reads `clusters`.
    async fn admit<T>(
        &self,
        clusters: &ClusterSet,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let query = async {
            match work.await {
                Err(Error::Query(error)) => Err(error),
                outcome => Ok(outcome),
            }
        };
        self.querier.of(clusters).run(clusters.scope(), Box::pin(query)).await?
    }
}
