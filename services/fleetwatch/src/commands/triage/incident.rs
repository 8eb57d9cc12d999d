use alert_routing::Period;
use anyhow::Result;
use axum::http::Method;
use faults::{Blame, Incident, Kind, Severity};
use incidents::{Handover, IncidentDetail, IncidentFilter, Order, StateFilter};
use model::time::{Time, now_ms};
use serde_json::json;

use super::{LocationFilter, field, show_verdict};
use crate::client::{Client, Needs, Target, api_path};
use crate::output::{self, or_dash};

#[derive(clap::Subcommand)]
pub enum Command {
    #[command(flatten)]
    Stored(Stored),
    /// List the rules that decide incidents
    Rules,
}

#[derive(clap::Subcommand)]
pub enum Stored {
    /// List the queue, by severity and GPUs blocked, or with --all every incident, newest first
    List(Box<List>),
    /// Show one incident with its evidence and timeline
    Show {
        /// The incident's number
        id: i64,
    },
    /// Open an incident for a fault that no signal has shown
    Open {
        /// The cluster's id
        cluster: model::ClusterId,
        /// The node's name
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
    Acknowledge {
        /// The incident's number
        id: i64,
    },
    /// Take back an acknowledgement, which pages again
    Unacknowledge {
        /// The incident's number
        id: i64,
    },
    /// Show what has opened and changed lately, and what still waits
    Handover {
        /// How far back
        #[arg(long, default_value = "12h", value_name = "DURATION")]
        since: Period,
    },
    /// Assign it, and notify the assignee's receivers
    Assign {
        /// The incident's number
        id: i64,
        /// The name that they sign in with [default: nobody]
        assignee: Option<String>,
    },
    /// Add a note, which only staff see
    Note {
        /// The incident's number
        id: i64,
        /// The note
        text: String,
    },
    /// Resolve it by hand. It reopens if the fault happens again
    Resolve {
        /// The incident's number
        id: i64,
        /// The customer sees it
        note: Option<String>,
    },
    /// Reopen it, which pages again
    Reopen {
        /// The incident's number
        id: i64,
    },
    /// Correct what the customer's report says of it. This replaces an earlier correction
    Correct {
        /// The incident's number
        id: i64,
        /// When the fault really began
        #[arg(long, value_name = "TIME")]
        began: Option<Time>,
        /// When it really ended
        #[arg(long, value_name = "TIME")]
        ended: Option<Time>,
        /// Whose fault it really was
        #[arg(long)]
        blame: Option<Blame>,
        /// It was a false alarm. This also resolves it
        #[arg(long)]
        void: bool,
        /// The customer reads it
        #[arg(long, required_unless_present = "withdraw")]
        reason: Option<String>,
        /// Withdraw the correction
        #[arg(long, conflicts_with_all = ["began", "ended", "blame", "void", "reason"])]
        withdraw: bool,
    },
    /// Print the evidence for an RMA, as JSON
    Export {
        /// The incident's number
        id: i64,
    },
}

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    place: LocationFilter,
    /// Only this node
    #[arg(long)]
    node: Option<String>,
    /// Only this GPU
    #[arg(long, value_name = "UUID")]
    gpu: Option<String>,
    /// Only those assigned to this person
    #[arg(long, value_name = "NAME")]
    assignee: Option<String>,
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
    /// From this time
    #[arg(long, value_name = "TIME")]
    start: Option<Time>,
    /// Up to this time
    #[arg(long, value_name = "TIME")]
    end: Option<Time>,
    /// Resolved and grouped ones too
    #[arg(long)]
    all: bool,
    /// The most to list
    #[arg(long, default_value_t = 100)]
    limit: usize,
}

impl Command {
    pub async fn run(self, target: &Target) -> Result<()> {
        match self {
            Self::Rules => show_rules(target.wants_json()),
            Self::Stored(command) => {
                target.with(Needs::Nothing, async |api| command.run(api).await).await
            }
        }
    }
}

