use anyhow::Result;
use faults::{Blame, Correction, Incident, Kind, OperatorAction, Severity};
use incidents::{IncidentDetail, IncidentFilter, Order, StateFilter};
use model::PageRequest;
use model::time::{Time, now_ms};

use super::{LocationFilter, field, show_verdict};
use crate::commands::actor;
use crate::output::{self, or_dash};
use crate::stores::StoreArgs;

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
    #[command(flatten)]
    Stored(Stored),
    /// List the rules that decide incidents
    Rules,
}

#[derive(clap::Subcommand)]
enum Stored {
    /// List the queue, by severity and GPUs blocked, or with --all every incident, newest first
    List(Box<List>),
    /// Show one incident with its evidence and timeline
    Show { id: i64 },
    /// Open an incident for a fault that no signal has shown
    Open {
        cluster: model::ClusterId,
        node: String,
        /// The customer sees it
        summary: String,
        /// critical, which pages, warning or info [default: warning]
        #[arg(long)]
        severity: Option<Severity>,
        /// Such as reboot_node or rma [default: inspect]
        #[arg(long)]
        action: Option<faults::Action>,
    },
    /// Stop its page's repeats and escalations
    #[command(alias = "ack")]
    Acknowledge { id: i64 },
    /// Say whose it is
    Assign {
        id: i64,
        /// [default: nobody]
        assignee: Option<String>,
    },
    /// Add a note, which only staff see
    Note { id: i64, text: String },
    /// Resolve it without proof. It reopens if the fault happens again
    Resolve {
        id: i64,
        /// The customer sees it
        note: Option<String>,
    },
    /// Reopen it, which pages again
    Reopen { id: i64 },
    /// Correct what the customer's report says of it. This replaces an earlier correction
    Correct {
        id: i64,
        #[arg(long, value_name = "TIME")]
        began: Option<Time>,
        #[arg(long, value_name = "TIME")]
        ended: Option<Time>,
        #[arg(long)]
        blame: Option<Blame>,
        /// It was a false alarm. This also resolves it
        #[arg(long)]
        void: bool,
        /// The customer reads it
        #[arg(long, required_unless_present = "withdraw")]
        reason: Option<String>,
        /// Go by triage's times and blame again
        #[arg(long, conflicts_with_all = ["began", "ended", "blame", "void", "reason"])]
        withdraw: bool,
    },
    /// Print the evidence for an RMA, as JSON
    Export { id: i64 },
}

#[derive(clap::Args)]
struct List {
    #[command(flatten)]
    place: LocationFilter,
    #[arg(long)]
    node: Option<String>,
    #[arg(long, value_name = "UUID")]
    gpu: Option<String>,
    /// Such as xid, ecc or condition
    #[arg(long)]
    kind: Option<Kind>,
    /// critical, warning or info
    #[arg(long)]
    severity: Option<Severity>,
    /// open, acknowledged, resolved or unresolved
    #[arg(long)]
    state: Option<StateFilter>,
    /// Those that this incident groups
    #[arg(long, value_name = "ID")]
    parent: Option<i64>,
    #[arg(long, value_name = "TIME")]
    start: Option<Time>,
    #[arg(long, value_name = "TIME")]
    end: Option<Time>,
    /// Resolved and grouped ones too
    #[arg(long)]
    all: bool,
    #[arg(long, default_value_t = 100)]
    limit: usize,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let command = match self.command {
            Command::Rules => return show_rules(self.json),
            Command::Stored(command) => command,
        };
        let tenants = self.stores.existing_tenants().await?;
        let clusters = LocationFilter::default().clusters(&tenants).await?;
        let take = async |id, step| {
            incidents::apply_action(tenants.db(), &actor(), &clusters, id, step).await
        };
        let detail = match command {
            Stored::List(list) => return list.run(&tenants, self.json).await,
            Stored::Export { id } => {
                return output::json(
                    &incidents::history::export(tenants.db(), &clusters, id, now_ms()).await?,
                );
            }
            Stored::Show { id } => incidents::detail(tenants.db(), &clusters, id).await?,
            Stored::Open { cluster, node, summary, severity, action } => {
                let (owner, new) = (
                    tenants.cluster(&cluster).await?,
                    incidents::NewIncident { cluster, node, summary, severity, action },
                );
                let id = incidents::open_by_hand(tenants.db(), &actor(), &owner, new).await?.id;
                incidents::detail(tenants.db(), &clusters, id).await?
            }
            Stored::Acknowledge { id } => take(id, OperatorAction::Acknowledge).await?,
            Stored::Assign { id, assignee } => take(id, OperatorAction::Assign(assignee)).await?,
            Stored::Note { id, text } => take(id, OperatorAction::Note(text)).await?,
            Stored::Resolve { id, note } => take(id, OperatorAction::Resolve(note)).await?,
            Stored::Reopen { id } => take(id, OperatorAction::Reopen).await?,
            Stored::Correct {
                id, began: began_at, ended: ended_at, blame, void, reason, ..
            } => {
                let correction = reason.map(|reason| Correction {
                    began_at,
                    ended_at,
                    blame,
                    void,
                    reason,
                    ..Default::default()
                });
                incidents::episodes::correct(tenants.db(), &actor(), &clusters, id, correction)
                    .await?
            }
        };
        if self.json { output::json(&detail) } else { show(&detail) }
    }
}

