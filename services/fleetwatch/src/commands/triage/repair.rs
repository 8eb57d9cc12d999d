use std::time::Duration;

use anyhow::{Result, bail};
use model::{ClusterId, Page};
use remediation::Action;
use remediation::preview::Preview;
use repairs::commands::{CommandState, SentCommand};
use repairs::{Repair, controllers};
use serde_json::json;

use super::{LocationFilter, field};
use crate::client::{Call, Client, api_path};
use crate::output::{self, or_dash};

/// A controller that is calling answers within a second or two.
const ANSWER_POLLS: u32 = 120;
const POLL: Duration = Duration::from_millis(250);

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the repairs that are stuck, waiting and running
    List {
        #[command(flatten)]
        place: LocationFilter,
        /// Also those that have ended within a week
        #[arg(long)]
        all: bool,
    },
    /// Show one repair with its steps
    Show {
        /// The repair's number
        id: i64,
    },
    /// Approve the waiting attempt
    Approve {
        /// The repair's number
        id: i64,
        /// Refuse unless it is still this attempt
        #[arg(long)]
        attempt: Option<u32>,
    },
    /// Reject it. A node that is cordoned stays so, for a person
    Reject {
        /// The repair's number
        id: i64,
    },
    /// Keep it from evicting or repairing
    Pause {
        /// The repair's number
        id: i64,
    },
    /// End a pause
    Resume {
        /// The repair's number
        id: i64,
    },
    /// Propose a repair to a cluster's controller
    Propose {
        /// The cluster's id
        cluster: ClusterId,
        /// The node's name
        node: String,
        /// cool, reset-gpu, reboot, power-cycle, provider or person
        action: Action,
    },
    /// Mark a node as in repair. Nothing is done in its cluster
    Start {
        /// The cluster's id
        cluster: ClusterId,
        /// The node's name
        node: String,
        /// Only staff see it
        #[arg(long)]
        ticket: String,
    },
    /// End a repair that was marked by hand, or whose controller has gone
    End {
        /// The repair's number
        id: i64,
    },
    /// List the clusters that have a controller, with what its policy allows
    Controllers(LocationFilter),
    /// Say what the controller would have done with a cluster's past incidents
    Preview {
        /// The cluster's id
        cluster: ClusterId,
        /// How many days back [default: 30]
        #[arg(long)]
        days: Option<u16>,
        /// Provider or InCluster [default: Provider]
        #[arg(long)]
        mode: Option<String>,
        /// auto, askApproval or never [default: auto]
        #[arg(long)]
        drain_policy: Option<String>,
        /// A number of nodes, or a share [default: 10%]
        #[arg(long)]
        max_unavailable: Option<String>,
    },
}

impl Command {
    pub async fn run(self, api: &Client) -> Result<()> {
        let show_one = |repair: Repair| show(&repair);
        let instruct = async |id: i64, kind: &str, attempt: Option<u32>| {
            await_answer(
                api,
                api.post(api_path!("/api/repairs/{}/commands", id))
                    .json(json!({"kind": kind, "attempt": attempt})),
            )
            .await
        };
        match self {
            Self::List { place, all } => {
                api.get("/api/repairs")
                    .query(place)
                    .query(json!({"all": all}))
                    .show_all(show_all)
                    .await
            }
            Self::Show { id } => api.get(api_path!("/api/repairs/{}", id)).show(show_one).await,
            Self::Approve { id, attempt } => instruct(id, "approve", attempt).await,
            Self::Reject { id } => instruct(id, "reject", None).await,
            Self::Pause { id } => instruct(id, "pause", None).await,
            Self::Resume { id } => instruct(id, "resume", None).await,
            Self::Propose { cluster, node, action } => {
                let proposal = json!({"node": node, "action": action});
                await_answer(
                    api,
                    api.post(api_path!("/api/clusters/{}/repair-proposals", cluster))
                        .json(proposal),
                )
                .await
            }
            Self::Start { cluster, node, ticket } => {
                api.post(api_path!("/api/clusters/{}/repairs", cluster))
                    .json(json!({"node": node, "ticket": ticket}))
                    .show(show_one)
                    .await
            }
            Self::End { id } => api.post(api_path!("/api/repairs/{}/end", id)).show(show_one).await,
            Self::Controllers(place) => {
                api.get("/api/repair-controllers").query(place).show_all(show_controllers).await
            }
            Self::Preview { cluster, days, mode, drain_policy, max_unavailable } => {
                let settings = json!({"days": days, "mode": mode, "drain_policy": drain_policy, "max_unavailable": max_unavailable});
                api.get(api_path!("/api/clusters/{}/repair-preview", cluster))
                    .query(settings)
                    .show(show_preview)
                    .await
            }
        }
    }
}