impl Stored {
    async fn run(self, api: &Client) -> Result<()> {
        let take = |id: i64, action: &str| api.post(api_path!("/api/incidents/{}/{}", id, action));
        let call = match self {
            Self::List(list) => return list.run(api).await,
            Self::Export { id } => {
                return api.get(api_path!("/api/incidents/{}/export", id)).show_json().await;
            }
            Self::Handover { since } => {
                return api
                    .get("/api/handover")
                    .query(json!({"since": Time(now_ms() - since.0)}))
                    .show(show_handover)
                    .await;
            }
            Self::Show { id } => api.get(api_path!("/api/incidents/{}", id)),
            Self::Open { cluster, node, summary, severity, action } => {
                let new = json!({"cluster": cluster, "node": node, "summary": summary, "severity": severity, "action": action});
                api.get(api_path!(
                    "/api/incidents/{}",
                    api.post("/api/incidents").json(new).read::<Incident>().await?.id
                ))
            }
            Self::Acknowledge { id } => take(id, "acknowledge"),
            Self::Unacknowledge { id } => take(id, "unacknowledge"),
            Self::Assign { id, assignee } => take(id, "assign").json(json!({"assignee": assignee})),
            Self::Note { id, text } => take(id, "notes").json(json!({"text": text})),
            Self::Resolve { id, note } => take(id, "resolve").json(json!({"note": note})),
            Self::Reopen { id } => take(id, "reopen"),
            Self::Correct { id, reason: None, .. } => {
                api.delete(api_path!("/api/incidents/{}/correction", id))
            }
            Self::Correct { id, began, ended, blame, void, reason, .. } => {
                let correction = json!({"began_at": began, "ended_at": ended, "blame": blame, "void": void, "reason": reason});
                api.call(Method::PUT, api_path!("/api/incidents/{}/correction", id))
                    .json(correction)
            }
        };
        call.show(|detail| show(&detail)).await
    }
}

impl List {
    async fn run(self, api: &Client) -> Result<()> {
        let Self {
            place: LocationFilter { cluster, customer },
            node,
            gpu,
            assignee,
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
        let top_level = Some(is_queue && node.is_none() && gpu.is_none() && assignee.is_none());
        let (state, order) = (
            state.or(is_queue.then_some(StateFilter::Unresolved)),
            is_queue.then_some(Order::Blocked),
        );
        let filter = IncidentFilter {
            cluster,
            customer,
            node,
            gpu,
            assignee,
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
        api.get("/api/incidents")
            .query(filter)
            .query(json!({"limit": limit}))
            .show_all(show_all)
            .await
    }
}

fn show_all(incidents: Vec<Incident>) -> Result<()> {
    let rows = incidents.into_iter().map(|Incident { id, cluster, state, verdict, .. }| {
        [
            id.to_string(),
            verdict.severity.to_string(),
            state.to_string(),
            verdict.first_seen_at.to_string(),
            or_dash(cluster),
            verdict.blocks.gpus.to_string(),
            verdict.action.to_string(),
            verdict.summary,
        ]
    });
    output::table(
        ["ID", "SEVERITY", "STATE", "SINCE", "CLUSTER", "GPUS", "ACTION", "SUMMARY"],
        rows,
    )
}

fn show_handover(Handover { since, opened, changed, waiting, truncated }: Handover) -> Result<()> {
    output::line(format!("Opened since {since}:"))?;
    show_all(opened)?;
    output::line("\nChanged:")?;
    let rows = changed.iter().flat_map(|one| {
        one.entries.iter().map(|entry| {
            [
                one.incident.id.to_string(),
                entry.at.to_string(),
                or_dash(entry.actor.as_ref()),
                entry.text.clone(),
            ]
        })
    });
    output::table(["ID", "TIME", "BY", "TEXT"], rows)?;
    output::line("\nStill waiting:")?;
    show_all(waiting)?;
    if truncated { output::line("(there is more than is shown)") } else { Ok(()) }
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
