//! Gathers a customer's report.

use std::collections::BTreeMap;

use model::time::now_ms;
use model::{CustomerId, Scope};
use quotas::usage::Counts;
use reports::{ClusterRecords, Period, Report, Usage};

use crate::summaries::Summaries;
use crate::{JobAnalyzer, Result};

impl JobAnalyzer {
    /// It reads as the customer, whoever asks.
    pub async fn report(
        &self,
        scope: &Scope,
        customer: &CustomerId,
        period: Period,
    ) -> Result<Report> {
        let (db, fleet, now_ms) = (self.tenants.db(), self.tenants.fleet().await?, now_ms());
        let found = fleet.customer(customer).filter(|_| scope.includes(customer));
        let customer = found.ok_or_else(|| db::Error::NotFound(format!("customer {customer}")))?;
        let (own, times_ms) = (Scope::Customer(customer.id.clone()), period.times_ms());
        let gather = async {
            let mut clusters = Vec::new();
            for reader in self.readers(&fleet.within(&own)) {
                let stalls = crate::stalls::begun_in(db, &reader.only, times_ms.clone()).await?;
                let Summaries { days, incidents, outages } =
                    reader.summaries(period.days(), now_ms).await?;
                clusters.push(ClusterRecords {
                    cluster: reader.cluster.id().clone(),
                    simulated: reader.cluster.spec.simulated,
                    days,
                    incidents,
                    outages,
                    maintenance: crate::maintenance::list(
                        db,
                        &reader.only,
                        times_ms.start,
                        times_ms.end,
                    )
                    .await?,
                    stalls: stalls.into_iter().map(|record| record.stall).collect(),
                });
            }
            let usage = self.usage(&own, period).await?;
            Ok(tasks::block_in_place(|| Report::new(customer, period, &clusters, &usage, now_ms)))
        };
        self.admit(&fleet.within(scope), gather).await
    }

    async fn usage(&self, scope: &Scope, period: Period) -> Result<BTreeMap<u32, Usage>> {
        let days = quotas::usage::list(
            self.tenants.db(),
            scope,
            period.days().start..=period.days().end - 1,
        )
        .await?;
        let of_day = |used: quotas::usage::Usage| {
            let Counts {
                samples,
                log_records,
                log_bytes,
                kernel_lines,
                events,
                spans,
                queries,
                peak_active_series,
                ..
            } = used.counts;
            (
                used.day,
                Usage {
                    samples,
                    log_records,
                    log_bytes,
                    kernel_lines,
                    events,
                    spans,
                    queries,
                    peak_active_series,
                },
            )
        };
        Ok(days.into_iter().map(of_day).collect())
    }
}
