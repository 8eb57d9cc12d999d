use std::io::{IsTerminal, stdin};

use anyhow::{Context, Result, anyhow, ensure};
use model::{Customer, CustomerId, Retention, RetentionDays, Scope, Signal};
use tenants::Tenants;

use super::actor;
use crate::stores::TelemetryArgs;

#[derive(clap::Args)]
pub struct Args {
    id: CustomerId,
    /// metrics, logs, events or traces
    signal: Signal,
    /// 7, 30, 90 or 400
    days: u32,
    /// Delete what a shorter retention no longer covers, without asking
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    telemetry: TelemetryArgs,
}

impl Args {
    pub async fn run(self, tenants: &Tenants) -> Result<Customer> {
        let days = RetentionDays::try_from(self.days).map_err(|cause| anyhow!(cause))?;
        let changed = |mut retention: Retention| {
            *match self.signal {
                Signal::Metrics => &mut retention.metrics,
                Signal::Logs => &mut retention.logs,
                Signal::Events => &mut retention.events,
                Signal::Traces => &mut retention.traces,
            } = days;
            retention
        };
        let fleet = tenants.fleet().await?;
        let old = fleet
            .customer(&self.id)
            .with_context(|| format!("customer {} does not exist", self.id))?
            .retention;
        let is_shorter = self.days < old.days(self.signal);
        if is_shorter && !self.yes {
            let clusters = fleet.within(&Scope::Customer(self.id.clone()));
            let loss = self.telemetry.with_store(async |store| {
                Ok(store.retention_loss(&clusters, &old, &changed(old)).await?)
            });
            if let Some(loss) = loss
                .await
                .context("cannot tell how much this would delete; --yes goes on regardless")?
            {
                confirm(&loss)?;
            }
        }
        let edit = |customer: &mut Customer| {
            customer.retention = changed(customer.retention);
            Ok(())
        };
        Ok(tenants.update_customer_and_retention(&actor(), &self.id, is_shorter, edit).await?)
    }
}

fn confirm(loss: &str) -> Result<()> {
    ensure!(stdin().is_terminal(), "{loss}: add --yes to go on");
    eprint!("{loss}. Go on? [y/N] ");
    let answer = stdin().lines().next().transpose()?.unwrap_or_default();
    ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "nothing was changed");
    Ok(())
}
