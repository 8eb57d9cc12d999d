//! Evaluates the rule files. They are divided among shards, and each runs as a task of its own.

mod clock_skew;
mod file;
mod freshness;
mod global;
mod names;
mod recorder;
mod self_service;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use bus::Bus;
use clock_skew::ClockSkews;
use db::{Lease, Shard};
use file::FileRun;
use freshness::{Freshness, Tracker};
use model::time::now_ms;
use model::{Scope, Signal};
use names::MetricNames;
use query::Querier;
use rules::{DEFAULT_PACK, DEFAULT_PACK_NAME, RuleFile};
use self_service::SelfService;
use tasks::watchdog;
use tenants::Tenants;
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::{pause, shard_of};

const SHARDS: u32 = 8;
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// A sample waits for two of these before a rule sees it.
const INGEST_POLL_INTERVAL: Duration = Duration::from_millis(200);
const RESTART_BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_max_delay(Duration::from_secs(4))
    .with_jitter()
    .without_max_times();
/// Of staff's files. Each may hold as much memory as one query.
const CONCURRENT_GROUPS: usize = 4;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Db(#[from] db::Error),
    #[error(transparent)]
    Query(#[from] query::Error),
    #[error(transparent)]
    Rules(#[from] rules::InvalidRules),
}

#[derive(Clone)]
pub struct Ruler {
    tenants: Tenants,
    bus: Bus,
    querier: Querier,
    external_url: String,
    names: Arc<MetricNames>,
    slots: Arc<Semaphore>,
    self_service: Arc<SelfService>,
    /// Of metrics and of logs. Empty at first.
    freshness: watch::Sender<Arc<BTreeMap<Signal, Freshness>>>,
}

impl Ruler {
    /// Give it a querier of its own, so that dashboards never hold up rules.
    pub fn new(tenants: &Tenants, bus: &Bus, querier: Querier, external_url: &str) -> Self {
        Self {
            tenants: tenants.clone(),
            bus: bus.clone(),
            querier,
            external_url: external_url.to_owned(),
            names: Arc::default(),
            slots: Arc::new(Semaphore::new(CONCURRENT_GROUPS)),
            self_service: Arc::default(),
            freshness: watch::Sender::default(),
        }
    }

    pub async fn run(self, stop: CancellationToken) -> Result<(), Infallible> {
        let shards = self.tenants.db().run_shards("rules", SHARDS, stop.clone(), |shard| {
            watchdog::watch("rules", self.clone().run_shard(shard))
        });
        tokio::join!(
            shards,
            stop.run_until_cancelled(self.self_service.share_counts(&self.tenants)),
            stop.run_until_cancelled(watchdog::watch("rules' watermark", self.follow_ingest()))
        );
        Ok(())
    }

    async fn follow_ingest(&self) {
        let mut signals = [Signal::Metrics, Signal::Logs]
            .map(|signal| (signal, Tracker::default(), ClockSkews::default()));
        loop {
            match tokio::try_join!(
                ingest_status::acceptances(self.tenants.db()),
                ingest_status::watermark::get(self.tenants.db())
            ) {
                Ok((accepted, watermark)) => {
                    let freshness = signals.iter_mut().map(|(signal, tracker, skews)| {
                        let own = accepted.iter().filter(|((_, of), _)| of == signal);
                        let arrivals = own.filter_map(|((key, _), last)| {
                            Some((*key, (last.last_at.0, skews.newest_ms(*key, last)?)))
                        });
                        (*signal, tracker.observe(arrivals.collect(), watermark.clone(), now_ms()))
                    });
                    self.freshness.send_replace(Arc::new(freshness.collect()));
                }
                Err(error) => tracing::warn!(%error, "cannot tell how far ingest has come"),
            }
            tokio::time::sleep(INGEST_POLL_INTERVAL).await;
        }
    }

    async fn run_shard(self, Shard { index, lease, stop }: Shard) -> Result<(), Error> {
        let is_ours = |name: &String| shard_of(name, SHARDS) == index;
        if is_ours(&DEFAULT_PACK_NAME.to_owned()) {
            let outline = RuleFile::parse(DEFAULT_PACK)?.outline();
            alerts::rule_files::install_built_in(
                self.tenants.db(),
                DEFAULT_PACK_NAME,
                DEFAULT_PACK,
                &outline,
            )
            .await?;
        }
        let (mut tasks, mut listed) = (JoinSet::new(), None);
        // By file, its revision and what ends its task. A deleted file has no revision.
        let mut running = BTreeMap::<String, (Option<i64>, CancellationToken)>::new();
        let mut wanted = BTreeMap::new();
        while !stop.is_cancelled() {
            let revision = Some(alerts::rule_files::revision(self.tenants.db()).await?);
            if revision != listed {
                let files = alerts::rule_files::list(self.tenants.db(), &Scope::Fleet).await?;
                let deleted = alerts::rule_files::abandoned(self.tenants.db())
                    .await?
                    .into_iter()
                    .chain(running.keys().cloned());
                wanted = deleted.map(|name| (name, None)).collect();
                wanted.extend(files.into_iter().map(|file| (file.name, Some(file.revision))));
                wanted.retain(|name, _| is_ours(name));
                listed = revision;
            }
            for (name, revision) in &wanted {
                match running.get(name) {
                    Some((current, _)) if current == revision => {}
                    // The next task starts from what this one leaves in the database, so it waits for its end.
                    Some((_, end)) => end.cancel(),
                    None => {
                        let end = stop.child_token();
                        tasks.spawn(self.clone().run_file(
                            name.clone(),
                            lease.clone(),
                            end.clone(),
                        ));
                        running.insert(name.clone(), (*revision, end));
                    }
                }
            }
            tokio::select! {
                Some(ended) = tasks.join_next() => {
                    let name = ended.map_err(|panic| query::Error::Unavailable(panic.to_string()))??;
                    if running.remove(&name).is_some_and(|(_, end)| !end.is_cancelled()) {
                        // It had nothing more to do.
                        wanted.remove(&name);
                    }
                }
                _ = pause(&stop, POLL_INTERVAL) => {}
            }
        }
        while tasks.join_next().await.is_some() {}
        Ok(())
    }

    /// Gives the name back at `end`, or sooner if the file is deleted or has no groups.
    async fn run_file(
        self,
        name: String,
        lease: Lease,
        end: CancellationToken,
    ) -> Result<String, Error> {
        let mut delays = RESTART_BACKOFF.build();
        loop {
            let run =
                async { FileRun::load(self.clone(), &name, lease.clone()).await?.run(&end).await };
            match run.await {
                Err(error @ Error::Db(db::Error::LeaseLost(_))) => return Err(error),
                Err(error) => {
                    tracing::error!(%error, file = name, "rules failed and will start again")
                }
                Ok(()) => return Ok(name),
            }
            if !pause(&end, delays.next().unwrap_or_default()).await {
                return Ok(name);
            }
        }
    }
}
