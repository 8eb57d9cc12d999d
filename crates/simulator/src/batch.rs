//! What a cluster ships over a stretch of time.

use std::time::Duration;

use model::Series;
use model::wire::Event;

use crate::{LogLine, Request, ShipError, Shipper, Span};

/// vmagent's batch size.
const SAMPLES_PER_REQUEST: usize = 10_000;
/// The Collector's batch size.
const RECORDS_PER_REQUEST: usize = 8_192;
/// The Collector gives up after this long.
const TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Debug, Clone, Default)]
pub struct Batch {
    pub series: Vec<Series>,
    pub logs: Vec<LogLine>,
    pub events: Vec<Event>,
    pub spans: Vec<Span>,
}

impl Batch {
    pub fn samples(&self) -> usize {
        self.series.iter().map(|series| series.samples.len()).sum()
    }

    /// Cuts the batch into requests of real shippers' sizes, metrics first.
    pub fn requests(&self, cluster: &str) -> Result<Vec<Request>, ShipError> {
        let (mut requests, mut first, mut samples) = (Vec::new(), 0, 0);
        for (index, series) in self.series.iter().enumerate() {
            samples += series.samples.len();
            let may_cut =
                |next: &Series| samples >= SAMPLES_PER_REQUEST && !of_one_nodes_gpus(series, next);
            if self.series.get(index + 1).is_none_or(may_cut) {
                requests.push(Request::metrics(cluster, &self.series[first..=index])?);
                (first, samples) = (index + 1, 0);
            }
        }
        let (logs, events) =
            (self.logs.chunks(RECORDS_PER_REQUEST), self.events.chunks(RECORDS_PER_REQUEST));
        requests.extend(logs.map(|lines| Request::logs(cluster, lines)));
        requests.extend(events.map(|events| Request::events(cluster, events)));
        requests.extend(
            self.spans.chunks(RECORDS_PER_REQUEST).map(|spans| Request::traces(cluster, spans)),
        );
        Ok(requests)
    }
}

/// A real shipper sends in order of time, so that no GPU's series run minutes ahead of its neighbour's.
fn of_one_nodes_gpus(a: &Series, b: &Series) -> bool {
    a.labels.get("job") == Some("gpu-metrics")
        && a.labels.get("instance") == b.labels.get("instance")
}

impl Shipper {
    /// Delivers the whole batch, retrying what a real shipper would.
    pub async fn ship(&self, batch: &Batch) -> Result<(), ShipError> {
        for request in batch.requests(self.cluster())? {
            self.deliver(&request, TIMEOUT).await?;
        }
        Ok(())
    }
}
