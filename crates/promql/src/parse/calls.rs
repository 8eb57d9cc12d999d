//! What each function's name stands for.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use model::wire::Histogram;
use model::{Labels, METRIC_NAME, MatchOp, Matcher, re2};
use promql_parser::parser::{Call, Expr};

use super::lower::{Lowering, bare, label_name, text};
use crate::plan::{OverTime, Range, Scalar, Unary, Vector};
use crate::{Error, histogram};

fn experimental(call: &Call) -> Error {
    Error::Experimental(format!("the function {}", call.func.name))
}

fn arguments(call: &Call) -> Vec<&Expr> {
    call.args.args.iter().map(|argument| bare(argument)).collect()
}

impl Lowering {
    pub fn scalar_call(&mut self, call: &Call) -> Result<Scalar, Error> {
        match (call.func.name, arguments(call).as_slice()) {
            ("time", []) => Ok(Scalar::Time),
            ("pi", []) => Ok(Scalar::Number(std::f64::consts::PI)),
            ("scalar", [input]) => Ok(Scalar::OnlyElement(Box::new(self.vector(input)?))),
            _ => Err(experimental(call)),
        }
    }

    pub fn vector_call(&mut self, call: &Call) -> Result<Vector, Error> {
        let (name, arguments) = (call.func.name, arguments(call));
        if let Ok(function) = name.parse() {
            return self.over_time(function, &arguments);
        }
        match (name, arguments.as_slice()) {
            ("vector", [input]) => self.scalar(input).map(Vector::FromScalar),
            ("timestamp", [input]) => self.vector(input).map(|input| match input {
                Vector::Latest(selector) => Vector::LatestTime(selector),
                other => Vector::Unary(Box::new(other), Unary::Timestamp),
            }),
            ("absent", [input]) => self.vector(input).map(absent),
            ("absent_over_time", _) => self.over_time(OverTime::Last, &arguments).map(|input| {
                let labels = match &input {
                    Vector::OverTime(_, Range::Selector(selector), _) => {
                        implied(&selector.matchers)
                    }
                    _ => Labels::default(),
                };
                Vector::Unary(Box::new(input), Unary::Absent(labels))
            }),
            (_, []) => {
                let now = Box::new(Vector::FromScalar(Scalar::Time));
                math(name).map(|f| Vector::Unary(now, Unary::Math(f))).ok_or(experimental(call))
            }
            _ => {
                let (input, unary) = self.unary_call(call, &arguments)?;
                self.unary(input, unary)
            }
        }
    }

    fn over_time(&mut self, function: OverTime, arguments: &[&Expr]) -> Result<Vector, Error> {
        let (range, parameter) = match (function, arguments) {
            (OverTime::Quantile, [parameter, range]) | (_, [range, parameter]) => {
                (range, Some(self.scalar(parameter)?))
            }
            (_, [range]) => (range, None),
            _ => return Err(Error::invalid("parse error: expected a range vector")),
        };
        Ok(Vector::OverTime(function, self.range(range)?, parameter))
    }

    fn unary_call<'a>(
        &mut self,
        call: &Call,
        arguments: &[&'a Expr],
    ) -> Result<(&'a Expr, Unary), Error> {
        let infinity = |sign: f64| Scalar::Number(sign * f64::INFINITY);
        Ok(match (call.func.name, arguments) {
            ("sort", &[input]) => (input, Unary::Sort { descending: false }),
            ("sort_desc", &[input]) => (input, Unary::Sort { descending: true }),
            ("round", &[input]) => (input, Unary::Round(Scalar::Number(1.0))),
            ("round", &[input, unit]) => (input, Unary::Round(self.scalar(unit)?)),
            ("clamp", &[input, low, high]) => {
                (input, Unary::Clamp(self.scalar(low)?, self.scalar(high)?))
            }
            ("clamp_min", &[input, low]) => (input, Unary::Clamp(self.scalar(low)?, infinity(1.0))),
            ("clamp_max", &[input, high]) => {
                (input, Unary::Clamp(infinity(-1.0), self.scalar(high)?))
            }
            ("histogram_quantile", &[quantile, input]) => {
                (input, Unary::HistogramQuantile(self.scalar(quantile)?))
            }
            ("histogram_fraction", &[low, high, input]) => {
                (input, Unary::HistogramFraction(self.scalar(low)?, self.scalar(high)?))
            }
            ("label_replace" | "label_join", &[input, ref texts @ ..]) => {
                (input, relabelling(call.func.name, texts)?)
            }
            (name, &[input]) => {
                let unary = math(name).map(Unary::Math);
                let unary = unary.or(histogram_field(name).map(Unary::HistogramField));
                (input, unary.ok_or_else(|| experimental(call))?)
            }
            _ => return Err(experimental(call)),
        })
    }
}

