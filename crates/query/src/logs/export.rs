//! Every line of a selection, oldest first, a page at a time.

use logql::Line;
use model::ClusterSet;
use model::time::{MINUTE_MS, NS_PER_MS};
use telemetry_store::{Direction, LogKey, LogRead, LogSelection};

use crate::{Error, Querier, compute};

const PAGE_LINES: usize = 20_000;
const PAGE_BYTES: usize = 8 << 20;
/// Lines are sorted in periods of this length, so a statement for less reads no less.
const SHORTEST_NS: i64 = 10 * MINUTE_MS * NS_PER_MS;

pub struct LogExport {
    querier: Querier,
    clusters: ClusterSet,
    /// Its period is what is left.
    selection: LogSelection,
    last: Option<LogKey>,
    /// How much time the next statement covers, and how many lines it may give.
    window_ns: i64,
    lines: usize,
}

impl Querier {
    pub fn export_logs(&self, clusters: ClusterSet, selection: LogSelection) -> LogExport {
        let (querier, window_ns) = (self.clone(), SHORTEST_NS);
        LogExport { querier, clusters, selection, last: None, window_ns, lines: PAGE_LINES }
    }
}

impl LogExport {
    /// Each page is a query of its own, with its own slot and time. It may be empty.
    pub async fn next_piece(
        &mut self,
        encode: fn(LogKey, Line, &mut Vec<u8>),
    ) -> Result<Option<Vec<u8>>, Error> {
        if self.selection.period.is_empty() {
            return Ok(None);
        }
        let (querier, scope) = (self.querier.clone(), self.clusters.scope().clone());
        querier.run(&scope, self.page(encode)).await.map(Some)
    }

    async fn page(&mut self, encode: fn(LogKey, Line, &mut Vec<u8>)) -> Result<Vec<u8>, Error> {
        let (rest, limits) = (self.selection.period.clone(), self.querier.read_limits());
        let period = rest.start..rest.end.min(rest.start.saturating_add(self.window_ns));
        let selection = LogSelection { period: period.clone(), ..self.selection.clone() };
        let (direction, first) = (Direction::Forward, Some(self.lines));
        let read = LogRead::After { direction, key: self.last, first };
        let mut cursor = self.querier.store.logs(&self.clusters, &selection, read, &limits)?;
        let most_bytes = PAGE_BYTES.min(limits.memory.limit() / 8);
        let (mut piece, mut count, mut last) = (Vec::new(), 0, self.last);
        let mut pipeline = selection.query.pipeline.clone();
        while piece.len() < most_bytes {
            let batch = match cursor.next_batch().await {
                // The lines are very long.
                Err(telemetry_store::Error::TooMuchMemory) if count == 0 && self.lines > 1 => {
                    self.lines = self.lines.div_ceil(8);
                    return Ok(piece);
                }
                batch => batch?,
            };
            let Some(batch) = batch else { break };
            count += batch.len();
            (piece, last, pipeline) = compute(move |_| {
                for stored in &batch {
                    let mut entry = stored.entry();
                    // The repeats of a line follow each other.
                    if last.replace(stored.key()) != last && pipeline.apply(&mut entry) {
                        encode(stored.key(), entry.into_line(), &mut piece);
                    }
                }
                Ok((piece, last, pipeline))
            })
            .await?;
            limits.memory.reservation().grow(piece.len())?;
        }
        self.last = last;
        match last.filter(|_| count >= self.lines || piece.len() >= most_bytes) {
            Some(LogKey { time_ns, .. }) => {
                self.selection.period.start = time_ns;
                self.window_ns = (time_ns - period.start).clamp(SHORTEST_NS, self.window_ns);
            }
            None => {
                self.selection.period.start = period.end;
                self.window_ns = self.window_ns.saturating_mul(4);
            }
        }
        Ok(piece)
    }
}
