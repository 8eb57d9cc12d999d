use anyhow::{Context, Result, anyhow};
use axum::http::StatusCode;
use model::{Customer, CustomerId, RetentionDays, Signal};
use serde_json::json;

use crate::client::{Client, Needs, Target, api_path, has_status};
use crate::output;

const CONFIRMATION: &str = ": confirm it to go on (confirm=true)";

#[derive(clap::Args)]
pub struct Args {
    /// The customer's id
    id: CustomerId,
    /// metrics, logs, events or traces
    signal: Signal,
    /// 7, 30, 90 or 400
    days: u32,
    /// Delete what a shorter retention no longer covers, without asking
    #[arg(long)]
    yes: bool,
}

impl Args {
    pub async fn run(self, target: &Target) -> Result<()> {
        let days = RetentionDays::try_from(self.days).map_err(|cause| anyhow!(cause))?;
        let path = api_path!("/api/customers/{}", self.id);
        let set = async |api: &Client, confirm: bool| {
            let patch = api
                .patch(path)
                .query(json!({"confirm": confirm}))
                .json(json!({"retention": {self.signal.to_string(): days}}));
            patch.show(|customer| super::customer::show(vec![customer])).await
        };
        let old: Customer =
            target.with(Needs::Nothing, async |api| api.get(path).read().await).await?;
        if self.days < old.retention.days(self.signal) && !self.yes {
            let unconfirmed =
                target.with(Needs::Telemetry, async |api| Ok(set(api, false).await)).await;
            match unconfirmed
                .context("cannot tell how much this would delete; --yes goes on regardless")?
            {
                Err(error)
                    if has_status(&error, StatusCode::CONFLICT)
                        && error.to_string().ends_with(CONFIRMATION) =>
                {
                    output::confirm(error.to_string().trim_end_matches(CONFIRMATION))?;
                }
                outcome => return outcome,
            }
        }
        target
            .with(Needs::Nothing, async |api| {
                set(api, self.days < old.retention.days(self.signal)).await
            })
            .await
    }
}
