//! The leader's loop. It reconciles one node at a time, so each decision sees what all earlier ones have taken out.

mod cache;
mod queue;
mod reconcile;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::StreamExt;
use in_cluster::IngestClient;
use kube::ResourceExt;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use model::time::Time;
use remediation::Outcome;
use remediation::sync::{Answer, Command, ControllerSettings, Request};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, interval, sleep};

use self::cache::Cache;
use self::queue::Queue;
use crate::backend;
use crate::kubernetes::Cluster;
use crate::kubernetes::lease::Election;

const UPKEEP: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);
/// A page of Nodes is held whole while it is read.
const PAGE_SIZE: u32 = 100;
const MAX_WARNINGS: usize = 5;

/// A phase of one remediation: its UID, and when the phase began.
type PhaseId = (String, Option<Time>);

/// What came of a node's last effect.
struct LastEffect {
    phase: PhaseId,
    outcome: Option<Outcome>,
    /// When it may be tried again. `None` while it is under way.
    retry_at: Option<Instant>,
}

pub struct Controller<'a> {
    cluster: &'a Cluster,
    cache: Cache,
    queue: Queue,
    last_effects: HashMap<String, LastEffect>,
    /// Calls to BMCs and the provider, which must hold up no other node.
    calls: JoinSet<(String, PhaseId, Outcome)>,
    commands: Vec<Command>,
    answers: Vec<Answer>,
    /// By what each is about.
    warnings: BTreeMap<String, String>,
    wants_to_step_down: bool,
}