impl List {
    async fn run(self, tenants: &tenants::Tenants, json: bool) -> Result<()> {
        let clusters = self.place.clusters(tenants).await?;
        let Self {
            place: LocationFilter { cluster, customer },
            node,
            gpu,
            kind,
            severity,
            state,
            parent,
            start,
            end,
            all,
            limit,
        } = self;
        let is_queue = !all
            && start.is_none()
            && end.is_none()
            && parent.is_none()
            && state != Some(StateFilter::Resolved);
        let top_level = Some(is_queue && node.is_none() && gpu.is_none());
        let (state, order) = (
            state.or(is_queue.then_some(StateFilter::Unresolved)),
            is_queue.then_some(Order::Blocked),
        );
        let filter = IncidentFilter {
            cluster,
            customer,
            node,
            gpu,
            kind,
            severity,
            state,
            parent,
            top_level,
            start,
            end,
            order,
            or_corrected: false,
        };
        let page = incidents::list(
            tenants.db(),
            &clusters,
            &filter,
            &PageRequest { limit: Some(limit), cursor: None },
        )
        .await?;
        if json {
            return output::json(&page);
        }
        let rows = page.items.iter().map(|Incident { id, cluster, state, verdict, .. }| {
            [
                id.to_string(),
                verdict.severity.to_string(),
                state.to_string(),
                verdict.first_seen_at.to_string(),
                or_dash(cluster.as_ref()),
                verdict.blocks.gpus.to_string(),
                verdict.action.to_string(),
                verdict.summary.clone(),
            ]
        });
        output::table(
            ["ID", "SEVERITY", "STATE", "SINCE", "CLUSTER", "GPUS", "ACTION", "SUMMARY"],
            rows,
        )?;
        page.next.map_or(Ok(()), |_| output::line("(there are more: raise --limit)"))
    }
}

fn show(IncidentDetail { incident, timeline, .. }: &IncidentDetail) -> Result<()> {
    let place = incident
        .cluster
        .as_ref()
        .map_or_else(|| "the fleet".to_owned(), |id| format!("cluster {id}"));
    output::line(format!("incident {} of {place} is {}", incident.id, incident.state))?;
    let verdict = &incident.verdict;
    show_verdict(verdict)?;
    field("seen", format!("{} to {}", verdict.first_seen_at, verdict.last_seen_at))?;
    for episode in &incident.episodes {
        let name = if episode.cordoned { "cordoned" } else { "episode" };
        field(
            name,
            format!(
                "{} to {}",
                episode.began_at,
                episode.ended_at.map_or("now".to_owned(), |at| at.to_string())
            ),
        )?;
    }
    if let Some(correction) = &incident.correction {
        field("corrected", correction.describe())?;
    }
    field("blocks", &verdict.blocks)?;
    if let Some(trend) = verdict.trend {
        field(
            "trend",
            format!("+{} in a day, +{} in 7, +{} in 30", trend.day, trend.week, trend.month),
        )?;
    }
    if !verdict.nodes.is_empty() {
        field("nodes", verdict.nodes.join(", "))?;
    }
    field("assignee", or_dash(incident.assignee.as_ref()))?;
    output::line("")?;
    let rows = timeline.iter().map(|entry| {
        [
            entry.at.to_string(),
            entry.event.to_string(),
            or_dash(entry.actor.as_ref()),
            entry.text.clone(),
        ]
    });
    output::table(["TIME", "EVENT", "BY", "TEXT"], rows)
}

fn show_rules(json: bool) -> Result<()> {
    if json {
        return output::json(&faults::rules().into_iter().collect::<model::Page<_>>());
    }
    let rows = faults::rules().into_iter().map(|rule| {
        let (blame, action) = (rule.blame.to_string(), rule.action.to_string());
        [rule.id.to_owned(), or_dash(rule.severity), blame, action, rule.explanation.to_owned()]
    });
    output::table(["RULE", "SEVERITY", "BLAME", "ACTION", "MEANING"], rows)
}