async fn await_answer(api: &Client, command: Call<'_>) -> Result<()> {
    let sent: SentCommand = command.read().await?;
    for _ in 0..ANSWER_POLLS {
        tokio::time::sleep(POLL).await;
        let all: Page<SentCommand> =
            api.get("/api/repair-commands").query(json!({"cluster": sent.cluster})).read().await?;
        match all
            .items
            .into_iter()
            .find(|it| it.command.id == sent.command.id && it.state != CommandState::Sent)
        {
            Some(SentCommand { refusal: Some(why), .. }) => bail!("the controller refused: {why}"),
            Some(answered) if api.json => return output::json(&answered),
            Some(answered) => return output::line(answered.state),
            None => {}
        }
    }
    bail!("the controller has not answered yet; it may until {}", sent.command.expires_at)
}

fn show_all(repairs: Vec<Repair>) -> Result<()> {
    let rows = repairs.into_iter().map(
        |Repair { id, status, cluster, incident, ticket, report, .. }| {
            let note = ticket.map_or(report.message, |ticket| format!("Ticket {ticket}"));
            let phase =
                format!("{}{}", report.phase, if report.is_paused { " (paused)" } else { "" });
            [
                id.to_string(),
                status.to_string(),
                cluster.to_string(),
                report.node,
                phase,
                or_dash(report.since),
                or_dash(incident),
                note,
            ]
        },
    );
    output::table(
        ["ID", "STATUS", "CLUSTER", "NODE", "PHASE", "SINCE", "INCIDENT", "MESSAGE"],
        rows,
    )
}

fn show(Repair { id, cluster, status, incident, ticket, report, .. }: &Repair) -> Result<()> {
    output::line(format!(
        "repair {id} of node {:?} in cluster {cluster} is {status}",
        report.node
    ))?;
    field("phase", format!("{}. {}", report.phase, report.message))?;
    match ticket {
        Some(ticket) => field("ticket", ticket)?,
        None => field(
            "attempt",
            format!("{}, {}", report.attempt, or_dash(report.action.map(Action::in_words))),
        )?,
    }
    field("deadline", or_dash(report.deadline))?;
    field("incident", or_dash(*incident))?;
    output::line("")?;
    let rows = report
        .steps
        .iter()
        .map(|step| [step.at.to_string(), step.phase.to_string(), step.text.clone()]);
    output::table(["TIME", "PHASE", "STEP"], rows)
}

fn show_controllers(all: Vec<controllers::Controller>) -> Result<()> {
    let takes = |does| if does { "yes" } else { "no" }.to_owned();
    let rows = all.into_iter().map(
        |controllers::Controller { cluster, seen_at, is_silent, settings: it }| {
            let seen = format!("{seen_at}{}", if is_silent { " (silent)" } else { "" });
            [
                cluster.to_string(),
                seen,
                it.mode,
                it.drain_policy,
                takes(it.takes_proposals),
                takes(it.takes_approvals),
                it.warnings.join("; "),
            ]
        },
    );
    output::table(
        ["CLUSTER", "LAST CALL", "MODE", "DRAIN", "PROPOSALS", "APPROVALS", "WARNINGS"],
        rows,
    )
}

fn show_preview(Preview { repairs, untouched, most_out }: Preview) -> Result<()> {
    let count = repairs.len();
    let rows = repairs.into_iter().map(|it| {
        let (first, last) = (it.steps.first().map(|step| step.at), it.steps.last());
        let actions = Vec::from_iter(it.actions.iter().map(Action::to_string)).join(", ");
        let actions = or_dash(Some(actions).filter(|text| !text.is_empty()));
        let (until, outcome) = (
            or_dash(last.map(|step| step.at)),
            format!("{}: {}", it.phase, or_dash(last.map(|step| &step.text))),
        );
        [
            it.incident.to_string(),
            it.node,
            or_dash(first),
            actions,
            until,
            or_dash(it.resolved_at),
            outcome,
        ]
    });
    output::table(
        ["INCIDENT", "NODE", "FAULT", "ACTIONS", "LAST STEP", "REALLY RESOLVED", "OUTCOME"],
        rows,
    )?;
    output::line(format!(
        "\nRepairs: {count}. Most nodes out at once: {most_out}. Critical incidents that it would have left alone: {}.\n\
         This assumes that the agent ran, every node had a job, nobody approved anything, a reset or reboot fixed\n\
         what triage said it would, and all else lasted until its incident resolved.",
        untouched.len()
    ))
}
