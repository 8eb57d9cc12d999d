//! VictoriaMetrics' import formats, which have one series a line.

mod json_lines;
mod scanner;
mod text;

use std::borrow::Cow;
use std::sync::Arc;

use model::{CLUSTER_LABEL, CUSTOMER_LABEL, Cluster};

use crate::admission::Denial;
use crate::batch::{Batch, OpenSeries, put_label};
use crate::limits::LABELS;
use crate::protobuf::check_record_size;
use crate::refusal::{Refusal, quoted};
use crate::tagger::check_count;

#[derive(Default)]
struct LabelPairs<'a>(Vec<[Cow<'a, [u8]>; 2]>);

impl<'a> LabelPairs<'a> {
    fn push(&mut self, name: Cow<'a, [u8]>, value: Cow<'a, [u8]>) -> Result<(), Refusal> {
        self.0.push([name, value]);
        check_count(self.0.len(), LABELS)
    }

    fn get(&self, name: &str) -> &[u8] {
        self.0.iter().find(|pair| *pair[0] == *name.as_bytes()).map_or(&[], |pair| &pair[1])
    }

    /// Our own exports have the customer's id in `customer`, and name their cluster in `cluster`.
    fn claim(&self, clusters: &[Arc<Cluster>]) -> Vec<u8> {
        let [customer, cluster] = [CUSTOMER_LABEL, CLUSTER_LABEL].map(|name| self.get(name));
        let is_stamped = clusters.iter().any(|own| {
            own.id().as_str().as_bytes() == cluster
                && own.customer.id.as_str().as_bytes() == customer
        });
        if is_stamped { cluster } else { customer }.to_vec()
    }
}

trait Line<'a>: Sized {
    /// `None` for a comment.
    fn parse(text: &'a [u8]) -> Result<Option<Self>, Refusal>;
    fn labels(&self) -> &LabelPairs<'a>;
    fn points(&self) -> usize;
    fn store(&self, series: &mut OpenSeries, batch: &mut Batch) -> Result<(), Refusal>;
}

pub fn decode_json(body: &[u8], batch: &mut Batch) -> Result<(), Denial> {
    decode(body, batch, json_lines::JsonLine::parse)
}

/// A line without a time takes `time_ms`, or else is a live sample.
pub fn decode_text(body: &[u8], time_ms: Option<i64>, batch: &mut Batch) -> Result<(), Denial> {
    decode(body, batch, |text| Ok(text::TextLine::parse(text)?.map(|line| line.or_at(time_ms))))
}

fn decode<'a, L: Line<'a>>(
    body: &'a [u8],
    batch: &mut Batch,
    parse: impl Fn(&'a [u8]) -> Result<Option<L>, Refusal>,
) -> Result<(), Denial> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let lines = body.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
    let lines = lines.filter(|line| !line.is_empty());
    let clusters = batch.candidates();
    batch.keep_replica_labels();
    batch.admit(
        lines.clone().filter_map(|text| Some(parse(text).ok()??.labels().claim(clusters))),
    )?;
    let mut raw_labels = Vec::new();
    for text in lines {
        let in_line = |refusal: Refusal| {
            let start = quoted(&String::from_utf8_lossy(&text[..text.len().min(100)]));
            Refusal::new(refusal.reason, format!("{refusal}, in the line that begins {start}"))
        };
        let Some(Some(line)) = batch.group(|| 1, |_| parse(text).map_err(in_line))? else {
            continue;
        };
        let store = |batch: &mut Batch| {
            let labels = line.labels();
            batch.select(|| labels.claim(clusters))?;
            check_record_size(labels.0.as_flattened().iter().map(|text| text.len()).sum())?;
            raw_labels.clear();
            labels.0.iter().for_each(|[name, value]| put_label(&mut raw_labels, name, value));
            let mut series = batch.series(&raw_labels, false)?;
            line.store(&mut series, batch)
        };
        batch.group(|| line.points(), store)?;
    }
    Ok(())
}

fn number<T: std::str::FromStr>(text: &[u8], what: &str) -> Result<T, Refusal> {
    str::from_utf8(text).ok().and_then(|text| text.parse().ok()).ok_or_else(|| {
        let start = String::from_utf8_lossy(&text[..text.len().min(100)]);
        Refusal::malformed(&format!("{what} is not valid"), quoted(&start))
    })
}
