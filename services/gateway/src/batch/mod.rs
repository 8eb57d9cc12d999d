//! One request's records on their way to the bus: filed under their clusters, checked, stamped and encoded.
//!
//! A decoder names the request's claims with [`Batch::admit`], then hands over each record inside [`Batch::record`],
//! so that a bad one costs only itself. No state outlives the request, until [`Accepted::remember`] after the publish.

mod logs;
mod metrics;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use bus::Message;
use model::time::{self, DAY_MS};
use model::wire::{FaultSignals, Telemetry};
use model::{Cluster, ClusterKey, Signal};
use quotas::usage::Counts;
use quotas::{SeriesCount, period_of};

pub use self::logs::Stream;
pub use self::metrics::{OpenSeries, Written, put_label};
use crate::admission::{Denial, Sender};
use crate::limits::{AHEAD_MS, EXPANDED_BYTES, KIB, RECORD_FLOOR_BYTES};
use crate::memory::Reservation;
use crate::refusal::{Refusal, RefusalReason};
use crate::replicas::Replica;
use crate::series_cache::{CachedSeries, Cursors, Key, SeriesCache};

/// A bus message is closed once it holds this much.
const MESSAGE_BYTES: usize = 512 * KIB;

/// What a request brings besides its body.
pub struct Context {
    pub sender: Sender,
    /// One for each of the sender's clusters.
    pub caches: Vec<Arc<SeriesCache>>,
    /// Of the customer that they all belong to.
    pub active_series: Arc<SeriesCount>,
    /// The most that the bus can carry in one piece.
    pub record_bytes: usize,
    /// vmagent's `extra_label` pairs, which override a series' own.
    pub extra_labels: Vec<(String, String)>,
    pub now_ms: i64,
}

pub struct Batch<'a> {
    context: &'a Context,
    memory: &'a mut Reservation,
    /// One for each admitted cluster.
    parts: Vec<Part>,
    current: usize,
    /// For counting active series.
    period: u32,
    expanded_bytes: usize,
    /// How often each log record has occurred in the request.
    occurrences: foldhash::HashMap<u64, u32>,
    /// What the health series that are new in this request can share.
    health_labels: foldhash::HashSet<model::Labels>,
    keeps_replica_labels: bool,
    accepted: Accepted,
}

/// One cluster's open message.
struct Part {
    cluster: Arc<Cluster>,
    cache: Arc<SeriesCache>,
    places: Cursors,
    /// Mixed into cache keys: all that decides a series' id and rows, besides its labels.
    seed: u64,
    rules_revision: u16,
    /// Whether the points that come now are imported history.
    is_history: bool,
    learned: foldhash::HashMap<Key, CachedSeries>,
    signal: Signal,
    telemetry: Telemetry,
    signals: FaultSignals,
    open_bytes: usize,
    open_records: u64,
    open_imported: u64,
    open_newest_ms: i64,
    /// The hash of the last stream in `telemetry`.
    open_stream: Option<u64>,
}

/// A decoded request.
#[derive(Default)]
pub struct Accepted {
    pub messages: Vec<Message>,
    /// How many live records were taken, and the newest one's time.
    pub records: BTreeMap<(ClusterKey, Signal), (u64, i64)>,
    /// How many records each reason cost, and the first one's story.
    pub refused: BTreeMap<(ClusterKey, RefusalReason), (u64, String)>,
    pub written: Written,
    /// Points of history, and those that the customer's rules dropped.
    pub imported: u64,
    pub dropped: u64,
    pub used: Counts,
    /// What was copied for triage, besides kernel lines.
    pub health_samples: u64,
    pub node_events: u64,
    /// Replicas without a verdict. Their series were left out: hold the elections and decode again.
    pub undecided: Vec<(ClusterKey, Arc<Replica>)>,
    learned: Vec<(Arc<SeriesCache>, foldhash::HashMap<Key, CachedSeries>)>,
}

impl Accepted {
    /// Adds what there is to report of a later piece of the request.
    pub fn add(&mut self, piece: Self) {
        for (key, (count, newest_ms)) in piece.records {
            let total = self.records.entry(key).or_default();
            *total = (total.0 + count, total.1.max(newest_ms));
        }
        for (key, (count, story)) in piece.refused {
            self.refused.entry(key).or_insert((0, story)).0 += count;
        }
        self.imported += piece.imported;
        self.dropped += piece.dropped;
    }

    fn count_use(&mut self, signal: Signal, records: u64, bytes: usize) {
        let used = &mut self.used;
        *match signal {
            Signal::Metrics => &mut used.samples,
            Signal::Logs => &mut used.log_records,
            Signal::Events => &mut used.events,
            Signal::Traces => &mut used.spans,
        } += records;
        if matches!(signal, Signal::Logs | Signal::Events) {
            used.log_bytes += bytes as u64;
        }
    }

    fn count_copies(&mut self, signals: &FaultSignals) {
        self.used.kernel_lines += signals.kernel_lines.len() as u64;
        self.node_events += signals.events.len() as u64;
        self.health_samples +=
            signals.series.iter().map(|series| series.values.len() as u64).sum::<u64>();
    }

