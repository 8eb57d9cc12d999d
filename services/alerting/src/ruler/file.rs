//! Runs one revision of one rule file. A round's states commit together with its outbox entries, so whoever takes
//! over carries on without a lost or a second page.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;
use std::time::{Duration, Instant};

use db::{Lease, outbox};
use metrics::{counter, histogram};
use model::time::{Time, now_ms};
use model::{ClusterKey, ClusterSet, ClusterState, Labels, Scope};
use query::rules::{ClusterEvaluation, GroupRound};
use rules::report::Round;
use rules::{Evaluator, GroupState, RuleFile};
use tokio_util::sync::CancellationToken;

use super::recorder::Recorder;
use super::{Error, Ruler};
use crate::pause;

/// At a start, for the writer's first word. Rules that read no samples must not wait for it for ever.
const TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct FileRun {
    ruler: Ruler,
    lease: Lease,
    name: String,
    scope: Scope,
    /// Empty if it has been deleted.
    file: Arc<RuleFile>,
    /// By group.
    due_ms: Vec<i64>,
    evaluators: BTreeMap<ClusterKey, Evaluator>,
    /// What the database holds, by group name.
    saved: BTreeMap<String, BTreeMap<ClusterKey, GroupState>>,
    /// The groups that have a round in the database and are no longer in the file.
    removed: Vec<String>,
    recorder: Recorder,
    /// When each evaluator last forgot what it had recorded.
    forgot_ms: BTreeMap<ClusterKey, i64>,
}

impl FileRun {
    pub async fn load(ruler: Ruler, name: &str, lease: Lease) -> Result<Self, Error> {
        let (scope, updated_at, file) =
            match alerts::rule_files::get(ruler.tenants.db(), &Scope::Fleet, name).await {
                Err(db::Error::NotFound(_)) => (Scope::Fleet, Time(0), RuleFile::default()),
                found => {
                    let (info, text) = found?;
                    let file = query::compute(move |_| Ok(RuleFile::parse(&text))).await??;
                    (info.scope(), info.updated_at, file)
                }
            };
        let mut progress = alerts::rule_files::progress::<Round, GroupState>(
            ruler.tenants.db(),
            &Scope::Fleet,
            name,
        )
        .await?;
        let due_ms = file.groups.iter().map(|group| {
            let last = progress.rounds.remove(&group.name).filter(|round| round.at > updated_at);
            last.map_or(0, |round| round.at.0 + group.interval_ms)
        });
        Ok(Self {
            due_ms: due_ms.collect(),
            removed: progress.rounds.into_keys().collect(),
            saved: progress.states,
            name: name.to_owned(),
            file: Arc::new(file),
            evaluators: BTreeMap::new(),
            recorder: Recorder::default(),
            forgot_ms: BTreeMap::new(),
            ruler,
            lease,
            scope,
        })
    }

    /// Only a deleted file, or one without groups, ends before `end`.
    pub async fn run(mut self, end: &CancellationToken) -> Result<(), Error> {
        self.follow_fleet().await?;
        let mut freshness = self.ruler.freshness.subscribe();
        let known = async { freshness.wait_for(|freshness| freshness.is_known).await.is_ok() };
        end.run_until_cancelled(tokio::time::timeout(TIMEOUT, known)).await;
        let started_ms = now_ms();
        self.due_ms.iter_mut().for_each(|due_ms| *due_ms = started_ms.max(*due_ms));

        while let Some((due_ms, group)) = self.due_ms.iter().copied().zip(0..).min() {
            if !pause(end, Duration::from_millis((due_ms - now_ms()).max(0) as u64)).await {
                break;
            }
            let clusters = self.follow_fleet().await?;
            let interval_ms = self.file.groups[group].interval_ms;
            let missed = (now_ms() - due_ms).max(0) / interval_ms;
            counter!("fleetwatch_rule_rounds_missed_total").increment(missed as u64);
            let clock_ms = due_ms + missed * interval_ms;
            self.due_ms[group] = clock_ms + interval_ms;
            let Some(round) =
                end.run_until_cancelled(self.evaluate(group, clock_ms, clusters)).await
            else {
                break;
            };
            self.save(group, round?).await?;
        }
        Ok(())
    }

