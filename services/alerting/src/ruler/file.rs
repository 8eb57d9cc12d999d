//! Runs one revision of one rule file. A round's states commit together with its outbox entries, so whoever takes
//! over carries on without a lost or a second page.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::sync::Arc;
use std::time::{Duration, Instant};

use db::{Lease, outbox};
use metrics::{counter, histogram};
use model::time::{Time, now_ms};
use model::{
    CLUSTER_LABEL, ClusterKey, ClusterSet, ClusterState, CustomerId, Labels, Scope, Signal,
};
use query::rules::{ClusterEvaluation, GroupRound};
use rules::report::Round;
use rules::{Evaluator, GLOBAL_KEY, GroupState, RuleFile};
use tokio_util::sync::CancellationToken;

use super::recorder::Recorder;
use super::{Error, Ruler, global, self_service};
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
    /// The time at which global groups last read.
    global_ms: BTreeMap<Signal, i64>,
}

impl FileRun {
    pub async fn load(ruler: Ruler, name: &str, lease: Lease) -> Result<Self, Error> {
        let (scope, updated_at, file) =
            match alerts::rule_files::get(ruler.tenants.db(), &Scope::Fleet, name).await {
                Err(db::Error::NotFound(_)) => (Scope::Fleet, Time(0), RuleFile::default()),
                found => {
                    let (info, text) = found?;
                    let (source, self_service) = (text.clone(), info.self_service);
                    let file =
                        query::compute(move |_| Ok(RuleFile::parse_stored(&source, self_service)))
                            .await??;
                    alerts::rule_files::refresh_outline(
                        ruler.tenants.db(),
                        name,
                        &text,
                        &file.outline(),
                    )
                    .await?;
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
            global_ms: BTreeMap::new(),
            ruler,
            lease,
            scope,
        })
    }

    /// Our own alerts watch staff's count, and a customer must not be able to raise them.
    fn count_missed(&self, rounds: u64) {
        match self.manager() {
            None => counter!("fleetwatch_rule_rounds_missed_total").increment(rounds),
            Some(_) => counter!("fleetwatch_customer_rule_rounds_missed_total").increment(rounds),
        }
    }