    /// Call only once the messages are durable: it stops their series from being registered again.
    pub fn remember(&mut self) {
        for (cache, learned) in self.learned.drain(..) {
            learned.into_iter().for_each(|(key, known)| cache.put(key, known));
        }
    }

    /// How many records were left out, and why.
    pub fn losses(&self) -> Option<(u64, String)> {
        let losses =
            self.refused.iter().filter(|((_, reason), _)| *reason != RefusalReason::InvalidUtf8);
        let count: u64 = losses.clone().map(|(_, (count, _))| count).sum();
        let stories: Vec<_> =
            losses.map(|(_, (count, story))| format!("{count} refused: {story}")).collect();
        (!stories.is_empty()).then(|| (count, stories.join("; ")))
    }
}

impl<'a> Batch<'a> {
    pub fn new(context: &'a Context, memory: &'a mut Reservation) -> Self {
        Self {
            context,
            memory,
            parts: Vec::new(),
            current: 0,
            period: period_of(context.now_ms),
            expanded_bytes: 0,
            occurrences: Default::default(),
            health_labels: Default::default(),
            keeps_replica_labels: false,
            accepted: Accepted::default(),
        }
    }

    pub fn now_ms(&self) -> i64 {
        self.context.now_ms
    }

    /// The clusters that the sender may be.
    pub fn candidates(&self) -> &'a [Arc<Cluster>] {
        &self.context.sender.clusters
    }

    /// For imports, of which an election would drop a replica's whole history. Call it before [`Batch::admit`].
    pub fn keep_replica_labels(&mut self) {
        self.keeps_replica_labels = true;
    }

    /// History is stored and metered. It does not reach triage, and is no sign that its cluster is alive.
    pub fn set_history(&mut self, is_history: bool) {
        self.parts[self.current].is_history = is_history;
    }

    /// Decides the clusters from each record's `customer` value, which is empty when it has none.
    pub fn admit<C: AsRef<[u8]>>(&mut self, claims: impl Iterator<Item = C>) -> Result<(), Denial> {
        let context = self.context;
        let admitted = match extra_claim(&context.extra_labels) {
            Some(claim) => context.sender.admit(std::iter::once(claim))?,
            None => context.sender.admit(claims)?,
        };
        for index in admitted {
            let cluster = context.sender.clusters[index].clone();
            self.parts.push(Part {
                seed: metrics::seed(&cluster, &context.extra_labels, self.keeps_replica_labels),
                rules_revision: context.caches[index]
                    .revision_of(&cluster.customer.metric_relabel_configs),
                is_history: false,
                cluster,
                cache: context.caches[index].clone(),
                places: Cursors::default(),
                learned: Default::default(),
                signal: Signal::Metrics,
                telemetry: Telemetry::default(),
                signals: FaultSignals::default(),
                open_bytes: 0,
                open_records: 0,
                open_imported: 0,
                open_newest_ms: 0,
                open_stream: None,
            });
        }
        Ok(())
    }

    /// Files the records that follow under the cluster that the claim leads to.
    #[inline]
    pub fn select<C: AsRef<[u8]>>(&mut self, claim: impl FnOnce() -> C) -> Result<(), Refusal> {
        let sender = &self.context.sender;
        if sender.clusters.len() > 1 && extra_claim(&self.context.extra_labels).is_none() {
            self.current =
                sender.place(claim().as_ref(), self.parts.iter().map(|part| &*part.cluster))?;
        }
        Ok(())
    }

    pub fn cluster(&self) -> &Arc<Cluster> {
        &self.parts[self.current].cluster
    }

    /// Runs the decoding of one record, and counts its refusal.
    #[inline]
    pub fn record(
        &mut self,
        decode: impl FnOnce(&mut Self) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        self.group(|| 1, decode).map(drop)
    }

    /// As [`Batch::record`], for what several records depend on.
    #[inline]
    pub fn group<T>(
        &mut self,
        records: impl FnOnce() -> usize,
        decode: impl FnOnce(&mut Self) -> Result<T, Refusal>,
    ) -> Result<Option<T>, Refusal> {
        self.expand(RECORD_FLOOR_BYTES)?;
        match decode(self) {
            Ok(value) => Ok(Some(value)),
            Err(refusal) if refusal.ends_request() => Err(refusal),
            Err(refusal) => {
                self.count(refusal, records().max(1));
                Ok(None)
            }
        }
    }

    /// Replaces invalid UTF-8, and counts that it did.
    pub fn text<'t>(&mut self, bytes: &'t [u8]) -> Cow<'t, str> {
        str::from_utf8(bytes).map(Cow::Borrowed).unwrap_or_else(|_| {
            self.count_repair();
            String::from_utf8_lossy(bytes)
        })
    }

    pub fn count_repair(&mut self) {
        let message =
            "text that is not valid UTF-8 was stored with U+FFFD in place of the bad bytes";
        self.count(Refusal::new(RefusalReason::InvalidUtf8, message), 1);
    }

    fn count(&mut self, refusal: Refusal, records: usize) {
        let key = (self.cluster().key, refusal.reason);
        self.accepted.refused.entry(key).or_insert((0, refusal.message)).0 += records as u64;
    }

    /// Counts work that a small request can cause many times over.
    #[inline]
    pub fn expand(&mut self, bytes: usize) -> Result<(), Refusal> {
        self.expanded_bytes += bytes;
        if self.expanded_bytes > EXPANDED_BYTES {
            return Err(Refusal::too_large(
                "the request, once its records are written out,",
                EXPANDED_BYTES,
            ));
        }
        Ok(())
    }

    #[inline]
    pub fn check_time(&self, signal: Signal, time_ms: i64) -> Result<(), Refusal> {
        let days = self.cluster().customer.retention.days(signal);
        if (self.now_ms() - i64::from(days) * DAY_MS..=self.now_ms() + AHEAD_MS).contains(&time_ms)
        {
            return Ok(());
        }
        Err(out_of_range(time_ms, self.now_ms(), days))
    }

    /// A record that the bus cannot carry would fail its request on every retry.
    fn check_fits(&self, bytes: usize) -> Result<(), Refusal> {
        let limit = self.context.record_bytes;
        if bytes <= limit {
            return Ok(());
        }
        let message = format!(
            "a record of {bytes} bytes is over the {limit} that fit in a Kafka message: \
             shorten it, or ask the operators to raise --kafka-max-message-bytes"
        );
        Err(Refusal::new(RefusalReason::RecordTooLarge, message))
    }

    /// The open message, with room for more of the signal.
    #[inline]
    fn open(&mut self, signal: Signal, bytes: usize) -> Result<&mut Part, Refusal> {
        let part = &self.parts[self.current];
        if part.signal != signal || part.open_bytes >= MESSAGE_BYTES {
            self.close_message()?;
        }
        let part = &mut self.parts[self.current];
        part.signal = signal;
        part.open_bytes += bytes;
        Ok(part)
    }

    fn close_message(&mut self) -> Result<(), Refusal> {
        let (received_ms, part) = (self.context.now_ms, &mut self.parts[self.current]);
        let key = part.cluster.key;
        if part.open_bytes == 0 {
            return Ok(());
        }
        self.accepted.imported += part.open_imported;
        self.accepted.count_use(
            part.signal,
            part.open_records + std::mem::take(&mut part.open_imported),
            std::mem::take(&mut part.open_bytes),
        );
        part.open_stream = None;
        if part.open_records > 0 {
            let (records, newest_ms) = self.accepted.records.entry((key, part.signal)).or_default();
            *records += std::mem::take(&mut part.open_records);
            *newest_ms = std::mem::take(&mut part.open_newest_ms).max(*newest_ms);
        }
        let telemetry = Telemetry {
            cluster_key: key.0,
            received_ms,
            retention_days: part.cluster.customer.retention.days(part.signal),
            ..std::mem::take(&mut part.telemetry)
        };
        let mut signals = std::mem::take(&mut part.signals);
        for stream in &telemetry.logs {
            signals
                .kernel_lines
                .extend(faults::select::kernel_lines(&part.cluster.spec.triage, stream));
        }
        self.accepted.count_copies(&signals);
        let signals = (signals != FaultSignals::default()).then_some(FaultSignals {
            cluster_key: key.0,
            received_ms,
            ..signals
        });
        for message in
            [Message::from(&telemetry)].into_iter().chain(signals.as_ref().map(Message::from))
        {
            self.memory.grow(message.payload().len())?;
            self.accepted.messages.push(message);
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Accepted, Refusal> {
        for index in 0..self.parts.len() {
            self.current = index;
            self.close_message()?;
        }
        self.accepted.learned =
            self.parts.into_iter().map(|part| (part.cache, part.learned)).collect();
        Ok(self.accepted)
    }
}

impl Part {
    #[inline]
    fn count_record(&mut self, time_ms: i64) {
        if self.is_history {
            self.open_imported += 1;
            return;
        }
        self.open_records += 1;
        self.open_newest_ms = self.open_newest_ms.max(time_ms);
    }
}

/// An `extra_label` named `customer` is the claim of every record.
pub fn extra_claim(extra_labels: &[(String, String)]) -> Option<&str> {
    let claim = extra_labels.iter().rfind(|(name, _)| name == model::CUSTOMER_LABEL);
    claim.map(|(_, value)| value.as_str())
}

#[cold]
fn out_of_range(time_ms: i64, now_ms: i64, retention_days: u32) -> Refusal {
    let time = time::format(time_ms);
    if time_ms < now_ms {
        let message = format!(
            "the time {time} is before the {retention_days} days of retention: check the sender's clock and time unit, or raise the retention"
        );
        return Refusal::new(RefusalReason::TooOld, message);
    }
    let hours = AHEAD_MS / time::HOUR_MS;
    let message = format!(
        "the time {time} is over {hours} hours ahead: check the sender's clock and time unit"
    );
    Refusal::new(RefusalReason::TooNew, message)
}
