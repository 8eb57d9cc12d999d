//! What operators and triage ask of a cluster's controller. The customer's policy there has the last word.

use db::{Db, Error, Result, parse_all};
use faults::{Blame, Incident, Kind, RepairState, Severity};
use incidents::key_list;
use model::time::{DAY_MS, MINUTE_MS, Time};
use model::{Cluster, ClusterId, ClusterKey, ClusterSet, ClusterState};
use remediation::sync::{Command, CommandKind};
use remediation::{Action, Gpu, Phase};
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;
use utoipa::ToSchema;

use crate::controllers;

const LASTS_MS: i64 = 10 * MINUTE_MS;
const TRIAGE: &str = "triage";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = RepairInstruction)]
pub enum Instruction {
    Approve,
    Reject,
    Pause,
    Resume,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schema(as = RepairCommandState)]
pub enum CommandState {
    Sent,
    Accepted,
    Refused,
    Expired,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = SentRepairCommand)]
pub struct SentCommand {
    pub cluster: ClusterId,
    pub state: CommandState,
    pub refusal: Option<String>,
    #[serde(flatten)]
    pub command: Command,
}

/// Those of the last day, newest first.
pub async fn list(db: &Db, clusters: &ClusterSet, now_ms: i64) -> Result<Vec<SentCommand>> {
    let keys = key_list(clusters, false);
    let sql = format!(
        "SELECT cluster_key, refusal, document FROM repair_commands WHERE cluster_key IN ({keys}) AND expires_ms > $1 ORDER BY id DESC"
    );
    let rows: Vec<(i64, Option<String>, String)> =
        sqlx::query_as(AssertSqlSafe(sql)).bind(now_ms - DAY_MS).fetch_all(db.pool()).await?;
    let mut all = Vec::new();
    for (key, refusal, document) in rows {
        let Some(cluster) = clusters.by_key(ClusterKey(key as u32)) else { continue };
        let command: Command = serde_json::from_str(&document)?;
        let state = match refusal.as_deref() {
            Some("") => CommandState::Accepted,
            Some(_) => CommandState::Refused,
            None if command.expires_at.0 <= now_ms => CommandState::Expired,
            None => CommandState::Sent,
        };
        all.push(SentCommand {
            cluster: cluster.id().clone(),
            state,
            refusal: refusal.filter(|why| !why.is_empty()),
            command,
        });
    }
    Ok(all)
}

pub async fn unanswered(db: &Db, cluster: ClusterKey, now_ms: i64) -> Result<Vec<Command>> {
    let sql = "SELECT document FROM repair_commands WHERE cluster_key = $1 AND expires_ms > $2 AND refusal IS NULL ORDER BY id";
    let all: Vec<Command> = parse_all(
        sqlx::query_scalar(sql).bind(i64::from(cluster)).bind(now_ms).fetch_all(db.pool()).await?,
    )?;
    Ok(all.into_iter().map(|command| Command { by: String::new(), ..command }).collect())
}

struct Sender<'a> {
    db: &'a Db,
    actor: &'a str,
    cluster: &'a Cluster,
    now_ms: i64,
}

impl Sender<'_> {
    /// What the controller is known to refuse is refused here.
    async fn check(&self, clusters: &ClusterSet, is_proposal: bool) -> Result<()> {
        let (id, own) = (self.cluster.id(), clusters.filter(|other| other.key == self.cluster.key));
        let problem = match controllers::list(self.db, &own, self.now_ms).await?.pop() {
            None => "has no remediation controller",
            Some(controller) if controller.is_silent => "has a controller that has stopped calling",
            Some(_) if is_proposal && self.cluster.spec.state != ClusterState::Live => {
                "is not live"
            }
            Some(it) if is_proposal && !it.settings.takes_proposals => {
                "takes no proposals: its customer can set BACKEND_PROPOSALS"
            }
            Some(it) if !is_proposal && !it.settings.takes_approvals => {
                "takes no approvals or pauses from us: its customer can use kubectl, or set BACKEND_APPROVALS"
            }
            Some(_) => return Ok(()),
        };
        Err(Error::Conflict(format!("cluster {id} {problem}")))
    }

    async fn send(&self, node: &str, kind: CommandKind, cause: &str) -> Result<SentCommand> {
        let mut tx = self.db.begin().await?;
        // It also grows past the ids of a database that was restored from an older backup.
        let id = tx.next_id("repair_commands").await? + self.now_ms / MINUTE_MS * 10_000;
        let command = Command {
            id,
            node: node.to_owned(),
            expires_at: Time(self.now_ms + LASTS_MS),
            by: self.actor.to_owned(),
            kind,
        };
        let query =
            sqlx::query("INSERT INTO repair_commands VALUES ($1, $2, $3, $4, NULL, $5)").bind(id);
        let query = query.bind(i64::from(self.cluster.key)).bind(cause).bind(command.expires_at.0);
        query.bind(serde_json::to_string(&command)?).execute(&mut *tx).await?;
        let sent = SentCommand {
            cluster: self.cluster.id().clone(),
            state: CommandState::Sent,
            refusal: None,
            command,
        };
        tx.audit(self.actor, "repair.command", self.cluster.id().as_str(), &sent).await?;
        tx.commit().await?;
        Ok(sent)
    }

    async fn propose(
        &self,
        node: &str,
        action: Action,
        incident: Option<&Incident>,
        cause: &str,
    ) -> Result<SentCommand> {
        let facts = incidents::inventory::facts_of(self.db, self.cluster, node).await?;
        let gpu = incident.and_then(|Incident { verdict, .. }| {
            Some(Gpu {
                uuid: verdict.gpu.clone()?,
                serial: verdict.hardware.as_ref().and_then(|it| it.serial.clone()),
            })
        });
        let (incident, boot_id) = (incident.map(|it| it.id), facts.and_then(|facts| facts.boot_id));
        self.send(node, CommandKind::Propose { action, incident, boot_id, gpu }, cause).await
    }
}

