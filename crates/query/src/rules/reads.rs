//! The store as the source of one cluster's rules. A read also fetches what the next clusters, or the next steps, will
//! ask for. It lives on the evaluation's own thread, and blocks it while reading.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use model::{CLUSTER_LABEL, ClusterKey, ClusterSet, Matcher, Series};
use promql::{Selection, Source};
use rules::without_place;
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::metrics::reader::Reader;
use crate::{Error, Querier};

/// Each time a read is too large, it is tried with a quarter of the clusters and of the time ahead.
const MAX_NARROWINGS: u32 = 5;

pub(super) type Visit<'a> = &'a mut dyn FnMut(&Series) -> Result<(), promql::Error>;

pub(super) struct Reads {
    pub querier: Querier,
    clusters: ClusterSet,
    ahead_ms: i64,
    runtime: Handle,
    abandoned: watch::Receiver<()>,
    /// Metrics that no cluster has.
    absent: BTreeSet<String>,
    held: RefCell<Vec<CachedRead>>,
    outage: Cell<Option<Error>>,
}

/// The last read for selections with these matchers and this length.
struct CachedRead {
    matchers: Vec<Matcher>,
    length_ms: i64,
    narrowings: u32,
    read: Arc<Read>,
}

#[derive(Default)]
struct Read {
    start_ms: i64,
    end_ms: i64,
    series: BTreeMap<ClusterKey, Vec<Series>>,
    samples: usize,
}

pub(super) struct ClusterSource<'a> {
    reads: &'a Reads,
    cluster: ClusterKey,
    /// This cluster and those that follow, each with the time that it reads at, in order of time.
    queue: &'a [(ClusterKey, i64)],
}

impl Reads {
    pub fn new(
        querier: &Querier,
        clusters: ClusterSet,
        ahead_ms: i64,
        runtime: Handle,
        abandoned: watch::Receiver<()>,
    ) -> Self {
        let (absent, held, outage) = Default::default();
        Self {
            querier: querier.clone(),
            clusters,
            ahead_ms,
            runtime,
            abandoned,
            absent,
            held,
            outage,
        }
    }

    pub fn without(self, absent: BTreeSet<String>) -> Self {
        Self { absent, ..self }
    }

    pub fn source<'a>(
        &'a self,
        cluster: ClusterKey,
        queue: &'a [(ClusterKey, i64)],
    ) -> ClusterSource<'a> {
        ClusterSource { reads: self, cluster, queue }
    }

    /// Why a scan was cancelled, if the store was the cause.
    pub fn take_outage(&self) -> Option<Error> {
        self.outage.take()
    }

    /// Between rules, lets go of what is held once it fills half the room.
    pub fn make_room(&mut self) {
        if self.room() < self.querier.limits.samples_held() / 2 {
            self.held.get_mut().clear();
        }
    }

    fn room(&self) -> usize {
        let held = self.held.borrow().iter().map(|held| held.read.samples).sum();
        self.querier.limits.samples_held().saturating_sub(held)
    }

    pub fn wait<T>(&self, read: impl Future<Output = T>) -> Result<T, promql::Error> {
        let mut abandoned = self.abandoned.clone();
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                _ = abandoned.changed() => Err(promql::Error::Cancelled),
                result = read => Ok(result),
            }
        })
    }

    /// A limit is the rule's own failure. Anything else cancels it.
    pub fn fail(&self, error: Error) -> promql::Error {
        match error {
            _ if self.abandoned.has_changed().is_err() => promql::Error::Cancelled,
            Error::Execution(cause) | Error::Invalid(cause) => promql::Error::Execution(cause),
            outage => {
                self.outage.set(Some(outage));
                promql::Error::Cancelled
            }
        }
    }
}

