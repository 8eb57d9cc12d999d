//! A simulated cluster whose nodes the real state machine repairs. It reports through the real ingest port.

use std::time::Duration;

use anyhow::Result;
use model::ClusterId;
use model::time::{MINUTE_MS, SECOND_MS, now_ms};
use remediation::simulation::Simulation;
use remediation::sync::{self, ControllerSettings, Reply};
use remediation::{Action, Mode, Phase, PodKind, Policy, Share};
use simulator::{Change, Cluster, ClusterPlan, Exporters, Fault, Request, Shipper};
use tenants::Grant;
use tokio_util::sync::CancellationToken;

use super::fleet::{TIMEOUT, TOKEN_NAME, register_cluster};
use crate::serve::Server;

const NODES: usize = 4;
const HISTORY_MS: i64 = 25 * MINUTE_MS;
const STEP_MS: i64 = 30 * SECOND_MS;
/// It listens this long for a command, and then moves on.
const LISTEN: Duration = Duration::from_secs(3);
/// A simulated node is down for three minutes.
const REBOOT_MS: i64 = 200 * SECOND_MS;

pub struct RepairedCluster {
    telemetry: Cluster,
    controller: Simulation,
    shipper: Shipper,
    /// With the controller's token.
    caller: Shipper,
    /// When, and on which node.
    faults: Vec<(i64, usize)>,
}

impl RepairedCluster {
    /// Only the first run has history, which a later one would contradict.
    pub async fn register(server: &Server) -> Result<Self> {
        let (id, now_ms): (ClusterId, _) = ("sim-fjord-auto".parse()?, now_ms());
        let is_first = server.tenants.cluster(&id).await.is_err();
        let start_ms = if is_first { now_ms - HISTORY_MS } else { now_ms };
        let exporters = Exporters { agent: true, dcgm: false, node: false, ..Exporters::ALL };
        let plan = ClusterPlan {
            customer: "sim-fjord".into(),
            exporters,
            ..ClusterPlan::new(id.as_str(), NODES, 1, start_ms)
        };
        let telemetry = Cluster::new(plan.scraped_every(STEP_MS));
        let shipper = register_cluster(server, telemetry.plan()).await?;
        let token = server
            .tenants
            .issue_token(super::ACTOR, Some(TOKEN_NAME), Grant::Remediation { cluster: id }, None)
            .await?;

        let policy = Policy {
            mode: Mode::InCluster,
            max_unavailable: Share::Nodes(2),
            hold_ms: MINUTE_MS,
            takes_proposals: true,
            takes_approvals: true,
            ..Policy::default()
        };
        let mut controller = Simulation::new(
            policy,
            (0..NODES).map(|node| telemetry.node_name(node).to_owned()),
            start_ms,
        );
        controller.repair_ms = REBOOT_MS;
        // The pod that nothing would start again is what makes the second repair wait for approval.
        for (index, node) in controller.nodes.values_mut().enumerate() {
            node.add_pod(if index == 2 { PodKind::Ownerless } else { PodKind::Workload });
        }
        let faults = vec![
            (start_ms + 2 * MINUTE_MS, 1),
            ((now_ms - 4 * MINUTE_MS).max(start_ms + MINUTE_MS), 2),
        ];
        Ok(Self {
            telemetry,
            controller,
            caller: shipper.clone().with_token(&token.token),
            shipper,
            faults,
        })
    }

    pub fn id(&self) -> Result<ClusterId> {
        Ok(self.shipper.cluster().parse()?)
    }

    pub async fn play(mut self, stop: CancellationToken) -> Result<()> {
        let play = async {
            loop {
                let until_ms = now_ms().min(self.controller.now_ms + 2 * HISTORY_MS);
                while self.controller.now_ms < until_ms {
                    self.step(until_ms.min(self.controller.now_ms + STEP_MS));
                }
                if let Err(error) = self.report().await {
                    tracing::warn!(cluster = self.shipper.cluster(), %error, "simulated telemetry was dropped");
                    tokio::time::sleep(LISTEN).await;
                }
            }
        };
        stop.run_until_cancelled(play).await;
        Ok(())
    }

    /// What the controller does to a node shows in the node's telemetry.
    fn step(&mut self, time_ms: i64) {
        let before = self.controller.nodes.clone();
        for (_, index) in self.faults.extract_if(.., |(due_ms, _)| *due_ms <= time_ms) {
            self.telemetry
                .schedule(time_ms - 1, Change::Fault(index, Fault::Xid { gpu: index, code: 79 }));
            self.controller
                .nodes
                .values_mut()
                .skip(index)
                .take(1)
                .for_each(|node| node.set_condition("GpuBus", Some(true)));
        }
        self.controller.run_at(time_ms);
        for (index, (old, new)) in
            before.values().zip(self.controller.nodes.values_mut()).enumerate()
        {
            let change = match (old.node.marks.is_cordoned, new.node.marks.is_cordoned) {
                (false, true) => Some(Change::Cordon(index)),
                (true, false) => Some(Change::Uncordon(index)),
                _ => None,
            };
            let reboots =
                old.busy.is_none() && new.busy.is_some_and(|(action, _)| action >= Action::Reboot);
            change
                .into_iter()
                .chain(reboots.then_some(Change::Repair(index)))
                .for_each(|it| self.telemetry.schedule(time_ms, it));
            if new.status().is_some_and(|status| status.phase == Phase::Restored)
                && new.pods.is_empty()
            {
                new.add_pod(PodKind::Workload);
            }
        }
    }

    async fn report(&mut self) -> Result<()> {
        for request in
            self.telemetry.advance(self.controller.now_ms).requests(self.shipper.cluster())?
        {
            self.shipper.deliver(&request, TIMEOUT).await?;
        }
        let report = sync::Request {
            sequence: now_ms(),
            settings: ControllerSettings::of(&self.controller.policy, Vec::new()),
            remediations: self.controller.reports(),
            answers: self.controller.answers.clone(),
        };
        let request = Request {
            path: sync::PATH,
            content_encoding: None,
            body: serde_json::to_vec(&report)?.into(),
        };
        let Ok(reply) = tokio::time::timeout(LISTEN, self.caller.send(&request)).await else {
            return Ok(());
        };
        let mut commands = serde_json::from_str::<Reply>(&reply?.body)?.commands;
        // The two simulations have boot ids of their own.
        for command in &mut commands {
            if let sync::CommandKind::Propose { boot_id, .. } = &mut command.kind {
                *boot_id = None;
            }
        }
        (self.controller.commands, self.controller.answers) = (commands, Vec::new());
        Ok(())
    }
}