/// `attempt` is the one that the operator has looked at.
pub async fn instruct(
    db: &Db,
    actor: &str,
    clusters: &ClusterSet,
    id: i64,
    (instruction, attempt): (Instruction, Option<u32>),
    now_ms: i64,
) -> Result<SentCommand> {
    let repair = crate::get(db, clusters, id, now_ms).await?;
    let (report, conflict) =
        (repair.report, |what: &str| Err(Error::Conflict(format!("repair {id} {what}"))));
    let (uid, waits) = (report.uid, report.phase == Phase::AwaitingApproval);
    let kind = match instruction {
        _ if repair.ticket.is_some() => {
            return conflict("was marked by hand, and can only be ended");
        }
        _ if report.phase.is_over() => return conflict("is over"),
        _ if attempt.is_some_and(|attempt| attempt != report.attempt) => {
            return conflict("has moved on to another attempt");
        }
        Instruction::Approve | Instruction::Reject if !waits => {
            return conflict("is not waiting for approval");
        }
        Instruction::Approve => CommandKind::Approve {
            uid,
            attempt: report.attempt,
            action: report.action.unwrap_or_default(),
        },
        Instruction::Reject => CommandKind::Reject { uid, attempt: report.attempt },
        Instruction::Pause => CommandKind::Pause { uid },
        Instruction::Resume => CommandKind::Resume { uid },
    };
    let cluster =
        clusters.get(&repair.cluster).ok_or_else(|| Error::NotFound(format!("repair {id}")))?;
    let sender = Sender { db, actor, cluster, now_ms };
    sender.check(clusters, false).await?;
    sender.send(&report.node, kind, "").await
}

pub async fn propose(
    db: &Db,
    actor: &str,
    clusters: &ClusterSet,
    (cluster, node): (&Cluster, &str),
    action: Action,
    now_ms: i64,
) -> Result<SentCommand> {
    incidents::check_node_name(node)?;
    let sender = Sender { db, actor, cluster, now_ms };
    sender.check(clusters, true).await?;
    sender.propose(node, action, None, "").await
}

/// Triage's action already reflects the GPU's earlier faults.
fn proposal_for(Incident { verdict, .. }: &Incident, now_ms: i64) -> Option<Action> {
    let is_due = verdict.severity == Severity::Critical
        && !verdict.test
        && !matches!(verdict.blame, Blame::Configuration | Blame::Application)
        && !matches!(verdict.kind, Kind::Silent | Kind::Manual | Kind::Repair)
        && verdict.repair.is_none_or(|repair| repair.state == RepairState::Cordoned)
        && now_ms - verdict.last_seen_at.0 < LASTS_MS;
    match verdict.action {
        _ if !is_due => None,
        faults::Action::ResetGpu => Some(Action::ResetGpu),
        faults::Action::RebootNode => Some(Action::Reboot),
        faults::Action::Rma => Some(Action::Provider),
        _ => None,
    }
}

/// Once for each unresolved incident and action, where the cluster takes proposals.
pub async fn propose_for<'a>(
    db: &Db,
    clusters: &ClusterSet,
    incidents: impl Iterator<Item = &'a Incident>,
    now_ms: i64,
) -> Result<()> {
    let mut takers = controllers::list(db, clusters, now_ms).await?;
    takers.retain(|controller| controller.settings.takes_proposals && !controller.is_silent);
    for incident in incidents
        .filter(|incident| takers.iter().any(|it| Some(&it.cluster) == incident.cluster.as_ref()))
    {
        let cluster = incident
            .cluster
            .as_ref()
            .and_then(|id| clusters.get(id))
            .filter(|it| it.spec.state == ClusterState::Live);
        let (Some(cluster), Some(node), Some(action)) =
            (cluster, &incident.verdict.node, proposal_for(incident, now_ms))
        else {
            continue;
        };
        let cause = format!("{} {} {action}", incident.id, incident.reopened);
        let query =
            sqlx::query("SELECT id FROM repair_commands WHERE cluster_key = $1 AND cause = $2");
        if query
            .bind(i64::from(cluster.key))
            .bind(&cause)
            .fetch_optional(db.pool())
            .await?
            .is_none()
        {
            Sender { db, actor: TRIAGE, cluster, now_ms }
                .propose(node, action, Some(incident), &cause)
                .await?;
        }
    }
    Ok(())
}
