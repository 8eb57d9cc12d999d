//! Prometheus's HTTP API, as Grafana and promtool call it.

mod catalog;
mod evaluate;
mod export;
mod json;
pub(super) mod reply;
mod tsdb;

use model::{Matcher, time};

use super::Routes;
use crate::error::{ApiError, Result};
use crate::params::Params;
use crate::query_context::QueryContext;

const MAX_SELECTORS: usize = 256;

pub(super) fn routes() -> Routes {
    evaluate::routes().merge(catalog::routes()).merge(export::routes()).merge(tsdb::routes())
}

/// Gives the matchers of each selector that a request names.
type Selectors = Box<dyn FnOnce() -> std::result::Result<Vec<Vec<Matcher>>, promql::Error> + Send>;

fn matches(params: &Params) -> Result<Selectors> {
    let texts: Vec<String> = params.all("match[]").map(str::to_owned).collect();
    if texts.len() > MAX_SELECTORS {
        let count = texts.len();
        return Err(ApiError::bad_request(format!(
            "there are {count} match[] parameters and the limit is {MAX_SELECTORS}: join them with =~"
        )));
    }
    Ok(Box::new(move || promql::parse_selectors(&texts)))
}

async fn selectors(ctx: &QueryContext, params: &Params) -> Result<Vec<Vec<Matcher>>> {
    Ok(ctx.querier.parse(ctx.scope(), matches(params)?).await?.map_err(query::Error::from)?)
}

async fn required_selectors(ctx: &QueryContext, params: &Params) -> Result<Vec<Vec<Matcher>>> {
    params.require("match[]")?;
    selectors(ctx, params).await
}

/// From `start` to `end` inclusive, and all time by default.
fn period_ms(params: &Params) -> Result<(i64, i64)> {
    let start_ms = time_ms(params, "start")?.unwrap_or(0);
    let end_ms = time_ms(params, "end")?.unwrap_or(LATEST_MS);
    if start_ms > end_ms {
        let [start, end] = [start_ms, end_ms].map(time::format);
        return Err(ApiError::bad_request(format!("the start, {start}, is after the end, {end}")));
    }
    Ok((start_ms, end_ms))
}

fn time_ms(params: &Params, name: &str) -> Result<Option<i64>> {
    params.read(name, "a time: use RFC 3339 or seconds since 1970", clamped_ms)
}

/// Clients send Prometheus's largest and smallest times, or some other remote date, to mean "no bound".
fn clamped_ms(text: &str) -> Option<i64> {
    let time_ms = match text.parse::<f64>() {
        Ok(seconds) => seconds.is_finite().then_some((seconds * 1e3).round() as i64)?,
        Err(_) => time::parse(text).ok().or_else(|| {
            // The year is beyond the calendar's, so it alone decides. A leap year stands in to check the rest.
            let (year, rest) = text.split_at(1 + text.get(1..)?.find('-')?);
            time::parse(&format!("2000{rest}")).ok()?;
            Some(year.parse::<i64>().ok().filter(|year| year.abs() >= 9999)?.signum() * LATEST_MS)
        })?,
    };
    Some(time_ms.clamp(0, LATEST_MS))
}

/// In the year 9999.
const LATEST_MS: i64 = 253_402_207_200_000;

fn duration_ms(params: &Params, name: &str) -> Result<Option<i64>> {
    params.read(name, "a positive duration such as 30s, or a number of seconds", |text| {
        let seconds = text.parse::<f64>().ok().filter(|seconds| seconds.is_finite());
        let ms = seconds.map(|seconds| (seconds * 1e3).round() as i64);
        ms.or(promql::parse_duration(text).ok()).filter(|ms| *ms > 0)
    })
}

/// The `limit` on a list's length, where 0 means none.
#[derive(Clone, Copy)]
struct Limit(usize);

impl Limit {
    fn read(params: &Params) -> Result<Self> {
        let limit = params.read("limit", "a whole number", |text| text.parse().ok())?;
        Ok(Self(limit.filter(|limit| *limit > 0).unwrap_or(usize::MAX)))
    }

    /// Gives the warning, if anything was cut.
    fn apply<T>(self, items: &mut Vec<T>) -> Option<String> {
        let cut = items.len() > self.0;
        items.truncate(self.0);
        cut.then(|| "results truncated due to limit".to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_far_off_time_is_clamped_and_what_is_no_time_is_refused() {
        for (text, expected) in [
            ("9223309901257974", Some(LATEST_MS)),
            ("-9223309901257974", Some(0)),
            ("1e300", Some(LATEST_MS)),
            ("292277025-08-18T07:12:54.999999999Z", Some(LATEST_MS)),
            ("-292273086-05-16T16:47:06Z", Some(0)),
            ("9999-12-31T23:59:59Z", Some(LATEST_MS)),
            ("0001-01-01T00:00:00Z", Some(0)),
            ("1.5", Some(1500)),
            ("2026-02-29T00:00:00Z", None),
            ("99999-13-01T00:00:00Z", None),
            ("Inf", None),
        ] {
            assert_eq!(clamped_ms(text), expected, "{text}");
        }
    }
}
