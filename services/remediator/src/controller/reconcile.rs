//! Carries out one decision about one node. Nothing is done from the cache: all that it rests on is read first.

use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1;
use model::time::now_ms;
use remediation::sync::Command;
use remediation::{Decision, Effect, Outcome, Phase, Pod, Status, View};
use tokio::time::Instant;

use super::{Controller, LastEffect, PhaseId, RETRY};
use crate::kubernetes::code_of;
use crate::kubernetes::remediations::StoredRemediation;
use crate::provider;
use crate::redfish::Bmc;

/// Of a remediation that waits for pods, of any other, and of one that is over.
const POLL_PODS: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_secs(3);
const POLL_OVER: Duration = Duration::from_secs(600);
const EVICTION_RETRY: Duration = Duration::from_secs(5);
const CALL_RETRY: Duration = Duration::from_secs(10);

fn phase_of(stored: &StoredRemediation) -> PhaseId {
    (
        stored.remediation.uid.clone(),
        stored.remediation.status.as_ref().and_then(|status| status.since),
    )
}

impl Controller<'_> {
    pub(super) async fn work_on(&mut self, name: &str, is_news: bool) {
        let (subject, stored) = (format!("node {name}"), self.cache.remediation(name));
        let needs_pods = self.status(name).is_some_and(|status| status.phase.needs_pods());
        let must_read =
            needs_pods || is_news && stored.is_some() || self.warnings.contains_key(&subject);
        if must_read || self.decide(name, &[]) != Decision::default() {
            match self.reconcile(name).await {
                // Something changed between our read and our write.
                Err(error) if code_of(&error) == Some(409) => return self.queue.now(name),
                Err(error) => {
                    self.warn(&subject, Some(error));
                    return self.queue.after(name, RETRY);
                }
                Ok(has_changed) => {
                    self.warn(&subject, None);
                    if has_changed {
                        return self.queue.now(name);
                    }
                }
            }
        }
        let has_fault = self.cache.node(name).is_some_and(|member| member.node.has_fault(now_ms()));
        match self.status(name).map(|status| status.phase) {
            Some(phase) if phase.needs_pods() => self.queue.after(name, POLL_PODS),
            phase if has_fault || phase.is_some_and(|phase| !phase.is_over()) => {
                self.queue.after(name, POLL)
            }
            Some(_) => self.queue.after(name, POLL_OVER),
            None => drop(self.last_effects.remove(name)),
        }
    }

    fn status(&self, name: &str) -> Option<&Status> {
        self.cache.remediation(name)?.remediation.status.as_ref()
    }

    fn last_effect(&self, name: &str) -> Option<&LastEffect> {
        let phase = phase_of(self.cache.remediation(name)?);
        self.last_effects.get(name).filter(|last| last.phase == phase)
    }

    fn decide(&mut self, name: &str, pods: &[Pod]) -> Decision {
        let pool = self.cache.node(name).and_then(|member| member.pool.clone());
        let pool = pool.and_then(|pool| self.cache.summary(&pool).cloned());
        let is_open = |command: &&Command| {
            command.node == name && self.answers.iter().all(|it| it.command != command.id)
        };
        let view = View {
            policy: &self.cluster.settings.policy,
            node: self.cache.node(name).map(|member| &member.node),
            pods,
            pool: pool.as_ref(),
            command: self.commands.iter().find(is_open),
            outcome: self.last_effect(name).and_then(|last| last.outcome.as_ref()),
            is_own_node: self.cluster.settings.own_node.as_deref() == Some(name),
            now_ms: now_ms(),
        };
        let stored = self.cache.remediation(name);
        match stored.filter(|it| {
            it.problem.is_some() && !it.remediation.is_deleted && view.policy.remediates
        }) {
            Some(_) => Decision::default(),
            None => remediation::decide(&view, stored.map(|it| &it.remediation)),
        }
    }

    /// Returns whether it has changed anything that the next decision goes by.
    pub(super) async fn reconcile(&mut self, name: &str) -> Result<bool> {
        let cluster = self.cluster;
        let stored = cluster.remediation(name).await?;
        let pods = match stored.as_ref().is_some_and(|it| it.remediation.has_finalizer) {
            true => cluster.pods_on(name).await?,
            false => Vec::new(),
        };
        let object = cluster.node(name).await?;
        self.cache.put_node(
            name,
            object.as_ref().map(|object| cluster.member(object, &self.cache.pools)),
        );
        match stored.clone() {
            Some(stored) => drop(self.cache.put_remediation(stored)),
            None => self.cache.remove_remediation(name),
        }
        if let Some(stored) = stored.as_ref().filter(|it| {
            !it.shows_validity && (it.problem.is_some() || it.remediation.status.is_some())
        }) {
            self.cache.put_remediation(cluster.set_status(stored, None).await?);
            return Ok(true);
        }

        let Decision { status, effects, answer } = self.decide(name, &pods);
        let mut has_changed = status.is_some() || answer.is_some();
        if let Some((stored, status)) = stored.zip(status) {
            self.cache.put_remediation(cluster.set_status(&stored, Some(&status)).await?);
            let known = stored
                .remediation
                .status
                .and_then(|mut old| old.steps.pop())
                .map_or(0, |last| last.number);
            for step in status.steps.iter().filter(|step| step.number > known) {
                tracing::info!(node = name, phase = %step.phase, "{}", step.text);
            }
            if status.phase == Phase::Released
                && self.cache.node(name).is_some_and(|it| it.node.marks.is_cordoned)
            {
                tracing::warn!(node = name, "the node stays cordoned");
            }
        }
        let may_retry = self
            .last_effect(name)
            .is_none_or(|last| last.retry_at.is_some_and(|at| at <= Instant::now()));
        for effect in effects {
            if may_retry
                || !matches!(effect, Effect::Evict(_) | Effect::PowerOn | Effect::TellProvider)
            {
                has_changed |= self.apply(name, object.as_ref(), &pods, effect).await?;
            }
        }
        self.answers.extend(answer);
        Ok(has_changed)
    }

    async fn apply(
        &mut self,
        name: &str,
        object: Option<&v1::Node>,
        pods: &[Pod],
        effect: Effect,
    ) -> Result<bool> {
        let cluster = self.cluster;
        let Some(stored) = self.cache.remediation(name).cloned() else {
            return Ok(self.cache.put_remediation(cluster.create_remediation(name).await?));
        };
        let (status, phase) =
            (stored.remediation.status.clone().unwrap_or_default(), phase_of(&stored));
        let node = || object.zip(self.cache.node(name).cloned()).context("the node has gone");
        let outcome = match effect {
            Effect::Create => return Ok(true),
            Effect::Delete => return cluster.delete_remediation(&stored).await.map(|()| true),
            Effect::AddFinalizer | Effect::RemoveFinalizer => {
                self.cache.put_remediation(
                    cluster.set_finalizer(&stored, effect == Effect::AddFinalizer).await?,
                );
                return Ok(true);
            }
            Effect::Mark(marks) => {
                let member =
                    cluster.member(&cluster.mark(node()?.0, &marks).await?, &self.cache.pools);
                anyhow::ensure!(
                    member.node.marks == marks,
                    "something undoes the changes to the Node"
                );
                return Ok(self.cache.put_node(name, Some(member)));
            }
            Effect::DeletePod(pod) => return cluster.delete_pod(&pod).await.map(|()| true),
            Effect::Evict(pod) => cluster.evict(&pod).await?,
            Effect::RunPod => {
                let member = node()?.1;
                let pool = member
                    .pool
                    .and_then(|pool| self.cache.pools.get(&pool))
                    .unwrap_or(&cluster.settings.default_pool);
                cluster.run_pod(&member.node, &status, pool).await?
            }
            Effect::StepDown => {
                self.wants_to_step_down = true;
                None
            }
            Effect::TellProvider => {
                let ((object, member), webhook) =
                    (node()?, cluster.settings.webhook.clone().context("there is no webhook")?);
                let provider_id = object
                    .spec
                    .as_ref()
                    .and_then(|spec| spec.provider_id.as_deref())
                    .unwrap_or_default();
                let request = provider::request(
                    &phase.0,
                    &member.node,
                    provider_id,
                    &status,
                    pods.iter().any(Pod::is_workload),
                );
                return Ok(self.spawn(name, phase, provider::tell(webhook, request)));
            }
            Effect::PowerCycle | Effect::PowerOn => {
                let info = node()?.0.status.as_ref().and_then(|status| status.node_info.as_ref());
                let uuid = info.map_or("", |info| &info.system_uuid);
                match cluster
                    .secret(&format!("bmc-{name}"))
                    .await
                    .and_then(|secret| Bmc::new(&secret, uuid))
                {
                    Ok(bmc) if effect == Effect::PowerCycle => {
                        return Ok(self.spawn(name, phase, bmc.power_cycle()));
                    }
                    Ok(bmc) => return Ok(self.spawn(name, phase, bmc.power_on())),
                    Err(error) if effect == Effect::PowerCycle => {
                        Some(Outcome::Refused(format!("{error:#}")))
                    }
                    Err(error) => return Err(error),
                }
            }
        };
        if outcome.is_some() {
            let retry_at = Some(Instant::now() + EVICTION_RETRY);
            self.last_effects.insert(name.to_owned(), LastEffect { phase, outcome, retry_at });
        }
        Ok(false)
    }

    /// Returns `false`: nothing has changed yet.
    fn spawn(
        &mut self,
        name: &str,
        phase: PhaseId,
        call: impl Future<Output = Result<Outcome>> + Send + 'static,
    ) -> bool {
        let (name, outcome) =
            (name.to_owned(), self.last_effect(name).and_then(|last| last.outcome.clone()));
        self.last_effects
            .insert(name.clone(), LastEffect { phase: phase.clone(), outcome, retry_at: None });
        self.calls.spawn(async move {
            (name, phase, call.await.unwrap_or_else(|error| Outcome::Failed(format!("{error:#}"))))
        });
        false
    }

    pub(super) fn note_call(&mut self, name: &str, phase: PhaseId, outcome: Outcome) {
        if let Some(last) = self.last_effects.get_mut(name).filter(|last| last.phase == phase) {
            (last.outcome, last.retry_at) = (Some(outcome), Some(Instant::now() + CALL_RETRY));
            self.queue.now(name);
        }
    }
}
