//! Gathers a customer's month.

use std::collections::BTreeMap;

use model::time::now_ms;
use model::{CustomerId, Scope};
use quotas::usage::Counts;
use reports::{ClusterMonth, Month, Report, Usage};

use crate::{JobAnalyzer, Result};

impl JobAnalyzer {
    /// For this month unless another is given. It reads as the customer, whoever asks.
    pub async fn report(
        &self,
        scope: &Scope,
        customer: &CustomerId,
        month: Option<Month>,
    ) -> Result<Report> {
        let (fleet, now_ms) = (self.tenants.fleet().await?, now_ms());
        if !scope.includes(customer) || fleet.customer(customer).is_none() {
            return Err(db::Error::NotFound(format!("customer {customer}")).into());
        }
        let (own, month) = (Scope::Customer(customer.clone()), month.unwrap_or(Month::of(now_ms)));
        let gather = async {
            let mut clusters = Vec::new();
            for reader in self.readers(&fleet.within(&own)) {
                let stalls =
                    crate::stalls::begun_in(self.tenants.db(), &reader.only, month.times_ms())
                        .await?;
                clusters.push(ClusterMonth {
                    cluster: reader.cluster.id().clone(),
                    simulated: reader.cluster.spec.simulated,
                    days: reader.summaries(month.days(), now_ms).await?,
                    incidents: reader.incident_times(month.times_ms()).await?,
                    stalls: stalls.into_iter().map(|record| record.stall).collect(),
                });
            }
            Ok(Report::new(customer.clone(), month, &clusters, &self.usage(&own, month).await?))
        };
        self.admit(&fleet.within(scope), gather).await
    }

    async fn usage(&self, scope: &Scope, month: Month) -> Result<BTreeMap<u32, Usage>> {
        let days = quotas::usage::list(
            self.tenants.db(),
            scope,
            month.days().start..=month.days().end - 1,
        )
        .await?;
        let of_day = |used: quotas::usage::Usage| {
            let Counts {
                samples,
                log_records,
                log_bytes,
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
