//! Reads the commands of a `.test` file, with the older `eval_fail` forms and the newer `expect` lines.

use anyhow::{Context, Result, bail};
use model::Labels;
use promql::Steps;
use regex::Regex;

use crate::series::{self, Item};

/// A command's first line, and the lines that belong to it.
pub struct Block<'a> {
    pub line: usize,
    pub head: &'a str,
    pub body: Vec<&'a str>,
}

pub fn blocks(text: &str) -> Vec<Block<'_>> {
    let mut blocks: Vec<Block> = Vec::new();
    let mut open = false;
    for (line, text) in (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim)) {
        match blocks.last_mut() {
            _ if text.is_empty() || text.starts_with('#') => open = false,
            Some(block) if open => block.body.push(text),
            _ => {
                blocks.push(Block { line, head: text, body: Vec::new() });
                open = text != "clear";
            }
        }
    }
    blocks
}

/// What is expected of an error, of the warnings or of the infos.
#[derive(Default)]
pub struct Annotations {
    pub forbidden: bool,
    /// Each must match an annotation, and each annotation one of these.
    pub patterns: Vec<Regex>,
}

pub struct Eval {
    pub query: String,
    pub steps: Steps,
    /// The time of the first expected value, and the time between values.
    pub first_ms: i64,
    pub step_ms: i64,
    pub ordered: bool,
    pub failure: Annotations,
    pub warnings: Annotations,
    pub infos: Annotations,
    pub text: Option<String>,
    pub scalar: Option<f64>,
    pub series: Vec<(Labels, Vec<Item>)>,
}

pub fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

pub fn duration_ms(text: &str) -> Result<i64> {
    match text.strip_prefix('-') {
        Some(positive) => duration_ms(positive).map(|ms| -ms),
        None => Ok(promql::parse_duration(text)?),
    }
}

/// Reads `from A to B step C`, and returns the rest too.
fn span(text: &str) -> Result<([i64; 3], &str)> {
    let (mut times, mut rest) = ([0; 3], text);
    for (time, keyword) in times.iter_mut().zip(["from", "to", "step"]) {
        let after = rest.strip_prefix(keyword).with_context(|| format!("expected {keyword:?}"))?;
        let value;
        (value, rest) = first_word(after.trim_start());
        *time = duration_ms(value)?;
    }
    Ok((times, rest))
}

impl Eval {
    pub fn read(block: &Block) -> Result<Self> {
        let (command, rest) = first_word(block.head);
        let (steps, first_ms, step_ms, query) = match first_word(rest) {
            ("instant", rest) => {
                let (time, query) =
                    rest.strip_prefix("at ").map_or(("0", rest), |r| first_word(r.trim()));
                (Steps::instant(duration_ms(time)?), duration_ms(time)?, 0, query)
            }
            ("range", rest) => {
                let ([from, to, step], query) = span(rest)?;
                (Steps::range(from, to, step)?, from, step, query)
            }
            (other, _) => bail!("expected instant or range, found {other:?}"),
        };
        let mut eval = Self {
            query: query.to_owned(),
            steps,
            first_ms,
            step_ms,
            ordered: false,
            failure: Annotations::default(),
            warnings: Annotations::default(),
            infos: Annotations::default(),
            text: None,
            scalar: None,
            series: Vec::new(),
        };
        if let Some(expectation) = command.strip_prefix("eval_") {
            eval.expect(expectation)?;
        }
        block.body.iter().try_for_each(|line| eval.read_line(line))?;
        Ok(eval)
    }

    fn read_line(&mut self, line: &str) -> Result<()> {
        match first_word(line) {
            ("expect", rest) => self.expect(rest)?,
            ("expected_fail_message", text) => self.expect(&format!("fail msg:{text}"))?,
            ("expected_fail_regexp", text) => self.expect(&format!("fail regex:{text}"))?,
            _ if line.parse::<f64>().is_ok() => self.scalar = line.parse().ok(),
            _ => {
                let (labels, values) = series::split_labels(line)?;
                self.series.push((labels, series::items(values)?));
            }
        }
        Ok(())
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        let (kind, rest) = first_word(text);
        let pattern = || -> Result<Regex> {
            let pattern = match rest.split_once(':') {
                Some(("msg", message)) => format!("^{}$", regex::escape(message.trim())),
                Some(("regex", pattern)) => model::re2::translate(pattern.trim()),
                None if rest.is_empty() => String::new(),
                _ => bail!("expected msg: or regex:, found {rest:?}"),
            };
            Ok(Regex::new(&pattern)?)
        };
        match kind {
            "ordered" => self.ordered = true,
            "fail" => self.failure.patterns.push(pattern()?),
            "warn" => self.warnings.patterns.push(pattern()?),
            "info" => self.infos.patterns.push(pattern()?),
            "no_warn" => self.warnings.forbidden = true,
            "no_info" => self.infos.forbidden = true,
            "string" => {
                self.text =
                    Some(promql_parser::util::unquote_string(rest).map_err(anyhow::Error::msg)?);
            }
            "range" => [self.first_ms, _, self.step_ms] = span(first_word(rest).1)?.0,
            _ => bail!("unknown expectation {kind:?}"),
        }
        Ok(())
    }
}
