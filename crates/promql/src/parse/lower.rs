//! From the library's syntax tree, whose types it has checked, to the plan.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use model::{METRIC_NAME, MatchOp, Matcher};
use promql_parser::parser::value::ValueType;
use promql_parser::parser::{
    AggregateExpr, AtModifier, BinaryExpr, Expr, LabelModifier, Offset, VectorMatchCardinality,
    VectorSelector,
};

use crate::Error;
use crate::plan::*;
use crate::steps::{Asked, MAX_TIME_MS};

pub struct Lowering {
    spans: Vec<Span>,
    reads: Vec<Read>,
    within: Vec<Arc<Subquery>>,
}

pub fn lower(expr: &Expr, spans: Vec<Span>) -> Result<(Root, Vec<Read>), Error> {
    let mut lowering = Lowering { spans, reads: Vec::new(), within: Vec::new() };
    let root = match expr.value_type() {
        ValueType::String => Root::Text(text(expr)?),
        ValueType::Scalar => Root::Scalar(lowering.scalar(expr)?),
        ValueType::Vector => Root::Vector(lowering.vector(expr)?),
        ValueType::Matrix => Root::Range(lowering.range(expr)?),
    };
    Ok((root, lowering.reads))
}

pub fn bare(mut expr: &Expr) -> &Expr {
    while let Expr::Paren(inner) = expr {
        expr = &inner.expr;
    }
    expr
}

pub fn text(expr: &Expr) -> Result<String, Error> {
    match bare(expr) {
        Expr::StringLiteral(literal) => Ok(literal.val.clone()),
        other => Err(wrong_type("string", other)),
    }
}

pub fn label_name(expr: &Expr) -> Result<String, Error> {
    let name = text(expr)?;
    if name.is_empty() { Err(Error::invalid("invalid label name \"\"")) } else { Ok(name) }
}

fn wrong_type(expected: &str, found: &Expr) -> Error {
    Error::Invalid(format!("parse error: expected type {expected}, got {}", found.value_type()))
}

fn operator(binary: &BinaryExpr) -> Result<Operator, Error> {
    let token = binary.op.to_string();
    token.parse().map_err(|_| Error::Invalid(format!("parse error: unexpected operator {token}")))
}

fn grouping(modifier: &LabelModifier) -> Grouping {
    match modifier {
        LabelModifier::Include(names) => Grouping::Only(names.labels.clone()),
        LabelModifier::Exclude(names) => Grouping::Except(names.labels.clone()),
    }
}

fn matching(binary: &BinaryExpr) -> Result<Binary, Error> {
    let modifier = binary.modifier.clone().unwrap_or_default();
    if modifier.fill_values != Default::default() {
        return Err(Error::Experimental("the fill modifier".to_owned()));
    }
    let on = modifier.matching.as_ref().map_or(Grouping::Except(Vec::new()), grouping);
    Ok(match binary.op.to_string().as_str() {
        "and" => Binary::And(on),
        "or" => Binary::Or(on),
        "unless" => Binary::Unless(on),
        _ => Binary::Join(Join {
            operator: operator(binary)?,
            as_bool: modifier.return_bool,
            on,
            copied: modifier.card.labels().map(|names| names.labels.clone()),
            many_on_right: matches!(modifier.card, VectorMatchCardinality::OneToMany(_)),
        }),
    })
}

impl Lowering {
    pub fn scalar(&mut self, expr: &Expr) -> Result<Scalar, Error> {
        let (operator, left, right) = match bare(expr) {
            Expr::NumberLiteral(number) => return Ok(Scalar::Number(number.val)),
            Expr::Call(call) => return self.scalar_call(call),
            Expr::Unary(negated) => {
                (Operator::Multiply, self.scalar(&negated.expr)?, Scalar::Number(-1.0))
            }
            Expr::Binary(binary) => {
                (operator(binary)?, self.scalar(&binary.lhs)?, self.scalar(&binary.rhs)?)
            }
            other => return Err(wrong_type("scalar", other)),
        };
        Ok(Scalar::Binary(operator, Box::new(left), Box::new(right)))
    }

    pub fn vector(&mut self, expr: &Expr) -> Result<Vector, Error> {
        match bare(expr) {
            Expr::VectorSelector(selector) => self.selector(selector, None).map(Vector::Latest),
            Expr::Call(call) => self.vector_call(call),
            Expr::Aggregate(aggregate) => self.aggregate(aggregate),
            Expr::Unary(negated) => self.unary(&negated.expr, NEGATION),
            Expr::Binary(binary) => self.binary(binary),
            other => Err(wrong_type("instant vector", other)),
        }
    }

    pub fn unary(&mut self, input: &Expr, unary: Unary) -> Result<Vector, Error> {
        self.vector(input).map(|input| Vector::Unary(Box::new(input), unary))
    }

    fn binary(&mut self, binary: &BinaryExpr) -> Result<Vector, Error> {
        let scalar_first = binary.lhs.value_type() == ValueType::Scalar;
        if scalar_first || binary.rhs.value_type() == ValueType::Scalar {
            return self.with_scalar(binary, scalar_first);
        }
        let left = self.vector(&binary.lhs).map(Box::new)?;
        let right = self.vector(&binary.rhs).map(Box::new)?;
        matching(binary).map(|matching| Vector::Binary(left, right, matching))
    }

