//! Senders that number what they send and retry as shippers do, and the check that all of it is stored once.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::time::Duration;

use harness::{ApiClient, Server, eventually, until};
use model::time::{MINUTE_MS, now_ms};
use model::wire::Event;
use serde_json::Value;
use simulator::{LogLine, Request, ShipError, Shipper, series};
use tokio::task::JoinHandle;

const BATCH: i64 = 20;
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(600);
pub const XID_79: &str = "[ 8000.100001] NVRM: Xid (PCI:0000:3b:00): 79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus.";

/// The `result` of an instant PromQL query. It gets 503 until a dead writer's lease has lapsed, and then asks again.
pub async fn query(api: &ApiClient, query: &str) -> Vec<Value> {
    let reply = eventually("the writers", async || {
        let reply = api.get_with("/prometheus/api/v1/query", &[("query", query)]).await;
        (!reply.text.contains("a writer is catching up")).then_some(reply)
    });
    reply.await.json()["data"]["result"].as_array().unwrap().clone()
}

/// The values of a range vector's series, in order of time.
pub fn values(series: &Value) -> Vec<i64> {
    let points = series["values"].as_array().unwrap();
    points.iter().map(|point| point[1].as_str().unwrap().parse().unwrap()).collect()
}

/// Every item of a paged list.
pub async fn all_of(api: &ApiClient, list: &str, filter: &[(&str, &str)]) -> Vec<Value> {
    let (mut items, mut cursor) = (Vec::new(), None::<String>);
    loop {
        let mut query = [filter, &[("limit", "5000")]].concat();
        query.extend(cursor.as_deref().map(|cursor| ("cursor", cursor)));
        let page = api.get_with(list, &query).await.json();
        items.extend(page["items"].as_array().unwrap().iter().cloned());
        cursor = page["next"].as_str().map(str::to_owned);
        if cursor.is_none() {
            return items;
        }
    }
}

pub async fn send_fault(shipper: &Shipper, node: &str, time_ms: i64) {
    let request = Request::logs(shipper.cluster(), &[LogLine::kernel(node, time_ms, XID_79)]);
    shipper.deliver(&request, DELIVERY_TIMEOUT).await.unwrap();
}

/// One sender's acknowledged records: a sample, a log line and an event for each number below `sent`.
pub struct Sender {
    shipper: Shipper,
    name: String,
    start_ms: i64,
    step_ms: i64,
    sent: i64,
}

impl Sender {
    pub fn new(shipper: Shipper, name: &str) -> Self {
        Self {
            shipper,
            name: name.to_owned(),
            start_ms: now_ms() - 10 * MINUTE_MS,
            step_ms: 1,
            sent: 0,
        }
    }

    /// Sends a record a second for the last hour, in one go.
    pub async fn send_backlog(mut self) -> Result<Self, ShipError> {
        (self.start_ms, self.step_ms) = (now_ms() - 61 * MINUTE_MS, 1000);
        self.send(3600).await?;
        Ok(self)
    }

    pub async fn send(&mut self, count: i64) -> Result<(), ShipError> {
        let (name, cluster) = (&self.name, self.shipper.cluster());
        let records = (self.sent..self.sent + count).map(|n| (n, self.start_ms + n * self.step_ms));
        let points: Vec<_> = records.clone().map(|(n, time_ms)| (time_ms, n as f64)).collect();
        let line =
            |(n, time_ms)| LogLine::pod("node", "sequence", name, time_ms, &format!("{name} {n}"));
        let event = |(n, time_ms): (i64, i64)| Event {
            uid: format!("{name}-{n}"),
            resource_version: "1".into(),
            time_ns: time_ms * 1_000_000,
            message: format!("{name} {n}"),
            ..Default::default()
        };
        for request in [
            Request::metrics(cluster, &[series("sequence", &[("sender", name)], &points)])?,
            Request::logs(cluster, &records.clone().map(line).collect::<Vec<_>>()),
            Request::events(cluster, &records.map(event).collect::<Vec<_>>()),
        ] {
            self.shipper.deliver(&request, DELIVERY_TIMEOUT).await?;
        }
        self.sent += count;
        Ok(())
    }

    /// Waits for the records, and fails if one is missing or doubled.
    pub async fn check(&self, api: &ApiClient) {
        let (name, cluster) = (&self.name, self.shipper.cluster());
        let awaited = format!("the records of {name}");
        let samples = eventually(&awaited, async || {
            let stored =
                query(api, &format!(r#"sequence{{cluster="{cluster}",sender="{name}"}}[1d]"#))
                    .await;
            stored.first().map(values).filter(|stored| stored.len() as i64 >= self.sent)
        });
        assert!(samples.await.into_iter().eq(0..self.sent), "{name}'s samples are not those sent");

        let (start, prefix) = ((self.start_ms / 1000).to_string(), format!("{name} "));
        let filter = [("cluster", cluster), ("start", &start), ("contains", &prefix)];
        for (list, field) in [("/api/logs", "body"), ("/api/events", "message")] {
            let numbers = eventually(&awaited, async || {
                let items = all_of(api, list, &filter).await;
                let number =
                    |item: &Value| item[field].as_str()?.strip_prefix(&prefix)?.parse().ok();
                Some(items.iter().filter_map(number).collect::<Vec<i64>>())
                    .filter(|all| all.len() as i64 >= self.sent)
            });
            assert!(
                numbers.await.into_iter().rev().eq(0..self.sent),
                "{list} does not hold what {name} sent"
            );
        }
    }
}

/// Four senders that go on until they are stopped.
pub struct Load {
    batches: Arc<AtomicI64>,
    stop: Arc<AtomicBool>,
    senders: [JoinHandle<Sender>; 4],
}

impl Load {
    /// Each sender rests for `pause` between batches.
    pub fn start(server: &Server, cluster: &str, pause: Duration) -> Self {
        let (batches, stop) = (Arc::<AtomicI64>::default(), Arc::<AtomicBool>::default());
        let senders = ["north", "south", "east", "west"].map(|name| {
            let mut sender = Sender::new(Shipper::new(&server.ingest_url, cluster).unwrap(), name);
            let (batches, stop) = (batches.clone(), stop.clone());
            tokio::spawn(async move {
                while sender.sent == 0 || !stop.load(Ordering::Relaxed) {
                    sender.send(BATCH).await.unwrap();
                    batches.fetch_add(1, Ordering::Relaxed);
                    tokio::time::sleep(pause).await;
                }
                sender
            })
        });
        Self { batches, stop, senders }
    }

    pub async fn wait_for_batches(&self, more: i64) {
        let goal = self.batches.load(Ordering::Relaxed) + more;
        until("more to be acknowledged", async || self.batches.load(Ordering::Relaxed) >= goal)
            .await;
    }

    /// Returns how many records were acknowledged.
    pub async fn stop_and_check(self, api: &ApiClient) -> i64 {
        self.stop.store(true, Ordering::Relaxed);
        for sender in self.senders {
            sender.await.unwrap().check(api).await;
        }
        self.batches.load(Ordering::Relaxed) * BATCH * 3
    }
}