impl<'a> Controller<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        let (cache, queue, last_effects, calls, commands, answers, warnings, wants_to_step_down) =
            Default::default();
        Self {
            cluster,
            cache,
            queue,
            last_effects,
            calls,
            commands,
            answers,
            warnings,
            wants_to_step_down,
        }
    }

    /// Never returns.
    pub async fn run(mut self, backend: Option<&IngestClient>, election: &Election) {
        let ((state, reported), (fetched, mut commands)) =
            (watch::channel(None), watch::channel(Vec::new()));
        let work = async {
            loop {
                if let Err(error) = self.follow(&state, &mut commands, election).await {
                    self.warn("the cluster", Some(error));
                    sleep(RETRY).await;
                }
            }
        };
        tokio::join!(work, backend::keep_in_sync(backend, reported, fetched));
    }

    /// Returns when the pools have changed, since each Node must then be read again.
    async fn follow(
        &mut self,
        state: &watch::Sender<Option<Request>>,
        commands: &mut watch::Receiver<Vec<Command>>,
        election: &Election,
    ) -> Result<()> {
        self.cache = Cache::new(self.cluster.pools().await?.0);
        self.warn("the cluster", None);
        let config = watcher::Config::default().page_size(PAGE_SIZE);
        let mut nodes = std::pin::pin!(
            watcher::watcher(self.cluster.nodes(), config.clone()).default_backoff()
        );
        let mut remediations =
            std::pin::pin!(watcher::watcher(self.cluster.remediations(), config).default_backoff());
        let (mut has_nodes, mut has_remediations, mut upkeep) = (false, false, interval(UPKEEP));
        upkeep.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            // No budget is spent from half of a list.
            let is_whole = has_nodes && has_remediations;
            tokio::select! {
                Some(event) = nodes.next() => {
                    let event = self.warn_of("watching Nodes", event);
                    has_nodes = is_listed(has_nodes, event.as_ref());
                    match event {
                        Some(Event::Init) => self.cache.clear_nodes(),
                        Some(Event::InitApply(node) | Event::Apply(node)) => self.note_node(&node.name_any(), Some(&node)),
                        Some(Event::Delete(node)) => self.note_node(&node.name_any(), None),
                        _ => {}
                    }
                    continue;
                }
                Some(event) = remediations.next() => {
                    let event = self.warn_of("watching NodeRemediations", event);
                    has_remediations = is_listed(has_remediations, event.as_ref());
                    match event {
                        Some(Event::Init) => self.cache.clear_remediations(),
                        Some(Event::InitApply(object) | Event::Apply(object)) => {
                            let name = object.name_any();
                            if self.cache.put_remediation(object.into()) {
                                self.queue.now(&name);
                            }
                        }
                        // Its successor may be in the cache already, so the API server is asked.
                        Some(Event::Delete(object)) => self.queue.now(&object.name_any()),
                        _ => {}
                    }
                }
                Ok(()) = commands.changed() => {
                    self.commands.clone_from(&commands.borrow_and_update());
                    self.answers.retain(|answer| self.commands.iter().any(|command| command.id == answer.command));
                    self.commands.iter().for_each(|command| self.queue.now(&command.node));
                }
                Some(Ok((name, phase, outcome))) = self.calls.join_next() => self.note_call(&name, phase, outcome),
                (name, is_news) = self.queue.next(), if is_whole => self.work_on(&name, is_news).await,
                _ = upkeep.tick(), if is_whole => if !self.keep_up().await? {
                    return Ok(());
                },
            }
            if std::mem::take(&mut self.wants_to_step_down) {
                election.step_down();
            }
            if has_nodes && has_remediations {
                self.report(state);
            }
        }
    }

    fn note_node(&mut self, name: &str, object: Option<&k8s_openapi::api::core::v1::Node>) {
        let member = object.map(|object| self.cluster.member(object, &self.cache.pools));
        let has_fault =
            member.as_ref().is_some_and(|member| member.node.has_fault(model::time::now_ms()));
        if self.cache.put_node(name, member)
            && (has_fault || self.cache.remediation(name).is_some())
        {
            self.queue.now(name);
        }
    }

    /// Returns whether the pools are as they were.
    async fn keep_up(&mut self) -> Result<bool> {
        let (pools, stored) = self.cluster.pools().await?;
        if pools != self.cache.pools {
            return Ok(false);
        }
        for pool in stored {
            let summary = self.cache.summary(&pool.name).cloned().unwrap_or_default();
            let written = self.cluster.set_pool_status(&pool, summary.nodes, summary.healthy).await;
            self.warn(
                &format!("NodePool {}", pool.name),
                written.err().or(pool.pool.err().map(anyhow::Error::msg)),
            );
        }
        if self.cluster.settings.policy.remediates {
            let outcome = self.cluster.ensure_tolerations().await;
            if matches!(outcome, Ok(true)) {
                tracing::warn!(
                    "the GPU Operator did not tolerate our taint, as after its upgrades; it does now"
                );
            }
            self.warn("the GPU Operator's tolerations", outcome.err());
        }
        Ok(true)
    }

    /// A warning is logged once, and reported to the backend for as long as it holds.
    fn warn(&mut self, subject: &str, error: Option<anyhow::Error>) {
        let Some(error) = error.map(|error| format!("{error:#}")) else {
            self.warnings.remove(subject);
            return;
        };
        if self.warnings.insert(subject.to_owned(), error.clone()).as_ref() != Some(&error) {
            tracing::warn!(subject, error);
        }
    }

    fn warn_of<T>(&mut self, subject: &str, outcome: Result<T, watcher::Error>) -> Option<T> {
        outcome
            .inspect(|_| self.warn(subject, None))
            .map_err(|error| self.warn(subject, Some(anyhow::anyhow!("{error}"))))
            .ok()
    }

    fn report(&mut self, state: &watch::Sender<Option<Request>>) {
        let warnings = self
            .warnings
            .iter()
            .take(MAX_WARNINGS)
            .map(|(subject, error)| format!("{subject}: {error}"));
        let settings = ControllerSettings::of(&self.cluster.settings.policy, warnings.collect());
        let is_same = state
            .borrow()
            .as_ref()
            .is_some_and(|last| (&last.settings, &last.answers) == (&settings, &self.answers));
        if self.cache.take_remediations_changed() || !is_same {
            state.send_replace(Some(Request {
                sequence: 0,
                settings,
                remediations: self.cache.reports(),
                answers: self.answers.clone(),
            }));
        }
    }

    /// With a policy that does not remediate. Returns the nodes that stay cordoned.
    pub async fn release_all(mut self) -> Result<Vec<String>> {
        let mut cordoned = Vec::new();
        for stored in self.cluster.all_remediations().await? {
            self.cluster.check_prefix(&stored.name).await?;
            for steps in 0.. {
                ensure!(steps < 20, "{} keeps changing: has the controller stopped?", stored.name);
                if !self.reconcile(&stored.name).await? {
                    break;
                }
            }
            let is_cordoned =
                self.cache.node(&stored.name).is_some_and(|member| member.node.marks.is_cordoned);
            cordoned.extend(is_cordoned.then_some(stored.name));
        }
        Ok(cordoned)
    }
}

fn is_listed<T>(was: bool, event: Option<&Event<T>>) -> bool {
    matches!(event, Some(Event::InitDone)) || was && !matches!(event, Some(Event::Init))
}
