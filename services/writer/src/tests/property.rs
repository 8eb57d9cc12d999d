//! Whatever happens to heads, ClickHouse and rollups, PromQL answers as it does over the raw samples in memory.
//!
//! `FLEETWATCH_STORAGE_SEEDS=100..200` runs other seeds.

use futures_util::{StreamExt, stream};
use heads::HeadClient;
use model::memory::MemoryPool;
use model::time::{DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS};
use model::{STALE_MARKER, Series};
use promql::{Query, SeriesSet, Steps, Value};
use query::{Querier, QueryLimits};
use rand::prelude::*;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use super::*;

const STEPS: usize = 16;
const FUNCTIONS: [&str; 13] = [
    "rate",
    "increase",
    "delta",
    "avg_over_time",
    "sum_over_time",
    "min_over_time",
    "max_over_time",
    "count_over_time",
    "last_over_time",
    "present_over_time",
    "resets",
    "irate",
    "stddev_over_time",
];

struct Running {
    stop: CancellationToken,
    task: JoinHandle<Result<(), GaveUp>>,
}

struct World {
    random: StdRng,
    now_ms: i64,
    parts: Parts,
    store: Store,
    running: Option<Running>,
    /// All that has been acknowledged, by cluster and labels.
    raw: BTreeMap<(u32, Labels), BTreeMap<i64, f64>>,
    /// Labels are sent only once, which is the least that a gateway could do.
    registered: BTreeSet<SeriesId>,
    last_sent: Vec<bus::Message>,
    story: Vec<String>,
}