    fn with_scalar(&mut self, binary: &BinaryExpr, scalar_first: bool) -> Result<Vector, Error> {
        let (scalar, vector) =
            if scalar_first { (&binary.lhs, &binary.rhs) } else { (&binary.rhs, &binary.lhs) };
        matching(binary)?;
        let (operator, as_bool) = (operator(binary)?, binary.return_bool());
        let scalar = self.scalar(scalar)?;
        self.unary(vector, Unary::WithScalar { operator, scalar, scalar_first, as_bool })
    }

    fn aggregate(&mut self, aggregate: &AggregateExpr) -> Result<Vector, Error> {
        let aggregation = match (aggregate.op.to_string().as_str(), &aggregate.param) {
            ("sum", _) => Aggregation::Sum,
            ("avg", _) => Aggregation::Avg,
            ("min", _) => Aggregation::Min,
            ("max", _) => Aggregation::Max,
            ("count", _) => Aggregation::Count,
            ("group", _) => Aggregation::Group,
            ("stddev", _) => Aggregation::Stddev,
            ("stdvar", _) => Aggregation::Stdvar,
            ("quantile", Some(quantile)) => Aggregation::Quantile(self.scalar(quantile)?),
            ("topk", Some(count)) => Aggregation::Top(self.scalar(count)?),
            ("bottomk", Some(count)) => Aggregation::Bottom(self.scalar(count)?),
            ("count_values", Some(label)) => Aggregation::CountValues(label_name(label)?),
            (name, _) => return Err(Error::Experimental(format!("the aggregation {name}"))),
        };
        let grouping = aggregate.modifier.as_ref().map_or(Grouping::Only(Vec::new()), grouping);
        self.unary(&aggregate.expr, Unary::Aggregate(aggregation, grouping))
    }

    pub fn range(&mut self, expr: &Expr) -> Result<Range, Error> {
        match bare(expr) {
            Expr::MatrixSelector(matrix) => {
                self.selector(&matrix.vs, Some(matrix.range)).map(Range::Selector)
            }
            Expr::Subquery(inner) => {
                let subquery = Arc::new(Subquery {
                    timing: self.timing(Some(inner.range), &inner.offset, &inner.at)?,
                    step: inner.step.map(|step| self.span(step, Span::positive_ms)).transpose()?,
                });
                self.within.push(subquery.clone());
                let vector = self.vector(&inner.expr)?;
                self.within.pop();
                Ok(Range::Subquery(Box::new(vector), subquery))
            }
            other => Err(wrong_type("range vector", other)),
        }
    }

    fn selector(
        &mut self,
        selector: &VectorSelector,
        range: Option<Duration>,
    ) -> Result<Arc<Selector>, Error> {
        let name = selector.name.iter().map(|name| Matcher::equal(METRIC_NAME, name));
        let mut matchers: Vec<Matcher> = name.collect();
        for matcher in &selector.matchers.matchers {
            matchers.push(self.matcher(&matcher.name, &matcher.value)?);
        }
        if matchers.iter().all(|matcher| matcher.matches_value("")) {
            return Err(Error::invalid(
                "parse error: vector selector must contain at least one non-empty matcher",
            ));
        }
        let timing = self.timing(range, &selector.offset, &selector.at)?;
        let selector = Arc::new(Selector { matchers, timing });
        self.reads.push(Read { selector: selector.clone(), within: self.within.clone() });
        Ok(selector)
    }

    /// `prepare` put the operator in front of the value.
    fn matcher(&mut self, name: &str, prepared: &str) -> Result<Matcher, Error> {
        let (op, value) = prepared.split_once(' ').unwrap_or_default();
        let op = op.parse().unwrap_or(MatchOp::Equal);
        Matcher::new(name, op, value).map_err(|cause| Error::Invalid(cause.to_string()))
    }

    fn timing(
        &self,
        range: Option<Duration>,
        offset: &Option<Offset>,
        at: &Option<AtModifier>,
    ) -> Result<Timing, Error> {
        let offset = match offset {
            None => Span::Fixed(0.0),
            Some(Offset::Pos(place) | Offset::Neg(place)) => self.span(*place, Span::ms)?,
        };
        let at = match at {
            None => None,
            Some(AtModifier::Start) => Some(At::Start),
            Some(AtModifier::End) => Some(At::End),
            Some(AtModifier::At(time)) => Some(At::Time(since_1970_ms(*time)?)),
        };
        let range = range.map(|range| self.span(range, Span::positive_ms)).transpose()?;
        Ok(Timing { range, offset, at })
    }

    /// `prepare` left each duration's place in the list as a number of seconds.
    fn span(
        &self,
        place: Duration,
        check: fn(&Span, Asked) -> Result<i64, Error>,
    ) -> Result<Span, Error> {
        let span = self.spans.get(place.as_secs() as usize);
        let span = span.ok_or_else(|| Error::invalid("parse error: misplaced duration"))?;
        if let Span::Fixed(_) = span {
            check(span, Asked::default())?;
        }
        Ok(span.clone())
    }
}

const NEGATION: Unary = Unary::WithScalar {
    operator: Operator::Multiply,
    scalar: Scalar::Number(-1.0),
    scalar_first: false,
    as_bool: false,
};

fn since_1970_ms(time: SystemTime) -> Result<i64, Error> {
    let (sign, distance) = match time.duration_since(SystemTime::UNIX_EPOCH) {
        Ok(after) => (1, after),
        Err(before) => (-1, before.duration()),
    };
    match i64::try_from(distance.as_millis()) {
        Ok(ms) if ms <= MAX_TIME_MS => Ok(sign * ms),
        _ => Err(Error::invalid("parse error: timestamp out of bounds for @ modifier")),
    }
}