fn relabelling(function: &str, arguments: &[&Expr]) -> Result<Unary, Error> {
    Ok(match (function, arguments) {
        ("label_replace", [target, replacement, source, pattern]) => Unary::LabelReplace {
            target: label_name(target)?,
            replacement: text(replacement)?,
            source: text(source)?,
            pattern: re2::compile_anchored(&text(pattern)?).map_err(Error::Invalid)?,
        },
        (_, [target, separator, sources @ ..]) => Unary::LabelJoin {
            target: label_name(target)?,
            separator: text(separator)?,
            sources: sources.iter().map(|source| label_name(source)).collect::<Result<_, _>>()?,
        },
        _ => return Err(Error::Invalid(format!("parse error: too few arguments to {function}"))),
    })
}

fn absent(input: Vector) -> Vector {
    let labels = match &input {
        Vector::Latest(selector) => implied(&selector.matchers),
        _ => Labels::default(),
    };
    Vector::Unary(Box::new(input), Unary::Absent(labels))
}

/// The labels that the missing series would have had: those fixed by `=` and not constrained again.
fn implied(matchers: &[Matcher]) -> Labels {
    let mut pairs = std::collections::BTreeMap::new();
    for matcher in matchers.iter().filter(|matcher| matcher.name() != METRIC_NAME) {
        if matcher.op() == MatchOp::Equal && !pairs.contains_key(matcher.name()) {
            pairs.insert(matcher.name(), matcher.value());
        } else if let Some(value) = pairs.get_mut(matcher.name()) {
            *value = "";
        }
    }
    Labels::new(pairs)
}

fn histogram_field(name: &str) -> Option<fn(&Histogram) -> f64> {
    Some(match name {
        "histogram_count" => |histogram| histogram.count,
        "histogram_sum" => |histogram| histogram.sum,
        "histogram_avg" => |histogram| histogram.sum / histogram.count,
        "histogram_stdvar" => histogram::variance,
        "histogram_stddev" => |histogram| histogram::variance(histogram).sqrt(),
        _ => return None,
    })
}

fn math(name: &str) -> Option<fn(f64) -> f64> {
    Some(match name {
        "abs" => f64::abs,
        "ceil" => f64::ceil,
        "floor" => f64::floor,
        "exp" => f64::exp,
        "sqrt" => f64::sqrt,
        "ln" => f64::ln,
        "log2" => f64::log2,
        "log10" => f64::log10,
        "sgn" => |value| if value == 0.0 { value } else { value.signum() },
        "sin" => f64::sin,
        "cos" => f64::cos,
        "tan" => f64::tan,
        "asin" => f64::asin,
        "acos" => f64::acos,
        "atan" => f64::atan,
        "sinh" => f64::sinh,
        "cosh" => f64::cosh,
        "tanh" => f64::tanh,
        "asinh" => f64::asinh,
        "acosh" => f64::acosh,
        "atanh" => f64::atanh,
        "deg" => f64::to_degrees,
        "rad" => f64::to_radians,
        "minute" => |time| date_part(time, |date| date.minute().into()),
        "hour" => |time| date_part(time, |date| date.hour().into()),
        "day_of_week" => {
            |time| date_part(time, |date| date.weekday().to_sunday_zero_offset().into())
        }
        "day_of_month" => |time| date_part(time, |date| date.day().into()),
        "day_of_year" => |time| date_part(time, DateTime::day_of_year),
        "days_in_month" => |time| date_part(time, |date| date.days_in_month().into()),
        "month" => |time| date_part(time, |date| date.month().into()),
        "year" => |time| {
            date_part(time, DateTime::year)
                + 400.0 * time.trunc().div_euclid(CALENDAR_CYCLE_SECONDS)
        },
        _ => return None,
    })
}

/// The calendar repeats every 400 years, weekdays too. Folding into one cycle dates any number.
const CALENDAR_CYCLE_SECONDS: f64 = 146_097.0 * 86_400.0;

fn date_part(seconds: f64, part: fn(DateTime) -> i16) -> f64 {
    match Timestamp::from_second(seconds.trunc().rem_euclid(CALENDAR_CYCLE_SECONDS) as i64) {
        Ok(time) if seconds.is_finite() => part(Offset::UTC.to_datetime(time)).into(),
        _ => f64::NAN,
    }
}
