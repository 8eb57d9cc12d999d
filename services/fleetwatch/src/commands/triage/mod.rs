//! The commands about faults: incidents, the inventory, repairs and saved logs.

pub mod coverage;
mod explain;
mod incident;
mod inventory;
mod repair;

use anyhow::Result;
use faults::Verdict;
use model::{ClusterId, CustomerId};

use super::Group;
use crate::client::Needs;
use crate::output::{self, or_dash};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List incidents, see their evidence, and work on them
    Incident(Group<incident::Command>),
    /// See the health of nodes, the history of a GPU and the worst of both
    Inventory(Group<inventory::Command>),
    /// See and steer the repairs of nodes, and preview what the controller would do
    Repair(Group<repair::Command>),
    /// Say what the faults in a kernel log mean. Needs no server
    Explain(explain::Args),
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Incident(group) => group.command.run(&group.target).await,
            Self::Inventory(group) => group.run(Needs::Nothing, inventory::Command::run).await,
            Self::Repair(group) => group.run(Needs::Nothing, repair::Command::run).await,
            Self::Explain(args) => args.run(),
        }
    }
}

#[derive(clap::Args, serde::Serialize)]
pub struct LocationFilter {
    /// Only this cluster
    #[arg(long)]
    cluster: Option<ClusterId>,
    /// Only this customer
    #[arg(long)]
    customer: Option<CustomerId>,
}

fn show_verdict(verdict: &Verdict) -> Result<()> {
    let Verdict { severity, blame, action, rule, summary, .. } = verdict;
    output::line(format!("{severity}: {}", summary.replace('\n', " ")))?;
    field("blame", format!("{blame} (rule {rule})"))?;
    field("action", format!("{action}. {}", verdict.next_step))?;
    verdict.reasons.iter().try_for_each(|reason| field("because", reason))?;
    if let Some(uuid) = &verdict.gpu {
        let serial = verdict.hardware.as_ref().and_then(|hardware| hardware.serial.as_ref());
        field("gpu", format!("{uuid}, at {}, serial {}", or_dash(verdict.pci), or_dash(serial)))?;
    }
    if !verdict.labels.is_empty() {
        field("labels", &verdict.labels)?;
    }
    for evidence in &verdict.evidence {
        let lines: Vec<_> = evidence.text.lines().collect();
        lines.iter().try_for_each(|line| field("evidence", line))?;
        if evidence.count > lines.len() as u64 {
            field("", format!("({} in all)", evidence.count))?;
        }
    }
    Ok(())
}

fn field(name: &str, value: impl std::fmt::Display) -> Result<()> {
    output::line(format!("  {name:<9} {}", value.to_string().replace('\n', " ")))
}