impl ClusterSource<'_> {
    /// None if even this cluster's series alone are too many to hold.
    fn shared(&self, selection: &Selection) -> Result<Option<Arc<Read>>, promql::Error> {
        let (matchers, length_ms) = (&selection.matchers, selection.end_ms - selection.start_ms);
        let mut all = self.reads.held.borrow_mut();
        let alike = |held: &CachedRead| held.length_ms == length_ms && held.matchers == *matchers;
        let covers = |read: &Read| {
            read.start_ms <= selection.start_ms
                && selection.end_ms <= read.end_ms
                && read.series.contains_key(&self.cluster)
        };
        if let Some(held) = all.iter().find(|held| alike(held) && covers(&held.read)) {
            return Ok(Some(held.read.clone()));
        }
        // A read that lies far off in time is that of a selector with another offset.
        let passed = |read: &Read| {
            read.series.is_empty()
                || (0..=2 * self.reads.ahead_ms).contains(&(selection.start_ms - read.start_ms))
        };
        let earlier = all.iter().position(|held| alike(held) && passed(&held.read));
        let mut narrowings = earlier.map_or(0, |index| all.swap_remove(index).narrowings);
        drop(all);
        let mut read = None;
        while read.is_none() && narrowings <= MAX_NARROWINGS {
            read = self.read(selection, narrowings)?.map(Arc::new);
            narrowings += u32::from(read.is_none());
        }
        // One cluster that is too large says nothing of the next.
        let narrowings = narrowings.min(MAX_NARROWINGS);
        let held = CachedRead {
            matchers: matchers.clone(),
            length_ms,
            narrowings,
            read: read.clone().unwrap_or_default(),
        };
        self.reads.held.borrow_mut().push(held);
        Ok(read)
    }

    fn read(&self, selection: &Selection, narrowings: u32) -> Result<Option<Read>, promql::Error> {
        use telemetry_store::Error::{OutOfMemory, TooManySamples, TooManySeries, TooMuchMemory};
        let Reads { querier, clusters, ahead_ms, .. } = self.reads;
        let ahead_ms = ahead_ms >> (2 * narrowings);
        let peers = self.queue.iter().take(self.queue.len() >> (2 * narrowings));
        let peers = peers
            .take_while(|(_, time_ms)| time_ms - self.queue[0].1 <= ahead_ms)
            .map(|(key, _)| *key);
        let mut series: BTreeMap<_, _> =
            peers.chain([self.cluster]).map(|key| (key, Vec::new())).collect();
        let clusters = clusters.filter(|cluster| series.contains_key(&cluster.key));
        let keys: BTreeMap<_, _> =
            clusters.iter().map(|cluster| (cluster.id().as_str(), cluster.key)).collect();

        let (start_ms, end_ms) = (selection.start_ms, selection.end_ms + ahead_ms);
        let wider = telemetry_store::Selection {
            matchers: &selection.matchers,
            start_ms,
            end_ms,
            windows: None,
        };
        let limits =
            telemetry_store::ReadLimits { samples: self.reads.room() / 2, ..querier.read_limits() };
        let found = match self.reads.wait(querier.store.select(&clusters, &wider, &limits))? {
            Err(TooManySamples(_) | TooManySeries(_) | TooMuchMemory | OutOfMemory(_)) => {
                return Ok(None);
            }
            found => found.map_err(|error| self.reads.fail(error.into()))?,
        };
        let mut samples = 0;
        for one in found {
            let key = one.labels.get(CLUSTER_LABEL).and_then(|id| keys.get(id));
            let Some(own) = key.and_then(|key| series.get_mut(key)) else { continue };
            samples += one.samples.len()
                + one.histograms.len()
                + one.labels.encoded().len() / size_of::<model::Sample>();
            own.push(Series { labels: without_place(&one.labels), ..one });
        }
        Ok(Some(Read { start_ms, end_ms, series, samples }))
    }

    fn stream(&self, selection: &Selection, visit: Visit) -> Result<(), promql::Error> {
        let Reads { querier, clusters, runtime, abandoned, .. } = self.reads;
        let own = clusters.filter(|cluster| cluster.key == self.cluster);
        let reader = Reader::new(querier, own, runtime.clone(), abandoned.clone());
        let scanned = reader.scan(selection, &mut |series| {
            visit(&Series { labels: without_place(&series.labels), ..series.clone() })
        });
        reader.take_failure().map_or(scanned, |failure| Err(self.reads.fail(failure)))
    }
}

impl Source for ClusterSource<'_> {
    fn scan(&self, selection: &Selection, visit: Visit) -> Result<(), promql::Error> {
        if selection.metric_name().is_some_and(|name| self.reads.absent.contains(name)) {
            return Ok(());
        }
        match self.shared(selection)? {
            Some(read) => read.series.get(&self.cluster).into_iter().flatten().try_for_each(visit),
            None => self.stream(selection, visit),
        }
    }
}