impl World {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.random).unwrap()
    }

    /// Near the edges of days, of rollups and of what a head keeps.
    fn some_time_ms(&mut self) -> i64 {
        let midnight_ms = self.now_ms / DAY_MS * DAY_MS;
        let near_ms = self.pick(&[
            self.now_ms,
            self.now_ms - 2 * HOUR_MS,
            midnight_ms - DAY_MS,
            midnight_ms - 2 * DAY_MS,
        ]);
        near_ms / MINUTE_MS * MINUTE_MS - self.random.random_range(0..120) * MINUTE_MS
    }

    async fn send(&mut self) {
        self.last_sent.clear();
        for _ in 0..6 {
            let (cluster_key, name, pod) = (
                self.pick(&[1, 2]),
                self.pick(&["gauge", "counter", "delta"]),
                self.pick(&["a", "b"]),
            );
            let labels = Labels::new([
                ("__name__", name),
                ("cluster", &format!("c{cluster_key}")),
                ("pod", pod),
            ]);
            let id = SeriesId::of(ClusterKey(cluster_key), &labels);
            let (id, mut metrics) =
                (if name == "delta" { id.twin() } else { id }, Metrics::default());
            if self.registered.insert(id) {
                metrics.register_series(id, &labels, 0, name == "delta");
            }
            let (start_ms, step_ms, jitter_ms) =
                (self.some_time_ms(), self.pick(&[5000, 5000, MINUTE_MS]), self.pick(&[0, 9]));
            let mut count = 0.0;
            for step in 0..self.pick(&[1, 150, 900]) {
                let (odds, noise) = (
                    self.random.random_range(0..200),
                    f64::from(self.random.random_range(0..4000)),
                );
                count = if odds == 0 { 0.0 } else { count + noise };
                let value = match (name, odds) {
                    ("delta", _) => noise,
                    (_, 1..=3) => STALE_MARKER,
                    ("counter", _) => count,
                    (_, 4) => noise.sqrt(),
                    _ => noise / 10.0,
                };
                let time_ms = start_ms + step * step_ms + self.random.random_range(0..=jitter_ms);
                metrics.push_sample(id, Sample { time_ms, value });
                let kept = self
                    .raw
                    .entry((cluster_key, labels.clone()))
                    .or_default()
                    .entry(time_ms)
                    .or_insert(value);
                *kept = std::cmp::max_by(*kept, value, |a, b| tsdb::precedence(*a, *b));
            }
            let (received_ms, metrics) = (now_ms(), Some(metrics));
            self.last_sent.push(
                (&Telemetry {
                    cluster_key,
                    received_ms,
                    retention_days: 30,
                    metrics,
                    ..Default::default()
                })
                    .into(),
            );
        }
        self.parts.bus.publish(self.last_sent.clone()).await.unwrap();
    }

    /// As another process would: with an address, a secret and a head of its own.
    async fn start_writer(&mut self) {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let heads = LocalHeads::new(format!("http://{}", listener.local_addr().unwrap()));
        tokio::spawn(
            axum::serve(listener, heads::router(heads.clone(), MemoryPool::new(1 << 30)))
                .into_future(),
        );
        let budget = self.pick(&[0, 12_000, 1 << 30, 1 << 30]);
        self.story.push(format!("start with {budget} bytes"));
        let writer =
            Writer::new(&self.parts.bus, self.store.clone(), self.parts.db.clone(), heads, budget);
        let stop = CancellationToken::new();
        let own_stop = stop.clone();
        let task =
            tokio::spawn(async move { writer.run_partition(0, &own_stop, Some(DRAIN_TIME)).await });
        self.running = Some(Running { stop, task });
    }

    async fn stop_writer(&mut self) {
        let Running { stop, task } = self.running.take().unwrap();
        stop.cancel();
        task.await.unwrap().unwrap();
    }

    async fn kill_writer(&mut self) {
        let Running { task, .. } = self.running.take().unwrap();
        task.abort();
        assert!(task.await.unwrap_err().is_cancelled());
    }

    async fn until(&self, is_done: impl AsyncFn(&Db) -> bool) {
        let started = Instant::now();
        while !is_done(&self.parts.db).await {
            assert!(started.elapsed().as_secs() < 120, "stuck after {:?}", self.story);
            sleep(Duration::from_millis(50)).await;
        }
    }

    async fn catch_up(&self) {
        let sent_ms = now_ms();
        self.until(async |db| {
            ingest_status::watermark::get(db).await.unwrap().oldest_ms() > sent_ms
        })
        .await;
    }

    async fn roll_up(&self) {
        for day in self.store.pending_rollups(self.now_ms).await.unwrap() {
            self.store.roll_up(&day).await.unwrap();
        }
    }

    async fn step(&mut self) {
        let action = self.pick(&[
            "send",
            "send",
            "retry",
            "flush",
            "flush",
            "roll up",
            "roll up",
            "kill",
            "kill",
            "hand over",
            "replace ClickHouse",
        ]);
        self.story.push(action.to_owned());
        match action {
            "send" => {
                self.send().await;
                self.catch_up().await;
            }
            "retry" => self.parts.bus.publish(self.last_sent.clone()).await.unwrap(),
            // It runs beside the queries, and perhaps into the next kill.
            "flush" => {
                directory::request_flush(&self.parts.db).await.unwrap();
                let pause_ms = self.random.random_range(0..2000);
                sleep(Duration::from_millis(pause_ms)).await;
            }
            "roll up" => self.roll_up().await,
            // Queries come at once, while the backlog is replayed.
            "kill" => {
                self.kill_writer().await;
                self.send().await;
                self.start_writer().await;
            }
            "hand over" => {
                self.stop_writer().await;
                self.start_writer().await;
            }
            _ if self.random.random_bool(0.5) => {
                self.stop_writer().await;
                self.store = new_store().await;
                self.raw.clear();
                self.send().await;
                self.start_writer().await;
            }
            _ => _ = self.story.pop(),
        }
    }

    fn some_query(&mut self) -> (String, Steps) {
        let selector = self.pick(&[
            "gauge",
            "counter",
            "delta",
            r#"gauge{pod=~"[a]"}"#,
            r#"{__name__=~"c.*",pod!="a"}"#,
        ]);
        let (function, width) = (self.pick(&FUNCTIONS), self.pick(&["5m", "7m", "1h", "1h", "1d"]));
        let (step_ms, shift_ms) =
            (self.pick(&[5 * MINUTE_MS, HOUR_MS, HOUR_MS]), self.pick(&[0, 0, 0, 7 * SECOND_MS]));
        let end_ms = (self.some_time_ms() / step_ms + self.pick(&[1, 30])) * step_ms + shift_ms;
        let range =
            Steps::range(end_ms - self.pick(&[HOUR_MS, 3 * DAY_MS, 3 * DAY_MS]), end_ms, step_ms)
                .unwrap();
        match self.random.random_range(0..6) {
            0 => (format!("{selector}[{}]", self.pick(&["1h", "4d"])), Steps::instant(end_ms)),
            1 => (selector.to_owned(), range),
            _ => (format!("{function}({selector}[{width}])"), range),
        }
    }

    async fn check(&mut self, seed: u64) {
        let client =
            HeadClient::new(LocalHeads::new(String::new()), self.parts.db.clone(), || Some(1));
        let querier = Querier::new(self.store.clone().with_heads(client), QueryLimits::default());
        for _ in 0..6 {
            let (keys, (text, steps)) = (self.pick(&[&[1][..], &[1, 2]]), self.some_query());
            let series = |((_, labels), points): (&(u32, Labels), &BTreeMap<i64, f64>)| {
                let samples = points.iter().scan(0.0, |total, (&time_ms, &value)| {
                    *total = if labels.name() == "delta" { *total + value } else { value };
                    Some(Sample { time_ms, value: *total })
                });
                Series {
                    labels: labels.clone(),
                    samples: samples.collect(),
                    histograms: Vec::new(),
                }
            };
            let raw = SeriesSet::from_iter(
                self.raw.iter().filter(|((key, _), _)| keys.contains(key)).map(series),
            );
            let expected = Query::parse(&text)
                .unwrap()
                .evaluate(steps, &raw, &Default::default())
                .unwrap()
                .value;
            let found = querier
                .promql(&clusters(keys), &text, steps, |outcome| outcome.value)
                .await
                .unwrap();
            // Only a rollup's sum may be rounded differently.
            let tolerance = if text.ends_with(')') { 1e-12 } else { 0.0 };
            let (found, expected) = (points(found), points(expected));
            let differs = |(a, b): &(&(Labels, i64, f64), &(Labels, i64, f64))| {
                (&a.0, a.1) != (&b.0, b.1)
                    || a.2.to_bits() != b.2.to_bits()
                        && (a.2 - b.2)
                            .abs()
                            .partial_cmp(&(tolerance * b.2.abs()))
                            .is_none_or(|it| it.is_ge())
            };
            let first = found.iter().zip(&expected).find(differs);
            assert!(
                first.is_none() && found.len() == expected.len(),
                "seed {seed}: {text} at {steps:?} has {} points for {}, and first differs in {first:?}, after {:?}",
                found.len(),
                expected.len(),
                self.story
            );
        }
    }

    async fn reads_rollups(&self) -> bool {
        let matchers = [Matcher::equal("__name__", "gauge")];
        let all = Selection {
            matchers: &matchers,
            start_ms: self.now_ms - 4 * DAY_MS,
            end_ms: self.now_ms,
            windows: None,
        };
        let mut scan = self
            .store
            .scan(&clusters(&[1, 2]), &all, Some(HOUR_MS), &ReadLimits::default())
            .await
            .unwrap();
        let mut found = false;
        while let Some(mut batch) = scan.next_batch().await.unwrap() {
            while let Some((_, rollups)) = batch.next_series().unwrap() {
                found |= !rollups.is_empty();
            }
        }
        found
    }
}

