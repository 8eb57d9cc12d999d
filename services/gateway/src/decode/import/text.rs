//! Prometheus's text format, and OpenMetrics.

use model::{METRIC_NAME, Sample};

use super::scanner::{Escapes, Scanner, expected};
use super::{LabelPairs, Line, number};
use crate::batch::{Batch, OpenSeries};
use crate::refusal::Refusal;
use crate::tagger::Attributes;

/// In milliseconds this is in 1973, so a smaller time is in OpenMetrics' seconds.
const LEAST_MS: f64 = 1e11;

pub struct TextLine<'a> {
    point: Point<'a>,
    exemplar: Option<Point<'a>>,
}

struct Point<'a> {
    labels: LabelPairs<'a>,
    value: f64,
    time_ms: Option<i64>,
}

impl<'a> Point<'a> {
    fn parse(scanner: &mut Scanner<'a>) -> Result<Self, Refusal> {
        let (mut labels, name_label) = (LabelPairs::default(), METRIC_NAME.as_bytes());
        labels.push(name_label.into(), scanner.word().into())?;
        if scanner.peek() == Some(b'{') {
            scanner.braces(|scanner| {
                let is_quoted = scanner.peek() == Some(b'"');
                let name = match is_quoted {
                    true => scanner.string(Escapes::Exposition)?,
                    false => scanner.word().into(),
                };
                match scanner.eat(b'=') {
                    true => labels.push(name, scanner.string(Escapes::Exposition)?),
                    false if is_quoted => labels.push(name_label.into(), name),
                    false => Err(expected("`=` after a label's name")),
                }
            })?;
        }
        let value = number(scanner.word(), "a value")?;
        let mut time_ms = None;
        if !matches!(scanner.peek(), None | Some(b'#')) {
            let time: f64 = number(scanner.word(), "a timestamp")?;
            time_ms = Some((if time < LEAST_MS { time * 1e3 } else { time }).round() as i64);
        }
        Ok(Self { labels, value, time_ms })
    }
}

impl TextLine<'_> {
    pub fn or_at(mut self, time_ms: Option<i64>) -> Self {
        self.point.time_ms = self.point.time_ms.or(time_ms);
        self
    }
}

impl<'a> Line<'a> for TextLine<'a> {
    fn parse(text: &'a [u8]) -> Result<Option<Self>, Refusal> {
        let mut scanner = Scanner(text);
        if scanner.eat(b'#') {
            return Ok(None);
        }
        let point = Point::parse(&mut scanner)?;
        let exemplar = scanner.eat(b'#').then(|| Point::parse(&mut scanner)).transpose()?;
        match scanner.peek() {
            None => Ok(Some(Self { point, exemplar })),
            Some(_) => Err(expected("nothing after the timestamp")),
        }
    }

    fn labels(&self) -> &LabelPairs<'a> {
        &self.point.labels
    }

    fn points(&self) -> usize {
        1
    }

    fn store(&self, series: &mut OpenSeries, batch: &mut Batch) -> Result<(), Refusal> {
        batch.set_history(self.point.time_ms.is_some());
        let time_ms = self.point.time_ms.unwrap_or(batch.now_ms());
        batch.sample(series, Sample { time_ms, value: self.point.value })?;
        let Some(Point { labels, value, time_ms: own_ms }) = &self.exemplar else { return Ok(()) };
        let mut attributes = Attributes::new();
        for [name, value] in labels.0.iter().filter(|[_, value]| !value.is_empty()) {
            attributes.insert(batch.text(name).into(), batch.text(value).into());
        }
        let sample = Sample { time_ms: own_ms.unwrap_or(time_ms), value: *value };
        batch.exemplar(series, sample, attributes)
    }
}