    /// Gives each cluster an evaluator, and resolves the alerts of rules and clusters that are gone.
    async fn follow_fleet(&mut self) -> Result<ClusterSet, Error> {
        let tenants = &self.ruler.tenants;
        let clusters = tenants
            .fleet()
            .await?
            .within(&self.scope)
            .filter(|cluster| cluster.spec.state != ClusterState::Retired);
        let (mut resolved, mut changed) = (Vec::new(), Vec::new());
        for (name, by_cluster) in &mut self.saved {
            let group = self.file.groups.iter().find(|group| group.name == *name);
            for (key, states) in by_cluster.iter_mut() {
                let rules = group
                    .filter(|_| clusters.by_key(*key).is_some())
                    .map_or(&[][..], |group| &group.rules);
                let is_gone =
                    |id: &String, _: &mut _| !rules.iter().any(|rule| rule.outline.id == *id);
                let gone: Vec<_> = states.extract_if(.., is_gone).collect();
                resolved.extend(gone.iter().flat_map(|(_, state)| state.resolve_all(now_ms())));
                changed.extend((!gone.is_empty()).then(|| (name, *key, states.clone())));
            }
            by_cluster.retain(|_, states| !states.is_empty());
        }
        if !changed.is_empty() || !self.removed.is_empty() {
            let mut tx = tenants.db().begin_under(&self.lease, now_ms()).await?;
            for (group, key, states) in changed {
                alerts::rule_files::save_state(
                    &mut tx,
                    &self.name,
                    group,
                    key,
                    Some(&states).filter(|states| !states.is_empty()),
                )
                .await?;
            }
            for group in take(&mut self.removed) {
                alerts::rule_files::save_round(&mut tx, &self.name, &group, None::<&Round>).await?;
            }
            for alert in &resolved {
                outbox::push(&mut tx, alert).await?;
            }
            tx.commit().await?;
        }

        self.evaluators.retain(|key, _| clusters.by_key(*key).is_some());
        for cluster in clusters.iter() {
            let evaluator = self.evaluators.entry(cluster.key).or_insert_with(|| {
                let mut evaluator = Evaluator::new(
                    &self.name,
                    &self.file,
                    cluster.clone(),
                    &self.ruler.external_url,
                );
                let states = self.saved.iter().filter_map(|(group, all)| {
                    Some((group.clone(), all.get(&cluster.key)?.clone()))
                });
                evaluator.states = states.collect();
                evaluator.is_customers_file = !self.scope.is_staff();
                evaluator
            });
            evaluator.cluster = cluster.clone();
        }
        Ok(clusters)
    }

    async fn evaluate(
        &mut self,
        group: usize,
        clock_ms: i64,
        clusters: ClusterSet,
    ) -> Result<Round, Error> {
        let Ruler { querier, names, slots, freshness, .. } = &self.ruler;
        let _slot = slots.acquire().await;
        let (started, freshness) = (Instant::now(), freshness.borrow().clone());
        for (key, evaluator) in &mut self.evaluators {
            let forgot_ms = self.forgot_ms.entry(*key).or_default();
            if freshness.watermark.of(*key) > *forgot_ms {
                evaluator.forget_recorded();
                *forgot_ms = now_ms();
            }
        }
        let newest_ms = self
            .evaluators
            .keys()
            .filter_map(|key| Some((*key, freshness.newest_ms(*key, now_ms())?)))
            .collect();
        let mut names = names.of(querier, &clusters, &newest_ms, now_ms()).await;
        let evaluations =
            take(&mut self.evaluators).into_iter().map(|(key, evaluator)| ClusterEvaluation {
                evaluator,
                newest_ms: newest_ms.get(&key).copied(),
                metric_names: names.remove(&key),
            });
        let round = GroupRound {
            file: self.file.clone(),
            group,
            clock_ms,
            clusters,
            evaluations: evaluations.collect(),
            outage: None,
        };
        let GroupRound { evaluations, outage, .. } = querier.evaluate_rules(round).await?;
        if let Some(error) = &outage {
            tracing::warn!(%error, file = self.name, "rules stand still until the store answers");
        }
        self.evaluators =
            evaluations.into_iter().map(|one| (one.evaluator.cluster.key, one.evaluator)).collect();
        let waiting = self
            .evaluators
            .keys()
            .copied()
            .filter(|key| outage.is_some() || !newest_ms.contains_key(key));
        histogram!("fleetwatch_rule_round_seconds").record(started.elapsed());
        Ok(Round {
            at: Time(clock_ms),
            seconds: started.elapsed().as_secs_f64(),
            waiting: waiting.collect(),
        })
    }

    /// Exporters name a node in many ways, and its silence must mute the alerts of all of them.
    async fn name_nodes(&mut self) -> Result<(), Error> {
        for (key, evaluator) in &mut self.evaluators {
            if evaluator.output.alerts.is_empty() {
                continue;
            }
            let names = incidents::triage_state::node_names(self.ruler.tenants.db(), *key).await?;
            for alert in &mut evaluator.output.alerts {
                let node = names.node_of(&alert.labels);
                let node = node.filter(|node| alert.labels.get("node") != Some(node));
                alert.members =
                    node.map(|node| Labels::new([("node", node)])).into_iter().collect();
            }
        }
        Ok(())
    }

    /// After an error this is ahead of the database, and must be dropped.
    async fn save(&mut self, group: usize, round: Round) -> Result<(), Error> {
        self.name_nodes().await?;
        let group = &self.file.groups[group].name;
        let saved = self.saved.entry(group.clone()).or_default();
        let mut tx = self.ruler.tenants.db().begin_under(&self.lease, now_ms()).await?;
        for (key, evaluator) in &mut self.evaluators {
            let states = evaluator.states.get(group).filter(|states| !states.is_empty());
            if states != saved.get(key) {
                alerts::rule_files::save_state(&mut tx, &self.name, group, *key, states).await?;
                match states {
                    Some(states) => saved.insert(*key, states.clone()),
                    None => saved.remove(key),
                };
            }
            let failures = states
                .into_iter()
                .flat_map(|states| states.values())
                .filter(|state| state.error.is_some());
            counter!("fleetwatch_rule_failures_total").increment(failures.count() as u64);
            for alert in take(&mut evaluator.output.alerts) {
                outbox::push(&mut tx, &alert).await?;
            }
        }
        alerts::rule_files::save_round(&mut tx, &self.name, group, Some(&round)).await?;
        tx.commit().await?;

        for evaluator in self.evaluators.values_mut() {
            self.recorder.add(&evaluator.cluster, take(&mut evaluator.output.series), now_ms());
        }
        self.recorder.publish(&self.ruler.bus, now_ms()).await;
        Ok(())
    }
}
