use std::time::Duration;

use anyhow::{Result, bail};
use model::time::now_ms;
use model::{ClusterId, ClusterSet, Page};
use remediation::Action;
use remediation::preview::Preview;
use repairs::commands::{self, CommandState, Instruction, SentCommand};
use repairs::{PreviewSettings, Repair, controllers, manual};
use tenants::Tenants;

use super::{LocationFilter, field};
use crate::commands::actor;
use crate::output::{self, or_dash};
use crate::stores::StoreArgs;

/// A controller that is calling answers within a second or two.
const ANSWER_POLLS: u32 = 120;
const POLL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    stores: StoreArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the repairs that are stuck, waiting and running
    List {
        #[command(flatten)]
        place: LocationFilter,
        /// Also those that have ended within a week
        #[arg(long)]
        all: bool,
    },
    /// Show one repair with its steps
    Show { id: i64 },
    /// Approve the attempt that it waits with
    Approve {
        id: i64,
        /// Refuse unless it is still this attempt
        #[arg(long)]
        attempt: Option<u32>,
    },
    /// Reject it. A node that is cordoned stays so, for a person
    Reject { id: i64 },
    /// Keep it from evicting or repairing
    Pause { id: i64 },
    /// End a pause
    Resume { id: i64 },
    /// Propose a repair to a cluster's controller
    Propose {
        cluster: ClusterId,
        node: String,
        /// cool, reset-gpu, reboot, power-cycle, provider or person
        action: Action,
    },
    /// Mark a node as in repair. Nothing is done in its cluster
    Start {
        cluster: ClusterId,
        node: String,
        /// Only staff see it
        #[arg(long)]
        ticket: String,
    },
    /// End a repair that was marked by hand, or whose controller has gone
    End { id: i64 },
    /// List the clusters that have a controller, with what its policy allows
    Controllers(LocationFilter),
    /// Say what the controller would have done with a cluster's past incidents
    Preview {
        cluster: ClusterId,
        /// [default: 30]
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

impl Args {
    pub async fn run(self) -> Result<()> {
        let (tenants, actor, json) = (self.stores.existing_tenants().await?, actor(), self.json);
        let (db, clusters) = (tenants.db(), LocationFilter::default().clusters(&tenants).await?);
        let show_one = |repair: Repair| if json { output::json(&repair) } else { show(&repair) };
        let instruct = async |id, instruction, attempt| {
            let sent =
                commands::instruct(db, &actor, &clusters, id, (instruction, attempt), now_ms())
                    .await?;
            await_answer(&tenants, &clusters, sent, json).await
        };
        match self.command {
            Command::List { place, all } => {
                let repairs =
                    repairs::list(db, &place.clusters(&tenants).await?, all, now_ms()).await?;
                if json { output::json(&Page::from_iter(repairs)) } else { show_all(repairs) }
            }
            Command::Show { id } => show_one(repairs::get(db, &clusters, id, now_ms()).await?),
            Command::Approve { id, attempt } => instruct(id, Instruction::Approve, attempt).await,
            Command::Reject { id } => instruct(id, Instruction::Reject, None).await,
            Command::Pause { id } => instruct(id, Instruction::Pause, None).await,
            Command::Resume { id } => instruct(id, Instruction::Resume, None).await,
            Command::Propose { cluster, node, action } => {
                let cluster = tenants.cluster(&cluster).await?;
                let sent =
                    commands::propose(db, &actor, &clusters, (&cluster, &node), action, now_ms())
                        .await?;
                await_answer(&tenants, &clusters, sent, json).await
            }
            Command::Start { cluster, node, ticket } => {
                let cluster = tenants.cluster(&cluster).await?;
                show_one(
                    manual::start(db, &actor, &clusters, (&cluster, &node), &ticket, now_ms())
                        .await?,
                )
            }
            Command::End { id } => {
                show_one(manual::end(db, &actor, &clusters, id, now_ms()).await?)
            }
            Command::Controllers(place) => {
                let all = controllers::list(db, &place.clusters(&tenants).await?, now_ms()).await?;
                if json { output::json(&Page::from_iter(all)) } else { show_controllers(all) }
            }
            Command::Preview { cluster, days, mode, drain_policy, max_unavailable } => {
                let (cluster, settings) = (
                    tenants.cluster(&cluster).await?,
                    PreviewSettings { days, mode, drain_policy, max_unavailable },
                );
                let preview =
                    repairs::preview(db, &clusters, &cluster, &settings, now_ms()).await?;
                if json { output::json(&preview) } else { show_preview(preview) }
            }
        }
    }
}

async fn await_answer(
    tenants: &Tenants,
    clusters: &ClusterSet,
    sent: SentCommand,
    json: bool,
) -> Result<()> {
    let own = clusters.filter(|cluster| *cluster.id() == sent.cluster);
    for _ in 0..ANSWER_POLLS {
        tokio::time::sleep(POLL).await;
        let mut all = commands::list(tenants.db(), &own, now_ms()).await?.into_iter();
        match all.find(|it| it.command.id == sent.command.id && it.state != CommandState::Sent) {
            Some(SentCommand { refusal: Some(why), .. }) => bail!("the controller refused: {why}"),
            Some(answered) if json => return output::json(&answered),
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
         This assumes that the agent ran, every node had a job, nobody approved anything, a reset or reboot mended\n\
         what triage said it would, and all else lasted until its incident resolved.",
        untouched.len()
    ))
}