    /// Only a deleted file, or one without groups, ends before `end`.
    pub async fn run(mut self, end: &CancellationToken) -> Result<(), Error> {
        self.follow_fleet().await?;
        let mut freshness = self.ruler.freshness.subscribe();
        let known =
            async { freshness.wait_for(|all| all.values().any(|one| one.is_known)).await.is_ok() };
        end.run_until_cancelled(tokio::time::timeout(TIMEOUT, known)).await;
        let started_ms = now_ms();
        self.due_ms.iter_mut().for_each(|due_ms| *due_ms = started_ms.max(*due_ms));

        while let Some((due_ms, group)) = self.due_ms.iter().copied().zip(0..).min() {
            if !pause(end, Duration::from_millis((due_ms - now_ms()).max(0) as u64)).await {
                break;
            }
            let clusters = self.follow_fleet().await?;
            let paused_until_ms =
                self.manager().map_or(0, |id| self.ruler.self_service.paused_until_ms(id));
            if paused_until_ms > now_ms() {
                self.count_missed(1);
                self.due_ms[group] = paused_until_ms;
                continue;
            }
            let interval_ms = self.file.groups[group].interval_ms;
            let missed = (now_ms() - due_ms).max(0) / interval_ms;
            self.count_missed(missed as u64);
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

    /// The customer who manages the file, if one does.
    fn manager(&self) -> Option<&CustomerId> {
        self.scope.customer().filter(|_| self.file.self_service)
    }

    /// Gives each cluster an evaluator, and resolves the alerts of rules and clusters that are gone.
    async fn follow_fleet(&mut self) -> Result<ClusterSet, Error> {
        let tenants = &self.ruler.tenants;
        let fleet = tenants.fleet().await?;
        let clusters =
            fleet.within(&self.scope).filter(|cluster| cluster.spec.state != ClusterState::Retired);
        let is_retired = |labels: &Labels| {
            let cluster = labels.get(CLUSTER_LABEL).and_then(|id| fleet.cluster(id));
            cluster.is_some_and(|cluster| cluster.spec.state == ClusterState::Retired)
        };
        let (mut resolved, mut changed) = (Vec::new(), Vec::new());
        for (name, by_cluster) in &mut self.saved {
            let group = self.file.groups.iter().find(|group| group.name == *name);
            for (key, states) in by_cluster.iter_mut() {
                let rules = group
                    .filter(|group| {
                        if group.global {
                            *key == GLOBAL_KEY
                        } else {
                            clusters.by_key(*key).is_some()
                        }
                    })
                    .map_or(&[][..], |group| &group.rules);
                let is_gone =
                    |id: &String, _: &mut _| !rules.iter().any(|rule| rule.outline.id == *id);
                let mut gone: Vec<_> =
                    states.extract_if(.., is_gone).map(|(_, state)| state).collect();
                if *key == GLOBAL_KEY {
                    let retired = states.values_mut().map(|state| state.split_off(is_retired));
                    gone.extend(retired.filter(|state| !state.alerts.is_empty()));
                    if !gone.is_empty() {
                        self.evaluators.remove(key);
                    }
                }
                resolved.extend(gone.iter().flat_map(|state| state.resolve_all(now_ms())));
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

        self.evaluators.retain(|key, _| *key == GLOBAL_KEY || clusters.by_key(*key).is_some());
        let global =
            self.file.groups.iter().any(|group| group.global).then_some((GLOBAL_KEY, None));
        for (key, cluster) in clusters.iter().map(|one| (one.key, Some(one.clone()))).chain(global)
        {
            let evaluator = self.evaluators.entry(key).or_insert_with(|| {
                let mut evaluator = Evaluator::new(
                    &self.name,
                    &self.file,
                    cluster.clone(),
                    &self.ruler.external_url,
                );
                let states = (self.saved.iter())
                    .filter_map(|(group, all)| Some((group.clone(), all.get(&key)?.clone())));
                evaluator.states = states.collect();
                evaluator.is_customers_file = !self.scope.is_staff();
                if self.file.self_service {
                    let limits = self.ruler.self_service.clone();
                    evaluator.admit =
                        Some(Arc::new(move |cluster, labels| limits.admit(cluster, labels)));
                }
                evaluator
            });
            evaluator.cluster = cluster;
        }
        Ok(clusters)
    }

    async fn evaluate(
        &mut self,
        group: usize,
        clock_ms: i64,
        clusters: ClusterSet,
    ) -> Result<Round, Error> {
        let ruler = self.ruler.clone();
        let (_slot, querier) = match self.manager() {
            Some(customer) => (
                ruler.self_service.slot(customer).await,
                self_service::querier(&ruler.querier, &clusters),
            ),
            None => ([ruler.slots.acquire_owned().await.ok(), None], ruler.querier),
        };
        let started = Instant::now();
        let (round, mut waiting) = self.prepare(group, clock_ms, clusters).await;
        let GroupRound { evaluations, outage, clusters, .. } =
            querier.evaluate_rules(round).await?;
        if let Some(error) = &outage {
            tracing::warn!(%error, file = self.name, "rules are paused until the store answers");
            waiting.extend(clusters.iter().map(|cluster| cluster.key));
        }
        self.evaluators
            .extend(evaluations.into_iter().map(|one| (one.evaluator.key(), one.evaluator)));
        histogram!("fleetwatch_rule_round_seconds").record(started.elapsed());
        Ok(Round {
            at: Time(clock_ms),
            seconds: started.elapsed().as_secs_f64(),
            waiting: waiting.into_iter().collect(),
        })
    }

    /// Hands the group's evaluators to a round. Also gives the clusters that the group waits for.
    async fn prepare(
        &mut self,
        index: usize,
        clock_ms: i64,
        clusters: ClusterSet,
    ) -> (GroupRound, BTreeSet<ClusterKey>) {
        let (group, freshness) = (&self.file.groups[index], self.ruler.freshness.borrow().clone());
        for (key, evaluator) in &mut self.evaluators {
            let forgot_ms = self.forgot_ms.entry(*key).or_default();
            if freshness.values().any(|one| one.watermark.of(*key) > *forgot_ms) {
                evaluator.forget_recorded();
                *forgot_ms = now_ms();
            }
        }
        let (mut newest, mut left_out, mut names) =
            (BTreeMap::new(), BTreeSet::new(), BTreeMap::new());
        for signal in group.signals() {
            let stored_ms = |key| Some((key, freshness.get(&signal)?.newest_ms(key, now_ms())?));
            let mut newest_ms =
                clusters.iter().filter_map(|cluster| stored_ms(cluster.key)).collect();
            if signal == Signal::Metrics {
                names =
                    self.ruler.names.of(&self.ruler.querier, &clusters, &newest_ms, now_ms()).await;
            }
            if group.global {
                let last_ms = self.global_ms.entry(signal).or_default();
                let common = global::common_time(&newest_ms, clock_ms, *last_ms);
                newest_ms.clear();
                if let Some((time_ms, current)) = common {
                    newest_ms
                        .extend(current.into_iter().chain([GLOBAL_KEY]).map(|key| (key, time_ms)));
                    *last_ms = time_ms;
                }
            }
            let lacking = clusters.iter().filter(|cluster| !newest_ms.contains_key(&cluster.key));
            left_out.extend(lacking.map(|cluster| (signal, cluster.key)));
            newest.insert(signal, newest_ms);
        }
        if group.global && !names.is_empty() {
            let all = names.values().flat_map(|names| names.iter().cloned()).collect();
            names.insert(GLOBAL_KEY, Arc::new(all));
        }
        let evaluators = self.evaluators.extract_if(.., |_, evaluator| evaluator.runs(group));
        let evaluations = evaluators.map(|(key, evaluator)| ClusterEvaluation {
            evaluator,
            newest_ms: newest
                .iter()
                .filter_map(|(signal, all)| Some((*signal, *all.get(&key)?)))
                .collect(),
            metric_names: names.remove(&key),
        });
        let waiting = left_out.iter().map(|(_, key)| *key).collect();
        let round = GroupRound {
            file: self.file.clone(),
            group: index,
            clock_ms,
            clusters,
            evaluations: evaluations.collect(),
            left_out,
            time_limit: self.file.self_service.then_some(self_service::ROUND_TIME_LIMIT),
            outage: None,
        };
        (round, waiting)
    }

    /// Exporters name a node in many ways, and its silence must mute the alerts of all of them.
    async fn name_nodes(&mut self) -> Result<(), Error> {
        let (tenants, mut by_cluster) = (&self.ruler.tenants, BTreeMap::new());
        let fleet = tenants.fleet().await?;
        for evaluator in self.evaluators.values_mut() {
            for alert in &mut evaluator.output.alerts {
                let cluster = alert.labels.get(CLUSTER_LABEL).and_then(|id| fleet.cluster(id));
                let Some(key) = cluster.map(|cluster| cluster.key) else { continue };
                let names = match by_cluster.entry(key) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => {
                        new.insert(incidents::triage_state::node_names(tenants.db(), key).await?)
                    }
                };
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
        let is_staffs = self.manager().is_none();
        let group = &self.file.groups[group].name;
        let saved = self.saved.entry(group.clone()).or_default();
        let mut tx = self.ruler.tenants.db().begin_under(&self.lease, now_ms()).await?;
        let (mut sent, mut stored) = (0, 0);
        for (key, evaluator) in &mut self.evaluators {
            sent += evaluator.output.alerts.len();
            let states = evaluator.states.get(group).filter(|states| !states.is_empty());
            if states != saved.get(key) {
                stored += states
                    .into_iter()
                    .flatten()
                    .map(|(_, state)| state.alerts.len())
                    .sum::<usize>();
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
            if is_staffs {
                counter!("fleetwatch_rule_failures_total").increment(failures.count() as u64);
            }
            for alert in take(&mut evaluator.output.alerts) {
                outbox::push(&mut tx, &alert).await?;
            }
        }
        alerts::rule_files::save_round(&mut tx, &self.name, group, Some(&round)).await?;
        tx.commit().await?;
        if let Some(customer) = self.manager() {
            self.ruler.self_service.count_alerts(customer, sent, stored, now_ms());
        }

        for evaluator in self.evaluators.values_mut() {
            if let Some(cluster) = &evaluator.cluster {
                self.recorder.add(cluster, take(&mut evaluator.output.series), now_ms());
            }
        }
        self.recorder.publish(&self.ruler.bus, now_ms()).await;
        Ok(())
    }
}