fn points(value: Value) -> Vec<(Labels, i64, f64)> {
    let Value::Matrix(all) = value else { panic!("{value:?}") };
    all.iter()
        .flat_map(|series| {
            series.samples.iter().map(|it| (series.labels.clone(), it.time_ms, it.value))
        })
        .collect()
}

/// Returns whether it came to reading rollups.
async fn run(seed: u64) -> bool {
    let (store, parts, (running, raw, registered, last_sent, story)) =
        (new_store().await, Parts::new().await, Default::default());
    let random = StdRng::seed_from_u64(seed);
    let mut world = World {
        random,
        now_ms: now_ms(),
        parts,
        store,
        running,
        raw,
        registered,
        last_sent,
        story,
    };
    world.send().await;
    world.start_writer().await;
    for _ in 0..STEPS {
        world.step().await;
        world.check(seed).await;
    }
    world.stop_writer().await;
    world.roll_up().await;
    world.start_writer().await;
    for _ in 0..4 {
        world.check(seed).await;
    }
    world.stop_writer().await;
    world.reads_rollups().await
}

#[tokio::test(flavor = "multi_thread")]
async fn answers_equal_those_from_raw_samples_across_flushes_kills_handovers_and_rollups() {
    #[expect(deprecated, reason = "the server uses ring too")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let seeds = std::env::var("FLEETWATCH_STORAGE_SEEDS").unwrap_or("0..4".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let runs =
        stream::iter(first.parse().unwrap()..end.parse().unwrap()).map(run).buffer_unordered(4);
    assert!(runs.collect::<Vec<_>>().await.contains(&true));
}
